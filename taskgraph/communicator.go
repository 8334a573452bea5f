package taskgraph

import (
	"fmt"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A Communicator lets a group of tasks of one vertex exchange messages and run collectives while they run, as in MPI.
// Each task has a rank in the group. Values must be of a type that package codec supports; slices of numbers, or of
// structs of numbers without padding, are sent without encoding.
//
// All tasks of the group must call the same collectives in the same order, with the same type, root, operator and, where
// stated, length. A collective returns only after all of them have called it. Results depend only on the ranks and the
// values, never on the workers or threads. A task releases its thread while it waits, so there may be more tasks than
// threads.
//
// The methods return no errors. An invalid argument, calls that do not match, a deadlock or a message that is never
// received fails the execution, with an error that names the tasks and their calls. Like its Task, a Communicator is
// not safe for concurrent use, and is valid only until the task's Func returns.
type Communicator struct {
	member     taskruntime.Member
	rank, size int
	*communicatorState
}

// communicatorState is what all communicators of one task share.
type communicatorState struct {
	task         *Task
	types        []*messageType
	freeRequests []*pendingReceive
	receives     []taskruntime.Receive // of the collective in progress
	ranges       []memoryRange         // scratch space of anyOverlap
	operands     [2]valueSlice         // scratch space of reduceVector
	call         collectiveCall
}

// Communicator returns the communicator of all tasks of the task's vertex, in which a task's rank is its Index. It
// fails the task in a streaming graph, or if the vertex has MaxAttempts.
func (t *Task) Communicator() *Communicator {
	member := t.runtime().Communicator()
	if *member.Handle() == nil {
		*member.Handle() = newCommunicator(member, &communicatorState{task: t})
	}
	return (*member.Handle()).(*Communicator)
}

func newCommunicator(member taskruntime.Member, state *communicatorState) *Communicator {
	return &Communicator{member, member.Rank(), member.Size(), state}
}

// Rank returns the task's position in the group, from 0.
func (c *Communicator) Rank() int { return c.rank }

// Size returns the number of tasks in the group.
func (c *Communicator) Size() int { return c.size }

// Task returns the task that the communicator belongs to.
func (c *Communicator) Task() *Task { return c.task }

// Split is a collective that divides the group by color, and returns the communicator of the tasks with the caller's
// color. Their ranks are ordered by key, and then by their rank in c. A task with a negative color gets nil. Messages
// of different communicators never match.
func (c *Communicator) Split(color, key int) *Communicator {
	if member := c.member.Split(color, key); member != nil {
		return newCommunicator(member, c.communicatorState)
	}
	return nil
}

// failf ends the task with an error that starts with the user's file and line.
func (c *Communicator) failf(format string, args ...any) {
	runtime := c.task.runtime()
	runtime.Fail(fmt.Errorf("%s: %w", ir.FindUserSite(runtime.Vertex().Site), fmt.Errorf(format, args...)))
}

// checkRank fails the task unless rank is in the group. role names the argument.
func (c *Communicator) checkRank(role string, rank int) {
	if rank < 0 || rank >= c.size {
		c.failf("the %s is rank %d, but the communicator has ranks 0 to %d", role, rank, c.size-1)
	}
}
