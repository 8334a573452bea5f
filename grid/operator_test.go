package grid_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

func TestOperatorMatchesSerialLoops(t *testing.T) {
	runTrials(t, 120, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 1)
		stencil, expected := newRandomStencil(random, layout, true), newSerialGrid(layout, hashIndex)
		expected.boundary = func(grid.Index) float64 { return 0 }
		expected = expected.apply(stencil)
		x := must(grid.ToVector(ctx, w, must(grid.New(ctx, w, layout, hashIndex))))
		y := must(grid.FromVector(ctx, w, layout, must(linalg.Apply(ctx, w, must(stencil.Operator(layout)), x))))
		_, err := grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (bool, error) {
			return true, expected.compareBlock(y.Block(comm), layout.Halo)
		}, y.ReadOnly())
		return err
	})
}

// A vector that is zero outside one block shows that block of the matrix.
func TestOperatorsDotProductAndDiagonalsMatchItsProduct(t *testing.T) {
	runTrials(t, 60, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 1)
		operator := must(newRandomStencil(random, layout, true).Operator(layout))
		open, selected := operator.Bind(new(linalg.Inputs)), random.IntN(operator.Layout().BlockCount())
		vector := must(linalg.NewVector(ctx, w, operator.Layout(), func(i int) float64 { return hashIndex(grid.Index{i}) }))
		return executor.Update(ctx, w, vector.Blocks(), func(t *taskgraph.Task, part *[]float64) error {
			x, y, block := *part, make([]float64, len(*part)), must(open(t.Communicator()))
			if t.Index() != selected {
				clear(x)
				return block.Apply(y, x)
			}
			if dot := must(block.(linalg.DotApplier).ApplyDot(y, x)); dot != floats.Dot(x, y) {
				return fmt.Errorf("%+v: the dot product is %v, expected %v", layout, dot, floats.Dot(x, y))
			}
			diagonal := make([]float64, len(x))
			block.(linalg.Diagonaler).Diagonal(diagonal)
			for entry := range block.(linalg.DiagonalBlocker).DiagonalBlock() {
				if y[entry.Row] -= entry.Value * x[entry.Col]; entry.Row == entry.Col {
					diagonal[entry.Row] -= entry.Value
				}
			}
			if productError, diagonalError := floats.Norm(y, 1), floats.Norm(diagonal, 1); productError != 0 || diagonalError != 0 {
				return fmt.Errorf("%+v: the diagonal block differs from the product by %v, and from the diagonal by %v", layout, productError, diagonalError)
			}
			return nil
		})
	})
}
