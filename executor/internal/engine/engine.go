// Package engine runs one worker's part of task graphs, independently of the user's value types.
//
// All workers execute the same sequence of steps (Engine.Execute). In a step, each worker runs its own tasks and
// transfers their output. A final allreduce (finishStep) then gives every worker the same Result or error.
//
// A Layout is the immutable plan of a graph on one worker, and an execution is the state of one step. The files are
// grouped by prefix: scheduler (threads and task memory), buffer (point-to-point edges and spilling), collective
// (reductions and allgathers), stream (streaming graphs), metrics (counters and history) and task (the
// taskruntime.Runtime of user code). Each inbox, edge, mailbox and scheduler slot has its own lock. Engine.mu guards
// only what changes at most once per task, such as the failure of an execution.
package engine

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// Config describes one worker.
type Config struct {
	protocol.WorkerSettings
	Self         int
	Attempt      int
	Logger       *slog.Logger
	HostServices taskruntime.HostServices
	Transport    comms.Transport
	History      *HistoryCollector // nil if history is disabled

	// Job is the job's context. The caller calls Interrupt when it is cancelled, so a step that is given this context
	// need not watch it.
	Job context.Context

	// Abandon is called if a task is still running Grace after its execution has failed.
	Abandon func(error)
}

// maxInFlightBytes limits the bytes in flight to one worker. A higher limit does not increase throughput.
const maxInFlightBytes = 16 << 20

// An Engine executes steps on one worker. Only one goroutine at a time may call Execute.
type Engine struct {
	id          uint64
	config      Config
	mesh        *comms.Mesh
	budget      int64     // bytes of memory for queued batches and task workspaces
	outputPool  sync.Pool // of *taskruntime.EdgeOutput
	messagePool sync.Pool // of *messageBuffer
	batchPool   sync.Pool // of zeroed *storedBatch
	bufferPool  bufferPool
	allWorkers  workerGroup
	detector    deadlockDetector
	emptyLayout Layout // for steps that run no graph

	threads threadPool

	stepCount     uint64
	cachedContext *stepContext
	isBusy        atomic.Bool // current != nil, for readers that do not hold mu

	mu      sync.Mutex // guards the fields below, and those of the current execution that say so
	current *execution // nil between steps
	latest  Position
}

// New returns a worker's engine. The caller must Close it.
func New(config Config) *Engine {
	// inFlightBytes is reserved twice: for frames in flight, and for frames being filled. A quarter of the remaining
	// memory is left for garbage, because the collector runs when the heap has grown by a third.
	inFlightBytes := min(config.Memory/8, maxInFlightBytes)
	e := &Engine{id: rand.Uint64(), config: config}
	e.allWorkers = newWorkerGroup(listIndexes(len(config.Hosts)), config.Self)
	e.budget = (config.Memory - 2*inFlightBytes) / 4 * 3
	e.outputPool.New = func() any { return new(taskruntime.EdgeOutput) }
	e.batchPool.New = func() any { return new(storedBatch) }
	e.messagePool.New = func() any { return new(messageBuffer) }
	e.emptyLayout.Graph, e.latest.StepID.Description = new(ir.Graph), "the start of the job"
	e.mesh = comms.NewMesh(comms.MeshConfig{
		Self: config.Self, Workers: len(config.Hosts), Attempt: config.Attempt,
		Transport: config.Transport, TotalCredit: int(inFlightBytes),
		OnFailure: func(err error) {
			e.mu.Lock()
			defer e.mu.Unlock()
			if x := e.current; x != nil {
				x.failFatally(err)
			}
		},
	})
	e.threads.init(&e.config, e.mesh)
	return e
}

// ID returns a random identifier that distinguishes this engine from others in the process.
func (e *Engine) ID() uint64 { return e.id }

func (e *Engine) workerCount() int { return len(e.config.Hosts) }

// Interrupt makes the current step and all later steps return err.
func (e *Engine) Interrupt(err error) { e.mesh.Interrupt(err) }

// Err returns the error that prevents further steps, or nil.
func (e *Engine) Err() error { return e.mesh.Err() }

// Close stops the engine's goroutines.
func (e *Engine) Close() {
	e.mesh.Close()
	e.detector.close()
	e.threads.close()
	if e.cachedContext != nil {
		e.cachedContext.cancel(nil)
	}
}

// StepCount returns the number of steps started so far.
func (e *Engine) StepCount() uint64 { return e.stepCount }

// A StepID identifies a step within a job.
type StepID struct {
	Description string // the graph's name if IsGraph is set, and otherwise a noun phrase for messages
	IsGraph     bool
	Loop        string
	Iteration   int
	// Key is unique to the step, and equal in every attempt of a run.
	Key uint64
}

func (id StepID) String() string {
	text := id.Description
	if id.IsGraph {
		text = fmt.Sprintf("graph %q", id.Description)
	}
	switch {
	case id.Loop != "":
		return fmt.Sprintf("%s in iteration %d of loop %q", text, id.Iteration, id.Loop)
	case id.Iteration > 0:
		return fmt.Sprintf("%s in iteration %d", text, id.Iteration)
	}
	return text
}

// A Position identifies the step that a worker started last.
type Position struct {
	Step   comms.Step
	StepID StepID
}

// Position returns the latest step, and whether it is still running. Any goroutine may call it.
func (e *Engine) Position() (latest Position, isRunning bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.latest, e.current != nil
}

// LinkCounts returns the traffic counters of the worker's links. Any goroutine may call it.
func (e *Engine) LinkCounts() []comms.LinkCount { return e.mesh.Counts() }
