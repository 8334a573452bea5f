// Package stencil applies a constant-coefficient stencil to rows of float64.
//
// The portable, AVX2 and AVX-512 kernels give identical bits, because they use no fused multiply-add and have one
// summation order. Terms of equal weight form a group, whose cells are summed before one multiplication. A group's
// sum starts with its first cell if the count is odd, and then accumulates the sums of consecutive pairs. The groups'
// products are accumulated in order, and an addend is added to the first.
package stencil

//go:generate go run -C ../../../internal/kernel/gen . -out ../../../grid/internal/stencil/kernel_amd64.s -stubs ../../../grid/internal/stencil/kernel_amd64.go -pkg stencil
