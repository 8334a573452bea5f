package grid

import (
	"iter"
	"math"

	"github.com/twister2go/twister2/taskgraph"
)

// This file has the temporal blocking of stencils. After an exchange of depth × reach layers, a block computes depth
// steps on a box that shrinks by reach in each, which repeats some of its neighbours' work. It runs all those steps on
// one tile after another. A tile moves towards lower indexes by at least reach in each step, so it reads only values
// that it or earlier tiles have computed, and overwrites only those that later tiles do not read. Every cell is
// computed from the same operands as without blocking, so no constant here affects a result.

// exchangeCost is the time of an exchange along one axis, and memoryCost that of moving a cell from and to main memory.
// Their unit is the time of one term of one cell.
const (
	exchangeCost = 24000.0
	memoryCost   = 12.0
)

// maxDepths limits the steps per exchange, by the number of axes, so that tiles can fit in the cache.
var maxDepths = [...]int{1: 64, 2: 16, 3: 4}

// tileLimits is changed only by tests.
var tileLimits = struct {
	// cachedCellCount is the size of a block up to which both buffers stay in the L2 cache.
	cachedCellCount int
	// tileCellCount limits the layers that a tile works on to a core's share of the L3 cache. Smaller tiles have short
	// rows, which are prefetched poorly.
	tileCellCount int
	// minCellCount amortises the call of a kernel.
	minCellCount              int
	maxRowLength, minRowCount int
}{cachedCellCount: 24 << 10, tileCellCount: 96 << 10, minCellCount: 8 << 10, maxRowLength: 4096, minRowCount: 8}

// cacheLineCellCount is the number of float64 in a cache line.
const cacheLineCellCount = cacheLineSize / wordSize

// chooseDepth returns the number of steps per exchange that minimises fixedCost/depth + (depth-1)*repeatedCost.
// It is even if possible, because a round then ends in the block's own buffer.
func (d *decomposition) chooseDepth(reach Index, termCount int) int {
	cellCount, depth := d.minExtent(0)*d.minExtent(1)*d.minExtent(2), maxDepths[d.dimensionCount]
	var fixedCost, repeatedCost float64
	if cellCount > tileLimits.cachedCellCount {
		fixedCost = memoryCost * float64(cellCount)
	}
	for axis := range d.dimensionCount {
		if d.isExchanged(axis) && reach[axis] > 0 {
			depth = min(depth, d.minExtent(axis)/reach[axis])
			fixedCost += exchangeCost
			repeatedCost += float64(termCount * reach[axis] * (cellCount / d.minExtent(axis)))
		}
	}
	if repeatedCost > 0 {
		depth = min(depth, int(math.Sqrt(fixedCost/repeatedCost))+1)
	}
	return max(depth-depth%2, 1)
}

// chooseTileExtents returns the extents of the tiles for depth steps of a stencil. Tiles are thin along the first axis,
// along which they follow each other, so the cache holds depth × reach layers of their cross-section.
func (b *block) chooseTileExtents(depth int, reach Index) Index {
	const unlimited = math.MaxInt32
	extents, last := Index{unlimited, unlimited, unlimited}, b.layout.lastAxis()
	if b.owned.cellCount() <= tileLimits.cachedCellCount {
		return extents
	}
	crossSection, maxCrossSection := 1, tileLimits.tileCellCount/((depth+1)*reach[0]+2)
	for axis := last; axis > 0; axis-- {
		limit, multiple := max(tileLimits.minRowCount, maxCrossSection/crossSection), 1
		if axis == last {
			limit, multiple = tileLimits.maxRowLength, cacheLineCellCount
		}
		if tileCount := divideRoundingUp(b.owned.extent(axis), limit); tileCount > 1 {
			extents[axis] = roundUp(divideRoundingUp(b.owned.extent(axis), tileCount), multiple)
		}
		crossSection *= min(extents[axis], b.owned.extent(axis))
	}
	extents[0] = divideRoundingUp(tileLimits.minCellCount, crossSection)
	return extents
}

// splitIntoTiles yields the tiles that cover box. Those that follow each other are adjacent along the first axis.
func splitIntoTiles(box Box, extents Index) iter.Seq[Box] {
	return func(yield func(Box) bool) {
		for k := box.Low[2]; k < box.High[2]; k += extents[2] {
			for j := box.Low[1]; j < box.High[1]; j += extents[1] {
				for i := box.Low[0]; i < box.High[0]; i += extents[0] {
					if !yield(box.intersect(Box{Index{i, j, k}, Index{i + extents[0], j + extents[1], k + extents[2]}})) {
						return
					}
				}
			}
		}
	}
}

func (b *block) iterateStencil(comm *taskgraph.Communicator, stepCount int, terms []stencilTerm) error {
	reach := findReach(terms)
	depth, widths := min(stepCount, b.layout.chooseDepth(reach, len(terms))), b.layout.haloWidths()
	for axis := range widths {
		if b.layout.isExchanged(axis) {
			widths[axis] = max(widths[axis], depth*reach[axis])
		}
	}
	b.widenPadding(widths)
	program, schedule := compileTerms(terms, b.strides), b.newSchedule(depth, reach)
	return b.runRounds(comm, stepCount, depth, widths, func(next *block, stepCount int) {
		schedule.run(stepCount, func(step int, box Box) {
			if step%2 == 0 {
				applyProgram(&program, box, next, nil, b)
			} else {
				applyProgram(&program, box, b, nil, next)
			}
		})
	})
}

// A schedule orders the work of one round.
type schedule struct {
	stepBoxes   []Box // the cells that each step of a full round computes
	skew        Index // how far a tile moves in each step
	tiled       Box   // the union of the tiles in their first step
	tileExtents Index
}

func (b *block) newSchedule(depth int, reach Index) *schedule {
	s := &schedule{stepBoxes: make([]Box, depth), skew: reach, tileExtents: b.chooseTileExtents(depth, reach)}
	for step := range depth {
		var margins Index
		for axis := range margins {
			margins[axis] = (depth - 1 - step) * reach[axis]
		}
		s.stepBoxes[step] = b.layout.excludeBoundary(b.owned.expand(margins))
	}
	// Along the last axis, tiles start on a cache line in every step.
	last := b.layout.lastAxis()
	s.skew[last], s.tiled = roundUp(reach[last], cacheLineCellCount), s.stepBoxes[0]
	s.tiled.Low[last] = b.owned.Low[last] - roundUp(b.owned.Low[last]-s.tiled.Low[last], cacheLineCellCount)
	for axis, skew := range s.skew {
		s.tiled.High[axis] += (depth - 1) * skew
	}
	return s
}

// run calls compute for the boxes of stepCount steps, which count from 0, in an order that respects their dependencies.
func (s *schedule) run(stepCount int, compute func(step int, box Box)) {
	stepBoxes := s.stepBoxes[len(s.stepBoxes)-stepCount:]
	for tile := range splitIntoTiles(s.tiled, s.tileExtents) {
		for step := range stepBoxes {
			var box Box
			for axis, skew := range s.skew {
				box.Low[axis] = max(tile.Low[axis]-step*skew, stepBoxes[step].Low[axis])
				box.High[axis] = min(tile.High[axis]-step*skew, stepBoxes[step].High[axis])
			}
			if box.cellCount() > 0 {
				compute(step, box)
			}
		}
	}
}
