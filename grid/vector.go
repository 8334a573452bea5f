package grid

import (
	"context"
	"fmt"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

// ToVector returns a copy of the grid's cells as a vector. Each block of the grid becomes one block of the vector, in
// row-major order. The whole vector is therefore in row-major order if only the first axis has several blocks.
func ToVector(ctx context.Context, w *executor.Worker, g Grid[float64]) (linalg.Vector, error) {
	if g.state == nil {
		return linalg.Vector{}, errZeroGrid
	}
	blocks, err := executor.Map(ctx, w, g.state.blocks, func(_ *taskgraph.Task, b block) ([]float64, error) {
		values, view := make([]float64, b.owned.cellCount()), newDenseView(b.layout, b.rank)
		view.words = viewFloats(values)
		copyCells(view.region(b.owned), b.region(b.owned))
		return values, nil
	})
	if err != nil {
		return linalg.Vector{}, err
	}
	return linalg.NewVectorFromBlocks(ctx, w, blocks)
}

// FromVector is the inverse of ToVector. The grid has boundary cells of 0, and current halos.
func FromVector(ctx context.Context, w *executor.Worker, layout Layout, v linalg.Vector) (Grid[float64], error) {
	d, err := layout.resolve()
	if err != nil {
		return Grid[float64]{}, err
	}
	if v.Layout().BlockCount() != d.blockCount() {
		return Grid[float64]{}, fmt.Errorf("grid: the vector has %v, but the layout has %v", v.Layout(), &d)
	}
	blocks, err := executor.Map(ctx, w, v.Blocks(), func(t *taskgraph.Task, values []float64) (block, error) {
		view := newDenseView(d, t.Index())
		if len(values) != view.owned.cellCount() {
			return block{}, fmt.Errorf("grid: block %d of the vector has length %d, but has %d cells with %v", t.Index(), len(values), view.owned.cellCount(), &d)
		}
		b := newBlock(d, t.Index(), wordSize)
		view.words = viewFloats(values)
		copyCells(b.region(b.owned), view.region(b.owned))
		return b, nil
	})
	if err != nil {
		return Grid[float64]{}, err
	}
	state, err := assembleGrid(ctx, w, d, wordSize, blocks)
	return Grid[float64]{state}, err
}

func (d *decomposition) toVectorLayout() (linalg.Layout, error) {
	lengths := make([]int, d.blockCount())
	for rank := range lengths {
		owned := d.ownedBox(rank)
		lengths[rank] = owned.cellCount()
	}
	return linalg.NewLayoutFromLengths(lengths)
}
