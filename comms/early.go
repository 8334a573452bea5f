package comms

import (
	"slices"
	"sync"
)

// An earlyQueue holds the frames that one link has received for steps that this worker has not entered.
// The link's credit bounds its size.
type earlyQueue struct {
	payloads []byte // concatenated
	segments []earlySegment
}

// An earlySegment describes consecutive frames of one step.
type earlySegment struct {
	step      Step
	length    int // of their payloads
	isAborted bool
}

var earlyQueuePool = sync.Pool{New: func() any { return new(earlyQueue) }}

// getLastSegment returns the segment to which a frame of step belongs.
func (q *earlyQueue) getLastSegment(step Step) *earlySegment {
	if n := len(q.segments); n == 0 || q.segments[n-1].step != step {
		q.segments = append(q.segments, earlySegment{step: step})
	}
	return &q.segments[len(q.segments)-1]
}

// reserve returns the memory for the next length bytes of payload. The capacity doubles until it reaches window.
func (q *earlyQueue) reserve(length, window int) []byte {
	used := len(q.payloads)
	if used+length > cap(q.payloads) {
		q.payloads = slices.Grow(q.payloads, max(length, min(used, window-used)))
	}
	return q.payloads[used : used+length]
}

// commit appends the first length bytes of the result of reserve to the payloads of step.
func (q *earlyQueue) commit(step Step, length int) {
	q.payloads = q.payloads[:len(q.payloads)+length]
	q.getLastSegment(step).length += length
}

// removeFirst removes the oldest segment.
func (q *earlyQueue) removeFirst() {
	q.payloads = q.payloads[:copy(q.payloads, q.payloads[q.segments[0].length:])]
	q.segments = slices.Delete(q.segments, 0, 1)
}
