package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func emitQuantize() {
	TEXT("quantizeAVX2", NOSPLIT, "func(tile *uint32, rows, origin []float64, count int, scale, limit float64) uint32")
	Doc("quantizeAVX2 is Quantizer.quantize for count rows of a tile. It returns",
		"a bit mask of the rows whose squared norm exceeds limit or is NaN.")
	Pragma("noescape")
	tile, rows, columns := loadParam("tile"), loadBase("rows"), loadLength("origin")
	scale, limit := YMM(), Load(Param("limit"), XMM())
	VBROADCASTSD(Load(Param("scale"), XMM()), scale)
	outside, bit := GP32(), GP32()
	XORL(outside, outside)
	MOVL(U32(1), bit)
	emitLoop("row", loadParam("count"), 1, func() {
		words, origin, norms := GP64(), loadBase("origin"), YMM()
		MOVQ(tile, words)
		VXORPD(norms, norms, norms)
		// convert quantizes n columns. Loads of fewer than 4 values zero the other lanes.
		convert := func(n int) {
			x, center, packed := YMM(), YMM(), XMM()
			VXORPD(x, x, x) // Tells avo's allocator that a partial load defines the entire register.
			VXORPD(center, center, center)
			loadValues(memoryAt(rows, 0), x, n)
			loadValues(memoryAt(origin, 0), center, n)
			VSUBPD(center, x, x)
			VMULPD(scale, x, x)
			VCVTPD2DQY(x, packed)
			VPACKSSDW(packed, packed, packed)
			VMOVD(packed, memoryAt(words, 0))
			if n == 4 {
				VPEXTRD(U8(1), packed, memoryAt(words, tileBytes))
			}
			VMULPD(x, x, x)
			VADDPD(x, norms, norms)
			ADDQ(U8(8*n), rows)
			ADDQ(U8(8*n), origin)
			ADDQ(U32(n/2*tileBytes), words)
		}
		emitColumnLoop("four", columns, 2, func() { convert(4) })
		emitIfBitSet(columns, 2, func() { convert(2) })
		emitIfBitSet(columns, 1, func() { convert(1) })
		high := XMM()
		VEXTRACTF128(U8(1), norms, high)
		VUCOMISD(emitHorizontalSum(norms.AsX(), high), limit) // NaN sets the carry flag, as does a norm above limit.
		JCC(LabelRef("inside"))
		ORL(bit, outside)
		Label("inside")
		ADDL(bit, bit)
		ADDQ(U8(4), tile)
	})
	Store(outside, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// loadValues reads n float64 values, where n is 1, 2 or 4.
func loadValues(from Mem, to reg.VecVirtual, n int) {
	switch n {
	case 1:
		VMOVSD(from, to.AsX())
	case 2:
		VMOVUPD(from, to.AsX())
	default:
		VMOVUPD(from, to)
	}
}
