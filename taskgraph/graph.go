package taskgraph

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/twister2go/twister2/internal/ir"
)

// A Graph is a valid task graph. It is immutable, and can be executed any number of times.
type Graph ir.Ref[ir.Graph]

func (g *Graph) spec() *ir.Graph { return ir.Deref((*ir.Ref[ir.Graph])(g)) }

// Name returns the name that was passed to NewBuilder.
func (g *Graph) Name() string { return g.spec().Name }

// Build validates the graph and returns it. The error lists every problem, each with its file and line. Later changes to the
// builder do not affect the graph.
func (b *Builder) Build() (*Graph, error) {
	g, c := &ir.Graph{Name: b.name, Streaming: b.streaming, Placements: new(sync.Map)}, new(validator)
	for _, v := range b.vertices {
		spec := v.spec
		spec.Environment = c.buildEnvironment(spec.Name, b.options, v.options)
		if spec.Scheduler == nil {
			spec.Scheduler = b.scheduler
		}
		g.Vertices = append(g.Vertices, &spec)
	}
	c.checkVertices(g, b.site)
	if c.errs == nil {
		bindEdges(g)
		c.checkEdges(g)
		c.checkPorts(g)
		c.checkStreaming(g)
		c.checkExternals(g)
		c.sortVertices(g)
	}
	if c.errs == nil {
		c.resolveParallelism(g)
	}
	if c.errs != nil {
		return nil, errors.Join(c.errs...)
	}
	g.Hash = hashGraph(g)
	return new(Graph(ir.RefTo(g))), nil
}

// bindEdges lists the graph's edges with their writers and readers, and its ports, in order of first use.
func bindEdges(g *ir.Graph) {
	bindings := make(map[*ir.Edge]*ir.BoundEdge)
	bindingOf := func(e *ir.Edge) *ir.BoundEdge {
		if bindings[e] == nil {
			bindings[e] = &ir.BoundEdge{Edge: e}
			g.Edges = append(g.Edges, bindings[e])
		}
		return bindings[e]
	}
	for _, v := range g.Vertices {
		for _, e := range v.Out {
			bindingOf(e).Writers = append(bindingOf(e).Writers, v)
		}
		for _, e := range v.In {
			bindingOf(e).Readers = append(bindingOf(e).Readers, v)
		}
		g.Receptors = appendMissing(g.Receptors, v.Receptors)
		g.Sources, g.Sinks = appendMissing(g.Sources, v.Sources), appendMissing(g.Sinks, v.Sinks)
		g.Collectors = append(g.Collectors, v.Collectors...)
	}
}

// appendMissing appends the items that list does not contain yet.
func appendMissing[T comparable](list, items []T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// hashGraph hashes everything that determines which task sends what to which.
func hashGraph(g *ir.Graph) uint64 {
	buf := make([]byte, 0, 256)
	add := func(n int, words ...string) {
		buf = binary.AppendUvarint(buf, uint64(n))
		for _, word := range words {
			buf = append(append(buf, word...), 0)
		}
	}
	if add(len(g.Vertices), g.Name); g.Streaming != nil {
		add(0, "streaming")
	}
	for _, v := range g.Vertices {
		add(v.Parallelism, v.Name)
		add(v.Partitions, v.Group)
		for _, sink := range v.Sinks {
			add(0, sink.Name)
		}
		for _, p := range slices.Concat(v.Receptors, v.Collectors) {
			add(0, p.Name, p.Type)
		}
	}
	for _, w := range g.Edges {
		add(len(w.Writers), w.Name, string(w.Kind), w.Type)
		for _, v := range slices.Concat(w.Writers, w.Readers) {
			add(0, v.Name)
		}
		for _, peers := range w.PeerIndexes {
			add(len(peers))
			for _, peer := range peers {
				add(peer)
			}
		}
	}
	return xxh3.Hash(buf)
}

// resolveParallelism sets the parallelisms that follow from the graph alone, and assigns each vertex its stage.
func (c *validator) resolveParallelism(g *ir.Graph) {
	for _, v := range g.Vertices {
		for _, e := range v.In {
			for _, writer := range g.Binding(e).Writers {
				if writer != v && v.Manager != nil {
					v.Stage = max(v.Stage, writer.Stage+1)
				}
				v.Stage = max(v.Stage, writer.Stage)
			}
		}
		switch source, _ := g.ParallelismSource(v); {
		case v.HasParallelism() || v.Manager != nil:
		case source != nil:
			v.Parallelism = source.Parallelism
		case v.SingleReaderEdge() != nil:
			v.Parallelism = 1
		case len(v.Receptors)+len(v.Sources) == 0:
			c.addError(v.Site, "vertex %q: its parallelism is Auto, but nothing decides it; give it a number, "+
				"a direct edge to read, a partitioned input, a data source or a manager", v.Name)
		}
		if v.Partitions = v.Parallelism; v.Manager != nil {
			v.Parallelism = Auto
		}
	}
	if err := g.CheckParallelism(); err != nil {
		c.errs = append(c.errs, err)
	}
}

// sortVertices sorts the vertices topologically, keeps their order where it can, and reports cycles.
func (c *validator) sortVertices(g *ir.Graph) {
	writers := make(map[*ir.Edge][]*ir.Vertex)
	for _, w := range g.Edges {
		writers[w.Edge] = w.Writers
	}
	var sorted, path []*ir.Vertex
	seen := make(map[*ir.Vertex]bool)
	var visit func(v *ir.Vertex)
	visit = func(v *ir.Vertex) {
		if at := slices.Index(path, v); at >= 0 {
			var cycle strings.Builder
			fmt.Fprintf(&cycle, "%q", v.Name)
			for _, member := range slices.Backward(path[at:]) {
				fmt.Fprintf(&cycle, " -> %q", member.Name)
			}
			c.addError(v.Site, "graph %q has a cycle: %s; execute the graph in a loop instead", g.Name, cycle.String())
		}
		if seen[v] {
			return
		}
		seen[v], path = true, append(path, v)
		for _, e := range v.In {
			for _, writer := range writers[e] {
				if writer != v || !v.ExchangesOn(e) {
					visit(writer)
				}
			}
		}
		sorted, path = append(sorted, v), path[:len(path)-1]
	}
	for _, v := range g.Vertices {
		visit(v)
	}
	g.Vertices = sorted
}
