package vector

import "math"

// A portableKernel processes equally long slices, and returns its sum, or 0 if it has none.
type portableKernel func(x, y, z []float64, alpha, beta float64) float64

var portableKernels = [operationCount]portableKernel{
	opSum: func(x, _, _ []float64, _, _ float64) float64 {
		var sums partialSums
		for i, value := range x {
			sums[i%sumLanes] += value
		}
		return sums.fold()
	},
	opDot: func(x, y, _ []float64, _, _ float64) float64 {
		var sums partialSums
		for i, value := range x {
			sums[i%sumLanes] = math.FMA(value, y[i], sums[i%sumLanes])
		}
		return sums.fold()
	},
	opScale: func(x, _, z []float64, alpha, _ float64) float64 {
		for i, value := range x {
			z[i] = alpha * value
		}
		return 0
	},
	opMultiply: func(x, y, z []float64, _, _ float64) float64 {
		for i, value := range x {
			z[i] = value * y[i]
		}
		return 0
	},
	opAddScaled: func(x, y, z []float64, alpha, _ float64) float64 {
		for i, value := range x {
			z[i] = math.FMA(alpha, value, y[i])
		}
		return 0
	},
	opAddScaledSquares: func(x, y, z []float64, alpha, _ float64) float64 {
		var sums partialSums
		for i, value := range x {
			result := math.FMA(alpha, value, y[i])
			z[i], sums[i%sumLanes] = result, math.FMA(result, result, sums[i%sumLanes])
		}
		return sums.fold()
	},
	opAdvance: func(x, y, z []float64, alpha, beta float64) float64 {
		for i, direction := range y {
			x[i], y[i] = math.FMA(alpha, direction, x[i]), math.FMA(beta, direction, z[i])
		}
		return 0
	},
}

type partialSums [sumLanes]float64

func (sums *partialSums) fold() float64 {
	for half := sumLanes / 2; half > 0; half /= 2 {
		for i := range half {
			sums[i] += sums[i+half]
		}
	}
	return sums[0]
}
