package grid_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/internal/kernel"
	"github.com/twister2go/twister2/taskgraph"
)

// newRowKernel returns a user's kernel that computes stencil.
func newRowKernel(stencil grid.Stencil, axisCount int) grid.KernelFunc[float64] {
	return func(dst, src *grid.Block[float64]) {
		for p := range dst.Rows() {
			sums := dst.Row(p)
			clear(sums)
			for offset, weight := range stencil {
				for i, value := range src.Row(p, offset[:axisCount]...) {
					sums[i] += weight * value
				}
			}
		}
	}
}

// Cells and weights are integers whose sums stay below 2^53, so every summation order gives the same bits.
func TestIterateMatchesSerialLoops(t *testing.T) {
	runTrials(t, 200, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 1)
		stencil, expected := newRandomStencil(random, layout, true), newSerialGrid(layout, hashIndex)
		g := newHashGrid(ctx, w, layout)
		for range 3 {
			stepCount := random.IntN(4)
			check(g.Iterate(ctx, w, stepCount, []grid.Kernel[float64]{stencil, newRowKernel(stencil, len(layout.Shape))}[random.IntN(2)]))
			for range stepCount {
				expected = expected.apply(stencil)
			}
		}
		_, err := grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (bool, error) {
			g.Block(comm).Exchange(comm)
			return true, expected.compareBlock(g.Block(comm), layout.Halo)
		}, g)
		return err
	})
}

func TestAKernelSeesACopyOfTheSourceInItsDestination(t *testing.T) {
	const stepCount = 3
	isSkipped := func(p grid.Index) bool { return (p[0]+p[1]+p[2])%3 == 0 }
	doubleInPlace := grid.KernelFunc[float64](func(dst, _ *grid.Block[float64]) {
		for _, p := range listCells(dst.Layout().Shape) {
			if dst.Box().Contains(p) && !isSkipped(p) {
				dst.Set(p, 2*dst.At(p))
			}
		}
	})
	runTrials(t, 20, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 0)
		g := newHashGrid(ctx, w, layout)
		check(g.Iterate(ctx, w, stepCount, doubleInPlace))
		return compareCells(ctx, w, g, newSerialGrid(layout, func(p grid.Index) float64 {
			if isSkipped(p) {
				return hashIndex(p)
			}
			return hashIndex(p) * (1 << stepCount)
		}).cells)
	})
}

func TestApplyAddMatchesSerialLoops(t *testing.T) {
	runTrials(t, 60, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
		layout := newRandomLayout(random, 1)
		stencil, src := newRandomStencil(random, layout, true), newHashGrid(ctx, w, layout)
		expected := newSerialGrid(layout, hashIndex).apply(stencil)
		for position, p := range listCells(layout.Shape) {
			expected.cells[position] = 2*expected.cells[position] + hashIndex(p)
		}
		layout.Halo = 0 // The strides of dst differ from those of src.
		dst := must(grid.New[float64](ctx, w, layout, nil))
		must(grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (bool, error) {
			stencil.ApplyAdd(dst.Block(comm), src.Block(comm), src.Block(comm))
			stencil.ApplyAdd(dst.Block(comm), dst.Block(comm), src.Block(comm))
			return true, nil
		}, dst, src.ReadOnly()))
		return compareCells(ctx, w, dst, expected.cells)
	})
}

// compareWithSingleSteps checks Iterate against one exchange and one Apply per step on a single block.
func compareWithSingleSteps(ctx context.Context, w *executor.Worker, layout grid.Layout, stencil grid.Stencil, stepCount int) error {
	blocked := newHashGrid(ctx, w, layout)
	check(blocked.Iterate(ctx, w, stepCount, stencil))
	layout.Blocks = []int{1, 1, 1}[:len(layout.Shape)]
	reference := newHashGrid(ctx, w, layout)
	check(reference.Iterate(ctx, w, stepCount, grid.KernelFunc[float64](stencil.Apply)))
	return compareCells(ctx, w, blocked, must(reference.Gather(ctx, w)))
}

func TestTemporalBlockingChangesNoBit(t *testing.T) {
	for name, restore := range map[string]func() func(){"default tiles": func() func() { return func() {} }, "small tiles": grid.UseSmallTiles} {
		t.Run(name, func(t *testing.T) {
			defer restore()()
			runTrials(t, 150, func(ctx context.Context, w *executor.Worker, random *rand.Rand) error {
				layout := newRandomLayout(random, 1)
				return compareWithSingleSteps(ctx, w, layout, newRandomStencil(random, layout, false), 1+random.IntN(40))
			})
		})
	}
}

func TestTemporalBlockingChangesNoBitBeyondCacheSize(t *testing.T) {
	layouts := []grid.Layout{
		{Shape: []int{100003}, Blocks: []int{2}, Periodic: []bool{true}, Halo: 2},
		{Shape: []int{41, 9003}, Blocks: []int{2, 1}, Periodic: []bool{false, true}, Halo: 1},
		{Shape: []int{17, 150, 231}, Blocks: []int{2, 1, 1}, Periodic: []bool{true, false, false}, Halo: 1},
	}
	check(runJob(t.Context(), t.TempDir(), 2, func(ctx context.Context, w *executor.Worker) error {
		for _, layout := range layouts {
			stencil := grid.Stencil{}
			for _, offset := range listCells([]int{3, 3, 3}[:len(layout.Shape)]) {
				for axis := range layout.Shape {
					offset[axis] = (offset[axis] - 1) * layout.Halo
				}
				stencil[offset] = hashIndex(offset) / 1000
			}
			check(compareWithSingleSteps(ctx, w, layout, stencil, 11))
		}
		return nil
	}))
}

func TestInstructionSetsGiveIdenticalGrids(t *testing.T) {
	results := map[string]kernel.InstructionSet{}
	for _, set := range kernel.Supported() {
		restore := kernel.Force(set)
		check(runJob(t.Context(), t.TempDir(), 1, func(ctx context.Context, w *executor.Worker) error {
			g := must(grid.New(ctx, w, grid.Layout{Shape: []int{31, 75}, Blocks: []int{3, 1}, Halo: 1}, hashIndex))
			check(g.Iterate(ctx, w, 9, grid.Stencil{{}: 0.6, {-1, 0}: 0.1, {1, 0}: 0.1, {0, -1}: 0.1, {1, 1}: 0.07}))
			results[fmt.Sprint(must(g.Gather(ctx, w)), must(grid.Norm(ctx, w, g)))] = set
			return nil
		}))
		restore()
	}
	if len(results) != 1 {
		t.Errorf("the instruction sets %v give %d different results", kernel.Supported(), len(results))
	}
}
