package grid_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
)

// The cells are integers, so every summation order gives the same bits.
func TestReductionsMatchGonum(t *testing.T) {
	runTrials(t, 40, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 0)
		square := func(p grid.Index) float64 { return hashIndex(p) * hashIndex(p) }
		x, y := newSerialGrid(layout, hashIndex).cells, newSerialGrid(layout, square).cells
		a, b := must(grid.New(ctx, w, layout, hashIndex)), must(grid.New(ctx, w, layout, square))
		singles := must(grid.New(ctx, w, layout, func(p grid.Index) float32 { return float32(hashIndex(p)) }))
		pairs := must(grid.New(ctx, w, layout, func(p grid.Index) complex128 { return complex(hashIndex(p), square(p)) }))
		singlePairs := must(grid.New(ctx, w, layout, func(p grid.Index) complex64 { return complex(1, float32(hashIndex(p))) }))
		smallest, largest, err := grid.MinMax(ctx, w, singles)
		for name, pair := range map[string][2]any{
			"Sum":           {must(grid.Sum(ctx, w, a)), floats.Sum(x)},
			"float32 Sum":   {must(grid.Sum(ctx, w, singles)), float32(floats.Sum(x))},
			"complex Sum":   {must(grid.Sum(ctx, w, pairs)), complex(floats.Sum(x), floats.Sum(y))},
			"complex64 Sum": {must(grid.Sum(ctx, w, singlePairs)), complex(float32(len(x)), float32(floats.Sum(x)))},
			"Dot":           {must(grid.Dot(ctx, w, a, b)), floats.Dot(x, y)},
			"float32 Dot":   {must(grid.Dot(ctx, w, singles, singles)), floats.Dot(x, x)},
			"complex Norm":  {must(grid.Norm(ctx, w, pairs)), math.Sqrt(floats.Dot(x, x) + floats.Dot(y, y))},
			"minimum":       {smallest, float32(floats.Min(x))},
			"maximum":       {largest, float32(floats.Max(x))},
		} {
			if pair[0] != pair[1] {
				return fmt.Errorf("%+v: %s is %v, expected %v", layout, name, pair[0], pair[1])
			}
		}
		return err
	})
}

func TestSumIsCompensatedAndNonFiniteResultsAreErrors(t *testing.T) {
	check(runJob(t.Context(), t.TempDir(), 2, func(ctx context.Context, w *executor.Worker) error {
		newGrid := func(cells map[grid.Index]float64) grid.Grid[float64] {
			return must(grid.New(ctx, w, grid.Layout{Shape: []int{6, 5}, Blocks: []int{3, 1}, Halo: 1}, func(p grid.Index) float64 { return cells[p] }))
		}
		cancelling := newGrid(map[grid.Index]float64{{0, 0}: 1, {0, 1}: 1e100, {1, 0}: 1, {1, 4}: -1e100})
		check(cancelling.FillBoundary(ctx, w, func(grid.Index) float64 { return math.NaN() }))
		if sum := must(grid.Sum(ctx, w, cancelling)); sum != 2 {
			t.Errorf("the sum is %v, expected 2", sum)
		}
		withNaN := newGrid(map[grid.Index]float64{{3, 2}: math.NaN(), {5, 0}: math.NaN()})
		expectError(t, dropValue(grid.Sum(ctx, w, withNaN)), "grid: Sum: the cell [3 2] is NaN")
		expectError(t, dropValue(grid.Dot(ctx, w, cancelling, withNaN)), "grid: Dot: the cell [3 2] of b is NaN")
		_, _, err := grid.MinMax(ctx, w, withNaN)
		expectError(t, err, "grid: MinMax: the cell [3 2] is NaN")
		expectError(t, dropValue(grid.Norm(ctx, w, newGrid(map[grid.Index]float64{{5, 4}: math.Inf(-1)}))), "grid: Norm: the cell [5 4] is -Inf")
		expectError(t, dropValue(grid.Norm(ctx, w, newGrid(map[grid.Index]float64{{5, 4}: 1e200}))), "the result overflows")
		return nil
	}))
}
