package engine

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/partition"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A task is the state of one unit in an execution. It implements taskruntime.Runtime, which documents its exported
// methods.
type task struct {
	unit
	exec              *execution
	handle            taskruntime.Task
	collectiveReceive postedReceive // reused by exchange.receive
	outputStorage     []outputState // backs attempt.outputs across attempts and executions
	usedStorage       []bool        // backs attempt.used likewise
	taskRunState
	metricsMu sync.Mutex // see attemptMetrics
	schedulingState
}

// taskRunState is the part of a task that is zeroed between executions.
type taskRunState struct {
	throttlesWriters atomic.Bool  // an inbox of the task may have throttling batches
	isHeldBack       atomic.Bool  // the task wrote a batch that is still throttling
	lastInput        atomic.Int64 // see recordInput
	counters         Counters
	reservedBytes    int64           // workspace memory, included in edgeBuffers.usedBytes
	metrics          *attemptMetrics // nil if history is disabled
	stream           *streamTask     // nil in a batch graph
	endpoint         *endpoint       // nil until the task uses a communicator

	attemptNumber int
	attempt       attemptState
}

// attemptState is the state of one attempt of a task.
type attemptState struct {
	outputs        []outputState // indexed like vertex.Out
	used           []bool        // whether each of vertex.In, and then of vertex.Collectors, has been accessed
	deferred       []deferredBatch
	receipts       []ir.Batch
	random         *rand.Rand
	counts         map[string]*int64 // user counters
	recordsRead    int64
	recordsWritten int64
	bytesRead      int64
	messageBytes   int64 // sent through communicators; outputState.written has the bytes of edges
	// usageErr is the error passed to Fail. It fails the task even if user code recovers the panic.
	usageErr error
}

// reset clears the state of a finished execution.
func (t *task) reset() {
	t.taskRunState = taskRunState{}
	t.state.Store(0)
	clear(t.outputStorage)
}

// run calls the unit's body. An error or a panic fails the execution.
func (t *task) run() {
	body := t.runAttempts
	switch {
	case t.vertex == nil && t.edge.relay != nil:
		body = t.runRelay
	case t.vertex == nil:
		body = t.runCollective
	case t.vertex.hasRun:
		body = t.sendPendingOutput
	}
	if err := ir.Recover(body); err != nil {
		t.failWith(err)
	}
}

// releaseState frees the buffers of a unit that has ended.
func (t *task) releaseState() {
	t.recordEnd()
	t.exec.buffers.refund(t.reservedBytes)
	t.forEachInbox((*inbox).discard)
}

func (t *task) failWith(err error) {
	t.recordFailure(err)
	t.exec.fail(t.exec.newTaskError(t, err))
}

// runAttempts runs the task until an attempt succeeds, at most vertex.MaxAttempts times. Usage errors and
// cancellation are not retried.
func (t *task) runAttempts() error {
	t.handle = taskruntime.NewTask(t)
	for t.attemptNumber = 1; ; t.attemptNumber++ {
		err := ir.Recover(t.runAttempt)
		if err == nil {
			return t.commitAttempt()
		}
		err = t.redactError(err)
		if t.attemptNumber == t.vertex.MaxAttempts || t.exec.isAborted() || t.exec.ctx.Err() != nil || t.attempt.usageErr != nil {
			if t.attemptNumber > 1 {
				err = fmt.Errorf("%w, in attempt %d", err, t.attemptNumber)
			}
			return err
		}
		t.Logger().Warn("task failed; retrying", "attempt", t.attemptNumber, "error", err)
		t.counters.builtIn[tasksRetried]++
		t.recordRetry(err)
		t.rollBackAttempt()
	}
}

func (t *task) runAttempt() error {
	v := t.vertex
	t.outputStorage = append(t.outputStorage[:0], make([]outputState, len(v.Out))...)
	t.usedStorage = append(t.usedStorage[:0], make([]bool, len(v.In)+len(v.Collectors))...)
	t.attempt = attemptState{outputs: t.outputStorage, used: t.usedStorage}
	err := t.callFunction()
	if t.attempt.usageErr != nil {
		return t.attempt.usageErr
	}
	if err != nil {
		return err
	}
	t.closeEndpoint()
	if unset := slices.Index(t.attempt.used[len(v.In):], false); unset >= 0 {
		t.failf("the task returned without setting Collector %q", v.Collectors[unset].Name)
	}
	for i := range t.attempt.outputs {
		if finish := t.attempt.outputs[i].writer.Finish; finish != nil {
			finish()
		}
	}
	return nil
}

// rollBackAttempt restores the inboxes and releases the memory of a failed attempt.
func (t *task) rollBackAttempt() {
	t.forEachInbox((*inbox).rewind)
	t.Release(int(t.reservedBytes))
	for _, batch := range t.attempt.deferred {
		t.exec.buffers.refund(batch.chargedBytes)
	}
}

