package executor_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// callSite matches the file and line of a call in this file.
const callSite = `communicator_errors_test\.go:\d+`

func TestCommunicatorMisuseNamesTasksAndCalls(t *testing.T) {
	cases := map[string]struct {
		body     func(comm *taskgraph.Communicator)
		expected string
	}{
		"different collectives": {func(comm *taskgraph.Communicator) {
			if comm.Rank() == 3 {
				comm.Barrier()
			} else {
				comm.AllReduce(1.5, executor.Add)
			}
		}, `different collectives: tasks 0-2 are blocked in AllReduce\[float64\] at ` + callSite + `; task 3 is blocked in Barrier at ` + callSite},
		"different types": {func(comm *taskgraph.Communicator) {
			if comm.Rank() < 2 {
				comm.AllGather(int64(1))
			} else {
				comm.AllGather(1.0)
			}
		}, `tasks 0-1 are blocked in AllGather\[int64\] at .*; tasks 2-3 are blocked in AllGather\[float64\]`},
		"different roots": {
			func(comm *taskgraph.Communicator) { comm.Broadcast(comm.Rank()%2, "x") },
			`tasks 0, 2 are blocked in Broadcast\[string\] with root 0 at .*; tasks 1, 3 are blocked in Broadcast\[string\] with root 1`,
		},
		"different vector lengths": {
			func(comm *taskgraph.Communicator) { comm.AllReduceVector(make([]int, 10+comm.Rank()/3), taskgraph.Sum) },
			`tasks 0-2 are blocked in AllReduceVector\[int\] of length 10 at ` + callSite + `; task 3 is blocked in AllReduceVector\[int\] of length 11`,
		},
		"an early return": {func(comm *taskgraph.Communicator) {
			if comm.Rank() != 2 {
				comm.Barrier()
			}
		}, `deadlocked: tasks 0-1, 3 are blocked in Barrier at ` + callSite + `; task 2 is finished`},
		"a receive without a send": {func(comm *taskgraph.Communicator) {
			if comm.Rank() == 3 {
				comm.Recv(0, 9, make([]byte, 1))
			}
		}, `deadlocked: tasks 0-2 are finished; task 3 is blocked in Recv\[uint8\] from task 0 with tag 9 at ` + callSite},
		"a wrong tag": {func(comm *taskgraph.Communicator) {
			if comm.Rank() == 3 {
				comm.Send(3, 1, []int{0})
				comm.Recv(3, 2, []int{0})
			}
		}, `from task 3 with tag 2 at ` + callSite + `, with an unreceived message from task 3 with tag 1`},
		"a cycle of receives": {
			func(comm *taskgraph.Communicator) { comm.Recv((comm.Rank()+1)%4, 0, []int{0}) },
			`task 0 is blocked in Recv\[int\] from task 1 .*task 3 is blocked in Recv\[int\] from task 0`,
		},
		"collectives of different communicators": {func(comm *taskgraph.Communicator) {
			if pair := comm.Split(comm.Rank()%2, 0); comm.Rank() == 3 {
				pair.Barrier()
			}
			comm.Barrier()
		}, `task 3 is blocked in Barrier in the subgroup of tasks 1, 3 at ` + callSite},
		"a message of another length": {
			func(comm *taskgraph.Communicator) {
				comm.SendRecv(3-comm.Rank(), make([]int, 2+comm.Rank()/3), 3-comm.Rank(), make([]int, 2), 4)
			},
			callSite + `: task 0 receives 2 values from task 3 with tag 4, but the message holds 3`,
		},
		"a message of another type": {func(comm *taskgraph.Communicator) {
			if comm.Send(0, 0, []int64{1}); comm.Rank() == 0 {
				comm.Recv(3, 0, []float64{0})
			}
		}, callSite + `: task 0 receives values of type float64 from task 3 with tag 0, but the message holds another type`},
		"a send without a receive": {func(comm *taskgraph.Communicator) {
			if comm.Rank() == 0 {
				comm.Send(3, 5, []int{1})
			}
		}, callSite + `: task 3 returned without receiving a message that task 0 sent to it with tag 5`},
		"a request without Wait": {
			func(comm *taskgraph.Communicator) { comm.StartRecv(0, 0, []int{1}) }, `returned without calling Wait on 1 of its requests`,
		},
		"a rank out of range": {
			func(comm *taskgraph.Communicator) { comm.Send(4, 0, []int{1}) },
			callSite + `: the destination is rank 4, but the communicator has ranks 0 to 3`,
		},
		"a negative tag":      {func(comm *taskgraph.Communicator) { comm.Send(0, -1, []int{1}) }, callSite + `: the tag is -1`},
		"too few parts":       {func(comm *taskgraph.Communicator) { comm.AllToAll(nil, [][]int{{1}}) }, `parts has length 1, but the communicator has 4 ranks`},
		"an unencodable type": {func(comm *taskgraph.Communicator) { comm.AllGather(make(chan int)) }, callSite + `: type chan int cannot be sent`},
		"an operator that panics": {
			func(comm *taskgraph.Communicator) { comm.AllReduce(1, func(_, _ int) int { panic("bad operator") }) }, `panic: bad operator`,
		},
	}
	for name, c := range cases {
		for _, workers := range []int{1, 3} {
			t.Run(fmt.Sprint(name, " on ", workers), func(t *testing.T) {
				t.Parallel()
				harness := testHarness{workers: workers, threads: 1}
				harness.runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
					for range 2 {
						_, err := executor.Make(ctx, w, 4, func(t *taskgraph.Task) (int, error) {
							c.body(t.Communicator())
							return 0, nil
						})
						if _, isTaskError := errors.AsType[*executor.TaskError](err); !isTaskError || !regexp.MustCompile(c.expected).MatchString(err.Error()) {
							return fmt.Errorf("expected an error that matches %s, got: %w", c.expected, err)
						}
						if testing.Short() {
							break
						}
					}
					_, err := runOnTasks(ctx, w, 4, func(comm *taskgraph.Communicator) error { // The job can continue.
						comm.Barrier()
						return nil
					})
					return err
				})
			})
		}
	}
}

