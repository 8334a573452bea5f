package linear

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml/linear/internal/kernel"
	"github.com/twister2go/twister2/taskgraph"
)

// initialize evaluates the objective at zero parameters, and returns that point and its diagonal preconditioner.
// The same pass yields the column means and variances, from which it sets e.origin and the row norms.
func (e *objectiveEvaluator) initialize(ctx context.Context) (point, preconditioner, error) {
	// A variance below this fraction of the column's mean square has lost half its digits to cancellation.
	const minVarianceFraction = 1e-8
	start, sums, err := e.evaluate(ctx, make([]float64, e.parameterCount()), diagonalCurvature)
	if err != nil {
		return point{}, preconditioner{}, err
	}
	// At zero all rows have the same curvature, so the weighted sums are proportional to unweighted moments.
	means, variances, hasLargeOffset := make([]float64, e.columns), make([]float64, e.columns), false
	for j := range e.columns {
		meanSquare := sums[e.parameterCount()+j] / sums[e.columns]
		if !(meanSquare <= math.MaxFloat64) {
			return point{}, preconditioner{}, fmt.Errorf("column %d holds NaN, infinity or numbers whose squares times C are too large for a float64", e.selection.originalIndex(j))
		}
		if !e.NoIntercept {
			means[j] = sums[j] / sums[e.columns]
		}
		variances[j] = max(meanSquare-means[j]*means[j], minVarianceFraction*meanSquare)
		hasLargeOffset = hasLargeOffset || meanSquare-means[j]*means[j] < minVarianceFraction*meanSquare
	}
	if hasLargeOffset && e.origin == nil && !e.sparse {
		e.origin = means
		return e.initialize(ctx)
	}
	if len(e.terms) > 0 {
		err = e.computeRowNorms(ctx, means, variances, 1/sums[e.columns])
	}
	return start, e.newDiagonalPreconditioner(sums), err
}

// computeRowNorms sets each row's entry in shard.Norms to 1 + Σ (x - mean)² / (variance + ridge). If Hessians use
// all rows, the norms stay 1.
func (p *problem) computeRowNorms(ctx context.Context, means, variances []float64, ridge float64) (err error) {
	squareWeights, valueWeights := make([]float64, p.outputWidth()), make([]float64, p.outputWidth())
	for j, mean := range means {
		squareWeights[j] = 1 / (variances[j] + ridge)
		valueWeights[j] = -2 * mean * squareWeights[j]
		valueWeights[p.columns] += mean * mean * squareWeights[j]
	}
	norms := func(block dataset.Block) []float32 {
		var s scratch
		rows, norms := newKernelRows(block, p.origin), slices.Repeat([]float32{1}, block.Rows)
		for first, n := 0, chooseTileRows(rows, 1); first < block.Rows && p.sampleFraction < 1; first += n {
			tile := rows.Slice(first, min(first+n, block.Rows), &s.tile)
			values, squares := kernel.Resize(&s.margins, tile.Len()), kernel.Resize(&s.curvatures, tile.Len())
			tile.Squares(&s.squares).Margins(p.backend, squares, squareWeights)
			tile.Margins(p.backend, values, valueWeights)
			for i, norm := range floats.AddTo(values, values, squares) {
				norms[first+i] += float32(math.Abs(norm))
			}
		}
		return norms
	}
	p.shards, err = executor.Map(ctx, p.w, p.shards, func(_ *taskgraph.Task, group []shard) ([]shard, error) {
		group = slices.Clone(group)
		for i := range group {
			group[i].Norms = norms(group[i].Block)
		}
		return group, nil
	})
	return err
}
