package taskgraph

import (
	"fmt"
	"iter"
	"unsafe"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// decode overwrites count consecutive values at dst, and fails the task if encoded does not hold exactly that many.
func (e *edge) decode(t *Task, encoded []byte, dst unsafe.Pointer, count int) {
	if err := e.valueType.codec.DecodeAll(encoded, dst, count); err != nil {
		t.runtime().Fail(fmt.Errorf("%v: %w", e.spec, err))
	}
}

// appendBatch appends the values of batch to dst.
func (e *edge) appendBatch(t *Task, dst valueSlice, batch ir.Batch) valueSlice {
	vt, start := e.valueType, dst.len
	if batch.Value != nil {
		dst = vt.resize(dst, start+1)
		vt.assign(vt.at(dst, start), batch.Value.Pointer())
	} else if batch.Count > 0 {
		dst = vt.resize(dst, start+batch.Count)
		if !batch.IsOwned {
			e.decode(t, batch.Bytes, vt.at(dst, start), batch.Count)
		} else if err := vt.codec.Consume(batch.Bytes, vt.at(dst, start), batch.Count); err != nil {
			t.runtime().Fail(fmt.Errorf("%v: %w", e.spec, err))
		}
	}
	return dst
}

// decodeBatch returns the values of batch, in the memory of buffer if they fit.
func (e *edge) decodeBatch(t *Task, buffer valueSlice, batch ir.Batch) valueSlice {
	buffer.len = 0
	return e.appendBatch(t, buffer, batch)
}

// decodeAll returns the values of all batches, and releases the bytes of each batch once it is decoded.
// recycler, unless nil, is the reader that they came from.
func (e *edge) decodeAll(t *Task, batches []ir.Batch, recycler taskruntime.BatchReader) valueSlice {
	count := 0
	for _, batch := range batches {
		count += batch.Count
	}
	values := e.valueType.grow(valueSlice{}, count)
	for i, batch := range batches {
		values = e.appendBatch(t, values, batch)
		if batches[i].Bytes = nil; recycler != nil && e.canRecycle() {
			recycler.Recycle(batch)
		}
	}
	values.cap = values.len
	return values
}

// readAll waits for the last batch, so that it can allocate the result at its exact size.
func (e *edge) readAll(t *Task) valueSlice {
	batches, inlet := make([]ir.Batch, 0, 16), t.runtime().OpenReader(e.spec, !e.unordered)
	for batch, ok := inlet.Next(); ok; batch, ok = inlet.Next() {
		batches = append(batches, batch)
	}
	return e.decodeAll(t, batches, inlet)
}

// canRecycle reports whether the bytes of a batch can be reused once it is decoded.
// Decoded strings point into those bytes, and a type of fixed size has no strings.
func (e *edge) canRecycle() bool {
	_, fixedSize := e.valueType.codec.FixedSize()
	return fixedSize
}

// An encodedReader iterates over a task's encoded batches on one edge. The caller must decode each before it calls next again.
type encodedReader struct {
	inlet      taskruntime.BatchReader
	canRecycle bool
	isVisible  bool // user code sees the bytes of batches
	current    ir.Batch
}

func (e *edge) openEncoded(t *Task) encodedReader {
	return encodedReader{inlet: t.runtime().OpenReader(e.spec, !e.unordered), canRecycle: e.canRecycle()}
}

func (r *encodedReader) next() (ir.Batch, bool) {
	if !r.isVisible {
		r.recycle()
	}
	batch, ok := r.inlet.Next()
	if ok && r.isVisible { // User code may keep the last slice, because only a next batch reuses it.
		r.recycle()
	}
	r.current = batch
	return batch, ok
}

func (r *encodedReader) recycle() {
	if r.canRecycle {
		r.inlet.Recycle(r.current)
	}
	r.current = ir.Batch{}
}

// close discards the remaining batches.
func (r *encodedReader) close() {
	if r.inlet != nil {
		r.inlet.Close()
	}
}

// A batchReader iterates over a task's decoded batches on one edge.
type batchReader struct {
	sender       int
	senders      []int      // sender once for each value, if the batch is passed on as a Round
	keys, values valueSlice // the current batch; keys is empty unless the edge is keyed
	buffer       valueSlice // backs values, unless those are a view of the batch

	edge    edge
	task    *Task
	encoded encodedReader
	shared  *sharedValues // replaces encoded on a broadcast or allgather edge of a batch graph
}

func (e *edge) openReader(t *Task) batchReader {
	if e.spec != nil && e.spec.Kind.IsShared() && !t.isStreaming() {
		return batchReader{sender: -1, edge: *e, shared: e.readShared(t)}
	}
	return batchReader{edge: *e, task: t, encoded: e.openEncoded(t)}
}

// next loads the next batch, and reports whether there was one.
func (r *batchReader) next() bool {
	if r.shared != nil {
		if r.sender++; r.sender == len(r.shared.ends) {
			return false
		}
		r.values = r.shared.fromSender(r.sender)
		return true
	}
	batch, ok := r.encoded.next()
	if ok && !r.view(batch) {
		r.decode(batch)
	}
	return ok
}

// view makes the bytes of batch the current values and returns true, if they need no decoding.
func (r *batchReader) view(batch ir.Batch) bool {
	vt, data := r.edge.valueType, unsafe.Pointer(unsafe.SliceData(batch.Bytes))
	if !batch.IsOwned || r.edge.keys != nil || !vt.codec.IsRaw() || len(batch.Bytes) == 0 || uintptr(data)%8 != 0 {
		return false
	}
	r.sender, r.values = batch.Sender, valueSlice{data, batch.Count, batch.Count}
	return true
}

func (r *batchReader) decode(batch ir.Batch) {
	if r.sender = batch.Sender; r.edge.keys != nil {
		r.keys, r.values = r.edge.decodePairs(r.task, r.keys, r.values, batch)
	} else {
		r.buffer = r.edge.decodeBatch(r.task, r.buffer, batch)
		r.values = r.buffer
	}
}

// forEachBatch calls yield with each batch and its sender until yield returns false. isVisible is as in encodedReader.
// An ordered gather or allgather of a streaming graph yields single values, round by round.
func (e *edge) forEachBatch(t *Task, isVisible bool, yield func(sender int, values valueSlice) bool) {
	if t.isStreaming() && !e.unordered {
		vt := e.valueType
		e.forEachRound(t, func(senders []int, values valueSlice) bool {
			for i, sender := range senders {
				if !yield(sender, vt.slice(values, i, i+1)) {
					return false
				}
			}
			return true
		})
		return
	}
	r := e.openReader(t)
	for r.encoded.isVisible = isVisible; r.next(); {
		if !yield(r.sender, r.values) {
			r.encoded.close()
			return
		}
	}
}

func iterateValues[T any](e edge, t *Task) iter.Seq[T] {
	return func(yield func(T) bool) {
		r := e.openReader(t)
		for r.next() {
			for _, value := range asSlice[T](r.values) {
				if !yield(value) {
					r.encoded.close()
					return
				}
			}
		}
	}
}

func iterateBatches[T any](e edge, t *Task) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		r := e.openReader(t)
		for r.encoded.isVisible = true; r.next(); {
			if !yield(asSlice[T](r.values)) {
				r.encoded.close()
				return
			}
		}
	}
}

// The typed adapters below are not inlined, because each inlined call would compile their closures again.

//go:noinline
func iterateSenderValues[T any](e edge, t *Task) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		e.forEachBatch(t, false, func(sender int, values valueSlice) bool {
			for _, value := range asSlice[T](values) {
				if !yield(sender, value) {
					return false
				}
			}
			return true
		})
	}
}

//go:noinline
func iterateSenderBatches[T any](e edge, t *Task) iter.Seq2[int, []T] {
	return func(yield func(int, []T) bool) {
		e.forEachBatch(t, true, func(sender int, values valueSlice) bool { return yield(sender, asSlice[T](values)) })
	}
}
