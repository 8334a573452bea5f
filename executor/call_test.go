package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

func TestOneLineOfCodeMayMapWithOtherFunctionsEachTime(t *testing.T) {
	(&testHarness{workers: 2, inMemory: true}).runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
		var got []int
		for i, op := range []func(a, b int) int{executor.Add[int], func(a, b int) int { return max(a, b) }, executor.Add[int]} {
			data, err := executor.Make(ctx, w, 4+i/2, index)
			total, failure := executor.MapReduce(ctx, w, data, func(_ *taskgraph.Task, n int) (int, error) { return n + 10*i, nil }, op)
			if got, err = append(got, total), errors.Join(err, failure); err != nil {
				return err
			}
		}
		return expect("the totals", got, []int{6, 13, 110})
	})
}

// Building and placing a graph would exceed the limit on allocations.
func TestRepeatedCallsReuseTheirGraphs(t *testing.T) {
	(&testHarness{workers: 1, threads: 1, inMemory: true}).runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
		x, xErr := executor.Make(ctx, w, 4, index)
		y, yErr := executor.Make(ctx, w, 4, index)
		err := errors.Join(xErr, yErr)
		get := func(_ *taskgraph.Task, n int) (int, error) { return n, nil }
		for name, call := range map[string]func() error{
			"Map":       func() error { return dropValue(executor.Map(ctx, w, x, get)) },
			"MapReduce": func() error { return dropValue(executor.MapReduce(ctx, w, x, get, executor.Add)) },
			"Update":    func() error { return executor.Update(ctx, w, y, func(*taskgraph.Task, *int) error { return nil }) },
			"UpdateWith": func() error {
				return executor.UpdateWith(ctx, w, y, x, func(*taskgraph.Task, *int, int) error { return nil })
			},
			"Communicate": func() error {
				return dropValue(executor.Communicate(ctx, w, y, func(comm *taskgraph.Communicator, n *int) (int, error) {
					return comm.AllReduce(*n, executor.Add), nil
				}))
			},
		} {
			if count := testing.AllocsPerRun(100, func() { err = errors.Join(err, call()) }); count > 25 {
				t.Errorf("%s makes %v allocations per call", name, count)
			}
		}
		return err
	})
}

func TestFinishedGraphsDoNotRetainTheirClosures(t *testing.T) {
	const graphCount = 20
	(&testHarness{workers: 2, inMemory: true}).runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
		var captured []weak.Pointer[[1024]byte]
		for range graphCount {
			data, b := new([1024]byte), taskgraph.NewBuilder("g")
			b.AddCompute("v", 4, func(_ context.Context, t *taskgraph.Task) error {
				t.Communicator().AllReduce(data[0], executor.Add)
				return nil
			})
			if _, err := executor.Run(ctx, w, b); err != nil {
				return err
			}
			captured = append(captured, weak.Make(data))
		}
		runtime.GC()
		// Idle goroutines may still refer to the last executions.
		if live := slices.DeleteFunc(captured, func(p weak.Pointer[[1024]byte]) bool { return p.Value() == nil }); len(live) > 2 {
			t.Errorf("the data of %d of %d graphs is still reachable", len(live), graphCount)
		}
		return nil
	})
}

func dropValue[T any](_ T, err error) error { return err }

func BenchmarkMapReduce(b *testing.B) {
	b.ReportAllocs()
	(&testHarness{workers: 1, threads: 1, inMemory: true}).runExpectingSuccess(b, func(ctx context.Context, w *executor.Worker) error {
		data, err := executor.Make(ctx, w, 4, index)
		for err == nil && b.Loop() {
			_, err = executor.MapReduce(ctx, w, data, func(_ *taskgraph.Task, n int) (int, error) { return n, nil }, executor.Add)
		}
		return err
	})
}

func BenchmarkPlanAndExecute(b *testing.B) {
	for _, workers := range []int{1, 2} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			b.ReportAllocs()
			(&testHarness{workers: workers, threads: 1, inMemory: true}).runExpectingSuccess(b, func(ctx context.Context, w *executor.Worker) error {
				in, sum, builder := taskgraph.NewReceptor[int]("in"), taskgraph.AllReduce("sum", executor.Add[int]), taskgraph.NewBuilder("sum")
				builder.AddSource("sum", 4, func(_ context.Context, t *taskgraph.Task) error {
					sum.Writer(t).Write(in.Get(t))
					return nil
				}).WithReceptors(in).To(sum)
				graph, err := builder.Build()
				data, failure := executor.Make(ctx, w, 4, index)
				err = errors.Join(err, failure)
				for i := 0; i < b.N && err == nil; i++ {
					var plan *executor.Plan
					if plan, err = w.Plan(graph); err == nil {
						executor.AddInput(plan, in, data)
						_, err = w.Execute(ctx, plan)
					}
				}
				return err
			})
		})
	}
}
