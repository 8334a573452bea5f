package comms

import (
	"sync"
	"sync/atomic"
)

// minUncopiedSize is the length from which part of a body is passed to the transport as it is. Copying a shorter
// one into the frame buffer costs less than the system call that it may then share with later messages.
const minUncopiedSize = 65 << 10

// A link is one worker's end of the connection to one peer.
type link struct {
	mesh *Mesh
	peer int

	messageMu sync.Mutex // held while sending one message, including waits for credit; guards the next three fields
	nextFrame []byte     // space for a header, followed by the payload so far
	step      Step       // of nextFrame
	sentBytes uint64     // total payload bytes sent

	frameMu      sync.Mutex       // held while transmitting frames
	controlFrame [headerSize]byte // guarded by frameMu
	frameCount   atomic.Uint64    // of sent frames

	ackedBytes atomic.Uint64 // the part of sentBytes that the peer has released
	acked      chan struct{} // signalled when ackedBytes increases

	peerWindow     atomic.Uint64        // the peer's Mesh.window
	releasedBytes  atomic.Uint64        // total payload bytes received and released here
	announcedBytes atomic.Uint64        // the part of releasedBytes that has been reported to the peer
	pendingAbort   atomic.Pointer[Step] // the step of a frameAbort that has not been sent
	isQueued       atomic.Bool          // the link is in Mesh.controlQueue

	inbound inbound
}

func newLink(m *Mesh, peer int) *link {
	l := &link{mesh: m, peer: peer, nextFrame: make([]byte, headerSize), acked: make(chan struct{}, 1)}
	l.inbound.link, l.inbound.messages.link = l, l
	l.inbound.phase = initialPhase
	return l
}

// Send queues a message: a head of at most 255 bytes, and the concatenation of body. The caller may reuse them once the
// call returns. Small messages share a frame, which is sent when it is full or on Flush.
//
// During a long transfer, Send delivers incoming messages as Poll does, so the caller must hold no lock that a Handler takes.
func (m *Mesh) Send(w Waiter, step Step, peer int, head []byte, body ...[]byte) error {
	if len(head) > maxHeadSize {
		panic("comms: the head of a message exceeds 255 bytes")
	}
	bodyLength := 0
	for _, part := range body {
		bodyLength += len(part)
	}
	lengths := encodeLengths(len(head), bodyLength)
	s := m.getLink(peer).acquire(w, step)
	s.copyPart(lengths[:])
	s.copyPart(head)
	for _, part := range body {
		s.queuePart(part)
	}
	return s.release()
}

// Flush sends the messages that are queued for peer. It may deliver incoming messages, as Send does.
func (m *Mesh) Flush(w Waiter, step Step, peer int) error {
	s := m.getLink(peer).acquire(w, step)
	s.flushFrame(nil)
	return s.release()
}

// acquire locks the link for sending messages of step. The caller must call release on the result.
func (l *link) acquire(w Waiter, step Step) sender {
	s := sender{link: l, waiter: w}
	if !l.messageMu.TryLock() {
		s.pause()
		l.messageMu.Lock()
	}
	if l.step != step { // Discard what a failed step has left unsent.
		l.step, l.nextFrame = step, l.nextFrame[:headerSize]
	}
	return s
}

func (s *sender) release() error {
	s.messageMu.Unlock()
	if s.paused {
		s.waiter.Resume()
	}
	return s.mesh.Err()
}

// A sender is a locked link, for the duration of one Send or Flush. Errors fail the Mesh, and release returns them.
type sender struct {
	*link
	waiter Waiter
	paused bool
}

func (s *sender) pause() {
	if !s.paused {
		s.paused = true
		s.waiter.Pause()
	}
}

// countFreeBytes returns the payload that nextFrame can still take.
func (s *sender) countFreeBytes() int { return headerSize + s.mesh.maxPayload - len(s.nextFrame) }

// queuePart adds part of a body to the link's frames. It copies only pieces that are shorter than minUncopiedSize.
func (s *sender) queuePart(part []byte) {
	for len(part) > 0 {
		n := min(len(part), s.countFreeBytes())
		if n >= minUncopiedSize {
			s.flushFrame(part[:n])
		} else {
			s.copyPart(part[:n])
		}
		part = part[n:]
	}
}

// copyPart appends part to nextFrame, and sends each frame that it fills.
func (s *sender) copyPart(part []byte) {
	for len(part) > 0 {
		n := min(len(part), s.countFreeBytes())
		if s.nextFrame, part = append(s.nextFrame, part[:n]...), part[n:]; s.countFreeBytes() == 0 {
			s.flushFrame(nil)
		}
	}
}

// flushFrame sends nextFrame, followed by suffix, as one frame.
func (s *sender) flushFrame(suffix []byte) {
	prefix := s.nextFrame
	s.nextFrame = s.nextFrame[:headerSize]
	length := len(prefix) - headerSize + len(suffix)
	if length == 0 || !s.acquireCredit(uint64(length)) {
		return
	}
	s.frameMu.Lock()
	s.transmitPendingAbort() // It must not be overtaken by messages that were sent after Mesh.Abort.
	s.transmit(header{kind: frameData, step: s.step, length: uint32(length)}, prefix, suffix)
	s.frameMu.Unlock()
	if length == s.mesh.maxPayload && length >= minUncopiedSize {
		s.mesh.receiveBetweenFrames()
	}
}

// receiveBetweenFrames reads what has arrived during a long transfer. In an exchange
// that keeps the kernel's buffers short enough to stay in the processor's cache.
func (m *Mesh) receiveBetweenFrames() {
	const maxReads = 32 // With TLS, one read takes only a record or two.
	for range maxReads {
		if !m.drain() {
			return
		}
	}
}

// transmit completes h, encodes it at the start of prefix, and sends the frame. The caller holds frameMu.
func (l *link) transmit(h header, prefix, suffix []byte) {
	m := l.mesh
	if m.Err() != nil {
		return
	}
	h.from, h.window = uint32(m.config.Self), uint32(m.window)
	h.sequence, h.ackedBytes = l.frameCount.Add(1), l.releasedBytes.Load()
	l.announcedBytes.Store(h.ackedBytes)
	h.encodeInto(prefix)
	if err := m.config.Transport.Send(l.peer, prefix, suffix); err != nil {
		m.failLink(l.peer, err)
	}
}
