package executor

import (
	"context"
	"slices"
	"weak"

	"github.com/twister2go/twister2/executor/internal/arrange"
	"github.com/twister2go/twister2/executor/internal/engine"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/partition"
)

// A graphPlacement caches the placement of one graph's tasks.
type graphPlacement struct {
	graph       *ir.Graph
	fixed       bool // the placement does not depend on the inputs
	managed     bool // the graph has managers, so it is placed again in each execution
	current     placedGraph
	inputOwners [][]int // the owners of each input's partitions when it was placed; nil for a replicated input
}

// A placedGraph is an arrangement with this worker's layout of its latest stage.
type placedGraph struct {
	*arrange.Arrangement
	layout *engine.Layout
}

// findPlacement returns the worker's placement of g, which it prepares on the first call.
func (w *Worker) findPlacement(ctx context.Context, g *ir.Graph) (*graphPlacement, error) {
	if cached, ok := g.Placements.Load(w); ok {
		return cached.(*graphPlacement), nil
	}
	p, err := w.prepareGraph(ctx, g)
	if err != nil {
		return nil, err
	}
	if len(w.plannedGraphs) == cap(w.plannedGraphs) {
		live := slices.DeleteFunc(w.plannedGraphs, func(g weak.Pointer[ir.Graph]) bool { return g.Value() == nil })
		w.plannedGraphs = slices.Grow(live, len(live))
	}
	w.plannedGraphs = append(w.plannedGraphs, weak.Make(g))
	g.Placements.Store(w, p)
	return p, nil
}

// dropPlacements removes the worker from the graphs that outlive its job.
func (w *Worker) dropPlacements() {
	for _, planned := range w.plannedGraphs {
		if g := planned.Value(); g != nil {
			g.Placements.Delete(w)
		}
	}
}

// prepareGraph checks that the workers can run g, distributes its local files, runs its warm-ups, and creates the splits of
// its data sources.
func (w *Worker) prepareGraph(ctx context.Context, g *ir.Graph) (*graphPlacement, error) {
	if err := arrange.Check(g, w.workerInfos); err != nil {
		return nil, err
	}
	if err := w.distributeFiles(ctx, g); err != nil {
		return nil, err
	}
	if err := w.runWarmUps(ctx, g); err != nil {
		return nil, err
	}
	for _, source := range g.Sources {
		if _, known := source.Splits(w.engine.ID()); !known {
			if err := Loading(w, func() error { return w.createSplits(ctx, source) }); err != nil {
				return nil, err
			}
		}
	}
	p := &graphPlacement{graph: g, fixed: arrange.IsFixed(g), managed: arrange.HasManager(g)}
	if !p.fixed {
		return p, nil
	}
	return p, w.updatePlacement(p, make([]partition.Data, len(g.Receptors)))
}

func (w *Worker) arrange(g *ir.Graph, inputs []partition.Data) (*arrange.Arrangement, error) {
	return arrange.New(g, arrange.Facts{Workers: w.workerInfos, Inputs: inputs, Splits: func(s *ir.DataSource) int {
		n, _ := s.Splits(w.engine.ID())
		return n
	}})
}

func ownersOf(input partition.Data) []int {
	if parts, ok := input.(partition.Set); ok {
		return parts.Metadata().Owners
	}
	return nil
}

// arrange returns the arrangement for the plan's inputs. Unless the graph has managers, it also updates the cached layout.
func (p *Plan) arrange() (*arrange.Arrangement, error) {
	placed := p.placed
	if placed.managed {
		return p.worker.arrange(placed.graph, p.inputs)
	}
	same := func(holders []int, input partition.Data) bool {
		return slices.Equal(holders, ownersOf(input)) && (holders == nil) == (ownersOf(input) == nil)
	}
	if !placed.fixed && (placed.current.layout == nil || !slices.EqualFunc(placed.inputOwners, p.inputs, same)) {
		if err := p.worker.updatePlacement(placed, p.inputs); err != nil {
			return nil, err
		}
	}
	return placed.current.Arrangement, nil
}

func (w *Worker) updatePlacement(p *graphPlacement, inputs []partition.Data) error {
	a, err := w.arrange(p.graph, inputs)
	if err == nil {
		err = a.Advance(0, nil)
	}
	if err != nil {
		return err
	}
	a.ReleaseInputs()
	p.current, p.inputOwners = placedGraph{a, w.engine.NewLayout(a.Graph, a.Owners(), 0)}, nil
	for _, input := range inputs {
		p.inputOwners = append(p.inputOwners, ownersOf(input))
	}
	return nil
}
