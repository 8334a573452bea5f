package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"
	"unsafe"
	"weak"

	"github.com/twister2go/twister2/executor/internal/engine"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/jobresult"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/serde"
	"github.com/twister2go/twister2/internal/storage/atomicfile"
	"github.com/twister2go/twister2/placement"
)

// A Worker is one of the workers that run a job. Only the job's own goroutine may pass it
// to this package's functions; Index, Workers, Threads, Memory, Seed and Logger are safe anywhere.
type Worker struct {
	config        protocol.WorkerConfig
	engine        *engine.Engine
	job           context.Context // for the steps of Plan
	workerInfos   []placement.Worker
	plannedGraphs []weak.Pointer[ir.Graph] // those whose Placements have an entry for this worker
	calls         map[callKey]*call
	gatherBuf     []byte

	scope       *scope
	checkpoints checkpointer
	aliases     aliasMonitor
	flagsFunc   func() uint8 // computeFlags, bound once so that a step does not allocate
	raisedFlags uint8        // the flags that a step has raised and no Loop has acted on yet
	suspended   bool

	outputs           []atomicfile.Directory
	outputDirectories map[OutputFolder]bool
	fileSink          *ir.DataSink
	outputFiles       outputRegistry
	outputWriters     *atomicfile.WriterPool
	fingerprints      map[string]atomicfile.Fingerprint // of all output files; worker 0 has them once the job has ended
	listings          listingDigests
	inputDirectories  []string
	commits           commitTracker

	host        hostServices
	distributor fileDistributor

	history *engine.HistoryCollector // nil without history
	series  implicitSeries

	status    statusTracker
	counters  engine.Counters
	result    jobresult.Encoded
	resultErr error
}

// A TaskError is the first cause of a failed execution, with its vertex, task, iteration and host. Every worker gets the
// same one, and the job may continue. It wraps the task's own error only on the worker where the task ran.
type TaskError = engine.TaskError

// ErrSuspended is what Loop returns when the run has been preempted and has saved a
// checkpoint. The job should return it like any other error.
var ErrSuspended = errors.New("the run is suspended")

// Index returns this worker's index, from 0. Results must not depend on it.
func (w *Worker) Index() int { return w.config.Index }

// Workers returns the number of workers. It can change at a restart, so results must not depend on it.
func (w *Worker) Workers() int { return len(w.config.Hosts) }

// Threads returns the number of single-CPU tasks that this worker runs concurrently.
func (w *Worker) Threads() int { return w.config.Threads }

// Memory returns this worker's memory budget in bytes, beyond which the values on edges spill to disk.
func (w *Worker) Memory() int64 { return w.config.Memory }

// Seed returns the run's seed, from which the tasks' random numbers are derived.
func (w *Worker) Seed() uint64 { return w.config.Seed }

// Logger returns the worker's logger. The terminal shows all records of worker 0, and the warnings of every worker.
func (w *Worker) Logger() *slog.Logger { return w.config.Logger }

// SetResult makes result, as JSON, the result of the job. The run reports worker 0's. If result is a fmt.Stringer, the
// terminal shows its text instead.
//
// The JSON is that of encoding/json, extended to NaN, infinities, complex numbers, gonum's matrices and unexported fields;
// twister2.Result.Decode reverses it. If the last result cannot be encoded, as with a channel or a cycle, the job fails when
// it returns.
func (w *Worker) SetResult(result any) {
	if w.result, w.resultErr = jobresult.Encode(result); w.resultErr != nil {
		w.resultErr = fmt.Errorf("%v: %w", ir.Caller(0), w.resultErr)
	}
}

// SetSeconds reports one of the job's own timings. Timings are separate from the result, so that equal runs have equal
// results.
func (w *Worker) SetSeconds(name string, d time.Duration) { w.status.userSeconds[name] = d.Seconds() }

// checkReady returns the reason why the worker cannot run a step now, or nil.
func (w *Worker) checkReady() error {
	switch {
	case w.engine.IsBusy():
		return engine.ErrBusy
	case w.suspended:
		return ErrSuspended
	}
	return nil
}

// runStep runs a request as one step of all workers, and accumulates its flags and counters.
func (w *Worker) runStep(ctx context.Context, r *engine.Request) (engine.Result, error) {
	if err := w.checkReady(); err != nil {
		return engine.Result{}, err
	}
	if loop := w.scope.currentLoop(); loop != nil {
		r.StepID.Loop, r.StepID.Iteration = loop.name, loop.iteration
	}
	r.StepID.Key ^= w.scope.key
	if r.Flags = w.flagsFunc; r.Layout != nil && r.Layout.Graph.Streaming != nil {
		defer w.beginStream(ctx, r)()
	}
	result, err := w.engine.Execute(ctx, r)
	if err != nil {
		return engine.Result{}, err
	}
	w.raisedFlags |= result.Flags
	w.counters.Add(result.Counters)
	return result, nil
}

// exchangeBytes returns the message of each worker, by index, or else the first non-nil localErr of any worker. It does not
// affect the job's random numbers. description names the step in errors.
func (w *Worker) exchangeBytes(ctx context.Context, description string, message []byte, localErr error) ([][]byte, error) {
	request := &engine.Request{StepID: engine.StepID{Description: description}, Err: localErr}
	if message != nil {
		request.Gather = []ir.Batch{{Sender: w.Index(), Bytes: message}}
	}
	result, err := w.runStep(ctx, request)
	if err != nil {
		return nil, stripTaskDetails(err)
	}
	messages := make([][]byte, w.Workers())
	for _, batch := range result.Gathered {
		messages[batch.Sender] = batch.Bytes
	}
	return messages, nil
}

// exchangeValues is exchangeBytes for a value of any type that package codec supports.
func exchangeValues[T any](ctx context.Context, w *Worker, description string, value T, localErr error) ([]T, error) {
	c, err := serde.For(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	messages, err := w.exchangeBytes(ctx, description, c.Append(nil, unsafe.Pointer(&value)), localErr)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(messages))
	for i, message := range messages {
		if err := c.DecodeAll(message, unsafe.Pointer(&values[i]), 1); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// barrier is exchangeBytes without messages.
func (w *Worker) barrier(ctx context.Context, description string, localErr error) error {
	_, err := w.exchangeBytes(ctx, description, nil, localErr)
	return err
}

// A causeOnlyError is a TaskError whose message is only its cause, for errors that need no task details, such as a bad line
// of input.
type causeOnlyError struct{ *TaskError }

func (e causeOnlyError) Error() string { return e.Cause }
func (e causeOnlyError) Unwrap() error { return e.TaskError }

func stripTaskDetails(err error) error {
	if localErr, ok := errors.AsType[*TaskError](err); ok && localErr.Stack == "" && err.Error() == localErr.Error() {
		return causeOnlyError{localErr}
	}
	return err
}
