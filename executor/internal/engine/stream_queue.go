package engine

import (
	"slices"
	"time"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// An inputQueue holds the batches that one edge has delivered to one streaming task. It implements
// taskruntime.StreamReader. The reader's inputMu guards it.
type inputQueue struct {
	reader       *streamTask
	route        *route
	senders      []int // the senders that can reach the task, ascending; nil if all can
	senderQueues []senderQueue
	roundRobin   []*senderQueue // all non-empty senderQueues, and possibly some empty ones
	openCount    int            // senders that have not ended
	isClosed     bool

	lastSender *senderQueue // the source of the batch that was popped last
}

// A senderQueue is the receiving end of a channel.
type senderQueue struct {
	sender         int
	batches        []streamBatch
	queuedBytes    int // the sum of the batches' creditCost
	isInRoundRobin bool

	// Only the reading task uses these fields.
	progress, nextProgress progress // nextProgress takes effect once the popped batch has been processed
	unackedBytes           int      // consumed, but not acknowledged yet
}

// A streamBatch is a batch with its sender's progress. Count is 0 for a watermark-only message.
type streamBatch struct {
	ir.Batch
	progress progress
}

func (s *streamExecution) inputQueue(r *route, receiver int) *inputQueue {
	return &s.inputQueues[r.inboxIndex(receiver)]
}

func (q *inputQueue) senderQueue(sender int) *senderQueue {
	if q.senders != nil {
		sender, _ = slices.BinarySearch(q.senders, sender)
	}
	return &q.senderQueues[sender]
}

// deliver queues batch for its receivers on this worker. It takes ownership of the bytes.
func (s *streamExecution) deliver(r *route, receiver int, batch ir.Batch, senderProgress progress) {
	batch.IsOwned = !r.edge.isMulticast()
	for i, end := r.receiverRange(receiver); i < end && !s.exec.isAborted(); i++ {
		if r.reader.owners[i] == s.exec.engine.config.Self {
			if q := s.inputQueue(r, i); q.push(streamBatch{batch, senderProgress}) {
				q.reader.signalEvent()
			}
		}
	}
}

// push reports whether it has appended entry. A watermark-only entry instead updates the last queued entry, if any.
func (q *inputQueue) push(entry streamBatch) bool {
	q.reader.inputMu.Lock()
	defer q.reader.inputMu.Unlock()
	if q.isClosed {
		return false
	}
	source := q.senderQueue(entry.Sender)
	if n := len(source.batches); entry.Count == 0 && n > 0 {
		source.batches[n-1].progress = entry.progress
		return false
	}
	if source.batches = append(source.batches, entry); entry.Count > 0 {
		q.addQueuedBytes(source, creditCost(entry.Batch))
		q.reader.recordInput(q.route.edge, entry.Sender)
	}
	if !source.isInRoundRobin {
		source.isInRoundRobin, q.roundRobin = true, append(q.roundRobin, source)
	}
	return true
}

// isFull reports whether the sender may be blocked. The threshold is 3/4 of the window, because up to 1/4 may be
// consumed but unacknowledged.
func (q *inputQueue) isFull(source *senderQueue) bool {
	return source.queuedBytes > q.route.windowBytes()/4*3
}

// addQueuedBytes adds cost, which may be negative, to source.queuedBytes and updates the reader's fullQueueCount.
func (q *inputQueue) addQueuedBytes(source *senderQueue, cost int) {
	if q.isFull(source) {
		q.reader.fullQueueCount--
	}
	if source.queuedBytes += cost; q.isFull(source) {
		q.reader.fullQueueCount++
	}
}

func (s *streamTask) OpenReader(e *ir.Edge) taskruntime.StreamReader {
	return s.exec.streaming.inputQueue(s.beginRead(e).route, s.index)
}

func (q *inputQueue) Senders() int { return len(q.senderQueues) }

// applyProgress makes source.nextProgress the current progress. source may be nil.
func (q *inputQueue) applyProgress(source *senderQueue) {
	if source != nil && source.progress != source.nextProgress {
		source.progress, q.reader.isProgressStale = source.nextProgress, true
		if source.progress.flags.has(senderEnded) {
			q.openCount--
		}
	}
}

// nextReadySender returns the next non-empty senderQueue in round-robin order, or nil.
func (q *inputQueue) nextReadySender() *senderQueue {
	for len(q.roundRobin) > 0 {
		source := q.roundRobin[0]
		q.roundRobin = q.roundRobin[1:]
		if source.isInRoundRobin = len(source.batches) > 0; source.isInRoundRobin {
			q.roundRobin = append(q.roundRobin, source)
			return source
		}
	}
	return nil
}

// popBatch removes and returns the next batch of sender, which may be taskruntime.AnySender, and its queue, which is nil if
// none is queued. It first applies the progress of the previous batch and of watermark-only entries.
func (q *inputQueue) popBatch(sender int) (ir.Batch, *senderQueue) {
	for {
		var source *senderQueue
		if sender == taskruntime.AnySender {
			q.applyProgress(q.lastSender)
			source = q.nextReadySender()
		} else {
			source = q.senderQueue(sender)
			q.applyProgress(source)
		}
		if source == nil || len(source.batches) == 0 {
			return ir.Batch{}, nil
		}
		entry := source.batches[0]
		source.batches[0], source.batches = streamBatch{}, source.batches[1:]
		if source.nextProgress, q.lastSender = entry.progress, source; entry.Count > 0 {
			q.addQueuedBytes(source, -creditCost(entry.Batch))
			return entry.Batch, source
		}
	}
}

func (q *inputQueue) Poll(sender int) (ir.Batch, bool) {
	s := q.reader
	s.checkAborted()
	s.inputMu.Lock()
	b, source := q.popBatch(sender)
	if s.inputMu.Unlock(); source == nil {
		return ir.Batch{}, q.openCount > 0 && (sender == taskruntime.AnySender || !q.senderQueue(sender).progress.flags.has(senderEnded))
	}
	s.attempt.recordsRead += int64(b.Count)
	s.attempt.bytesRead += int64(len(b.Bytes))
	s.publishReads()
	s.waitStart = time.Time{}
	if source.unackedBytes += creditCost(b); source.unackedBytes >= q.route.windowBytes()/4 {
		s.exec.streaming.ack(channel{q.route.id, source.sender, s.index}, source.unackedBytes)
		source.unackedBytes = 0
	}
	return b, true
}

func (q *inputQueue) Next() (ir.Batch, bool) {
	for s := q.reader; ; s.Await(time.Time{}) {
		batch, open := q.Poll(taskruntime.AnySender)
		s.Watermark() // Updates the value that ForwardWatermark sends.
		if s.ForwardWatermark(); batch.Count > 0 || !open {
			return batch, open
		}
	}
}

func (q *inputQueue) Recycle(batch ir.Batch) { q.reader.recycleBatch(batch) }

// Close discards queued and future batches, and gives the senders unlimited credit.
func (q *inputQueue) Close() {
	s := q.reader
	s.inputMu.Lock()
	q.isClosed, q.openCount, q.roundRobin = true, 0, nil
	for i := range q.senderQueues {
		source := &q.senderQueues[i]
		source.batches = nil
		q.addQueuedBytes(source, -source.queuedBytes)
	}
	s.inputMu.Unlock()
	for i := range q.senderQueues {
		if source := &q.senderQueues[i]; !source.progress.flags.has(senderEnded) {
			source.progress.flags, source.nextProgress.flags = senderEnded|senderIdle, senderEnded|senderIdle
			s.isProgressStale = true
			s.exec.streaming.ack(channel{q.route.id, source.sender, s.index}, unlimitedCredit)
		}
	}
}
