package engine

import (
	"errors"
	"sync/atomic"
)

// A scheduler runs the units of one execution on the slots of the worker's threadPool, within its task memory.
//
// The units of one vertex form a group, unless they need task memory. Any other unit is a group by itself. No unit
// starts before all units of the earlier groups have. A unit holds its memory until it ends, but releases its slot while
// it is blocked.
type scheduler struct {
	pool       *threadPool
	tasks      []task  // one for each of Layout.units
	firstUnits []*task // by slot: the head of the list of its units, which task.nextUnit links
	// A streaming graph's tasks use no slots: all start at once, and Go's scheduler runs them.
	isStreaming bool
	canSpin     bool

	_               cacheLinePadding
	startedCount    atomic.Int64 // does not count the last group, for which no unit waits
	unfinishedCount atomic.Int64
	freeMemory      atomic.Int64 // the part of Config.TaskMemory that no unit holds
	_               cacheLinePadding

	main task // represents the caller of Execute while it runs no unit
}

// maxBlockUnits is the largest number of a group's units per slot for which consecutive units share a slot, because
// they tend to share data. Larger groups are assigned round-robin, so that they start nearly in index order.
const maxBlockUnits = 16

// allocate creates the tasks of x, and assigns their home slots.
func (s *scheduler) allocate(x *execution, l *Layout) {
	s.pool, s.tasks, s.main.exec, s.main.hasGoroutine = &x.engine.threads, make([]task, len(l.units)), x, true
	s.isStreaming, s.firstUnits = l.Graph.Streaming != nil, make([]*task, len(s.pool.slots))
	hasMultiCPUUnits := false
	for i, u := range l.units {
		s.tasks[i].exec, s.tasks[i].unit = x, u
		hasMultiCPUUnits = hasMultiCPUUnits || u.extraThreads > 0
	}
	if s.isStreaming {
		return
	}
	// A multi-CPU task computes on goroutines of its own, which need the cores of the idle slots. All units of such a
	// graph share one home, whose lock makes the reservation of threads atomic and FIFO.
	slotCount := len(s.pool.slots)
	if s.canSpin = s.pool.canSpin && !hasMultiCPUUnits; hasMultiCPUUnits {
		slotCount = 1
	}
	for end := len(s.tasks); end > 0; {
		size := 1
		if last := &s.tasks[end-1]; last.vertex != nil && last.memory == 0 {
			size = last.vertex.localCount
		}
		for i := size - 1; i >= 0; i-- {
			t, home := &s.tasks[end-size+i], i%slotCount
			if t.memory > 0 {
				home = t.vertex.localIndexes[t.index] % slotCount
			} else if size > slotCount && size <= maxBlockUnits*slotCount {
				home = i * slotCount / size
			}
			if t.groupStart, t.groupEnd = end-size, end; hasMultiCPUUnits {
				t.reservedThreads = 1 + t.extraThreads
			}
			t.home, t.nextUnit, s.firstUnits[home] = &s.pool.slots[home], s.firstUnits[home], t
		}
		end -= size
	}
}

// prepare sets the initial state, in which no unit can start yet.
func (s *scheduler) prepare(taskMemory int64) {
	s.startedCount.Store(0)
	s.unfinishedCount.Store(int64(len(s.tasks)))
	s.freeMemory.Store(taskMemory)
}

// reset clears the state of a finished execution, and keeps the tasks' memory.
func (s *scheduler) reset() {
	s.main.reset()
	for i := range s.tasks {
		s.tasks[i].reset()
		s.tasks[i].hasGoroutine = false
	}
}

// startUnits makes the units available to the slots, unless the execution is aborted.
func (s *scheduler) startUnits() {
	x := s.main.exec
	if !s.isStreaming {
		s.main.slot = s.pool.callerSlot
	}
	if len(s.tasks) == 0 {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case x.isAborted():
		s.unfinishedCount.Store(0)
	case s.isStreaming:
		s.pool.callerSlot.stopPolling()
		for i := range s.tasks {
			s.tasks[i].state.Or(startedFlag)
			s.pool.goroutines.Go(func() { s.tasks[i].runUnit(nil) })
		}
	default:
		for i, first := range s.firstUnits {
			if first != nil {
				s.pool.slots[i].nextUnit.Store(first)
			}
		}
	}
}

