package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// sparseSliceRows must match linalg/internal/sparse, whose portable functions define these kernels.
const sparseSliceRows = 8

// sparsePrefetchBytes is how far ahead the values are prefetched, because hardware prefetchers stop at page boundaries.
const sparsePrefetchBytes = 2048

func init() {
	generators["sparse"] = func() {
		for _, a := range instructionSets {
			d := float64Emitter{isa: a}
			if d.emitMultiplyRuns(); !d.isAVX512() {
				d.emitAddSegments()
			}
		}
	}
}

// newSliceSums returns zero vectors with one lane for each row of a slice.
func (d float64Emitter) newSliceSums() []reg.VecVirtual {
	sums := make([]reg.VecVirtual, sparseSliceRows/d.valuesPerVector())
	for i := range sums {
		sums[i] = d.newZeroVector()
	}
	return sums
}

func (d float64Emitter) emitMultiplyRuns() {
	d.emitFunction("multiplyRuns", "y, x, values *float64, runs *uint64, runCounts *uint32, sliceCount int", func() {
		y, x, values, runs, runCounts := loadParam("y"), loadParam("x"), loadParam("values"), loadParam("runs"), loadParam("runCounts")
		emitLoop("slice", loadParam("sliceCount"), 1, func() {
			sums, runCount := d.newSliceSums(), GP64()
			MOVL(memoryAt(runCounts, 0), runCount.As32())
			TESTQ(runCount, runCount)
			JZ(LabelRef("store"))
			emitLoop("run", runCount, 1, func() {
				column, valueIndex := GP64(), GP64()
				MOVL(memoryAt(runs, 0), column.As32())
				MOVL(memoryAt(runs, 4), valueIndex.As32())
				for i, sum := range sums {
					offset := i * d.vectorBytes()
					VFMADD231PD(memoryAt(x, offset).Idx(column, 8), d.load(memoryAt(values, offset).Idx(valueIndex, 8), nil), sum)
				}
				ADDQ(U8(8), runs)
			})
			Label("store")
			for i, sum := range sums {
				VMOVUPD(sum, memoryAt(y, i*d.vectorBytes()))
			}
			ADDQ(U8(8*sparseSliceRows), y)
			ADDQ(U8(4), runCounts)
		})
	})
}

// emitAddSegments loads the elements of x one by one, because gather instructions are slower than that on AMD CPUs,
// and on Intel CPUs with the microcode against Gather Data Sampling.
func (d float64Emitter) emitAddSegments() {
	d.emitFunction("addSegments", "y, x, values *float64, columns, rows, widths *uint16, sliceCount int", func() {
		y, x, values := loadParam("y"), loadParam("x"), loadParam("values")
		columns, rows, widths := loadParam("columns"), loadParam("rows"), loadParam("widths")
		loadIndex := func(indexes reg.Register, lane int) reg.Register {
			index := GP64()
			MOVWQZX(memoryAt(indexes, 2*lane), index)
			return index
		}
		gatherPair := func(lane int) reg.VecVirtual {
			pair := YMM()
			VMOVSD(memoryAt(x, 0).Idx(loadIndex(columns, lane), 8), pair.AsX())
			VMOVHPD(memoryAt(x, 0).Idx(loadIndex(columns, lane+1), 8), pair.AsX(), pair.AsX())
			return pair
		}
		emitLoop("slice", loadParam("sliceCount"), 1, func() {
			sums := d.newSliceSums()
			emitLoop("entry", loadIndex(widths, 0), 1, func() {
				for i, sum := range sums {
					low, high := gatherPair(4*i), gatherPair(4*i+2)
					VINSERTF128(U8(1), high.AsX(), low, low)
					VFMADD231PD(memoryAt(values, 32*i), low, sum)
				}
				PREFETCHT0(memoryAt(values, sparsePrefetchBytes))
				PREFETCHT0(memoryAt(columns, sparsePrefetchBytes/4))
				ADDQ(U8(2*sparseSliceRows), columns)
				ADDQ(U8(8*sparseSliceRows), values)
			})
			for i, sum := range sums {
				high := XMM()
				VEXTRACTF128(U8(1), sum, high)
				for half, pair := range []reg.Register{sum.AsX(), high} {
					odd := XMM()
					VUNPCKHPD(pair, pair, odd)
					for parity, value := range []reg.Register{pair, odd} {
						element := memoryAt(y, 0).Idx(loadIndex(rows, 4*i+2*half+parity), 8)
						VADDSD(element, value, value)
						VMOVSD(value, element)
					}
				}
			}
			ADDQ(U8(2*sparseSliceRows), rows)
			ADDQ(U8(2), widths)
		})
	})
}
