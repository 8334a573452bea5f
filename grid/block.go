package grid

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"unsafe"

	"github.com/twister2go/twister2/taskgraph"
)

// A Block is one task's part of a grid: the cells that it owns, and a halo around them. Its methods take the indexes of
// the whole grid, which in a halo may be negative or beyond the shape. A halo cell beyond a fixed boundary is a
// boundary cell, and keeps the value that it was given. Any other is a copy of a neighbour's cell, as of the last
// Exchange.
//
// An invalid argument panics with an error that names the values, which fails the execution. A Block may be part of a
// DataSet's partition, and is not safe for concurrent use.
type Block[T any] block

// NewBlock returns the block of the given rank, filled with zeros, for a task that does not get it from a Grid. If rank
// is beyond the layout's last block, the block is empty, so a layout may have fewer blocks than a communicator has ranks.
func NewBlock[T any](layout Layout, rank int) (*Block[T], error) {
	b, err := newCheckedBlock(layout, rank, reflect.TypeFor[T]())
	return (*Block[T])(b), err
}

func newCheckedBlock(layout Layout, rank int, cellType reflect.Type) (*block, error) {
	d, cellSize, err := resolveArguments(layout, cellType)
	if err != nil {
		return nil, err
	}
	if rank < 0 {
		return nil, fmt.Errorf("grid: the rank is %d, but must not be negative", rank)
	}
	return new(newBlock(d, rank, cellSize)), nil
}

func resolveArguments(layout Layout, cellType reflect.Type) (d decomposition, cellSize int, err error) {
	if d, err = layout.resolve(); err == nil {
		cellSize, err = measureCell(cellType)
	}
	return d, cellSize, err
}

func (b *Block[T]) untyped() *block { return (*block)(b) }

// Layout returns the layout of the block's grid, with its defaults filled in.
func (b *Block[T]) Layout() Layout { return b.layout.toLayout() }

// Box returns the cells that the block owns.
func (b *Block[T]) Box() Box { return b.owned }

// At returns the cell p, which may be in the halo.
func (b *Block[T]) At(p Index) T { return *(*T)((*block)(b).findCell(p[0], p[1], p[2], false)) }

// Set sets the cell p, which may be in the halo.
func (b *Block[T]) Set(p Index, value T) { *(*T)((*block)(b).findCell(p[0], p[1], p[2], true)) = value }

// Rows yields the first owned cell of each row along the last axis, in memory order.
func (b *Block[T]) Rows() iter.Seq[Index] { return b.owned.rows(b.layout.lastAxis()) }

// Row returns the memory of the cells from p + shift on along the last axis, as many as the block owns on that axis.
// shift has a number for each axis, or is omitted. With p from Rows, element i of Row(p, 0, -1) is the left neighbour
// of element i of Row(p).
func (b *Block[T]) Row(p Index, shift ...int) []T {
	first, length := (*block)(b).findRow(p[0], p[1], p[2], shift)
	return unsafe.Slice((*T)(first), length)
}

// Data returns the block's memory, in which the cell p is element Offset(p). Without a halo the cells start at element
// 0, and have no gaps. Iterate invalidates the memory, the offsets and the strides.
func (b *Block[T]) Data() []T { return viewWords[T](b.words) }

// Offset returns the index in Data of the cell p, which may be in the halo.
func (b *Block[T]) Offset(p Index) int { return (*block)(b).findOffset(p[0], p[1], p[2]) }

// Strides returns the distance in Data between neighbours along each axis. It is 1 for the grid's last axis.
func (b *Block[T]) Strides() Index { return b.strides }

// Fill sets each cell p to value(p), also in the halo, except for the boundary cells. p is always within the shape,
// because indexes on periodic axes are wrapped.
func (b *Block[T]) Fill(value func(p Index) T) {
	b.fillBox(b.layout.excludeBoundary(b.untyped().haloBox()), value)
}

// FillBoundary is Fill for the boundary cells, whose p is outside the shape on at least one fixed axis.
func (b *Block[T]) FillBoundary(value func(p Index) T) {
	for _, box := range b.layout.listBoundaryBoxes(b.untyped().haloBox()) {
		b.fillBox(box, value)
	}
}

func (b *Block[T]) fillBox(box Box, value func(p Index) T) {
	var step Index
	step[b.layout.lastAxis()] = 1
	b.untyped().visitRuns(box, func(p Index, start, end int) {
		run := b.Data()[start:end]
		for i := range run {
			run[i] = value(Index{p[0] + i*step[0], p[1] + i*step[1], p[2] + i*step[2]})
		}
	})
}

// Exchange updates the halo, corners included, from the neighbouring blocks. The tasks of all blocks must call it, and
// the block's rank must be its task's rank in comm. It uses tags from 1<<30 on.
func (b *Block[T]) Exchange(comm *taskgraph.Communicator) { b.untyped().exchangeHalo(comm) }

func (b *block) exchangeHalo(comm *taskgraph.Communicator) {
	b.checkWritable()
	b.checkCommunicator(comm)
	b.exchange(comm, b.layout.haloWidths())
}

var (
	errReadOnly  = errors.New("grid: the operation changes a block, but its grid was passed to Communicate as ReadOnly")
	errZeroBlock = errors.New("grid: the Block is a zero value; get one from NewBlock or Grid.Block")
)

func (b *block) checkWritable() {
	if b.cache.value.isReadOnly {
		panic(errReadOnly)
	}
	if b.cellSize == 0 {
		panic(errZeroBlock)
	}
}

// visitRuns calls write for runs of cells that cover box. A run's cells have the offsets [start, end), and wrapped
// indexes that are consecutive from p.
func (b *block) visitRuns(box Box, write func(p Index, start, end int)) {
	b.checkWritable()
	last := b.layout.lastAxis()
	extent := b.layout.shape[last]
	for row := range box.rows(last) {
		for _, end := range [...]int{0, extent, box.High[last]} {
			if end = min(end, box.High[last]); end > row[last] {
				write(b.layout.wrap(row), b.offset(row), b.offset(row)+end-row[last])
				row[last] = end
			}
		}
	}
}
