package sys

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestSerialQueueRunsInOrderAndRestarts(t *testing.T) {
	var q SerialQueue
	var actual, expected []int
	for range 2 {
		for i := range 100 {
			expected = append(expected, i)
			q.Add(func() { actual = append(actual, i) })
		}
		q.Wait()
		if !slices.Equal(actual, expected) || q.Len() != 0 {
			t.Fatalf("ran %v with %d functions left, expected %v", actual, q.Len(), expected)
		}
	}
}

func TestSerialQueueDropsOnlyPendingFunctions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q SerialQueue
		var actual []string
		release := make(chan struct{})
		q.Add(func() { <-release; actual = append(actual, "running") })
		q.Add(func() { actual = append(actual, "dropped") })
		synctest.Wait()
		q.DropPending()
		q.Add(func() { actual = append(actual, "added later") })
		if q.Len() != 2 {
			t.Errorf("Len returned %d, expected 2", q.Len())
		}
		close(release)
		q.Wait()
		if expected := []string{"running", "added later"}; !slices.Equal(actual, expected) {
			t.Errorf("ran %q, expected %q", actual, expected)
		}
	})
}
