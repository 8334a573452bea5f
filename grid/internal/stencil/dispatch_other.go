//go:build !amd64

package stencil

// selectKernels returns empty sets, because this architecture has no assembly kernels.
func selectKernels([]int) (apply, applyAdd kernelSet) { return apply, applyAdd }
