// Package vector has fused, vectorized operations on slices of float64.
//
// The AVX-512, AVX2 and portable implementations give bitwise-identical results, on any architecture and for any
// alignment. A product that is added to something is rounded once, as by math.FMA. A sum is computed chunk by chunk, in
// sumLanes interleaved partial sums that are then folded by halves.
//
// The slices of one call must be equally long, and any two must be identical or disjoint.
package vector

//go:generate go run -C ../gen . -out ../vector/kernel_amd64.s -stubs ../vector/kernel_amd64.go -pkg vector

import (
	"fmt"

	"github.com/twister2go/twister2/internal/kernel"
)

const (
	sumLanes = 16
	// maxChunkLength bounds the duration of one call of assembly, which Go cannot preempt.
	maxChunkLength = 1 << 16
)

// Sum returns the sum of x[i].
func Sum(x []float64) float64 { return run(opSum, x, x, x, 0, 0) }

// Dot returns the sum of x[i] * y[i].
func Dot(x, y []float64) float64 { return run(opDot, x, y, y, 0, 0) }

// Scale sets dst to alpha*x.
func Scale(dst []float64, alpha float64, x []float64) { run(opScale, x, x, dst, alpha, 0) }

// Multiply sets dst[i] to x[i] * y[i].
func Multiply(dst, x, y []float64) { run(opMultiply, x, y, dst, 0, 0) }

// AddScaled sets dst to y + alpha*x.
func AddScaled(dst, y []float64, alpha float64, x []float64) { run(opAddScaled, x, y, dst, alpha, 0) }

// AddScaledSquares is AddScaled, and returns Dot(dst, dst).
func AddScaledSquares(dst, y []float64, alpha float64, x []float64) float64 {
	return run(opAddScaledSquares, x, y, dst, alpha, 0)
}

// Advance adds alpha*direction to x, and then sets direction to z + beta*direction. The slices must be disjoint.
func Advance(x, direction, z []float64, alpha, beta float64) {
	run(opAdvance, x, direction, z, alpha, beta)
}

// An operation is an index into portableKernels and assemblyKernels.
type operation int

const (
	opSum operation = iota
	opDot
	opScale
	opMultiply
	opAddScaled
	opAddScaledSquares
	opAdvance
	operationCount
)

// An assemblyKernel is the twin of a portableKernel for a positive multiple of sumLanes values.
type assemblyKernel func(x, y, z *float64, count int, alpha, beta float64) float64

func run(op operation, x, y, z []float64, alpha, beta float64) (total float64) {
	if len(y) != len(x) || len(z) != len(x) {
		panic(fmt.Sprintf("vector: the operands have lengths %d, %d and %d", len(x), len(y), len(z)))
	}
	assembly := assemblyKernels[kernel.Active()][op]
	for len(x) > 0 {
		count := len(x)
		if count >= sumLanes {
			count = min(count-count%sumLanes, maxChunkLength)
		}
		if assembly != nil && count >= sumLanes {
			total += assembly(&x[0], &y[0], &z[0], count, alpha, beta)
		} else {
			total += portableKernels[op](x[:count], y[:count], z[:count], alpha, beta)
		}
		x, y, z = x[count:], y[count:], z[count:]
	}
	return total
}
