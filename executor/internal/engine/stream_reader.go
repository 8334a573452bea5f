package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twister2go/twister2/internal/ir"
)

// streamReader is the input state of a streamTask. Only the task uses it, except where noted.
type streamReader struct {
	inputs          []*inputQueue // indexed like vertex.In
	inputProgress   progress      // combined over all senders
	isProgressStale bool          // inputProgress must be recomputed
	forwardedFlags  senderFlags   // the flags that ForwardWatermark sent last
	waitStart       time.Time     // zero if the task has read a batch since it last waited
	hasWarned       bool

	hasEvent atomic.Bool // input has arrived or a deadline has passed

	inputMu        sync.Mutex // guards the inputQueues and fullQueueCount
	fullQueueCount int        // senderQueues for which isFull is true
}

// prepareInputs initializes the task's inputQueues, with a senderQueue for each sender that can reach it.
func (s *streamTask) prepareInputs() {
	s.inputProgress, s.isProgressStale = initialProgress, true
	for _, input := range s.vertex.inputs {
		r := input.route
		q := s.exec.streaming.inputQueue(r, s.index)
		q.reader, q.route, q.openCount = s, r, len(r.edge.owners)
		if r.senders != nil {
			q.senders = r.senders[s.vertex.localIndexes[s.index]]
			q.openCount = len(q.senders)
		}
		for i := range q.openCount {
			if q.senders != nil {
				i = q.senders[i]
			}
			q.senderQueues = append(q.senderQueues, senderQueue{sender: i, progress: initialProgress, nextProgress: initialProgress})
		}
		s.inputs = append(s.inputs, q)
	}
}

// Watermark returns the minimum watermark of the senders that are not idle, or the maximum of all if all are idle.
// The result never decreases.
func (s *streamTask) Watermark() int64 {
	if !s.isProgressStale {
		return s.inputProgress.watermark
	}
	combined := progress{ir.EarliestTime, senderIdle}
	for _, q := range s.inputs {
		for i := range q.senderQueues {
			switch sender := q.senderQueues[i].progress; {
			case !sender.flags.has(senderIdle) && (combined.flags == senderIdle || sender.watermark < combined.watermark):
				combined = progress{watermark: sender.watermark}
			case combined.flags == senderIdle:
				combined.watermark = max(combined.watermark, sender.watermark)
			}
		}
	}
	s.inputProgress, s.isProgressStale = progress{max(s.inputProgress.watermark, combined.watermark), combined.flags}, false
	return s.inputProgress.watermark
}

func (s *streamTask) ForwardWatermark() {
	if s.isSource || s.streamOutputs == nil {
		return
	}
	if !s.hasManualWatermark {
		s.raiseWatermark(s.inputProgress.watermark)
	}
	flags := s.inputProgress.flags
	if flags != 0 && s.hasReadAll() { // Not idle: the task may still write buffered output, such as open windows.
		flags = 0
	}
	if s.forwardedFlags != flags {
		s.forwardedFlags = flags
		s.sendFlags(flags)
	}
}

// hasReadAll reports whether every sender on every input has ended.
func (s *streamTask) hasReadAll() bool {
	return !slices.ContainsFunc(s.inputs, func(q *inputQueue) bool { return q.openCount > 0 })
}

func (s *streamTask) Await(deadline time.Time) {
	s.flushLock.Acquire()
	s.sendAllBuffers()
	s.flushLock.Release()
	if checkAt := s.checkStall(); !checkAt.IsZero() && (deadline.IsZero() || checkAt.Before(deadline)) {
		deadline = checkAt
	}
	if !s.hasEvent.Load() && !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), s.signalEvent).Stop()
	}
	for s.checkAborted(); !s.hasEvent.Swap(false); s.checkAborted() {
		s.awaitWakeup()
	}
}

// signalEvent makes the current or next call of Await return.
func (s *streamTask) signalEvent() {
	if !s.hasEvent.Swap(true) {
		s.notify()
	}
}

// checkStall logs one warning if the task has waited for input for stallTimeout while another of its senders is
// blocked on it. It returns the time of the next check, or zero.
func (s *streamTask) checkStall() time.Time {
	s.inputMu.Lock()
	defer s.inputMu.Unlock()
	if s.fullQueueCount == 0 || s.hasWarned {
		return time.Time{}
	}
	if s.waitStart.IsZero() {
		s.waitStart = time.Now()
	}
	timeout := s.exec.streaming.stallTimeout()
	if checkAt := s.waitStart.Add(timeout); time.Now().Before(checkAt) {
		return checkAt
	}
	for _, q := range s.inputs {
		for i := range q.senderQueues {
			if in := &q.senderQueues[i]; q.isFull(in) && !s.hasWarned {
				s.hasWarned = true
				s.inputMu.Unlock()
				s.Logger().Warn("a sender is blocked because its reader waits for another edge, or for a round; "+
					"Select reads several edges at once, and rounds need the same number of values from every sender",
					"edge", q.route.edge.Name, "sender", in.sender, "waited", timeout)
				s.inputMu.Lock()
			}
		}
	}
	return time.Time{}
}
