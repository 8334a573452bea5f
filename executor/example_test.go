package executor_test

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// printResult runs a job on three workers, and prints its result.
func printResult(run func(context.Context, *executor.Worker) error) {
	home, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(home) }()
	result, err := twister2.Run(context.Background(), twister2.Job{Name: "example", Run: run}, twister2.Options{Workers: 3, Home: home, Stderr: io.Discard})
	fmt.Println(string(result.Value), err)
}

func ExampleMapReduce() {
	printResult(func(ctx context.Context, w *executor.Worker) error {
		numbers, err := executor.Make(ctx, w, 4, func(t *taskgraph.Task) (part []int, _ error) {
			for low, high := t.Span(100); low < high; low++ {
				part = append(part, low+1)
			}
			return part, nil
		})
		if err != nil {
			return err
		}
		squares, err := executor.MapReduce(ctx, w, numbers, func(_ *taskgraph.Task, part []int) (sum int, _ error) {
			for _, n := range part {
				sum += n * n
			}
			return sum, nil
		}, executor.Add)
		w.SetResult(squares)
		return err
	})
	// Output: 338350 <nil>
}

func ExampleLoop() {
	printResult(func(ctx context.Context, w *executor.Worker) error {
		root, err := executor.Loop(ctx, w, "newton",
			func() (float64, error) { return 1, nil },
			func(_ int, x *float64) (done bool, _ error) {
				before := *x
				*x = (*x + 2 / *x) / 2
				return *x == before, nil
			}, executor.MaxIterations(20))
		w.SetResult(fmt.Sprintf("%.6f", root))
		return err
	})
	// Output: "1.414214" <nil>
}

func ExampleCommunicate() {
	printResult(func(ctx context.Context, w *executor.Worker) error {
		counts, err := executor.Make(ctx, w, 4, func(t *taskgraph.Task) (int, error) { return 10 * (t.Index() + 1), nil })
		if err != nil {
			return err
		}
		offsets, err := executor.Communicate(ctx, w, counts, func(comm *taskgraph.Communicator, count *int) ([]int, error) {
			offset := comm.ExclusiveScan(*count, executor.Add)
			return comm.Gather(0, offset), nil
		})
		w.SetResult(offsets)
		return err
	})
	// Output: [0,10,30,60] <nil>
}
