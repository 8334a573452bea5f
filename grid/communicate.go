package grid

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twister2go/twister2/codec"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/placement"
	"github.com/twister2go/twister2/taskgraph"
)

// An Input is a grid that the tasks of Communicate access: a Grid, which they may change, or the result of its ReadOnly
// or Scratch.
type Input interface{ toInput() input }

type input struct {
	grid *gridState
	mode accessMode
}

type accessMode byte

const (
	mutableAccess accessMode = iota
	readOnlyAccess
	scratchAccess
)

func (in input) toInput() input { return in }

func (g Grid[T]) toInput() input { return input{g.state, mutableAccess} }

// ReadOnly returns the Input for tasks that change neither the cells nor the halos, so that the grid need not be in a
// Loop's state.
func (g Grid[T]) ReadOnly() Input { return input{g.state, readOnlyAccess} }

// Scratch returns the Input for a temporary, which tasks may change although it is not in a Loop's state. It is not
// checkpointed, so each iteration must write a cell before it reads it.
func (g Grid[T]) Scratch() Input { return input{g.state, scratchAccess} }

// Communicate runs f in one task for each block, and returns the result of rank 0 on every worker. f gets the task's
// block of each of grids from Grid.Block. It may run any number of steps, with exchanges and comm's collectives, and R
// may be any type that package codec supports. The grids must have equally many blocks, but may differ in shape and cell
// type.
func Communicate[R any](ctx context.Context, w *executor.Worker, f func(comm *taskgraph.Communicator) (R, error), grids ...Input) (R, error) {
	return communicate(ctx, w, "grid.Communicate", f, grids)
}

func communicate[R any](ctx context.Context, w *executor.Worker, name string, f func(*taskgraph.Communicator) (R, error), grids []Input) (result R, err error) {
	resultCodec, err := codec.For[R]()
	if err != nil {
		return result, fmt.Errorf("grid: the result of Communicate: %w", err)
	}
	encoded, err := execute(ctx, w, name, func(comm *taskgraph.Communicator) ([]byte, error) {
		own, err := f(comm)
		if err != nil || comm.Rank() != 0 {
			return nil, err
		}
		return resultCodec.Append(nil, &own), nil
	}, grids...)
	if err != nil {
		return result, err
	}
	return resultCodec.Decode(encoded)
}

// Block returns the block of a task of Communicate, to which the grid must have been passed. The block is valid until
// the task returns.
func (g Grid[T]) Block(comm *taskgraph.Communicator) *Block[T] {
	return (*Block[T])(g.state.block(comm))
}

func (g *gridState) block(comm *taskgraph.Communicator) *block {
	if g == nil {
		panic(errZeroGrid)
	}
	if g.cache.value.port == nil {
		panic(fmt.Errorf("grid: Block was called on the grid of %v, which is not an argument of the running Communicate", &g.layout))
	}
	return g.cache.value.port.get(comm.Task())
}

// A gridCache holds one worker's bookkeeping for the executions on a grid.
type gridCache struct {
	port   port                     // of the execution in progress, or nil
	graphs map[graphKey]*blockGraph // those of which this grid is the first input
}

type graphKey struct{ name, accessModes string }

// A taskBody runs one task, and returns the encoded result of its execution if its rank is 0.
type taskBody func(comm *taskgraph.Communicator) ([]byte, error)

// A blockGraph is a graph of one task per block. Only body changes between executions.
type blockGraph struct {
	graph  *taskgraph.Graph
	ports  []port
	result taskgraph.AllReduceEdge[[]byte]
	body   taskBody
}

// A port passes a grid's blocks to the tasks of a blockGraph.
type port interface {
	bind(plan *executor.Plan, in input)
	get(t *taskgraph.Task) *block
}

type mutablePort struct {
	receptor taskgraph.MutableReceptor[block]
}

func (p mutablePort) bind(plan *executor.Plan, in input) {
	if in.mode == scratchAccess {
		executor.AddCacheInput(plan, p.receptor, in.grid.blocks)
	} else {
		executor.AddMutableInput(plan, p.receptor, in.grid.blocks)
	}
}

func (p mutablePort) get(t *taskgraph.Task) *block { return p.receptor.Get(t) }

