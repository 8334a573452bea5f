package grid

import (
	"iter"
	"slices"
	"unsafe"

	"github.com/twister2go/twister2/grid/internal/stencil"
	"github.com/twister2go/twister2/internal/kernel/vector"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

// Operator returns the stencil on a grid with the given layout as a matrix-free operator, for the solvers and
// preconditioners of package linalg. Boundary cells count as 0. Its vectors are ordered as by ToVector.
func (s Stencil) Operator(layout Layout) (linalg.Operator, error) {
	d, err := layout.resolve()
	if err != nil {
		return nil, err
	}
	terms, err := s.sortTerms(&d)
	if err != nil {
		return nil, err
	}
	vectorLayout, err := d.toVectorLayout()
	if err != nil {
		return nil, err
	}
	reach := findReach(terms)
	d.halo = slices.Max(reach[:])
	return &stencilOperator{d, vectorLayout, terms}, nil
}

type stencilOperator struct {
	layout       decomposition
	vectorLayout linalg.Layout
	terms        []stencilTerm
}

func (o *stencilOperator) Layout() linalg.Layout { return o.vectorLayout }

func (o *stencilOperator) Bind(*linalg.Inputs) linalg.OpenFunc { return o.open }

// A blockOperator applies a stencil to a vector's block, which has no halo. It computes the inner cells straight from
// the vector. Only the cells near the faces go through a block with a halo.
type blockOperator struct {
	*stencilOperator
	comm *taskgraph.Communicator

	x, y, padded                block
	denseProgram, paddedProgram stencil.Program
	inner                       Box
	outerBoxes                  []Box // cover the other cells
	copiedBoxes                 []Box // cover the cells that outerBoxes and the neighbours read
}

func (o *stencilOperator) open(comm *taskgraph.Communicator) (linalg.BlockOperator, error) {
	b := &blockOperator{stencilOperator: o, comm: comm, padded: newBlock(o.layout, comm.Rank(), wordSize), x: newDenseView(o.layout, comm.Rank())}
	b.padded.checkCommunicator(comm)
	b.y, b.denseProgram, b.paddedProgram = b.x, compileTerms(o.terms, b.x.strides), compileTerms(o.terms, b.padded.strides)
	owned, reach := b.x.owned, findReach(o.terms)
	b.inner = owned.shrink(reach)
	b.outerBoxes, b.copiedBoxes = owned.subtract(b.inner), owned.subtract(b.inner.shrink(reach))
	return b, nil
}

func (b *blockOperator) Apply(y, x []float64) error {
	b.apply(y, x, func(int, int) {})
	return nil
}

func (b *blockOperator) ApplyDot(y, x []float64) (dot float64, err error) {
	b.apply(y, x, func(start, end int) { dot += vector.Dot(x[start:end], y[start:end]) })
	return dot, nil
}

// apply computes y, and calls consume for consecutive ranges of it while they are still in the cache.
func (b *blockOperator) apply(y, x []float64, consume func(start, end int)) {
	b.x.words, b.y.words = viewFloats(x), viewFloats(y)
	for _, box := range b.copiedBoxes {
		copyCells(b.padded.region(box), b.x.region(box))
	}
	b.padded.exchange(b.comm, b.padded.padding)
	for _, box := range b.outerBoxes {
		applyProgram(&b.paddedProgram, box, &b.y, nil, &b.padded)
	}
	owned, layerSize := b.x.owned, b.x.strides[0]
	for tile := range splitIntoTiles(owned, Index{divideRoundingUp(operatorTileCellCount, layerSize), owned.extent(1), owned.extent(2)}) {
		if box := tile.intersect(b.inner); box.cellCount() > 0 {
			applyProgram(&b.denseProgram, box, &b.y, nil, &b.x)
		}
		start := b.x.offset(tile.Low)
		consume(start, start+tile.cellCount())
	}
	b.x.words, b.y.words = nil, nil
}

// operatorTileCellCount is the length of the ranges of ApplyDot, whose bits depend on it. Two fit in the L1 cache.
const operatorTileCellCount = 1536

func (b *blockOperator) Diagonal(dst []float64) {
	var diagonal float64
	for _, term := range b.terms {
		if b.layout.wrap(term.offset) == (Index{}) {
			diagonal += term.weight
		}
	}
	for i := range dst {
		dst[i] = diagonal
	}
}

func (b *blockOperator) DiagonalBlock() iter.Seq[linalg.Entry] {
	return func(yield func(linalg.Entry) bool) {
		owned, last := b.x.owned, b.layout.lastAxis()
		for p := range owned.rows(last) {
			for ; p[last] < owned.High[last]; p[last]++ {
				for _, term := range b.terms {
					neighbour := b.layout.wrap(Index{p[0] + term.offset[0], p[1] + term.offset[1], p[2] + term.offset[2]})
					if owned.Contains(neighbour) && !yield(linalg.Entry{Row: b.x.offset(p), Col: b.x.offset(neighbour), Value: term.weight}) {
						return
					}
				}
			}
		}
	}
}

// newDenseView returns a block of float64 without a halo or storage. The caller sets its words to a vector's block.
func newDenseView(layout decomposition, rank int) block {
	layout.halo = 0
	b := block{layout: layout, rank: rank, owned: layout.ownedBox(rank), cellSize: wordSize}
	b.setPadding(Index{})
	return b
}

func viewFloats(values []float64) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
}
