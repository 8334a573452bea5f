package linalg

import (
	"context"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/placement"
	"github.com/twister2go/twister2/taskgraph"
)

// addMutable is Add for a DataSet that the tasks modify.
func (in *Inputs) addMutable[T any](name string, data dataset.Partitioned[T]) taskgraph.MutableReceptor[T] {
	receptor := taskgraph.NewMutableReceptor[T](name)
	in.receptors = append(in.receptors, receptor)
	in.bindings = append(in.bindings, executor.MutableInput(receptor, data))
	return receptor
}

// addVertex adds a vertex whose tasks receive the inputs, and run where their partitions are.
func (in *Inputs) addVertex(builder *taskgraph.Builder, name string, taskCount int, run func(*taskgraph.Task) error) *taskgraph.Vertex {
	vertex := builder.AddCompute(name, taskCount, func(_ context.Context, t *taskgraph.Task) error { return run(t) })
	if len(in.receptors) > 0 {
		vertex.WithReceptors(in.receptors...).WithScheduler(placement.Locality())
	}
	return vertex
}

// mapOperator opens a in one task for each of its blocks, and returns the DataSet of f's results.
func mapOperator[T any](ctx context.Context, w *executor.Worker, name string, a Operator, inputs *Inputs, f func(*taskgraph.Task, BlockOperator) (T, error)) (dataset.Partitioned[T], error) {
	builder, open, output := taskgraph.NewBuilder(name), a.Bind(inputs), taskgraph.NewCollector[T]("output")
	inputs.addVertex(builder, name, a.Layout().BlockCount(), func(t *taskgraph.Task) error {
		operator, err := open(t.Communicator())
		if err != nil {
			return err
		}
		block, err := f(t, operator)
		output.Set(t, block)
		return err
	}).WithCollectors(output)
	result, err := executor.Run(ctx, w, builder, inputs.bindings...)
	if err != nil {
		return dataset.Partitioned[T]{}, err
	}
	return executor.Output(result, output), nil
}
