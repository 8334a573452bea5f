package engine

import (
	"slices"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/sys"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// An inbox holds the batches that one point-to-point edge has delivered to one task. It implements
// taskruntime.BatchReader.
type inbox struct {
	reader *task
	edge   *edgeState

	mu      sys.ShortMutex // guards the fields below; acquired before edgeState.mu
	senders []int          // if the edge has Peers: the senders that may still write to this inbox, ascending

	queue        batchQueue
	arrivalCount int
	throttling   []*storedBatch // batches whose senders may be blocked until they are read
	retained     []*storedBatch // batches already read, retained for a retry of the reader

	isReading bool
	isOrdered bool // batches must be read in sender order
	isAwaited bool // the reader is blocked on this inbox
	isClosed  bool

	resumeAt     int // the key in edge.transfer.blocked, or 0; written with both locks held
	heapPosition int // index in edge.transfer.blocked plus 1, or 0 if absent; guarded by edge.mu

	_ cacheLinePadding
}

// forEachInbox calls f on each inbox that the unit reads.
func (t *task) forEachInbox(f func(*inbox)) {
	if t.vertex == nil {
		return
	}
	for _, input := range t.vertex.inputs {
		if input.route != nil {
			f(t.exec.buffers.inbox(input.route, t.index))
		}
	}
}

func (in *inbox) prepare(reader *task, r *route) {
	if in.reader, in.edge = reader, &reader.exec.edges[r.edge.id]; r.senders != nil {
		in.senders = r.senders[reader.vertex.localIndexes[reader.index]]
	}
}

// The following methods require in.mu.

// firstOpenSender returns the lowest sender that may still write to the inbox, or the edge's sender count if none
// may. The result may increase at any time, but all batches of lower senders have been pushed.
func (in *inbox) firstOpenSender() int {
	edge := in.edge
	if edge.Peers == nil {
		return int(edge.transfer.firstOpenSender.Load())
	}
	for ; len(in.senders) > 0; in.senders = in.senders[1:] {
		if !edge.hasEnded(in.senders[0]) {
			return in.senders[0]
		}
	}
	return len(edge.owners)
}

// isReadable reports whether no batch that must be read before b can still arrive.
func (in *inbox) isReadable(b *storedBatch) bool {
	return !in.isOrdered || b.Sender <= in.firstOpenSender()
}

func (in *inbox) allSendersEnded() bool { return in.firstOpenSender() == len(in.edge.owners) }

// canResume reports whether all senders have ended, or the reader is reading and a batch is readable.
func (in *inbox) canResume() bool {
	first := in.queue.first()
	return in.isReading && first != nil && in.isReadable(first) || in.allSendersEnded()
}

// willConsume reports whether the reader will reach b without blocking on anything else.
func (in *inbox) willConsume(b *storedBatch) bool {
	return in.isReading && (in.isAwaited || in.reader.loadState().isRunnable()) && in.isReadable(b)
}

// releaseWritersLocked unblocks all senders that wait for the reader.
func (in *inbox) releaseWritersLocked() {
	for _, b := range in.throttling {
		b.releaseSender()
	}
	in.throttling = nil
}

// rewindLocked ends the current read pass, and queues the retained batches again.
func (in *inbox) rewindLocked() {
	in.releaseWritersLocked()
	for _, b := range in.retained {
		in.queue.push(b, false)
	}
	in.retained, in.isReading = nil, false
}

// The following methods acquire in.mu.

// lockWhenReady blocks the reader until canResume is true, and returns with in.mu held.
func (in *inbox) lockWhenReady() {
	for {
		in.mu.Lock()
		if in.isAwaited = false; in.reader.mustUnwind() { // Checked under the lock, because an abort discards batches.
			in.mu.Unlock()
			unwind()
		}
		if in.canResume() {
			return
		}
		in.isAwaited = true
		in.registerBlocked()
		in.mu.Unlock()
		in.reader.awaitWakeup()
	}
}

// push queues b, which has been stored, and wakes the reader if it can continue. It reports whether b applies
// back-pressure to writer or receipt.
func (in *inbox) push(b *storedBatch, writer *task, receipt comms.Receipt) (isThrottling bool) {
	buffers := &in.reader.exec.buffers
	in.mu.Lock()
	if in.isClosed {
		in.mu.Unlock()
		buffers.refund(b.chargedBytes)
		return false
	}
	if b.isSpilled() || buffers.usedBytes.Load() > buffers.softLimit() {
		in.reader.throttlesWriters.Store(true) // Before willConsume, so that a reader that then blocks sees it.
		isThrottling = in.willConsume(b)
	}
	if isThrottling {
		if b.isThrottling, b.writer, b.receipt, in.throttling = true, writer, receipt, append(in.throttling, b); writer != nil {
			writer.isHeldBack.Store(true)
		}
	}
	b.sequence = in.arrivalCount
	in.arrivalCount++
	in.reader.recordInput(in.edge.edgeLayout, b.Sender)
	in.queue.push(b, b.isSpilled() && !isThrottling)
	in.wakeAndUnlock()
	return isThrottling
}

// releaseWriters unblocks the senders that wait for the task, which is about to block.
func (t *task) releaseWriters() {
	if t.throttlesWriters.Load() {
		t.throttlesWriters.Store(false)
		t.forEachInbox(func(in *inbox) {
			in.mu.Lock()
			defer in.mu.Unlock()
			in.releaseWritersLocked()
		})
	}
}

// discard closes the inbox, dropping queued and future batches.
func (in *inbox) discard() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.rewindLocked()
	in.reader.exec.buffers.refund(in.queue.removeAll())
	in.isClosed = true
}

