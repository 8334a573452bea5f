package comms

import (
	"fmt"
	"sync"
	"sync/atomic"
)

const errMalformedFrame protocolError = "Malformed Frame"

// An inbound is the receiving half of a link. It decodes the peer's frames from pieces of any size, and decides for
// each piece whether it is delivered, queued or dropped. A step may therefore start or end in the middle of a frame.
type inbound struct {
	link *link

	frameCount atomic.Uint64
	lockCount  atomic.Uint64 // incremented by lock and unlock, so odd during a delivery
	observed   atomic.Uint64 // lockCount at the previous call of isStalled

	mu         sync.Mutex // held while a handler runs or its memory is written; guards the fields below
	isActive   bool       // this inbound is in Mesh.activeInbounds
	nextActive *inbound
	phase      phase // the Mesh's, as of the last call of lock
	step       Step  // of phase, if that is within a step

	headerBuffer [headerSize]byte
	headerLength int    // the filled part of headerBuffer
	frame        header // of the current frame
	payloadLeft  int    // the bytes of frame that have not arrived

	messages messageDecoder
	early    *earlyQueue // nil if empty
}

// lock acquires mu, and applies any call of Mesh.Enter or Mesh.Leave since the previous call.
func (in *inbound) lock() {
	in.mu.Lock()
	in.lockCount.Add(1)
	// This precedes the load of the phase, so that Mesh.setPhase finds every inbound that has seen the old one.
	in.activate()
	in.updatePhase()
}

func (in *inbound) unlock() {
	in.lockCount.Add(1)
	in.mu.Unlock()
}

// isStalled reports whether one delivery has been in progress since the previous call.
func (in *inbound) isStalled() bool {
	count := in.lockCount.Load()
	return in.observed.Swap(count) == count && count%2 == 1
}

// activate pushes the inbound onto Mesh.activeInbounds, unless it is there already.
func (in *inbound) activate() {
	for list := &in.link.mesh.activeInbounds; !in.isActive; {
		in.nextActive = list.Load()
		in.isActive = list.CompareAndSwap(in.nextActive, in)
	}
}

// deactivate applies a new phase to an inbound that Mesh.setPhase has taken from activeInbounds, and returns its successor there.
func (in *inbound) deactivate() (next *inbound) {
	in.lock()
	defer in.unlock()
	next, in.isActive = in.nextActive, false
	if in.messages.handler != nil || in.early != nil { // The next phase concerns it too.
		in.activate()
	}
	return next
}

func (in *inbound) updatePhase() {
	m := in.link.mesh
	current := phase(m.phase.Load())
	if current == in.phase {
		return
	}
	if in.phase = current; current.isWithinStep() {
		in.step = m.step
		in.messages.reset(m.handler)
	} else {
		in.messages.reset(nil)
	}
	in.replayEarlyFrames()
}

func (in *inbound) isPast(step Step) bool    { return phaseWithin(step) < in.phase }
func (in *inbound) isCurrent(step Step) bool { return in.phase.isWithinStep() && step == in.step }

// replayEarlyFrames delivers or drops the queued frames that are no longer early.
func (in *inbound) replayEarlyFrames() {
	q := in.early
	if q == nil {
		return
	}
	for ; len(q.segments) > 0; q.removeFirst() {
		switch segment := q.segments[0]; {
		case in.isPast(segment.step):
			Receipt{in.link, segment.length}.Release()
		case in.isCurrent(segment.step):
			if segment.isAborted {
				in.messages.handler.Aborted()
			}
			in.messages.consume(q.payloads[:segment.length])
		default:
			return
		}
	}
	in.early = nil
	earlyQueuePool.Put(q)
}

func (in *inbound) getEarlyQueue() *earlyQueue {
	if in.early == nil {
		in.early = earlyQueuePool.Get().(*earlyQueue)
	}
	return in.early
}

// consume decodes the next bytes of the peer's frames from data.
func (in *inbound) consume(data []byte) error {
	in.lock()
	defer in.unlock()
	for len(data) > 0 && in.link.mesh.Err() == nil {
		n := min(len(data), in.payloadLeft)
		if destination := in.getDestination(); destination != nil {
			n = copy(destination, data)
		}
		if err := in.advance(n); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// fill calls read with the memory in which the next bytes belong, at most limit of them, and decodes the
// number of bytes that it returns. The memory is empty if the next bytes are to be dropped.
func (in *inbound) fill(limit int, read func(destination []byte) int) error {
	in.lock()
	defer in.unlock()
	var destination []byte
	if in.link.mesh.Err() == nil {
		destination = in.getDestination()
	}
	if n := read(destination[:min(limit, len(destination))]); n > 0 {
		return in.advance(n)
	}
	return nil
}

// getDestination returns the memory in which the next bytes belong, or nil if they are to be dropped.
func (in *inbound) getDestination() []byte {
	switch step := in.frame.step; {
	case in.payloadLeft == 0:
		return in.headerBuffer[in.headerLength:]
	case in.isCurrent(step):
		return in.messages.unfilled[:min(in.payloadLeft, len(in.messages.unfilled))]
	case in.isPast(step):
		return nil
	default:
		return in.getEarlyQueue().reserve(in.payloadLeft, int(in.frame.window))
	}
}

// advance records that byteCount bytes have been written to the result of getDestination, or dropped.
func (in *inbound) advance(byteCount int) error {
	if in.payloadLeft == 0 {
		if in.headerLength += byteCount; in.headerLength < headerSize {
			return nil
		}
		in.headerLength = 0
		return in.startFrame(parseHeader(in.headerBuffer[:]))
	}
	in.payloadLeft -= byteCount
	switch step := in.frame.step; {
	case in.isCurrent(step):
		in.messages.advance(byteCount)
	case in.isPast(step):
		Receipt{in.link, byteCount}.Release()
	default:
		in.early.commit(step, byteCount)
	}
	return nil
}

func (in *inbound) startFrame(h header) error {
	if err := in.validateHeader(h); err != nil {
		return err
	}
	in.frameCount.Add(1)
	in.frame, in.payloadLeft = h, int(h.length)
	in.link.handleAck(h)
	switch {
	case h.kind != frameAbort || in.isPast(h.step):
	case in.isCurrent(h.step):
		in.messages.handler.Aborted()
	default:
		in.getEarlyQueue().getLastSegment(h.step).isAborted = true
	}
	return nil
}

func (in *inbound) validateHeader(h header) error {
	heldBytes := int(h.length)
	if in.early != nil {
		heldBytes += len(in.early.payloads)
	}
	switch expected := in.frameCount.Load() + 1; {
	case int(h.from) != in.link.peer:
		return fmt.Errorf("%w: its sender is worker %d", errMalformedFrame, h.from)
	case h.kind > frameAbort || h.kind != frameData && h.length > 0 || h.length > maxFramePayload:
		return fmt.Errorf("%w: kind %d with a payload of %d bytes", errMalformedFrame, h.kind, h.length)
	case h.window > maxWindow || heldBytes > int(h.window):
		return fmt.Errorf("%w: %d unacknowledged bytes in a window of %d", errMalformedFrame, heldBytes, h.window)
	case h.sequence != expected:
		return fmt.Errorf("frame %d arrived when frame %d was expected", h.sequence, expected)
	}
	return nil
}
