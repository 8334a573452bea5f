package sys

import (
	"runtime"
	"time"
)

// spinYieldInterval is the time after which a spinning thread lets other goroutines, timers and OS threads run.
const spinYieldInterval = 50 * time.Microsecond

// A Spinner decides how long one thread busy-waits, which is worthwhile because waking a thread takes longer than a
// short wait. Its methods take readings of one monotonic clock, and are not safe for concurrent use.
type Spinner struct {
	Timeout time.Duration // the longest busy-wait without progress

	backoff             backoff
	deadline, nextYield time.Duration
}

// Begin starts a wait, and reports whether the thread should spin. It returns false for a while after waits have
// timed out.
func (s *Spinner) Begin(now time.Duration) bool {
	s.deadline, s.nextYield = now+s.Timeout, now+spinYieldInterval
	return !s.backoff.shouldSkip()
}

// Extend restarts the timeout, because the thread has done useful work.
func (s *Spinner) Extend(now time.Duration) { s.deadline = now + s.Timeout }

// Continue reports whether the thread should keep spinning. It may yield the processor.
func (s *Spinner) Continue(now time.Duration) bool {
	if now > s.deadline {
		s.backoff.recordTimeout()
		return false
	}
	if now > s.nextYield {
		s.nextYield = now + spinYieldInterval
		runtime.Gosched()
		yield() // The kernel may have queued the awaited thread behind this one.
	}
	return true
}

// Succeed records that the wait has ended before its timeout.
func (s *Spinner) Succeed() { s.backoff.recordSuccesses(1) }
