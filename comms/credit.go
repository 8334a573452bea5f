package comms

// Core NATS drops messages to a slow consumer, and a receiver's memory is limited, so a sender has at most Mesh.window
// unacknowledged bytes. Every frame carries an acknowledgement for the opposite direction of its link, so a separate
// frameCredit is needed only during a long one-way transfer.
//
// A frame uses at most half a window, and an incomplete message holds at most a quarter. The
// sender therefore cannot stall while less than the last quarter is released but unannounced.

const (
	minWindow = 1 << 10
	maxWindow = 64 << 20
)

// A Receipt holds the credit that one message has used. The zero Receipt holds none.
type Receipt struct {
	link  *link
	bytes int
}

// Release returns the credit to the sender. It never blocks. Call it once.
func (r Receipt) Release() {
	if l := r.link; l != nil && l.isAckDue(l.releasedBytes.Add(uint64(r.bytes))) {
		l.requestControlFrame()
	}
}

// isAckDue reports whether a quarter of the peer's window is unannounced, given a recent value of l.releasedBytes.
func (l *link) isAckDue(releasedBytes uint64) bool {
	return releasedBytes >= l.announcedBytes.Load()+max(l.peerWindow.Load(), minWindow)/4
}

// handleAck applies the flow-control fields of a frame from the peer.
func (l *link) handleAck(h header) {
	if l.peerWindow.Load() != uint64(h.window) {
		l.peerWindow.Store(uint64(h.window))
	}
	if l.ackedBytes.Swap(h.ackedBytes) != h.ackedBytes {
		select {
		case l.acked <- struct{}{}:
		default:
		}
	}
}

// acquireCredit blocks until the window has space for a payload of the given size. It returns false if the Mesh fails first.
func (s *sender) acquireCredit(bytes uint64) bool {
	for s.sentBytes+bytes > s.ackedBytes.Load()+s.mesh.window {
		if s.mesh.drain() { // The acknowledgement may be waiting in a socket.
			continue
		}
		s.pause()
		s.mesh.StopPolling()
		select {
		case <-s.acked:
		case <-s.mesh.failed:
			return false
		}
	}
	s.sentBytes += bytes
	return true
}
