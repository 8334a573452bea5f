// Communicator uses MPI's operations inside tasks. It finds the largest eigenvalue of the tridiagonal matrix with rows
// (1, 2, 1) by power iteration, in which each step exchanges halo elements and reduces a norm.
//
//	twister2 submit standalone --workers 2 ./examples/communicator --steps 1000
package main

import (
	"context"
	"flag"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

const taskCount, blockLength = 4, 5

var (
	steps = flag.Int("steps", 500, "number of power iterations")
	job   = twister2.Job{Name: "communicator", Flags: flag.CommandLine, Run: findEigenvalue}
)

func main() { twister2.Main(job) }

func findEigenvalue(ctx context.Context, w *executor.Worker) error {
	blocks, err := executor.Make(ctx, w, taskCount, func(*taskgraph.Task) ([]float64, error) { return slices.Repeat([]float64{1}, blockLength), nil })
	if err != nil {
		return err
	}
	// All steps run in one execution. To checkpoint, put Communicate in an executor.Loop.
	eigenvalue, err := executor.Communicate(ctx, w, blocks, iterate)
	w.SetResult(map[string]float64{"eigenvalue": eigenvalue})
	return err
}

// iterate runs in one task for each block, like a rank of an MPI program.
func iterate(comm *taskgraph.Communicator, block *[]float64) (norm float64, err error) {
	previous, next := comm.Rank()-1, comm.Rank()+1 // -1 is taskgraph.NoRank
	if next == comm.Size() {
		next = taskgraph.NoRank
	}
	x, padded := *block, make([]float64, len(*block)+2)
	for range *steps {
		const tag = 0
		copy(padded[1:], x)
		comm.SendRecv(next, x[blockLength-1:], previous, padded[:1], tag)
		comm.SendRecv(previous, x[:1], next, padded[blockLength+1:], tag)
		var sum float64
		for i := range x {
			x[i] = padded[i] + 2*padded[i+1] + padded[i+2]
			sum += x[i] * x[i]
		}
		norm = math.Sqrt(comm.AllReduce(sum, executor.Add))
		floats.Scale(1/norm, x)
	}
	return norm, nil
}
