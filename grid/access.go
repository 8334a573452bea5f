package grid

import (
	"fmt"
	"unsafe"
)

// The functions in this file find a user's cells, once per cell or row. They take the coordinates i, j and k as scalars,
// because copying an Index that has just been written stalls the processor.

// isAccessible reports whether the cell (i, j, k) is owned or in the halo.
func (b *block) isAccessible(i, j, k int) bool {
	low, extents := &b.accessibleLow, &b.accessibleExtents
	return uint(i-low[0]) < uint(extents[0]) && uint(j-low[1]) < uint(extents[1]) && uint(k-low[2]) < uint(extents[2])
}

func (b *block) scalarOffset(i, j, k int) int {
	return b.origin + i*b.strides[0] + j*b.strides[1] + k*b.strides[2]
}

// address returns the address of a cell, which must be accessible.
func (b *block) address(i, j, k int) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(b.words)), b.scalarOffset(i, j, k)*b.cellSize)
}

func (b *block) findOffset(i, j, k int) int {
	if !b.isAccessible(i, j, k) {
		b.panicOutOfRange("the index", i, j, k)
	}
	return b.scalarOffset(i, j, k)
}

func (b *block) findCell(i, j, k int, isWrite bool) unsafe.Pointer {
	if !b.isAccessible(i, j, k) {
		b.panicOutOfRange("the index", i, j, k)
	}
	if isWrite {
		b.checkWritable()
	}
	return b.address(i, j, k)
}

func (b *block) findRow(i, j, k int, shift []int) (first unsafe.Pointer, length int) {
	if len(shift) > 0 {
		if len(shift) != b.layout.dimensionCount {
			panic(fmt.Errorf("grid: the shift has %d numbers, but the grid has %d axes", len(shift), b.layout.dimensionCount))
		}
		if i += shift[0]; len(shift) > 1 {
			j += shift[1]
		}
		if len(shift) > 2 {
			k += shift[2]
		}
	}
	if b.isAccessible(i, j, k) {
		last := b.layout.lastAxis()
		if start := [...]int{i, j, k}[last]; start <= b.owned.Low[last]+b.layout.halo {
			return b.address(i, j, k), b.rowLength()
		}
	}
	b.panicOutOfRange("the row from the index", i, j, k)
	return nil, 0
}

func (b *block) panicOutOfRange(subject string, i, j, k int) {
	if b.cellSize == 0 {
		panic(errZeroBlock)
	}
	n := b.layout.dimensionCount
	panic(fmt.Errorf("grid: %s %s is out of range for block %d, which has the cells %s and a halo of %d",
		subject, Index{i, j, k}.format(n), b.rank, b.owned.format(n), b.layout.halo))
}
