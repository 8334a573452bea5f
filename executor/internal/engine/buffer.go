package engine

import (
	"sync/atomic"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/storage/spill"
	"github.com/twister2go/twister2/internal/sys/huge"
)

// edgeBuffers holds the batches that are queued on the point-to-point edges of one execution. It keeps their memory
// within Engine.budget by blocking senders and by spilling to disk. It is safe for concurrent use: each inbox has its own
// lock.
type edgeBuffers struct {
	exec    *execution
	inboxes []inbox // one for each route and local reading task; see route.inboxIndex

	_               cacheLinePadding
	usedBytes       atomic.Int64 // charged for batches in memory and for task workspaces
	pendingEndMarks atomic.Int64 // final end marks that other workers have yet to send
	_               cacheLinePadding

	spill            *spill.File // &ownSpill, or the file of the StageBuffer; safe for concurrent use
	ownSpill         spill.File
	initialSpillSize int64 // spill.Size at the start of the execution
}

// prepare selects the spill file, and connects each inbox to its reader and edge.
func (buffers *edgeBuffers) prepare() {
	x := buffers.exec
	buffers.spill, buffers.ownSpill.Dir = &buffers.ownSpill, x.engine.config.ScratchDir
	if stages := x.StageBuffer; stages != nil {
		buffers.spill, buffers.initialSpillSize = &stages.spill, stages.spill.Size()
		buffers.usedBytes.Store(stages.usedBytes)
	}
	for i := range x.edges {
		buffers.pendingEndMarks.Add(int64(len(x.edges[i].sources)))
	}
	for i := range x.scheduler.tasks {
		if t := &x.scheduler.tasks[i]; t.vertex != nil {
			for _, input := range t.vertex.inputs {
				if input.route != nil {
					buffers.inbox(input.route, t.index).prepare(t, input.route)
				}
			}
		}
	}
}

// reset clears the state of a successful execution, and keeps the capacity of the inboxes' empty queues.
func (buffers *edgeBuffers) reset() {
	for i := range buffers.inboxes {
		buffers.inboxes[i] = inbox{queue: buffers.inboxes[i].queue}
	}
	*buffers = edgeBuffers{exec: buffers.exec, inboxes: buffers.inboxes}
}

func (buffers *edgeBuffers) inbox(r *route, receiver int) *inbox {
	return &buffers.inboxes[r.inboxIndex(receiver)]
}

// discardAll closes every inbox, which also unblocks the senders.
func (buffers *edgeBuffers) discardAll() {
	for i := range buffers.inboxes {
		buffers.inboxes[i].discard()
	}
}

// spilledBytes returns the bytes that this execution has written to the spill file.
func (buffers *edgeBuffers) spilledBytes() int64 {
	return buffers.spill.Size() - buffers.initialSpillSize
}

// softLimit returns 3/4 of the budget. The last quarter is reserved for batches that a running task is about to read,
// so that they need not spill because of batches that wait.
func (buffers *edgeBuffers) softLimit() int64 { return buffers.exec.engine.budget / 4 * 3 }

// tryCharge adds bytes to usedBytes and returns true, unless that would exceed limit.
func (buffers *edgeBuffers) tryCharge(bytes, limit int64) bool {
	for {
		used := buffers.usedBytes.Load()
		if used+bytes > limit || buffers.usedBytes.CompareAndSwap(used, used+bytes) {
			return used+bytes <= limit
		}
	}
}

// refund subtracts bytes from usedBytes.
func (buffers *edgeBuffers) refund(bytes int64) {
	if bytes != 0 {
		buffers.usedBytes.Add(-bytes)
	}
}

// store charges b to the budget or, if it does not fit, spills it. b may exceed the soft limit if destination, which
// may be nil, will consume it. The caller must hold no lock of the execution.
func (buffers *edgeBuffers) store(b *storedBatch, destination *inbox) {
	x := buffers.exec
	size := int64(len(b.Bytes) + batchOverhead)
	if b.Value != nil {
		size += int64(b.Value.Size())
	}
	if buffers.tryCharge(size, buffers.softLimit()) {
		b.chargedBytes = size
		return
	}
	if destination != nil {
		destination.mu.Lock()
		isClosed, isUrgent := destination.isClosed, destination.willConsume(b)
		destination.mu.Unlock()
		if isClosed {
			return
		}
		if isUrgent && buffers.tryCharge(size, x.engine.budget+size) {
			b.chargedBytes = size
			return
		}
	}
	var err error
	data := encodeBatch(b.Batch).Bytes
	if b.extent, err = buffers.spill.WriteFor(b.spillGroup, data); err != nil {
		x.fail(x.newTaskError(nil, err))
	}
	if b.Bytes, b.Value = nil, nil; b.IsOwned {
		x.engine.bufferPool.put(data)
	} else {
		huge.Discard(data)
	}
}

// enqueue adds batch, whose bytes it takes ownership of, to an inbox. It comes from writer, or else from the link of
// receipt. Above the soft limit enqueue applies back-pressure to the sender, but only while the reader can consume the
// batch without blocking; otherwise the batch spills. A sender thus never waits for a blocked task, so no graph can
// deadlock.
func (buffers *edgeBuffers) enqueue(in *inbox, batch ir.Batch, writer *task, receipt comms.Receipt) {
	x := buffers.exec
	b := x.engine.batchPool.Get().(*storedBatch)
	b.Batch, b.spillGroup, b.IsOwned = batch, in.reader.index*len(x.edges)+in.edge.id, true
	buffers.store(b, in)
	if !in.push(b, writer, receipt) {
		receipt.Release()
	} else if writer != nil {
		writer.beginThrottle()
		for writer.isHeldBack.Load() { // An abort closes the inbox, which clears the flag.
			writer.awaitWakeup()
		}
		writer.endThrottle()
	}
}

// batchOverhead is the bytes charged for a batch in memory, in addition to its content.
const batchOverhead = 160

// A storedBatch is a batch that waits for its reader, in memory or in the spill file.
type storedBatch struct {
	ir.Batch
	sequence     int          // arrival order in its inbox
	chargedBytes int64        // included in edgeBuffers.usedBytes; 0 if spilled
	extent       spill.Extent // its location, if spilled
	spillGroup   int          // batches of one group are spilled to adjacent locations

	// While the batch is in inbox.throttling, it blocks its local writer or withholds the link credit of a remote one.
	isThrottling bool
	writer       *task
	receipt      comms.Receipt
}

func (b *storedBatch) isSpilled() bool { return b.chargedBytes == 0 }

// releaseSender ends the back-pressure that b applies. The caller holds the lock of its inbox.
func (b *storedBatch) releaseSender() {
	if b.receipt.Release(); b.writer != nil {
		b.writer.isHeldBack.Store(false)
		b.writer.notify()
	}
	b.isThrottling, b.writer, b.receipt = false, nil, comms.Receipt{}
}

// loadBatch returns the content of b, from the spill file if necessary.
func (t *task) loadBatch(b *storedBatch) ir.Batch {
	batch := b.Batch
	if b.isSpilled() {
		batch.Bytes = t.readSpilled(b.extent)
		if t.vertex.MaxAttempts == 1 { // No retry will read it again.
			t.exec.buffers.spill.Drop(b.extent)
		}
	}
	return batch
}
