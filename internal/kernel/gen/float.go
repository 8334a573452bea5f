package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func loadBase(name string) reg.Register { return Load(Param(name).Base(), GP64()) }

func loadLength(name string) reg.Register { return Load(Param(name).Len(), GP64()) }

func emitDistances() {
	TEXT("distancesAVX2", NOSPLIT, "func(dst, panel, row []float64)")
	Doc("distancesAVX2 is distancesPortable for non-empty dst and row.")
	Pragma("noescape")
	dst, panel := loadBase("dst"), loadBase("panel")
	emitLoop("strip", loadLength("dst"), panelPoints, func() {
		var sums [panelPoints / 4]reg.VecVirtual
		for v := range sums {
			sums[v] = YMM()
			VXORPD(sums[v], sums[v], sums[v])
		}
		row := loadBase("row")
		emitLoop("column", loadLength("row"), 1, func() {
			x := YMM()
			VBROADCASTSD(memoryAt(row, 0), x)
			for v, sum := range sums {
				d := YMM()
				VSUBPD(memoryAt(panel, 32*v), x, d)
				VMULPD(d, d, d)
				VADDPD(d, sum, sum)
			}
			ADDQ(U8(8), row)
			ADDQ(U32(8*panelPoints), panel)
		})
		for v, sum := range sums {
			VMOVUPD(sum, memoryAt(dst, 32*v))
		}
		ADDQ(U32(8*panelPoints), dst)
	})
	VZEROUPPER()
	RET()
}

func emitAccumulate() {
	TEXT("accumulateAVX2", NOSPLIT, "func(sums, counts, rows []float64, labels []int32, columns int)")
	Doc("accumulateAVX2 is accumulatePortable for at least one label.")
	Pragma("noescape")
	sums, counts, rows, labels, columns := loadBase("sums"), loadBase("counts"), loadBase("rows"), loadBase("labels"), loadParam("columns")
	remaining, bits, one := loadLength("labels"), GP64(), XMM()
	MOVQ(U64(0x3ff<<52), bits)
	VMOVQ(bits, one)

	// emitRowLoop emits the loop over the rows. add must advance rows by one row.
	emitRowLoop := func(label string, add func(sum reg.Register)) {
		emitLoop(label, remaining, 1, func() {
			sum, count := GP64(), XMM()
			MOVLQSX(memoryAt(labels, 0), sum)
			VADDSD(memoryAt(counts, 0).Idx(sum, 8), one, count)
			VMOVSD(count, memoryAt(counts, 0).Idx(sum, 8))
			IMULQ(columns, sum)
			LEAQ(memoryAt(sums, 0).Idx(sum, 8), sum)
			add(sum)
			ADDQ(U8(4), labels)
		})
		VZEROUPPER()
		RET()
	}

	Comment("Rows of up to 16 columns use an unrolled loop.")
	const maxUnrolled = 16
	for n := 1; n <= maxUnrolled; n++ {
		CMPQ(columns, U8(n))
		JE(LabelRef(fmt.Sprint("width", n)))
	}
	emitRowLoop("row", func(sum reg.Register) {
		emitColumnLoop("eight", columns, 3, func() { emitAddColumns(sum, rows, 8) })
		for n := 4; n > 0; n /= 2 {
			emitIfBitSet(columns, n, func() { emitAddColumns(sum, rows, n) })
		}
	})
	for n := 1; n <= maxUnrolled; n++ {
		emitRowLoop(fmt.Sprint("width", n), func(sum reg.Register) { emitAddColumns(sum, rows, n) })
	}
}

// emitAddColumns emits code that adds n float64 values at row to those at sum, and advances both pointers.
func emitAddColumns(sum, row reg.Register, n int) {
	for j := 0; j < n; {
		from, to := memoryAt(row, 8*j), memoryAt(sum, 8*j)
		x, move, add, width := YMM(), VMOVUPD, VADDPD, 4
		switch n - j {
		case 1:
			x, move, add, width = XMM(), VMOVSD, VADDSD, 1
		case 2, 3:
			x, width = XMM(), 2
		}
		move(from, x)
		add(to, x, x)
		move(x, to)
		j += width
	}
	ADDQ(U8(8*n), row)
	ADDQ(U8(8*n), sum)
}

func emitMeasure() {
	TEXT("measureAVX2", NOSPLIT, "func(dst, rows, centers []float64, labels []int32, columns int)")
	Doc("measureAVX2 is measurePortable for at least one label.")
	Pragma("noescape")
	dst, rows, centers, labels, columns := loadBase("dst"), loadBase("rows"), loadBase("centers"), loadBase("labels"), loadParam("columns")
	emitLoop("row", loadLength("labels"), 1, func() {
		center, sums, d, high := GP64(), YMM(), YMM(), XMM()
		MOVLQSX(memoryAt(labels, 0), center)
		IMULQ(columns, center)
		LEAQ(memoryAt(centers, 0).Idx(center, 8), center)
		VXORPD(sums, sums, sums)
		emitColumnLoop("four", columns, 2, func() {
			VMOVUPD(memoryAt(rows, 0), d)
			VSUBPD(memoryAt(center, 0), d, d)
			VMULPD(d, d, d)
			VADDPD(d, sums, sums)
			ADDQ(U8(32), rows)
			ADDQ(U8(32), center)
		})
		low, x, rest := sums.AsX(), d.AsX(), GP64()
		VEXTRACTF128(U8(1), sums, high)
		MOVQ(columns, rest)
		ANDQ(U8(3), rest)
		JZ(LabelRef("total"))
		emitLoop("one", rest, 1, func() {
			VMOVSD(memoryAt(rows, 0), x)
			VSUBSD(memoryAt(center, 0), x, x)
			VMULSD(x, x, x)
			VADDSD(x, low, low)
			ADDQ(U8(8), rows)
			ADDQ(U8(8), center)
		})
		Label("total")
		VMOVSD(emitHorizontalSum(low, high), memoryAt(dst, 0))
		ADDQ(U8(8), dst)
		ADDQ(U8(4), labels)
	})
	VZEROUPPER()
	RET()
}

// emitHorizontalSum returns a register with (low[0] + low[1]) + (high[0] + high[1]) in lane 0.
func emitHorizontalSum(low, high reg.Register) reg.Register {
	evenLanes, oddLanes := XMM(), XMM()
	VUNPCKLPD(high, low, evenLanes)
	VUNPCKHPD(high, low, oddLanes)
	VADDPD(oddLanes, evenLanes, evenLanes)
	VUNPCKHPD(evenLanes, evenLanes, oddLanes)
	VADDSD(oddLanes, evenLanes, evenLanes)
	return evenLanes
}

// emitColumnLoop emits a loop that runs body once per complete group of 1<<shift columns.
func emitColumnLoop(label string, columns reg.Register, shift uint8, body func()) {
	groups := GP64()
	MOVQ(columns, groups)
	SHRQ(U8(shift), groups)
	JZ(LabelRef(label + "done"))
	emitLoop(label, groups, 1, body)
	Label(label + "done")
}

// emitIfBitSet emits body, conditional on columns&n != 0.
func emitIfBitSet(columns reg.Register, n int, body func()) {
	skip := fmt.Sprint("without", n)
	TESTQ(U32(n), columns)
	JZ(LabelRef(skip))
	body()
	Label(skip)
}
