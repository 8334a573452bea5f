package sys

import (
	"runtime"
	"sync"
	"testing"
)

// The holder sometimes yields, so that waiters also exhaust their attempts.
func TestShortMutexExcludesOtherGoroutines(t *testing.T) {
	const goroutineCount, roundCount = 4, 2000
	var m ShortMutex
	var group sync.WaitGroup
	total := 0
	for range goroutineCount {
		group.Go(func() {
			for round := range roundCount {
				m.Lock()
				before := total
				if round%100 == 0 {
					runtime.Gosched()
				}
				total = before + 1
				m.Unlock()
			}
		})
	}
	if group.Wait(); total != goroutineCount*roundCount {
		t.Errorf("the total is %d, expected %d", total, goroutineCount*roundCount)
	}
}
