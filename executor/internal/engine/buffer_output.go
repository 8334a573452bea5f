package engine

import (
	"fmt"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/sys/huge"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A task's send buffers for one reading vertex divide totalSendBufferBytes equally, within the two limits. Batch
// boundaries therefore depend only on the graph and the values.
const (
	totalSendBufferBytes = 4 << 20
	maxSendBufferBytes   = 64 << 10
	minSendBufferBytes   = 512
)

// outputState is the state of one task attempt on one edge that it writes.
type outputState struct {
	edgeOutputs   []*taskruntime.EdgeOutput
	inlineOutputs [1]*taskruntime.EdgeOutput // backs edgeOutputs, to avoid an allocation
	batches       []ir.Batch                 // the input to an allgather or broadcast
	leaf          taskruntime.Leaf           // the input to a reduction
	writer        taskruntime.WriterState
	hasEnded      bool
	written       edgeVolume
}

// A deferredBatch is sent only once its task has succeeded, or in its reader's stage.
type deferredBatch struct {
	*storedBatch
	route    *route
	receiver int
}

func (t *task) Leaf(e *ir.Edge) *taskruntime.Leaf {
	i := declaredIndex(t, t.vertex.Out, e, "To")
	if t.vertex.outputs[i].edge.isStreaming {
		return nil
	}
	return &t.attempt.outputs[i].leaf
}

func (t *task) WriterState(e *ir.Edge) *taskruntime.WriterState {
	return &t.attempt.outputs[declaredIndex(t, t.vertex.Out, e, "To")].writer
}

func (t *task) EdgeOutputs(e *ir.Edge) []*taskruntime.EdgeOutput {
	i := declaredIndex(t, t.vertex.Out, e, "To")
	output, binding := &t.attempt.outputs[i], t.vertex.outputs[i]
	if output.hasEnded {
		t.Fail(ir.ErrWriteAfterRead(e))
	}
	if output.edgeOutputs != nil {
		return output.edgeOutputs
	}
	if output.edgeOutputs = output.inlineOutputs[:0]; e.Kind.IsShared() {
		output.edgeOutputs = append(output.edgeOutputs, t.newEdgeOutput(i, 0, 1))
	}
	for j, r := range binding.edge.routes {
		bufferCount := 1
		if binding.edge.isPartitioned() {
			bufferCount = max(1, r.reader.Partitions)
		}
		output.edgeOutputs = append(output.edgeOutputs, t.newEdgeOutput(i, j, bufferCount))
	}
	return output.edgeOutputs
}

// newEdgeOutput returns a pooled EdgeOutput for one route of vertex.Out[outputIndex]. If the edge has Peers, their
// number replaces bufferCount.
func (t *task) newEdgeOutput(outputIndex, routeIndex, bufferCount int) *taskruntime.EdgeOutput {
	var peers []int
	if edge := t.vertex.outputs[outputIndex].edge; edge.Peers != nil {
		peers = edge.PeerIndexes[t.index]
		bufferCount = max(1, len(peers))
	}
	o := t.exec.engine.outputPool.Get().(*taskruntime.EdgeOutput)
	o.Reset(bufferCount)
	o.Limit = min(max(totalSendBufferBytes/bufferCount, minSendBufferBytes), maxSendBufferBytes)
	o.Peers, o.Next = peers, t.senderIndex(outputIndex)%bufferCount
	o.OutputIndex, o.RouteIndex = outputIndex, routeIndex
	return o
}

// senderIndex returns the task's index among all senders of vertex.Out[outputIndex].
func (t *task) senderIndex(outputIndex int) int {
	return t.vertex.outputs[outputIndex].firstSender + t.index
}

func (t *task) Flush(o *taskruntime.EdgeOutput, i int) {
	if o.HasFlushLock() {
		t.stream.flushAfterWrite(o, i)
	} else {
		t.sendBuffer(o, i)
	}
}

// sendBuffer emits the content of send buffer i as a batch, and empties the buffer.
func (t *task) sendBuffer(o *taskruntime.EdgeOutput, i int) {
	buffer := o.Buffer(i)
	if buffer.Count == 0 {
		return
	}
	batch, isBorrowed := ir.Batch{Count: buffer.Count, Bytes: buffer.Bytes}, true
	*buffer = taskruntime.SendBuffer{Bytes: buffer.Bytes[:0]}
	switch length := len(batch.Bytes); { // A full buffer is passed on instead of being copied.
	case length > 2*o.Limit:
		buffer.Bytes, isBorrowed = nil, false
	case length >= o.Limit:
		buffer.Bytes = t.exec.engine.bufferPool.get(length)[:0]
		isBorrowed = cap(batch.Bytes) > cap(buffer.Bytes) // The receiver's memory is charged by length.
	}
	t.emitBatch(o, i, batch, isBorrowed)
}

func (t *task) Give(o *taskruntime.EdgeOutput, bufferIndex int, v ir.Value) {
	t.Flush(o, bufferIndex)
	t.emitBatch(o, bufferIndex, ir.Batch{Count: 1, Value: v}, false)
}

func (t *task) SendEncoded(o *taskruntime.EdgeOutput, bufferIndex int, encoded []byte, count int) {
	t.Flush(o, bufferIndex)
	t.emitBatch(o, bufferIndex, ir.Batch{Count: count, Bytes: encoded}, true)
}

// emitBatch routes a batch according to the kind of its edge. If isBorrowed is set, batch.Bytes is not retained.
func (t *task) emitBatch(o *taskruntime.EdgeOutput, bufferIndex int, batch ir.Batch, isBorrowed bool) {
	batch.Sender = t.senderIndex(o.OutputIndex)
	t.attempt.recordsWritten += int64(batch.Count)
	t.attempt.outputs[o.OutputIndex].written.add(edgeVolume{int64(batch.Count), t.measureBatch(batch)})
	edge := t.vertex.outputs[o.OutputIndex].edge
	if !edge.isPointToPoint() {
		output := &t.attempt.outputs[o.OutputIndex]
		output.batches = append(output.batches, t.ownBatch(encodeBatch(batch), isBorrowed))
		return
	}
	r := edge.routes[o.RouteIndex]
	var receiver int
	if o.Peers != nil {
		receiver = o.Peers[bufferIndex]
	} else {
		receiver = t.receiverOf(r, bufferIndex)
	}
	switch {
	case edge.isStreaming:
		t.stream.dispatchBatch(r, receiver, batch, isBorrowed)
	case t.vertex.MaxAttempts > 1 || r.isDeferred:
		t.retainBatch(deferredBatch{&storedBatch{Batch: t.ownBatch(encodeBatch(batch), isBorrowed)}, r, receiver})
	default:
		t.sendBatch(r, receiver, batch, isBorrowed)
	}
}

// receiverOf returns the task that reads send buffer bufferIndex on an edge without Peers. For a deferred route,
// whose tasks are not known yet, it returns bufferIndex.
func (t *task) receiverOf(r *route, bufferIndex int) int {
	switch {
	case r.isDeferred:
		return bufferIndex
	case len(r.reader.owners) == 0:
		t.Fail(r.edge.errNoTasks(r.reader.Name))
	case !r.edge.isPartitioned():
		return bufferIndex
	}
	return r.reader.ReaderOf(bufferIndex)
}

// encodeBatch replaces batch.Value, if set, with its encoding in batch.Bytes.
func encodeBatch(batch ir.Batch) ir.Batch {
	if batch.Value != nil {
		batch.Bytes, batch.Value = batch.Value.AppendTo(make([]byte, 0, batch.Value.Size())), nil
	}
	return batch
}

// ownBatch returns batch with a pooled copy of its bytes, if they are borrowed.
func (t *task) ownBatch(batch ir.Batch, isBorrowed bool) ir.Batch {
	if borrowed := batch.Bytes; isBorrowed {
		batch.Bytes = t.exec.engine.bufferPool.get(len(borrowed))
		huge.Copy(batch.Bytes, borrowed)
	}
	return batch
}

// retainBatch stores a batch, in memory or spilled, until the attempt commits.
func (t *task) retainBatch(deferred deferredBatch) {
	t.checkAborted()
	t.exec.buffers.store(deferred.storedBatch, nil)
	t.attempt.deferred = append(t.attempt.deferred, deferred)
	t.checkAborted()
}

// sendBatch delivers a batch to the inbox of receiver, on this worker or another.
func (t *task) sendBatch(r *route, receiver int, batch ir.Batch, isBorrowed bool) {
	peer := r.reader.owners[receiver]
	if peer == t.exec.engine.config.Self {
		// Encode a value that the writer may still modify, or that a failed attempt of the reader could modify.
		if _, mustEncode := batch.Value.(ir.Borrowed); mustEncode || r.reader.MaxAttempts > 1 {
			batch = encodeBatch(batch)
		}
		t.exec.buffers.enqueue(t.exec.buffers.inbox(r, receiver), t.ownBatch(batch, isBorrowed), t, comms.Receipt{})
	} else {
		body := [][]byte{batch.Bytes}
		if batch.Value != nil {
			body = batch.Value.Segments()
		}
		edge := &t.exec.edges[r.edge.id]
		edge.transfer.peers[peer].sentBatches.Add(1)
		edge.transfer.bytesSinceEndMark.Add(int64(sumLengths(body)))
		header := appendInts(make([]byte, 0, 48), kindBatch, r.id, receiver, batch.Sender, batch.Count)
		if edge.relay == nil || !t.queueForRelay(edge, batch.Sender, header, body) {
			t.send(peer, header, body...)
		}
		if !isBorrowed {
			t.exec.engine.bufferPool.put(batch.Bytes)
		}
	}
	t.checkAborted()
}

// endOutputs sends the attempt's buffered and deferred batches and then its end marks. It flushes last, so that both
// share frames.
func (t *task) endOutputs() {
	for i := range t.attempt.outputs {
		t.closeEdgeOutputs(i)
	}
	if t.exec.StageBuffer != nil && len(t.attempt.deferred) > 0 {
		t.deferBatches()
	}
	for _, deferred := range t.attempt.deferred {
		if deferred.route.isDeferred {
			continue
		}
		batch := t.loadBatch(deferred.storedBatch)
		t.exec.buffers.refund(deferred.chargedBytes)
		*deferred.storedBatch = storedBatch{}
		t.sendBatch(deferred.route, deferred.receiver, batch, false)
	}
	peersToFlush := make([]int, 0, 8)
	for i := range t.attempt.outputs {
		peersToFlush = append(peersToFlush, t.endOutput(i)...)
	}
	t.flushPeers(peersToFlush)
}

// closeEdgeOutputs sends the buffered values for vertex.Out[i], and returns its EdgeOutputs to the pool.
func (t *task) closeEdgeOutputs(i int) {
	output := &t.attempt.outputs[i]
	for j, o := range output.edgeOutputs {
		for bufferIndex := range o.NonEmptyBuffers {
			t.Flush(o, bufferIndex)
		}
		output.edgeOutputs[j] = nil // A Writer that outlives the task must not reach the next user of o.
		t.exec.engine.outputPool.Put(o)
	}
	output.edgeOutputs = nil
}

// endOutput ends the task's output on vertex.Out[i]. It returns the workers for which it queued an end mark, which
// the caller must flush.
func (t *task) endOutput(i int) (peersToFlush []int) {
	edge, output := &t.exec.edges[t.vertex.outputs[i].edge.id], &t.attempt.outputs[i]
	if output.hasEnded {
		return nil
	}
	t.closeEdgeOutputs(i)
	if output.hasEnded = true; edge.collective.tree != nil {
		t.attempt.recordsWritten += int64(output.leaf.Records)
		output.written = edgeVolume{int64(output.leaf.Records), t.measureBatch(ir.Batch{Value: output.leaf.Value})}
	}
	switch {
	case edge.isDeferred:
		t.deferCollectiveInput(i, output)
	case edge.collective.tree != nil:
		if output.leaf.Value != nil && edge.Kind == ir.Reduce && len(edge.Readers) > 0 && edge.Readers[0].Parallelism == 0 {
			t.Fail(edge.errNoTasks(edge.Readers[0].Name))
		}
		edge.collective.tree.addLeaf(t.senderIndex(i), output.leaf.Value)
	case output.batches != nil:
		edge.collective.addBatches(output.batches)
	}
	if t.endSender(edge, t.senderIndex(i)) {
		return edge.targets
	}
	return nil
}

func (t *task) flushPeers(peers []int) {
	for _, peer := range peers {
		t.flushPeer(peer)
	}
}

func (edge *edgeLayout) errNoTasks(readerName string) error {
	return fmt.Errorf("%v: %v: %q has no tasks to take its values", edge.Site, edge.Edge, readerName)
}
