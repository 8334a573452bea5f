package executor

import (
	"context"
	"fmt"
	"reflect"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/partition"
	"github.com/twister2go/twister2/internal/taskruntime"
	"github.com/twister2go/twister2/placement"
	"github.com/twister2go/twister2/taskgraph"
)

// A callSpec describes a graph of one vertex, with at most two inputs and one output, as Map and its relatives build it.
type callSpec struct {
	name      string
	site      ir.CallSite // the user's call
	taskCount int
	input     inputMode
}

type inputMode uint8

const (
	noInput inputMode = iota
	readOnlyInput
	mutableInput
)

// newCallSpec describes a call on data. It must be called directly by the public function that the user has called.
func newCallSpec[T any](name string, data dataset.Partitioned[T], input inputMode) callSpec {
	return callSpec{name, ir.Caller(1), data.Partitions(), input}
}

func (s callSpec) wrapError(err error) error { return fmt.Errorf("%v: %s: %w", s.site, s.name, err) }

// A call is the graph of a callSpec, which a worker caches. Only body and operator change between executions. It has no type
// parameters, so that its logic is compiled once.
type call struct {
	placed *graphPlacement
	inputs []*ir.Port
	output any // the taskgraph.Collector or taskgraph.AllReduceEdge that declareOutput has made

	body     callBody
	operator any // of a reduction
}

// callInputs holds a call's DataSet, and the read-only second one of UpdateWith. Those that it lacks are nil.
type callInputs [2]partition.Set

// A callBody runs one task.
type callBody func(t *taskgraph.Task, inputs callInputs, output any) error

// A callRequest holds the arguments of one execution of a call.
type callRequest struct {
	callKey
	inputs   callInputs
	body     callBody
	operator any
	// declareOutput, unless nil, sets c.output and declares it on v. It returns an error if its type cannot be encoded.
	declareOutput func(c *call, v *taskgraph.Vertex) error
}

// maxCachedCalls bounds the cache of a job whose partition counts keep changing. A cached call holds no user data.
const maxCachedCalls = 256

type callKey struct {
	callSpec
	inputType, outputType reflect.Type
	secondInputType       reflect.Type // nil unless there is a second input
}

// partitionOf returns the task's partition of input, or nil if there is no input.
func partitionOf[T any](t *taskgraph.Task, input partition.Set) *T {
	if input == nil {
		return nil
	}
	return &input.(*partition.TypedSet[T]).Values[t.Index()]
}

//go:noinline
func mapPartitions[T, U any](ctx context.Context, w *Worker, s callSpec, data dataset.Partitioned[T], f func(*taskgraph.Task, *T) (U, error)) (dataset.Partitioned[U], error) {
	result, err := w.executeCall(ctx, callRequest{
		callKey: callKey{s, reflect.TypeFor[T](), reflect.TypeFor[U](), nil},
		inputs:  callInputs{erasePartitions(data)},
		body: func(t *taskgraph.Task, inputs callInputs, output any) error {
			value, err := f(t, partitionOf[T](t, inputs[0]))
			if err == nil {
				output.(taskgraph.Collector[U]).Set(t, value)
			}
			return err
		},
		declareOutput: declareCollector[U],
	})
	if err != nil {
		return dataset.Partitioned[U]{}, err
	}
	return toDataSet[U](result.outputs[0]), nil
}

func declareCollector[U any](c *call, v *taskgraph.Vertex) error {
	collector := taskgraph.NewCollector[U]("output")
	c.output = collector
	v.WithCollectors(collector)
	return ir.PortOf(collector).Err
}

func makePartitions[T any](ctx context.Context, w *Worker, s callSpec, f func(*taskgraph.Task) (T, error)) (dataset.Partitioned[T], error) {
	return mapPartitions(ctx, w, s, dataset.Partitioned[struct{}]{}, func(t *taskgraph.Task, _ *struct{}) (T, error) { return f(t) })
}

//go:noinline
func reducePartitions[T, U any](ctx context.Context, w *Worker, s callSpec, data dataset.Partitioned[T], f func(*taskgraph.Task, *T) (U, error), op func(a, b U) U) (total U, err error) {
	if op == nil {
		return total, s.wrapError(ir.ErrNoOperator)
	}
	result, err := w.executeCall(ctx, callRequest{
		callKey: callKey{s, reflect.TypeFor[T](), reflect.TypeFor[U](), nil},
		inputs:  callInputs{erasePartitions(data)},
		body: func(t *taskgraph.Task, inputs callInputs, output any) error {
			value, err := f(t, partitionOf[T](t, inputs[0]))
			if err == nil {
				output.(taskgraph.AllReduceEdge[U]).Writer(t).Write(value)
			}
			return err
		},
		operator:      op,
		declareOutput: declareAllReduce[U],
	})
	if err == nil {
		total, _ = ir.Unbox[U](result.stepResult.Reduced[0])
	}
	return total, err
}

