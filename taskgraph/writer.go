package taskgraph

import (
	"fmt"
	"unsafe"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// minGiveSize is the encoded size from which passing a value by reference is cheaper than copying it.
const minGiveSize = 16 << 10

// A Writer is one task's output on an edge. It may block on a slow reader.
type Writer[T any] struct {
	writer  writer
	current T // holds the argument of Write, which would otherwise escape to the heap
}

// Write sends a snapshot of value: the caller may change it afterwards.
func (w *Writer[T]) Write(value T) {
	w.current = value
	w.writer.write(unsafe.Pointer(&w.current))
}

// WriteAll is equivalent to Write for each value in order, and faster.
func (w *Writer[T]) WriteAll(values []T) { w.writer.writeAll(eraseSlice(values)) }

// Give is Write for a large value that the caller will never access again.
// A sole reader on the same worker receives it without a copy.
func (w *Writer[T]) Give(value T) {
	w.current = value
	w.writer.give(unsafe.Pointer(&w.current))
}

// A router returns the index of the task that receives a value or a key.
type router func(value unsafe.Pointer, receiverCount int) int

//go:noinline
func newRouter[T any](route func(value T, receivers int) int) router {
	if route == nil {
		return nil
	}
	return func(value unsafe.Pointer, receiverCount int) int { return route(*(*T)(value), receiverCount) }
}

// A writer encodes one task's values into the send buffers of an edge.
type writer struct {
	task      taskruntime.Runtime
	spec      *ir.Edge
	outputs   []*taskruntime.EdgeOutput // one for each reading vertex
	valueType *valueType
	route     router // nil for round robin
}

func (e *edge) newWriter(t *Task) writer {
	return writer{t.runtime(), e.spec, t.runtime().EdgeOutputs(e.spec), e.valueType, e.route}
}

func (w *writer) write(value unsafe.Pointer) {
	for _, output := range w.outputs {
		w.appendValue(output, w.chooseReceiver(output, value), value)
	}
}

func (w *writer) writeAll(values valueSlice) {
	for _, output := range w.outputs {
		if w.route == nil {
			w.writeRoundRobin(output, values)
			continue
		}
		for i := range values.len {
			value := w.valueType.at(values, i)
			w.appendValue(output, w.chooseReceiver(output, value), value)
		}
	}
}

func (w *writer) give(value unsafe.Pointer) {
	if len(w.outputs) > 1 || w.valueType.codec.Size(value) < minGiveSize || w.task.Stream() != nil {
		w.write(value)
		return
	}
	boxed := &box{w.valueType.allocate(), w.valueType}
	w.valueType.assign(boxed.value, value)
	w.task.Give(w.outputs[0], w.chooseReceiver(w.outputs[0], value), boxed)
}

// writeTo sends value to one task of each reading vertex.
func (w *writer) writeTo(receiver int, value unsafe.Pointer) {
	for _, output := range w.outputs {
		w.appendValue(output, w.findBuffer(output, receiver), value)
	}
}

func (w *writer) writeAllTo(receiver int, values valueSlice) {
	for _, output := range w.outputs {
		w.appendStrided(output, w.findBuffer(output, receiver), values, 1)
	}
}

// findBuffer returns the index of the send buffer for receiver, and fails the task if there is none.
func (w *writer) findBuffer(output *taskruntime.EdgeOutput, receiver int) int {
	if w.spec.Peers != nil {
		return w.findPeerBuffer(output, receiver)
	}
	return w.checkReceiver(output, receiver)
}

func (w *writer) checkReceiver(output *taskruntime.EdgeOutput, receiver int) int {
	if receiver < 0 || receiver >= output.BufferCount {
		w.task.Fail(fmt.Errorf("%v: %v: a value was addressed to task %d of a vertex that has %d tasks", w.spec.Site, w.spec, receiver, output.BufferCount))
	}
	return receiver
}

// chooseReceiver returns the index of the send buffer for value.
func (w *writer) chooseReceiver(output *taskruntime.EdgeOutput, value unsafe.Pointer) int {
	if w.route != nil {
		return w.checkReceiver(output, w.route(value, output.BufferCount))
	}
	receiver := output.Next
	if output.Next++; output.Next == output.BufferCount {
		output.Next = 0
	}
	return receiver
}

func (w *writer) appendValue(output *taskruntime.EdgeOutput, bufferIndex int, value unsafe.Pointer) {
	buffer := output.BeginWrite(bufferIndex)
	var isSmall bool
	if buffer.Bytes, isSmall = w.valueType.codec.AppendSmall(buffer.Bytes, value); !isSmall {
		if w.task.Stream() == nil { // The engine sends a large value from the caller's memory.
			output.EndWrite(false)
			w.task.Give(output, bufferIndex, ir.Borrowed{Value: &box{value, w.valueType}})
			return
		}
		buffer.Bytes = w.valueType.codec.Append(buffer.Bytes, value)
	}
	buffer.Count++
	if output.EndWrite(len(buffer.Bytes) >= output.Limit) {
		w.task.Flush(output, bufferIndex)
	}
}

// writeRoundRobin fills one send buffer at a time, from chunks of values that fit in the CPU cache.
func (w *writer) writeRoundRobin(output *taskruntime.EdgeOutput, values valueSlice) {
	receiverCount := output.BufferCount
	if receiverCount == 1 {
		w.appendStrided(output, 0, values, 1)
		return
	}
	for start := 0; start < values.len; start += 1024 * receiverCount {
		end := min(start+1024*receiverCount, values.len)
		for i := range min(receiverCount, end-start) {
			w.appendStrided(output, (output.Next+i)%receiverCount, w.valueType.slice(values, start+i, end), receiverCount)
		}
		output.Next = (output.Next + end - start) % receiverCount
	}
}

// appendStrided appends values[0], values[stride] and so on to one send buffer.
func (w *writer) appendStrided(output *taskruntime.EdgeOutput, bufferIndex int, values valueSlice, stride int) {
	if stride == 1 && values.len*int(w.valueType.size) >= output.Limit && w.valueType.codec.IsRaw() && !output.HasFlushLock() {
		w.sendRaw(output, bufferIndex, values)
		return
	}
	for start := 0; start < values.len; {
		var count int
		buffer := output.BeginWrite(bufferIndex)
		buffer.Bytes, count = w.valueType.codec.Fill(buffer.Bytes, output.Limit, w.valueType.at(values, start), values.len-start, stride)
		buffer.Count += count
		start += count * stride
		if output.EndWrite(len(buffer.Bytes) >= output.Limit) {
			w.task.Flush(output, bufferIndex)
		}
	}
}

// rawBatchBuffers is the size of a batch from sendRaw, in send buffers. Such a batch is long enough for the transport
// not to copy it.
const rawBatchBuffers = 4

// sendRaw sends values whose memory is their encoding, without copying them to a send buffer.
func (w *writer) sendRaw(output *taskruntime.EdgeOutput, bufferIndex int, values valueSlice) {
	size := int(w.valueType.size)
	for start, maxCount := 0, max(1, rawBatchBuffers*output.Limit/size); start < values.len; start += maxCount {
		count := min(maxCount, values.len-start)
		w.task.SendEncoded(output, bufferIndex, unsafe.Slice((*byte)(w.valueType.at(values, start)), count*size), count)
	}
}
