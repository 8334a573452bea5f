package engine

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/twister2go/twister2/internal/ir"
)

// A Layout is one worker's plan for one stage of a graph: where the tasks run, and how their values are routed.
type Layout struct {
	Graph      *ir.Graph
	Stage      int    // only the vertices of this stage run
	hash       uint64 // of the graph and its placement
	vertices   []*vertex
	edges      []*edgeLayout
	routes     []*route
	units      []unit // what this worker runs, in start order
	inboxCount int

	_               cacheLinePadding
	cachedExecution *execution // reused by the next step; guarded by Engine.mu
}

// A vertex is an ir.Vertex with its placement.
type vertex struct {
	*ir.Vertex
	id           int   // index in Graph.Vertices
	hasRun       bool  // it ran in an earlier stage, so its units only send its pendingOutput
	owners       []int // the worker of each task; empty before the vertex's stage
	localIndexes []int // for each task on this worker, its index among the vertex's local tasks
	localCount   int
	outputs      []outputBinding // indexed like Out
	inputs       []inputBinding  // indexed like In; nil if hasRun
}

// An outputBinding connects a vertex to an edge that it writes.
type outputBinding struct {
	edge        *edgeLayout
	firstSender int // the sender index of task 0
}

// An inputBinding connects a vertex to an edge that it reads.
type inputBinding struct {
	edge  *edgeLayout
	route *route // nil unless the edge is point-to-point
}

// An edgeLayout is an edge with its routing. An edge is either point-to-point, and delivers batches from task to
// task, or a collective, whose one result is shared by the readers on a worker.
type edgeLayout struct {
	*ir.BoundEdge
	id            int
	owners        []int // the worker of each sender
	localSenders  []int // this worker's senders, ascending
	senderWorkers []int // the distinct owners, ascending
	isStreaming   bool  // it has readers in a streaming graph, which makes any kind point-to-point
	routes        []*route
	// For a point-to-point edge: the other workers that this worker sends to, and receives from.
	targets, sources []int
	relay            *relay        // nil unless this worker relays a gather
	inbound          map[int][]int // if the edge has Peers: by worker, the senders that can reach a local task, ascending
	// For a collective: the workers that need its result.
	resultWorkers []int
	// A collective runs in the stage of its first reader. In earlier stages it is deferred, and in later ones its
	// result is cached in the StageBuffer.
	isDeferred, isCached bool
	isActive             bool // the edge transfers values in this stage
}

// A route connects a point-to-point edge to one reading vertex.
type route struct {
	id            int
	edge          *edgeLayout
	reader        *vertex
	isDeferred    bool    // the reader belongs to a later stage
	firstInbox    int     // the index in edgeBuffers.inboxes of the first local reading task
	readerWorkers []int   // if edge.isStreaming: the workers that run the reader's tasks
	senders       [][]int // if the edge has Peers: for each local task, the senders that can reach it, ascending
}

// inboxIndex returns the index in edgeBuffers.inboxes of the inbox of receiver, which must be a local task.
func (r *route) inboxIndex(receiver int) int { return r.firstInbox + r.reader.localIndexes[receiver] }

// A unit is what the scheduler runs: either task index of vertex or, if vertex is nil, this worker's part of the
// collective or relay on edge.
type unit struct {
	vertex       *vertex
	index        int
	edge         *edgeLayout
	extraThreads int // threads required in addition to the first
	memory       int64
}

// isPartitioned reports whether senders choose a partition of the reader for each value.
func (edge *edgeLayout) isPartitioned() bool {
	return edge.isPointToPoint() && edge.Peers == nil && edge.Kind != ir.Gather
}

func (edge *edgeLayout) isPointToPoint() bool {
	return edge.isStreaming || edge.Reducer == nil && !edge.Kind.IsShared()
}

// isMulticast reports whether, in a streaming graph, every reading task gets all values, from a single send buffer.
func (edge *edgeLayout) isMulticast() bool { return edge.Kind.IsShared() || edge.Kind == ir.AllReduce }

// isPiggybacked reports whether the edge is a reduction that no task reads, which is merged as part of the
// stepSummary.
func (edge *edgeLayout) isPiggybacked() bool { return len(edge.Readers) == 0 && edge.isActive }

// NewLayout returns the layout of one stage of g. owners[v][i] is the worker of task i of vertex v, for the vertices
// up to that stage.
func (e *Engine) NewLayout(g *ir.Graph, owners [][]int, stage int) *Layout {
	l, self := &Layout{Graph: g, Stage: stage}, e.config.Self
	var placement []byte
	for id, spec := range g.Vertices {
		v := &vertex{
			Vertex: spec, id: id, hasRun: spec.Stage < stage, owners: owners[id],
			localIndexes: make([]int, len(owners[id])), outputs: make([]outputBinding, len(spec.Out)),
		}
		if !v.hasRun {
			v.inputs = make([]inputBinding, len(spec.In))
		}
		for i, owner := range v.owners {
			if owner == self {
				v.localIndexes[i] = v.localCount
				v.localCount++
			}
		}
		l.vertices = append(l.vertices, v)
		placement = appendInts(appendInts(appendInts(placement, len(v.owners)), v.owners...), v.Starts...)
	}
	l.hash = xxh3.HashSeed(placement, g.Hash)
	for _, spec := range g.Edges {
		l.addEdge(spec, self, e.workerCount())
	}
	l.listUnits(self)
	return l
}

