// Package kernel implements the numerical kernels for a pass over the rows of a linear model.
//
// A pass processes tiles: ranges of rows that stay in the CPU cache from the computation of their margins to that
// of their gradient. Arrays with one value per row and model output are output-major, so that a SIMD vector holds
// consecutive rows.
//
// Each operation has AVX-512, AVX2 and portable implementations. They round differently from each other, but none
// depends on the alignment of its operands.
package kernel

//go:generate go run -C ../../../../internal/kernel/gen . -out ../../../ml/linear/internal/kernel/kernel_amd64.s -stubs ../../../ml/linear/internal/kernel/kernel_amd64.go -pkg kernel
