package vector

import "github.com/twister2go/twister2/internal/kernel"

var assemblyKernels = [...][operationCount]assemblyKernel{
	kernel.AVX2:   {sumAVX2, dotAVX2, scaleAVX2, multiplyAVX2, addScaledAVX2, addScaledSquaresAVX2, advanceAVX2},
	kernel.AVX512: {sumAVX512, dotAVX512, scaleAVX512, multiplyAVX512, addScaledAVX512, addScaledSquaresAVX512, advanceAVX512},
}
