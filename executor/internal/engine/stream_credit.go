package engine

import (
	"sync"
	"sync/atomic"

	"github.com/twister2go/twister2/internal/ir"
)

// This file implements credit-based flow control for streaming graphs, which never spill. A sender blocks while it
// has more than a window of unacknowledged bytes on any channel. The credit of a comms link cannot serve this
// purpose: all edges share it, so a blocked reader could block the sender that it waits for.

// The senders to one task on one edge divide totalWindowBytes equally, within [minWindow, maxWindow] each.
const (
	totalWindowBytes = 2 << 20
	minWindow        = 4 << 10
	maxWindow        = 1 << 20
)

// unlimitedCredit is the byte count that a reader acknowledges when it closes its input, so that the sender never
// blocks on it again.
const unlimitedCredit = 1 << 62

// A channel identifies the connection from one sending task to one receiving task.
type channel struct{ route, sender, receiver int }

// creditState is the flow-control state of a streamTask as a sender.
type creditState struct {
	creditMu        sync.Mutex
	unackedBytes    map[channel]int
	blockedChannels atomic.Int64 // channels that exceed their window; written under creditMu
}

// windowBytes returns the window of each channel of the route. It depends only on the graph, so both ends agree.
func (r *route) windowBytes() int {
	senders := len(r.edge.owners)
	if r.edge.Peers != nil {
		senders = len(r.edge.Writers)
	}
	return min(max(totalWindowBytes/max(1, senders), minWindow), maxWindow)
}

// receiverRange returns the tasks [first, end) that get a batch addressed to receiver.
func (r *route) receiverRange(receiver int) (first, end int) {
	if r.edge.isMulticast() {
		return 0, len(r.reader.owners)
	}
	return receiver, receiver + 1
}

// creditCost returns the bytes that batch counts against a window. It is 0 for a watermark-only message (batch.Count
// == 0), which overwrites the previous one in the receiver's queue.
func creditCost(batch ir.Batch) int {
	if batch.Count == 0 {
		return 0
	}
	return len(batch.Bytes) + batchOverhead
}

// addUnacked adds bytes, which is negative for an acknowledgement, to the unacknowledged count of c. It wakes the task
// if it has no blocked channel left.
func (s *streamTask) addUnacked(c channel, bytes int) {
	s.creditMu.Lock()
	defer s.creditMu.Unlock()
	if s.unackedBytes == nil {
		s.unackedBytes = make(map[channel]int)
	}
	window, before := s.exec.Layout.routes[c.route].windowBytes(), s.unackedBytes[c]
	s.unackedBytes[c] = before + bytes
	switch wasBlocked, isBlocked := before > window, before+bytes > window; {
	case isBlocked && !wasBlocked:
		s.blockedChannels.Add(1)
	case wasBlocked && !isBlocked && s.blockedChannels.Add(-1) == 0:
		s.notify()
	}
}

// applyAck acknowledges bytes to the sender of c, which is on this worker.
func (s *streamExecution) applyAck(c channel, bytes int) {
	s.writers[s.exec.Layout.routes[c.route].edge.id][c.sender].addUnacked(c, -bytes)
}

// ack acknowledges bytes to the sender of c, on this worker or another. The caller must not hold an inputMu.
func (s *streamExecution) ack(c channel, bytes int) {
	x := s.exec
	if peer := x.Layout.routes[c.route].edge.owners[c.sender]; peer != x.engine.config.Self {
		s.send(peer, appendInts(make([]byte, 0, 48), kindAck, c.route, c.sender, c.receiver, bytes), nil)
		s.flushPeer(peer)
		return
	}
	s.applyAck(c, bytes)
}
