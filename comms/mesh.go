package comms

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// A Handler receives the messages of one step. Calls for one peer are serial and in order, and calls for different
// peers may run in parallel. No call may wait for other workers. head is valid only during a call.
type Handler interface {
	// Allocate returns the memory, of length bytes, into which the body of the peer's next message is read.
	Allocate(from int, head []byte, length int) (body []byte, token any)
	// Receive is called with the results of Allocate once body is complete. The sender regains the credit for the
	// message only when receipt is released.
	Receive(from int, head, body []byte, token any, receipt Receipt)
	// Aborted reports that a peer has called Abort.
	Aborted()
}

// A Waiter is notified before and after a send blocks, so that another task can use its thread in the meantime.
type Waiter interface {
	Pause()
	Resume()
}

// MeshConfig configures one worker's Mesh.
type MeshConfig struct {
	Self, Workers int // this worker's index, and the worker count
	Attempt       int
	Transport     Transport // may be nil if there is one worker
	// TotalCredit is the total credit of all peers: the maximum number of bytes that they may have sent here and that are not yet released.
	TotalCredit int
	// OnFailure is called once, with the first error. It must not call the Mesh.
	OnFailure func(error)
}

// A Mesh connects a worker to every other worker. Each link delivers every
// message, of any size, exactly once and in order, or else the Mesh fails permanently.
type Mesh struct {
	config     MeshConfig
	window     uint64                 // each peer's share of config.TotalCredit
	maxPayload int                    // of one frame
	links      []atomic.Pointer[link] // by peer index, created on first use; nil if there is one worker
	poller     *poller                // nil unless the transport can be polled

	phase          atomic.Uint64
	step           Step                    // Links read step and handler only while phase is within a step,
	handler        Handler                 // and Enter and Leave write them only while it is not.
	activeInbounds atomic.Pointer[inbound] // a stack of the links to which the next change of phase must be applied

	controlQueue   chan *link   // links that must send a control frame
	controlBacklog atomic.Int32 // the links that sendControlFrames has not yet taken from controlQueue

	failOnce   sync.Once
	failed     chan struct{} // closed once err is set
	err        error
	goroutines sync.WaitGroup
}

// NewMesh starts a worker's links. The caller must Close it.
func NewMesh(config MeshConfig) *Mesh {
	m := &Mesh{config: config, failed: make(chan struct{})}
	m.phase.Store(uint64(initialPhase))
	if config.Workers == 1 {
		return m
	}
	m.window = uint64(min(max(minWindow, config.TotalCredit/(config.Workers-1)), maxWindow))
	m.maxPayload = min(int(m.window/2), maxFramePayload, config.Transport.MaxFrame()-headerSize)
	m.links = make([]atomic.Pointer[link], config.Workers)
	if direct, ok := config.Transport.(*Direct); ok && isPollingSupported {
		m.poller = direct.poller
	}
	m.controlQueue = make(chan *link, config.Workers)
	m.goroutines.Go(m.sendControlFrames)
	config.Transport.Start(Receiver{m})
	return m
}

func (m *Mesh) getLink(peer int) *link {
	if m.links[peer].Load() == nil {
		m.links[peer].CompareAndSwap(nil, newLink(m, peer))
	}
	return m.links[peer].Load()
}

// A LinkError reports that frames between two workers were, or may have been, lost.
type LinkError struct {
	Self, Peer int
	Err        error
}

func (e *LinkError) Error() string {
	if e.Peer == AllPeers {
		return fmt.Sprintf("worker %d lost its links: %v", e.Self, e.Err)
	}
	return fmt.Sprintf("worker %d lost its link to worker %d: %v", e.Self, e.Peer, e.Err)
}

func (e *LinkError) Unwrap() error { return e.Err }

func (m *Mesh) failLink(peer int, err error) { m.Fail(&LinkError{m.config.Self, peer, err}) }

// Fail fails the Mesh with err, unless it has already failed. Every later send returns the first error.
func (m *Mesh) Fail(err error) {
	m.failOnce.Do(func() {
		m.err = err
		close(m.failed)
		m.config.OnFailure(err)
	})
}

// Err returns the error with which the Mesh has failed, or nil.
func (m *Mesh) Err() error {
	select {
	case <-m.failed:
		return m.err
	default:
		return nil
	}
}

// Interrupt is Fail, and also unblocks sends that are blocked in the transport.
func (m *Mesh) Interrupt(err error) {
	m.Fail(err)
	if m.links != nil {
		m.config.Transport.Interrupt()
	}
}

// Close stops the Mesh but not its transport, which may still have frames to deliver to peers.
func (m *Mesh) Close() {
	m.Fail(errInterrupted)
	m.goroutines.Wait()
}

// CanPoll reports whether Poll can deliver messages. If not, only the transport's goroutines do.
func (m *Mesh) CanPoll() bool { return m.poller != nil }

// Poll reads from the links on which data has arrived, calls the handler on the caller's goroutine, and reports
// whether it has read anything. It does not wait for data, and any number of goroutines may call it in a loop.
//
// Background goroutines read a link until Poll has received from it. They resume when
// StopPolling is called, or 1 to 2 ms after the last call of Poll if a thread is free.
func (m *Mesh) Poll() (progress bool) {
	if m.poller == nil {
		return false
	}
	progress = m.poller.poll()
	if m.controlBacklog.Load() > 0 {
		runtime.Gosched() // The callers of Poll may occupy every thread.
	}
	return progress
}

// drain is Poll for a sender, which leaves the background goroutines as they are.
func (m *Mesh) drain() (progress bool) { return m.poller != nil && m.poller.drain() }

// StopPolling makes the background goroutines resume reading at once. Call it before sleeping until a message
// arrives, and when the last goroutine stops polling while another sleeps. It is cheap if nothing has polled.
func (m *Mesh) StopPolling() {
	if m.poller != nil {
		m.poller.stopPolling()
	}
}

// A LinkCount holds the number of frames sent to and received from one peer.
type LinkCount struct {
	Peer           int
	Sent, Received uint64
}

// Counts returns the counts of the links that have been used. It never blocks.
//
// It returns nil if one frame has been in delivery since the previous call, as when the handler spills a large
// message. Later frames are then queued in the transport, and the counts would make them look lost.
func (m *Mesh) Counts() []LinkCount {
	var counts []LinkCount
	isStalled := false
	for peer := range m.links {
		l := m.links[peer].Load()
		if l == nil {
			continue
		}
		isStalled = l.inbound.isStalled() || isStalled
		if c := (LinkCount{peer, l.frameCount.Load(), l.inbound.frameCount.Load()}); c.Sent+c.Received > 0 {
			counts = append(counts, c)
		}
	}
	if isStalled {
		return nil
	}
	return counts
}
