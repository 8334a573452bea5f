package grid_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/taskgraph"
)

// changeBlocks returns layout with other random blocks, and a halo that is not wider.
func changeBlocks(random *rand.Rand, layout grid.Layout) grid.Layout {
	layout.Halo, layout.Blocks = random.IntN(layout.Halo+1), nil
	for _, extent := range layout.Shape {
		layout.Blocks = append(layout.Blocks, 1+random.IntN(min(3, extent/max(1, layout.Halo))))
	}
	return layout
}

func TestRedistributeKeepsCellsAndBoundaryCells(t *testing.T) {
	runTrials(t, 100, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 0)
		target, expected := changeBlocks(random, layout), newSerialGrid(layout, hashIndex)
		copied := must(newHashGrid(ctx, w, layout).Redistribute(ctx, w, target))
		must(grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (bool, error) {
			return true, expected.compareBlock(copied.Block(comm), target.Halo)
		}, copied.ReadOnly()))
		return compareCells(ctx, w, copied, expected.cells)
	})
}

func TestRedistributeBetweenBlocksOfOneTask(t *testing.T) {
	runTrials(t, 100, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 0)
		target, expected := changeBlocks(random, layout), newSerialGrid(layout, hashIndex)
		targetCount := must(target.BlockCount())
		_, err := executor.Make(ctx, w, max(must(layout.BlockCount()), targetCount), func(t *taskgraph.Task) (bool, error) {
			src, dst := must(grid.NewBlock[float64](layout, t.Index())), must(grid.NewBlock[float64](target, t.Index()))
			src.Fill(hashIndex)
			src.FillBoundary(hashIndex)
			grid.Redistribute(t.Communicator(), dst, src)
			if dst.Exchange(t.Communicator()); t.Index() >= targetCount {
				return true, nil
			}
			return true, expected.compareBlock(dst, target.Halo)
		})
		return err
	})
}