func declareAllReduce[U any](c *call, v *taskgraph.Vertex) error {
	edge := taskgraph.AllReduce("result", func(a, b U) U { return c.operator.(func(a, b U) U)(a, b) })
	c.output = edge
	v.To(edge)
	return ir.Deref[ir.Edge](edge).Err
}

//go:noinline
func visitPartitions[T any](ctx context.Context, w *Worker, s callSpec, data dataset.Partitioned[T], f func(*taskgraph.Task, *T) error) error {
	_, err := w.executeCall(ctx, callRequest{
		callSpec: s, inputType: reflect.TypeFor[T](),
		inputs: callInputs{erasePartitions(data)},
		body:   func(t *taskgraph.Task, inputs callInputs, _ any) error { return f(t, partitionOf[T](t, inputs[0])) },
	})
	return err
}

//go:noinline
func visitPartitionPairs[T, U any](ctx context.Context, w *Worker, s callSpec, data dataset.Partitioned[T], other dataset.Partitioned[U], f func(*taskgraph.Task, *T, U) error) error {
	_, err := w.executeCall(ctx, callRequest{
		callSpec: s, inputType: reflect.TypeFor[T](), secondInputType: reflect.TypeFor[U](),
		inputs: callInputs{erasePartitions(data), erasePartitions(other)},
		body: func(t *taskgraph.Task, inputs callInputs, _ any) error {
			return f(t, partitionOf[T](t, inputs[0]), *partitionOf[U](t, inputs[1]))
		},
	})
	return err
}

func (w *Worker) executeCall(ctx context.Context, r callRequest) (*Result, error) {
	if err := w.checkReady(); err != nil {
		return nil, err
	}
	c := w.calls[r.callKey]
	if c == nil {
		c = new(call)
		if err := c.build(ctx, w, r); err != nil {
			return nil, err
		}
		if len(w.calls) == maxCachedCalls {
			clear(w.calls)
		}
		w.calls[r.callKey] = c
	}
	plan := w.newPlan(c.placed, r.name)
	for i, port := range c.inputs {
		if err := plan.bindPartitions(port, r.inputs[i]); err != nil {
			return nil, r.wrapError(err)
		}
	}
	c.body, c.operator = r.body, r.operator
	defer func() { c.body, c.operator = nil, nil }()
	return w.Execute(ctx, plan)
}

func (c *call) build(ctx context.Context, w *Worker, r callRequest) (err error) {
	s := r.callSpec
	if s.taskCount < 0 || s.taskCount > taskgraph.MaxParallelism {
		return s.wrapError(fmt.Errorf("the partition count is %d, but must be from 0 to %d", s.taskCount, taskgraph.MaxParallelism))
	}
	b := s.newBuilder()
	v := b.AddCompute(s.name, s.taskCount, c.runTask)
	if s.input != noInput {
		c.inputs = append(c.inputs, &ir.Port{Name: "input", Type: r.inputType.String(), Site: s.site, Mutable: s.input == mutableInput})
	}
	if r.secondInputType != nil {
		c.inputs = append(c.inputs, &ir.Port{Name: "second input", Type: r.secondInputType.String(), Site: s.site})
	}
	for _, port := range c.inputs {
		// The graph keeps only the port, so the Receptor's type argument does not matter.
		v.WithReceptors(taskgraph.Receptor[struct{}](ir.RefTo(port))).WithScheduler(placement.Locality())
	}
	if r.declareOutput != nil {
		if err := r.declareOutput(c, v); err != nil {
			return s.wrapError(err)
		}
	}
	c.placed, err = s.planGraph(ctx, w, b)
	return err
}

func (c *call) runTask(_ context.Context, t *taskgraph.Task) error {
	var inputs callInputs
	for i, port := range c.inputs {
		inputs[i] = (*taskruntime.Task)(t).Runtime().Input(port).(partition.Set)
	}
	return c.body(t, inputs, c.output)
}

func (s callSpec) newBuilder() *taskgraph.Builder { return taskgraph.NewBuilder(s.site.String()) }

// planGraph builds and places the graph in b. Placement errors point to the user's call.
func (s callSpec) planGraph(ctx context.Context, w *Worker, b *taskgraph.Builder) (*graphPlacement, error) {
	graph, err := b.Build()
	if err != nil {
		return nil, err
	}
	for _, v := range specOf(graph).Vertices {
		v.Site = s.site
	}
	return w.prepareGraph(ctx, specOf(graph))
}

// executeOnce runs the graph in b without caching it. bind, unless nil, adds the inputs.
func (s callSpec) executeOnce(ctx context.Context, w *Worker, b *taskgraph.Builder, bind func(*Plan) error) (*Result, error) {
	p, err := s.planGraph(ctx, w, b)
	if err != nil {
		return nil, err
	}
	plan := w.newPlan(p, s.name)
	if bind != nil {
		if err := bind(plan); err != nil {
			return nil, s.wrapError(err)
		}
	}
	return w.Execute(ctx, plan)
}
