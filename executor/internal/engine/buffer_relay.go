package engine

import (
	"slices"

	"github.com/twister2go/twister2/internal/ir"
)

// The reader of a gather would receive a message from every worker. With more than maxDirectGatherWorkers workers,
// those that have written at most maxRelayedBytes pass their messages up a binomial tree instead. The others send
// their own messages directly, but still forward those of their children.
const (
	maxDirectGatherWorkers = 16
	maxRelayedBytes        = 4 << 10
)

// A relay is a worker's position in the binomial tree. Its fields are worker indexes.
type relay struct {
	children []int
	parent   int
	reader   int // the root, which runs the reading task and has no relay
}

// newRelay returns the relay of worker self, or nil if the edge is not relayed or self has no part in it.
func newRelay(edge *edgeLayout, self int) *relay {
	if edge.Kind != ir.Gather || edge.isStreaming || len(edge.routes) != 1 || len(edge.routes[0].reader.owners) != 1 {
		return nil
	}
	reader := edge.routes[0].reader.owners[0]
	// With the reader at rank 0, the tree mostly uses links that the butterfly of finishStep needs anyway.
	others := slices.DeleteFunc(slices.Clone(edge.senderWorkers), func(worker int) bool { return worker == reader })
	members := append([]int{reader}, others...)
	rank := slices.Index(members, self)
	if len(members) <= maxDirectGatherWorkers || rank <= 0 {
		return nil
	}
	r := &relay{parent: members[rank&(rank-1)], reader: reader}
	for step := 1; step < rank&-rank && rank+step < len(members); step *= 2 {
		r.children = append(r.children, members[rank+step])
	}
	return r
}

// relayState holds the messages that a relay's local tasks have written.
type relayState struct {
	messages []relayedMessage
	bytes    int
}

// exceedsLimit reports whether the local output is too large to be relayed.
func (s *relayState) exceedsLimit() bool { return s.bytes > maxRelayedBytes }

type relayedMessage struct {
	sender     int
	head, body []byte
}

// queueForRelay queues a batch message for runRelay and returns true. Once the limit is exceeded, it sends the queued
// messages of sender, to preserve their order, and returns false: the caller must then send the message directly.
func (t *task) queueForRelay(edge *edgeState, sender int, header []byte, body [][]byte) bool {
	s := &edge.transfer.relayed
	edge.mu.Lock()
	if s.bytes += len(header) + sumLengths(body); !s.exceedsLimit() {
		s.messages = append(s.messages, relayedMessage{sender, slices.Clone(header), slices.Concat(body...)})
		edge.mu.Unlock()
		return true
	}
	var earlier []relayedMessage
	s.messages = slices.DeleteFunc(s.messages, func(m relayedMessage) bool {
		if m.sender == sender {
			earlier = append(earlier, m)
		}
		return m.sender == sender
	})
	edge.mu.Unlock()
	for _, m := range earlier {
		t.send(edge.relay.reader, m.head, m.body)
	}
	return false
}

// runRelay is the body of a relay unit. Once the local senders have ended, it sends their queued messages and the end
// mark, and forwards the bundles of its children.
func (t *task) runRelay() error {
	edge := &t.exec.edges[t.edge.id]
	t.awaitLocalSenders(edge)
	r, s := edge.relay, &edge.transfer.relayed
	var bundle []byte
	for _, m := range append(s.messages, relayedMessage{head: edge.appendEndMark(nil, r.reader, len(edge.owners))}) {
		if s.exceedsLimit() {
			t.send(r.reader, m.head, m.body)
		} else {
			bundle = appendBytes(appendBytes(appendInts(bundle, edge.self), m.head), m.body)
		}
	}
	if s.exceedsLimit() {
		t.flushPeer(r.reader)
	}
	c := t.openEdgeExchange(edge.id)
	for _, child := range r.children {
		bundle = append(bundle, c.receive(child, stateTag)...)
	}
	if r.parent != r.reader {
		c.queue(r.parent, stateTag, bundle)
		c.flush(r.parent)
	} else if bundle != nil {
		t.send(r.reader, []byte{kindBundle}, bundle)
		t.flushPeer(r.reader)
	}
	return nil
}
