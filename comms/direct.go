package comms

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
)

// errDuplicateLink refuses a second connection between two workers.
const errDuplicateLink protocolError = "Duplicate Link"

// clientNameFormat is the name in a worker's CONNECT. It has the attempt, the dialing worker and the dialed worker.
const clientNameFormat = "%d.%d.%d"

// Direct is the Transport in which every worker listens for NATS clients. Two workers share one connection,
// which the first to send dials. If both dial at once, the connection from the lower index is kept.
type Direct struct {
	listener    *listener
	poller      *poller
	credentials Credentials
	tlsConfig   *tls.Config

	peers []directPeer
	mesh  *Mesh // set by Start

	openCtx, sendCtx       context.Context // cancelled by Close; by Interrupt or Close
	cancelOpen, cancelSend context.CancelCauseFunc
	closeOnce              sync.Once
	connectMu              sync.Mutex     // guards the connection state of peers
	goroutines             sync.WaitGroup // added to only under connectMu, under a readMu, or by a member
}

// A directPeer is the state of the connection to one peer.
type directPeer struct {
	address   string
	publisher atomic.Pointer[publisher] // set once connected

	isDialed, isAdmitted bool          // this worker has started to dial; it has accepted the peer's connection
	connectDone          chan struct{} // closed when publisher or connectErr is set; nil until one of the above is
	connectErr           error
}

// ListenDirect listens on host, at a port that the operating system chooses. Unless host
// is a loopback IP address, it requires mutual TLS. Peers that dial it wait until Start is called.
func ListenDirect(host string, credentials Credentials, logger *slog.Logger) (*Direct, error) {
	return listenDirect(host, newServerName(!isLoopback(host)), credentials, logger)
}

// ListenDirectTLS is ListenDirect, but requires mutual TLS on loopback too.
func ListenDirectTLS(host string, credentials Credentials, logger *slog.Logger) (*Direct, error) {
	return listenDirect(host, newServerName(true), credentials, logger)
}

func listenDirect(host, name string, credentials Credentials, logger *slog.Logger) (*Direct, error) {
	if host == "" || credentials.Token == "" {
		return nil, errors.New("a listener needs a host and credentials")
	}
	d := &Direct{credentials: credentials}
	var err error
	if d.tlsConfig, err = credentials.newTLSConfig(); err != nil {
		return nil, err
	}
	if d.listener, err = newListener(host, name, credentials.Token, d.tlsConfig, logger); err != nil {
		return nil, err
	}
	if d.poller, err = newPoller(); err != nil {
		_ = d.listener.Close()
		return nil, err
	}
	d.openCtx, d.cancelOpen = context.WithCancelCause(context.Background())
	d.sendCtx, d.cancelSend = context.WithCancelCause(d.openCtx)
	return d, nil
}

// Address returns the address at which peers dial this worker. For a listener on all interfaces, use AddressOn.
func (d *Direct) Address() string { return d.AddressOn(hostOf(d.listener.Addr().String())) }

// AddressOn returns this worker's address for the given names or IP addresses of its host, in order of preference.
func (d *Direct) AddressOn(hosts ...string) string {
	return formatAddress(hosts, d.listener.Addr(), d.listener.name)
}

// SetPeers sets the workers' addresses, by worker index. Call it once, before Start.
func (d *Direct) SetPeers(addresses []string) {
	d.peers = make([]directPeer, len(addresses))
	for i, address := range addresses {
		d.peers[i].address = address
	}
}

// Start implements Transport.
func (d *Direct) Start(receiver Receiver) {
	d.connectMu.Lock()
	defer d.connectMu.Unlock()
	if d.mesh = receiver.mesh; d.openCtx.Err() == nil {
		d.goroutines.Go(func() { d.listener.serve(len(d.peers)+spareHandshakes, d.admit) })
	}
}

// Send implements Transport.
func (d *Direct) Send(peer int, prefix, suffix []byte) error {
	if d.sendCtx.Err() != nil {
		return errInterrupted
	}
	p := &d.peers[peer]
	if p.publisher.Load() == nil {
		if err := d.connect(peer); err != nil {
			return err
		}
	}
	return p.publisher.Load().publishFrame(prefix, suffix)
}

// connect blocks until there is a connection to peer, and dials it unless the peer has done so.
func (d *Direct) connect(peer int) error {
	p := &d.peers[peer]
	d.connectMu.Lock()
	if p.connectDone == nil && d.sendCtx.Err() == nil {
		p.isDialed, p.connectDone = true, make(chan struct{})
		d.goroutines.Go(func() { d.dial(peer) })
	}
	done := p.connectDone
	d.connectMu.Unlock()
	d.poller.stopPolling()
	select {
	case <-done:
		return p.connectErr
	case <-d.sendCtx.Done():
		return errInterrupted
	}
}

