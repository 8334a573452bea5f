package grid_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

// runExample runs a job on two workers in this process, and prints its result. A program would call twister2.Main.
func runExample(run func(ctx context.Context, w *executor.Worker) error) {
	home, err := os.MkdirTemp("", "grid")
	if err != nil {
		log.Fatal(err)
	}
	result, err := twister2.Run(context.Background(), twister2.Job{Name: "example", Run: run}, twister2.Options{Workers: 2, Home: home, Stderr: io.Discard})
	if _ = os.RemoveAll(home); err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(result.Value))
}

// A spike diffuses on a ring.
func Example() {
	runExample(func(ctx context.Context, w *executor.Worker) error {
		layout := grid.Layout{Shape: []int{8}, Blocks: []int{2}, Periodic: []bool{true}, Halo: 1}
		u, err := grid.New(ctx, w, layout, func(p grid.Index) float64 {
			if p[0] == 0 {
				return 16
			}
			return 0
		})
		if err != nil {
			return err
		}
		if err := u.Iterate(ctx, w, 2, grid.Stencil{{-1}: 0.25, {0}: 0.5, {1}: 0.25}); err != nil {
			return err
		}
		cells, err := u.Gather(ctx, w)
		w.SetResult(cells)
		return err
	})
	// Output: [6,4,1,0,0,0,1,4]
}

// A kernel that is not linear: each cell takes the largest value among itself and its four neighbours.
func ExampleKernelFunc() {
	dilate := grid.KernelFunc[int](func(dst, src *grid.Block[int]) {
		for p := range dst.Rows() {
			next, centre := dst.Row(p), src.Row(p)
			above, below, left, right := src.Row(p, -1, 0), src.Row(p, 1, 0), src.Row(p, 0, -1), src.Row(p, 0, 1)
			for j := range next {
				next[j] = max(centre[j], above[j], below[j], left[j], right[j])
			}
		}
	})
	runExample(func(ctx context.Context, w *executor.Worker) error {
		image, err := grid.New(ctx, w, grid.Layout{Shape: []int{4, 4}, Blocks: []int{2, 2}, Halo: 1}, func(p grid.Index) int {
			if p == (grid.Index{1, 1}) {
				return 1
			}
			return 0
		})
		if err != nil {
			return err
		}
		if err := image.Iterate(ctx, w, 2, dilate); err != nil {
			return err
		}
		cells, err := image.Gather(ctx, w)
		w.SetResult(fmt.Sprint(cells[:4], cells[4:8], cells[8:12], cells[12:]))
		return err
	})
	// Output: "[1 1 1 0] [1 1 1 1] [1 1 1 0] [0 1 0 0]"
}

// Jacobi iteration for the Poisson equation, with ten steps and one convergence test in each iteration of a checkpointed loop.
func ExampleCommunicate() {
	layout, average := grid.Layout{Shape: []int{5}, Blocks: []int{2}, Halo: 1}, grid.Stencil{{-1}: 0.5, {1}: 0.5}
	runExample(func(ctx context.Context, w *executor.Worker) error {
		newZeros := func() (grid.Grid[float64], error) { return grid.New[float64](ctx, w, layout, nil) }
		source, err := grid.New(ctx, w, layout, func(grid.Index) float64 { return 1 })
		if err != nil {
			return err
		}
		temporary, err := newZeros()
		if err != nil {
			return err
		}
		solution, err := executor.Loop(ctx, w, "jacobi", newZeros, func(_ int, solution *grid.Grid[float64]) (bool, error) {
			return grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (isConverged bool, err error) {
				u, next, f := solution.Block(comm), temporary.Block(comm), source.Block(comm)
				for range 10 { // An even count leaves the result in solution.
					u.Exchange(comm)
					average.ApplyAdd(next, f, u)
					u, next = next, u
				}
				first := u.Box().Low
				return comm.AllReduce(math.Abs(u.At(first)-next.At(first)), math.Max) < 1e-9, nil
			}, *solution, source.ReadOnly(), temporary.Scratch())
		})
		if err != nil {
			return err
		}
		cells, err := solution.Gather(ctx, w)
		w.SetResult(fmt.Sprintf("%.3f", cells))
		return err
	})
	// Output: "[5.000 8.000 9.000 8.000 5.000]"
}

// A transpose: after a redistribution from rows to columns, each task holds the rows of its block of the result.
func ExampleRedistribute() {
	runExample(func(ctx context.Context, w *executor.Worker) error {
		matrix, err := grid.New(ctx, w, grid.Layout{Shape: []int{2, 4}, Blocks: []int{2, 1}}, func(p grid.Index) int { return 10*p[0] + p[1] })
		if err != nil {
			return err
		}
		transposed, err := grid.New[int](ctx, w, grid.Layout{Shape: []int{4, 2}, Blocks: []int{2, 1}}, nil)
		if err != nil {
			return err
		}
		_, err = grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (struct{}, error) {
			columns, err := grid.NewBlock[int](grid.Layout{Shape: []int{2, 4}, Blocks: []int{1, 2}}, comm.Rank())
			if err == nil {
				grid.Redistribute(comm, columns, matrix.Block(comm))
				transposed.Block(comm).Fill(func(p grid.Index) int { return columns.At(grid.Index{p[1], p[0]}) })
			}
			return struct{}{}, err
		}, transposed, matrix.ReadOnly())
		if err != nil {
			return err
		}
		cells, err := transposed.Gather(ctx, w)
		w.SetResult(cells)
		return err
	})
	// Output: [0,10,1,11,2,12,3,13]
}

// Conjugate gradients for the Poisson equation, without a matrix.
func ExampleStencil_Operator() {
	runExample(func(ctx context.Context, w *executor.Worker) error {
		layout := grid.Layout{Shape: []int{5}, Blocks: []int{2}, Halo: 1}
		laplacian, err := grid.Stencil{{-1}: -1, {0}: 2, {1}: -1}.Operator(layout)
		if err != nil {
			return err
		}
		b, err := linalg.NewVector(ctx, w, laplacian.Layout(), func(int) float64 { return 2 })
		if err != nil {
			return err
		}
		solution, err := linalg.CG(ctx, w, laplacian, b, linalg.Options{})
		if err != nil {
			return err
		}
		u, err := grid.FromVector(ctx, w, layout, solution.X)
		if err != nil {
			return err
		}
		cells, err := u.Gather(ctx, w)
		w.SetResult(fmt.Sprintf("%.3f", cells))
		return err
	})
	// Output: "[5.000 8.000 9.000 8.000 5.000]"
}
