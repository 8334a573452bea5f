package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These must match ml/linear/internal/kernel.
const (
	dotRows     = 4
	maxLanes    = 8
	minExponent = -300
)

// A float64Emitter emits operations on vectors of float64.
type float64Emitter struct {
	isa
	constants map[uint64]Mem
}

func init() { generators["kernel"] = emitLinearKernels }

func emitLinearKernels() {
	constants := map[uint64]Mem{}
	for _, a := range instructionSets {
		d := float64Emitter{a, constants}
		d.emitDots(1)
		d.emitDots(2)
		d.emitStrip(1)
		d.emitStrip(4)
		d.emitLogistic()
		d.emitHinge()
		d.emitSoftmax()
	}
}

func (d float64Emitter) valuesPerVector() int { return d.lanes / 2 }

func (d float64Emitter) vectorBytes() int { return 4 * d.lanes }

// emitFunction emits one kernel. The kernels are documented on the fields of kernel.Backend.
func (d float64Emitter) emitFunction(name, parameters string, body func()) {
	TEXT(name+d.name, NOSPLIT, "func("+parameters+")")
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}

// loadStride loads an argument that counts float64 values, and converts it to bytes.
func loadStride(name string) reg.Register {
	r := loadParam(name)
	SHLQ(U8(3), r)
	return r
}

func copyRegister(r reg.Register) reg.Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

// emitStridedPointers returns n pointers that are step bytes apart, starting with first.
func emitStridedPointers(first, step reg.Register, n int) []reg.Register {
	pointers := []reg.Register{first}
	for i := 1; i < n; i++ {
		pointers = append(pointers, GP64())
		LEAQ(memoryAt(pointers[i-1], 0).Idx(step, 1), pointers[i])
	}
	return pointers
}

// apply emits instruction with a new vector register as its destination, and returns that register.
func (d float64Emitter) apply(instruction func(...Op), operands ...Op) reg.VecVirtual {
	v := d.newVector()
	instruction(append(operands, v)...)
	return v
}

func (d float64Emitter) newZeroVector() reg.VecVirtual {
	v := d.newVector()
	VXORPD(v, v, v)
	return v
}

func (d float64Emitter) broadcastConstant(value float64) reg.VecVirtual {
	bits := math.Float64bits(value)
	if _, ok := d.constants[bits]; !ok {
		d.constants[bits] = ConstData(fmt.Sprintf("float%016x", bits), U64(bits))
	}
	return d.apply(VBROADCASTSD, d.constants[bits])
}

// loadMask loads a vector whose lanes are -1 or 0 as a mask operand.
func (d float64Emitter) loadMask(from Mem) Op {
	v := d.apply(VMOVUPD, from)
	if !d.isAVX512() {
		return v
	}
	k := K()
	VPMOVQ2M(v, k)
	return k
}

// load reads the lanes that mask selects, and zeroes the others. A nil mask selects all lanes.
func (d float64Emitter) load(from Mem, mask Op) reg.VecVirtual {
	if mask == nil {
		return d.apply(VMOVUPD, from)
	}
	v := d.newVector()
	if d.isAVX512() {
		VMOVUPD_Z(from, mask, v)
	} else {
		VMASKMOVPD(from, mask, v)
	}
	return v
}

func (d float64Emitter) store(v reg.VecVirtual, mask Op, to Mem) {
	if d.isAVX512() {
		VMOVUPD(v, mask, to)
	} else {
		VMASKMOVPD(v, mask, to)
	}
}

// emitHorizontalSums returns a 256-bit vector whose lane i is the sum of the lanes of sums[i].
func (d float64Emitter) emitHorizontalSums(sums [dotRows]reg.VecVirtual) reg.VecVirtual {
	var y [dotRows]Op
	for i, sum := range sums {
		if y[i] = sum; d.isAVX512() {
			// VHADDPD can address only the first 16 registers; the allocator assigns those to sums.
			high := YMM()
			VEXTRACTF64X4(U8(1), sum, high)
			VADDPD(high, sum.AsY(), sum.AsY())
			y[i] = sum.AsY()
		}
	}
	low, high := YMM(), YMM()
	VHADDPD(y[1], y[0], y[0])
	VHADDPD(y[3], y[2], y[2])
	VPERM2F128(U8(0x20), y[2], y[0], low)
	VPERM2F128(U8(0x31), y[2], y[0], high)
	VADDPD(high, low, low)
	return low
}

