package engine

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/sys/subprocess"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A TaskError is the first cause of a failed execution. Every worker returns the same one.
type TaskError struct {
	Place  string // StepID.String of the failed step
	Vertex string // empty if the error did not come from a task
	Task   int
	Worker int
	Host   string
	Cause  string
	Stack  string // set for a panic
	Time   int64  // Unix time in nanoseconds
	// NonResumable is set if the checkpoint no longer matches the input, so that a resume would fail again.
	NonResumable bool
	// Preempted is set if a preemption killed a subprocess of the task, so that another attempt may succeed.
	Preempted bool

	err error
}

func (e *TaskError) Error() string {
	if e.Vertex == "" {
		return fmt.Sprintf("%s (in %s, worker %d on %s)", e.Cause, e.Place, e.Worker, e.Host)
	}
	return fmt.Sprintf("%s (vertex %q, task %d, of %s; worker %d on %s)", e.Cause, e.Vertex, e.Task, e.Place, e.Worker, e.Host)
}

// Unwrap returns the original error on the worker where it occurred, and nil on the others.
func (e *TaskError) Unwrap() error { return e.err }

// ErrNonResumable is wrapped by errors that prevent a run from resuming from its checkpoint.
var ErrNonResumable = errors.New("the run cannot resume from it")

// Is matches ErrNonResumable and taskruntime.ErrPreempted, also on workers that received only the error's text.
func (e *TaskError) Is(target error) bool {
	return e.NonResumable && target == ErrNonResumable || e.Preempted && target == taskruntime.ErrPreempted
}

// precedes orders errors by Time and then by Worker. Every error precedes nil.
func (e *TaskError) precedes(other *TaskError) bool {
	return other == nil || e.Time < other.Time || e.Time == other.Time && e.Worker < other.Worker
}

// errUnwind terminates a task whose execution has already failed with another error.
var errUnwind = errors.New("the execution has failed")

func unwind() { panic(ir.UsageError{Err: errUnwind}) }

// A redactedError wraps err, with secret values removed from its text.
type redactedError struct {
	text string
	err  error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.err }

// redactError removes the task's secret values from the text of err. It returns a panic unchanged.
func (t *task) redactError(err error) error {
	_, panicked := errors.AsType[*ir.PanicError](err)
	if secrets := t.handle.Secrets(); len(secrets) > 0 && !panicked {
		return redactedError{subprocess.RedactValues(err.Error(), secrets), err}
	}
	return err
}

// newTaskError adds the step, worker and task to err. t is nil if no unit caused the error.
func (x *execution) newTaskError(t *task, err error) *TaskError {
	config := &x.engine.config
	taskErr := &TaskError{
		Place: x.StepID.String(), Worker: config.Self, Host: config.Hosts[config.Self],
		Cause: err.Error(), Time: time.Now().UnixNano(), err: err,
		NonResumable: errors.Is(err, ErrNonResumable), Preempted: errors.Is(err, taskruntime.ErrPreempted),
	}
	if p, ok := errors.AsType[*ir.PanicError](err); ok {
		taskErr.Stack = p.Stack
	}
	if t != nil && t.vertex != nil {
		taskErr.Vertex, taskErr.Task = t.vertex.Name, t.index
	} else if t != nil && t.edge != nil {
		taskErr.Cause = fmt.Sprintf("combine edge %q: %s", t.edge.Name, taskErr.Cause)
	}
	return taskErr
}

// failureState records whether and why an execution has failed. execution.mu guards it, but failureLevel may be read
// without it.
type failureState struct {
	failureLevel atomic.Int32
	isSealed     bool        // finishStep has begun, so an abort has no effect
	failure      *TaskError  // the first error, if it occurred on this worker
	graceTimer   *time.Timer // started by abort
}

// The nonzero values of failureLevel.
const (
	levelAborted = 1 + iota // tasks must unwind
	levelFatal              // the mesh has failed, so finishStep cannot reach the other workers
)

func (x *execution) isAborted() bool { return x.failureLevel.Load() != 0 }

// seal makes later calls of abort ineffective.
func (x *execution) seal() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.isSealed = true
	if x.graceTimer != nil {
		x.graceTimer.Stop()
	}
}

// fail aborts the execution on every worker. It has no effect once the execution is aborted or sealed.
func (x *execution) fail(taskErr *TaskError) {
	x.mu.Lock()
	first := x.abort(taskErr)
	if first {
		x.failure = taskErr
	}
	x.mu.Unlock()
	if first {
		x.engine.mesh.Abort(x.step)
	}
}

// Aborted implements comms.Handler. The cause arrives later, in the stepSummary.
func (x *execution) Aborted() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.abort(errors.New("the execution failed on another worker"))
}

// failFatally ends the execution after a mesh failure, which makes the final allreduce impossible. The caller holds
// x.mu.
func (x *execution) failFatally(err error) {
	x.abort(err)
	x.failureLevel.Store(levelFatal)
	x.scheduler.main.notify()
}

// abort cancels the tasks' context, skips the units that have not started, wakes the blocked ones and starts the
// grace timer. It returns false if the execution was already aborted or sealed. The caller holds x.mu.
func (x *execution) abort(cause error) bool {
	if x.isAborted() || x.isSealed {
		return false
	}
	x.failureLevel.Store(levelAborted)
	x.ctx.cancel(cause)
	x.scheduler.abort()
	x.buffers.discardAll()
	x.graceTimer = time.AfterFunc(x.engine.config.Grace, func() { x.abandonStuckTasks(cause) })
	return true
}

// abandonStuckTasks runs when the grace timer expires. It reports the tasks that are still running to Config.Abandon.
func (x *execution) abandonStuckTasks(cause error) {
	config := &x.engine.config
	var stuck []string
	x.mu.Lock()
	for i := range x.scheduler.tasks {
		if t := &x.scheduler.tasks[i]; t.loadState().isRunning() && t.vertex != nil {
			stuck = append(stuck, fmt.Sprintf("task %d of vertex %q", t.index, t.vertex.Name))
		}
	}
	if stuck == nil && !x.isSealed {
		x.graceTimer.Reset(config.Grace)
	}
	x.mu.Unlock()
	if stuck != nil {
		config.Abandon(fmt.Errorf("%w; then %s on worker %d ignored its cancelled context for %v",
			cause, strings.Join(stuck, " and "), config.Self, config.Grace))
	}
}
