package linalg

import (
	"context"
	"fmt"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// solverState is the state of a solver's Loop.
type solverState struct {
	x          dataset.Partitioned[[]float64]
	workspaces dataset.Partitioned[workspace]
	progress   progress
}

// solve runs a Loop whose iterations each execute one graph, in which a solverTask for each block runs several
// iterations of the method.
func solve(ctx context.Context, w *executor.Worker, m method, a Operator, b Vector, options Options) (Solution, error) {
	if err := options.resolve(a, b); err != nil {
		return Solution{}, err
	}
	initState := func() (state solverState, err error) {
		var x Vector
		if options.hasGuess() {
			x, err = options.Guess.Clone(ctx, w)
		} else {
			x, err = NewVector(ctx, w, b.layout, nil)
		}
		if state.x = x.blocks; err == nil {
			state.workspaces, err = executor.Map(ctx, w, x.blocks, func(*taskgraph.Task, []float64) (workspace, error) { return workspace{}, nil })
		}
		return state, err
	}
	var plan *executor.Plan
	progressEdge := taskgraph.AllReduce("progress", func(first, _ progress) progress { return first })
	state, err := executor.Loop(ctx, w, m.name, initState, func(_ int, state *solverState) (done bool, err error) {
		if plan == nil {
			if plan, err = planSolver(w, m, a, b, &options, state, progressEdge); err != nil {
				return false, err
			}
		}
		result, err := w.Execute(ctx, plan)
		if err != nil {
			return false, err
		}
		state.progress, _ = executor.Reduced(result, progressEdge)
		w.Report("residual", state.progress.residual)
		w.Report("iterations", float64(state.progress.iterations))
		return state.progress.stop != "", nil
	}, executor.MaxIterations((options.MaxIterations-1)/options.ReportInterval+1))
	if err != nil {
		return Solution{}, err
	}
	p := state.progress
	if p.failure != "" {
		err = fmt.Errorf("linalg: %s: %s", m.name, p.failure)
	}
	return Solution{Vector{b.layout, state.x}, p.stop, p.iterations, p.residual}, err
}

func planSolver(w *executor.Worker, m method, a Operator, b Vector, options *Options, state *solverState, progressEdge taskgraph.AllReduceEdge[progress]) (*executor.Plan, error) {
	var inputs Inputs
	open, bBlocks := a.Bind(&inputs), inputs.Add(b.blocks)
	var openPreconditioner OpenFunc
	if options.Preconditioner != nil {
		openPreconditioner = options.Preconditioner.Bind(&inputs)
	}
	xBlocks, workspaces := inputs.addMutable("x", state.x), inputs.addMutable("workspace", state.workspaces)
	builder := taskgraph.NewBuilder("linalg." + m.name)
	inputs.addVertex(builder, m.name, b.layout.BlockCount(), func(t *taskgraph.Task) (err error) {
		s := solverTask{method: m, options: options, comm: t.Communicator(), b: bBlocks.Get(t), x: *xBlocks.Get(t), workspace: workspaces.Get(t)}
		s.firstRow, _ = b.layout.Range(t.Index())
		if s.a, err = open(s.comm); err == nil && openPreconditioner != nil {
			s.preconditioner, err = openPreconditioner(s.comm)
		}
		if err == nil {
			err = s.run()
		}
		if t.Index() == 0 {
			progressEdge.Writer(t).Write(s.progress)
		}
		return err
	}).To(progressEdge)
	graph, err := builder.Build()
	if err != nil {
		return nil, err
	}
	plan, err := w.Plan(graph)
	if err != nil {
		return nil, err
	}
	for _, bind := range inputs.bindings {
		bind(plan)
	}
	return plan, nil
}