func (d float64Emitter) emitDots(outputs int) {
	d.emitFunction(fmt.Sprint("dots", outputs), "z, w, x *float64, rows, columns int, tail *int64", func() {
		rows, step, tail := loadParam("rows"), loadStride("columns"), d.loadMask(memoryAt(loadParam("tail"), 0))
		z := emitStridedPointers(loadParam("z"), loadStride("rows"), outputs)
		withBias := copyRegister(step)
		ADDQ(U8(8), withBias)
		w, x, vectorizedBytes := emitStridedPointers(loadParam("w"), withBias, outputs), loadParam("x"), copyRegister(step)
		ANDQ(I8(-d.vectorBytes()), vectorizedBytes)
		ANDQ(I8(-dotRows), rows)
		emitLoop("rows", rows, dotRows, func() {
			row, offset, sums := emitStridedPointers(x, step, dotRows), GP64(), make([][dotRows]reg.VecVirtual, outputs)
			for k := range sums {
				for i := range dotRows {
					sums[k][i] = d.newZeroVector()
				}
			}
			multiply := func(mask Op) {
				weights := make([]reg.VecVirtual, outputs)
				for k := range weights {
					weights[k] = d.load(memoryAt(w[k], 0).Idx(offset, 1), mask)
				}
				for i := range dotRows {
					v := d.load(memoryAt(row[i], 0).Idx(offset, 1), mask)
					for k, weight := range weights {
						VFMADD231PD(v, weight, sums[k][i])
					}
				}
			}
			XORQ(offset, offset)
			JMP(LabelRef("test"))
			Label("columns")
			multiply(nil)
			ADDQ(U8(d.vectorBytes()), offset)
			Label("test")
			CMPQ(offset, vectorizedBytes)
			JL(LabelRef("columns"))
			CMPQ(offset, step)
			JE(LabelRef("sum"))
			multiply(tail)
			Label("sum")
			for k := range sums {
				total, bias := d.emitHorizontalSums(sums[k]), YMM()
				VBROADCASTSD(memoryAt(w[k], 0).Idx(step, 1), bias)
				VADDPD(bias, total, total)
				VMOVUPD(total, memoryAt(z[k], 0))
				ADDQ(U8(8*dotRows), z[k])
			}
			LEAQ(memoryAt(x, 0).Idx(step, dotRows), x)
		})
	})
}

func (d float64Emitter) emitStrip(height int) {
	parameters := "c, a, b *float64, cStride, aRow, aStep, bStride, count, ahead int, mask *int64"
	d.emitFunction(fmt.Sprint("strip", height), parameters, func() {
		vectors := 4
		if height > 1 && !d.isAVX512() {
			vectors = 2
		}
		masks, table := make([]Op, vectors), loadParam("mask")
		for v := range masks {
			masks[v] = d.loadMask(memoryAt(table, v*d.vectorBytes()))
		}
		sums := make([][]reg.VecVirtual, height)
		for i := range sums {
			for range vectors {
				sums[i] = append(sums[i], d.newZeroVector())
			}
		}
		a, aStep := emitStridedPointers(loadParam("a"), loadStride("aRow"), height), loadStride("aStep")
		b, bStride, ahead, offset := loadParam("b"), loadStride("bStride"), loadStride("ahead"), GP64()
		XORQ(offset, offset)
		emitLoop("row", loadParam("count"), 1, func() {
			row := make([]reg.VecVirtual, vectors)
			for v := range row {
				if row[v] = d.load(memoryAt(b, v*d.vectorBytes()), masks[v]); v*d.vectorBytes()%64 == 0 {
					PREFETCHT1(memoryAt(b, v*d.vectorBytes()).Idx(ahead, 1))
				}
			}
			for i := range sums {
				factor := d.apply(VBROADCASTSD, memoryAt(a[i], 0).Idx(offset, 1))
				for v, sum := range sums[i] {
					VFMADD231PD(row[v], factor, sum)
				}
			}
			ADDQ(aStep, offset)
			ADDQ(bStride, b)
		})
		for i, c := range emitStridedPointers(loadParam("c"), loadStride("cStride"), height) {
			for v, sum := range sums[i] {
				VADDPD(d.load(memoryAt(c, v*d.vectorBytes()), masks[v]), sum, sum)
				d.store(sum, masks[v], memoryAt(c, v*d.vectorBytes()))
			}
		}
	})
}

// emitVectorLoop emits a loop over the number of values in the argument "count". It advances pointers by one
// vector per iteration.
func (d float64Emitter) emitVectorLoop(body func(), pointers ...reg.Register) {
	emitLoop("vector", loadParam("count"), uint8(d.valuesPerVector()), func() {
		body()
		for _, p := range pointers {
			ADDQ(U8(d.vectorBytes()), p)
		}
	})
}
