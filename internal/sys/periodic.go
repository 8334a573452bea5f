package sys

import (
	"sync"
	"time"
)

// RunPeriodically calls f at every interval until done is closed. Ticks that pass during a call are merged into one.
func RunPeriodically(done <-chan struct{}, interval time.Duration, f func()) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
			f()
		case <-done:
			return
		}
	}
}

// StartPeriodic is RunPeriodically in a new goroutine. stop waits for it to exit, and must be called once.
func StartPeriodic(interval time.Duration, f func()) (stop func()) {
	var goroutine sync.WaitGroup
	done := make(chan struct{})
	goroutine.Go(func() { RunPeriodically(done, interval, f) })
	return func() {
		close(done)
		goroutine.Wait()
	}
}

// WaitUntil polls condition at every interval, and reports whether it became true within timeout.
func WaitUntil(timeout, interval time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(interval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
