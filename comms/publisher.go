package comms

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

// A publisher sends the frames of one direct link with nats.go. It is the net.Conn of a client that only writes:
// Read returns the two replies of the handshake and then blocks, because peerConn parses all later input.
type publisher struct {
	net.Conn // for the handshake's deadline, and the addresses
	conn     *peerConn
	client   *Conn

	replies    io.Reader
	handshake  io.Writer       // nil once the handshake is complete
	sendCtx    context.Context // cancelled by Direct.Interrupt
	hasSuffix  bool            // the current PUB is not the last of its frame
	closed     chan struct{}
	markClosed func()
}

func newPublisher(conn *peerConn, replies io.Reader, handshake io.Writer) *publisher {
	closed := make(chan struct{})
	return &publisher{
		Conn: conn.socket.Conn, conn: conn, replies: replies, handshake: handshake,
		closed: closed, markClosed: sync.OnceFunc(func() { close(closed) }),
	}
}

// newDialingPublisher returns the publisher for nats.go's handshake with a peer's listener.
func newDialingPublisher(conn *peerConn) *publisher {
	return newPublisher(conn, &replyReader{conn: conn}, conn.stream)
}

// openAcceptedPublisher returns the publisher for a connection that the peer has dialed.
// Both ends are authenticated already, so nats.go's handshake is answered locally.
func openAcceptedPublisher(conn *peerConn) (*publisher, error) {
	p := newPublisher(conn, strings.NewReader(formatInfo(false)+string(pongLine)), io.Discard)
	p.client = newConn()
	return p, p.client.open("nats://in-process", func(error) {}, nats.InProcessServer(p), disablePings)
}

// InProcessConn implements nats.InProcessConnProvider.
func (p *publisher) InProcessConn() (net.Conn, error) { return newUnflushedConn(p), nil }

// publishFrame sends a frame with one system call. nats.go takes a payload as one slice, so suffix is a PUB of its own.
func (p *publisher) publishFrame(prefix, suffix []byte) error {
	p.hasSuffix = len(suffix) > 0
	if err := p.client.Publish(frameSubject, prefix); err != nil || !p.hasSuffix {
		return err
	}
	p.hasSuffix = false
	return p.client.Publish(frameSubject, suffix)
}

func (p *publisher) Write(data []byte) (int, error) {
	switch {
	case len(data) == 0:
		return 0, nil
	case p.handshake != nil:
		return p.handshake.Write(data)
	}
	if err := p.conn.write(p.sendCtx, data, p.hasSuffix); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (p *publisher) Read(data []byte) (int, error) {
	n, err := p.replies.Read(data)
	if err == io.EOF {
		<-p.closed
	}
	return n, err
}

// Close aborts a handshake that is in progress. It does not affect a socket that has been detached.
func (p *publisher) Close() error {
	p.markClosed()
	return p.Conn.Close()
}

// A replyReader reads a listener's operations up to the first PONG. It reports -ERR as a protocolError.
type replyReader struct {
	conn   *peerConn
	line   strings.Reader
	isDone bool
}

func (r *replyReader) Read(data []byte) (int, error) {
	if r.line.Len() == 0 && !r.isDone {
		op, argument, err := r.conn.awaitOperation()
		switch {
		case err == io.EOF: //nolint:errorlint // io.Reader returns it unwrapped.
			return 0, io.ErrUnexpectedEOF
		case err != nil:
			return 0, err
		case op == opError:
			return 0, protocolError(strings.Trim(string(argument), "'"))
		case op != opInfo && op != opPong:
			return 0, errUnknownOperation
		}
		r.isDone = op == opPong
		r.line.Reset(strings.TrimSpace(fmt.Sprintf("%s %s", operationNames[op], argument)) + "\r\n")
	}
	return r.line.Read(data)
}
