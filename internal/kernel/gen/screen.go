package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These must match ml/kmeans/internal/nearest.
const (
	tileRows     = 32
	groupCenters = 4
	panelPoints  = 16
)

func init() {
	generators["nearest"] = func() {
		for _, a := range instructionSets {
			emitScreen(a)
		}
		emitDistances()
		emitAccumulate()
		emitMeasure()
		emitQuantize()
	}
}

// tileBytes is the size of one int32 for each row of a tile.
const tileBytes = 4 * tileRows

// An isa emits the operations that differ between AVX2 and AVX-512.
type isa struct {
	name  string
	lanes int
}

var instructionSets = []isa{{name: "AVX512", lanes: 16}, {name: "AVX2", lanes: 8}}

// A vectorPair is two vectors whose lanes correspond to consecutive rows.
type vectorPair [2]reg.VecVirtual

func (a isa) isAVX512() bool { return a.lanes == 16 }

func (a isa) newVector() reg.VecVirtual {
	if a.isAVX512() {
		return ZMM()
	}
	return YMM()
}

func (a isa) newVectorPair() vectorPair { return vectorPair{a.newVector(), a.newVector()} }

func (a isa) broadcast(from Op) reg.VecVirtual {
	v := a.newVector()
	VPBROADCASTD(from, v)
	return v
}

func (a isa) broadcastUint32(value uint32) reg.VecVirtual {
	r, x := GP32(), XMM()
	MOVL(U32(value), r)
	VMOVD(r, x)
	return a.broadcast(x)
}

func (a isa) broadcastParam(name string) reg.VecVirtual {
	return a.broadcast(Load(Param(name), XMM()))
}

// emitDot adds the dot products of the int16 pairs in x and y to sum.
func (a isa) emitDot(x, y, sum reg.VecVirtual) {
	if a.isAVX512() {
		VPDPWSSD(x, y, sum)
		return
	}
	product := YMM()
	VPMADDWD(x, y, product)
	VPADDD(product, sum, sum)
}

// recordCandidate sets label to index and increments count, in the lanes whose score is below limit.
func (a isa) recordCandidate(score Mem, limit, index, one, label, count reg.VecVirtual) {
	if a.isAVX512() {
		below := K()
		VPCMPGTD(score, limit, below)
		VPMAXSD(index, label, below, label)
		VPADDD(one, count, below, count)
		return
	}
	below := YMM()
	VPCMPGTD(score, limit, below)
	VPSUBD(below, count, count)
	VPAND(index, below, below)
	VPMAXSD(below, label, label)
}

// compareGreater returns a bit mask of the lanes in which x exceeds y.
func (a isa) compareGreater(x, y reg.VecVirtual) reg.GPVirtual {
	bits := GP32()
	if a.isAVX512() {
		mask := K()
		VPCMPGTD(y, x, mask)
		KMOVW(mask, bits)
		return bits
	}
	mask := YMM()
	VPCMPGTD(y, x, mask)
	VMOVMSKPS(mask, bits)
	return bits
}

// A screenPass screens the rows of a tile that fill one vectorPair.
type screenPass struct {
	isa
	first int // index in the tile of the first row
}

func (p screenPass) label(name string) string { return fmt.Sprintf("%s%d", name, p.first) }

// rowsAddress returns the address of this pass's vector v, in an array with one int32 per row.
func (p screenPass) rowsAddress(base reg.Register, v int) Mem {
	return memoryAt(base, 4*(p.first+v*p.lanes))
}