func TestASlowTaskIsNoDeadlock(t *testing.T) {
	t.Parallel()
	(&testHarness{workers: 3, threads: 1}).runExpectingSuccess(t, func(ctx context.Context, w *executor.Worker) error {
		_, err := runOnTasks(ctx, w, 6, func(comm *taskgraph.Communicator) error {
			for _, slowRank := range []int{0, 5} {
				if comm.Rank() == slowRank {
					time.Sleep(1200 * time.Millisecond) // The workload: longer than a diagnosis takes.
				}
				comm.Barrier()
			}
			return nil
		})
		return err
	})
}

func TestAMismatchIsReportedWhileAnotherTaskRuns(t *testing.T) {
	t.Parallel()
	(&testHarness{workers: 2}).runExpectingFailure(t, func(ctx context.Context, w *executor.Worker) error {
		_, err := runOnTasks(ctx, w, 4, func(comm *taskgraph.Communicator) error {
			if pair := comm.Split(comm.Rank()%2, 0); comm.Rank()%2 == 0 {
				pair.Broadcast(pair.Rank(), 0)
			}
			<-comm.Task().Context().Done()
			return nil
		})
		return err
	}, "call different collectives", "tasks 1, 3 are running")
}

func TestCommunicatingTasksThatCannotAllStartAreReported(t *testing.T) {
	t.Parallel()
	(&testHarness{workers: 1, taskMemory: 2 << 20}).runExpectingFailure(t, func(ctx context.Context, w *executor.Worker) error {
		b := taskgraph.NewBuilder("g")
		b.AddCompute("v", 3, func(_ context.Context, t *taskgraph.Task) error {
			t.Communicator().Barrier()
			return nil
		}).Memory(1 << 20)
		_, err := executor.Run(ctx, w, b)
		return err
	}, "task 2 is waiting for threads or task memory to start")
}

func TestACommunicatingTaskCannotBeRetried(t *testing.T) {
	(&testHarness{workers: 1}).runExpectingFailure(t, func(ctx context.Context, w *executor.Worker) error {
		b := taskgraph.NewBuilder("g")
		b.AddCompute("v", 2, func(_ context.Context, t *taskgraph.Task) error {
			t.Communicator().Barrier()
			return nil
		}).MaxAttempts(2)
		_, err := executor.Run(ctx, w, b)
		return err
	}, "communicator_errors_test.go:", `remove MaxAttempts from vertex "v"`)
}

func TestAStreamingTaskHasNoCommunicator(t *testing.T) {
	(&testHarness{workers: 1}).runExpectingFailure(t, func(ctx context.Context, w *executor.Worker) error {
		b := taskgraph.NewStreamBuilder("g", taskgraph.Streaming{})
		b.AddCompute("v", 2, func(_ context.Context, t *taskgraph.Task) error {
			t.Communicator().Barrier()
			return nil
		})
		_, err := executor.Run(ctx, w, b)
		return err
	}, "communicator_errors_test.go:", "a streaming graph has no communicators")
}
