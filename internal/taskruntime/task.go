package taskruntime

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/partition"
)

// A Func is the body of a task, as stored in ir.Vertex.Run.
type Func = func(context.Context, *Task) error

// A Task is the handle that is passed to a user's function.
type Task struct {
	runtime   Runtime
	resources TaskResources
}

// NewTask returns the handle of a running task.
func NewTask(r Runtime) Task { return Task{runtime: r} }

// Runtime returns the engine's implementation of the task.
func (t *Task) Runtime() Runtime { return t.runtime }

// A Runtime provides the engine operations of a running task. After a usage error, or once the execution has failed,
// a method does not return: it panics with an ir.UsageError, which ends the task.
type Runtime interface {
	// These four methods implement extsort.Workspace.
	Reserve(bytes int, force bool) bool
	Release(bytes int)
	Spill(block []byte) (offset int64)
	Load(offset int64, length int) []byte

	Context() context.Context
	Vertex() *ir.Vertex
	Index() int
	Attempt() int
	Iteration() int
	Rand() *rand.Rand
	Logger() *slog.Logger
	Counter(name string) *int64
	HostServices() HostServices

	// ReleaseThread lets other tasks use the task's thread until it calls AcquireThread. It must call no other method
	// in between.
	ReleaseThread()
	AcquireThread()

	// HasOverflowed reports whether the execution has spilled more than the worker's memory budget.
	HasOverflowed() bool

	// Fail ends the task with err, and does not return. The task is not retried.
	Fail(err error)

	// Input returns the receptor's *partition.TypedSet or *partition.Replica.
	Input(receptor *ir.Port) partition.Data
	// Output returns the DataSet in which the task must set its partition.
	Output(collector *ir.Port) partition.Set

	// Splits returns the number of a data source's splits.
	Splits(source *ir.DataSource) int
	// Staging returns the ID of a data sink's commit, and a unique name for this attempt of the task.
	Staging(sink *ir.DataSink) (id, attempt string)
	// Offer passes a receipt to a data sink's committer, if this attempt succeeds.
	Offer(sink *ir.DataSink, receipt []byte)

	// EdgeOutputs returns the task's outputs on e: one for each reading vertex, or a single one if the edge's kind is
	// shared.
	EdgeOutputs(e *ir.Edge) []*EdgeOutput
	// Flush sends and empties one buffer of o.
	Flush(o *EdgeOutput, bufferIndex int)
	// Give flushes one buffer of o, and then sends v to the same receiver, unencoded if possible.
	Give(o *EdgeOutput, bufferIndex int, v ir.Value)
	// SendEncoded flushes one buffer of o, and then sends count encoded values to the same receiver as one batch. It
	// does not retain encoded. The graph must not be streaming.
	SendEncoded(o *EdgeOutput, bufferIndex int, encoded []byte, count int)
	// Leaf returns the task's contribution to a reduction, or nil if the reduction runs in rounds, as in a streaming
	// graph.
	Leaf(e *ir.Edge) *Leaf
	// WriterState returns the storage for a stateful writer on e, which lasts for this attempt.
	WriterState(e *ir.Edge) *WriterState

	// Communicator returns the task's membership in the group of all tasks of its vertex.
	Communicator() Member

	// Stream returns nil unless the graph is streaming.
	Stream() Stream

	// AwaitSenders blocks until all senders of e have ended. It consumes no values.
	AwaitSenders(e *ir.Edge)
	// OpenReader opens a point-to-point input edge, at most once per attempt. With ordered, batches are read in
	// sender order.
	OpenReader(e *ir.Edge, ordered bool) BatchReader
	// Shared blocks until all values of a broadcast or allgather edge have arrived.
	Shared(e *ir.Edge) *Shared
	// Reduced blocks until a reduction is complete and returns its value, or nil if no task wrote one.
	Reduced(e *ir.Edge) ir.Value
}

// WriterState holds a task's stateful writer on one edge.
type WriterState struct {
	Writer any
	Finish func() // if set, called after the task's function has returned successfully
}

// A Leaf is one task's partial result of a reduction, and a leaf of the reduction tree.
type Leaf struct {
	Value   ir.Value // nil until the first write
	Records int
}

// A BatchReader reads the batches of one edge.
type BatchReader interface {
	// Next blocks until a batch is available. ok is false after the last one.
	Next() (batch ir.Batch, ok bool)
	// Recycle lets the engine reuse the bytes of a batch, to which the caller must hold no reference.
	Recycle(batch ir.Batch)
	// Close discards the remaining batches.
	Close()
}

// Shared holds all values of a broadcast or allgather edge, in sender order, for all readers on a worker.
type Shared struct {
	Senders int
	Records int
	Batches []ir.Batch
	// Memory, unless empty, replaces the bytes of the batches: it is the array of all values of a raw type.
	Memory []byte
	// The first reader decodes the batches, under Once, and calls Publish.
	Once      sync.Once
	Decoded   ir.Encodable
	OnPublish func(ir.Encodable) // if set, Publish calls it before any task reads the values
}

// Publish sets Decoded.
func (s *Shared) Publish(values ir.Encodable) {
	if s.Decoded = values; s.OnPublish != nil {
		s.OnPublish(values)
	}
}
