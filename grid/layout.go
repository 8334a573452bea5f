package grid

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/taskgraph"
)

// A Layout describes a grid's shape, its decomposition into blocks, and its boundaries.
type Layout struct {
	// Shape has the number of cells along each of one to three axes. The last axis is contiguous in memory.
	Shape []int
	// Blocks has the number of blocks along each axis. Their extents differ by at most one cell, and their ranks are in
	// row-major order. An entry of 0, or a nil slice, selects a power of two that depends only on Shape and the other
	// entries. At most one thread works on a block, and the bits of a sum depend on the blocks.
	Blocks []int
	// Periodic selects the axes that wrap around. If it is nil, none does.
	Periodic []bool
	// Halo is the number of cells that a block stores beyond each of its faces, corners included. It must not exceed a
	// block's extent on any axis.
	Halo int
}

// BlockCount returns the number of blocks, or the reason why the layout is invalid.
func (l Layout) BlockCount() (int, error) {
	d, err := l.resolve()
	return d.blockCount(), err
}

// A decomposition is a valid Layout without defaults. On axes that the grid lacks, shape and blocks are 1.
type decomposition struct {
	dimensionCount int
	shape, blocks  Index
	isPeriodic     [maxDimensions]bool
	halo           int
}

// maxCellCount keeps sizes in bytes far from overflow.
const maxCellCount = 1 << 48

func (l Layout) resolve() (decomposition, error) {
	if err := l.checkShape(); err != nil {
		return decomposition{}, err
	}
	d := decomposition{dimensionCount: len(l.Shape), shape: Index{1, 1, 1}, blocks: Index{1, 1, 1}, halo: l.Halo}
	copy(d.shape[:], l.Shape)
	copy(d.isPeriodic[:], l.Periodic)
	clear(d.blocks[:len(l.Shape)])
	for axis, count := range l.Blocks {
		if d.blocks[axis] = count; count < 0 || count > d.shape[axis] {
			return decomposition{}, fmt.Errorf("grid: Blocks is %v, but axis %d of the shape %v can have 1 to %d blocks, or 0 for the default",
				l.Blocks, axis, l.Shape, d.shape[axis])
		}
	}
	if d.chooseDefaultBlocks(); d.blockCount() > taskgraph.MaxParallelism {
		return decomposition{}, fmt.Errorf("grid: Blocks %v gives %d blocks, more than the limit of %d", l.Blocks, d.blockCount(), taskgraph.MaxParallelism)
	}
	for axis := range l.Shape {
		if d.halo > d.minExtent(axis) {
			return decomposition{}, fmt.Errorf("grid: Halo is %d, but the narrowest block has extent %d on axis %d, with %v; use a narrower halo or fewer blocks",
				d.halo, d.minExtent(axis), axis, &d)
		}
	}
	return d, nil
}

func (l Layout) checkShape() error {
	switch axisCount := len(l.Shape); {
	case axisCount < 1 || axisCount > maxDimensions:
		return fmt.Errorf("grid: the shape %v has %d axes, but must have 1 to %d", l.Shape, axisCount, maxDimensions)
	case slices.Min(l.Shape) < 1:
		return fmt.Errorf("grid: the shape is %v, but every axis must have at least 1 cell", l.Shape)
	case len(l.Blocks) != 0 && len(l.Blocks) != axisCount:
		return fmt.Errorf("grid: Blocks is %v, but must have one entry for each axis of the shape %v", l.Blocks, l.Shape)
	case len(l.Periodic) != 0 && len(l.Periodic) != axisCount:
		return fmt.Errorf("grid: Periodic is %v, but must have one entry for each axis of the shape %v", l.Periodic, l.Shape)
	case l.Halo < 0:
		return fmt.Errorf("grid: Halo is %d, but must not be negative", l.Halo)
	}
	cellCount := 1
	for _, extent := range l.Shape {
		if extent > maxCellCount/cellCount {
			return fmt.Errorf("grid: the shape %v has more than %d cells", l.Shape, maxCellCount)
		}
		cellCount *= extent
	}
	return nil
}

// These define the default decomposition, and so the bits of users' sums. They must not change.
const (
	// defaultBlockDivisor divides the square root of the cell count to give the block count. Both the parallelism and
	// the block size thus grow with the grid.
	defaultBlockDivisor  = 64
	maxDefaultBlockCount = 4096
	minDefaultExtent     = 8
	// lastAxisPenalty is how much longer than the others the last axis must be to be split, because long rows are faster.
	lastAxisPenalty = 8
)

// chooseDefaultBlocks replaces the zeros in d.blocks, by repeatedly halving the blocks along their longest axis.
func (d *decomposition) chooseDefaultBlocks() {
	var freeAxes []int
	for axis, count := range d.blocks {
		if count == 0 {
			d.blocks[axis], freeAxes = 1, append(freeAxes, axis)
		}
	}
	domain := d.domain()
	maxCount := min(int(math.Sqrt(float64(domain.cellCount())))/defaultBlockDivisor, maxDefaultBlockCount)
	weighExtent := func(axis int) int {
		if axis == d.lastAxis() {
			return d.minExtent(axis)
		}
		return lastAxisPenalty * d.minExtent(axis)
	}
	for 2*d.blockCount() <= maxCount {
		if freeAxes = slices.DeleteFunc(freeAxes, func(axis int) bool { return d.minExtent(axis) < 2*minDefaultExtent }); len(freeAxes) == 0 {
			return
		}
		d.blocks[slices.MaxFunc(freeAxes, func(a, b int) int { return weighExtent(a) - weighExtent(b) })] *= 2
	}
}

