// Poisson assembles a sparse matrix and runs a fixed number of conjugate-gradient iterations on it. The matrix is the
// 7-point Laplacian of an n x n x n grid with a varying diagonal, and the right-hand side is all ones.
//
//	twister2 submit standalone --workers 2 ./examples/poisson --n 100 --iterations 100
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg"
)

var (
	n          = flag.Int("n", 100, "grid points per side")
	iterations = flag.Int("iterations", 100, "number of conjugate-gradient iterations")
)

var job = twister2.Job{Name: "poisson", Flags: flag.CommandLine, Check: checkFlags, Run: solve}

func main() { twister2.Main(job) }

func checkFlags() error {
	if *n < 1 || *iterations < 1 {
		return fmt.Errorf("--n is %d and --iterations is %d, but both must be positive", *n, *iterations)
	}
	return nil
}

func addRow(i int, add linalg.AddFunc) {
	add(i, i, 6+float64(i%97)/9700)
	for _, stride := range []int{1, *n, *n * *n} {
		coordinate := i / stride % *n
		if coordinate > 0 {
			add(i, i-stride, -1)
		}
		if coordinate < *n-1 {
			add(i, i+stride, -1)
		}
	}
}

func solve(ctx context.Context, w *executor.Worker) error {
	layout, err := linalg.NewLayout(*n**n**n, 0)
	if err != nil {
		return err
	}
	var a linalg.Matrix
	err = executor.Loading(w, func() error {
		a, err = linalg.NewMatrix(ctx, w, layout, addRow)
		return err
	})
	if err != nil {
		return err
	}
	b, err := linalg.NewVector(ctx, w, layout, func(int) float64 { return 1 })
	if err != nil {
		return err
	}
	solution, err := linalg.CG(ctx, w, a, b, linalg.Options{Tolerance: linalg.NoTolerance, MaxIterations: *iterations})
	if err != nil {
		return err
	}
	sum, err := solution.X.Sum(ctx, w)
	w.SetResult(map[string]float64{"iterations": float64(solution.Iterations), "sum": sum})
	return err
}
