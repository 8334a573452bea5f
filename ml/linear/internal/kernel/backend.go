package kernel

import "github.com/twister2go/twister2/internal/kernel/vector"

const (
	// dotRows is the number of rows that the dot product kernels process together.
	dotRows = 4
	// maxLanes is the number of float64 in the widest vector.
	maxLanes = 8
	// stripHeight is the number of output rows of the multi-row strip kernel.
	stripHeight = 4
	// maxStripWidth is the maximum number of output columns of a strip kernel.
	maxStripWidth = 4 * maxLanes
)

// A Backend is the set of kernels for one instruction set. The zero value is the portable implementation.
type Backend struct {
	lanes int                       // float64 values per vector, or 0 for the portable implementation
	masks *[2 * maxStripWidth]int64 // -1 in the first half, 0 in the second

	// dots implements Dense.Margins for one output and for two, on complete groups of dotRows rows. tail masks the
	// columns after the last complete vector.
	dots [2]func(z, w, x *float64, rows, columns int, tail *int64)
	// strips implements addProduct for one row and for stripHeight rows, on the columns that mask selects.
	strips [2]strip
	// For these, count must be a positive multiple of lanes.
	logistic, hinge binaryKernel
	softmax         func(z, own *float64, count, rows, classes int, sums *[2][maxLanes]float64)
}

type binaryKernel func(z, h *float64, labels *int32, count int, class float64, sums *[2][maxLanes]float64)

type strip struct {
	width int
	add   func(c, a, b *float64, cStride, aRow, aStep, bStride, count, ahead int, mask *int64)
}

// SelectBackend returns the fastest Backend that this CPU supports.
func SelectBackend() *Backend {
	all := supportedBackends()
	return all[len(all)-1]
}

// mask returns a mask of the first n lanes.
func (backend *Backend) mask(n int) *int64 { return &backend.masks[maxStripWidth-n] }

// vectorizedCount returns n rounded down to a multiple of the vector length, or 0 for the portable implementation.
func (backend *Backend) vectorizedCount(n int) int {
	if backend.lanes == 0 {
		return 0
	}
	return n - n%backend.lanes
}

// computeSquares returns the element-wise squares of values, stored in scratch.
func computeSquares(scratch *[]float64, values []float64) []float64 {
	dst := Resize(scratch, len(values))
	vector.Multiply(dst, values, values)
	return dst
}

// Resize sets the length of *buffer to n, reallocating if necessary, and returns it. The contents are unspecified.
func Resize(buffer *[]float64, n int) []float64 {
	if cap(*buffer) < n {
		*buffer = make([]float64, n)
	}
	*buffer = (*buffer)[:n]
	return *buffer
}
