package grid_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/taskgraph"
)

func TestExchangeFillsHalosAndCornersAndKeepsBoundaryCells(t *testing.T) {
	runTrials(t, 200, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 0)
		g, initial := newHashGrid(ctx, w, layout), newSerialGrid(layout, hashIndex)
		changed := newSerialGrid(layout, func(p grid.Index) float64 { return hashIndex(p) + 0.5 })
		changed.boundary = func(p grid.Index) float64 { return hashIndex(p) + 0.25 }
		_, err := grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (bool, error) {
			b := g.Block(comm)
			check(initial.compareBlock(b, layout.Halo))
			for p := range b.Rows() {
				row := b.Row(p)
				for i := range row {
					row[i] += 0.5
				}
			}
			b.FillBoundary(changed.boundary)
			b.Exchange(comm)
			return true, changed.compareBlock(b, layout.Halo)
		}, g)
		return err
	})
}

// The blocks have 3-byte cells, live in a user's partitions, and are fewer than the ranks.
func TestExchangeInUsersOwnTask(t *testing.T) {
	type cell [3]uint8
	runTrials(t, 40, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 1)
		value := func(p grid.Index) cell { return cell{uint8(p[0]), uint8(p[1]), uint8(p[2])} }
		blocks := must(executor.Make(ctx, w, must(layout.BlockCount())+2, func(t *taskgraph.Task) (*grid.Block[cell], error) {
			return grid.NewBlock[cell](layout, t.Index())
		}))
		_, err := executor.Communicate(ctx, w, blocks, func(comm *taskgraph.Communicator, part **grid.Block[cell]) (bool, error) {
			b, expected := *part, must(grid.NewBlock[cell](layout, comm.Rank()))
			expected.Fill(value)
			expected.FillBoundary(value)
			b.FillBoundary(value)
			for p := range b.Rows() {
				copy(b.Row(p), expected.Row(p))
			}
			comm.Send(comm.Rank(), 0, []int{7}) // A user's message stays apart from the exchange.
			b.Exchange(comm)
			comm.Recv(comm.Rank(), 0, []int{0})
			for i, actual := range b.Data() {
				if actual != expected.Data()[i] {
					return false, fmt.Errorf("%+v: element %d is %v, expected %v", layout, i, actual, expected.Data()[i])
				}
			}
			return true, nil
		})
		return err
	})
}
