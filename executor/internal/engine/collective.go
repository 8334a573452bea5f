package engine

import (
	"sync"
	"sync/atomic"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// collectives is the state that the collective operations of one execution share.
type collectives struct {
	// With n edges, mailboxes[id] serves the collective or relay on edge id, mailboxes[n] the stepSummary, and
	// mailboxes[n+1+id] the collectives of the communicators of vertex id.
	mailboxes []mailbox
	trees     []reductionTree // by edge ID
	summary   stepSummary     // a field, so that finishStep need not allocate it

	networks  []atomic.Pointer[vertexNetwork] // by vertex ID
	networkMu sync.Mutex                      // held while creating a network
	// sentSurplus is the number of communicator messages that the ended tasks have sent, less those that they have received.
	sentSurplus atomic.Int64
	// The sizes of all messages to and from other workers, apart from those of the deadlock detector.
	sentBytes, receivedBytes atomic.Int64

	auditMu sync.Mutex
	audited []auditedValue
}

func (c *collectives) allocate(l *Layout) {
	c.mailboxes, c.trees = make([]mailbox, len(l.edges)+1+len(l.vertices)), make([]reductionTree, len(l.edges))
	c.networks = make([]atomic.Pointer[vertexNetwork], len(l.vertices))
}

// reset drops the values of a successful execution, whose mailboxes are empty.
func (c *collectives) reset() {
	for i := range c.trees {
		c.trees[i].reset()
	}
	for i := range c.networks {
		if network := c.networks[i].Load(); network != nil {
			network.world.splitCount = 0
		}
	}
	c.sentSurplus, c.sentBytes, c.receivedBytes = atomic.Int64{}, atomic.Int64{}, atomic.Int64{}
	c.summary, c.audited = stepSummary{piggybackedReductions: clearSlice(c.summary.piggybackedReductions)}, nil
}

// collectiveEdge is the state that only a collective edge has: its input, and later its result.
type collectiveEdge struct {
	tree        *reductionTree     // the input and result of a reduction; nil for other kinds
	shared      taskruntime.Shared // the result of an allgather or broadcast
	resultBytes int64
	isComplete  atomic.Bool // the result is available

	mu      sync.Mutex
	batches batchList // the input of an allgather or broadcast
	readers []*task   // blocked until isComplete is set
}

func (c *collectiveEdge) prepare(x *execution, edge *edgeLayout) {
	if edge.Reducer != nil && !edge.isStreaming {
		c.tree = &x.collectives.trees[edge.id]
		c.tree.prepare(edge.Reducer, len(edge.owners), x.engine.workerCount(), &x.scheduler)
	}
}

func (c *collectiveEdge) addBatches(batches []ir.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batches = append(c.batches, batches...)
}

// runCollective is the body of the unit for a collective edge that has readers. It waits for the local senders,
// merges their values with those of the other workers, and wakes the readers.
func (t *task) runCollective() error {
	edge := &t.exec.edges[t.edge.id]
	t.awaitLocalSenders(edge)
	c, exchange := &edge.collective, t.openEdgeExchange(edge.id)
	if c.tree != nil {
		c.tree.seal()
		exchange.allReduce(c.tree)
		exchange.finishReduction(c.tree, edge.senderWorkers, edge.resultWorkers)
		if c.tree.root != nil {
			t.exec.auditValue(edge, c.tree.root)
		}
	} else {
		exchange.gatherShared(edge)
	}
	t.recordResultSize(edge)

	if t.exec.StageBuffer != nil {
		t.exec.mu.Lock()
		t.exec.StageBuffer.collectives[edge.id] = edge
		t.exec.mu.Unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isComplete.Store(true)
	for _, reader := range c.readers {
		reader.notify()
	}
	return nil
}

// awaitCollective blocks until the collective on e is complete, and returns the state that holds its result.
func (t *task) awaitCollective(e *ir.Edge) *edgeState {
	edge := &t.exec.edges[t.beginRead(e).edge.id]
	if edge.isStreaming {
		t.failf("%v: %v has no single result in a streaming graph; read it with On, Rounds or Values", t.vertex.Site, e)
	}
	if edge.isCached {
		t.exec.mu.Lock()
		edge = t.exec.StageBuffer.collectives[edge.id]
		t.exec.mu.Unlock()
	}
	t.recordInput(edge.edgeLayout, -1)
	if c := &edge.collective; !c.isComplete.Load() {
		c.mu.Lock()
		c.readers = append(c.readers, t)
		c.mu.Unlock()
		t.awaitFlag(&c.isComplete)
	}
	t.checkAborted()
	t.attempt.bytesRead += edge.collective.resultBytes
	return edge
}

func (t *task) Shared(e *ir.Edge) *taskruntime.Shared {
	shared := &t.awaitCollective(e).collective.shared
	t.attempt.recordsRead += int64(shared.Records)
	return shared
}

func (t *task) Reduced(e *ir.Edge) ir.Value {
	root := t.awaitCollective(e).collective.tree.root
	if root != nil {
		t.attempt.recordsRead++
	}
	return root
}
