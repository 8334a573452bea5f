package grid_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/taskgraph"
)

// expectError fails the test unless err contains expected.
func expectError(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("the error is %v, expected %q", err, expected)
	}
}

func dropValue[T any](_ T, err error) error { return err }

func TestInvalidLayoutNamesItsValues(t *testing.T) {
	for expected, layout := range map[string]grid.Layout{
		"the shape [] has 0 axes":                                   {},
		"the shape [1 2 3 4] has 4 axes":                            {Shape: []int{1, 2, 3, 4}},
		"the shape is [4 0], but":                                   {Shape: []int{4, 0}},
		"the shape [4294967296 4294967296] has more than":           {Shape: []int{1 << 32, 1 << 32}},
		"Blocks is [2], but must have one entry":                    {Shape: []int{4, 4}, Blocks: []int{2}},
		"Periodic is [true], but must have one entry":               {Shape: []int{4, 4}, Periodic: []bool{true}},
		"Blocks is [1 5], but axis 1 of the shape [9 4] can have 1": {Shape: []int{9, 4}, Blocks: []int{1, 5}},
		"Blocks is [-1], but":                                       {Shape: []int{9}, Blocks: []int{-1}},
		"gives 100000000 blocks":                                    {Shape: []int{1e4, 1e4}, Blocks: []int{1e4, 1e4}},
		"Halo is -1":                                                {Shape: []int{9}, Halo: -1},
		"Halo is 3, but the narrowest block has extent 2 on axis 0, with shape [9 8] in [4 1] blocks": {Shape: []int{9, 8}, Blocks: []int{4, 1}, Halo: 3},
	} {
		expectError(t, dropValue(layout.BlockCount()), expected)
		expectError(t, dropValue(grid.NewBlock[float64](layout, 0)), expected)
	}
	valid := grid.Layout{Shape: []int{4}}
	expectError(t, dropValue(grid.NewBlock[float64](valid, -1)), "the rank is -1")
	expectError(t, dropValue(grid.NewBlock[struct{ name string }](valid, 0)), "the cell type is struct { name string }")
	expectError(t, dropValue(grid.NewBlock[[0]int](valid, 0)), "the cell type is [0]int")
}

func TestInvalidGridArgumentsNameTheirValues(t *testing.T) {
	check(runJob(t.Context(), t.TempDir(), 2, func(ctx context.Context, w *executor.Worker) error {
		newGrid := func(rowCount int, blocks ...int) grid.Grid[float64] {
			return must(grid.New(ctx, w, grid.Layout{Shape: []int{rowCount, 6}, Blocks: blocks, Halo: 1}, hashIndex))
		}
		g, longer, columns, thirds := newGrid(8, 2, 1), newGrid(9, 2, 1), newGrid(8, 1, 2), newGrid(8, 3, 1)
		var zero grid.Grid[float64]
		communicate := func(grids ...grid.Input) error {
			return dropValue(grid.Communicate(ctx, w, func(*taskgraph.Communicator) (int, error) { return 0, nil }, grids...))
		}
		iterate := func(stencil grid.Stencil) error { return g.Iterate(ctx, w, 1, stencil) }
		vector := must(grid.ToVector(ctx, w, g))

		expectError(t, dropValue(grid.Dot(ctx, w, g, longer)), "a has shape [8 6], but b has shape [9 6]")
		expectError(t, dropValue(grid.Dot(ctx, w, g, columns)), "a has shape [8 6] in [2 1] blocks, but b has shape [8 6] in [1 2] blocks")
		expectError(t, dropValue(g.Redistribute(ctx, w, longer.Layout())), "the grid has shape [8 6], but the new layout has shape [9 6]")
		expectError(t, communicate(g, thirds), "grid 0 has shape [8 6] in [2 1] blocks, and grid 1 has shape [8 6] in [3 1] blocks")
		expectError(t, communicate(g, g.ReadOnly()), "grid 1 of Communicate repeats an earlier one")
		expectError(t, communicate(), "needs at least one grid")
		expectError(t, iterate(grid.Stencil{{0, -2}: 1}), "the offset [0 -2], but the grid has 2 axes and a halo of 1")
		expectError(t, iterate(grid.Stencil{{0, 0, 1}: 1}), "the offset [0 0 1], but the grid has 2 axes")
		expectError(t, iterate(grid.Stencil{{1, 0}: math.NaN()}), "weight at the offset [1 0] is NaN")
		expectError(t, iterate(grid.Stencil{{}: 0}), "needs one that is not 0")
		expectError(t, g.Iterate(ctx, w, -3, grid.Stencil{{}: 1}), "the step count is -3")
		expectError(t, g.Iterate(ctx, w, 1, nil), "the kernel is nil")
		expectError(t, dropValue(grid.Stencil{{2, 0}: 1}.Operator(g.Layout())), "the offset [2 0]")
		expectError(t, dropValue(grid.FromVector(ctx, w, thirds.Layout(), vector)), "the vector has length 48 in 2 blocks, but the layout has shape [8 6] in [3 1] blocks")
		expectError(t, dropValue(grid.FromVector(ctx, w, longer.Layout(), vector)), "block 1 of the vector has length 24, but has 30 cells")
		for _, err := range []error{
			communicate(zero), zero.FillBoundary(ctx, w, hashIndex), zero.Iterate(ctx, w, 1, grid.Stencil{{}: 1}), dropValue(zero.Gather(ctx, w)), dropValue(grid.Sum(ctx, w, zero)),
			dropValue(zero.Redistribute(ctx, w, g.Layout())), dropValue(grid.ToVector(ctx, w, zero)), grid.Save(ctx, w, nil, "zero.npy", zero),
		} {
			expectError(t, err, "the Grid is a zero value")
		}
		return nil
	}))
}

