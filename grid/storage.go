package grid

import (
	"fmt"
	"iter"
	"reflect"
	"unsafe"
)

// A block is a Block without its type parameter. The package's logic works on its bytes, and so is compiled once.
type block struct {
	layout   decomposition
	rank     int
	owned    Box
	cellSize int // in bytes
	// These describe haloBox, for fast range checks.
	accessibleLow, accessibleExtents Index

	// padding is the number of cells stored beyond each face. Temporal blocking makes it wider than the halo.
	padding Index
	// The cell p is element origin + p·strides of words.
	origin  int
	strides Index
	words   []uint64

	cache transient[blockCache]
}

// A blockCache holds what a block can recreate after a checkpoint or a move.
type blockCache struct {
	isReadOnly bool
	exchange   exchangePlan
	buffers    messageBuffers
}

// A transient holds a value that checkpoints and moves between workers replace with the zero value.
type transient[T any] struct {
	value T
	// The codec uses a type's marshalling methods only if it cannot encode its fields.
	unencodable [0]func() //nolint:unused // see above
}

func (*transient[T]) MarshalBinary() ([]byte, error) { return nil, nil }

func (*transient[T]) UnmarshalBinary([]byte) error { return nil }

const (
	cacheLineSize = 64
	wordSize      = 8
	// minAlignedRowSize is the row size in bytes from which rows with a halo start on a cache line.
	minAlignedRowSize = 4 * cacheLineSize
)

// measureCell returns the size of a cell type, or the reason why a grid cannot hold it.
func measureCell(cellType reflect.Type) (size int, err error) {
	if cellType.Size() == 0 || !isPointerFree(cellType) {
		return 0, fmt.Errorf("grid: the cell type is %v, but must be a number, a bool, or a non-empty array or struct of them", cellType)
	}
	return int(cellType.Size()), nil
}

func isPointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPointerFree(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPointerFree(field.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() <= reflect.Complex128
	}
}

// newBlock returns a block of zeros.
func newBlock(layout decomposition, rank, cellSize int) block {
	b := block{layout: layout, rank: rank, owned: layout.ownedBox(rank), cellSize: cellSize}
	if !b.isEmpty() {
		b.words = allocateWords(b.setPadding(layout.haloWidths()), layout.halo > 0)
		box := b.haloBox()
		b.accessibleLow, b.accessibleExtents = box.Low, Index{box.extent(0), box.extent(1), box.extent(2)}
	}
	return b
}

func (b *block) isEmpty() bool { return b.owned.cellCount() == 0 }

// haloBox returns the cells that a user may access.
func (b *block) haloBox() Box {
	if b.isEmpty() {
		return Box{}
	}
	return b.owned.expand(b.layout.haloWidths())
}

// setPadding sets the padding, the origin and the strides, and returns the number of words that they need.
func (b *block) setPadding(padding Index) int {
	last, stored := b.layout.lastAxis(), b.owned.expand(padding)
	alignment := 1
	if padding[last] > 0 && cacheLineSize%b.cellSize == 0 && b.owned.extent(last)*b.cellSize >= minAlignedRowSize {
		alignment = cacheLineSize / b.cellSize
	}
	b.padding, b.origin = padding, roundUp(padding[last], alignment)-padding[last]
	leadingCount, cellCount := b.origin, 1
	for axis := last; axis >= 0; axis-- {
		b.strides[axis] = cellCount
		b.origin -= stored.Low[axis] * cellCount
		cellCount = roundUp(cellCount*stored.extent(axis), alignment)
	}
	return roundUp((leadingCount+cellCount)*b.cellSize, cacheLineSize) / wordSize
}

// widenPadding makes the padding at least widths, and preserves the cells and the halo.
func (b *block) widenPadding(widths Index) {
	for axis := range widths {
		widths[axis] = max(widths[axis], b.padding[axis])
	}
	if widths != b.padding {
		old := *b
		buffer := borrowBuffer(b.setPadding(widths))
		b.words, *buffer, b.cache.value.exchange = *buffer, b.words, exchangePlan{}
		for start, end := range b.unownedRanges() {
			clear(viewWords[byte](b.words)[start:end])
		}
		copyCells(b.region(b.haloBox()), old.region(b.haloBox()))
		releaseBuffer(buffer)
	}
}

// unownedRanges yields the byte ranges [start, end) of the storage that do not hold owned cells.
func (b *block) unownedRanges() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		owned, start := b.locate(b.owned), 0
		for plane := range owned.planeCount {
			for row := range owned.rowCount {
				end := owned.start + plane*owned.planeStride + row*owned.rowStride
				if !yield(start, end) {
					return
				}
				start = end + owned.rowSize
			}
		}
		yield(start, len(b.words)*wordSize)
	}
}

func (b *block) offset(p Index) int { return b.scalarOffset(p[0], p[1], p[2]) }

func (b *block) rowLength() int { return b.owned.extent(b.layout.lastAxis()) }

// viewWords returns the memory of words as values of T, which must have no pointers.
func viewWords[T any](words []uint64) []T {
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), uintptr(len(words))*wordSize/unsafe.Sizeof(value))
}
