package engine

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/sys/huge"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A vertexNetwork is the state through which the tasks of one vertex communicate on one worker. It is created by the
// first task or message that needs it, and is reused with its execution.
type vertexNetwork struct {
	world     taskGroup
	endpoints []endpoint // by vertex.localIndexes
}

// findNetwork returns the network of a vertex, which it creates if necessary. It is safe for concurrent use.
func (x *execution) findNetwork(vertexID int) *vertexNetwork {
	slot := &x.collectives.networks[vertexID]
	if network := slot.Load(); network != nil {
		return network
	}
	x.collectives.networkMu.Lock()
	defer x.collectives.networkMu.Unlock()
	if slot.Load() == nil {
		v := x.Layout.vertices[vertexID]
		network := &vertexNetwork{endpoints: make([]endpoint, v.localCount)}
		for i := range network.endpoints {
			network.endpoints[i].mailbox.exec = x
		}
		network.world.initialize(x, network, v, worldContext, listIndexes(len(v.owners)))
		slot.Store(network)
	}
	return slot.Load()
}

// An endpoint is one task's state in all of its communicators. Only that task uses it, apart from the first three
// fields.
type endpoint struct {
	mailbox     mailbox
	task        atomic.Pointer[task]   // set by the task's first call of Communicator
	description atomic.Pointer[string] // of the current wait, once the deadlock detector has asked for it

	// The wait in progress; call.Operation is NoOperation if there is none.
	call        taskruntime.Signature
	callMember  *member
	callReceive *taskReceive

	unflushedPeers []int
	freeReceives   []*taskReceive
	postedCount    int // receives that Wait has not released
	sentSurplus    int // messages sent, less those received
	_              cacheLinePadding
}

// A taskReceive is the engine's taskruntime.Receive.
type taskReceive struct {
	postedReceive
	key matchKey
}

// A member implements taskruntime.Member.
type member struct {
	group    *taskGroup
	endpoint *endpoint
	rank     int
	handle   any

	sequence     uint64                    // the number of its collectives so far, if the group has inlineSlots
	inlineValues []taskruntime.InlineValue // the result of GatherInline

	collective *taskruntime.Collective // the call in progress
	isReleased atomic.Bool             // collective has its result
	subgroup   *member                 // the result of Split
	_          cacheLinePadding
}

func (t *task) Communicator() taskruntime.Member {
	network, localIndex := t.exec.findNetwork(t.vertex.id), t.vertex.localIndexes[t.index]
	if t.endpoint == nil {
		switch {
		case t.stream != nil:
			t.failf("%s: a streaming graph has no communicators; use its edges", ir.FindUserSite(t.vertex.Site))
		case t.vertex.MaxAttempts > 1:
			t.failf("%s: a task that communicates cannot be retried alone; remove MaxAttempts from vertex %q",
				ir.FindUserSite(t.vertex.Site), t.vertex.Name)
		}
		t.endpoint = &network.endpoints[localIndex]
		t.endpoint.task.Store(t)
		t.exec.engine.detector.watch(t.exec)
	}
	return network.world.members[localIndex]
}

// closeEndpoint is called after the task's function has returned successfully.
func (t *task) closeEndpoint() {
	p := t.endpoint
	if p == nil {
		return
	}
	if p.postedCount > 0 {
		t.failf("%v: the task returned without calling Wait on %d of its requests", t.vertex.Site, p.postedCount)
	}
	if p.sentSurplus != 0 {
		t.exec.collectives.sentSurplus.Add(int64(p.sentSurplus))
		p.sentSurplus = 0
	}
}

func (m *member) task() *task            { return m.endpoint.task.Load() }
func (m *member) Rank() int              { return m.rank }
func (m *member) Size() int              { return len(m.group.tasks) }
func (m *member) TaskIndex(rank int) int { return m.group.tasks[rank] }
func (m *member) Handle() *any           { return &m.handle }
func (m *member) Recycle(body []byte)    { m.group.exec.engine.bufferPool.put(body) }

func (m *member) IsLocal(rank int) bool {
	return m.group.vertex.owners[m.group.tasks[rank]] == m.group.exec.engine.config.Self
}

func (m *member) ParallelFor(count int, body func(index int)) {
	m.group.exec.scheduler.parallelFor(count, 1, body)
}

