package grid

import (
	"fmt"

	"github.com/twister2go/twister2/taskgraph"
)

// The package's messages have tags from firstTag on, so that they do not match a user's.
const (
	firstTag          = 1 << 30
	redistributionTag = firstTag
	firstHaloTag      = firstTag + 1
)

// A message is a region of a block that is sent to, or received from, the rank peer.
type message struct {
	peer, tag int
	regionGeometry
}

// messageBuffers holds the packed form of regions that are not contiguous, and the receives in progress.
type messageBuffers struct {
	outgoing, incoming []byte
	requests           []taskgraph.Request
}

// checkCommunicator panics unless b is the block of the task's rank, and comm has a rank for every block.
func (b *block) checkCommunicator(comm *taskgraph.Communicator) {
	if comm.Rank() != b.rank || comm.Size() < b.layout.blockCount() {
		panic(fmt.Errorf("grid: rank %d of a communicator with %d ranks was given block %d of %d, but needs the block of its rank and a rank for every block",
			comm.Rank(), comm.Size(), b.rank, b.layout.blockCount()))
	}
}

// startReceives posts the receives of messages into b. finishReceives must follow.
func (b *block) startReceives(comm *taskgraph.Communicator, messages []message) {
	buffers, bufferSize := &b.cache.value.buffers, 0
	for i := range messages {
		if !messages[i].isContiguous() {
			bufferSize += messages[i].size()
		}
	}
	memory, free := viewWords[byte](b.words), resize(&buffers.incoming, bufferSize)
	buffers.requests = buffers.requests[:0]
	for i := range messages {
		m := &messages[i]
		target := memory[m.start:]
		if !m.isContiguous() {
			target, free = free, free[m.size():]
		}
		buffers.requests = append(buffers.requests, comm.StartRecv(m.peer, m.tag, target[:m.size()]))
	}
}

// finishReceives waits for the messages that were passed to startReceives, and unpacks them.
func (b *block) finishReceives(messages []message) {
	buffers := &b.cache.value.buffers
	packed := buffers.incoming
	for i := range messages {
		buffers.requests[i].Wait()
		if m := &messages[i]; !m.isContiguous() {
			m.in(viewWords[byte](b.words)).unpack(packed)
			packed = packed[m.size():]
		}
	}
	clear(buffers.requests) // They refer to the task.
}

// send sends regions of b, which it packs in buffers if necessary.
func (b *block) send(comm *taskgraph.Communicator, messages []message, buffers *messageBuffers) {
	for i := range messages {
		m := &messages[i]
		comm.Send(m.peer, m.tag, m.in(viewWords[byte](b.words)).pack(&buffers.outgoing))
	}
}
