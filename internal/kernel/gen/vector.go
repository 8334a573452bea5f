package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// vectorSumLanes must match internal/kernel/vector.
const vectorSumLanes = 16

func init() {
	generators["vector"] = func() {
		for _, a := range instructionSets {
			float64Emitter{isa: a}.emitVectorKernels()
		}
	}
}

// vectorOperands holds the operands of one SIMD vector of a kernel in package vector.
type vectorOperands struct {
	x, y, z     Mem
	alpha, beta reg.VecVirtual
	sum         reg.VecVirtual
}

// emitVectorKernels emits the twins of the portable functions of package vector, which define them.
func (d float64Emitter) emitVectorKernels() {
	load := func(from Mem) reg.VecVirtual { return d.load(from, nil) }
	// multiplyAdd returns factor*value + addend.
	multiplyAdd := func(factor reg.VecVirtual, value Op, addend Mem) reg.VecVirtual {
		v := load(addend)
		VFMADD231PD(value, factor, v)
		return v
	}
	d.emitVectorKernel("sum", func(o vectorOperands) { VADDPD(o.x, o.sum, o.sum) })
	d.emitVectorKernel("dot", func(o vectorOperands) { VFMADD231PD(o.y, load(o.x), o.sum) })
	d.emitVectorKernel("scale", func(o vectorOperands) { VMOVUPD(d.apply(VMULPD, o.x, o.alpha), o.z) })
	d.emitVectorKernel("multiply", func(o vectorOperands) { VMOVUPD(d.apply(VMULPD, o.y, load(o.x)), o.z) })
	d.emitVectorKernel("addScaled", func(o vectorOperands) { VMOVUPD(multiplyAdd(o.alpha, o.x, o.y), o.z) })
	d.emitVectorKernel("addScaledSquares", func(o vectorOperands) {
		v := multiplyAdd(o.alpha, o.x, o.y)
		VMOVUPD(v, o.z)
		VFMADD231PD(v, v, o.sum)
	})
	d.emitVectorKernel("advance", func(o vectorOperands) {
		direction := load(o.y)
		x, y := multiplyAdd(o.alpha, direction, o.x), multiplyAdd(o.beta, direction, o.z)
		VMOVUPD(x, o.x)
		VMOVUPD(y, o.y)
	})
}

// emitVectorKernel emits a function that runs body on count values, a positive multiple of vectorSumLanes. It returns
// the total of the partial sums, folded by halves.
func (d float64Emitter) emitVectorKernel(name string, body func(vectorOperands)) {
	TEXT(name+d.name, NOSPLIT, "func(x, y, z *float64, count int, alpha, beta float64) float64")
	Pragma("noescape")
	x, y, z := loadParam("x"), loadParam("y"), loadParam("z")
	alpha, beta := d.apply(VBROADCASTSD, Load(Param("alpha"), XMM())), d.apply(VBROADCASTSD, Load(Param("beta"), XMM()))
	sums := make([]reg.VecVirtual, vectorSumLanes/d.valuesPerVector())
	for i := range sums {
		sums[i] = d.newZeroVector()
	}
	emitLoop("group", loadParam("count"), vectorSumLanes, func() {
		for i, sum := range sums {
			offset := i * d.vectorBytes()
			body(vectorOperands{memoryAt(x, offset), memoryAt(y, offset), memoryAt(z, offset), alpha, beta, sum})
		}
		for _, pointer := range []reg.Register{x, y, z} {
			ADDQ(U32(8*vectorSumLanes), pointer)
		}
	})
	for half := len(sums) / 2; half > 0; half /= 2 {
		for i := range half {
			VADDPD(sums[i+half], sums[i], sums[i])
		}
	}
	total, high := sums[0], YMM()
	if d.isAVX512() {
		VEXTRACTF64X4(U8(1), total, high)
		VADDPD(high, total.AsY(), total.AsY())
	}
	VEXTRACTF128(U8(1), total.AsY(), high.AsX())
	VADDPD(high.AsX(), total.AsX(), total.AsX())
	VUNPCKHPD(total.AsX(), total.AsX(), high.AsX())
	VADDSD(high.AsX(), total.AsX(), total.AsX())
	VZEROUPPER()
	Store(total.AsX(), ReturnIndex(0))
	RET()
}