// commitAttempt publishes the output, receipts and counters of a successful attempt.
func (t *task) commitAttempt() error {
	t.checkAborted()
	t.forEachInbox((*inbox).discard)
	if len(t.attempt.receipts) > 0 {
		t.exec.mu.Lock()
		t.exec.Gather = append(t.exec.Gather, t.attempt.receipts...)
		t.exec.mu.Unlock()
	}
	t.endOutputs()
	t.counters.builtIn[tasksRun]++
	t.counters.builtIn[recordsRead] += t.attempt.recordsRead
	t.counters.builtIn[recordsWritten] += t.attempt.recordsWritten
	for name, n := range t.attempt.counts {
		t.counters.Count(name, *n)
	}
	t.recordSuccess()
	t.attempt = attemptState{}
	return nil
}

// mustUnwind reports whether the execution has failed. The scheduler's main task unwinds only on a fatal error, since
// it must still run finishStep.
func (t *task) mustUnwind() bool {
	level := t.exec.failureLevel.Load()
	return level == levelFatal || level == levelAborted && t != &t.exec.scheduler.main
}

// checkAborted unwinds the task if the execution has failed.
func (t *task) checkAborted() {
	if t.mustUnwind() {
		unwind()
	}
}

func (t *task) Vertex() *ir.Vertex                     { return t.vertex.Vertex }
func (t *task) Index() int                             { return t.index }
func (t *task) HostServices() taskruntime.HostServices { return t.exec.engine.config.HostServices }
func (t *task) Attempt() int                           { return t.attemptNumber }

func (t *task) Iteration() int {
	if t.exec.StepID.Loop == "" {
		return 0
	}
	return t.exec.StepID.Iteration
}

func (t *task) Logger() *slog.Logger {
	return t.exec.engine.config.Logger.With("vertex", t.vertex.Name, "task", t.index)
}

func (t *task) Rand() *rand.Rand {
	if t.attempt.random == nil {
		key := binary.LittleEndian.AppendUint64(nil, t.exec.StepID.Key)
		key = binary.LittleEndian.AppendUint64(key, uint64(t.index))
		seed := xxh3.Hash128Seed(append(key, t.vertex.Name...), t.exec.engine.config.Seed)
		t.attempt.random = rand.New(rand.NewPCG(seed.Hi, seed.Lo))
	}
	return t.attempt.random
}

func (t *task) Counter(name string) *int64 {
	if slices.Contains(builtInNames[:], name) {
		t.failf("counter %q is built in; choose another name", name)
	}
	if t.attempt.counts == nil {
		t.attempt.counts = make(map[string]*int64)
	}
	if t.attempt.counts[name] == nil {
		t.attempt.counts[name] = new(int64)
		t.stream.publishCounter(name)
	}
	return t.attempt.counts[name]
}

func (t *task) Fail(err error) {
	t.attempt.usageErr = err
	panic(ir.UsageError{Err: err})
}

func (t *task) failf(format string, args ...any) { t.Fail(fmt.Errorf(format, args...)) }

// declaredIndex returns the index of item in list. If it is absent, the task fails with an error that names method,
// the builder method that declares such items.
func declaredIndex[T ir.Edge | ir.Port | ir.DataSource | ir.DataSink](t *task, list []*T, item *T, method string) int {
	i := slices.Index(list, item)
	if i < 0 {
		t.failf("%v: vertex %q uses %v, but did not declare it with %s", t.vertex.Site, t.vertex.Name, item, method)
	}
	return i
}

func (t *task) Input(receptor *ir.Port) partition.Data {
	declaredIndex(t, t.vertex.Receptors, receptor, "WithReceptors")
	return t.exec.Inputs[slices.Index(t.exec.Layout.Graph.Receptors, receptor)]
}

func (t *task) Output(collector *ir.Port) partition.Set {
	t.attempt.used[len(t.vertex.In)+declaredIndex(t, t.vertex.Collectors, collector, "WithCollectors")] = true
	return t.exec.Outputs[slices.Index(t.exec.Layout.Graph.Collectors, collector)]
}

// beginRead returns the binding of input e. It fails the task if this attempt has already read e.
func (t *task) beginRead(e *ir.Edge) inputBinding {
	i := declaredIndex(t, t.vertex.In, e, "From")
	if t.attempt.used[i] {
		t.failf("edge %q is read twice; keep its values from the first pass", e.Name)
	}
	t.attempt.used[i] = true
	return t.vertex.inputs[i]
}

func (t *task) Stream() taskruntime.Stream {
	if t.stream == nil {
		return nil
	}
	return t.stream
}

func (t *task) Context() context.Context {
	if t.stream != nil && t.stream.isSource {
		return t.exec.streaming.sourceContext
	}
	return t.exec.ctx
}

// callFunction calls the vertex's user function.
func (t *task) callFunction() error {
	if t.stream != nil {
		return t.stream.run()
	}
	return t.vertex.Run.(taskruntime.Func)(t.exec.ctx, &t.handle)
}