// listUnits lists the local units in topological order: each follows all units that it may wait for. A unit that is
// waiting for memory to start therefore never blocks one that holds memory.
func (l *Layout) listUnits(self int) {
	started := make([]bool, len(l.edges))
	for _, v := range l.vertices {
		u := unit{vertex: v}
		switch {
		case v.Stage == l.Stage:
			u.extraThreads, u.memory = v.Resources.CPUs-1, v.Resources.Memory
		case !v.hasRun || !slices.ContainsFunc(v.outputs, func(binding outputBinding) bool { return binding.edge.isActive }):
			continue
		}
		for _, binding := range v.inputs {
			if edge := binding.edge; (!edge.isPointToPoint() || edge.relay != nil) && edge.isActive && !started[edge.id] {
				started[edge.id], l.units = true, append(l.units, unit{edge: edge})
			}
		}
		for i, owner := range v.owners {
			if u.index = i; owner == self {
				l.units = append(l.units, u)
			}
		}
	}
}

func (l *Layout) findVertex(spec *ir.Vertex) *vertex {
	return l.vertices[slices.Index(l.Graph.Vertices, spec)]
}

// Owners returns the worker of each task of Graph.Vertices[vertex]. The caller must not modify the slice.
func (l *Layout) Owners(vertex int) []int { return l.vertices[vertex].owners }

// setStageFlags sets isActive, isDeferred and isCached for a stage.
func (edge *edgeLayout) setStageFlags(stage int) {
	if edge.isPointToPoint() {
		edge.isActive = slices.ContainsFunc(edge.Readers, func(v *ir.Vertex) bool { return v.Stage == stage })
		return
	}
	byStage := func(a, b *ir.Vertex) int { return a.Stage - b.Stage }
	activeStage := slices.MaxFunc(edge.Writers, byStage).Stage
	if len(edge.Readers) > 0 {
		activeStage = slices.MinFunc(edge.Readers, byStage).Stage
	}
	edge.isDeferred, edge.isActive, edge.isCached = stage < activeStage, stage == activeStage, stage > activeStage
}

// addEdge adds the layout of spec, with its routes and its bindings to vertices.
func (l *Layout) addEdge(spec *ir.BoundEdge, self, workerCount int) {
	edge := &edgeLayout{BoundEdge: spec, id: len(l.edges), isStreaming: l.Graph.Streaming != nil && len(spec.Readers) > 0}
	edge.setStageFlags(l.Stage)
	l.edges = append(l.edges, edge)
	for _, writer := range spec.Writers {
		v := l.findVertex(writer)
		v.outputs[slices.Index(v.Out, spec.Edge)] = outputBinding{edge, len(edge.owners)}
		edge.owners = append(edge.owners, v.owners...)
	}
	for sender, owner := range edge.owners {
		if owner == self {
			edge.localSenders = append(edge.localSenders, sender)
		}
	}
	edge.senderWorkers = sortUnique(slices.Clone(edge.owners))
	for _, reader := range spec.Readers {
		v, binding := l.findVertex(reader), inputBinding{edge: edge}
		if v.hasRun {
			continue
		}
		if edge.isPointToPoint() {
			binding.route = &route{id: len(l.routes), edge: edge, reader: v, isDeferred: v.Stage > l.Stage, firstInbox: l.inboxCount}
			l.routes, edge.routes = append(l.routes, binding.route), append(edge.routes, binding.route)
			if l.inboxCount += v.localCount; edge.isStreaming {
				binding.route.readerWorkers = sortUnique(slices.Clone(v.owners))
			}
			edge.addPeerWorkers(binding.route, self)
		}
		v.inputs[slices.Index(v.In, spec.Edge)] = binding
		edge.resultWorkers = append(edge.resultWorkers, v.owners...)
	}
	if edge.Kind == ir.AllReduce || slices.ContainsFunc(edge.Readers, func(v *ir.Vertex) bool { return v.Stage > l.Stage }) {
		edge.resultWorkers = edge.resultWorkers[:0]
		for worker := range workerCount {
			edge.resultWorkers = append(edge.resultWorkers, worker)
		}
	}
	isSelf := func(worker int) bool { return worker == self }
	edge.targets = slices.DeleteFunc(sortUnique(edge.targets), isSelf)
	edge.sources = slices.DeleteFunc(sortUnique(edge.sources), isSelf)
	for worker, senders := range edge.inbound {
		edge.inbound[worker] = sortUnique(senders)
	}
	edge.resultWorkers, edge.relay = sortUnique(edge.resultWorkers), newRelay(edge, self)
}

// addPeerWorkers adds to targets and sources the workers with which this worker exchanges values on route r. If the
// edge has Peers, it also fills r.senders and inbound.
func (edge *edgeLayout) addPeerWorkers(r *route, self int) {
	reader := r.reader
	if len(reader.owners) == 0 {
		return
	}
	if edge.Peers == nil {
		if len(edge.localSenders) > 0 {
			edge.targets = append(edge.targets, reader.owners...)
		}
		if reader.localCount > 0 {
			edge.sources = append(edge.sources, edge.senderWorkers...)
		}
		return
	}
	if r.senders = make([][]int, reader.localCount); edge.inbound == nil {
		edge.inbound = make(map[int][]int)
	}
	for sender, from := range edge.owners {
		for _, receiver := range edge.PeerIndexes[sender%reader.Parallelism] {
			to := reader.owners[receiver]
			if from == self {
				edge.targets = append(edge.targets, to)
			}
			if localIndex := reader.localIndexes[receiver]; to == self {
				edge.sources, r.senders[localIndex] = append(edge.sources, from), append(r.senders[localIndex], sender)
				edge.inbound[from] = append(edge.inbound[from], sender)
			}
		}
	}
}

// sortUnique sorts values in place and removes duplicates.
func sortUnique(values []int) []int {
	slices.Sort(values)
	return slices.Compact(values)
}
