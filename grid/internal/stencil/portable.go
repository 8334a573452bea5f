package stencil

import "math"

// portableChunkLength is the number of cells whose partial sums the portable kernel keeps on its stack.
const portableChunkLength = 128

// applyPortable computes one row, whose first source cell is src[start]. addend may be nil.
func (p *Program) applyPortable(dst, src []float64, start int, addend []float64) {
	var buffer [portableChunkLength]float64
	for first := 0; first < len(dst); first += len(buffer) {
		totals := dst[first:min(first+len(buffer), len(dst))]
		sums := buffer[:len(totals)]
		var previous []float64 // what the next product is added to
		if addend != nil {
			previous = addend[first:]
		}
		for code := p.code; code[0] != 0; code, previous = code[2+code[0]:], totals {
			sumGroup(sums, src, start+first, code[2:2+code[0]])
			addProducts(totals, previous, sums, math.Float64frombits(uint64(code[1])))
		}
	}
}

// sumGroup sets sums[i] to the sum of src[start+i+offset] over offsets.
func sumGroup(sums, src []float64, start int, offsets []int64) {
	shift := func(term int) []float64 { return src[start+int(offsets[term]):][:len(sums)] }
	term := 2 - len(offsets)%2
	if term == 1 {
		copy(sums, shift(0))
	} else {
		left, right := shift(0), shift(1)
		for i := range sums {
			sums[i] = left[i] + right[i]
		}
	}
	for ; term < len(offsets); term += 2 {
		left, right := shift(term), shift(term+1)
		for i := range sums {
			sums[i] += left[i] + right[i]
		}
	}
}

// addProducts sets totals to weight times sums, plus previous unless that is nil.
func addProducts(totals, previous, sums []float64, weight float64) {
	totals = totals[:len(sums)]
	if previous == nil {
		for i, sum := range sums {
			totals[i] = weight * sum
		}
		return
	}
	previous = previous[:len(sums)]
	for i, sum := range sums {
		totals[i] = previous[i] + float64(weight*sum) // The conversion prevents a fused multiply-add.
	}
}
