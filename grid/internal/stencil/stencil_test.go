package stencil

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twister2go/twister2/internal/kernel"
)

func newRandomRows(random *rand.Rand, length, rowCount, margin int) Rows {
	rows := Rows{Start: margin + random.IntN(8), Stride: length + random.IntN(9)}
	rows.Values = make([]float64, rows.Start+rowCount*rows.Stride+margin)
	for i := range rows.Values {
		rows.Values[i] = random.NormFloat64()
	}
	return rows
}

func TestInstructionSetsGiveIdenticalBits(t *testing.T) {
	const maxOffset = 40
	unrolledGroupSizes := [][]int{{1, 2}, {4}, {1, 4}, {1, 2, 2}, {6}, {1, 6}, {1, 2, 2, 2}}
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 500 {
		length, rowCount := 1+random.IntN(300), 1+random.IntN(3)
		groupSizes := unrolledGroupSizes[random.IntN(len(unrolledGroupSizes))]
		if trial%2 == 0 {
			groupSizes = []int{1 + random.IntN(9), 1 + random.IntN(9), 1 + random.IntN(9)}[:1+random.IntN(3)]
		}
		var terms []Term
		for group, size := range groupSizes {
			for range size {
				terms = append(terms, Term{random.IntN(2*maxOffset+1) - maxOffset, []float64{0.3, -1.7, 2, 1e-3}[group]})
			}
		}
		program, src, initial := Compile(terms), newRandomRows(random, length, rowCount, maxOffset), newRandomRows(random, length, rowCount, 8)
		addend := []Rows{{}, newRandomRows(random, length, rowCount, 0), initial}[trial%3]

		expected := slices.Clone(initial.Values)
		for cell := range rowCount * length {
			at := func(rows Rows) int { return rows.Start + cell/length*rows.Stride + cell%length }
			var sum float64
			if addend.Values != nil {
				sum = addend.Values[at(addend)]
			}
			for _, term := range terms {
				sum += term.Weight * src.Values[at(src)+term.Offset]
			}
			expected[at(initial)] = sum
		}

		tolerance := 1e-13 // for the portable kernel, whose result the others must then match exactly
		for _, set := range kernel.Supported() {
			dst, addend := initial, addend
			if dst.Values = slices.Clone(initial.Values); trial%3 == 2 {
				addend = dst
			}
			restore := kernel.Force(set)
			program.Apply(dst, src, addend, length, rowCount)
			restore()
			for i, actual := range dst.Values {
				if !(math.Abs(actual-expected[i]) <= tolerance) {
					t.Fatalf("trial %d, %v: element %d is %v, expected %v", trial, set, i, actual, expected[i])
				}
			}
			expected, tolerance = dst.Values, 0
		}
	}
}

func BenchmarkApply(b *testing.B) {
	const length, rowCount, stride = 128, 8, 136
	for _, weights := range [][]float64{{1, 1, 1, 1}, {4, 1, 1, 1, 1}, {1, 2, 3, 4, 5}} {
		var terms []Term
		for i, weight := range weights {
			terms = append(terms, Term{[]int{0, -stride, stride, -1, 1}[5-len(weights)+i], weight})
		}
		program := Compile(terms)
		newRows := func() Rows { return Rows{make([]float64, 4096), stride, stride} }
		dst, src := newRows(), newRows()
		for _, set := range kernel.Supported() {
			b.Run(fmt.Sprintf("weights=%v/%v", weights, set), func(b *testing.B) {
				defer kernel.Force(set)()
				for b.Loop() {
					program.Apply(dst, src, Rows{}, length, rowCount)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*length*rowCount), "ns/cell")
			})
		}
	}
}
