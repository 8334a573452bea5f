package comms

import (
	"fmt"
	"sync"
)

// Relay is the Transport that sends every frame through an ExternalServer.
type Relay struct {
	conn    *Conn
	attempt int

	startOnce sync.Once
	started   chan struct{}
	receiver  Receiver
}

// AllPeers is the peer index that a failed Relay reports, because its connection carries all of a worker's links.
const AllPeers = -1

// DialRelay connects worker self of the given attempt to server. Peers may send as soon as it returns.
func DialRelay(server ExternalServer, credentials Credentials, attempt, self int) (*Relay, error) {
	r := &Relay{started: make(chan struct{}), attempt: attempt}
	var err error
	r.conn, err = DialExternal(server, credentials, func(err error) {
		if r.awaitStart() {
			r.receiver.FailLink(AllPeers, fmt.Errorf("the NATS at %v: %w", server, err))
		}
	})
	if err != nil {
		return nil, err
	}
	if err := r.conn.Subscribe(r.subject(self), r.deliver); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Relay) subject(worker int) string { return fmt.Sprintf("frames.%d.%d", r.attempt, worker) }

// Start implements Transport.
func (r *Relay) Start(receiver Receiver) {
	r.startOnce.Do(func() {
		r.receiver = receiver
		close(r.started)
	})
}

// awaitStart blocks until Start or Close is called, and returns false for the latter.
func (r *Relay) awaitStart() bool {
	<-r.started
	return r.receiver.mesh != nil
}

func (r *Relay) deliver(frame []byte) {
	if r.awaitStart() {
		r.receiver.Deliver(frame)
	}
}

// Send implements Transport.
func (r *Relay) Send(peer int, prefix, suffix []byte) error {
	return r.conn.rootCause(r.conn.sealer.publish(r.conn, r.subject(peer), true, prefix, suffix))
}

// MaxFrame implements Transport.
func (r *Relay) MaxFrame() int { return r.conn.MaxPayload() }

// Interrupt implements Transport.
func (r *Relay) Interrupt() { r.Close() }

// Close ends the connection.
func (r *Relay) Close() {
	r.Start(Receiver{}) // Unblocks awaitStart.
	r.conn.Close()
}
