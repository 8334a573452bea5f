package engine

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/taskruntime"
	"github.com/twister2go/twister2/placement"
)

// newTestEngine returns the engine of a single worker, with history enabled.
func newTestEngine(tb testing.TB, threadCount int) *Engine {
	tb.Helper()
	e := New(Config{
		WorkerSettings: protocol.WorkerSettings{
			Hosts: []string{"n0"}, ColocatedWorkers: 1, Threads: threadCount, Memory: 64 << 20, TaskMemory: 100, Grace: time.Minute,
		},
		Logger: slog.New(slog.DiscardHandler), Job: tb.Context(), History: NewHistoryCollector(0, 1, threadCount, 0, nil),
	})
	tb.Cleanup(e.Close)
	return e
}

// newTestLayout returns the layout of a graph with one vertex, whose tasks call body.
func newTestLayout(e *Engine, taskCount int, resources placement.Resources, body func(*task)) *Layout {
	v := &ir.Vertex{Name: "v", Parallelism: taskCount, MaxAttempts: 1, Resources: resources}
	v.Run = func(_ context.Context, handle *taskruntime.Task) error {
		body(handle.Runtime().(*task))
		return nil
	}
	return e.NewLayout(&ir.Graph{Name: "g", Vertices: []*ir.Vertex{v}}, slices.Repeat([][]int{make([]int, taskCount)}, 1), 0)
}

func executeLayout(tb testing.TB, e *Engine, l *Layout) {
	tb.Helper()
	if _, err := e.Execute(e.config.Job, &Request{StepID: StepID{Description: "g", IsGraph: true}, Layout: l}); err != nil {
		tb.Fatal(err)
	}
}

// A testBarrier synchronizes all tasks of an execution with awaitWakeup and notify.
type testBarrier struct{ arrivalCount atomic.Int64 }

func (b *testBarrier) await(t *task) {
	tasks := t.exec.scheduler.tasks
	count, arrival := int64(len(tasks)), b.arrivalCount.Add(1)
	for b.arrivalCount.Load() < (arrival+count-1)/count*count {
		t.awaitWakeup()
	}
	for i := 0; arrival%count == 0 && i < len(tasks); i++ {
		if &tasks[i] != t {
			tasks[i].notify()
		}
	}
}

// A lost wakeup hangs this test, and a slot that is held twice exceeds the thread count.
func TestTasksThatBlockOftenStayWithinTheThreadCount(t *testing.T) {
	for _, c := range []struct{ threads, tasks, cpus int }{{1, 4, 1}, {2, 2, 1}, {2, 8, 1}, {2, 50, 1}, {8, 3, 1}, {8, 21, 1}, {5, 7, 2}, {2, 3, 2}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			var barrier testBarrier
			var usedThreads, roundCount atomic.Int64
			e := newTestEngine(t, c.threads)
			l := newTestLayout(e, c.tasks, placement.Resources{CPUs: c.cpus}, func(task *task) {
				for round := range 100 {
					if used := usedThreads.Add(int64(c.cpus)); used > int64(c.threads) {
						t.Errorf("%d threads are in use", used)
					}
					if roundCount.Add(1); (round+task.index)%7 == 0 {
						runtime.Gosched()
					}
					if usedThreads.Add(-int64(c.cpus)); (round+task.index)%5 == 0 {
						task.Pause()
						task.Resume()
					}
					barrier.await(task)
				}
			})
			for range 20 {
				executeLayout(t, e, l)
				e.config.History.TakeChange(false)
			}
			if expected := int64(20 * 100 * c.tasks); roundCount.Load() != expected {
				t.Errorf("the tasks ran %d rounds, expected %d", roundCount.Load(), expected)
			}
		})
	}
}

func TestIdleEpochChangesOnlyWhenATaskIsNotified(t *testing.T) {
	e, started := newTestEngine(t, 2), make(chan *task, 3)
	var isReleased atomic.Bool
	l := newTestLayout(e, 3, placement.Resources{CPUs: 1, Memory: 50}, func(task *task) { // The third cannot start.
		if _, isIdle := task.exec.scheduler.idleEpoch(); isIdle {
			t.Error("the scheduler is idle while a task runs")
		}
		started <- task
		task.awaitFlag(&isReleased)
	})
	go func() {
		first, second := <-started, <-started
		awaitIdle := func() uint64 {
			for ; ; runtime.Gosched() {
				if epoch, isIdle := first.exec.scheduler.idleEpoch(); isIdle {
					return epoch
				}
			}
		}
		before := awaitIdle()
		if again := awaitIdle(); again != before {
			t.Errorf("the epoch changed from %d to %d while no task ran", before, again)
		}
		if second.notify(); awaitIdle() == before {
			t.Error("a notification left the epoch unchanged")
		}
		isReleased.Store(true)
		first.notify()
		second.notify()
	}()
	executeLayout(t, e, l)
}

// Each index waits for the other, so the test hangs unless two threads run them.
func TestParallelForUsesAnIdleThread(t *testing.T) {
	e := newTestEngine(t, 2)
	l := newTestLayout(e, 1, placement.Resources{CPUs: 1}, func(task *task) {
		for task.exec.scheduler.pool.findIdleSlot() == nil {
			runtime.Gosched()
		}
		meeting := make(chan struct{})
		task.exec.scheduler.parallelFor(2, 1, func(int) {
			select {
			case meeting <- struct{}{}:
			case <-meeting:
			}
		})
	})
	executeLayout(t, e, l)
}

// BenchmarkBarrier times one round in which every task blocks once.
func BenchmarkBarrier(b *testing.B) {
	for _, c := range []struct{ threads, tasks int }{{2, 2}, {2, 8}, {1, 4}} {
		b.Run(fmt.Sprintf("%+v", c), func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.threads))
			var barrier testBarrier
			e := newTestEngine(b, c.threads)
			executeLayout(b, e, newTestLayout(e, c.tasks, placement.Resources{CPUs: 1}, func(t *task) {
				for range b.N {
					barrier.await(t)
				}
			}))
		})
	}
}

// BenchmarkExecution times an execution of one empty task per thread.
func BenchmarkExecution(b *testing.B) {
	for threadCount := 1; threadCount <= 2; threadCount++ {
		b.Run(fmt.Sprint("threads=", threadCount), func(b *testing.B) {
			e := newTestEngine(b, threadCount)
			l := newTestLayout(e, threadCount, placement.Resources{CPUs: 1}, func(*task) {})
			for b.Loop() {
				executeLayout(b, e, l)
			}
		})
	}
}
