package engine

import (
	"slices"

	"github.com/twister2go/twister2/comms"
)

// A workerGroup is the set of workers that take part in a collective. A worker's position is its index in workers.
type workerGroup struct {
	workers  []int         // ascending
	position int           // of this worker
	rounds   []comms.Round // this worker's butterfly schedule, in positions
}

func newWorkerGroup(workers []int, self int) workerGroup {
	position, _ := slices.BinarySearch(workers, self)
	return workerGroup{workers, position, comms.Butterfly(position, len(workers))}
}

// listIndexes returns the integers in [0, count).
func listIndexes(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// The tags of an exchange's messages.
const (
	stateTag         = iota // an encoded collectiveState
	segmentTag              // the inputs to one segment of a long vector
	segmentResultTag        // a reduced segment
	withheldTag             // a batch that a gatherState has withheld
	drainTag                // nothing; follows all other messages of the step
)

// An exchange is one worker's end of a collective. Its methods address workers by their position in the group.
type exchange struct {
	*workerGroup
	task    *task // runs the collective for this worker
	mailbox int   // index in collectives.mailboxes
	context uint64
	// received, unless nil, collects the buffers of the merged states, so that the caller can recycle them.
	received *[][]byte
}

// openEdgeExchange returns the exchange among all workers on the mailbox of an edge or of the stepSummary.
func (t *task) openEdgeExchange(mailbox int) exchange {
	return exchange{workerGroup: &t.exec.engine.allWorkers, task: t, mailbox: mailbox}
}

// queue adds a message to the link to peer, which the caller must flush.
func (c *exchange) queue(peer, tag int, body ...[]byte) {
	e := envelope{address: address{c.mailbox, noTask}, matchKey: matchKey{c.context, c.position, tag}}
	c.task.send(c.workers[peer], e.appendTo(make([]byte, 0, 64)), body...)
}

func (c *exchange) flush(peer int) { c.task.flushPeer(c.workers[peer]) }

func (c *exchange) post(peer, tag int, r *postedReceive, destination []byte) {
	c.task.post(&c.task.exec.collectives.mailboxes[c.mailbox], matchKey{c.context, peer, tag}, r, destination)
}

// receive blocks until the next message from peer has arrived, and returns its body, which is from Engine.bufferPool.
func (c *exchange) receive(peer, tag int) (body []byte) {
	r := &c.task.collectiveReceive
	c.post(peer, tag, r, nil)
	c.task.awaitFlag(&r.isDone)
	body, r.body = r.body, nil
	return body
}

// A collectiveState is merged across workers by allReduce. merge must be order-independent.
type collectiveState interface {
	// appendTo appends the state's encoding to buf. It attaches large values to message without copying them.
	appendTo(buf []byte, message *messageBuffer) []byte
	// merge decodes another worker's state from r and adds it to this one.
	merge(r *messageReader)
}

// maxPooledMessageBytes is the largest buffer capacity that Engine.messagePool retains.
const maxPooledMessageBytes = 512 << 10

// allReduce merges state across the group's workers with a butterfly exchange. Each of them must call it.
func (c *exchange) allReduce(state collectiveState) {
	if len(c.rounds) == 0 {
		return
	}
	pool := &c.task.exec.engine.messagePool
	message := pool.Get().(*messageBuffer)
	for _, round := range c.rounds {
		if round.To != nil {
			buf := state.appendTo(message.bytes[:0], message)
			if len(message.parts) == 0 && cap(buf) <= maxPooledMessageBytes {
				message.bytes = buf
			}
			message.attach(buf)
		}
		for _, peer := range round.To {
			c.queue(peer, stateTag, message.parts...)
			c.flush(peer)
		}
		message.parts = clearSlice(message.parts)
		if message.reader.rest = c.receive(round.From, stateTag); c.received != nil {
			*c.received = append(*c.received, message.reader.rest)
		}
		state.merge(&message.reader)
	}
	message.reader.rest = nil
	pool.Put(message)
}
