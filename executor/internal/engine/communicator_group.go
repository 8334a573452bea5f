package engine

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// worldContext is the context of the group of all tasks of a vertex.
const worldContext = 1

// A taskGroup is one worker's part of a communicator. In a collective, the last local member to arrive is the leader:
// it merges the local calls with those of the other workers, as a collective edge does, and releases the members.
type taskGroup struct {
	exec    *execution
	network *vertexNetwork
	vertex  *vertex
	context uint64    // distinguishes the group's messages from those of the vertex's other groups
	tasks   []int     // the task index of each rank
	members []*member // those on this worker, by ascending rank
	workers workerGroup
	board   inlineBoard

	arrivalCount atomic.Int32

	// Only the leader uses these fields.
	state      callState
	result     taskruntime.CollectiveResult
	received   [][]byte
	splitCount int
}

func (g *taskGroup) initialize(x *execution, network *vertexNetwork, v *vertex, context uint64, tasks []int) {
	g.exec, g.network, g.vertex, g.context, g.tasks = x, network, v, context, tasks
	workers := make([]int, len(tasks))
	for rank, index := range tasks {
		if workers[rank] = v.owners[index]; workers[rank] == x.engine.config.Self {
			g.members = append(g.members, &member{group: g, endpoint: &network.endpoints[v.localIndexes[index]], rank: rank})
		}
	}
	g.workers = newWorkerGroup(slices.Clone(sortUnique(workers)), x.engine.config.Self)
	if len(g.members) == len(tasks) && len(tasks) <= maxInlineMembers {
		g.board.slots = make([]inlineSlot, 2*len(tasks))
	}
	g.result.Calls = make([]*taskruntime.Collective, len(g.members))
}

func (m *member) Synchronize(c *taskruntime.Collective) {
	t, g := m.task(), m.group
	t.checkAborted()
	waitTime := m.beginCall(c.Signature, nil)
	if m.collective = c; g.board.slots != nil {
		m.publishCall(c.Signature, nil)
		g.wakeSleepers()
	}
	m.isReleased.Store(false)
	if int(g.arrivalCount.Add(1)) < len(g.members) {
		t.awaitFlag(&m.isReleased)
	} else {
		g.arrivalCount.Store(0)
		g.runCollective(m)
		for _, other := range g.members {
			if other != m {
				other.isReleased.Store(true)
				other.task().notify()
			}
		}
	}
	m.endCall(waitTime)
}

// runCollective completes the calls of all local members. If the calls of any two members differ, it blocks until the
// deadlock detector has failed the execution with a description of each.
func (g *taskGroup) runCollective(leader *member) {
	t, state, first := leader.task(), &g.state, g.members[0].collective
	state.signature, state.onMismatch = newCallSignature(first.Signature), t
	for i, m := range g.members {
		if g.result.Calls[i] = m.collective; newCallSignature(m.collective.Signature) != state.signature {
			t.awaitDiagnosis()
		}
	}
	c := exchange{workerGroup: &g.workers, task: t, mailbox: len(t.exec.edges) + 1 + g.vertex.id, context: g.context, received: &g.received}
	if state.isReduction = first.Reducer != nil; state.isReduction {
		g.reduce(&c, first)
	} else {
		g.gather(&c, first)
	}
	if first.Distribute != nil {
		first.Distribute(leader, &g.result)
	}
	if first.IsCopied {
		for _, body := range g.received {
			t.exec.engine.bufferPool.put(body)
		}
	}
	state.tree.reset()
	clear(state.gather.batches)
	clear(state.gather.withheld)
	state.gather.batches, g.received, g.result.Reduced, g.result.Gathered = state.gather.batches[:0], clearSlice(g.received), nil, nil
}

func (g *taskGroup) reduce(c *exchange, first *taskruntime.Collective) {
	tree := &g.state.tree
	tree.prepare(first.Reducer, len(g.tasks), len(g.workers.workers), &g.exec.scheduler)
	if tree.vector != nil && tree.workerCount == 1 && len(tree.readableBytes(first.Value)) > chunkBytes {
		g.reduceByChunks(len(tree.readableBytes(first.Value)))
		return
	}
	for _, m := range g.members {
		tree.addLeaf(m.rank, m.collective.Value)
	}
	tree.seal()
	if c.allReduce(&g.state); tree.isSegmented() {
		positions := listIndexes(tree.workerCount)
		resultWorkers := positions
		if first.Root != taskruntime.Unset {
			resultWorkers = []int{slices.Index(g.workers.workers, g.vertex.owners[g.tasks[first.Root]])}
		}
		c.finishReduction(tree, positions, resultWorkers)
	}
	switch {
	case tree.vector == nil:
		g.result.Reduced = tree.root
	case tree.root == nil: // The root task is on another worker.
	case tree.vectorBytes <= chunkBytes:
		g.copyToMembers(0, tree.readableBytes(tree.root))
	default:
		result := tree.readableBytes(tree.root)
		g.exec.scheduler.forEachChunk(len(result), func(low, high int) { g.copyToMembers(low, result[low:high]) })
	}
}