func (in *inbox) rewind() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.rewindLocked()
}

func (t *task) AwaitSenders(e *ir.Edge) {
	in := t.exec.buffers.inbox(t.vertex.inputs[declaredIndex(t, t.vertex.In, e, "From")].route, t.index)
	in.lockWhenReady() // The task is not reading yet, so no batch ends the wait.
	in.mu.Unlock()
}

func (t *task) OpenReader(e *ir.Edge, ordered bool) taskruntime.BatchReader {
	if t.stream != nil {
		return t.stream.OpenReader(e)
	}
	in := t.exec.buffers.inbox(t.beginRead(e).route, t.index)
	if outputIndex := slices.Index(t.vertex.Out, e); outputIndex >= 0 {
		// The task also writes e. End that output first, or the vertex's tasks would wait for each other.
		t.flushPeers(t.endOutput(outputIndex))
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.isReading, in.isOrdered = true, ordered
	return in
}

func (in *inbox) Next() (ir.Batch, bool) {
	t := in.reader
	if in.lockWhenReady(); in.queue.first() == nil {
		in.mu.Unlock()
		return ir.Batch{}, false
	}
	b, retain := in.queue.pop(), t.vertex.MaxAttempts > 1
	if b.isThrottling {
		i := slices.Index(in.throttling, b)
		in.throttling = slices.Delete(in.throttling, i, i+1)
		b.releaseSender()
	}
	if retain {
		in.retained = append(in.retained, b)
	}
	in.mu.Unlock()
	batch := t.loadBatch(b)
	if batch.IsOwned = !retain; !retain {
		t.exec.buffers.refund(b.chargedBytes)
		*b = storedBatch{}
		t.exec.engine.batchPool.Put(b)
	}
	t.attempt.recordsRead += int64(batch.Count)
	t.attempt.bytesRead += t.measureBatch(batch)
	return batch, true
}

func (in *inbox) Recycle(batch ir.Batch) { in.reader.recycleBatch(batch) }

func (t *task) recycleBatch(batch ir.Batch) {
	if batch.IsOwned {
		t.exec.engine.bufferPool.put(batch.Bytes)
	}
}

func (in *inbox) Close() {
	if in.reader.vertex.MaxAttempts > 1 {
		in.rewind()
	} else {
		in.discard()
	}
}