func TestInvalidBlockArgumentsFailTheExecution(t *testing.T) {
	type block = *grid.Block[float64]
	type communicator = *taskgraph.Communicator
	layout, identity := grid.Layout{Shape: []int{8, 6}, Blocks: []int{1, 1}, Halo: 1}, grid.Stencil{{}: 1}
	newBlock := func(shape, blocks []int, rank int) block {
		return must(grid.NewBlock[float64](grid.Layout{Shape: shape, Blocks: blocks}, rank))
	}
	halves := []int{2, 1}
	check(runJob(t.Context(), t.TempDir(), 1, func(ctx context.Context, w *executor.Worker) error {
		g, readOnly, unlisted := must(grid.New(ctx, w, layout, hashIndex)), must(grid.New(ctx, w, layout, hashIndex)), must(grid.New(ctx, w, layout, hashIndex))
		for expected, misuse := range map[string]func(comm communicator, b block){
			"the index [9 0] is out of range for block 0, which has the cells [0:8, 0:6] and a halo of 1": func(_ communicator, b block) { b.At(grid.Index{9, 0}) },

			"the index [0 -2] is out of range":                         func(_ communicator, b block) { b.Set(grid.Index{0, -2}, 1) },
			"the index [0 0 1] is out of range":                        func(_ communicator, b block) { b.Offset(grid.Index{0, 0, 1}) },
			"the row from the index [3 2] is out of range":             func(_ communicator, b block) { b.Row(grid.Index{3, 0}, 0, 2) },
			"the shift has 1 numbers, but the grid has 2 axes":         func(_ communicator, b block) { b.Row(grid.Index{}, 1) },
			"dst and src of a stencil are the same block":              func(_ communicator, b block) { identity.Apply(b, b) },
			"dst has shape [8 6], but src has shape [48]":              func(_ communicator, b block) { identity.Apply(b, newBlock([]int{48}, nil, 0)) },
			"but addend has shape [8 6] in [2 1] blocks":               func(_ communicator, b block) { identity.ApplyAdd(b, newBlock(layout.Shape, halves, 0), b) },
			"dst is block 0, but src is block 1":                       func(_ communicator, b block) { identity.Apply(b, newBlock(layout.Shape, nil, 1)) },
			"dst has shape [8 6], but src has shape [6 8]":             func(c communicator, b block) { grid.Redistribute(c, b, newBlock([]int{6, 8}, nil, 0)) },
			"rank 0 of a communicator with 1 ranks was given block 0 ": func(c communicator, _ block) { newBlock(layout.Shape, halves, 0).Exchange(c) },
			"the step count is -1":                                     func(c communicator, b block) { b.Iterate(c, -1, identity) },
			"passed to Communicate as ReadOnly":                        func(c communicator, _ block) { readOnly.Block(c).Exchange(c) },
			"not an argument of the running Communicate":               func(c communicator, _ block) { unlisted.Block(c) },
			"the Block is a zero value":                                func(communicator, block) { new(grid.Block[int]).At(grid.Index{}) },
		} {
			_, err := grid.Communicate(ctx, w, func(comm communicator) (bool, error) {
				misuse(comm, g.Block(comm))
				return true, nil
			}, g, readOnly.ReadOnly())
			expectError(t, err, expected)
		}
		return nil
	}))
}

// A single block exchanges nothing, so only Iterate itself can notice the cancellation.
func TestCancellationEndsIterate(t *testing.T) {
	check(runJob(t.Context(), t.TempDir(), 1, func(ctx context.Context, w *executor.Worker) error {
		g := must(grid.New(ctx, w, grid.Layout{Shape: []int{8}}, hashIndex))
		cancellable, cancel := context.WithCancel(ctx)
		defer cancel()
		if err := g.Iterate(cancellable, w, math.MaxInt, grid.KernelFunc[float64](func(_, _ *grid.Block[float64]) { cancel() })); !errors.Is(err, context.Canceled) {
			t.Errorf("the error is %v, expected a cancellation", err)
		}
		return nil
	}))
}
