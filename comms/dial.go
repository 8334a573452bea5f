package comms

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// Dial connects to one of the run's servers, at an address from Server.Address or AddressOn. Unless it is on
// loopback, both sides authenticate with mutual TLS. If the connection ends other than by Close,
// onLost is called once; it must not call Close.
//
// Only one endpoint of the address needs to be reachable. Each is tried after the previous one has
// failed or 250 ms have passed, and the error lists every endpoint with its failure.
func Dial(serverAddress string, credentials Credentials, onLost func(error)) (*Conn, error) {
	return dialFirst(context.Background(), serverAddress, onLost, func(c *Conn, endpoint, name string, onLost func(error)) error {
		options := []nats.Option{nats.Token(credentials.Token + name), disablePings}
		if requiresTLS(endpoint, name) {
			config, err := credentials.newTLSConfig()
			if err != nil {
				return err
			}
			options = append(options, nats.Secure(config), nats.TLSHandshakeFirst())
		}
		return c.open("nats://"+endpoint, onLost, options...)
	})
}

// requiresTLS reports whether a client must use TLS for an endpoint of the server with the given address.name.
func requiresTLS(endpoint, name string) bool { return name != "" || !isLoopback(hostOf(endpoint)) }

// An openFunc opens c to one endpoint of the server with the given address.name.
type openFunc func(c *Conn, endpoint, name string, onLost func(error)) error

// dialFirst tries the endpoints of serverAddress as Dial describes, and returns the first connection that opens.
func dialFirst(ctx context.Context, serverAddress string, onLost func(error), open openFunc) (*Conn, error) {
	const fallbackDelay = 250 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := parseAddress(serverAddress)
	var winner atomic.Pointer[Conn]
	var group sync.WaitGroup
	failures := make([]string, len(a.endpoints))
	for i, endpoint := range a.endpoints {
		attemptDone := make(chan struct{})
		group.Go(func() {
			defer close(attemptDone)
			c := newConn()
			c.dialer.ctx = ctx
			err := open(c, endpoint, a.name, func(err error) {
				if winner.Load() == c {
					onLost(err)
				}
			})
			switch {
			case err != nil:
				failures[i] = fmt.Sprintf("%s (%v)", endpoint, err)
			case !c.dialer.detach() || !winner.CompareAndSwap(nil, c):
				c.Close()
			default:
				cancel()
			}
		})
		select {
		case <-attemptDone:
		case <-ctx.Done():
		case <-time.After(fallbackDelay):
		}
		if ctx.Err() != nil {
			break
		}
	}
	group.Wait()
	switch c := winner.Load(); {
	case c == nil:
		return nil, fmt.Errorf("cannot connect to %s", strings.Join(failures, " or "))
	case c.nats.IsClosed(): // It may have closed before it became the winner, and so without a call of onLost.
		return nil, fmt.Errorf("the server at %s closed the connection", c.RemoteHost())
	default:
		return c, nil
	}
}

// An unflushedConn is a net.Conn for which nats.go runs no flusher goroutine.
//
// With WriteBufferSize(1) the flusher has nothing to write, yet each Publish wakes it, and with it
// an idle thread, which doubles the latency of a small message. nats.go has no option to disable it, but
// it exits once its connection compares unequal to the client's, and a NaN is unequal to itself.
type unflushedConn struct {
	net.Conn
	nan float64
}

func newUnflushedConn(conn net.Conn) net.Conn { return unflushedConn{conn, math.NaN()} }

// A dialer records the socket, and the dial error, which nats.go replaces with a generic one.
// Until detach is called, cancelling ctx closes the socket.
type dialer struct {
	ctx    context.Context
	wrap   func(net.Conn) net.Conn // optional; its result replaces the socket
	socket net.Conn
	detach func() (stillOpen bool)
	err    error
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	const timeout = 6 * time.Second // The kernel accepts connections even if the process is busy. This is shorter than the default lease.
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(d.ctx, network, address)
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		err = opErr.Err
	}
	if d.err = err; err != nil {
		return nil, err
	}
	if d.wrap != nil {
		socket = d.wrap(socket)
	}
	d.socket, d.detach = socket, context.AfterFunc(d.ctx, func() { _ = socket.Close() })
	return newUnflushedConn(socket), nil
}

// SkipTLSHandshake tells nats.go that the result of wrap implements TLS itself.
func (d *dialer) SkipTLSHandshake() bool { return d.wrap != nil }
