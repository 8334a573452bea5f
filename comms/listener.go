package comms

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

// spareHandshakes is the number of concurrent handshakes that a listener allows beyond one for each peer.
const spareHandshakes = 256

// A listener accepts connections, and performs the server side of the NATS client protocol's handshake.
type listener struct {
	net.Listener
	name      string            // see address.name
	tokenHash [sha256.Size]byte // Comparing hashes hides the token's length too.
	tlsConfig *tls.Config       // nil if name is empty
	timeout   time.Duration     // of a handshake
	logger    *slog.Logger

	mu         sync.Mutex
	handshakes []net.Conn // in progress, oldest first
}

// An admitFunc decides whether an authenticated client, with the name from its CONNECT, may stay connected.
// If it does not return a refusal, onHandshake is called with the result of the rest of the handshake.
type admitFunc func(clientName string) (onHandshake func(*peerConn, error), refusal error)

func newListener(host, name, token string, tlsConfig *tls.Config, logger *slog.Logger) (*listener, error) {
	l := &listener{name: name, timeout: connectTimeout, logger: logger}
	if l.tokenHash = sha256.Sum256([]byte(token + l.name)); l.name != "" {
		l.tlsConfig = tlsConfig
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	var err error
	l.Listener, err = config.Listen(context.Background(), "tcp", net.JoinHostPort(host, "0"))
	return l, err
}

func formatInfo(requiresTLS bool) string {
	const format = `INFO {"server_name":"twister2","proto":1,"auth_required":true,"tls_required":%t,"max_payload":%d}` + "\r\n"
	return fmt.Sprintf(format, requiresTLS, maxPublishSize)
}

// serve accepts connections until the listener is closed, and returns when all calls of admit and its results have.
//
// A connection beyond maxHandshakes evicts the oldest one. That bounds the memory of unauthenticated
// clients, and does not let them exclude a peer by staying connected.
func (l *listener) serve(maxHandshakes int, admit admitFunc) {
	var group sync.WaitGroup
	defer group.Wait()
	defer l.evictHandshakes(0)
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Most likely the process has no free descriptor.
			l.logger.Debug("cannot accept a connection", "error", err)
			l.evictHandshakes(l.countHandshakes() / 2)
			time.Sleep(10 * time.Millisecond)
			continue
		}
		l.evictHandshakes(maxHandshakes - 1)
		l.mu.Lock()
		l.handshakes = append(l.handshakes, conn)
		l.mu.Unlock()
		group.Go(func() { l.handleConn(conn, admit) })
	}
}

func (l *listener) countHandshakes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.handshakes)
}

// evictHandshakes closes the oldest connections, until at most keepCount handshakes are in progress.
func (l *listener) evictHandshakes(keepCount int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	evictCount := max(len(l.handshakes)-keepCount, 0)
	for _, conn := range l.handshakes[:evictCount] {
		_ = conn.Close()
	}
	l.handshakes = slices.Delete(l.handshakes, 0, evictCount)
}

// endHandshake exempts conn from eviction, and returns false if it has been evicted already.
func (l *listener) endHandshake(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := len(l.handshakes)
	l.handshakes = slices.DeleteFunc(l.handshakes, func(other net.Conn) bool { return other == conn })
	return len(l.handshakes) < count
}

func (l *listener) handleConn(conn net.Conn, admit admitFunc) {
	c := newPeerConn(conn, l.tlsConfig, tls.Server)
	clientName, firstOp, err := l.authenticate(c)
	if !l.endHandshake(conn) {
		return
	}
	var onHandshake func(*peerConn, error)
	if err == nil {
		onHandshake, err = admit(clientName)
	}
	if err != nil {
		l.refuse(c, err)
		return
	}
	if firstOp == opPing {
		_, err = c.stream.Write(pongLine)
	}
	onHandshake(c, err)
}

// authenticate sends INFO, checks the client's CONNECT, and returns the client's name and its first PING or PUB.
func (l *listener) authenticate(c *peerConn) (clientName string, firstOp operation, err error) {
	if err := c.socket.SetDeadline(time.Now().Add(l.timeout)); err != nil {
		return "", opNone, err
	}
	if _, err := io.WriteString(c.stream, formatInfo(c.hasTLS)); err != nil {
		return "", opNone, err
	}
	op, argument, err := c.awaitOperation()
	if reason, ok := errors.AsType[protocolError](err); err != nil && (!ok || reason == errControlLine) {
		return "", opNone, err
	}
	var options struct {
		Name  string `json:"name"`
		Token string `json:"auth_token"`
	}
	if op != opConnect || json.Unmarshal(argument, &options) != nil {
		return "", opNone, errAuthorization
	}
	if hash := sha256.Sum256([]byte(options.Token)); subtle.ConstantTimeCompare(hash[:], l.tokenHash[:]) != 1 {
		return "", opNone, errAuthorization
	}
	for op = opPong; op == opPong && err == nil; {
		op, _, err = c.awaitOperation()
	}
	if err == nil && op != opPing && op != opPublish {
		err = errUnknownOperation
	}
	return options.Name, op, err
}

// refuse closes a connection whose handshake has failed with err, after sending the reason if the protocol has one.
func (l *listener) refuse(c *peerConn, err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errHandshakeTimeout
	}
	if reason, ok := errors.AsType[protocolError](err); ok && c.socket.SetDeadline(time.Now().Add(errorWriteTimeout)) == nil {
		_, _ = c.stream.Write(reason.formatLine())
	}
	_ = c.socket.Close()
}
