package engine

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A task sends each value immediately ("eagerly") while values are at least eagerInterval apart, and for a burst of
// up to eagerBurst faster ones. At higher rates it fills its send buffers, and delayTimer flushes partial ones.
const (
	eagerInterval = 100 * time.Microsecond
	eagerBurst    = 3
)

// progress is the sender state that accompanies each batch. It takes effect once the receiver has processed the
// batch.
type progress struct {
	watermark int64
	flags     senderFlags
}

// senderFlags is a bit set. A sender interrupted by a stop has senderEnded without senderIdle: its remaining output
// is missing, so the watermark must not advance past it.
type senderFlags uint8

const (
	senderIdle senderFlags = 1 << iota // excluded from the receiver's minimum watermark
	senderEnded
)

func (s senderFlags) has(bit senderFlags) bool { return s&bit != 0 }

var initialProgress = progress{watermark: ir.EarliestTime}

// flusher is the output state of a streamTask, which bounds the time that a value stays in a send buffer. flushLock
// guards the send buffers and, except where noted, these fields.
type flusher struct {
	flushLock          taskruntime.FlushLock
	watermark          atomic.Int64 // written only by the task
	hasManualWatermark bool         // the task has called Advance; used only by the task
	flags              senderFlags
	streamOutputs      []streamOutput
	unflushedPeers     []int // workers with queued messages
	isClosed           bool

	delayTimer, idleTimer *time.Timer
	lastFlush             time.Time     // when the task last returned from a flush
	eagerBudget           time.Duration // a token bucket; an eager value costs eagerInterval
	pacedCount            int64         // recordsWritten at the last updatePacing
	isThrottled           bool          // blocked in waitForCredit
}

// A streamOutput is an EdgeOutput with the progress last sent for each of its buffers.
type streamOutput struct {
	*taskruntime.EdgeOutput
	sentProgress []progress
}

// openFlusher starts the timers and creates all EdgeOutputs, because progress must also reach receivers that get no
// values.
func (s *streamTask) openFlusher() {
	s.watermark.Store(ir.EarliestTime)
	s.flushLock.FlushRequested.Store(true)
	s.flushLock.Acquire()
	defer s.flushLock.Release()
	for i, binding := range s.vertex.outputs {
		output := &s.attempt.outputs[i]
		output.edgeOutputs = []*taskruntime.EdgeOutput{}
		for j, r := range binding.edge.routes {
			bufferCount := len(r.reader.owners)
			if bufferCount == 0 {
				continue
			}
			if binding.edge.isMulticast() {
				bufferCount = 1
			}
			o := s.newEdgeOutput(i, j, bufferCount)
			o.SetFlushLock(&s.flushLock)
			o.Limit = min(o.Limit, r.windowBytes()/4)
			output.edgeOutputs = append(output.edgeOutputs, o)
			s.streamOutputs = append(s.streamOutputs, streamOutput{o, slices.Repeat([]progress{initialProgress}, o.BufferCount)})
		}
	}
	s.lastFlush = time.Now()
	s.delayTimer = time.AfterFunc(s.exec.streaming.MaxDelay, s.handleDelayTimeout)
	s.idleTimer = time.AfterFunc(s.exec.streaming.IdleAfter, s.handleIdleTimeout)
}

// closeFlusher stops the timers. A callback that has already started sends nothing.
func (s *streamTask) closeFlusher() {
	s.flushLock.Acquire()
	defer s.flushLock.Release()
	s.isClosed = true
	s.delayTimer.Stop()
	s.idleTimer.Stop()
	for _, o := range s.streamOutputs {
		o.SetFlushLock(nil)
	}
}

// handleDelayTimeout sends the partial buffers after Streaming.MaxDelay.
func (s *streamTask) handleDelayTimeout() {
	s.flushLock.FlushRequested.Store(true) // If the task keeps reacquiring flushLock, it flushes after its next write.
	s.flushLock.Lock()
	defer s.flushLock.Unlock()
	s.sendAllBuffers()
}

// handleIdleTimeout marks a source idle once it has written nothing for Streaming.IdleAfter, so that it does not
// delay its readers' watermarks.
func (s *streamTask) handleIdleTimeout() {
	s.flushLock.Lock()
	defer s.flushLock.Unlock()
	if s.isClosed || !s.isSource || s.flags.has(senderEnded) {
		return
	}
	remaining := s.exec.streaming.IdleAfter - time.Since(s.lastFlush)
	if remaining <= 0 && !s.isThrottled && s.flushLock.FlushRequested.Load() {
		s.flags = senderIdle
		s.sendAllBuffers()
	}
	s.idleTimer.Reset(max(remaining, s.exec.streaming.IdleAfter/4))
}

// flushAfterWrite is called after a write that filled a buffer or found FlushRequested set. o is nil if only the
// watermark advanced. It blocks while a channel has no credit.
func (s *streamTask) flushAfterWrite(o *taskruntime.EdgeOutput, bufferIndex int) {
	s.flushLock.Acquire()
	if s.isSource {
		s.flags = 0
	}
	isRequested, eager := s.flushLock.FlushRequested.Load(), false
	if isRequested {
		elapsed := time.Since(s.lastFlush)
		s.sendAllBuffers()
		eager = s.updatePacing(elapsed)
	} else if o != nil {
		s.sendBuffer(o, bufferIndex)
		s.flushQueuedPeers()
	}
	s.flushLock.Release()
	if eager {
		runtime.Gosched() // Let the message be delivered before the task enters a system call or a long computation.
	}
	if s.waitForCredit(); isRequested {
		s.recordFlushEnd()
	}
}

