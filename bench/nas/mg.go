package main

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/taskgraph"
)

func init() { kernels["mg"] = runMG }

// An mgClass is one problem size of the MG kernel, which approximates the solution u of the Poisson problem A u = v on
// a periodic cube by multigrid V-cycles.
type mgClass struct {
	side, iterations int
	smoother         symmetricWeights
	expectedNorm     float64
}

var mgClasses = map[string]mgClass{
	"S": {32, 4, symmetricWeights{-3.0 / 8, 1.0 / 32, -1.0 / 64}, 0.5307707005734e-4},
	"W": {128, 4, symmetricWeights{-3.0 / 8, 1.0 / 32, -1.0 / 64}, 0.6467329375339e-5},
	"A": {256, 4, symmetricWeights{-3.0 / 8, 1.0 / 32, -1.0 / 64}, 0.2433365309069e-5},
	"B": {256, 20, symmetricWeights{-3.0 / 17, 1.0 / 33, -1.0 / 61}, 0.1800564401355e-5},
}

const (
	mgTolerance = 1e-8
	// mgChargeCount is the number of cells of v that are 1, and of those that are -1.
	mgChargeCount = 10
)

func runMG(ctx context.Context, w *executor.Worker, className string) (result, error) {
	class := mgClasses[className]
	solver := newMultigrid(class.smoother)
	newGrid := func() (grid.Grid[float64], error) {
		return grid.New[float64](ctx, w, newCubeLayout(class.side, nil), nil)
	}
	var v, residual grid.Grid[float64]
	err := executor.Loading(w, func() (err error) {
		if residual, err = newGrid(); err != nil {
			return err
		}
		if v, err = newGrid(); err != nil {
			return err
		}
		_, err = grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (struct{}, error) {
			setCharges(comm, v.Block(comm), class.side)
			return struct{}{}, nil
		}, v)
		return err
	})
	if err != nil {
		return result{}, err
	}
	// updateResidual computes the residual of u, and then runs a V-cycle if isCycle is set.
	updateResidual := func(u grid.Grid[float64], isCycle bool) (bool, error) {
		return grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (bool, error) {
			level := multigridLevel{u.Block(comm), v.Block(comm), residual.Block(comm)}
			if solver.computeResidual(comm, level); !isCycle {
				return false, nil
			}
			return false, solver.runCycle(comm, level)
		}, u, v.ReadOnly(), residual.Scratch())
	}
	u, err := executor.Loop(ctx, w, "V-cycle", newGrid, func(_ int, u *grid.Grid[float64]) (bool, error) { return updateResidual(*u, true) },
		executor.MaxIterations(class.iterations))
	if err != nil {
		return result{}, err
	}
	if _, err := updateResidual(u, false); err != nil {
		return result{}, err
	}
	norm, err := grid.Norm(ctx, w, residual)
	norm /= math.Sqrt(float64(class.side * class.side * class.side))
	return result{math.Abs(norm-class.expectedNorm) <= mgTolerance*class.expectedNorm, norm}, err
}

// A sample is the random number of one cell.
type sample struct {
	cell  grid.Index
	value float64
}

// keepExtremes returns the mgChargeCount smallest of samples, followed by as many of the largest.
func keepExtremes(samples []sample) []sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.value, b.value) })
	return slices.Delete(samples, mgChargeCount, len(samples)-mgChargeCount)
}

// setCharges draws a random number for each cell of the cube in row-major order. It sets v to -1 where they are
// smallest, and to 1 where they are largest.
func setCharges(comm *taskgraph.Communicator, v *grid.Block[float64], side int) {
	var samples []sample
	smallLimit, largeLimit := 1.0, 0.0 // A value between these is not an extreme.
	for p := range v.Rows() {
		generator := newRandomGenerator((p[0]*side+p[1])*side + p[2])
		for k := p[2]; k < v.Box().High[2]; k++ {
			if value := generator.nextFloat(); value < smallLimit || value > largeLimit {
				if samples = append(samples, sample{grid.Index{p[0], p[1], k}, value}); len(samples) >= 2*mgChargeCount {
					samples = keepExtremes(samples)
					smallLimit, largeLimit = samples[mgChargeCount-1].value, samples[mgChargeCount].value
				}
			}
		}
	}
	for i, s := range comm.AllReduce(samples, func(a, b []sample) []sample { return keepExtremes(append(a, b...)) }) {
		if v.Box().Contains(s.cell) {
			v.Set(s.cell, [...]float64{-1, 1}[i/mgChargeCount])
		}
	}
}
