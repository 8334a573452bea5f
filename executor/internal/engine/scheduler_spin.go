package engine

import "time"

const (
	// stealDelay is how long a spinning slot leaves another slot's surplus alone. Moving a short task's data to
	// another core costs more than waiting for the task's home.
	stealDelay = 3 * time.Microsecond
	// handOffsPerPoll makes a slot that always has a task to run poll the network too.
	handOffsPerPoll = 16
)

// awaitWork returns the next task for s, which the caller holds. It spins if there is none. It returns nil once
// waiter, which may be nil, has been notified, or when the slot should stop spinning. now and end are the current time
// at the call and at the return.
func (s *slot) awaitWork(waiter *task, now time.Duration) (next *task, end time.Duration) {
	if next = s.take(s); next != nil {
		s.isStealing = false
		if s.handOffCount++; s.handOffCount%handOffsPerPoll == 0 {
			s.poll()
		}
		return next, now
	}
	if !s.spinner.Begin(now) {
		return nil, now
	}
	s.status.Store(slotSpinning)
	next, now = s.spin(waiter, now)
	if s.status.Store(slotBusy); s.hasTasks() {
		s.dispatch()
	}
	return next, now
}

// spin is the loop of awaitWork. It watches waiter, the slot's own tasks, the network and the other slots.
func (s *slot) spin(waiter *task, now time.Duration) (next *task, end time.Duration) {
	var victim *slot // had a surplus at the previous scan
	nextScan := now + stealDelay
	if s.isStealing {
		victim, nextScan, s.isStealing = s.findVictim(), now, false
	}
	for waiter == nil || waiter.state.Load()&notifiedFlag == 0 {
		if s.hasWorkFor(s) {
			next = s.take(s)
		} else if now >= nextScan {
			if victim != nil && victim.hasSurplusFor(s) {
				next = victim.take(s)
				s.isStealing = next != nil
			}
			victim, nextScan = s.findVictim(), now+stealDelay
		}
		if next != nil {
			break
		}
		hasProgress := s.poll()
		if now = s.pool.now(); hasProgress {
			s.spinner.Extend(now)
		}
		if s.pool.isClosed.Load() || !s.spinner.Continue(now) {
			return nil, now
		}
	}
	s.spinner.Succeed()
	return next, now
}

// poll delivers the messages that have arrived, and reports whether it has read anything.
func (s *slot) poll() bool {
	if s.pool.network == nil {
		return false
	}
	s.hasPolled = true
	return s.pool.network.Poll()
}

// stopPolling leaves the network to its background readers.
func (s *slot) stopPolling() {
	if s.hasPolled {
		s.hasPolled = false
		s.pool.network.StopPolling()
	}
}
