package history_test

import (
	"context"
	"testing"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/taskgraph"
)

func TestCommunicatorWaitsAndBytesAreCounted(t *testing.T) {
	const vectorBytes = 8000
	r := recordRun(t, 2, func(ctx context.Context, w *executor.Worker) error {
		_, err := executor.Make(ctx, w, 4, func(t *taskgraph.Task) (int, error) {
			t.Communicator().AllReduceVector(make([]byte, vectorBytes), taskgraph.Sum)
			t.Communicator().Barrier()
			return 0, nil
		})
		return err
	})
	counters := r.Attempts[0].Graphs[0].Vertices[0].Counters
	reduceWait, barrierWait := counters[history.WaitCounter("AllReduceVector")], counters[history.WaitCounter("Barrier")]
	if totalWait := counters[history.WallTime] - counters[history.ComputingTime]; reduceWait <= 0 || barrierWait <= 0 || reduceWait+barrierWait > totalWait {
		t.Errorf("the tasks waited %d ns in AllReduceVector and %d in Barrier, of %d in total", reduceWait, barrierWait, totalWait)
	}
	if sent := r.Counters[history.BytesSent]; sent <= 2*vectorBytes || sent > 4*vectorBytes+1000 {
		t.Errorf("bytes.sent is %d, expected one or two vectors of %d bytes from each worker", sent, vectorBytes)
	}
}

func TestBytesSentIncludeAReductionThatNoTaskReads(t *testing.T) {
	const valueBytes = 5000
	r := recordRun(t, 2, func(ctx context.Context, w *executor.Worker) error {
		parts, err := executor.Make(ctx, w, 2, func(*taskgraph.Task) ([]byte, error) { return make([]byte, valueBytes), nil })
		if err == nil {
			_, err = executor.MapReduce(ctx, w, parts, func(_ *taskgraph.Task, part []byte) ([]byte, error) { return part, nil },
				func(a, _ []byte) []byte { return a })
		}
		return err
	})
	if sent := r.Counters[history.BytesSent]; sent < 2*valueBytes {
		t.Errorf("bytes.sent is %d, expected at least %d", sent, 2*valueBytes)
	}
}