func emitScreen(a isa) {
	name := "screen" + a.name
	TEXT(name, NOSPLIT, "func(out *[32]int32, scores *int32, centers, tile *uint32, rows *float64, count, pairs, step int, slope, offset float32) uint32")
	Doc(name+" scores a tile against count centers and fills the screenResult that starts at out.",
		"It returns a bit mask of the rows with several candidates. rows is only prefetched.")
	Pragma("noescape")
	ambiguous := GP32()
	XORL(ambiguous, ambiguous)
	for first := 0; first < tileRows; first += 2 * a.lanes {
		p := screenPass{a, first}
		best := p.emitScores()
		p.emitCandidates(p.emitLimits(best), ambiguous)
	}
	Store(ambiguous, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// emitScores stores every center's scores and returns their minimum.
func (p screenPass) emitScores() vectorPair {
	Comment("Score the centers, a group at a time.")
	best := vectorPair{p.broadcastUint32(1<<31 - 1), p.broadcastUint32(1<<31 - 1)}
	centers, scores := loadParam("centers"), loadParam("scores")
	rows, step := loadParam("rows"), loadParam("step")
	emitLoop(p.label("group"), loadParam("count"), groupCenters, func() {
		var sums [groupCenters]vectorPair
		for c := range sums {
			sums[c] = vectorPair{p.broadcast(memoryAt(centers, 4*c)), p.broadcast(memoryAt(centers, 4*c))}
		}
		ADDQ(U8(4*groupCenters), centers)
		tile := loadParam("tile")
		emitLoop(p.label("pair"), loadParam("pairs"), 1, func() {
			x := p.newVectorPair()
			for v := range x {
				VMOVUPS(p.rowsAddress(tile, v), x[v])
			}
			if p.first == 0 {
				PREFETCHT0(memoryAt(rows, 0))
				PREFETCHT0(memoryAt(rows, 64))
				ADDQ(step, rows)
			}
			for c := range sums {
				center := p.broadcast(memoryAt(centers, 4*c))
				for v := range x {
					p.emitDot(center, x[v], sums[c][v])
				}
			}
			ADDQ(U8(4*groupCenters), centers)
			ADDQ(U32(tileBytes), tile)
		})
		for c := range sums {
			for v, sum := range sums[c] {
				VMOVUPS(sum, p.rowsAddress(scores, v).Offset(c*tileBytes))
				VPMINSD(sum, best[v], best[v])
			}
		}
		ADDQ(U32(groupCenters*tileBytes), scores)
	})
	return best
}

// emitLimits returns the best scores plus their margins.
func (p screenPass) emitLimits(best vectorPair) vectorPair {
	Comment("Add the margin, which grows with the distance to the best center.")
	// The initial 2 compensates for the two halvings that round down.
	norms := vectorPair{p.broadcastUint32(2), p.broadcastUint32(2)}
	tile, size := loadParam("tile"), loadParam("pairs")
	IMUL3Q(U32(tileBytes), size, size)
	emitLoop(p.label("norm"), loadParam("pairs"), 1, func() {
		for v, norm := range norms {
			x := p.newVector()
			VMOVUPS(p.rowsAddress(tile, v), x)
			PREFETCHT0(p.rowsAddress(tile, v).Idx(size, 2))
			p.emitDot(x, x, norm)
		}
		ADDQ(U32(tileBytes), tile)
	})
	slope, offset := p.broadcastParam("slope"), p.broadcastParam("offset")
	for v, x := range norms {
		VPSRLD(U8(1), x, x)
		VPADDD(best[v], x, x)
		VCVTDQ2PS(x, x)
		VSQRTPS(x, x)
		VMULPS(slope, x, x)
		VADDPS(offset, x, x)
		VCVTTPS2DQ(x, x)
		VPADDD(best[v], x, x)
	}
	return norms
}

// emitCandidates fills the screenResult, and sets the bits in ambiguous of the rows with several candidates.
func (p screenPass) emitCandidates(limits vectorPair, ambiguous reg.Register) {
	Comment("Count the centers that score below the limit, and keep the last.")
	labels, counts := vectorPair{p.broadcastUint32(0), p.broadcastUint32(0)}, vectorPair{p.broadcastUint32(0), p.broadcastUint32(0)}
	index, one, scores := p.broadcastUint32(0), p.broadcastUint32(1), loadParam("scores")
	emitLoop(p.label("candidate"), loadParam("count"), 1, func() {
		for v := range limits {
			p.recordCandidate(p.rowsAddress(scores, v), limits[v], index, one, labels[v], counts[v])
		}
		VPADDD(one, index, index)
		ADDQ(U32(tileBytes), scores)
	})
	out := loadParam("out")
	for v := range limits {
		for field, value := range []vectorPair{labels, counts, limits} {
			VMOVUPS(value[v], p.rowsAddress(out, v).Offset(field*tileBytes))
		}
		bits := p.compareGreater(counts[v], one)
		SHLL(U8(p.first+v*p.lanes), bits)
		ORL(bits, ambiguous)
	}
}
