package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/twister2go/twister2/internal/sys"
)

// An end mark tells a peer which of this worker's senders on an edge have ended. The final one follows the last
// sender. Intermediate ones, at least endMarkIntervalBytes of output apart, let ordered readers advance to the next
// sender earlier.
const endMarkIntervalBytes = 256 << 10

// edgeState is the state of an edge in one execution.
type edgeState struct {
	*edgeLayout
	self       int
	localEnded []atomic.Bool // by sender index; set only for local senders

	// mu guards the next three fields, and those of transfer that say so. It is not taken for each batch.
	mu             sys.ShortMutex
	firstOpenLocal int // the index in localSenders of the first that has not ended
	openLocalCount int
	senderWaiter   *task // the collective or relay unit, while it waits for the local senders to end

	transfer   transferState  // of a point-to-point edge
	collective collectiveEdge // of any other edge
}

// prepare initializes a new or reset edgeState.
func (edge *edgeState) prepare(x *execution) {
	edge.openLocalCount = len(edge.localSenders)
	edge.collective.prepare(x, edge.edgeLayout)
}

// reset clears the state of a finished execution, and keeps the memory of its slices.
func (edge *edgeState) reset() {
	clear(edge.localEnded)
	clear(edge.transfer.peers)
	*edge = edgeState{
		edgeLayout: edge.edgeLayout, self: edge.self, localEnded: edge.localEnded,
		transfer: transferState{peers: edge.transfer.peers, blocked: edge.transfer.blocked[:0]},
	}
}

// transferState is the state that only a point-to-point edge has.
type transferState struct {
	peers             []peerState // by worker; nil if the edge connects this worker to no other
	bytesSinceEndMark atomic.Int64
	firstOpenSender   atomic.Int64   // all senders with lower indexes, on any worker, have ended; written under mu
	blocked           blockedInboxes // guarded by mu
	relayed           relayState     // guarded by mu
}

// peerState tracks the traffic of one edge between this worker and one peer.
type peerState struct {
	sentBatches     atomic.Int64
	receivedBatches int          // accessed only by Receive
	endedBelow      atomic.Int64 // the peer's senders with lower indexes have ended
}

func (edge *edgeState) hasEnded(sender int) bool {
	if owner := edge.owners[sender]; owner != edge.self {
		return int64(sender) < edge.transfer.peers[owner].endedBelow.Load()
	}
	return edge.localEnded[sender].Load()
}

// endSender records that a local sender has ended, and wakes the units that wait for it. If an end mark is due, it
// queues one for each of edge.targets and returns true.
func (t *task) endSender(edge *edgeState, sender int) bool {
	edge.mu.Lock()
	edge.localEnded[sender].Store(true)
	edge.openLocalCount--
	previousFirstOpen := edge.firstOpenLocal
	for edge.firstOpenLocal < len(edge.localSenders) && edge.localEnded[edge.localSenders[edge.firstOpenLocal]].Load() {
		edge.firstOpenLocal++
	}
	endedBelow, sendsEndMark := len(edge.owners), edge.openLocalCount == 0
	if sendsEndMark {
		if edge.senderWaiter != nil {
			edge.senderWaiter.notify()
		}
		sendsEndMark = edge.relay == nil
	} else {
		endedBelow = edge.localSenders[edge.firstOpenLocal]
		sendsEndMark = edge.firstOpenLocal > previousFirstOpen && len(edge.transfer.relayed.messages) == 0 &&
			edge.transfer.bytesSinceEndMark.Load() >= endMarkIntervalBytes
	}
	edge.mu.Unlock()
	t.exec.wakeReaders(edge, sender)
	if sendsEndMark {
		edge.transfer.bytesSinceEndMark.Store(0)
		for _, peer := range edge.targets {
			t.send(peer, edge.appendEndMark(make([]byte, 0, 32), peer, endedBelow))
		}
	}
	return sendsEndMark
}

// appendEndMark appends the message that tells peer that the local senders below endedBelow have ended.
func (edge *edgeState) appendEndMark(head []byte, peer, endedBelow int) []byte {
	return appendInts(head, kindEndMark, edge.id, endedBelow, int(edge.transfer.peers[peer].sentBatches.Load()))
}

// awaitLocalSenders blocks until all local senders of the edge have ended.
func (t *task) awaitLocalSenders(edge *edgeState) {
	for {
		t.checkAborted()
		edge.mu.Lock()
		openCount := edge.openLocalCount
		edge.senderWaiter = t
		if edge.mu.Unlock(); openCount == 0 {
			return
		}
		t.awaitWakeup()
	}
}

// receiveEndMark handles an end mark from worker from. On the final mark it verifies that all sent batches have
// arrived.
func (x *execution) receiveEndMark(from int, edge *edgeState, endedBelow, sent int) {
	peer, isFinal := &edge.transfer.peers[from], endedBelow == len(edge.owners)
	if isFinal && sent != peer.receivedBatches {
		x.fail(x.newTaskError(nil, fmt.Errorf("edge %q: worker %d sent %d batches, but %d arrived", edge.Name, from, sent, peer.receivedBatches)))
		return
	}
	if previous := int(peer.endedBelow.Load()); endedBelow > previous {
		peer.endedBelow.Store(int64(endedBelow))
		x.wakeReaders(edge, edge.inboundSenders(from, previous, endedBelow)...)
	}
	if isFinal && x.buffers.pendingEndMarks.Add(-1) == 0 && x.scheduler.unfinishedCount.Load() == 0 {
		x.scheduler.main.notify()
	}
}
