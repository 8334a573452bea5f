package engine

// maxIdleGoroutines is the number of goroutines that a slot keeps for later units, because a new one has to grow its
// stack.
const maxIdleGoroutines = 16

// startGoroutine passes s to t, which has no goroutine yet.
func (s *slot) startGoroutine(t *task) {
	t.slot = s
	if idle := s.popIdleGoroutine(); idle != nil {
		idle <- t
	} else {
		s.pool.goroutines.Go(func() { runGoroutine(t) })
	}
}

func (s *slot) popIdleGoroutine() (idle chan *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idleGoroutines) - 1; last >= 0 {
		idle, s.idleGoroutines = s.idleGoroutines[last], s.idleGoroutines[:last]
	}
	return idle
}

// pushIdleGoroutine reports whether the slot keeps the goroutine that receives from idle.
func (s *slot) pushIdleGoroutine(idle chan *task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idleGoroutines) == maxIdleGoroutines || s.pool.isClosed.Load() {
		return false
	}
	s.idleGoroutines = append(s.idleGoroutines, idle)
	return true
}

// runGoroutine runs t, which holds a slot, and then further tasks that need a goroutine.
func runGoroutine(t *task) {
	var held *slot
	defer func() {
		if held != nil { // A task has called runtime.Goexit.
			held.handOver(nil)
		}
	}()
	for idle := make(chan *task, 1); t != nil; t = <-idle {
		held = t.slot
		next := runTasks(t, &held)
		isKept := held.pushIdleGoroutine(idle)
		held.handOver(next)
		if held = nil; !isKept {
			return
		}
	}
}

// runTasks runs t and further tasks on the calling goroutine, which holds the slot *held. It returns the task that
// should get the slot next, which has its own goroutine, or nil.
func runTasks(t *task, held **slot) (next *task) {
	for t != nil && !t.hasGoroutine {
		canSpin := t.exec.scheduler.canSpin
		if t.helperBody != nil {
			t.helperBody()
		} else {
			t.runUnit(held)
		}
		if s := *held; canSpin {
			t, _ = s.awaitWork(nil, s.pool.now())
		} else {
			t = s.take(s)
		}
	}
	return t
}
