package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/partition"
)

// A Request holds one worker's arguments for a step.
type Request struct {
	StepID StepID

	// The graph to run. Layout is nil for a step without a graph.
	Layout      *Layout
	Inputs      []partition.Data // indexed like Graph.Receptors
	Outputs     []partition.Set  // indexed like Graph.Collectors
	CommitIDs   []string         // indexed like Graph.Sinks
	StageBuffer *StageBuffer     // nil unless the graph has managers

	// Gather is this worker's contribution to Result.Gathered.
	Gather []ir.Batch

	// Closing any channel in Stops stops a streaming graph.
	Stops []<-chan struct{}

	// Err, if set, fails the step on every worker.
	Err error
	// Flags, if set, is called after the local tasks have ended. Result.Flags is the OR of all workers' values. The
	// engine reserves the two highest bits.
	Flags func() uint8
}

// A Result is the outcome of a step, which is the same on every worker.
type Result struct {
	Flags    uint8
	Stopped  bool // a streaming graph was stopped
	Counters Counters
	Gathered []ir.Batch // every worker's Request.Gather, sorted by Sender
	Reduced  []ir.Value // indexed like Graph.Edges; set for allreduce edges

	period time.Duration // the maximum over workers of the time since the previous step; 0 without history
}

// An execution is the state of one step on one worker. After a successful step it is reset and cached in its Layout,
// so that repeating a graph allocates little.
type execution struct {
	engine *Engine
	mu     *sync.Mutex // &engine.mu

	scheduler   scheduler
	edges       []edgeState // indexed like Layout.edges
	buffers     edgeBuffers
	collectives collectives
	executionState
}

// executionState is the part of an execution that is zeroed between steps.
type executionState struct {
	Request
	step      comms.Step
	ctx       *stepContext
	trace     *executionTrace  // nil if history is disabled, or the step runs no graph
	streaming *streamExecution // nil for a batch graph
	counters  Counters         // the sum over all units, once they have ended
	failureState
}

// maxCachedUnits is the largest number of units for which an execution is cached.
const maxCachedUnits = 1024

// newExecution allocates an execution of l, in the state that reset restores.
func (e *Engine) newExecution(l *Layout) *execution {
	x := &execution{engine: e, mu: &e.mu, edges: make([]edgeState, len(l.edges))}
	x.buffers.exec, x.buffers.inboxes = x, make([]inbox, l.inboxCount)
	x.collectives.allocate(l)
	x.scheduler.allocate(x, l)
	for i, edge := range l.edges {
		x.edges[i] = edgeState{edgeLayout: edge, self: e.config.Self, localEnded: make([]atomic.Bool, len(edge.owners))}
		if len(edge.targets)+len(edge.sources) > 0 {
			x.edges[i].transfer.peers = make([]peerState, e.workerCount())
		}
	}
	return x
}

// prepare initializes a new or reset execution for x.Request.
func (x *execution) prepare() {
	x.scheduler.prepare(x.engine.config.TaskMemory)
	for i := range x.edges {
		x.edges[i].prepare(x)
	}
	x.buffers.prepare()
	if x.Layout.Graph.Streaming != nil {
		x.prepareStream()
	}
}

// reset drops all references to the values of a successful step, and keeps the execution's own memory.
func (x *execution) reset() {
	x.executionState = executionState{}
	x.scheduler.reset()
	for i := range x.edges {
		x.edges[i].reset()
	}
	x.buffers.reset()
	x.collectives.reset()
}

// clearSlice returns an empty slice, which reuses the zeroed array of list if that is small.
func clearSlice[L ~[]T, T any](list L) L {
	if cap(list) > 64 {
		return nil
	}
	clear(list)
	return list[:0]
}

// ErrBusy is returned by Execute while another step is running.
var ErrBusy = errors.New("an execution is already running on this worker: call the executor only from the job's own goroutine, never from a task")

// IsBusy reports whether a step is running.
func (e *Engine) IsBusy() bool { return e.isBusy.Load() }

// Execute runs one step. Every worker must call it with the same StepID and graph. If it returns a *TaskError, it
// does so on every worker, and further steps are possible. After any other error except ErrBusy the engine is
// unusable.
func (e *Engine) Execute(ctx context.Context, r *Request) (result Result, err error) {
	if r.Layout == nil {
		r.Layout = &e.emptyLayout
	}
	x, err := e.beginExecution(ctx, r)
	if err != nil {
		return result, err
	}
	succeeded, isUnshared := false, true // isUnshared is false if a context callback may still refer to x.
	defer func() { e.endExecution(x, succeeded && isUnshared) }()
	if err := e.Err(); err != nil {
		x.seal()
		return result, err
	}
	x.beginTrace()
	e.mesh.Enter(x.step, x)
	defer x.leaveMesh()
	if x.streaming != nil {
		x.streaming.startStopWatchers()
	}
	switch {
	case x.Err != nil:
		x.fail(x.newTaskError(nil, x.Err))
	case ctx.Err() != nil:
		x.fail(x.newTaskError(nil, context.Cause(ctx)))
	case ctx.Done() != e.config.Job.Done() && (len(x.scheduler.tasks) > 0 || x.buffers.pendingEndMarks.Load() > 0):
		stop := context.AfterFunc(ctx, func() { x.fail(x.newTaskError(nil, context.Cause(ctx))) })
		defer func() { isUnshared = stop() }()
	}
	x.runUnits()
	result, err = x.finishStep()
	succeeded = err == nil
	x.endTrace(&result, err)
	return result, err
}

// beginExecution makes a new or cached execution the current one, and assigns its step number.
func (e *Engine) beginExecution(ctx context.Context, r *Request) (*execution, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.IsBusy() {
		return nil, ErrBusy
	}
	l := r.Layout
	x := l.cachedExecution
	l.cachedExecution = nil
	if x == nil {
		x = e.newExecution(l)
	}
	x.Request, x.ctx = *r, e.acquireContext(ctx)
	x.prepare()
	if e.Err() == nil {
		e.stepCount++
		x.step = comms.Step{Number: e.stepCount, Hash: xxh3.HashStringSeed(r.StepID.Description, r.StepID.Key^l.hash)}
		e.latest = Position{x.step, r.StepID}
	}
	e.current = x
	e.isBusy.Store(true)
	return x, nil
}

// endExecution releases the resources of x, and caches it in its Layout if possible.
func (e *Engine) endExecution(x *execution, reusable bool) {
	x.scheduler.releaseCaller()
	x.buffers.ownSpill.Close()
	e.releaseContext(x.ctx, reusable)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.current = nil
	e.isBusy.Store(false)
	if l := x.Layout; reusable && x.streaming == nil && x.StageBuffer == nil && len(x.scheduler.tasks) <= maxCachedUnits {
		x.reset()
		l.cachedExecution = x
	}
}

func (x *execution) leaveMesh() {
	if x.streaming != nil {
		x.streaming.joinStopWatchers()
	}
	x.engine.mesh.Leave()
	x.engine.detector.unwatch()
}

// runUnits runs this worker's units. It returns when all have ended, and all end marks have arrived or the execution
// is aborted.
func (x *execution) runUnits() {
	x.scheduler.runUnits(func() bool { return x.buffers.pendingEndMarks.Load() > 0 && !x.isAborted() })
	for i := range x.scheduler.tasks {
		x.counters.Add(x.scheduler.tasks[i].counters)
	}
	x.checkAuditedValues()
	x.seal()
}