func (d *decomposition) toLayout() Layout {
	n := d.dimensionCount
	return Layout{slices.Clone(d.shape[:n]), slices.Clone(d.blocks[:n]), slices.Clone(d.isPeriodic[:n]), d.halo}
}

func (d *decomposition) String() string {
	return fmt.Sprintf("shape %v in %v blocks", d.shape[:d.dimensionCount], d.blocks[:d.dimensionCount])
}

func (d *decomposition) lastAxis() int { return d.dimensionCount - 1 }

func (d *decomposition) blockCount() int { return d.blocks[0] * d.blocks[1] * d.blocks[2] }

func (d *decomposition) minExtent(axis int) int { return d.shape[axis] / d.blocks[axis] }

func (d *decomposition) domain() Box { return Box{High: d.shape} }

// isExchanged reports whether blocks have neighbours along axis.
func (d *decomposition) isExchanged(axis int) bool { return d.isPeriodic[axis] || d.blocks[axis] > 1 }

// haloWidths returns the width of the halo on each axis.
func (d *decomposition) haloWidths() (widths Index) {
	for axis := range d.dimensionCount {
		widths[axis] = d.halo
	}
	return widths
}

// position returns the coordinates of a block among the blocks.
func (d *decomposition) position(rank int) Index {
	return Index{rank / (d.blocks[1] * d.blocks[2]), rank / d.blocks[2] % d.blocks[1], rank % d.blocks[2]}
}

// findNeighbour returns the rank of the block that is step, -1 or 1, blocks from rank along axis, or taskgraph.NoRank.
func (d *decomposition) findNeighbour(rank, axis, step int) int {
	p := d.position(rank)
	if p[axis] += step; !d.isPeriodic[axis] && (p[axis] < 0 || p[axis] == d.blocks[axis]) {
		return taskgraph.NoRank
	}
	p[axis] = (p[axis] + d.blocks[axis]) % d.blocks[axis]
	return (p[0]*d.blocks[1]+p[1])*d.blocks[2] + p[2]
}

// ownedBox returns the cells of a block. It is empty if rank is beyond the last block.
func (d *decomposition) ownedBox(rank int) (box Box) {
	if rank >= d.blockCount() {
		return Box{}
	}
	for axis, position := range d.position(rank) {
		box.Low[axis], box.High[axis] = dataset.Partitioning{Rows: d.shape[axis], Count: d.blocks[axis]}.Range(position)
	}
	return box
}

// includeBoundary extends box by the halo wherever it ends at a fixed boundary.
func (d *decomposition) includeBoundary(box Box) Box {
	for axis := range d.dimensionCount {
		if d.isPeriodic[axis] || box.extent(axis) == 0 {
			continue
		}
		if box.Low[axis] == 0 {
			box.Low[axis] -= d.halo
		}
		if box.High[axis] == d.shape[axis] {
			box.High[axis] += d.halo
		}
	}
	return box
}

// excludeBoundary returns box without the cells beyond fixed boundaries.
func (d *decomposition) excludeBoundary(box Box) Box {
	for axis, extent := range d.shape {
		if !d.isPeriodic[axis] {
			box = box.withRange(axis, max(box.Low[axis], 0), min(box.High[axis], extent))
		}
	}
	return box
}

// listBoundaryBoxes returns disjoint boxes that cover the boundary cells in box.
func (d *decomposition) listBoundaryBoxes(box Box) []Box {
	interior := d.excludeBoundary(box)
	return box.intersect(interior.expand(d.haloWidths())).subtract(interior)
}

// wrap returns p, with its coordinates on periodic axes moved into the grid from at most one period outside it.
func (d *decomposition) wrap(p Index) Index {
	for axis, extent := range d.shape {
		if d.isPeriodic[axis] {
			p[axis] = (p[axis] + extent) % extent
		}
	}
	return p
}

// findOverlaps yields each block whose cells or boundary cells intersect box, with that intersection.
func (d *decomposition) findOverlaps(box Box) iter.Seq2[int, Box] {
	return func(yield func(int, Box) bool) {
		for rank := range d.blockCount() {
			if overlap := box.intersect(d.includeBoundary(d.ownedBox(rank))); overlap.cellCount() > 0 && !yield(rank, overlap) {
				return
			}
		}
	}
}

// checkSameShape returns an error unless the decompositions of two named arguments have the same shape.
func checkSameShape(nameA string, a *decomposition, nameB string, b *decomposition) error {
	if a.dimensionCount != b.dimensionCount || a.shape != b.shape {
		return fmt.Errorf("grid: %s has shape %v, but %s has shape %v", nameA, a.shape[:a.dimensionCount], nameB, b.shape[:b.dimensionCount])
	}
	return nil
}

// checkSameBlocks is checkSameShape that also requires the same blocks.
func checkSameBlocks(nameA string, a *decomposition, nameB string, b *decomposition) error {
	err := checkSameShape(nameA, a, nameB, b)
	if err == nil && a.blocks != b.blocks {
		err = fmt.Errorf("grid: %s has %v, but %s has %v; redistribute one of them", nameA, a, nameB, b)
	}
	return err
}