// recordFlushEnd records that the task returns to user code.
func (s *streamTask) recordFlushEnd() {
	s.flushLock.Acquire()
	defer s.flushLock.Release()
	s.lastFlush, s.isThrottled = time.Now(), false
}

// updatePacing reports whether the next value is also sent eagerly, given the time elapsed since the last flush. If
// not, it starts delayTimer.
func (s *streamTask) updatePacing(elapsed time.Duration) (eager bool) {
	valueCount := max(1, s.attempt.recordsWritten-s.pacedCount)
	s.pacedCount = s.attempt.recordsWritten
	s.eagerBudget = min(s.eagerBudget+elapsed-time.Duration(valueCount)*eagerInterval, (eagerBurst-1)*eagerInterval)
	if s.eagerBudget >= 0 {
		return true
	}
	s.eagerBudget = 0
	s.flushLock.FlushRequested.Store(false)
	s.delayTimer.Reset(s.exec.streaming.MaxDelay)
	return false
}

// waitForCredit blocks while any of the task's channels exceeds its window. It first sends all buffers, because the
// slow reader may be waiting for one of them.
func (s *streamTask) waitForCredit() {
	if s.checkAborted(); s.blockedChannels.Load() == 0 {
		return
	}
	s.flushLock.Acquire()
	s.isThrottled = true
	s.sendAllBuffers()
	s.flushLock.Release()
	for s.checkAborted(); s.blockedChannels.Load() > 0; s.checkAborted() {
		s.awaitWakeup()
	}
	s.recordFlushEnd()
}

func (s *streamTask) Flush() {
	s.flushLock.Acquire()
	s.sendAllBuffers()
	s.flushLock.Release()
	s.waitForCredit()
}

// sendFlags sets the task's sender flags, and sends them with all buffered values.
func (s *streamTask) sendFlags(flags senderFlags) {
	s.flushLock.Acquire()
	defer s.flushLock.Release()
	s.flags = flags
	s.sendAllBuffers()
}

func (s *streamTask) Advance(to int64) {
	s.hasManualWatermark = true
	s.raiseWatermark(to)
}

func (s *streamTask) raiseWatermark(to int64) {
	if to > s.watermark.Load() {
		if s.watermark.Store(to); s.flushLock.FlushRequested.Load() {
			s.flushAfterWrite(nil, 0)
		}
	}
}

func (s *streamTask) currentProgress() progress { return progress{s.watermark.Load(), s.flags} }

// sendAllBuffers sends every non-empty buffer, and a watermark-only message for each empty one whose sentProgress is
// out of date. The caller holds flushLock.
func (s *streamTask) sendAllBuffers() {
	if s.isClosed {
		return
	}
	current := s.currentProgress()
	for _, o := range s.streamOutputs {
		for i := range o.BufferCount {
			if o.Buffer(i).Count > 0 {
				s.sendBuffer(o.EdgeOutput, i)
			} else if o.sentProgress[i] != current {
				s.emitBatch(o.EdgeOutput, i, ir.Batch{}, false)
			}
			o.sentProgress[i] = current
		}
	}
	s.flushQueuedPeers()
}

func (s *streamTask) flushQueuedPeers() {
	for _, peer := range s.unflushedPeers {
		s.exec.streaming.flushPeer(peer)
	}
	s.unflushedPeers = s.unflushedPeers[:0]
}

// dispatchBatch charges a batch to its channels and sends it to its receiver or, on a multicast edge, once to each
// worker with receivers. It never waits for another task.
func (s *streamTask) dispatchBatch(r *route, receiver int, batch ir.Batch, isBorrowed bool) {
	if cost := creditCost(batch); cost > 0 {
		first, end := r.receiverRange(receiver)
		for i := first; i < end; i++ {
			s.addUnacked(channel{r.id, batch.Sender, i}, cost)
		}
	}
	s.publishWrites(len(batch.Bytes))

	workers, current := r.reader.owners[receiver:receiver+1], s.currentProgress()
	if r.edge.isMulticast() {
		workers = r.readerWorkers
	}
	isShared := isBorrowed
	for _, peer := range workers {
		if peer == s.exec.engine.config.Self {
			s.exec.streaming.deliver(r, receiver, s.ownBatch(batch, isBorrowed), current)
			isShared = true
			continue
		}
		header := appendInts(make([]byte, 0, 64), kindStreamBatch, r.id, receiver, batch.Sender, batch.Count,
			int(current.watermark), int(current.flags))
		s.exec.streaming.send(peer, header, batch.Bytes)
		s.counters.builtIn[bytesSent] += int64(len(batch.Bytes))
		if !slices.Contains(s.unflushedPeers, peer) {
			s.unflushedPeers = append(s.unflushedPeers, peer)
		}
	}
	if !isShared {
		s.exec.engine.bufferPool.put(batch.Bytes)
	}
}
