package linalg

import (
	"math"

	"github.com/twister2go/twister2/internal/kernel/vector"
)

func isFinite(value float64) bool { return math.Abs(value) <= math.MaxFloat64 }

// findSafeScale returns 1 if the squares of values around magnitude are far from overflow and underflow. Otherwise it
// returns a power of two near magnitude, by which they can be divided exactly.
func findSafeScale(magnitude float64) float64 {
	const maxSafeExponent, maxScaleExponent = 100, 1000
	_, exponent := math.Frexp(magnitude)
	if max(exponent, -exponent) <= maxSafeExponent {
		return 1
	}
	return math.Ldexp(1, min(max(exponent, -maxScaleExponent), maxScaleExponent))
}

// computeNorm returns the Euclidean norm of x.
func computeNorm(x []float64) float64 {
	if squares := vector.Dot(x, x); squares > 0x1p-900 && isFinite(squares) {
		return math.Sqrt(squares)
	}
	var largest, squares float64
	for _, value := range x {
		largest = max(largest, math.Abs(value))
	}
	scale := findSafeScale(largest)
	for _, value := range x {
		squares = math.FMA(value/scale, value/scale, squares)
	}
	return math.Sqrt(squares) * scale
}

// combineNorms is math.Hypot, but rounds alike on every architecture.
func combineNorms(a, b float64) float64 {
	scale := findSafeScale(max(math.Abs(a), math.Abs(b)))
	a, b = a/scale, b/scale
	return math.Sqrt(math.FMA(a, a, b*b)) * scale
}
