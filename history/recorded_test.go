package history_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/taskgraph"
)

type jobFunc = func(context.Context, *executor.Worker) error

func runJob(t *testing.T, home string, options twister2.Options, job jobFunc) (dir string, err error) {
	options.Home, options.Stdout, options.Stderr = home, io.Discard, io.Discard
	result, err := twister2.Run(t.Context(), twister2.Job{Name: "test", Run: job}, options)
	return filepath.Join(home, "runs", result.Run), err
}

func openHistory(t *testing.T, dir string) *history.Run {
	t.Helper()
	r, err := history.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// recordRun runs a job that must succeed, with spare threads for tasks that sleep, and returns its history.
func recordRun(t *testing.T, workers int, job jobFunc) *history.Run {
	t.Helper()
	dir, err := runJob(t, t.TempDir(), twister2.Options{Workers: workers, Threads: 4}, job)
	if err != nil {
		t.Fatal(err)
	}
	r := openHistory(t, dir)
	if r.Status != history.Succeeded || len(r.Attempts) != 1 || r.Damage != nil {
		t.Fatalf("the history has status %q, %d attempts and damage %q", r.Status, len(r.Attempts), r.Damage)
	}
	return r
}

func runLoop(ctx context.Context, w *executor.Worker, n int, step func(i int) error) error {
	_, err := executor.Loop(ctx, w, "loop", func() (int, error) { return 0, nil },
		func(i int, _ *int) (bool, error) { return false, step(i) }, executor.MaxIterations(n))
	return err
}

// runShuffle executes a graph in which four sources partition 100 numbers each among four sinks, which count them.
// Each source calls before.
func runShuffle(ctx context.Context, w *executor.Worker, before func(*taskgraph.Task) error) error {
	numbers, sum := taskgraph.Partition[int64]("numbers"), taskgraph.AllReduce("sum", executor.Add[int64])
	b := taskgraph.NewBuilder("shuffle")
	b.AddSource("source", 4, func(_ context.Context, t *taskgraph.Task) error {
		t.Counter("custom").Add(3)
		t.Counter(history.BytesRead).Add(1)
		err := before(t)
		numbers.Writer(t).WriteAll(make([]int64, 100))
		return err
	}).To(numbers).MaxAttempts(2)
	b.AddCompute("sink", 4, func(_ context.Context, t *taskgraph.Task) error {
		sum.Writer(t).Write(int64(len(numbers.All(t))))
		return nil
	}).From(numbers).To(sum)
	_, err := executor.Run(ctx, w, b)
	return err
}

func doNothing(*taskgraph.Task) error { return nil }

func checkCounters(t *testing.T, of string, actual, expected history.Counters) {
	t.Helper()
	actual = maps.Clone(actual)
	maps.DeleteFunc(actual, func(name string, _ int64) bool { return strings.HasPrefix(name, "time.") || name == history.BytesSent })
	maps.DeleteFunc(expected, func(_ string, n int64) bool { return n == 0 })
	if !maps.Equal(actual, expected) {
		t.Errorf("%s has\n%v, expected\n%v", of, actual, expected)
	}
}

func TestCountersAreExact(t *testing.T) {
	t.Parallel()
	const iterations = 300
	for _, workers := range []int{1, 2, 4} {
		r := recordRun(t, workers, func(ctx context.Context, w *executor.Worker) error {
			return runLoop(ctx, w, iterations, func(int) error { return runShuffle(ctx, w, doNothing) })
		})
		crossing := int64(3200 - 3200/workers)
		expected := func(n int64) history.Counters {
			return history.Counters{
				history.RecordsWritten: 404 * n, history.RecordsRead: 400 * n, history.BytesWritten: 3232 * n, history.BytesRead: 3200 * n,
				history.BytesShuffled: crossing * n, history.TasksLaunched: 8 * n, history.TasksSucceeded: 8 * n,
				"custom": 12 * n, "user.bytes.read": 4 * n,
			}
		}
		a := r.Attempts[0]
		checkCounters(t, "the run", r.Counters, expected(iterations))
		// Beyond the values, each message has a head, and each worker sends its part of the execution's summary.
		if overhead := r.Counters[history.BytesSent]/iterations - crossing; overhead < int64(workers-1) || overhead > int64(300*(workers-1)) {
			t.Errorf("%d workers sent %d bytes per execution in addition to the values", workers, overhead)
		}
		checkCounters(t, "the graph", a.Graphs[0].Counters, expected(iterations))
		if e := a.Graphs[0].Edges[0]; a.Executed() != iterations || e.Kind != "partition" || e.Records != 400*iterations || e.Bytes != 3200*iterations {
			t.Errorf("%d executions, over %+v", a.Executed(), e)
		}
		for _, x := range a.Executions {
			checkCounters(t, fmt.Sprint("execution ", x.Number, " on ", workers), x.Counters, expected(1))
			for id, attempt := range x.TaskAttempts() {
				if attempt.Worker != id.Task*workers/4 || attempt.Host == "" || id.Vertex == "sink" && (attempt.Counters[history.BytesRead] != 800 || attempt.LastInput.Vertex != "source") {
					t.Fatalf("%v is %+v", id, attempt)
				}
			}
		}
		first, last := a.Executions[history.KeptOfEach-1], a.Executions[len(a.Executions)-history.KeptOfEach]
		if first.Number != history.KeptOfEach || last.Iteration != iterations-history.KeptOfEach || len(a.Executions) > 3*history.KeptOfEach || len(r.Thinned) == 0 {
			t.Errorf("%d are kept, the first up to %d and the latest from %d, and Thinned is %q", len(a.Executions), first.Number, last.Number, r.Thinned)
		}
		if found := history.Analyze(r); len(found.Skew)+len(found.SlowHosts) > 0 {
			t.Errorf("a healthy run has the findings %+v", found)
		}
	}
}

// The reduction operator runs in the end-of-step allreduce, after the workers have decided whether the execution is
// slow.
func TestExecutionSlowOnOneWorkerIsRetainedByAll(t *testing.T) {
	t.Parallel()
	r := recordRun(t, 2, func(ctx context.Context, w *executor.Worker) error {
		return runLoop(ctx, w, 200, func(i int) error {
			sum := taskgraph.AllReduce("sum", func(a, b int) int {
				if i == 140 && w.Index() == 1 {
					time.Sleep(600 * time.Millisecond) // two heartbeats
				}
				return a + b
			})
			b := taskgraph.NewBuilder("sum")
			b.AddSource("one", 2, func(_ context.Context, t *taskgraph.Task) error { sum.Writer(t).Write(1); return nil }).To(sum)
			_, err := executor.Run(ctx, w, b)
			return err
		})
	})
	for _, x := range r.Attempts[0].Executions {
		if len(x.Shares) != 2 || x.Counters[history.TasksSucceeded] != 2 {
			t.Errorf("iteration %d has the shares %v, and %v", x.Iteration, x.Shares, x.Counters)
		}
	}
}

func TestSpillsAndCPUTimeAreCounted(t *testing.T) {
	t.Parallel()
	var spilled int64
	dir, err := runJob(t, t.TempDir(), twister2.Options{Threads: 1, Set: map[string]string{"memory": "256KiB"}}, func(ctx context.Context, w *executor.Worker) error {
		numbers := taskgraph.Partition[int64]("numbers")
		b := taskgraph.NewBuilder("spill")
		b.AddSource("source", 1, func(_ context.Context, t *taskgraph.Task) error {
			for start := time.Now(); time.Since(start) < 50*time.Millisecond; { //nolint:revive // It burns CPU time.
			}
			numbers.Writer(t).WriteAll(make([]int64, 1<<17))
			return nil
		}).To(numbers)
		b.AddSink("sink", 1, func(_ context.Context, t *taskgraph.Task) error { numbers.All(t); return nil }).From(numbers)
		result, err := executor.Run(ctx, w, b)
		if err == nil {
			spilled = result.Counters()["bytes.spilled"]
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	r := openHistory(t, dir)
	for _, c := range []history.Counters{r.Counters, r.Attempts[0].Executions[0].Counters} {
		if spilled < 1<<19 || c[history.BytesSpilled] != spilled || c[history.CPUTime] == 0 || c[history.ComputingTime] < int64(50*time.Millisecond) {
			t.Errorf("%d bytes were spilled, but history has %v", spilled, c)
		}
	}
}

func TestInjectedStragglerIsFoundAmongManyIterations(t *testing.T) {
	t.Parallel()
	const delay = 1500 * time.Millisecond
	r := recordRun(t, 2, func(ctx context.Context, w *executor.Worker) error {
		return runLoop(ctx, w, 400, func(int) error {
			return runShuffle(ctx, w, func(t *taskgraph.Task) error {
				if t.Iteration() == 217 && t.Index() == 2 {
					time.Sleep(delay)
				}
				return nil
			})
		})
	})
	found, straggler := history.Analyze(r), history.TaskID{Vertex: "source", Task: 2}
	if len(found.Stragglers) == 0 || found.Stragglers[0].TaskID != straggler || found.Stragglers[0].Iteration != 217 || found.Stragglers[0].Worker != 1 {
		t.Errorf("the stragglers are %+v", found.Stragglers)
	}
	path := found.CriticalPath
	if i := slices.IndexFunc(path.Steps, func(s history.Step) bool { return s.TaskID == straggler }); path.Iteration != 217 || i < 0 || path.Steps[i].Time < delay ||
		i+1 < len(path.Steps) && path.Steps[i+1].Edge != "numbers" {
		t.Errorf("the critical path is %+v", path)
	}
	a := r.Attempts[0]
	x := a.Executions[slices.IndexFunc(a.Executions, func(x history.Execution) bool { return x.Iteration == 217 })]
	for id, attempt := range x.TaskAttempts() {
		if id.Vertex == "sink" && (attempt.Waiting < delay/2 || attempt.Computing() > delay/2 || attempt.Waits == nil || *attempt.LastInput != history.Input{Edge: "numbers", Vertex: "source", Task: 2}) {
			t.Errorf("%v should have waited for the straggler, but is %+v", id, attempt)
		}
	}
	if p := a.Loops[0].Points[217]; len(x.Shares) != 2 || x.Status != history.Succeeded || p.Time < delay/2 { // Worker 0 may begin after the straggler.
		t.Errorf("the execution is %s, with shares %v, and the iteration is %+v", x.Status, x.Shares, p)
	}
}

func TestCriticalPathCrossesACollective(t *testing.T) {
	t.Parallel()
	r := recordRun(t, 3, func(ctx context.Context, w *executor.Worker) error {
		all := taskgraph.AllGather[int32]("all")
		b := taskgraph.NewBuilder("collective")
		b.AddSource("writer", 3, func(_ context.Context, t *taskgraph.Task) error {
			time.Sleep(time.Duration(t.Index()%2) * time.Second)
			all.Writer(t).Write(1)
			return nil
		}).To(all)
		b.AddSink("reader", 3, func(_ context.Context, t *taskgraph.Task) error { all.All(t); return nil }).From(all)
		_, err := executor.Run(ctx, w, b)
		return err
	})
	steps := r.Attempts[0].Executions[0].CriticalPath()
	if steps[0].TaskID != (history.TaskID{Vertex: "writer", Task: 1}) || len(steps) > 1 && steps[1].Edge != "all" || r.Counters[history.BytesRead] != 3*3*4 {
		t.Errorf("the path is %+v, and the counters %v", steps, r.Counters)
	}
}

func TestSkewIsNotReportedAsStraggler(t *testing.T) {
	t.Parallel()
	r := recordRun(t, 2, func(ctx context.Context, w *executor.Worker) error {
		numbers := taskgraph.PartitionBy("numbers", func(n int64, _ int) int { return min(int(n), 3) })
		b := taskgraph.NewBuilder("skewed")
		b.AddSource("source", 1, func(_ context.Context, t *taskgraph.Task) error {
			for n := range int64(1003) {
				numbers.Writer(t).Write(n)
			}
			return nil
		}).To(numbers)
		b.AddSink("sink", 4, func(_ context.Context, t *taskgraph.Task) error {
			time.Sleep(time.Duration(len(numbers.All(t))) * time.Millisecond)
			return nil
		}).From(numbers)
		_, err := executor.Run(ctx, w, b)
		return err
	})
	if found := history.Analyze(r); len(found.Skew) != 1 || found.Skew[0].Task != 3 || found.Skew[0].Records != 1000 || found.Skew[0].MedianRecords != 1 ||
		slices.ContainsFunc(found.Stragglers, func(s history.Straggler) bool { return s.Task == 3 }) {
		t.Errorf("found %+v", found)
	}
}

func TestFailedRetriedAndKilledAttempts(t *testing.T) {
	t.Parallel()
	started := make(chan struct{}, 2)
	dir, err := runJob(t, t.TempDir(), twister2.Options{Workers: 2, Threads: 4}, func(ctx context.Context, w *executor.Worker) error {
		err := runLoop(ctx, w, 200, func(int) error {
			return runShuffle(ctx, w, func(t *taskgraph.Task) error {
				if t.Iteration() == 120 && t.Index() == 3 && t.Attempt() == 1 {
					return errors.New("flaky at https://me:hunter2@example.com/?token=hunter3")
				}
				return nil
			})
		})
		if err == nil {
			_, err = executor.Make(ctx, w, 3, func(t *taskgraph.Task) (int, error) {
				if t.Index() == 1 {
					<-started
					<-started
					panic("injected")
				}
				started <- struct{}{}
				<-t.Context().Done()
				return 0, t.Context().Err()
			})
		}
		return err
	})
	r := openHistory(t, dir)
	c, a := r.Counters, r.Attempts[0]
	if err == nil || r.Status != history.Failed || a.Status != history.Failed || !strings.Contains(r.Diagnostics, "injected") {
		t.Fatalf("%v, and the history has %+v", err, r.State)
	}
	if c[history.TasksLaunched] != 1604 || c[history.TasksSucceeded] != 1600 || c[history.TasksFailed] != 2 || c[history.TasksKilled] != 2 || c["custom"] != 2400 {
		t.Errorf("the counters are %v", c)
	}
	flaky := a.Executions[slices.IndexFunc(a.Executions, func(x history.Execution) bool { return x.Iteration == 120 })]
	if task := flaky.Vertices[0].Tasks[3]; flaky.Status != history.Succeeded || task.Status != history.Succeeded || len(task.Attempts) != 2 ||
		task.Attempts[0].Diagnostics != "flaky at https://***@example.com/?token=***" {
		t.Errorf("the task that ran again is %+v", task)
	}
	last := a.Executions[len(a.Executions)-1]
	var statuses []history.Status
	for _, attempt := range last.TaskAttempts() {
		statuses = append(statuses, attempt.Status)
	}
	if v := last.Vertices[0]; last.Status != history.Failed || v.Status != history.Failed || !strings.Contains(v.Tasks[1].Diagnostics, "recorded_test.go") ||
		!slices.Equal(statuses, []history.Status{history.Killed, history.Failed, history.Killed}) {
		t.Errorf("the last execution is %+v", last)
	}
}

func TestLargeExecutionKeepsItsSlowestTask(t *testing.T) {
	t.Parallel()
	const tasks = 3 * history.MaxTasks
	r := recordRun(t, 2, func(ctx context.Context, w *executor.Worker) error {
		return runLoop(ctx, w, 4, func(int) error {
			_, err := executor.Make(ctx, w, tasks, func(t *taskgraph.Task) (int, error) {
				if t.Index() == 9000 {
					time.Sleep(300 * time.Millisecond)
				}
				return 0, nil
			})
			return err
		})
	})
	for _, x := range r.Attempts[0].Executions {
		v := x.Vertices[0]
		if len(v.Tasks) > history.MaxTasks || len(v.Tasks) < 32 || v.ThinnedTasks != tasks-len(v.Tasks) || v.Counters[history.TasksSucceeded] != tasks ||
			!slices.ContainsFunc(v.Tasks, func(t history.Task) bool { return t.Index == 9000 }) {
			t.Errorf("%d tasks are kept and %d thinned, with %v", len(v.Tasks), v.ThinnedTasks, v.Counters)
		}
	}
	if r.Counters[history.TasksSucceeded] != 4*tasks || !strings.Contains(fmt.Sprint(r.Thinned), "tasks of large executions") {
		t.Errorf("%v, thinned as %q", r.Counters, r.Thinned)
	}
}

func TestGraphsBeyondLimitShareOneTotal(t *testing.T) {
	t.Parallel()
	r := recordRun(t, 2, func(ctx context.Context, w *executor.Worker) error {
		return runLoop(ctx, w, 400, func(i int) error {
			b := taskgraph.NewBuilder(fmt.Sprint("graph ", i))
			b.AddCompute("v", 1+i%3, func(context.Context, *taskgraph.Task) error { return nil })
			_, err := executor.Run(ctx, w, b)
			return err
		})
	})
	a := r.Attempts[0]
	if last := a.Executions[len(a.Executions)-1]; len(a.Graphs) != history.MaxGraphs+1 || a.Executed() != 400 || r.Counters[history.TasksSucceeded] != 799 || last.Name != "graph 399" {
		t.Errorf("%d graphs, %d executions, the last of %q, and %v", len(a.Graphs), a.Executed(), last.Name, r.Counters)
	}
}

func TestReportedValues(t *testing.T) {
	t.Parallel()
	r := recordRun(t, 2, func(ctx context.Context, w *executor.Worker) error {
		for i := range 10 {
			if err := runShuffle(ctx, w, doNothing); err != nil {
				return err
			}
			w.Report("plain", float64(i))
		}
		return runLoop(ctx, w, 3, func(i int) error {
			w.Report("loss", []float64{0.5, math.Inf(1), math.NaN()}[i]+float64(w.Index()))
			return nil
		})
	})
	actual := map[string]string{}
	for _, loop := range r.Attempts[0].Loops {
		actual[loop.Name] = fmt.Sprint(loop.Iterations, loop.Points[0].Values, loop.Points[1].Values, loop.Points[len(loop.Points)-1].Values)
	}
	if expected := map[string]string{"": "10 [{plain 0}] [{plain 1}] [{plain 9}]", "shuffle": "10 [] [] []", "loop": "3 [{loss 0.5}] [{loss +Inf}] [{loss NaN}]"}; !maps.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestLiveRunShowsItsRunningTask(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	var live history.Execution
	dir, err := runJob(t, home, twister2.Options{Workers: 2}, func(ctx context.Context, w *executor.Worker) error {
		_, err := executor.Make(ctx, w, 2, func(t *taskgraph.Task) (int, error) {
			for deadline := time.Now().Add(time.Minute); t.Index() == 1 && live.Counters[history.TasksLaunched] < 2 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
				dirs, _ := filepath.Glob(filepath.Join(home, "runs", "*"))
				if r, err := history.Open(dirs[0]); err == nil && r.Damage == nil && len(r.Attempts) > 0 && len(r.Attempts[0].Executions) > 0 {
					live = r.Attempts[0].Executions[0]
				}
			}
			return 0, nil
		})
		return err
	})
	if err != nil || live.Status != history.Running || live.Vertices[0].Tasks[1].Status != history.Running {
		t.Fatalf("%v; while it ran it was %+v", err, live)
	}
	if x := openHistory(t, dir).Attempts[0].Executions[0]; x.Status != history.Succeeded || x.Counters[history.TasksLaunched] != 2 || x.Counters[history.TasksSucceeded] != 2 {
		t.Errorf("in the end it is %+v", x)
	}
}