func (m *member) Send(to, tag int, message taskruntime.Message) {
	t, p, v := m.task(), m.endpoint, m.group.vertex
	t.checkAborted()
	p.sentSurplus++
	t.attempt.recordsWritten += int64(message.Count)
	t.attempt.messageBytes += int64(len(message.Body))
	receiver := m.group.tasks[to]
	e := envelope{address{v.id, receiver}, matchKey{m.group.context, t.index, tag}, message.Count, message.TypeID}
	if peer := v.owners[receiver]; !m.IsLocal(to) {
		t.send(peer, e.appendTo(make([]byte, 0, 80)), message.Body)
		if len(p.unflushedPeers) == 0 || p.unflushedPeers[len(p.unflushedPeers)-1] != peer {
			p.unflushedPeers = append(p.unflushedPeers, peer)
		}
		return
	}
	target := &m.group.network.endpoints[v.localIndexes[receiver]].mailbox
	body, r := target.allocate(&t.exec.engine.bufferPool, e.matchKey, len(message.Body))
	huge.Copy(body, message.Body)
	target.deliver(e.matchKey, r, mailboxMessage{e.count, e.typeID, body})
}

func (m *member) Flush() {
	p := m.endpoint
	for _, peer := range p.unflushedPeers {
		m.task().flushPeer(peer)
	}
	p.unflushedPeers = p.unflushedPeers[:0]
}

func (m *member) Post(from, tag int, destination []byte) taskruntime.Receive {
	p := m.endpoint
	var r *taskReceive
	if last := len(p.freeReceives) - 1; last >= 0 {
		r, p.freeReceives = p.freeReceives[last], p.freeReceives[:last]
	} else {
		r = new(taskReceive)
	}
	p.postedCount++
	r.key = matchKey{m.group.context, m.group.tasks[from], tag}
	m.task().post(&p.mailbox, r.key, &r.postedReceive, destination)
	return r
}

func (m *member) Wait(receive taskruntime.Receive, call taskruntime.Signature) taskruntime.Message {
	t, p, r := m.task(), m.endpoint, receive.(*taskReceive)
	if !r.isDone.Load() {
		waitTime := m.beginCall(call, r)
		t.awaitFlag(&r.isDone)
		m.endCall(waitTime)
	}
	message := taskruntime.Message{Count: r.count, TypeID: r.typeID, Body: r.body, IsInPlace: r.isInPlace}
	r.body, r.destination = nil, nil
	p.freeReceives, p.postedCount, p.sentSurplus = append(p.freeReceives, r), p.postedCount-1, p.sentSurplus-1
	t.attempt.recordsRead += int64(message.Count)
	t.attempt.bytesRead += int64(len(message.Body))
	return message
}

// beginCall records what the task may wait for, and returns the argument of endCall. r is nil for a collective.
func (m *member) beginCall(call taskruntime.Signature, r *taskReceive) (waitTime time.Duration) {
	p := m.endpoint
	p.call, p.callMember, p.callReceive = call, m, r
	return m.task().readWaitTime()
}

func (m *member) endCall(waitTimeAtStart time.Duration) {
	p := m.endpoint
	m.task().recordOperationWait(p.call.Operation, waitTimeAtStart)
	if p.call.Operation = taskruntime.NoOperation; p.description.Load() != nil {
		p.description.Store(nil)
	}
}

// describeWait publishes the operation that the task is about to block in, with its call site, if the deadlock
// detector has asked for it. The call site is read from the stack only then, because that is slower than a collective.
func (t *task) describeWait() {
	p := t.endpoint
	if p == nil || !t.exec.engine.detector.needsDescriptions.Load() || p.call.Operation == taskruntime.NoOperation || p.description.Load() != nil {
		return
	}
	text := p.call.String()
	if r := p.callReceive; r != nil {
		if text += fmt.Sprintf(" from task %d", r.key.source); r.key.tag >= 0 {
			text += fmt.Sprintf(" with tag %d", r.key.tag)
		}
	}
	if g := p.callMember.group; g.context != worldContext {
		text += " in the subgroup of " + formatTasks(slices.Sorted(slices.Values(g.tasks)))
	}
	text = "blocked in " + text + " at " + ir.FindUserSite(t.vertex.Site)
	if key, found := p.mailbox.findQueuedKey(); found && p.callReceive != nil && key.tag >= 0 {
		text += fmt.Sprintf(", with an unreceived message from task %d with tag %d", key.source, key.tag)
		if key.context != p.callReceive.key.context {
			text += " on another communicator"
		}
	}
	p.description.Store(&text)
}

// findUnreceivedMessage returns the error for a message that is still in the mailbox of a local task, or nil. All
// tasks must have ended, and all their messages must have arrived.
func (x *execution) findUnreceivedMessage() *TaskError {
	for _, v := range x.Layout.vertices {
		network := x.collectives.networks[v.id].Load()
		if network == nil {
			continue
		}
		for localIndex, m := range network.world.members {
			if key, found := network.endpoints[localIndex].mailbox.findQueuedKey(); found {
				taskErr := x.newTaskError(nil, fmt.Errorf("%v: task %d returned without receiving a message that task %d sent to it with tag %d",
					v.Site, m.rank, key.source, key.tag))
				taskErr.Vertex, taskErr.Task = v.Name, m.rank
				return taskErr
			}
		}
	}
	return nil
}
