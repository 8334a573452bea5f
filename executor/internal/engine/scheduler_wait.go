package engine

import (
	"sync/atomic"
	"time"
)

// schedulingState is the part of a task that its scheduler uses.
type schedulingState struct {
	// These fields are constant, except for the home of the main task.
	home                 *slot  // runs the task, unless another slot is idle
	nextUnit             *task  // the next unit with the same home
	groupStart, groupEnd int    // the indexes in scheduler.tasks of the unit's group
	reservedThreads      int    // counted in threadPool.runningThreads; 0 unless the graph has multi-CPU tasks
	helperBody           func() // set for a helper of parallelFor, which is not a unit

	slot          *slot      // the slot that the task holds; nil in a streaming graph
	wakeup        chan *slot // passes a slot to the parked task
	nextReady     *task      // the link in a slot's ready queue
	throttledSlot *slot      // the slot that the task held in beginThrottle
	hasGoroutine  bool

	_     cacheLinePadding
	state atomic.Uint64 // a taskState; only the task changes it after it has started, except to set notifiedFlag
	_     cacheLinePadding
}

// A taskState holds the following flags and, in multiples of wakeupIncrement, the number of consumed notifications.
type taskState uint64

const (
	notifiedFlag = 1 << iota
	startedFlag
	endedFlag
	blockedFlag  // in awaitWakeup
	parkedFlag   // blocked without a slot, so whoever sets notifiedFlag must enqueue the task
	detachedFlag // blocked outside the engine, until it calls AcquireThread
	wakeupIncrement
)

func (t *task) loadState() taskState { return taskState(t.state.Load()) }

func (s taskState) hasStarted() bool { return s&startedFlag != 0 }
func (s taskState) isActive() bool   { return s&(startedFlag|endedFlag) == startedFlag }
func (s taskState) isBlocked() bool  { return s&(blockedFlag|notifiedFlag) == blockedFlag }

// isRunning reports whether the task is executing its own code.
func (s taskState) isRunning() bool { return s.isActive() && s&(blockedFlag|detachedFlag) == 0 }

// isRunnable reports whether the task is running, or waits only for a slot.
func (s taskState) isRunnable() bool { return s.isActive() && !s.isBlocked() && s&detachedFlag == 0 }

// countEvents returns a number that increases when the task starts, is notified or resumes.
func (s taskState) countEvents() uint64 {
	return uint64(s/wakeupIncrement*2 + s&notifiedFlag + s&startedFlag)
}

// notify makes the task's current or next call of awaitWakeup return. Any goroutine may call it at any time, even
// after the execution has ended. It takes no lock but that of a slot.
func (t *task) notify() {
	if t.markNotified() {
		t.enqueue()
	}
}

// markNotified sets notifiedFlag, and reports whether the caller must enqueue the task.
func (t *task) markNotified() bool {
	return t.state.Or(notifiedFlag)&(notifiedFlag|parkedFlag) == parkedFlag
}

// enqueue makes a task without a slot ready to run.
func (t *task) enqueue() {
	if home := t.home; home == nil {
		t.wakeup <- nil
	} else {
		home.push(t)
		home.dispatch()
	}
}

// awaitWakeup releases the task's threads until notify has been called since it last returned. It may return
// spuriously. The caller must hold no lock, because the goroutine may deliver messages in the meantime.
func (t *task) awaitWakeup() {
	if t.state.Load()&notifiedFlag != 0 {
		t.state.Add(wakeupIncrement - notifiedFlag)
		return
	}
	t.state.Add(blockedFlag)
	now := t.beginWait()
	var next *task
	if t.exec.scheduler.canSpin {
		if next, now = t.slot.awaitWork(t, now); next == nil && t.state.Load()&notifiedFlag != 0 {
			t.state.Add(wakeupIncrement - notifiedFlag - blockedFlag)
			t.recordResume(now)
			return
		}
	}
	own := t.prepareToPark()
	if t.state.Or(parkedFlag)&notifiedFlag != 0 {
		t.enqueue()
	}
	t.releaseSlot(own, next)
	t.awaitSlot(wakeupIncrement - notifiedFlag - blockedFlag - parkedFlag)
}

// beginWait is called once the task's state shows that it is not runnable. It returns the current time.
func (t *task) beginWait() time.Duration {
	t.releaseWriters()
	now := t.exec.engine.threads.now()
	t.recordPause(now)
	return now
}

// prepareToPark returns the task's slot, which the caller must pass to releaseSlot.
func (t *task) prepareToPark() *slot {
	if t.wakeup == nil {
		t.wakeup = make(chan *slot, 1)
	}
	if t == &t.exec.scheduler.main {
		t.home = t.slot
	}
	return t.slot
}

// releaseSlot passes own, which is nil in a streaming graph, to next or, if that is nil, to any task that can run.
func (t *task) releaseSlot(own *slot, next *task) {
	if own != nil {
		own.pool.releaseThreads(t)
		own.handOver(next)
	}
}

// awaitSlot parks the goroutine until the task has a slot, and then adds stateChange to its state.
func (t *task) awaitSlot(stateChange int64) {
	t.slot = <-t.wakeup
	if t.state.Add(uint64(stateChange)); t.metrics != nil {
		t.recordResume(t.exec.engine.threads.now())
	}
}

func (t *task) ReleaseThread() {
	t.state.Add(detachedFlag)
	t.beginWait()
	t.releaseSlot(t.prepareToPark(), nil)
}

func (t *task) AcquireThread() {
	t.enqueue()
	t.awaitSlot(-detachedFlag)
}

// beginThrottle marks the task as a writer that is about to wait for a reader or for link credit. Until endThrottle,
// its threads go only to units that have already started, because more writers would only fill more buffers.
func (t *task) beginThrottle() {
	if t.throttledSlot = t.slot; t.slot != nil {
		t.slot.throttledCount.Add(1)
		t.slot.pool.throttledThreads.Add(int64(t.reservedThreads))
	}
}

func (t *task) endThrottle() {
	if throttled := t.throttledSlot; throttled != nil {
		throttled.throttledCount.Add(-1)
		throttled.pool.throttledThreads.Add(-int64(t.reservedThreads))
		throttled.pool.dispatchAll()
	}
}

// Pause implements comms.Waiter: the task is about to wait for link credit.
func (t *task) Pause() {
	t.beginThrottle()
	t.ReleaseThread()
}

// Resume implements comms.Waiter.
func (t *task) Resume() {
	t.AcquireThread()
	t.endThrottle()
}
