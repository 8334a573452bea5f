package engine

import (
	"time"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// operationWaits holds the time that tasks have waited in each operation of their communicators.
type operationWaits [taskruntime.OperationCount]time.Duration

// readWaitTime returns the time that the running task has waited so far, or 0 if history is disabled.
func (t *task) readWaitTime() time.Duration {
	if t.metrics == nil {
		return 0
	}
	return t.metrics.waitTime
}

// recordOperationWait attributes the task's waits since an earlier readWaitTime to operation.
func (t *task) recordOperationWait(operation taskruntime.Operation, earlierWaitTime time.Duration) {
	if waitTime := t.readWaitTime() - earlierWaitTime; waitTime > 0 {
		if t.metrics.operationWaits == nil {
			t.metrics.operationWaits = new(operationWaits)
		}
		t.metrics.operationWaits[operation] += waitTime
	}
}

// addTo adds the waits to counters. w may be nil.
func (w *operationWaits) addTo(counters *history.Counters) {
	if w == nil {
		return
	}
	for operation, waitTime := range w {
		if waitTime > 0 {
			counters.Count(waitCounterNames[operation], int64(waitTime))
		}
	}
}

var waitCounterNames = func() (names [taskruntime.OperationCount]string) {
	for operation := range taskruntime.OperationCount {
		names[operation] = history.WaitCounter(operation.String())
	}
	return names
}()
