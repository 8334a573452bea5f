// Cg solves a sparse linear system by conjugate gradients. The operator is the Laplacian of an n x n grid, and the
// right-hand side is all ones. For your own system, replace the stencil with a linalg.Matrix, as in examples/poisson.
//
//	twister2 submit standalone --workers 2 ./examples/cg --n 200
package main

import (
	"cmp"
	"context"
	"flag"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/linalg"
)

var (
	n          = flag.Int("n", 100, "grid points per side")
	partitions = flag.Int("partitions", 8, "number of row blocks")
	tolerance  = flag.Float64("tolerance", 1e-8, "the relative residual at which to stop")
)

func main() { twister2.Main(twister2.Job{Name: "cg", Flags: flag.CommandLine, Run: solve}) }

func solve(ctx context.Context, w *executor.Worker) error {
	laplacian := grid.Stencil{{0, 0}: 4, {-1, 0}: -1, {1, 0}: -1, {0, -1}: -1, {0, 1}: -1}
	a, err := laplacian.Operator(grid.Layout{Shape: []int{*n, *n}, Blocks: []int{min(*partitions, *n), 1}, Halo: 1})
	if err != nil {
		return err
	}
	b, err := linalg.NewVector(ctx, w, a.Layout(), func(int) float64 { return 1 })
	if err != nil {
		return err
	}
	solution, err := linalg.CG(ctx, w, a, b, linalg.Options{Tolerance: cmp.Or(*tolerance, linalg.NoTolerance), MaxIterations: *n * *n})
	if err != nil {
		return err
	}
	sum, err := solution.X.Sum(ctx, w)
	w.SetResult(map[string]float64{"iterations": float64(solution.Iterations), "residual": solution.Residual, "sum": sum})
	return err
}
