package main

import (
	"context"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/taskgraph"
)

func init() { kernels["ft"] = runFT }

const (
	ftDiffusivity = 1e-6
	ftSampleCount = 1024
	ftTolerance   = 1e-12
)

// A spectralSolver is the FT kernel, which solves the heat equation on a periodic box with 3-D FFTs. slabs is divided
// along axis 0, so it can be transformed along the others. columns and spectrum are divided along axis 1.
type spectralSolver struct {
	shape                    []int
	slabs, columns, spectrum grid.Grid[complex128]
}

func runFT(ctx context.Context, w *executor.Worker, className string) (result, error) {
	class := ftClasses[className]
	solver, err := newSpectralSolver(ctx, w, class.shape)
	if err != nil {
		return result{}, err
	}
	checksums, err := executor.Loop(ctx, w, "time step", func() ([]complex128, error) { return nil, nil },
		func(i int, checksums *[]complex128) (bool, error) {
			checksum, err := solver.computeChecksum(ctx, w, float64(i+1))
			*checksums = append(*checksums, checksum)
			return false, err
		}, executor.MaxIterations(len(class.expectedChecksums)))
	if err != nil {
		return result{}, err
	}
	isClose := func(actual, expected complex128) bool {
		return cmplx.Abs(actual-expected) <= ftTolerance*cmplx.Abs(expected)
	}
	return result{slices.EqualFunc(checksums, class.expectedChecksums, isClose), real(checksums[0])}, nil
}

// newSpectralSolver computes the spectrum of the random initial state.
func newSpectralSolver(ctx context.Context, w *executor.Worker, shape []int) (s spectralSolver, err error) {
	const minBlockExtent = 4
	blockCount := min(shape[0], shape[1]) / minBlockExtent
	newGrid := func(blocks ...int) (g grid.Grid[complex128]) {
		if err == nil {
			g, err = grid.New[complex128](ctx, w, grid.Layout{Shape: shape, Blocks: blocks}, nil)
		}
		return g
	}
	if s = (spectralSolver{shape, newGrid(blockCount, 1, 1), newGrid(1, blockCount, 1), newGrid(1, blockCount, 1)}); err != nil {
		return s, err
	}
	_, err = grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (struct{}, error) {
		slab, spectrum := s.slabs.Block(comm), s.spectrum.Block(comm)
		for p := range slab.Rows() {
			row, generator := slab.Row(p), newRandomGenerator(2*(p[0]*shape[1]+p[1])*shape[2])
			for k := range row {
				row[k] = complex(generator.nextFloat(), generator.nextFloat())
			}
		}
		transformAxes(slab, (*fourier.CmplxFFT).Coefficients, 2, 1)
		grid.Redistribute(comm, spectrum, slab)
		transformAxes(spectrum, (*fourier.CmplxFFT).Coefficients, 0)
		return struct{}{}, nil
	}, s.slabs.Scratch(), s.spectrum)
	return s, err
}

// computeChecksum returns the checksum of the solution at the given time.
func (s spectralSolver) computeChecksum(ctx context.Context, w *executor.Worker, time float64) (complex128, error) {
	var decay [3][]float64 // by axis and frequency index
	for axis, extent := range s.shape {
		for i := range extent {
			frequency := min(i, extent-i)
			decay[axis] = append(decay[axis], math.Exp(-4*ftDiffusivity*math.Pi*math.Pi*float64(frequency*frequency)*time))
		}
	}
	return grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (complex128, error) {
		slab, columns, spectrum := s.slabs.Block(comm), s.columns.Block(comm), s.spectrum.Block(comm)
		for p := range columns.Rows() {
			row, rowDecay := columns.Row(p), decay[0][p[0]]*decay[1][p[1]]
			for k, coefficient := range spectrum.Row(p) {
				factor := rowDecay * decay[2][k]
				row[k] = complex(real(coefficient)*factor, imag(coefficient)*factor)
			}
		}
		transformAxes(columns, (*fourier.CmplxFFT).Sequence, 0)
		grid.Redistribute(comm, slab, columns)
		transformAxes(slab, (*fourier.CmplxFFT).Sequence, 1, 2)
		var sum complex128
		for j := 1; j <= ftSampleCount; j++ {
			if p := (grid.Index{5 * j % s.shape[0], 3 * j % s.shape[1], j % s.shape[2]}); slab.Box().Contains(p) {
				sum += slab.At(p)
			}
		}
		sum = comm.AllReduce(sum, func(a, b complex128) complex128 { return a + b })
		return sum / complex(float64(s.shape[0]*s.shape[1]*s.shape[2]), 0), nil
	}, s.slabs.Scratch(), s.columns.Scratch(), s.spectrum.ReadOnly())
}

// transformAxes applies an unnormalised FFT along each of axes, which b must span. b has no halo, and spans axis 2.
func transformAxes(b *grid.Block[complex128], transform func(fft *fourier.CmplxFFT, dst, src []complex128) []complex128, axes ...int) {
	const batchSize = 16 // lines that are gathered together, so that whole cache lines are used
	for _, axis := range axes {
		length, stride := b.Box().High[axis], b.Strides()[axis]
		fft, lines := fourier.NewCmplxFFT(length), make([]complex128, batchSize*length)
		for cells := range slices.Chunk(b.Data(), length*stride) {
			if stride == 1 {
				transform(fft, cells, cells)
				continue
			}
			for first := 0; first < stride; first += batchSize {
				for i := range length {
					for line, value := range cells[i*stride+first:][:batchSize] {
						lines[line*length+i] = value
					}
				}
				for line := range slices.Chunk(lines, length) {
					transform(fft, line, line)
				}
				for i := range length {
					batch := cells[i*stride+first:][:batchSize]
					for line := range batch {
						batch[line] = lines[line*length+i]
					}
				}
			}
		}
	}
}
