package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twister2go/twister2/internal/kernel"
)

const alpha, beta = 0.7, -1.3

// Each case has the operation on slices, and its definition for one element, which returns the term of the sum.
var cases = map[string]struct {
	run     func(x, y, z []float64) float64
	element func(x, y, z *float64) float64
}{
	"Sum": {func(x, _, _ []float64) float64 { return Sum(x) }, func(x, _, _ *float64) float64 { return *x }},
	"Dot": {func(x, y, _ []float64) float64 { return Dot(x, y) }, func(x, y, _ *float64) float64 { return *x * *y }},
	"Scale": {
		func(x, _, z []float64) float64 { Scale(z, alpha, x); return 0 },
		func(x, _, z *float64) float64 { *z = alpha * *x; return 0 },
	},
	"Multiply": {
		func(x, y, z []float64) float64 { Multiply(z, x, y); return 0 },
		func(x, y, z *float64) float64 { *z = *x * *y; return 0 },
	},
	"AddScaled": {
		func(x, y, z []float64) float64 { AddScaled(z, y, alpha, x); return 0 },
		func(x, y, z *float64) float64 { *z = math.FMA(alpha, *x, *y); return 0 },
	},
	"AddScaledSquares in place": {
		func(x, y, _ []float64) float64 { return AddScaledSquares(y, y, alpha, x) },
		func(x, y, _ *float64) float64 { *y = math.FMA(alpha, *x, *y); return *y * *y },
	},
	"Advance": {
		func(x, y, z []float64) float64 { Advance(x, y, z, alpha, beta); return 0 },
		func(x, y, z *float64) float64 { *x, *y = math.FMA(alpha, *y, *x), math.FMA(beta, *y, *z); return 0 },
	},
}

func TestKernelsMatchDefinitionOnEveryInstructionSet(t *testing.T) {
	t.Log("instruction sets:", kernel.Supported())
	random := rand.New(rand.NewPCG(1, 2))
	for _, length := range []int{0, 1, 15, 16, 17, 31, 32, 33, 100, 1001, maxChunkLength + 37} {
		// The three operands are separated by elements that no kernel may change.
		memory := make([]float64, 3*length+4)
		for i := range memory {
			memory[i] = random.NormFloat64()
		}
		split := func(m []float64) (x, y, z []float64) {
			return m[1:][:length], m[length+2:][:length], m[2*length+3:][:length]
		}
		for name, c := range cases {
			expected, expectedSum, magnitude := slices.Clone(memory), 0.0, 0.0
			x, y, z := split(expected)
			for i := range length {
				term := c.element(&x[i], &y[i], &z[i])
				expectedSum, magnitude = expectedSum+term, magnitude+math.Abs(term)
			}
			var portableSum float64
			for _, set := range kernel.Supported() {
				actual, restore := slices.Clone(memory), kernel.Force(set)
				sum := c.run(split(actual))
				if restore(); set == kernel.Portable {
					portableSum = sum
				}
				if !slices.Equal(actual, expected) {
					t.Errorf("%s, %v, length %d: the elements differ from the definition", name, set, length)
				}
				if sum != portableSum || math.Abs(sum-expectedSum) > 1e-13*magnitude {
					t.Errorf("%s, %v, length %d: sum %v, portable %v, serial %v", name, set, length, sum, portableSum, expectedSum)
				}
			}
		}
	}
}

func TestLengthMismatchPanics(t *testing.T) {
	defer func() {
		if message := recover(); message != "vector: the operands have lengths 32, 16 and 16" {
			t.Errorf("recovered %v", message)
		}
	}()
	Dot(make([]float64, 32), make([]float64, 16))
}
