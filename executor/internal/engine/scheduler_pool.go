package engine

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twister2go/twister2/comms"
)

// The longest time that an idle slot spins.
const (
	pollingTimeout  = time.Millisecond       // while it polls the network
	spinningTimeout = 300 * time.Microsecond // if the worker has no peers
	// A spinning slot delays the goroutines that read a network which cannot be polled.
	unpolledTimeout = 20 * time.Microsecond
)

// A threadPool holds a worker's slots, one for each of Config.Threads, and the goroutines that run units on them. It
// outlives executions, so that a slot can spin from one to the next.
type threadPool struct {
	slots     []slot
	network   *comms.Mesh // nil unless spinning slots poll it
	canSpin   bool
	epoch     time.Time
	isClosed  atomic.Bool
	freeCount atomic.Int32 // at least the number of free slots

	_ cacheLinePadding

	callerSlot *slot // held by the caller of Execute between executions
	goroutines sync.WaitGroup
	// The sums of task.reservedThreads over the tasks that hold slots, and over the throttled ones.
	runningThreads, throttledThreads atomic.Int64
}

// init creates the slots. They spin unless the host is oversubscribed.
func (p *threadPool) init(config *Config, network *comms.Mesh) {
	timeout := spinningTimeout
	hasCores := config.ColocatedWorkers*config.Threads <= runtime.NumCPU() && config.Threads <= runtime.GOMAXPROCS(0)
	switch {
	case len(config.Hosts) == 1:
	case hasCores && network.CanPoll():
		p.network, timeout = network, pollingTimeout
	default:
		timeout = unpolledTimeout
	}
	if p.canSpin, p.epoch = hasCores && (p.network != nil || config.Threads > 1), time.Now(); config.History != nil {
		p.epoch = config.History.epoch
	}
	p.slots = make([]slot, config.Threads)
	for i := range p.slots {
		p.slots[i].pool, p.slots[i].index, p.slots[i].spinner.Timeout = p, i, timeout
	}
	p.freeCount.Store(int32(len(p.slots)))
	p.callerSlot = &p.slots[0]
	p.callerSlot.tryAcquire()
}

// now returns the time on the clock of the HistoryCollector.
func (p *threadPool) now() time.Duration { return time.Since(p.epoch) }

// canResume reports whether enough threads are available for a ready task.
func (p *threadPool) canResume(t *task) bool {
	return t.reservedThreads == 0 || int(p.runningThreads.Load())+t.reservedThreads <= len(p.slots)
}

// canAdmit reports whether enough threads are available for a unit to start.
func (p *threadPool) canAdmit(t *task) bool {
	return t.reservedThreads == 0 || int(p.runningThreads.Load()+p.throttledThreads.Load())+t.reservedThreads <= len(p.slots)
}

// reserveThreads counts t as running. The caller holds the lock of its home.
func (p *threadPool) reserveThreads(t *task) {
	if t.reservedThreads > 0 {
		p.runningThreads.Add(int64(t.reservedThreads))
	}
}

// releaseThreads undoes reserveThreads.
func (p *threadPool) releaseThreads(t *task) {
	if t.reservedThreads > 0 {
		p.runningThreads.Add(-int64(t.reservedThreads))
		p.dispatchAll()
	}
}

// dispatchAll gives tasks to the free slots: first their own, and then the surplus of others.
func (p *threadPool) dispatchAll() {
	for i := 0; i < len(p.slots) && p.freeCount.Load() > 0; i++ {
		p.slots[i].dispatchTo(&p.slots[i])
	}
	for i := 0; i < len(p.slots) && p.freeCount.Load() > 0; i++ {
		if s := &p.slots[i]; s.hasWorkFor(s) || s.throttledCount.Load() > 0 {
			s.dispatch()
		}
	}
}

// close stops the goroutines and waits for them. No execution may be running.
func (p *threadPool) close() {
	p.isClosed.Store(true)
	for i := range p.slots {
		for idle := p.slots[i].popIdleGoroutine(); idle != nil; idle = p.slots[i].popIdleGoroutine() {
			close(idle)
		}
	}
	p.goroutines.Wait()
}
