package engine

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twister2go/twister2/internal/ir"
)

// helperJoinTimeout is how long parallelFor spins for its helpers' last indexes before it parks.
const helperJoinTimeout = 100 * time.Microsecond

// A parallelLoop is one call of parallelFor.
type parallelLoop struct {
	count     int
	body      func(index int)
	nextIndex atomic.Int64
	firstErr  atomic.Pointer[error]
	helpers   sync.RWMutex // read-locked by each running helper
}

// parallelFor calls body for each index in [0, count), on the caller's thread and on idle ones. It adds a thread only
// while at least minPerThread indexes per thread remain. If body panics, parallelFor panics with the first such error
// after all threads have stopped.
func (s *scheduler) parallelFor(count, minPerThread int, body func(index int)) {
	loop, usedThreads := &parallelLoop{count: count, body: body}, 1
	func() {
		defer s.joinHelpers(loop) // Also after runtime.Goexit on the calling goroutine.
		loop.run(func(remaining int) {
			for usedThreads < min(len(s.pool.slots), remaining/minPerThread) && s.startHelper(loop) {
				usedThreads++
			}
		})
	}()
	if err := loop.firstErr.Load(); err != nil {
		panic(ir.UsageError{Err: *err})
	}
}

// run calls beforeEach and body for the indexes that no other thread has claimed.
func (l *parallelLoop) run(beforeEach func(remaining int)) {
	err := errors.New("the operator called runtime.Goexit")
	defer func() {
		if err != nil {
			l.firstErr.CompareAndSwap(nil, &err)
		}
	}()
	err = ir.Recover(func() error {
		for index := int(l.nextIndex.Add(1)) - 1; index < l.count; index = int(l.nextIndex.Add(1)) - 1 {
			beforeEach(l.count - index)
			l.body(index)
		}
		return nil
	})
}

// startHelper queues a helper for loop if a slot is idle, and reports whether it did.
func (s *scheduler) startHelper(loop *parallelLoop) bool {
	home := s.pool.findIdleSlot()
	if home == nil {
		return false
	}
	helper := &task{exec: s.main.exec}
	if s.pool.runningThreads.Load() > 0 { // The graph has multi-CPU tasks.
		if home, helper.reservedThreads = &s.pool.slots[0], 1; !s.pool.canResume(helper) {
			return false
		}
	}
	helper.home, helper.helperBody = home, func() {
		defer s.pool.releaseThreads(helper)
		loop.helpers.RLock()
		defer loop.helpers.RUnlock()
		loop.run(func(int) {})
	}
	helper.enqueue()
	return true
}

// findIdleSlot returns a spinning slot or else a free one, with an empty ready queue. It returns nil if there is none.
func (p *threadPool) findIdleSlot() (idle *slot) {
	for i := range p.slots {
		switch s := &p.slots[i]; {
		case s.firstReady.Load() != nil:
		case s.status.Load() == slotSpinning:
			return s
		case idle == nil && s.status.Load() == slotFree:
			idle = s
		}
	}
	return idle
}

// joinHelpers waits for the helpers that are running. Those that start later find no index.
func (s *scheduler) joinHelpers(loop *parallelLoop) {
	loop.nextIndex.Add(int64(loop.count))
	for deadline := s.pool.now() + helperJoinTimeout; !loop.helpers.TryLock(); {
		if !s.canSpin || s.pool.now() > deadline {
			loop.helpers.Lock()
			break
		}
	}
	loop.helpers.Unlock()
}
