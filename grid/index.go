package grid

import (
	"fmt"
	"iter"
	"strings"
)

// maxDimensions is the largest number of axes.
const maxDimensions = 3

// An Index identifies a cell of the whole grid, or an offset between cells. Axes that the grid lacks are 0, so
// Index{i, j} is a cell in two dimensions.
type Index [maxDimensions]int

// A Box is the set of cells from Low up to, but excluding, High. On axes that the grid lacks it spans 0 to 1.
type Box struct{ Low, High Index }

// Contains reports whether the cell p is in the box.
func (b Box) Contains(p Index) bool {
	for axis := range p {
		if p[axis] < b.Low[axis] || p[axis] >= b.High[axis] {
			return false
		}
	}
	return true
}

func (b *Box) extent(axis int) int { return max(0, b.High[axis]-b.Low[axis]) }

func (b *Box) cellCount() int { return b.extent(0) * b.extent(1) * b.extent(2) }

func (b Box) intersect(other Box) Box {
	for axis := range b.Low {
		b.Low[axis], b.High[axis] = max(b.Low[axis], other.Low[axis]), min(b.High[axis], other.High[axis])
	}
	return b
}

// expand returns the box with widths[axis] more cells at both ends of each axis.
func (b Box) expand(widths Index) Box {
	for axis, width := range widths {
		b.Low[axis], b.High[axis] = b.Low[axis]-width, b.High[axis]+width
	}
	return b
}

// withRange returns the box with the range [low, high) on axis.
func (b Box) withRange(axis, low, high int) Box {
	b.Low[axis], b.High[axis] = low, high
	return b
}

// shrink is the inverse of expand. Its result is inside b, also if it is empty.
func (b Box) shrink(widths Index) Box {
	for axis, width := range widths {
		low := min(b.Low[axis]+width, b.High[axis])
		b = b.withRange(axis, low, max(low, b.High[axis]-width))
	}
	return b
}

// subtract returns disjoint, non-empty boxes that cover b except for inner, which must be inside b.
func (b Box) subtract(inner Box) (boxes []Box) {
	for axis := range b.Low {
		for _, box := range [...]Box{b.withRange(axis, b.Low[axis], inner.Low[axis]), b.withRange(axis, inner.High[axis], b.High[axis])} {
			if box.cellCount() > 0 {
				boxes = append(boxes, box)
			}
		}
		b = b.withRange(axis, inner.Low[axis], inner.High[axis])
	}
	return boxes
}

// rows yields the first cell of each row along rowAxis, which must be the grid's last axis, in memory order.
func (b Box) rows(rowAxis int) iter.Seq[Index] {
	return func(yield func(Index) bool) {
		high := b.High
		high[rowAxis] = min(high[rowAxis], b.Low[rowAxis]+1)
		for i := b.Low[0]; i < high[0]; i++ {
			for j := b.Low[1]; j < high[1] && b.Low[2] < high[2]; j++ {
				if !yield(Index{i, j, b.Low[2]}) {
					return
				}
			}
		}
	}
}

// format returns the box in NumPy's notation, as in [0:4, 8:16].
func (b Box) format(dimensionCount int) string {
	ranges := make([]string, dimensionCount)
	for axis := range ranges {
		ranges[axis] = fmt.Sprintf("%d:%d", b.Low[axis], b.High[axis])
	}
	return "[" + strings.Join(ranges, ", ") + "]"
}

// format returns the first dimensionCount coordinates of p, and any later ones up to the last that is not 0.
func (p Index) format(dimensionCount int) string {
	for axis, coordinate := range p {
		if coordinate != 0 {
			dimensionCount = max(dimensionCount, axis+1)
		}
	}
	return fmt.Sprint(p[:dimensionCount])
}

func roundUp(n, multiple int) int { return divideRoundingUp(n, multiple) * multiple }

func divideRoundingUp(n, divisor int) int { return (n + divisor - 1) / divisor }
