package grid_test

import (
	"context"
	"testing"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
)

func averageNeighbours(dst, src *grid.Block[float64]) {
	for p := range dst.Rows() {
		next, above, below, left, right := dst.Row(p), src.Row(p, -1, 0), src.Row(p, 1, 0), src.Row(p, 0, -1), src.Row(p, 0, 1)
		for j := range next {
			next[j] = (above[j] + below[j] + (left[j] + right[j])) / 4
		}
	}
}

// BenchmarkIterate times a step with the default blocks on one worker with two threads, after a warm-up.
func BenchmarkIterate(b *testing.B) {
	const stepCount = 32
	square := grid.Stencil{{-1, 0}: 0.25, {1, 0}: 0.25, {0, -1}: 0.25, {0, 1}: 0.25}
	cube := grid.Stencil{{}: 0.4, {-1}: 0.1, {1}: 0.1, {0, -1}: 0.1, {0, 1}: 0.1, {0, 0, -1}: 0.1, {0, 0, 1}: 0.1}
	for _, c := range []struct {
		name   string
		shape  []int
		kernel grid.Kernel[float64]
	}{
		{"stencil/1237x1237", []int{1237, 1237}, square},
		{"user/1237x1237", []int{1237, 1237}, grid.KernelFunc[float64](averageNeighbours)},
		{"stencil/256x256x256", []int{256, 256, 256}, cube},
		{"unblocked/256x256x256", []int{256, 256, 256}, grid.KernelFunc[float64](cube.Apply)},
	} {
		b.Run(c.name, func(b *testing.B) {
			check(runJob(b.Context(), b.TempDir(), 1, func(ctx context.Context, w *executor.Worker) error {
				g := newHashGrid(ctx, w, grid.Layout{Shape: c.shape, Halo: 1})
				check(g.Iterate(ctx, w, stepCount, c.kernel))
				for b.Loop() {
					check(g.Iterate(ctx, w, stepCount, c.kernel))
				}
				return nil
			}))
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*stepCount), "ms/step")
		})
	}
}
