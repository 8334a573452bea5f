package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/partition"
	"github.com/twister2go/twister2/taskgraph"
)

// A Plan is a graph placed on the workers, with the inputs for an execution.
type Plan struct {
	worker        *Worker
	placed        *graphPlacement
	executionName string           // the name under which its executions are counted, which determines their keys
	inputs        []partition.Data // indexed like the graph's Receptors
	caches        []*partition.Metadata
	stops         []<-chan struct{}
	err           error

	// These arrays back inputs and caches while those are short, to avoid allocations.
	inlineInputs [2]partition.Data
	inlineCaches [1]*partition.Metadata
}

// Plan places a graph's tasks on the workers. The placement is cached, so calling Plan in every iteration is cheap. A Plan
// may also be executed more than once. The first Plan of a graph is a collective operation: it distributes the graph's local
// files, runs its warm-ups and creates the splits of its data sources.
func (w *Worker) Plan(graph *taskgraph.Graph) (*Plan, error) { return w.plan(w.job, graph) }

func (w *Worker) plan(ctx context.Context, graph *taskgraph.Graph) (*Plan, error) {
	if graph == nil || specOf(graph) == nil {
		return nil, fmt.Errorf("%v: Plan needs a graph that Build has returned", ir.Caller(1))
	}
	if err := w.checkReady(); err != nil {
		return nil, err
	}
	p, err := w.findPlacement(ctx, specOf(graph))
	if err != nil {
		return nil, err
	}
	return w.newPlan(p, p.graph.Name), nil
}

func (w *Worker) newPlan(p *graphPlacement, executionName string) *Plan {
	plan := &Plan{worker: w, placed: p, executionName: executionName}
	plan.inputs, plan.caches = append(plan.inlineInputs[:0], make([]partition.Data, len(p.graph.Receptors))...), plan.inlineCaches[:0]
	return plan
}

func specOf(g *taskgraph.Graph) *ir.Graph { return ir.Deref((*ir.Ref[ir.Graph])(g)) }

func partsOf[T any](data dataset.Partitioned[T]) *partition.TypedSet[T] {
	return ir.Deref(ir.Ref[partition.TypedSet[T]](data))
}

// erasePartitions returns the partitions of data without their type, or nil for a zero DataSet.
func erasePartitions[T any](data dataset.Partitioned[T]) partition.Set {
	if parts := partsOf(data); parts != nil {
		return parts
	}
	return nil
}

// checkPartitions returns the reason why a result of erasePartitions cannot be used, or nil.
func checkPartitions(parts partition.Set) error {
	if parts == nil {
		return errors.New("the DataSet is a zero value; get one from Load, Make, Map or Output")
	}
	return parts.Metadata().Err
}

// AddInput binds a Receptor to a DataSet, replacing any earlier binding. A partitioned DataSet must have one partition for
// each task of the vertices that receive it, and its partitions move to those tasks' workers if necessary. Execute reports
// any error.
func AddInput[T any](p *Plan, receptor taskgraph.Receptor[T], data dataset.DataSet[T]) {
	p.recordError(bindData(p, receptor, data))
}

// Input is AddInput as an argument of Run.
func Input[T any](receptor taskgraph.Receptor[T], data dataset.DataSet[T]) func(*Plan) {
	site := ir.Caller(0)
	return func(p *Plan) { p.recordErrorAt(site, bindData(p, receptor, data)) }
}

// MutableInput is AddMutableInput as an argument of Run.
func MutableInput[T any](receptor taskgraph.MutableReceptor[T], data dataset.Partitioned[T]) func(*Plan) {
	site := ir.Caller(0)
	return func(p *Plan) { p.recordErrorAt(site, p.bindPartitions(ir.PortOf(receptor), erasePartitions(data))) }
}

func bindData[T any](p *Plan, receptor taskgraph.Receptor[T], data dataset.DataSet[T]) error {
	port := ir.PortOf(receptor)
	switch data := data.(type) {
	case dataset.Replicated[T]:
		return p.bind(port, &partition.Replica[T]{Value: data.Value()})
	case dataset.Partitioned[T]:
		return p.bindPartitions(port, erasePartitions(data))
	}
	return fmt.Errorf("AddInput needs a dataset.Replicated or a dataset.Partitioned, not %T", data)
}

