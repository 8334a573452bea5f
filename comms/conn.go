package comms

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// A Conn is a NATS connection that never reconnects, because a reconnect would silently
// lose messages. Published messages arrive in order, or else the connection is reported as lost.
type Conn struct {
	nats          *nats.Conn
	sealer        *sealer // nil unless connected to an ExternalServer
	dialer        dialer
	permissionErr atomic.Pointer[error] // the first permission violation that the server has reported
	closing       atomic.Bool
	closed        chan struct{}
}

func newConn() *Conn {
	return &Conn{dialer: dialer{ctx: context.Background()}, closed: make(chan struct{})}
}

// disablePings turns off NATS's own failure detection, because leases detect dead peers.
func disablePings(o *nats.Options) error {
	o.PingInterval = 0
	return nil
}

func (c *Conn) open(url string, onLost func(error), extraOptions ...nats.Option) (err error) {
	c.nats, err = nats.Connect(url, append([]nats.Option{
		nats.NoReconnect(),
		nats.Timeout(connectTimeout),
		nats.SetCustomDialer(&c.dialer),
		nats.SkipHostLookup(),
		nats.WriteBufferSize(1), // Publish writes at once, without waking the flusher.
		nats.FlusherTimeout(0),
		nats.ErrorHandler(func(nc *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) && c.permissionErr.CompareAndSwap(nil, &err) {
				nc.Close()
			}
		}),
		nats.ClosedHandler(func(nc *nats.Conn) {
			defer close(c.closed)
			if !c.closing.Load() {
				onLost(c.rootCause(cmp.Or(nc.LastError(), errors.New("connection closed"))))
			}
		}),
	}, extraOptions...)...)
	if err != nil {
		return cmp.Or(c.dialer.err, err)
	}
	return nil
}

// rootCause returns the server's permission violation, if any, instead of the errors that result from it.
func (c *Conn) rootCause(err error) error {
	if permissionErr := c.permissionErr.Load(); err != nil && permissionErr != nil {
		return *permissionErr
	}
	return err
}

// LocalHost returns this host's IP address on the route to the server, which the server's host can therefore reach.
func (c *Conn) LocalHost() string { return hostOf(c.dialer.socket.LocalAddr().String()) }

// RemoteHost returns the IP address at which the server was reached.
func (c *Conn) RemoteHost() string { return hostOf(c.dialer.socket.RemoteAddr().String()) }

// MaxPayload returns the maximum length of the data passed to Publish.
func (c *Conn) MaxPayload() int {
	if c.sealer != nil {
		return int(c.nats.MaxPayload()) - sealOverhead
	}
	return int(c.nats.MaxPayload())
}

// Publish sends data, which the caller may reuse once the call returns.
func (c *Conn) Publish(subject string, data []byte) error {
	if c.sealer != nil {
		return c.rootCause(c.sealer.publish(c, subject, true, data))
	}
	return c.nats.Publish(subject, data)
}

// PublishReply is Publish to a subject whose subscriber has sent a message to this connection after subscribing. Through an
// ExternalServer, that proves that the subscription has propagated, so PublishReply skips the probe that Publish may block on.
func (c *Conn) PublishReply(subject string, data []byte) error {
	if c.sealer != nil {
		return c.rootCause(c.sealer.publish(c, subject, false, data))
	}
	return c.nats.Publish(subject, data)
}

// Subscribe calls handle for each message, one at a time and in order, and returns once the server has
// registered the subscription. No message is dropped, however slow handle is. handle owns data.
func (c *Conn) Subscribe(subject string, handle func(data []byte)) error {
	if c.sealer != nil {
		subject, handle = c.sealer.prefix+subject, c.sealer.newDecryptingHandler(subject, handle)
	}
	sub, err := c.nats.Subscribe(subject, func(m *nats.Msg) {
		if m.Reply != "" {
			_ = m.Respond(nil) // It is a probe (see Conn.probe), whose sender retries if this fails.
			return
		}
		handle(m.Data)
	})
	if err == nil {
		err = sub.SetPendingLimits(-1, -1)
	}
	if err != nil {
		return c.rootCause(err)
	}
	return c.Flush()
}

// Flush blocks until the server has processed everything published so far.
func (c *Conn) Flush() error {
	return c.rootCause(cmp.Or(c.nats.FlushTimeout(connectTimeout), c.nats.LastError()))
}

// Close closes the connection immediately, even while a Publish is blocked by a stopped peer.
func (c *Conn) Close() {
	c.closing.Store(true)
	if c.dialer.socket != nil {
		_ = c.dialer.socket.Close() // Unblocks a write that holds the connection's lock.
	}
	c.nats.Close()
	<-c.closed
}