type readOnlyPort struct{ receptor taskgraph.Receptor[block] }

func (p readOnlyPort) bind(plan *executor.Plan, in input) {
	executor.AddInput(plan, p.receptor, in.grid.blocks)
}

func (p readOnlyPort) get(t *taskgraph.Task) *block {
	view := p.receptor.Get(t)
	view.cache.value = blockCache{isReadOnly: true}
	return &view
}

func newBlockGraph(name string, inputs []input) (*blockGraph, error) {
	g := &blockGraph{result: taskgraph.AllReduce("result", func(first, _ []byte) []byte { return first })}
	builder := taskgraph.NewBuilder(name)
	vertex := builder.AddCompute("blocks", inputs[0].grid.layout.blockCount(), func(_ context.Context, t *taskgraph.Task) error {
		result, err := g.body(t.Communicator())
		if err == nil && len(result) > 0 {
			g.result.Writer(t).Write(result)
		}
		return err
	}).WithScheduler(placement.Locality()).To(g.result)
	for i, in := range inputs {
		if name := fmt.Sprint("grid ", i); in.mode == readOnlyAccess {
			receptor := taskgraph.NewReceptor[block](name)
			vertex.WithReceptors(receptor)
			g.ports = append(g.ports, readOnlyPort{receptor})
		} else {
			receptor := taskgraph.NewMutableReceptor[block](name)
			vertex.WithReceptors(receptor)
			g.ports = append(g.ports, mutablePort{receptor})
		}
	}
	var err error
	g.graph, err = builder.Build()
	return g, err
}

// checkInputs returns the distinct inputs of grids, or the reason why one execution cannot access them.
func checkInputs(grids []Input) (inputs []input, err error) {
	if len(grids) == 0 {
		return nil, errors.New("grid: Communicate needs at least one grid")
	}
	for i, grid := range grids {
		if grid == nil || grid.toInput().grid == nil {
			return nil, errZeroGrid
		}
		in := grid.toInput()
		switch earlier := slices.IndexFunc(inputs, func(other input) bool { return other.grid == in.grid }); {
		case earlier >= 0 && inputs[earlier] != in:
			return nil, fmt.Errorf("grid: grid %d of Communicate repeats an earlier one with another kind of access", i)
		case i > 0 && in.grid.layout.blockCount() != inputs[0].grid.layout.blockCount():
			return nil, fmt.Errorf("grid: Communicate needs equally many blocks in all grids, but grid 0 has %v, and grid %d has %v", &inputs[0].grid.layout, i, &in.grid.layout)
		case earlier < 0:
			inputs = append(inputs, in)
		}
	}
	return inputs, nil
}

// execute runs body for each block of grids, in a graph with the given name.
func execute(ctx context.Context, w *executor.Worker, name string, body taskBody, grids ...Input) (result []byte, err error) {
	inputs, err := checkInputs(grids)
	if err != nil {
		return nil, err
	}
	g, err := findGraph(name, inputs)
	if err != nil {
		return nil, err
	}
	plan, err := w.Plan(g.graph)
	if err != nil {
		return nil, err
	}
	for i, in := range inputs {
		g.ports[i].bind(plan, in)
		in.grid.cache.value.port = g.ports[i]
	}
	g.body = body
	defer func() {
		g.body = nil
		for _, in := range inputs {
			in.grid.cache.value.port = nil
		}
	}()
	execution, err := w.Execute(ctx, plan)
	if err == nil {
		result, _ = executor.Reduced(execution, g.result)
	}
	return result, err
}

// findGraph returns the cached graph for inputs, and builds it if necessary.
func findGraph(name string, inputs []input) (*blockGraph, error) {
	accessModes := make([]byte, len(inputs))
	for i, in := range inputs {
		accessModes[i] = byte(in.mode)
	}
	cache, key := &inputs[0].grid.cache.value, graphKey{name, string(accessModes)}
	if g := cache.graphs[key]; g != nil {
		return g, nil
	}
	g, err := newBlockGraph(name, inputs)
	if err != nil {
		return nil, err
	}
	if cache.graphs == nil {
		cache.graphs = make(map[graphKey]*blockGraph)
	}
	cache.graphs[key] = g
	return g, nil
}
