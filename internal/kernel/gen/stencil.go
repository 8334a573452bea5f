package main

import (
	"fmt"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() { generators["stencil"] = emitStencilKernels }

// unrolledGroupSizes lists the stencils of 3, 5 and 7 points that get kernels of their own, which keep the offsets and
// weights in registers. It must match grid/internal/stencil.
var unrolledGroupSizes = [][]int{{1, 2}, {4}, {1, 4}, {1, 2, 2}, {6}, {1, 6}, {1, 2, 2, 2}}

func emitStencilKernels() {
	for _, a := range []isa{{name: "AVX512", lanes: 16}, {name: "AVX2", lanes: 8}} {
		d := float64Emitter{isa: a}
		d.emitStencil("apply", false, interpretProgram)
		d.emitStencil("applyAdd", true, interpretProgram)
		for _, sizes := range unrolledGroupSizes {
			name := "apply"
			for _, size := range sizes {
				name += fmt.Sprint(size)
			}
			d.emitStencil(name, false, func(program reg.Register) chunkEmitter { return d.unrollProgram(program, sizes) })
		}
	}
}

// A stencilChunk is a run of cells that one pass over a stencil's program computes, in registerCount registers of
// laneCount cells each.
type stencilChunk struct{ registerCount, laneCount int }

func (c stencilChunk) label(name string) string {
	return fmt.Sprintf("%s%dx%d", name, c.registerCount, c.laneCount)
}

func (c stencilChunk) newRegister() reg.VecVirtual {
	return map[int]func() reg.VecVirtual{1: XMM, 4: YMM, 8: ZMM}[c.laneCount]()
}

// narrow returns the part of the vector v that is as wide as the chunk's registers.
func (c stencilChunk) narrow(v reg.VecVirtual) reg.Register {
	return map[int]func() reg.Register{1: v.AsX, 4: v.AsY, 8: v.AsZ}[c.laneCount]()
}

// locate returns the address of the cells that are offset elements after those of one of the chunk's registers.
func (c stencilChunk) locate(src, offset reg.Register, register int) Mem {
	return memoryAt(src, 8*c.laneCount*register).Idx(offset, 8)
}

// emitPair returns a new register with the sum of two terms.
func (c stencilChunk) emitPair(left, right Mem) reg.VecVirtual {
	move, _, add, _ := c.instructions()
	pair := c.newRegister()
	move(left, pair)
	add(right, pair, pair)
	return pair
}

// instructions returns the forms of the operations for the chunk's registers.
func (c stencilChunk) instructions() (move, broadcast, add, multiply func(...Op)) {
	if c.laneCount == 1 {
		return VMOVSD, VMOVSD, VADDSD, VMULSD
	}
	return VMOVUPD, VBROADCASTSD, VADDPD, VMULPD
}

// stencilPointers holds the addresses of the next cell in each array. addend is nil if the kernel has none.
type stencilPointers struct{ dst, src, addend reg.Register }

// A chunkEmitter emits code that computes the chunk at p, and returns its registers.
type chunkEmitter func(c stencilChunk, p stencilPointers) []reg.VecVirtual

// emitStencil emits a kernel that is documented on stencil.rowsKernel. A cell's value does not depend on its chunk.
func (d float64Emitter) emitStencil(name string, hasAddend bool, loadProgram func(program reg.Register) chunkEmitter) {
	const parameters = "dst, src, addend *float64, program *int64, length, rowCount, dstGap, srcGap, addendGap int"
	chunks := []stencilChunk{{4, d.valuesPerVector()}, {1, d.valuesPerVector()}, {1, 1}}
	if d.isAVX512() {
		chunks = []stencilChunk{chunks[0], chunks[1], {1, 4}, chunks[2]}
	}
	d.emitFunction(name, parameters, func() {
		p, emitChunk := stencilPointers{dst: loadParam("dst"), src: loadParam("src")}, loadProgram(loadParam("program"))
		if hasAddend {
			p.addend = loadParam("addend")
		}
		emitLoop("row", loadParam("rowCount"), 1, func() {
			remaining := loadParam("length")
			for _, chunk := range chunks {
				cellCount := U8(chunk.registerCount * chunk.laneCount)
				SUBQ(cellCount, remaining)
				JL(LabelRef(chunk.label("done")))
				Label(chunk.label("chunk"))
				chunk.emitStore(emitChunk(chunk, p), p)
				SUBQ(cellCount, remaining)
				JGE(LabelRef(chunk.label("chunk")))
				Label(chunk.label("done"))
				ADDQ(cellCount, remaining)
			}
			ADDQ(loadStride("dstGap"), p.dst)
			ADDQ(loadStride("srcGap"), p.src)
			if hasAddend {
				ADDQ(loadStride("addendGap"), p.addend)
			}
		})
	})
}

// emitStore emits code that stores the chunk's totals, and advances p past it.
func (c stencilChunk) emitStore(totals []reg.VecVirtual, p stencilPointers) {
	move, _, _, _ := c.instructions()
	for i, total := range totals {
		move(total, memoryAt(p.dst, 8*c.laneCount*i))
	}
	for _, pointer := range []reg.Register{p.dst, p.src, p.addend} {
		if pointer != nil {
			ADDQ(U32(8*c.laneCount*c.registerCount), pointer)
		}
	}
}

// unrollProgram loads a program whose groups have the given sizes into registers. Its chunks have no addend.
func (d float64Emitter) unrollProgram(program reg.Register, groupSizes []int) chunkEmitter {
	weights, offsets := make([]reg.VecVirtual, len(groupSizes)), make([][]reg.Register, len(groupSizes))
	word := memoryAt(program, 0)
	for group, size := range groupSizes {
		weights[group] = d.apply(VBROADCASTSD, word.Offset(8))
		for word = word.Offset(16); len(offsets[group]) < size; word = word.Offset(8) {
			offset := GP64()
			MOVQ(word, offset)
			offsets[group] = append(offsets[group], offset)
		}
	}
	return func(c stencilChunk, p stencilPointers) []reg.VecVirtual {
		move, _, add, multiply := c.instructions()
		totals := make([]reg.VecVirtual, c.registerCount)
		for i := range totals {
			for group, offsets := range offsets {
				// accumulate adds value to *sum, which is nil before the first value.
				accumulate := func(sum *reg.VecVirtual, value reg.VecVirtual) {
					if *sum == nil {
						*sum = value
					} else {
						add(value, *sum, *sum)
					}
				}
				var sum reg.VecVirtual
				if len(offsets)%2 == 1 {
					sum = c.newRegister()
					move(c.locate(p.src, offsets[0], i), sum)
				}
				for pair := range slices.Chunk(offsets[len(offsets)%2:], 2) {
					accumulate(&sum, c.emitPair(c.locate(p.src, pair[0], i), c.locate(p.src, pair[1], i)))
				}
				multiply(c.narrow(weights[group]), sum, sum)
				accumulate(&totals[i], sum)
			}
		}
		return totals
	}
}

// interpretProgram returns the chunkEmitter for any program, which reads the program again for each chunk.
func interpretProgram(start reg.Register) chunkEmitter {
	return func(c stencilChunk, p stencilPointers) []reg.VecVirtual {
		_, _, add, _ := c.instructions()
		program := copyRegister(start)
		totals := c.emitGroup(p.src, program, "first")
		if p.addend != nil {
			for i, total := range totals {
				add(memoryAt(p.addend, 8*c.laneCount*i), total, total)
			}
		}
		CMPQ(memoryAt(program, 0), U8(0))
		JE(LabelRef(c.label("store")))
		Label(c.label("group"))
		for i, product := range c.emitGroup(p.src, program, "later") {
			add(product, totals[i], totals[i])
		}
		CMPQ(memoryAt(program, 0), U8(0))
		JNE(LabelRef(c.label("group")))
		Label(c.label("store"))
		return totals
	}
}

// emitGroup emits code that computes the weighted sum of the group at program, and advances program past the group.
func (c stencilChunk) emitGroup(src, program reg.Register, name string) []reg.VecVirtual {
	move, broadcast, add, multiply := c.instructions()
	// loadTerm returns the addresses, in each register's part of the chunk, of the term whose offset is at program.
	loadTerm := func(displacement int) func(register int) Mem {
		offset := GP64()
		MOVQ(memoryAt(program, displacement), offset)
		return func(register int) Mem { return c.locate(src, offset, register) }
	}
	termCount, weight, sums := GP64(), c.newRegister(), make([]reg.VecVirtual, c.registerCount)
	MOVQ(memoryAt(program, 0), termCount)
	broadcast(memoryAt(program, 8), weight)
	first := loadTerm(16)
	for i := range sums {
		sums[i] = c.newRegister()
		move(first(i), sums[i])
	}
	ADDQ(U8(24), program)
	TESTQ(U32(1), termCount)
	JNZ(LabelRef(c.label(name + "Pairs")))
	second := loadTerm(0)
	for i, sum := range sums {
		add(second(i), sum, sum)
	}
	ADDQ(U8(8), program)
	Label(c.label(name + "Pairs"))
	SUBQ(U8(2), termCount)
	JLE(LabelRef(c.label(name + "Weight")))
	emitLoop(c.label(name+"Pair"), termCount, 2, func() {
		left, right := loadTerm(0), loadTerm(8)
		for i, sum := range sums {
			add(c.emitPair(left(i), right(i)), sum, sum)
		}
		ADDQ(U8(16), program)
	})
	Label(c.label(name + "Weight"))
	for _, sum := range sums {
		multiply(weight, sum, sum)
	}
	return sums
}
