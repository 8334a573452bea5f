package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// A busyExchange is a graph whose tasks move many batches over partition, keyed and neighbours edges at once. Its
// readers verify every value, so they detect a buffer that is recycled too early.
type busyExchange struct {
	taskCount, valueCount int // valueCount is per sender and edge, and a multiple of taskCount
	failingTask           int // fails in the middle of its input, unless negative
}

func (x busyExchange) build() (*taskgraph.Graph, error) {
	b, share := taskgraph.NewBuilder("exchange"), x.valueCount/x.taskCount
	partition, halo := taskgraph.Partition[int]("partition"), taskgraph.Neighbours[int]("halo", ring)
	keyed := taskgraph.KeyedPartition[int, int]("keyed").Unordered()
	b.AddSource("write", x.taskCount, func(_ context.Context, t *taskgraph.Task) error {
		for receiver := range x.taskCount {
			partition.Writer(t).WriteAllTo(receiver, slices.Repeat([]int{receiver}, share))
		}
		pairs, neighbour := keyed.Writer(t), halo.Writer(t)
		for i := range x.valueCount {
			pairs.Write(i, -i)
			neighbour.WriteTo(ring(t.Index(), x.taskCount)[0], i)
		}
		return nil
	}).To(partition, keyed, halo)
	b.AddSink("partition", x.taskCount, func(_ context.Context, t *taskgraph.Task) error {
		count := 0
		for batch := range partition.Batches(t) {
			if count += len(batch); t.Index() == x.failingTask && count > x.valueCount/2 {
				return errInjected
			}
			if runtime.Gosched(); slices.Min(batch) != t.Index() || slices.Max(batch) != t.Index() {
				return errors.New("a batch holds the values of another task")
			}
		}
		t.Counter("values").Add(int64(count))
		return nil
	}).From(partition)
	b.AddSink("keyed", x.taskCount, func(_ context.Context, t *taskgraph.Task) error {
		count := 0
		for key, value := range keyed.Values(t) {
			if count++; value != -key {
				return fmt.Errorf("key %d has value %d", key, value)
			}
		}
		t.Counter("values").Add(int64(count))
		return nil
	}).From(keyed)
	b.AddSink("halo", x.taskCount, func(_ context.Context, t *taskgraph.Task) error {
		count := 0
		for _, value := range halo.Values(t) {
			if count++; value != count-1 {
				return fmt.Errorf("value %d is %d", count-1, value)
			}
		}
		t.Counter("values").Add(int64(count))
		return nil
	}).From(halo)
	return b.Build()
}

// run executes the graph count times, and checks each outcome.
func (x busyExchange) run(ctx context.Context, w *executor.Worker, count int) error {
	graph, err := x.build()
	for i := 0; i < count && err == nil; i++ {
		var result *executor.Result
		switch result, err = w.Run(ctx, graph); {
		case x.failingTask >= 0 && err == nil:
			err = errors.New("the execution succeeded although a task failed")
		case x.failingTask >= 0 && strings.Contains(err.Error(), errInjected.Error()):
			err = nil
		case err == nil && result.Counters()["values"] != int64(3*x.taskCount*x.valueCount):
			err = fmt.Errorf("%d values arrived, expected %d", result.Counters()["values"], 3*x.taskCount*x.valueCount)
		}
	}
	return err
}

func TestConcurrentEdgesSurviveSpillsAndAborts(t *testing.T) {
	for _, c := range []struct {
		workers, threads int
		memory           int64
	}{{1, 2, 256 << 20}, {1, 16, 1 << 20}, {3, 2, 1}, {3, 16, 2 << 20}} {
		harness := &testHarness{workers: c.workers, threads: c.threads, memory: c.memory, scratch: t.TempDir()}
		harness.runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
			if err := (busyExchange{taskCount: 4, valueCount: 36_000, failingTask: 1}).run(ctx, w, 2); err != nil {
				return err
			}
			return busyExchange{taskCount: 4, valueCount: 36_000, failingTask: -1}.run(ctx, w, 2)
		})
	}
}

// BenchmarkWideWorker is for mutex profiles: go test -run '^$' -bench WideWorker -cpu 64 -mutexprofile FILE.
func BenchmarkWideWorker(b *testing.B) {
	(&testHarness{workers: 1, threads: 64, memory: 2 << 30}).runExpectingSuccess(b, func(ctx context.Context, w *executor.Worker) error {
		return busyExchange{taskCount: 64, valueCount: 1 << 16, failingTask: -1}.run(ctx, w, b.N)
	})
}

// The engine reuses the memory of a batch only for the next one, so a task may keep the last.
func TestTheLastBatchStaysValid(t *testing.T) {
	(&testHarness{workers: 1, threads: 1}).runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
		var kept [][]int
		e, b := taskgraph.Direct[int]("values"), taskgraph.NewBuilder("keep")
		b.AddSource("write", 1, func(_ context.Context, t *taskgraph.Task) error {
			e.Writer(t).WriteAll(slices.Repeat([]int{len(kept)}, 10_000))
			return nil
		}).To(e)
		b.AddSink("read", 1, func(_ context.Context, t *taskgraph.Task) error {
			var last []int
			for last = range e.Batches(t) {
				continue
			}
			kept = append(kept, last)
			return nil
		}).From(e)
		graph, err := b.Build()
		for i := 0; i < 10 && err == nil; i++ {
			_, err = w.Run(ctx, graph)
		}
		for i, batch := range kept {
			if batch[0] != i {
				return fmt.Errorf("the last batch of execution %d was overwritten with %d", i, batch[0])
			}
		}
		return err
	})
}
