package sys

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestStartPeriodicCallsAtEveryIntervalUntilStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		callCount := 0
		stop := StartPeriodic(time.Second, func() { callCount++ })
		synctest.Sleep(3500 * time.Millisecond)
		stop()
		synctest.Sleep(time.Minute)
		if callCount != 3 {
			t.Errorf("got %d calls, expected 3", callCount)
		}
	})
}

func TestWaitUntilReportsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		isLate := func() bool { return time.Since(start) >= time.Minute }
		if WaitUntil(10*time.Second, time.Second, isLate) {
			t.Error("WaitUntil returned true before the condition held")
		}
		if !WaitUntil(time.Hour, time.Second, isLate) || time.Since(start) != time.Minute {
			t.Errorf("WaitUntil returned after %v, expected true after 1m", time.Since(start))
		}
	})
}
