package sys

import (
	"cmp"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// maxPollTime is how long a Poller busy-polls for a peer's next message.
const maxPollTime = time.Millisecond

// yieldThreshold exceeds a round trip on one host, unless one of the threads involved is waiting for a core.
const yieldThreshold = 60 * time.Microsecond

// A Poller makes an idle process briefly busy-poll the sockets that nats.go reads. A sleep and wakeup costs more
// than a round trip, and the kernel tends to schedule the woken worker on the core of its peer.
//
// The Go runtime polls the network only when no goroutine is runnable, so a loop that calls Gosched
// would starve the network poller. Instead, the Poller waits on a pipe that it has just written to.
// The runtime then polls without blocking, and finds the pipe ready along with any ready socket.
type Poller struct {
	isIdle    atomic.Bool
	waitCount atomic.Uint64 // how often the worker has become idle
	start     chan struct{}
	stop      chan struct{}
	done      sync.WaitGroup
}

// NewPoller returns a Poller, which the caller must close. It calls sched_yield once a wait exceeds
// yieldThreshold, because the kernel may have queued the awaited thread behind the polling one.
func NewPoller() *Poller {
	p := &Poller{start: make(chan struct{}, 1), stop: make(chan struct{})}
	p.done.Go(p.run)
	return p
}

// SetIdle records whether the worker is waiting for its peers. It does nothing if p is nil.
func (p *Poller) SetIdle(idle bool) {
	if p != nil && p.isIdle.Swap(idle) != idle && idle {
		p.waitCount.Add(1)
		select {
		case p.start <- struct{}{}:
		default:
		}
	}
}

// Close stops the polling goroutine and waits for it. It does nothing if p is nil.
func (p *Poller) Close() {
	if p != nil {
		close(p.stop)
		p.done.Wait()
	}
}

// run returns on any error, since polling is only an optimization.
func (p *Poller) run() {
	r, w, err := os.Pipe()
	if err != nil {
		return
	}
	defer func() { _, _ = r.Close(), w.Close() }()
	raw, err := r.SyscallConn()
	if err != nil {
		return
	}
	var b backoff
	for {
		select {
		case <-p.stop:
			return
		case <-p.start:
		}
		if b.shouldSkip() {
			continue
		}
		completedCount, timedOut, err := p.poll(r, w, raw)
		if err != nil {
			return
		}
		if b.recordSuccesses(completedCount); timedOut {
			b.recordTimeout()
		}
	}
}

// poll polls the pipe r, w until the worker is busy or one wait exceeds maxPollTime. With one thread,
// it runs only while the worker is idle, so it may observe many waits; completedCount is their number.
func (p *Poller) poll(r, w *os.File, raw syscall.RawConn) (completedCount int, timedOut bool, err error) {
	var buf [256]byte
	waitID, deadline, unreadCount := p.waitCount.Load(), time.Now().Add(maxPollTime), 0
	var writeErr error
	pollOnce := func(uintptr) (stop bool) {
		if currentID := p.waitCount.Load(); currentID != waitID {
			completedCount, waitID, deadline = completedCount+1, currentID, time.Now().Add(maxPollTime)
		}
		if !p.isIdle.Load() || unreadCount == len(buf) {
			return true
		}
		if timedOut = time.Now().After(deadline); timedOut {
			return true
		}
		if time.Until(deadline) < maxPollTime-yieldThreshold {
			yield()
		}
		_, writeErr = w.Write(buf[:1])
		unreadCount++
		return writeErr != nil
	}
	for isBufferFull := true; isBufferFull && err == nil; unreadCount = 0 {
		if err = cmp.Or(raw.Read(pollOnce), writeErr); err == nil {
			_, err = io.ReadFull(r, buf[:unreadCount])
		}
		isBufferFull = unreadCount == len(buf)
	}
	if !timedOut {
		completedCount++
	}
	return completedCount, timedOut, err
}