// runUnits runs units on the caller of Execute while its slot has any to start. It returns once all units have ended,
// and isWaiting returns false. Whoever changes the result of isWaiting must notify s.main.
func (s *scheduler) runUnits(isWaiting func() bool) {
	s.startUnits()
	defer func() { // Also after a unit has called runtime.Goexit.
		for s.main.state.Or(startedFlag); s.unfinishedCount.Load() > 0 || isWaiting(); {
			s.main.awaitWakeup()
		}
	}()
	if s.isStreaming || len(s.tasks) == 0 {
		return
	}
	t := s.main.slot.takeUnit(s.main.slot)
	for i := 0; t == nil && i < len(s.pool.slots); i++ {
		t = s.pool.slots[i].takeUnit(s.main.slot)
	}
	for s.pool.dispatchAll(); t != nil; t = s.main.slot.takeUnit(s.main.slot) {
		t.runUnit(&s.main.slot)
	}
}

// releaseCaller keeps the slot of the caller of Execute for the next execution.
func (s *scheduler) releaseCaller() {
	if s.main.slot != nil {
		s.pool.callerSlot, s.main.slot = s.main.slot, nil
	}
}

// canStart reports whether the unit's turn has come, and its memory is available.
func (t *task) canStart() bool {
	s := &t.exec.scheduler
	return (t.groupStart == 0 || s.startedCount.Load() >= int64(t.groupStart)) && (t.memory == 0 || t.memory <= s.freeMemory.Load())
}

// reserveMemory reports whether it has reserved the unit's task memory.
func (t *task) reserveMemory() bool {
	for freeMemory := &t.exec.scheduler.freeMemory; t.memory > 0; {
		if free := freeMemory.Load(); free < t.memory || freeMemory.CompareAndSwap(free, free-t.memory) {
			return free >= t.memory
		}
	}
	return true
}

// countStart counts the unit as started, and reports whether that lets the next group start.
func (t *task) countStart() bool {
	s := &t.exec.scheduler
	return t.groupEnd < len(s.tasks) && s.startedCount.Add(1) == int64(t.groupEnd)
}

// runUnit runs the unit on the calling goroutine, which holds the slot *held. That may be another slot afterwards.
// held is nil in a streaming graph. An error, a panic or runtime.Goexit fails the execution.
func (t *task) runUnit(held **slot) {
	if t.hasGoroutine = true; held != nil {
		t.slot = *held
	}
	hasReturned := false
	defer func() {
		if !hasReturned {
			t.failWith(errors.New("the task called runtime.Goexit"))
		}
		if held != nil {
			*held = t.slot
		}
		t.finish()
	}()
	t.recordStart()
	t.run()
	hasReturned = true
}

// finish releases everything that the unit holds except its slot. The execution may end before it returns.
func (t *task) finish() {
	s, own := &t.exec.scheduler, t.slot
	t.releaseState()
	if t.memory > 0 {
		s.freeMemory.Add(t.memory)
		s.pool.dispatchAll()
	}
	s.pool.releaseThreads(t)
	t.state.Or(endedFlag)
	if s.unfinishedCount.Add(-1) > 0 || !s.main.markNotified() {
		return
	}
	if own == nil {
		s.main.enqueue()
	} else {
		own.push(&s.main) // This slot is about to become idle, so no other needs to be woken.
	}
}

// abort prevents any further unit from starting, and notifies every task. The caller holds execution.mu.
func (s *scheduler) abort() {
	for i := range s.pool.slots {
		s.unfinishedCount.Add(-s.pool.slots[i].dropUnits())
	}
	for i := range s.tasks {
		s.tasks[i].notify()
	}
	s.main.notify()
}

// idleEpoch reports whether every task is blocked, has ended or cannot start. epoch changes whenever a task starts or
// is notified.
func (s *scheduler) idleEpoch() (epoch uint64, isIdle bool) {
	isIdle = true
	inspect := func(t *task) {
		state := t.loadState()
		epoch, isIdle = epoch+state.countEvents(), isIdle && (!state.isActive() || state.isBlocked())
	}
	for i := range s.pool.slots {
		slot := &s.pool.slots[i]
		isIdle = isIdle && !slot.hasWorkFor(slot)
	}
	for i := range s.tasks {
		inspect(&s.tasks[i])
	}
	inspect(&s.main)
	return epoch, isIdle
}

// describeUnit returns the state of tasks[i] for a taskStatus.
func (s *scheduler) describeUnit(i int) string {
	switch state := s.tasks[i].loadState(); {
	case !state.hasStarted():
		return "waiting for threads or task memory to start"
	case !state.isActive():
		return "finished"
	case state.isBlocked():
		return "blocked on an edge"
	}
	return "running"
}
