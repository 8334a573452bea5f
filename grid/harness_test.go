package grid_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
)

type jobFunc = func(ctx context.Context, w *executor.Worker) error

func runJob(ctx context.Context, home string, workerCount int, run jobFunc) error {
	_, err := twister2.Run(ctx, twister2.Job{Name: "grid", Run: run}, twister2.Options{
		Workers: workerCount, Threads: 2, Home: home, Stderr: io.Discard, Set: map[string]string{"history.service": "none"},
	})
	return err
}

// runTrials calls trial with trialCount seeded generators, of which one worker gets half and three get the rest.
func runTrials(t *testing.T, trialCount int, trial func(ctx context.Context, w *executor.Worker, random *rand.Rand) error) {
	t.Helper()
	for first, workerCount := range []int{1, 3} {
		err := runJob(t.Context(), t.TempDir(), workerCount, func(ctx context.Context, w *executor.Worker) error {
			for seed := first; seed < trialCount; seed += 2 {
				if err := trial(ctx, w, rand.New(rand.NewPCG(uint64(seed), 0))); err != nil {
					return fmt.Errorf("seed %d: %w", seed, err)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatalf("on %d workers: %v", workerCount, err)
		}
	}
}

// newRandomLayout returns a layout with 1 to 3 axes, 1 to 3 blocks on each, and a halo from minHalo to 3.
func newRandomLayout(random *rand.Rand, minHalo int) grid.Layout {
	layout, axisCount := grid.Layout{Halo: minHalo + random.IntN(4-minHalo)}, 1+random.IntN(3)
	for range axisCount {
		blockCount := 1 + random.IntN(3)
		layout.Shape = append(layout.Shape, blockCount*max(1, layout.Halo)+random.IntN([]int{1: 200, 2: 80, 3: 12}[axisCount]))
		layout.Blocks, layout.Periodic = append(layout.Blocks, blockCount), append(layout.Periodic, random.IntN(2) == 0)
	}
	return layout
}

// newRandomStencil returns a stencil within the layout's halo. Its weights are small integers if isExact is set.
func newRandomStencil(random *rand.Rand, layout grid.Layout, isExact bool) grid.Stencil {
	stencil, radius := grid.Stencil{}, 1+random.IntN(layout.Halo)
	for range 1 + random.IntN(7) {
		var offset grid.Index
		for axis := range layout.Shape {
			offset[axis] = random.IntN(2*radius+1) - radius
		}
		if stencil[offset] = []float64{0.1, -0.3, 0.45}[random.IntN(3)]; isExact {
			stencil[offset] = math.Round(7 * stencil[offset])
		}
	}
	return stencil
}

// hashIndex returns a pseudo-random integer from -500 to 499.
func hashIndex(p grid.Index) float64 {
	return float64(uint64(p[0]*1000003+p[1]*10007+p[2]+12345)*0x9e3779b97f4a7c15>>32%1000) - 500
}

// newHashGrid returns the grid whose cells and boundary cells are hashIndex.
func newHashGrid(ctx context.Context, w *executor.Worker, layout grid.Layout) grid.Grid[float64] {
	g := must(grid.New(ctx, w, layout, hashIndex))
	check(g.FillBoundary(ctx, w, hashIndex))
	return g
}

// listCells yields the indexes of a shape in row-major order, with their positions in that order.
func listCells(shape []int) iter.Seq2[int, grid.Index] {
	return func(yield func(int, grid.Index) bool) {
		for position := 0; ; position++ {
			var p grid.Index
			rest := position
			for axis := len(shape) - 1; axis >= 0; axis-- {
				p[axis], rest = rest%shape[axis], rest/shape[axis]
			}
			if rest > 0 || !yield(position, p) {
				return
			}
		}
	}
}

// A serialGrid is the reference for a Grid.
type serialGrid struct {
	layout   grid.Layout
	cells    []float64
	boundary func(grid.Index) float64
}

func newSerialGrid(layout grid.Layout, value func(grid.Index) float64) serialGrid {
	s := serialGrid{layout: layout, boundary: value}
	for _, p := range listCells(layout.Shape) {
		s.cells = append(s.cells, value(p))
	}
	return s
}

func (s serialGrid) at(p grid.Index) float64 {
	position, isInside := 0, true
	for axis, extent := range s.layout.Shape {
		if s.layout.Periodic != nil && s.layout.Periodic[axis] {
			p[axis] = (p[axis] + extent) % extent
		}
		position, isInside = position*extent+p[axis], isInside && p[axis] >= 0 && p[axis] < extent
	}
	if !isInside {
		return s.boundary(p)
	}
	return s.cells[position]
}

func (s serialGrid) apply(stencil grid.Stencil) serialGrid {
	next := make([]float64, len(s.cells))
	for offset, weight := range stencil {
		for position, p := range listCells(s.layout.Shape) {
			next[position] += weight * s.at(addIndexes(p, offset))
		}
	}
	s.cells = next
	return s
}

func addIndexes(a, b grid.Index) grid.Index { return grid.Index{a[0] + b[0], a[1] + b[1], a[2] + b[2]} }

// compareBlock returns an error unless the cells of b, and those within margin of them, equal those of s.
func (s serialGrid) compareBlock(b *grid.Block[float64], margin int) error {
	box, shape := b.Box(), make([]int, len(s.layout.Shape))
	for axis := range shape {
		shape[axis] = box.High[axis] - box.Low[axis] + 2*margin
		box.Low[axis] -= margin
	}
	for _, p := range listCells(shape) {
		if p = addIndexes(p, box.Low); b.At(p) != s.at(p) {
			return fmt.Errorf("%+v: cell %v of the block %v is %v, expected %v", s.layout, p, b.Box(), b.At(p), s.at(p))
		}
	}
	return nil
}

// compareCells returns an error unless the cells of g equal expected.
func compareCells[T comparable](ctx context.Context, w *executor.Worker, g grid.Grid[T], expected []T) error {
	actual, err := g.Gather(ctx, w)
	if err != nil {
		return err
	}
	if len(actual) != len(expected) {
		return fmt.Errorf("%+v: there are %d cells, expected %d", g.Layout(), len(actual), len(expected))
	}
	for i := range actual {
		if actual[i] != expected[i] {
			return fmt.Errorf("%+v: cell %d is %v, expected %v", g.Layout(), i, actual[i], expected[i])
		}
	}
	return nil
}

// check fails the job that calls it, through a panic, if err is not nil.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