// dial connects to peer, or waits for the peer's connection if that takes precedence.
func (d *Direct) dial(peer int) {
	p := &d.peers[peer]
	var isDuplicate atomic.Bool
	client, err := dialFirst(d.sendCtx, p.address, func(error) {}, func(c *Conn, endpoint, name string, onLost func(error)) error {
		err := d.openClient(c, peer, endpoint, name, onLost)
		if errors.Is(err, errDuplicateLink) {
			isDuplicate.Store(true)
		}
		return err
	})
	if err == nil {
		publisher := client.dialer.socket.(*publisher)
		publisher.client = client
		d.serveConn(peer, publisher)
		return
	}
	if isDuplicate.Load() {
		select {
		case <-p.connectDone:
		case <-d.sendCtx.Done():
		case <-time.After(connectTimeout):
		}
	}
	d.connectMu.Lock()
	defer d.connectMu.Unlock()
	if !p.isAdmitted {
		p.connectErr = err
		close(p.connectDone)
	}
}

// openClient opens c to one endpoint of peer. It tries again if the listener evicts the handshake.
func (d *Direct) openClient(c *Conn, peer int, endpoint, name string, onLost func(error)) (err error) {
	const maxTries = 8
	var tlsConfig *tls.Config
	if requiresTLS(endpoint, name) {
		tlsConfig = d.tlsConfig
	}
	c.dialer.wrap = func(conn net.Conn) net.Conn { return newDialingPublisher(newPeerConn(conn, tlsConfig, tls.Client)) }
	clientName := fmt.Sprintf(clientNameFormat, d.mesh.config.Attempt, d.mesh.config.Self, peer)
	for range maxTries {
		err = c.open("nats://"+endpoint, onLost, nats.Token(d.credentials.Token+name), nats.Name(clientName), disablePings)
		if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
			break
		}
	}
	return err
}

// admit is the listener's admitFunc. It refuses a worker of another attempt, whose peer may have had this port.
func (d *Direct) admit(clientName string) (func(*peerConn, error), error) {
	var attempt, peer, self int
	_, err := fmt.Sscanf(clientName, clientNameFormat, &attempt, &peer, &self)
	if err != nil || attempt != d.mesh.config.Attempt || self != d.mesh.config.Self || peer < 0 || peer >= len(d.peers) || peer == self {
		return nil, errAuthorization
	}
	p := &d.peers[peer]
	d.connectMu.Lock()
	defer d.connectMu.Unlock()
	if p.isAdmitted || p.isDialed && (self < peer || p.connectErr != nil || p.publisher.Load() != nil) {
		return nil, errDuplicateLink
	}
	if p.isAdmitted = true; p.connectDone == nil {
		p.connectDone = make(chan struct{})
	}
	return func(conn *peerConn, err error) {
		var publisher *publisher
		if err == nil {
			publisher, err = openAcceptedPublisher(conn)
		}
		if err != nil {
			_ = conn.socket.Close()
			d.failConnect(peer, err)
			return
		}
		d.serveConn(peer, publisher)
	}, nil
}

// serveConn makes a connection whose handshake is complete available to Send and
// the poller, and then is its background reader until it breaks or Close is called.
func (d *Direct) serveConn(peer int, publisher *publisher) {
	defer publisher.client.Close()
	conn := publisher.conn
	if err := conn.socket.detach(); err != nil {
		d.failConnect(peer, err)
		return
	}
	defer conn.close()
	conn.direct, conn.inbound = d, &d.mesh.getLink(peer).inbound
	publisher.handshake, publisher.sendCtx = nil, d.sendCtx
	if err := d.poller.add(conn); err != nil {
		d.failConnect(peer, err)
		return
	}
	d.peers[peer].publisher.Store(publisher)
	close(d.peers[peer].connectDone)
	d.poller.readInBackground(d.openCtx, conn)
	<-d.openCtx.Done()
}

func (d *Direct) failConnect(peer int, err error) {
	d.connectMu.Lock()
	d.peers[peer].connectErr = err
	close(d.peers[peer].connectDone)
	d.connectMu.Unlock()
	d.mesh.failLink(peer, err)
}

// MaxFrame implements Transport.
func (d *Direct) MaxFrame() int { return maxPublishSize }

// Interrupt implements Transport. It closes no connection, so peers do not report a broken link.
func (d *Direct) Interrupt() {
	d.connectMu.Lock()
	defer d.connectMu.Unlock()
	d.cancelSend(errInterrupted)
}

// Close closes the listener and all connections. Connected peers that are still running see a broken link.
func (d *Direct) Close() {
	d.closeOnce.Do(func() {
		d.Interrupt()
		_ = d.listener.Close()
		d.poller.close()
		d.connectMu.Lock()
		d.cancelOpen(errInterrupted)
		d.connectMu.Unlock()
		d.goroutines.Wait()
	})
}
