package taskgraph

import (
	"fmt"
	"iter"
	"unsafe"

	"github.com/twister2go/twister2/internal/ir"
)

// A BroadcastEdge gives every reading task all the values of one sender.
type BroadcastEdge[T any] typedEdge[T]

// Broadcast returns a BroadcastEdge. It must have one sending task.
func Broadcast[T any](name string) BroadcastEdge[T] {
	return BroadcastEdge[T](newEdge[T](ir.Broadcast, name))
}

// Writer returns the task's output on the edge.
func (e BroadcastEdge[T]) Writer(t *Task) *Writer[T] { return &Writer[T]{writer: e.edge.newWriter(t)} }

// All returns every value, ordered by sender. The slice and its values are shared by the worker's
// tasks, and must not be changed. They must fit in memory.
func (e BroadcastEdge[T]) All(t *Task) []T { return asSlice[T](e.edge.readShared(t).values) }

// Values iterates over the values of All. In a streaming graph they arrive as they are written, and the task owns them.
func (e BroadcastEdge[T]) Values(t *Task) iter.Seq[T] { return iterateValues[T](e.edge, t) }

// On returns the Case that calls f with each batch of values, in a streaming graph.
func (e BroadcastEdge[T]) On(f func(values []T) error) Case { return onValues(e.edge, f) }

// An AllGatherEdge gives every reading task the values of all senders.
type AllGatherEdge[T any] typedEdge[T]

// AllGather returns an AllGatherEdge.
func AllGather[T any](name string) AllGatherEdge[T] {
	return AllGatherEdge[T](newEdge[T](ir.AllGather, name))
}

// Writer returns the task's output on the edge.
func (e AllGatherEdge[T]) Writer(t *Task) *Writer[T] { return &Writer[T]{writer: e.edge.newWriter(t)} }

// All returns every value, ordered by sender. The slice and its values are shared by the worker's
// tasks, and must not be changed. They must fit in memory.
func (e AllGatherEdge[T]) All(t *Task) []T { return asSlice[T](e.edge.readShared(t).values) }

// Values returns the values of All, each with its sender's index.
func (e AllGatherEdge[T]) Values(t *Task) iter.Seq2[int, T] { return iterateSenderValues[T](e.edge, t) }

// Batches returns the values of All in one batch for each sender, which may be empty.
// In a streaming graph they arrive round by round, in batches of one, and the task owns them.
func (e AllGatherEdge[T]) Batches(t *Task) iter.Seq2[int, []T] {
	return iterateSenderBatches[T](e.edge, t)
}

// On returns the Case that calls f with each round, in a streaming graph.
func (e AllGatherEdge[T]) On(f func(Round[T]) error) Case { return onGathered(e.edge, f) }

// Rounds returns the rounds of the edge, in a streaming graph. Their slices are reused, but the task owns the values.
func (e AllGatherEdge[T]) Rounds(t *Task) iter.Seq[Round[T]] { return iterateRounds[T](e.edge, t) }

// sharedValues holds the decoded values of a broadcast or allgather edge. They exist once on each worker.
type sharedValues struct {
	values    valueSlice
	ends      []int // ends[i] is the index in values that follows the last value of sender i
	valueType *valueType
}

func (s *sharedValues) AppendTo(buf []byte) []byte {
	return s.valueType.codec.AppendAll(buf, s.values.data, s.values.len)
}

func (s *sharedValues) fromSender(sender int) valueSlice {
	start := 0
	if sender > 0 {
		start = s.ends[sender-1]
	}
	return s.valueType.slice(s.values, start, s.ends[sender])
}

// readShared waits for all values of the edge. The first reader on a worker decodes them.
func (e *edge) readShared(t *Task) *sharedValues {
	input := t.runtime().Shared(e.spec)
	input.Once.Do(func() {
		ends := make([]int, input.Senders)
		for _, batch := range input.Batches {
			ends[batch.Sender] += batch.Count
		}
		for i := 1; i < len(ends); i++ {
			ends[i] += ends[i-1]
		}
		values := valueSlice{unsafe.Pointer(unsafe.SliceData(input.Memory)), input.Records, input.Records}
		if len(input.Memory) == 0 {
			values = e.decodeAll(t, input.Batches, nil)
		}
		input.Publish(&sharedValues{values, ends, e.valueType})
	})
	values, ok := input.Decoded.(*sharedValues)
	if !ok {
		t.runtime().Fail(fmt.Errorf("%v could not be decoded", e.spec))
	}
	return values
}
