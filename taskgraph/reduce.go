package taskgraph

import (
	"iter"
	"unsafe"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/serde"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A ReduceEdge folds every written value into one, for one task.
type ReduceEdge[T any] typedEdge[T]

// Reduce returns a ReduceEdge. A vertex that reads it must have one task. See AllReduce for op.
func Reduce[T any](name string, op func(a, b T) T) ReduceEdge[T] {
	return ReduceEdge[T](withOperator(newEdge[T](ir.Reduce, name), op))
}

// Writer returns the task's output on the edge.
func (e ReduceEdge[T]) Writer(t *Task) ReduceWriter[T] { return newReduceWriter[T](&e.edge, t) }

// Value waits for the result, and returns it and true, or false if no task wrote a value.
// All readers on a worker share the result, and must not change it.
func (e ReduceEdge[T]) Value(t *Task) (value T, ok bool) {
	return ir.Unbox[T](t.runtime().Reduced(e.edge.spec))
}

// Recycle lets a vector edge reuse the memory of an earlier result for a later one of the same length.
// The caller must never access result again. On other edges it does nothing.
func (e ReduceEdge[T]) Recycle(result T) { e.edge.fold.recycle(unsafe.Pointer(&result)) }

// On returns the Case that calls f with the result of each round, in a streaming graph.
func (e ReduceEdge[T]) On(f func(result T) error) Case { return onReduced(e.edge, f) }

// Rounds returns the result of each round, in a streaming graph. The task owns the results. The k-th is
// bitwise identical to the result of a batch graph in which each sender writes only its k-th value.
func (e ReduceEdge[T]) Rounds(t *Task) iter.Seq[T] { return iterateReduced[T](e.edge, t) }

// An AllReduceEdge folds every written value into one, for every reading task and for
// executor.Reduced. It needs no reading vertex, and without one it sends no message of its own.
type AllReduceEdge[T any] typedEdge[T]

// AllReduce returns an AllReduceEdge. op must be associative, need not be commutative, and
// may reuse either argument. Each task's values are folded in the order written, and the tasks' results
// in a fixed binary tree over their indexes, so rounding does not depend on the workers.
func AllReduce[T any](name string, op func(a, b T) T) AllReduceEdge[T] {
	return AllReduceEdge[T](withOperator(newEdge[T](ir.AllReduce, name), op))
}

// Writer returns the task's output on the edge.
func (e AllReduceEdge[T]) Writer(t *Task) ReduceWriter[T] { return newReduceWriter[T](&e.edge, t) }

// Value waits for the result, and returns it and true, or false if no task wrote a value.
// All readers on a worker share the result, and must not change it.
func (e AllReduceEdge[T]) Value(t *Task) (value T, ok bool) {
	return ir.Unbox[T](t.runtime().Reduced(e.edge.spec))
}

// Recycle lets a vector edge reuse the memory of an earlier result for a later one of the same length.
// The caller must never access result again. On other edges it does nothing.
func (e AllReduceEdge[T]) Recycle(result T) { e.edge.fold.recycle(unsafe.Pointer(&result)) }

// On returns the Case that calls f with the result of each round, in a streaming graph.
func (e AllReduceEdge[T]) On(f func(result T) error) Case { return onReduced(e.edge, f) }

// Rounds returns the result of each round, in a streaming graph. The task owns the results. The k-th is
// bitwise identical to the result of a batch graph in which each sender writes only its k-th value.
func (e AllReduceEdge[T]) Rounds(t *Task) iter.Seq[T] { return iterateReduced[T](e.edge, t) }

//go:noinline
func withOperator[T any](e typedEdge[T], op func(a, b T) T) typedEdge[T] {
	e.edge.fold = newFold(e.edge.valueType, op)
	if e.edge.spec.Reducer = e.edge.fold; op == nil {
		e.edge.spec.Err = ir.ErrNoOperator
	}
	return e
}

//go:noinline
func newFold[T any](vt *valueType, op func(a, b T) T) *fold {
	return &fold{valueType: vt, typedOperator: op, combine: func(a, b unsafe.Pointer) { *(*T)(a) = op(*(*T)(a), *(*T)(b)) }}
}

// A fold is the ir.Reducer of an edge or a communicator.
type fold struct {
	valueType     *valueType
	typedOperator any                       // the edge's func(a, b T) T
	combine       func(a, b unsafe.Pointer) // *a = typedOperator(*a, *b)
	// vector is nil unless the operator is elementwise. Such an operator retains nothing of b, so b needs no snapshot.
	vector *vectorFold
}

func (f *fold) Combine(a, b ir.Value) ir.Value {
	f.combine(a.Pointer(), b.Pointer())
	return a
}

func (f *fold) Decode(buf []byte) (ir.Value, error) {
	value := f.valueType.allocate()
	return &box{value, f.valueType}, f.valueType.codec.Consume(buf, value, 1)
}

// A ReduceWriter is one task's output on an edge that reduces. It blocks only in a streaming graph, on a slow reader.
type ReduceWriter[T any] struct {
	leaf   *taskruntime.Leaf
	rounds *Writer[T] // replaces leaf if the edge is reduced in rounds
	fold   *fold
}

func newReduceWriter[T any](e *edge, t *Task) ReduceWriter[T] {
	w := ReduceWriter[T]{leaf: t.runtime().Leaf(e.spec), fold: e.fold}
	if w.leaf == nil {
		w.rounds = &Writer[T]{writer: e.newWriter(t)}
	}
	return w
}

// Write folds in a snapshot of value: the caller may change it afterwards.
func (w ReduceWriter[T]) Write(value T) {
	if vt := w.fold.valueType; w.leaf != nil && !vt.codec.Immutable() && (w.leaf.Value == nil || w.fold.vector == nil) {
		value = serde.DeepCopy(vt.codec, value)
	}
	w.Give(value)
}

// WriteAll is equivalent to Write for each value in order.
func (w ReduceWriter[T]) WriteAll(values []T) {
	for _, value := range values {
		w.Write(value)
	}
}

// Lend is Write for a value that does not change until the execution has ended. A vector edge then
// reads it in place, which avoids most of the copy. The result never shares its memory.
func (w ReduceWriter[T]) Lend(value T) {
	if w.leaf == nil || w.leaf.Value != nil || w.fold.vector == nil {
		w.Write(value)
		return
	}
	w.Give(value)
	w.leaf.Value = &ir.BorrowedVector{Value: w.leaf.Value, Reducer: w.fold.vector}
}

// Give is Write without the copy. The memory of value may become part of the result, so the
// caller must not access it until the execution has ended and the result is no longer needed.
func (w ReduceWriter[T]) Give(value T) {
	if w.leaf == nil {
		w.rounds.Write(value)
		return
	}
	w.leaf.Records++
	if w.leaf.Value = ir.CopyIfBorrowed(w.leaf.Value); w.leaf.Value == nil {
		w.leaf.Value = newBox(w.fold.valueType, value)
		return
	}
	total := (*T)(w.leaf.Value.(*box).value)
	*total = w.fold.typedOperator.(func(a, b T) T)(*total, value)
}
