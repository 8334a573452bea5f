package stencil

import (
	"slices"

	"github.com/twister2go/twister2/internal/kernel"
)

// selectKernels returns the fastest kernels for groups with the given sizes.
func selectKernels(groupSizes []int) (apply, applyAdd kernelSet) {
	newSet := func(avx2, avx512 rowsKernel) kernelSet { return kernelSet{kernel.AVX2: avx2, kernel.AVX512: avx512} }
	switch hasSizes := func(sizes ...int) bool { return slices.Equal(groupSizes, sizes) }; {
	case hasSizes(1, 2):
		apply = newSet(apply12AVX2, apply12AVX512)
	case hasSizes(4):
		apply = newSet(apply4AVX2, apply4AVX512)
	case hasSizes(1, 4):
		apply = newSet(apply14AVX2, apply14AVX512)
	case hasSizes(1, 2, 2):
		apply = newSet(apply122AVX2, apply122AVX512)
	case hasSizes(6):
		apply = newSet(apply6AVX2, apply6AVX512)
	case hasSizes(1, 6):
		apply = newSet(apply16AVX2, apply16AVX512)
	case hasSizes(1, 2, 2, 2):
		apply = newSet(apply1222AVX2, apply1222AVX512)
	default:
		apply = newSet(applyAVX2, applyAVX512)
	}
	return apply, newSet(applyAddAVX2, applyAddAVX512)
}
