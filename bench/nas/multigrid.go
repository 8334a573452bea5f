package main

import (
	"errors"

	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/taskgraph"
)

// symmetricWeights has the weights of the centre of a 3 x 3 x 3 cube, and of its faces, edges and corners.
type symmetricWeights [4]float64

func (weights symmetricWeights) toStencil() grid.Stencil {
	stencil := grid.Stencil{}
	for cell := range 27 {
		i, j, k := cell/9-1, cell/3%3-1, cell%3-1
		stencil[grid.Index{i, j, k}] = weights[i*i+j*j+k*k]
	}
	return stencil
}

func newCubeLayout(side int, blocks []int) grid.Layout {
	return grid.Layout{Shape: []int{side, side, side}, Blocks: blocks, Periodic: []bool{true, true, true}, Halo: 1}
}

// A multigrid runs the V-cycle of the MG kernel on one task's blocks.
type multigrid struct{ negatedLaplacian, smoother grid.Stencil }

func newMultigrid(smoother symmetricWeights) multigrid {
	return multigrid{symmetricWeights{8.0 / 3, 0, -1.0 / 6, -1.0 / 12}.toStencil(), smoother.toStencil()}
}

// A multigridLevel holds the approximate solution of A u = v, and its residual, which may be the same block as v.
type multigridLevel struct{ u, v, residual *grid.Block[float64] }

const (
	coarsestSide = 2
	// serialSide is the size of the level that is moved to one block, because coarser ones would have too small blocks.
	serialSide = 16
)

func (m multigrid) computeResidual(comm *taskgraph.Communicator, level multigridLevel) {
	level.u.Exchange(comm)
	m.negatedLaplacian.ApplyAdd(level.residual, level.v, level.u)
}

// runCycle improves level.u, whose residual must be current. It leaves the residual stale.
func (m multigrid) runCycle(comm *taskgraph.Communicator, level multigridLevel) error {
	if layout := level.u.Layout(); layout.Shape[0] > coarsestSide {
		coarseResidual, err := grid.NewBlock[float64](newCubeLayout(layout.Shape[0]/2, layout.Blocks), comm.Rank())
		if err != nil {
			return err
		}
		level.residual.Exchange(comm)
		restrict(coarseResidual, level.residual)
		correction, err := m.solve(comm, coarseResidual)
		if err != nil {
			return err
		}
		correction.Exchange(comm)
		addInterpolation(level.u, correction)
		m.computeResidual(comm, level)
	}
	level.residual.Exchange(comm)
	m.smoother.ApplyAdd(level.u, level.u, level.residual)
	return nil
}

// solve returns the result of one V-cycle for A u = v from u = 0. It overwrites v.
func (m multigrid) solve(comm *taskgraph.Communicator, v *grid.Block[float64]) (*grid.Block[float64], error) {
	layout := v.Layout()
	u, err := grid.NewBlock[float64](layout, comm.Rank())
	if err != nil {
		return nil, err
	}
	if layout.Shape[0] != serialSide {
		return u, m.runCycle(comm, multigridLevel{u, v, v})
	}
	layout.Blocks = []int{1, 1, 1}
	serialU, errU := grid.NewBlock[float64](layout, comm.Rank())
	serialV, errV := grid.NewBlock[float64](layout, comm.Rank())
	if err := errors.Join(errU, errV); err != nil {
		return nil, err
	}
	grid.Redistribute(comm, serialV, v)
	if comm.Rank() == 0 {
		if err := m.runCycle(comm, multigridLevel{serialU, serialV, serialV}); err != nil {
			return nil, err
		}
	}
	grid.Redistribute(comm, u, serialU)
	return u, nil
}

// The transfers between levels are tensor products of the weights 1/2, 1 and 1/2, centred on the fine cell 2i+1 for the
// coarse cell i. Their products are exact, so a fused multiply-add changes no bit.

// restrict sets coarse to the weighted average of fine, whose halo must be current.
func restrict(coarse, fine *grid.Block[float64]) {
	width := fine.Box().High[2] - fine.Box().Low[2]
	sums := make([]float64, width+1)
	for p := range coarse.Rows() {
		clear(sums)
		for i, weight := range [...]float64{0.25, 0.5, 0.25} {
			readRow := func(j int) []float64 {
				return fine.Data()[fine.Offset(grid.Index{2*p[0] + i, 2*p[1] + j, 2 * p[2]}):][:len(sums)]
			}
			before, centre, after := readRow(0), readRow(1), readRow(2)
			for k := range sums {
				sums[k] += weight * (centre[k] + 0.5*(before[k]+after[k]))
			}
		}
		row := coarse.Row(p)
		for k := range row {
			row[k] = sums[2*k+1] + 0.5*(sums[2*k]+sums[2*k+2])
		}
	}
}

// addInterpolation adds the trilinear interpolation of coarse, whose halo must be current, to fine.
func addInterpolation(fine, coarse *grid.Block[float64]) {
	for p := range fine.Rows() {
		row := fine.Row(p)
		// An odd fine index has one coarse parent, which is read twice. A row starts with the halo cell.
		readRow := func(i, j int) []float64 {
			return coarse.Data()[coarse.Offset(grid.Index{(p[0] - i) >> 1, (p[1] - j) >> 1, p[2]/2 - 1}):][:len(row)/2+1]
		}
		a, b, c, d := readRow(0, 0), readRow(0, 1), readRow(1, 0), readRow(1, 1)
		previous := 0.25 * ((a[0] + b[0]) + (c[0] + d[0]))
		for k := 1; k < len(a); k++ {
			current := 0.25 * ((a[k] + b[k]) + (c[k] + d[k]))
			row[2*k-2] += 0.5 * (previous + current)
			row[2*k-1] += current
			previous = current
		}
	}
}
