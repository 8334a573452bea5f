package comms

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// readBufferSize is the most that one read copies through a buffer. The rest of a longer payload is read in place.
	readBufferSize = 16 << 10
	// maxWriteSpinTime is how long a writer retries without any progress before it sleeps.
	maxWriteSpinTime = 100 * time.Microsecond
	// errorWriteTimeout limits the attempt to send -ERR to a peer that does not read.
	errorWriteTimeout = time.Second
)

var pongLine = []byte("PONG\r\n")

// A peerConn is the connection between two workers. After the handshake both ends send PUB operations on it,
// so that TCP's acknowledgements travel with data.
type peerConn struct {
	socket socket
	stream io.ReadWriter // &socket, or a tls.Conn on it
	hasTLS bool

	// These are set when the handshake is complete.
	direct  *Direct
	inbound *inbound
	watch   watch

	readMu   sync.Mutex // guards the next four fields
	isBroken bool
	parser   parser
	buffer   []byte
	unparsed []byte // part of buffer

	writeMu      sync.Mutex
	isClosed     bool // guarded by writeMu
	pendingPongs atomic.Int64
}

// newPeerConn returns a connection that is ready for the handshake. If config is not nil, startTLS is tls.Client or tls.Server.
func newPeerConn(conn net.Conn, config *tls.Config, startTLS func(net.Conn, *tls.Config) *tls.Conn) *peerConn {
	c := &peerConn{socket: socket{Conn: conn}, hasTLS: config != nil, buffer: make([]byte, readBufferSize)}
	if c.stream = &c.socket; c.hasTLS {
		c.stream = startTLS(&c.socket, config)
	}
	return c
}

// awaitOperation blocks until the next operation of the handshake has arrived.
func (c *peerConn) awaitOperation() (op operation, argument []byte, err error) {
	for op == opNone && err == nil {
		if len(c.unparsed) > 0 {
			op, argument, c.unparsed, err = c.parser.next(c.unparsed)
			continue
		}
		var n int
		if n, err = c.stream.Read(c.buffer); n > 0 {
			c.unparsed, err = c.buffer[:n], nil // The next Read repeats the error.
		}
	}
	return op, argument, err
}

// tryReceive is receive, unless another goroutine is reading.
func (c *peerConn) tryReceive() (progress bool) {
	if !c.readMu.TryLock() {
		return false
	}
	defer c.readMu.Unlock()
	return c.receive()
}

// receiveAll calls receive until the socket is empty or shouldStop is true. It returns false if the connection is broken.
func (c *peerConn) receiveAll(shouldStop func() bool) (isOpen bool) {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	for progress := true; progress; {
		progress = c.receive() && !shouldStop()
	}
	return !c.isBroken
}

// receive reads from the socket once, without blocking, and processes all of the result. The caller holds readMu.
func (c *peerConn) receive() (progress bool) {
	if c.isBroken {
		return false
	}
	c.socket.mayRead, c.socket.hasRead = true, false
	err := c.processUnparsed()
	for err == nil {
		if err = c.readPiece(); err == nil {
			err = c.processUnparsed()
		}
	}
	if err != errWouldBlock { //nolint:errorlint // It is never wrapped, and this is the idle path of a polling loop.
		c.fail(err)
	}
	return c.socket.hasRead
}

// readPiece reads the rest of the current payload into its destination, and any other bytes into unparsed.
func (c *peerConn) readPiece() (err error) {
	if c.parser.payloadLeft == 0 || !c.parser.isFrame {
		_, err = c.readInto(nil)
		return err
	}
	if frameErr := c.inbound.fill(c.parser.payloadLeft, func(destination []byte) (n int) {
		n, err = c.readInto(destination)
		c.parser.payloadLeft -= n
		return n
	}); frameErr != nil {
		return frameErr
	}
	return err
}

// readInto reads into destination and then into unparsed, and returns the number of bytes in destination.
func (c *peerConn) readInto(destination []byte) (n int, err error) {
	switch {
	case !c.hasTLS:
		n, err = c.socket.readParts(destination, c.buffer)
	case len(destination) > 0:
		n, err = c.stream.Read(destination)
	default:
		n, err = c.stream.Read(c.buffer)
	}
	if n == 0 {
		return 0, err
	}
	c.unparsed = c.buffer[:max(n-len(destination), 0)]
	return n - len(c.unparsed), nil
}

func (c *peerConn) processUnparsed() (err error) {
	for len(c.unparsed) > 0 && err == nil {
		var op operation
		var argument []byte
		switch op, argument, c.unparsed, err = c.parser.next(c.unparsed); op {
		case opPayload:
			err = c.inbound.consume(argument)
		case opPing:
			if c.pendingPongs.Add(1) == 1 {
				c.direct.goroutines.Go(c.sendPongs)
			}
		case opError:
			err = fmt.Errorf("the peer sent -ERR %s", argument)
		case opConnect:
			err = errUnknownOperation
		default:
		}
	}
	return err
}

// sendPongs answers PING operations. It is a goroutine because a reader must not wait for writeMu.
func (c *peerConn) sendPongs() {
	for c.write(c.direct.openCtx, pongLine, false) == nil && c.pendingPongs.Add(-1) > 0 {
		continue
	}
}

// fail stops reading, and reports err to the Mesh and, if it has violated the protocol, to the peer. The caller holds readMu.
func (c *peerConn) fail(err error) {
	c.isBroken = true
	c.direct.poller.remove(c)
	reason, isViolation := errors.AsType[protocolError](err)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("connection closed")
	}
	c.direct.mesh.failLink(c.inbound.link.peer, err)
	c.direct.goroutines.Go(func() {
		if isViolation {
			ctx, cancel := context.WithTimeout(c.direct.openCtx, errorWriteTimeout)
			defer cancel()
			defer context.AfterFunc(ctx, c.shutdown)() // This also unblocks an earlier write.
			_ = c.write(ctx, reason.formatLine(), false)
		}
		c.shutdown()
	})
}

func (c *peerConn) shutdown() {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	if c.buffer != nil { // close has not released the descriptor.
		c.socket.shutdown()
	}
}

// write sends complete operations. If hasMore is set, it only buffers them until the next call.
//
// While the socket is full it receives on all links, so two workers that send to each other need no other thread.
func (c *peerConn) write(ctx context.Context, data []byte, hasMore bool) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.isClosed {
		return errInterrupted
	}
	if c.hasTLS || hasMore {
		if _, err := c.stream.Write(data); err != nil || hasMore {
			return err
		}
		data = nil
	}
	var lastProgress time.Time
	return c.socket.flush(data, func(hasSent bool) error {
		if c.direct.poller.drain() || hasSent {
			lastProgress = time.Now()
		} else if time.Since(lastProgress) > maxWriteSpinTime {
			c.direct.poller.stopPolling()
			return c.socket.awaitEvents(ctx, unix.POLLOUT)
		}
		return context.Cause(ctx)
	})
}

// close releases the descriptor. The contexts of all calls of write must be cancelled, and the poller closed.
func (c *peerConn) close() {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.readMu.Lock()
	defer c.readMu.Unlock()
	c.isBroken, c.isClosed, c.buffer = true, true, nil
	_ = unix.Close(c.socket.fd)
}