// AddMutableInput binds a MutableReceptor to the DataSet that its tasks will modify. Inside a Loop, a DataSet that outlives
// an iteration must be part of the loop's state.
func AddMutableInput[T any](p *Plan, receptor taskgraph.MutableReceptor[T], data dataset.Partitioned[T]) {
	p.recordError(p.bindPartitions(ir.PortOf(receptor), erasePartitions(data)))
}

// AddCacheInput is AddMutableInput for a DataSet that only saves the tasks work, such as buffers or bounds, and so need not
// be in a Loop's state. After a restart the DataSet has the content that it had before the loop, and the tasks must still
// compute the same results.
func AddCacheInput[T any](p *Plan, receptor taskgraph.MutableReceptor[T], data dataset.Partitioned[T]) {
	err := p.bindPartitions(ir.PortOf(receptor), erasePartitions(data))
	if p.recordError(err); err == nil && !slices.Contains(p.caches, partsOf(data).Metadata()) {
		p.caches, partsOf(data).Metadata().IsCache = append(p.caches, partsOf(data).Metadata()), true
	}
}

// recordError keeps the first error, with the call site of the public function that called it.
func (p *Plan) recordError(err error) {
	if err != nil {
		p.recordErrorAt(ir.Caller(1), err)
	}
}

func (p *Plan) recordErrorAt(site ir.CallSite, err error) {
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%v: %w", site, err)
	}
}

func (p *Plan) bindPartitions(port *ir.Port, parts partition.Set) error {
	if err := checkPartitions(parts); err != nil {
		return err
	}
	partitionCount := len(parts.Metadata().Owners)
	for _, v := range p.placed.graph.Vertices {
		if !slices.Contains(v.Receptors, port) {
			continue
		}
		switch {
		case v.HasParallelism() && v.Parallelism != partitionCount:
			return fmt.Errorf("%v: the DataSet has %d partitions, but vertex %q has %d tasks", port, partitionCount, v.Name, v.Parallelism)
		case parts.Metadata().Worker != p.worker.engine.ID():
			return fmt.Errorf("%v: the DataSet belongs to another worker or run", port)
		case port.Mutable && parts.Metadata().Parents != nil:
			return fmt.Errorf("%v: the result of dataset.Zip cannot be changed", port)
		}
	}
	return p.bind(port, parts)
}

func (p *Plan) bind(port *ir.Port, data partition.Data) error {
	i := slices.Index(p.placed.graph.Receptors, port)
	if i < 0 {
		return fmt.Errorf("no vertex of graph %q declares %v with WithReceptors", p.placed.graph.Name, port)
	}
	p.inputs[i] = data
	return nil
}

// checkBound returns the first error in binding the plan's inputs, or an error for an input that is not bound.
func (p *Plan) checkBound() error {
	if i := slices.Index(p.inputs, nil); p.err == nil && i >= 0 {
		port := p.placed.graph.Receptors[i]
		return fmt.Errorf("%v: %v has no DataSet; give it one with AddInput", port.Site, port)
	}
	return p.err
}

// validate returns the first reason why the plan cannot be executed, or nil.
func (p *Plan) validate() error {
	if err := p.checkBound(); err != nil {
		return err
	}
	receptors := p.placed.graph.Receptors
	for i, port := range receptors {
		if !port.Mutable {
			continue
		}
		changed := p.inputs[i].(partition.Set).Metadata()
		for j, other := range p.inputs {
			if parts, ok := other.(partition.Set); ok && j != i && parts.Metadata().SharesMemoryWith(changed) {
				return fmt.Errorf("%v: %v changes a DataSet that %v has too; use two executions", port.Site, port, receptors[j])
			}
		}
		if !slices.Contains(p.caches, changed) {
			if err := p.worker.scope.checkMutable(changed); err != nil {
				return fmt.Errorf("graph %q: %w", p.placed.graph.Name, err)
			}
		}
	}
	return nil
}
