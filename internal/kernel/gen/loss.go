package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// emitExp returns exp(max(x, minExponent)). x must not be positive.
func (d float64Emitter) emitExp(x reg.VecVirtual) reg.VecVirtual {
	const (
		round   = 3<<51 + 1023 // adding it leaves a biased exponent in the lowest bits
		ln2High = 0x1.62e42feep-1
		degree  = 12
	)
	r, power := d.apply(VMAXPD, x, d.broadcastConstant(minExponent)), d.broadcastConstant(round)
	VFMADD231PD(r, d.broadcastConstant(math.Log2E), power)
	k := d.apply(VSUBPD, d.broadcastConstant(round), power)
	VFNMADD231PD(k, d.broadcastConstant(ln2High), r)
	VFNMADD231PD(k, d.broadcastConstant(math.Ln2-ln2High), r)
	series := d.broadcastConstant(1 / math.Gamma(degree+1))
	for n := degree - 1; n >= 0; n-- {
		VFMADD213PD(d.broadcastConstant(1/math.Gamma(float64(n+1))), r, series)
	}
	return d.apply(VMULPD, d.apply(VPSLLQ, U8(52), power), series)
}

// A lossSum is the register form of kernel.lossSum: each lane represents direct + log(1 + excess).
type lossSum struct {
	float64Emitter
	direct, excess reg.VecVirtual
}

func (d float64Emitter) newLossSum() lossSum { return lossSum{d, d.newZeroVector(), d.newZeroVector()} }

// addLog1p adds log(1 + e).
func (t lossSum) addLog1p(e reg.VecVirtual) {
	VFMADD213PD(e, t.apply(VADDPD, e, t.broadcastConstant(1)), t.excess)
}

func (t lossSum) save() {
	sums := loadParam("sums")
	VMOVUPD(t.direct, memoryAt(sums, 0))
	VMOVUPD(t.excess, memoryAt(sums, 8*maxLanes))
}

// emitBinaryLoss emits a one-versus-rest loss kernel. body takes -y*z, for margins z and y = ±1, and returns the
// first and second derivatives with respect to it.
func (d float64Emitter) emitBinaryLoss(name string, body func(t lossSum, negatedMargin reg.VecVirtual) (first, second reg.VecVirtual)) {
	d.emitFunction(name, "z, h *float64, labels *int32, count int, class float64, sums *[2][8]float64", func() {
		z, h, labels, t := loadParam("z"), loadParam("h"), loadParam("labels"), d.newLossSum()
		class := d.apply(VBROADCASTSD, Load(Param("class"), XMM()))
		d.emitVectorLoop(func() {
			labelDifference := d.apply(VSUBPD, class, d.apply(VCVTDQ2PD, memoryAt(labels, 0)))
			VFMADD213PD(d.broadcastConstant(-0.5), labelDifference, labelDifference)
			flip := d.apply(VANDPD, labelDifference, d.broadcastConstant(math.Copysign(0, -1))) // the sign bit, for rows whose label is class
			first, second := body(t, d.apply(VXORPD, memoryAt(z, 0), flip))
			VMOVUPD(d.apply(VXORPD, first, flip), memoryAt(z, 0))
			VMOVUPD(second, memoryAt(h, 0))
			ADDQ(U8(d.vectorBytes()/2), labels)
		}, z, h)
		t.save()
	})
}

// emitSign returns ±1 with the sign of x.
func (d float64Emitter) emitSign(x reg.VecVirtual) reg.VecVirtual {
	return d.apply(VORPD, d.apply(VANDPD, x, d.broadcastConstant(math.Copysign(0, -1))), d.broadcastConstant(1))
}

func (d float64Emitter) emitLogistic() {
	d.emitBinaryLoss("logistic", func(t lossSum, negatedMargin reg.VecVirtual) (first, second reg.VecVirtual) {
		e := d.emitExp(d.apply(VORPD, negatedMargin, d.broadcastConstant(math.Copysign(0, -1))))
		VADDPD(d.apply(VMAXPD, negatedMargin, d.newZeroVector()), t.direct, t.direct)
		t.addLog1p(e)
		inverse := d.apply(VDIVPD, d.apply(VADDPD, e, d.broadcastConstant(1)), d.broadcastConstant(1))
		return d.apply(VMULPD, d.apply(VMAXPD, e, d.emitSign(negatedMargin)), inverse), d.apply(VMULPD, d.apply(VMULPD, e, inverse), inverse)
	})
}

func (d float64Emitter) emitHinge() {
	d.emitBinaryLoss("hinge", func(t lossSum, negatedMargin reg.VecVirtual) (first, second reg.VecVirtual) {
		violation := d.apply(VADDPD, negatedMargin, d.broadcastConstant(1))
		second = d.apply(VADDPD, d.emitSign(violation), d.broadcastConstant(1))
		VMAXPD(violation, d.newZeroVector(), violation)
		VFMADD231PD(violation, violation, t.direct)
		return d.apply(VADDPD, violation, violation), second
	})
}

func (d float64Emitter) emitSoftmax() {
	d.emitFunction("softmax", "z, own *float64, count, rows, classes int, sums *[2][8]float64", func() {
		z, trueClass, step, t := loadParam("z"), loadParam("own"), loadStride("rows"), d.newLossSum()
		emitClassLoop := func(label string, body func(margins Mem)) {
			p := copyRegister(z)
			emitLoop(label, loadParam("classes"), 1, func() {
				body(memoryAt(p, 0))
				ADDQ(step, p)
			})
		}
		d.emitVectorLoop(func() {
			maxMargin, others := d.load(memoryAt(trueClass, 0), nil), d.newZeroVector()
			emitClassLoop("top", func(margins Mem) { VMAXPD(margins, maxMargin, maxMargin) })
			emitClassLoop("exp", func(margins Mem) {
				e := d.emitExp(d.apply(VSUBPD, maxMargin, d.load(margins, nil)))
				VADDPD(e, others, others)
				VMOVUPD(e, margins)
			})
			trueClassGap := d.apply(VSUBPD, maxMargin, d.load(memoryAt(trueClass, 0), nil))
			VSUBPD(trueClassGap, t.direct, t.direct)
			e := d.emitExp(trueClassGap)
			t.addLog1p(d.apply(VADDPD, d.apply(VSUBPD, d.broadcastConstant(1), e), others))
			inverse := d.apply(VDIVPD, d.apply(VADDPD, e, others), d.broadcastConstant(1))
			emitClassLoop("divide", func(margins Mem) { VMOVUPD(d.apply(VMULPD, margins, inverse), margins) })
			VMOVUPD(d.apply(VMULPD, others, inverse), memoryAt(trueClass, 0))
		}, z, trueClass)
		t.save()
	})
}
