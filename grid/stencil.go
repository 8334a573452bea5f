package grid

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twister2go/twister2/grid/internal/stencil"
)

// A Stencil is a linear Kernel with constant coefficients. It maps an offset to the weight of the cell at that offset
// from the computed one, as in the Laplacian Stencil{{-1}: 1, {0}: -2, {1}: 1}. No offset may exceed the halo of the
// source, weights must be finite, and those that are 0 are ignored.
//
// It is vectorised, and gives the same bits on every processor and for every decomposition. Cells of equal weight are
// summed, opposite ones first, before they are multiplied.
type Stencil map[Index]float64

// Apply sets the cells of dst to the stencil of src, whose halo must be current. They must be different blocks with the
// same shape, decomposition and rank. Apply does not communicate.
func (s Stencil) Apply(dst, src *Block[float64]) { s.apply(dst.untyped(), nil, src.untyped()) }

// ApplyAdd is Apply for dst = addend + the stencil of src, as in a residual or a source term. addend may be dst or src.
func (s Stencil) ApplyAdd(dst, addend, src *Block[float64]) {
	if err := checkSameBlock("dst", dst.untyped(), "addend", addend.untyped()); err != nil {
		panic(err)
	}
	s.apply(dst.untyped(), addend.untyped(), src.untyped())
}

func (s Stencil) apply(dst, addend, src *block) {
	dst.checkWritable()
	terms, err := s.sortTerms(&src.layout)
	if err = cmp.Or(checkSameBlock("dst", dst, "src", src), err); err != nil {
		panic(err)
	}
	if dst.isEmpty() {
		return
	}
	if &dst.words[0] == &src.words[0] {
		panic(errors.New("grid: dst and src of a stencil are the same block; use a second one, or Iterate"))
	}
	program := compileTerms(terms, src.strides)
	for tile := range splitIntoTiles(dst.owned, dst.chooseTileExtents(1, findReach(terms))) {
		applyProgram(&program, tile, dst, addend, src)
	}
}

// checkSameBlock returns an error unless two named blocks own the same cells of equal decompositions.
func checkSameBlock(nameA string, a *block, nameB string, b *block) error {
	err := checkSameBlocks(nameA, &a.layout, nameB, &b.layout)
	if err == nil && a.rank != b.rank {
		err = fmt.Errorf("grid: %s is block %d, but %s is block %d", nameA, a.rank, nameB, b.rank)
	}
	return err
}

type stencilTerm struct {
	offset Index
	weight float64
}

// sortTerms returns the terms whose weight is not 0, in their summation order, or the reason why the stencil is invalid
// for layout. The centre is first, and opposite offsets are adjacent.
func (s Stencil) sortTerms(layout *decomposition) ([]stencilTerm, error) {
	terms := make([]stencilTerm, 0, len(s))
	for offset, weight := range s {
		if weight != 0 {
			terms = append(terms, stencilTerm{offset, weight})
		}
	}
	if len(terms) == 0 {
		return nil, fmt.Errorf("grid: the stencil has %d weights, but needs one that is not 0", len(s))
	}
	slices.SortFunc(terms, func(a, b stencilTerm) int {
		keyA, keyB := makeSortKey(a.offset), makeSortKey(b.offset)
		return slices.Compare(keyA[:], keyB[:])
	})
	allowed := Box{High: Index{1, 1, 1}}.expand(layout.haloWidths())
	for _, term := range terms {
		if !isFinite(term.weight) {
			return nil, fmt.Errorf("grid: the stencil's weight at the offset %s is %v, but must be finite", term.offset.format(layout.dimensionCount), term.weight)
		}
		if !allowed.Contains(term.offset) {
			return nil, fmt.Errorf("grid: the stencil has the offset %s, but the grid has %d axes and a halo of %d",
				term.offset.format(layout.dimensionCount), layout.dimensionCount, layout.halo)
		}
	}
	return terms, nil
}

// makeSortKey returns the greater of offset and its opposite, followed by 1 if that is offset, and otherwise by -1.
func makeSortKey(offset Index) [maxDimensions + 1]int {
	sign := cmp.Compare(cmp.Or(offset[0], offset[1], offset[2]), 0)
	return [...]int{sign * offset[0], sign * offset[1], sign * offset[2], sign}
}

// findReach returns the largest distance of a term along each axis.
func findReach(terms []stencilTerm) (reach Index) {
	for _, term := range terms {
		for axis, offset := range term.offset {
			reach[axis] = max(reach[axis], offset, -offset)
		}
	}
	return reach
}

func compileTerms(terms []stencilTerm, strides Index) stencil.Program {
	flattened := make([]stencil.Term, len(terms))
	for i, term := range terms {
		flattened[i] = stencil.Term{Offset: term.offset[0]*strides[0] + term.offset[1]*strides[1] + term.offset[2]*strides[2], Weight: term.weight}
	}
	return stencil.Compile(flattened)
}

// applyProgram computes the cells of box, which must not be empty, in dst. addend may be nil.
func applyProgram(program *stencil.Program, box Box, dst, addend, src *block) {
	last := dst.layout.lastAxis()
	rowAxis, planeCount, rowCount := max(0, last-1), 1, 1
	if last >= 1 {
		rowCount = box.extent(rowAxis)
	}
	if last == 2 {
		planeCount = box.extent(0)
	}
	for plane := range planeCount {
		locate := func(b *block) stencil.Rows {
			if b == nil {
				return stencil.Rows{}
			}
			return stencil.Rows{Values: viewWords[float64](b.words), Start: b.offset(box.Low) + plane*b.strides[0], Stride: b.strides[rowAxis]}
		}
		program.Apply(locate(dst), locate(src), locate(addend), box.extent(last), rowCount)
	}
}
