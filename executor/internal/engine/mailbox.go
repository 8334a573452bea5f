package engine

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/twister2go/twister2/internal/sys/huge"
)

// A mailbox matches messages with the receives that are posted for them. Collective edges, the stepSummary and
// communicators all exchange their messages through mailboxes. It is safe for concurrent use.
type mailbox struct {
	mu     sync.Mutex
	queues map[matchKey]*matchQueue
	// exec is set in a task's mailbox, whose backlogs are charged to the memory budget.
	exec           *execution
	unchargedBytes int
}

// maxIdleQueues is the number of queues above which a mailbox deletes those that become empty.
const maxIdleQueues = 256

// A matchKey identifies an ordered sequence of messages from one sender to one mailbox.
type matchKey struct {
	context     uint64 // identifies a communicator; 0 for an edge
	source, tag int
}

// An address identifies a mailbox on the receiving worker.
type address struct {
	id   int // the ID of the task's vertex, or else an index in collectives.mailboxes
	task int // the task's index, or noTask
}

const noTask = -1

func (x *execution) findMailbox(a address) *mailbox {
	if a.task == noTask {
		return &x.collectives.mailboxes[a.id]
	}
	return &x.findNetwork(a.id).endpoints[x.Layout.vertices[a.id].localIndexes[a.task]].mailbox
}

// An envelope holds everything about a mailbox message but its body.
type envelope struct {
	address
	matchKey
	count  int    // of the values in the body
	typeID uint64 // of those values
}

func (e *envelope) appendTo(head []byte) []byte {
	return appendInts(head, kindMailbox, e.id, e.task+1, int(e.context), e.source, e.tag+1, e.count, int(e.typeID))
}

func readEnvelope(r *messageReader) envelope {
	return envelope{
		address{r.readInt(), r.readInt() - 1}, matchKey{uint64(r.readInt()), r.readInt(), r.readInt() - 1},
		r.readInt(), uint64(r.readInt()),
	}
}

// A mailboxMessage is a message that has arrived.
type mailboxMessage struct {
	count  int
	typeID uint64
	body   []byte // from Engine.bufferPool, unless it is a prefix of the receive's destination
}

// A matchQueue holds the messages of one matchKey that await a receive, or else the receives that await a message.
type matchQueue struct {
	backlog                 backlog
	firstPosted, lastPosted *postedReceive
}

// A postedReceive is a request for the next message of a matchKey.
type postedReceive struct {
	waiter *task
	// destination, if long enough, receives a body that arrives after the receive is posted.
	destination []byte
	next        *postedReceive

	mailboxMessage
	isInPlace bool // body is a prefix of destination
	isDone    atomic.Bool
}

// findQueue returns the queue of key, which it creates if necessary. The caller holds m.mu.
func (m *mailbox) findQueue(key matchKey) *matchQueue {
	q := m.queues[key]
	if q == nil {
		if m.queues == nil {
			m.queues = make(map[matchKey]*matchQueue)
		}
		q = new(matchQueue)
		m.queues[key] = q
	}
	return q
}

// deleteIfIdle bounds the memory of a mailbox whose keys keep changing. The caller holds m.mu.
func (m *mailbox) deleteIfIdle(key matchKey, q *matchQueue) {
	if len(m.queues) > maxIdleQueues && q.firstPosted == nil && q.backlog.isEmpty() {
		delete(m.queues, key)
	}
}

// takeReceive removes and returns the oldest receive of key, or nil. The caller holds m.mu.
func (m *mailbox) takeReceive(key matchKey, q *matchQueue) *postedReceive {
	r := q.firstPosted
	if r != nil {
		q.firstPosted, r.next = r.next, nil
		m.deleteIfIdle(key, q)
	}
	return r
}

// allocate returns the memory for the body of the next message of key, and its receive if one is posted. The caller
// fills the body and calls deliver.
func (m *mailbox) allocate(pool *bufferPool, key matchKey, length int) ([]byte, *postedReceive) {
	m.mu.Lock()
	r := m.takeReceive(key, m.findQueue(key))
	m.mu.Unlock()
	if r != nil && r.destination != nil && length <= len(r.destination) {
		r.isInPlace = true
		return r.destination[:length], r
	}
	return pool.get(length), r
}

// deliver completes r or, if r is nil, a receive that has been posted since allocate. Otherwise it queues message.
func (m *mailbox) deliver(key matchKey, r *postedReceive, message mailboxMessage) {
	if r == nil {
		m.mu.Lock()
		q := m.findQueue(key)
		if r = m.takeReceive(key, q); r == nil {
			m.pushMessage(&q.backlog, message)
		}
		if m.mu.Unlock(); r == nil {
			return
		}
	}
	waiter := r.waiter // The waiter may reuse r once it is done.
	r.mailboxMessage = message
	r.isDone.Store(true)
	waiter.notify()
}

// post initializes r as the task's receive for the next message of key.
func (t *task) post(m *mailbox, key matchKey, r *postedReceive, destination []byte) {
	*r = postedReceive{waiter: t, destination: destination}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch q := m.findQueue(key); {
	case !q.backlog.isEmpty():
		r.mailboxMessage = t.popMessage(m, &q.backlog)
		r.isDone.Store(true)
		m.deleteIfIdle(key, q)
	case q.firstPosted == nil:
		q.firstPosted, q.lastPosted = r, r
	default:
		q.lastPosted.next, q.lastPosted = r, r
	}
}

// findQueuedKey returns the lowest source and tag that have an unreceived message.
func (m *mailbox) findQueuedKey() (lowest matchKey, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, q := range m.queues {
		if !q.backlog.isEmpty() && (!found || cmp.Or(key.source-lowest.source, key.tag-lowest.tag) < 0) {
			lowest, found = key, true
		}
	}
	return lowest, found
}

// awaitFlag blocks until isDone is set. Whoever sets it must then notify the task.
func (t *task) awaitFlag(isDone *atomic.Bool) {
	for !isDone.Load() {
		t.awaitNotification()
	}
}

// awaitNotification is awaitWakeup for a wait that an abort ends, and that the deadlock detector may ask about.
func (t *task) awaitNotification() {
	t.checkAborted()
	t.describeWait()
	t.awaitWakeup()
}

// awaitInPlace waits for r, whose body must fit in its destination, and moves the body there.
func (t *task) awaitInPlace(r *postedReceive) {
	if t.awaitFlag(&r.isDone); !r.isInPlace {
		huge.Copy(r.destination, r.body)
		t.exec.engine.bufferPool.put(r.body)
	}
}
