package jobs

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// maxCollectiveBytes limits --bytes.
const maxCollectiveBytes = 4 << 30

// byteSize is a flag.Value that accepts units, as in "1MiB".
type byteSize uint64

func (s *byteSize) String() string { return fmt.Sprint(uint64(*s)) }

func (s *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	*s = byteSize(n)
	return err
}

type collectivesResult struct {
	Op         string `json:"op"`
	Bytes      int    `json:"bytes"`
	Iterations int    `json:"iterations"`
	Verified   bool   `json:"verified"`

	median time.Duration
}

func (r collectivesResult) String() string {
	return fmt.Sprintf("%s of %d bytes per task: median %v over %d operations, result verified", r.Op, r.Bytes, r.median, r.Iterations)
}

// collectivesJob benchmarks one edge type or communicator operation, and verifies the values that it delivers.
func collectivesJob() twister2.Job {
	ops := strings.Join(slices.Sorted(maps.Keys(benchmarkBuilders())), ", ")
	flags := flag.NewFlagSet("collectives", flag.ContinueOnError)
	op := flags.String("op", "allreduce", "the `OPERATION` (edge type) to benchmark: "+ops)
	bytes := new(byteSize(8))
	flags.Var(bytes, "bytes", "the `SIZE` that each task writes, such as 8 or 1MiB, in float64 values")
	iterations := flags.Int("iterations", 100, "time `N` operations")
	isInTask := flags.Bool("in-task", false, "time the operation on a communicator, within one execution, instead of an edge")
	taskCount := flags.Int("tasks", 0, "use `N` sending tasks (default: one per worker thread)")
	return twister2.Job{
		Name: "collectives", Summary: "benchmark and verify a collective operation, such as allreduce", Flags: flags,
		Check: func() error {
			switch {
			case benchmarkBuilders()[*op] == nil:
				return fmt.Errorf("--op %q is unknown; expected one of %s", *op, ops)
			case *isInTask && inTaskOperations()[*op] == nil:
				return fmt.Errorf("--in-task does not support --op %s; expected one of %s", *op, strings.Join(slices.Sorted(maps.Keys(inTaskOperations())), ", "))
			case *bytes < 8 || *bytes%8 != 0 || *bytes > maxCollectiveBytes:
				return fmt.Errorf("--bytes must be a multiple of 8, from 8 to %d", maxCollectiveBytes)
			case *iterations < 1:
				return errors.New("--iterations must be at least 1")
			case *taskCount < 0 || *taskCount > taskgraph.MaxParallelism:
				return fmt.Errorf("--tasks must be from 1 to %d", taskgraph.MaxParallelism)
			}
			return nil
		},
		Run: func(ctx context.Context, w *executor.Worker) error {
			return runCollectives(ctx, w, collectivesResult{Op: *op, Bytes: int(*bytes), Iterations: *iterations}, *taskCount, *isInTask)
		},
	}
}

func runCollectives(ctx context.Context, w *executor.Worker, result collectivesResult, taskCount int, isInTask bool) (err error) {
	if taskCount == 0 {
		if taskCount, err = countThreads(ctx, w); err != nil {
			return err
		}
	}
	measure := timeExecutions
	if isInTask {
		measure = timeInTask
	}
	durations, err := measure(ctx, w, &collectiveBenchmark{taskCount: taskCount, vectorLength: result.Bytes / 8, lastIteration: result.Iterations - 1}, result.Op)
	if err != nil {
		return err
	}
	if slices.Sort(durations); len(durations) > 0 {
		result.median = durations[len(durations)/2]
		w.SetSeconds("median_op", result.median)
	}
	result.Verified = true // An incorrect value would have failed its execution.
	w.SetResult(result)
	return nil
}

// timeExecutions executes a graph with the edge op once per iteration, and returns the duration of each execution.
func timeExecutions(ctx context.Context, w *executor.Worker, b *collectiveBenchmark, op string) (durations []time.Duration, err error) {
	b.Builder, b.input = taskgraph.NewBuilder(op), taskgraph.NewMutableReceptor[[]float64]("vectors")
	benchmarkBuilders()[op](b)
	graph, err := b.Build()
	if err != nil {
		return nil, err
	}
	vectors, err := executor.Make(ctx, w, b.senderCount, b.makeVector)
	if err != nil {
		return nil, err
	}
	_, err = executor.Loop(ctx, w, op, func() (struct{}, error) { return struct{}{}, nil }, func(i int, _ *struct{}) (bool, error) {
		start := time.Now()
		plan, err := w.Plan(graph)
		if err != nil {
			return false, err
		}
		executor.AddCacheInput(plan, b.input, vectors)
		executed, err := w.Execute(ctx, plan)
		durations = append(durations, time.Since(start))
		if err == nil && b.checkResult != nil {
			err = b.checkResult(executed, i)
		}
		return false, err
	}, executor.MaxIterations(b.lastIteration+1))
	return durations, err
}

// countThreads returns the total number of threads of all workers.
func countThreads(ctx context.Context, w *executor.Worker) (int, error) {
	threads, err := executor.Make(ctx, w, w.Workers(), func(*taskgraph.Task) (int, error) { return w.Threads(), nil })
	if err != nil {
		return 0, err
	}
	return executor.MapReduce(ctx, w, threads, func(_ *taskgraph.Task, n int) (int, error) { return n, nil }, executor.Add)
}
