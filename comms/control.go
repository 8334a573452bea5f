package comms

// Control frames have no payload, and so need no credit. A handler may request one on the goroutine that is
// in the middle of sending on the same link, so they are sent by a goroutine of their own.

// Abort calls Aborted on every peer's handler for step. It needs no credit, and never blocks.
func (m *Mesh) Abort(step Step) {
	for peer := range m.links {
		if peer != m.config.Self {
			l := m.getLink(peer)
			l.pendingAbort.Store(&step)
			l.requestControlFrame()
		}
	}
}

func (l *link) requestControlFrame() {
	if l.isQueued.CompareAndSwap(false, true) {
		l.mesh.controlBacklog.Add(1)
		l.mesh.controlQueue <- l
	}
}

// sendControlFrames sends the frames that requestControlFrame requests, until the Mesh fails.
func (m *Mesh) sendControlFrames() {
	for {
		select {
		case l := <-m.controlQueue:
			m.controlBacklog.Add(-1)
			l.frameMu.Lock()
			l.isQueued.Store(false)
			if l.transmitPendingAbort(); l.isAckDue(l.releasedBytes.Load()) {
				l.transmit(header{kind: frameCredit}, l.controlFrame[:], nil)
			}
			l.frameMu.Unlock()
		case <-m.failed:
			return
		}
	}
}

// transmitPendingAbort sends the frameAbort that Abort has requested, if any. The caller holds frameMu.
func (l *link) transmitPendingAbort() {
	if l.pendingAbort.Load() != nil {
		l.transmit(header{kind: frameAbort, step: *l.pendingAbort.Swap(nil)}, l.controlFrame[:], nil)
	}
}