// reduceByChunks reduces the long vectors of a group on one worker. Each chunk is combined and then copied to all
// members while it is in the CPU cache.
func (g *taskGroup) reduceByChunks(vectorBytes int) {
	tree := &g.state.tree
	for _, m := range g.members {
		tree.writableBytes(m.collective.Value) // Allocates the memory of a borrowed vector before the threads share it.
		tree.localNodes = append(tree.localNodes, node{0, m.rank, m.collective.Value})
	}
	g.exec.scheduler.forEachChunk(vectorBytes, func(low, high int) {
		sum := tree.reduceLocalNodes(low, high)
		g.copyToMembers(low, sum.readableBytes(sum.root))
	})
}

// copyToMembers writes a part of a reduced vector, which starts at byte low, to the members that receive it.
func (g *taskGroup) copyToMembers(low int, part []byte) {
	for _, m := range g.members {
		if _, isBorrowed := m.collective.Value.(*ir.BorrowedVector); !isBorrowed && len(part) > 0 {
			if dst := g.state.tree.vector.Bytes(m.collective.Value)[low:]; &dst[0] != &part[0] {
				copy(dst, part)
			}
		}
	}
}

func (g *taskGroup) gather(c *exchange, first *taskruntime.Collective) {
	state := &g.state.gather
	for _, m := range g.members {
		if call := m.collective; call.HasBatch {
			call.Batch.Sender = m.rank
			state.batches = append(state.batches, call.Batch)
		}
	}
	rawSize := first.RawSize
	if len(c.rounds) == 0 { // All members can copy from the local batches at once.
		rawSize = 0
	}
	state.prepare(rawSize)
	c.allReduce(&g.state)
	if count, isIncomplete := state.countValues(); isIncomplete {
		result := first.Reserve(first, count)
		c.finishGather(state, result)
		g.result.Gathered = []ir.Batch{{Count: count, Bytes: result}}
	} else {
		g.result.Gathered = state.batches.sortBySender()
	}
}

// A callSignature is a taskruntime.Signature in the form that workers compare.
type callSignature [4]int

func newCallSignature(s taskruntime.Signature) callSignature {
	return callSignature{int(s.Operation), int(s.TypeID()), s.Root + 1, s.Length + 1}
}

// A callState is the collectiveState of a communicator's collective: a reduction or a list of batches, which is merged
// only with that of an equal call.
type callState struct {
	signature   callSignature
	onMismatch  *task // the leader
	isReduction bool
	tree        reductionTree
	gather      gatherState
}

func (s *callState) content() collectiveState {
	if s.isReduction {
		return &s.tree
	}
	return &s.gather
}

func (s *callState) appendTo(buf []byte, message *messageBuffer) []byte {
	return s.content().appendTo(appendInts(buf, s.signature[:]...), message)
}

func (s *callState) merge(r *messageReader) {
	if (callSignature{r.readInt(), r.readInt(), r.readInt(), r.readInt()}) != s.signature {
		s.onMismatch.awaitDiagnosis()
	}
	s.content().merge(r)
}

func (m *member) Split(color, key int) taskruntime.Member {
	m.Synchronize(&taskruntime.Collective{
		Signature: taskruntime.Signature{Operation: taskruntime.Split, Root: taskruntime.Unset, Length: taskruntime.Unset},
		Batch:     ir.Batch{Bytes: appendInts(nil, color, key)}, HasBatch: true,
		Distribute: m.group.createSubgroups, IsCopied: true,
	})
	subgroup := m.subgroup
	if m.subgroup = nil; subgroup == nil {
		return nil
	}
	return subgroup
}

// createSubgroups sets member.subgroup of each local member, from the gathered colors and keys.
func (g *taskGroup) createSubgroups(_ taskruntime.Member, result *taskruntime.CollectiveResult) {
	type entry struct{ color, key, rank int }
	entries, byColor := make([]entry, len(result.Gathered)), make(map[int][]entry)
	for rank, batch := range result.Gathered {
		r := messageReader{batch.Bytes}
		entries[rank] = entry{r.readInt(), r.readInt(), rank}
		byColor[entries[rank].color] = append(byColor[entries[rank].color], entries[rank])
	}
	g.splitCount++
	parents := make(map[*endpoint]*member, len(g.members))
	for _, m := range g.members {
		parents[m.endpoint] = m
	}
	for _, m := range g.members {
		color := entries[m.rank].color
		if color < 0 || m.subgroup != nil {
			continue
		}
		slices.SortStableFunc(byColor[color], func(a, b entry) int { return cmp.Compare(a.key, b.key) })
		tasks := make([]int, len(byColor[color]))
		for rank, e := range byColor[color] {
			tasks[rank] = g.tasks[e.rank]
		}
		subgroup := new(taskGroup)
		subgroup.initialize(g.exec, g.network, g.vertex, xxh3.HashSeed(appendInts(nil, g.splitCount, color), g.context), tasks)
		for _, child := range subgroup.members {
			parents[child.endpoint].subgroup = child
		}
	}
}
