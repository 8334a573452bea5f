package linalg

import (
	"context"
	"fmt"
	"iter"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel/vector"
	"github.com/twister2go/twister2/taskgraph"
)

// An Operator is a square linear map on distributed vectors. A preconditioner is an Operator too.
type Operator interface {
	// Layout returns the layout of the vectors that the operator reads and writes.
	Layout() Layout
	// Bind is called on every worker before the tasks that apply the operator start. It adds the DataSets that they
	// read, if any, to inputs.
	Bind(inputs *Inputs) OpenFunc
}

// An OpenFunc returns the part of an Operator for one task, whose block is comm.Rank(). All tasks call it at the start
// of each execution, concurrently, so it may communicate. A solver runs many steps per execution.
type OpenFunc func(comm *taskgraph.Communicator) (BlockOperator, error)

// A BlockOperator is one task's part of an Operator, and is valid until that task returns. It may also implement
// DotApplier, Diagonaler and DiagonalBlocker.
type BlockOperator interface {
	// Apply sets every element of y to the task's block of A x, given its block of x. All tasks call it together, so
	// it may run collectives and exchange messages with any tag, all of which must be received before it returns.
	// x and y do not overlap. It must not modify x, read y before writing it, or retain either.
	Apply(y, x []float64) error
}

// A DotApplier is a BlockOperator that computes a dot product in the same pass over memory as its product. CG uses it.
type DotApplier interface {
	// ApplyDot is Apply, and returns the sum of x[i] * y[i] over the task's block only, in any fixed order.
	ApplyDot(y, x []float64) (float64, error)
}

// A Diagonaler is a BlockOperator that knows its diagonal, which Jacobi preconditioning needs.
type Diagonaler interface {
	// Diagonal sets dst to the task's block of the diagonal. dst is zero on entry.
	Diagonal(dst []float64)
}

// A DiagonalBlocker is a BlockOperator that knows its diagonal block, which block-Jacobi preconditioning needs.
type DiagonalBlocker interface {
	// DiagonalBlock yields the entries whose row and column are both in the task's block, in any fixed order, with
	// indexes relative to the block's first. Duplicates are summed.
	DiagonalBlock() iter.Seq[Entry]
}

// An Entry is one element of a matrix. Row and Col count from 0.
type Entry struct {
	Row, Col int
	Value    float64
}

// Inputs collects the DataSets that the tasks of one graph read.
type Inputs struct {
	receptors []taskgraph.AnyReceptor
	bindings  []func(*executor.Plan)
}

// Add makes data, which must have one partition for each block, a read-only input. An OpenFunc gets its partition from
// the result, with Get(comm.Task()).
func (in *Inputs) Add[T any](data dataset.Partitioned[T]) taskgraph.Receptor[T] {
	receptor := taskgraph.NewReceptor[T](fmt.Sprint("input ", len(in.bindings)))
	in.receptors = append(in.receptors, receptor)
	in.bindings = append(in.bindings, executor.Input(receptor, data))
	return receptor
}

// NewOperator returns the matrix-free Operator that calls apply, as described for BlockOperator.Apply, in each task.
func NewOperator(layout Layout, apply func(comm *taskgraph.Communicator, y, x []float64) error) Operator {
	return funcOperator{layout, func(*Inputs) OpenFunc {
		return func(comm *taskgraph.Communicator) (BlockOperator, error) {
			return applyFunc(func(y, x []float64) error { return apply(comm, y, x) }), nil
		}
	}}
}

type funcOperator struct {
	layout Layout
	bind   func(*Inputs) OpenFunc
}

func (o funcOperator) Layout() Layout { return o.layout }

func (o funcOperator) Bind(inputs *Inputs) OpenFunc { return o.bind(inputs) }

type applyFunc func(y, x []float64) error

func (f applyFunc) Apply(y, x []float64) error { return f(y, x) }

// applyDot is DotApplier.ApplyDot for any operator.
func applyDot(operator BlockOperator, y, x []float64) (float64, error) {
	if fused, ok := operator.(DotApplier); ok {
		return fused.ApplyDot(y, x)
	}
	err := operator.Apply(y, x)
	return vector.Dot(x, y), err
}

// Apply returns the new vector a x.
func Apply(ctx context.Context, w *executor.Worker, a Operator, x Vector) (Vector, error) {
	if err := checkLayoutsMatch("the operator", a.Layout(), "x", x.layout); err != nil {
		return Vector{}, err
	}
	var inputs Inputs
	xBlocks := inputs.Add(x.blocks)
	blocks, err := mapOperator(ctx, w, "linalg.Apply", a, &inputs, func(t *taskgraph.Task, operator BlockOperator) ([]float64, error) {
		xBlock := xBlocks.Get(t)
		y := make([]float64, len(xBlock))
		return y, operator.Apply(y, xBlock)
	})
	return Vector{x.layout, blocks}, err
}
