package engine

import (
	"sync/atomic"

	"github.com/twister2go/twister2/internal/sys"
)

// A slot is a permit to compute. Unless it is free, one goroutine holds it, and runs a task or spins. A task that
// blocks passes its slot directly to the next one, whose goroutine Go then runs on the same OS thread. The tasks of a
// slot therefore share a core's cache.
//
// No slot stays free while there is a task that it could run. Whoever makes a task runnable calls dispatch afterwards,
// and whoever frees a slot looks for such a task afterwards, so one of them sees the other.
type slot struct {
	pool  *threadPool
	index int

	status         atomic.Int32
	throttledCount atomic.Int32 // see task.beginThrottle

	// Only the holder uses these fields.
	spinner      sys.Spinner
	isStealing   bool // the slot's last task came from another slot
	hasPolled    bool // since the last call of stopPolling
	handOffCount uint

	_ cacheLinePadding

	mu             sys.ShortMutex       // guards the fields below; the atomic ones may be read without it
	firstReady     atomic.Pointer[task] // a FIFO queue, linked by task.nextReady
	lastReady      *task
	nextUnit       atomic.Pointer[task] // the first of the slot's units that has not started
	idleGoroutines []chan *task         // a stack

	_ cacheLinePadding
}

// The values of slot.status.
const (
	slotFree = iota
	slotBusy
	slotSpinning
)

// cacheLinePadding separates fields that different threads write.
type cacheLinePadding [64]byte

// push appends t to the ready queue.
func (s *slot) push(t *task) {
	s.mu.Lock()
	if s.lastReady == nil {
		s.lastReady = t
		s.firstReady.Store(t)
	} else {
		s.lastReady.nextReady, s.lastReady = t, t
	}
	s.mu.Unlock()
}

// hasWorkFor reports whether take would return a task.
func (s *slot) hasWorkFor(taker *slot) bool {
	if t := s.firstReady.Load(); t != nil {
		return s.pool.canResume(t)
	}
	return s.findStartableUnit(taker) != nil
}

// findStartableUnit returns the slot's next unit, if taker can start it. Ready tasks take precedence.
func (s *slot) findStartableUnit(taker *slot) *task {
	t := s.nextUnit.Load()
	if t == nil || s.firstReady.Load() != nil || taker.throttledCount.Load() > 0 || !t.canStart() || !s.pool.canAdmit(t) {
		return nil
	}
	return t
}

// take removes and returns the next task of s that can run on taker, which the caller holds, or nil.
func (s *slot) take(taker *slot) *task {
	if s.firstReady.Load() == nil {
		return s.takeUnit(taker)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.firstReady.Load()
	if t == nil || !s.pool.canResume(t) {
		return nil
	}
	if s.firstReady.Store(t.nextReady); t.nextReady == nil {
		s.lastReady = nil
	}
	t.nextReady = nil
	s.pool.reserveThreads(t)
	return t
}

// takeUnit is take for units that have not started.
func (s *slot) takeUnit(taker *slot) *task {
	if s.nextUnit.Load() == nil {
		return nil
	}
	s.mu.Lock()
	t := s.findStartableUnit(taker)
	if t == nil || !t.reserveMemory() {
		s.mu.Unlock()
		return nil
	}
	t.state.Or(startedFlag)
	s.nextUnit.Store(t.nextUnit)
	s.pool.reserveThreads(t)
	s.mu.Unlock()
	if t.countStart() {
		s.pool.dispatchAll()
	}
	return t
}

// dropUnits removes the units that have not started, and returns their number.
func (s *slot) dropUnits() (count int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for t := s.nextUnit.Swap(nil); t != nil; t = t.nextUnit {
		count++
	}
	return count
}

// hasSurplusFor reports whether s has a task for taker that the holder of s is not about to take.
func (s *slot) hasSurplusFor(taker *slot) bool {
	return s.hasWorkFor(taker) && (s.status.Load() != slotSpinning || !s.hasWorkFor(s))
}

// findVictim returns the first slot, starting at s itself, that has a surplus task for s, or nil.
func (s *slot) findVictim() *slot {
	slots := s.pool.slots
	for i := range slots {
		if i += s.index; i >= len(slots) {
			i -= len(slots)
		}
		if slots[i].hasSurplusFor(s) {
			return &slots[i]
		}
	}
	return nil
}

// tryAcquire reports whether the slot was free. If so, the caller now holds it.
func (s *slot) tryAcquire() bool {
	if s.status.Load() != slotFree || !s.status.CompareAndSwap(slotFree, slotBusy) {
		return false
	}
	s.pool.freeCount.Add(-1)
	return true
}

// handOver passes the slot, which the caller holds, to next. If next is nil, it passes it to any task that can run, or
// else frees it. It reports whether the slot went to a task.
func (s *slot) handOver(next *task) bool {
	for next == nil {
		if victim := s.findVictim(); victim != nil {
			next = victim.take(s)
			continue
		}
		s.stopPolling()
		s.pool.freeCount.Add(1)
		s.status.Store(slotFree)
		if s.findVictim() == nil || !s.tryAcquire() {
			return false
		}
	}
	if next.hasGoroutine {
		next.wakeup <- s
	} else {
		s.startGoroutine(next)
	}
	return true
}

// dispatch gives the surplus tasks of s to free slots.
func (s *slot) dispatch() {
	if s.pool.freeCount.Load() > 0 {
		s.dispatchTo(s)
	}
	for i := 0; i < len(s.pool.slots) && s.pool.freeCount.Load() > 0 && s.hasTasks(); i++ {
		s.dispatchTo(&s.pool.slots[i])
	}
}

func (s *slot) hasTasks() bool { return s.firstReady.Load() != nil || s.nextUnit.Load() != nil }

// dispatchTo gives a surplus task of s to taker, if that is free.
func (s *slot) dispatchTo(taker *slot) {
	if taker.status.Load() == slotFree && s.hasSurplusFor(taker) && taker.tryAcquire() && taker.handOver(s.take(taker)) {
		// Go puts the newest runnable goroutine in the runnext field of the current P, from which another P steals
		// only after a sleep. An empty goroutine displaces it, so that it can be stolen at once.
		go func() {}()
	}
}
