package sys

import (
	"testing"
	"time"
)

func TestSpinnerTimesOutUnlessExtended(t *testing.T) {
	s := Spinner{Timeout: time.Second}
	if !s.Begin(0) || !s.Continue(time.Second) {
		t.Fatal("the spinner stopped before its timeout")
	}
	if s.Extend(time.Second); !s.Continue(2 * time.Second) {
		t.Error("Extend did not restart the timeout")
	}
	if s.Continue(2*time.Second + 1) {
		t.Error("the spinner continued after its timeout")
	}
}

func TestSpinnerBacksOffAfterTimeoutsAndRecovers(t *testing.T) {
	s := Spinner{Timeout: time.Second}
	countSkipsAfterTimeout := func() (skipCount int) {
		for s.Continue(time.Hour); !s.Begin(0); {
			skipCount++
		}
		return skipCount
	}
	first, second, third := countSkipsAfterTimeout(), countSkipsAfterTimeout(), countSkipsAfterTimeout()
	if first != 0 || second == 0 || third <= second {
		t.Errorf("consecutive timeouts skipped %d, %d and %d waits, expected none and then increasing counts", first, second, third)
	}
	for range 1000 {
		s.Succeed()
	}
	if skipCount := countSkipsAfterTimeout(); skipCount != 0 {
		t.Errorf("a timeout after many successes skipped %d waits", skipCount)
	}
}
