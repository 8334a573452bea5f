package stencil

import (
	"math"
	"slices"

	"github.com/twister2go/twister2/internal/kernel"
)

// A Term is the weight of the source cell that is Offset elements after the computed one.
type Term struct {
	Offset int
	Weight float64
}

// A Program is a stencil that is compiled for one memory layout of the source.
type Program struct {
	// code has, for each group, its term count, the bits of its weight and its offsets. A 0 ends it.
	code                 []int64
	minOffset, maxOffset int
	apply, applyAdd      kernelSet
}

// Compile returns the Program of terms, which must not be empty. Groups, and the terms of a group, keep their order.
func Compile(terms []Term) Program {
	p := Program{code: make([]int64, 0, 3*len(terms)+1)}
	groupSizes := make([]int, 0, 8)
	for i, first := range terms {
		p.minOffset, p.maxOffset = min(p.minOffset, first.Offset), max(p.maxOffset, first.Offset)
		if slices.IndexFunc(terms, func(t Term) bool { return t.Weight == first.Weight }) < i {
			continue
		}
		header := len(p.code)
		p.code = append(p.code, 0, int64(math.Float64bits(first.Weight)))
		for _, term := range terms[i:] {
			if term.Weight == first.Weight {
				p.code = append(p.code, int64(term.Offset))
				p.code[header]++
			}
		}
		groupSizes = append(groupSizes, int(p.code[header]))
	}
	p.code = append(p.code, 0)
	p.apply, p.applyAdd = selectKernels(groupSizes)
	return p
}

// Rows locates equally spaced rows in Values: row i starts at the index Start + i*Stride.
type Rows struct {
	Values        []float64
	Start, Stride int
}

// A rowsKernel implements Program.Apply for positive counts. A gap is a stride minus length.
type rowsKernel func(dst, src, addend *float64, program *int64, length, rowCount, dstGap, srcGap, addendGap int)

// A kernelSet has a kernel for each instruction set, or nil where the portable code applies.
type kernelSet [kernel.AVX512 + 1]rowsKernel

// Apply sets length cells in each of rowCount rows of dst to the stencil of src, plus addend unless addend.Values is
// nil. The counts must be positive. dst may equal addend, but must not overlap src. Apply cannot be preempted, so the
// caller must bound the counts.
func (p *Program) Apply(dst, src, addend Rows, length, rowCount int) {
	checkBounds := func(rows Rows, minOffset, maxOffset int) *float64 {
		_, _ = rows.Values[rows.Start+minOffset], rows.Values[rows.Start+(rowCount-1)*rows.Stride+length-1+maxOffset]
		return &rows.Values[rows.Start]
	}
	var firstAddend *float64
	kernels := &p.apply
	if addend.Values != nil {
		kernels, firstAddend = &p.applyAdd, checkBounds(addend, 0, 0)
	}
	if apply := kernels[kernel.Active()]; apply != nil {
		apply(checkBounds(dst, 0, 0), checkBounds(src, p.minOffset, p.maxOffset), firstAddend, &p.code[0],
			length, rowCount, dst.Stride-length, src.Stride-length, addend.Stride-length)
		return
	}
	for row := range rowCount {
		var addendRow []float64
		if firstAddend != nil {
			addendRow = addend.Values[addend.Start+row*addend.Stride:][:length]
		}
		p.applyPortable(dst.Values[dst.Start+row*dst.Stride:][:length], src.Values, src.Start+row*src.Stride, addendRow)
	}
}
