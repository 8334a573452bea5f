package linalg_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

// runExample runs a job on one worker. A program would call twister2.Main.
func runExample(run func(ctx context.Context, w *executor.Worker) error) {
	home, err := os.MkdirTemp("", "linalg")
	if err != nil {
		log.Fatal(err)
	}
	_, err = twister2.Run(context.Background(), twister2.Job{Name: "example", Run: run}, twister2.Options{Home: home})
	if err := errors.Join(err, os.RemoveAll(home)); err != nil {
		log.Fatal(err)
	}
}

// This example solves Poisson's equation with a unit source on nine points, with u = 0 at both ends.
func ExampleCG() {
	runExample(func(ctx context.Context, w *executor.Worker) error {
		layout, err := linalg.NewLayout(9, 3)
		if err != nil {
			return err
		}
		a, err := linalg.NewMatrix(ctx, w, layout, func(i int, add linalg.AddFunc) {
			add(i, i, 2)
			if i > 0 {
				add(i, i-1, -1)
				add(i-1, i, -1)
			}
		})
		if err != nil {
			return err
		}
		b, err := linalg.NewVector(ctx, w, layout, func(int) float64 { return 1 })
		if err != nil {
			return err
		}
		solution, err := linalg.CG(ctx, w, a, b, linalg.Options{Tolerance: 1e-10})
		if err != nil {
			return err
		}
		u, err := solution.X.Gather(ctx, w)
		if err == nil {
			fmt.Printf("%s after %d iterations: %.1f\n", solution.Stop, solution.Iterations, u.RawVector().Data)
		}
		return err
	})
	// Output: converged after 5 iterations: [4.5 8.0 10.5 12.0 12.5 12.0 10.5 8.0 4.5]
}

// This example solves a system that is given in gonum's types, with a preconditioner.
func ExampleGMRES() {
	runExample(func(ctx context.Context, w *executor.Worker) error {
		layout, err := linalg.NewLayout(3, 0)
		if err != nil {
			return err
		}
		a, err := linalg.DistributeMatrix(ctx, w, layout, mat.NewDense(3, 3, []float64{4, 1, 0, 0, 5, 2, 3, 0, 6}))
		if err != nil {
			return err
		}
		b, err := linalg.DistributeVector(ctx, w, layout, mat.NewVecDense(3, []float64{6, 16, 21}))
		if err != nil {
			return err
		}
		jacobi, err := linalg.NewJacobi(ctx, w, a)
		if err != nil {
			return err
		}
		solution, err := linalg.GMRES(ctx, w, a, b, linalg.Options{Preconditioner: jacobi})
		if err != nil {
			return err
		}
		x, err := solution.X.Gather(ctx, w)
		if err == nil {
			fmt.Printf("%.3f\n", x.RawVector().Data)
		}
		return err
	})
	// Output: [1.000 2.000 3.000]
}

// This example solves an upwind advection step, 2 u[i] - u[i-1] = 16, without storing a matrix.
func ExampleNewOperator() {
	runExample(func(ctx context.Context, w *executor.Worker) error {
		layout, err := linalg.NewLayout(4, 2)
		if err != nil {
			return err
		}
		a := linalg.NewOperator(layout, func(comm *taskgraph.Communicator, y, x []float64) error {
			// Each block sends its last element to the next. The first block's upwind value is 0.
			var upwind [1]float64
			if comm.Rank() < comm.Size()-1 {
				comm.Send(comm.Rank()+1, 0, x[len(x)-1:])
			}
			if comm.Rank() > 0 {
				comm.Recv(comm.Rank()-1, 0, upwind[:])
			}
			for i := range y {
				y[i], upwind[0] = 2*x[i]-upwind[0], x[i]
			}
			return nil
		})
		b, err := linalg.NewVector(ctx, w, layout, func(int) float64 { return 16 })
		if err != nil {
			return err
		}
		solution, err := linalg.BiCGSTAB(ctx, w, a, b, linalg.Options{})
		if err != nil {
			return err
		}
		u, err := solution.X.Gather(ctx, w)
		if err == nil {
			fmt.Printf("%.3f\n", u.RawVector().Data)
		}
		return err
	})
	// Output: [8.000 12.000 14.000 15.000]
}
