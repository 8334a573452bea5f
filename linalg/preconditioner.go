package linalg

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel/vector"
	"github.com/twister2go/twister2/linalg/internal/sparse"
	"github.com/twister2go/twister2/taskgraph"
)

// NewJacobi returns the preconditioner that divides by the diagonal of a, whose blocks must be Diagonalers. A zero on
// the diagonal is an error.
func NewJacobi(ctx context.Context, w *executor.Worker, a Operator) (Operator, error) {
	return newBlockDiagonal(ctx, w, "linalg.NewJacobi", a, func(operator BlockOperator, first, end int) (*inverseDiagonal, error) {
		diagonaler, ok := operator.(Diagonaler)
		if !ok {
			return nil, fmt.Errorf("the operator's block, of type %T, does not implement linalg.Diagonaler", operator)
		}
		diagonal := make(inverseDiagonal, end-first)
		diagonaler.Diagonal(diagonal)
		for i, value := range diagonal {
			if diagonal[i] = 1 / value; !isFinite(value) || !isFinite(diagonal[i]) {
				return nil, fmt.Errorf("the diagonal is %v in row %d, but must be finite and invertible", value, first+i)
			}
		}
		return &diagonal, nil
	})
}

type inverseDiagonal []float64

func (d *inverseDiagonal) Apply(y, x []float64) error {
	vector.Multiply(y, *d, x)
	return nil
}

// NewBlockJacobi returns the preconditioner that solves exactly with the diagonal submatrices of a that have groupSize
// rows, such as the unknowns of one mesh node. The groups start at multiples of groupSize, and one that spans two blocks
// of the layout is split. It stores their dense inverses, so groupSize should be at most a few hundred. The blocks of
// a must be DiagonalBlockers. A singular submatrix is an error.
func NewBlockJacobi(ctx context.Context, w *executor.Worker, a Operator, groupSize int) (Operator, error) {
	if groupSize < 1 || groupSize > maxDenseRows {
		return nil, fmt.Errorf("linalg.NewBlockJacobi: groupSize is %d, but must be from 1 to %d", groupSize, maxDenseRows)
	}
	return newBlockDiagonal(ctx, w, "linalg.NewBlockJacobi", a, func(operator BlockOperator, first, end int) (*groupInverses, error) {
		rows, err := readDiagonalBlock(operator, first, end)
		if err != nil {
			return nil, err
		}
		inverses := sparse.CSR{Starts: []int{0}}
		for groupFirst := first; groupFirst < end; {
			groupEnd := min((groupFirst/groupSize+1)*groupSize, end)
			if err := appendInverse(&inverses, rows, groupFirst-first, groupEnd-first); err != nil {
				return nil, fmt.Errorf("the diagonal submatrix of rows %d to %d cannot be inverted: %w", groupFirst, groupEnd-1, err)
			}
			groupFirst = groupEnd
		}
		block, _ := sparse.NewBlock(inverses, 0)
		return &groupInverses{block}, nil
	})
}

// appendInverse appends to dst the inverse of the submatrix of rows whose indexes are in [first, end).
func appendInverse(dst *sparse.CSR, rows sparse.CSR, first, end int) error {
	// The rows are equilibrated, so that a difference in their units does not count as ill-conditioning.
	dense, rowScales := mat.NewDense(end-first, end-first, nil), make([]float64, end-first)
	for i := range rowScales {
		for _, element := range rows.Row(first + i) {
			if element.Col >= first && element.Col < end {
				dense.Set(i, element.Col-first, element.Value)
			}
		}
		row := dense.RawRowView(i)
		_, exponent := math.Frexp(computeNorm(row))
		rowScales[i] = math.Ldexp(1, -exponent)
		vector.Scale(row, rowScales[i], row)
	}
	if err := dense.Inverse(dense); err != nil {
		return err
	}
	for i := range rowScales {
		for j, value := range dense.RawRowView(i) {
			if value *= rowScales[j]; value != 0 {
				dst.Elements = append(dst.Elements, sparse.Element{Col: first + j, Value: value})
			}
		}
		dst.Starts = append(dst.Starts, len(dst.Elements))
	}
	return nil
}

type groupInverses struct{ entries sparse.Block }

func (g *groupInverses) Apply(y, x []float64) error {
	g.entries.Multiply(y, x, nil, func() {}, false)
	return nil
}

// NewBlockILU returns the block-Jacobi preconditioner that solves with an incomplete LU factorization without fill,
// ILU(0), of each diagonal block of a's layout. It is symmetric if a is, and becomes weaker with more blocks. The blocks
// of a must be DiagonalBlockers. A zero pivot is an error.
func NewBlockILU(ctx context.Context, w *executor.Worker, a Operator) (Operator, error) {
	return newBlockDiagonal(ctx, w, "linalg.NewBlockILU", a, func(operator BlockOperator, first, end int) (*iluFactors, error) {
		rows, err := readDiagonalBlock(operator, first, end)
		if err != nil {
			return nil, err
		}
		factors, err := sparse.FactorILU(rows, first)
		return &iluFactors{factors}, err
	})
}

type iluFactors struct{ sparse.ILU }

func (f *iluFactors) Apply(y, x []float64) error {
	f.Solve(y, x)
	return nil
}

// readDiagonalBlock returns the diagonal block of operator, whose rows are [first, end), with relative indexes.
func readDiagonalBlock(operator BlockOperator, first, end int) (sparse.CSR, error) {
	blocker, ok := operator.(DiagonalBlocker)
	if !ok {
		return sparse.CSR{}, fmt.Errorf("the operator's block, of type %T, does not implement linalg.DiagonalBlocker", operator)
	}
	var entries []sparse.Entry
	for entry := range blocker.DiagonalBlock() {
		if min(entry.Row, entry.Col) < 0 || max(entry.Row, entry.Col) >= end-first || !isFinite(entry.Value) {
			return sparse.CSR{}, fmt.Errorf("the diagonal block of rows %d to %d has the entry %+v, but needs finite values and indexes from 0 to %d",
				first, end-1, entry, end-first-1)
		}
		entries = append(entries, sparse.Entry(entry))
	}
	return sparse.NewCSR(end-first, entries), nil
}

// newBlockDiagonal returns the Operator whose blocks are the results of build for those of a. They must be encodable,
// and must not change when they are applied.
func newBlockDiagonal[B BlockOperator](ctx context.Context, w *executor.Worker, name string, a Operator, build func(operator BlockOperator, first, end int) (B, error)) (Operator, error) {
	layout := a.Layout()
	if err := layout.checkInitialized("the operator"); err != nil {
		return nil, err
	}
	data, err := mapOperator(ctx, w, name, a, new(Inputs), func(t *taskgraph.Task, operator BlockOperator) (B, error) {
		first, end := layout.Range(t.Index())
		return build(operator, first, end)
	})
	if err != nil {
		return nil, err
	}
	return funcOperator{layout, func(inputs *Inputs) OpenFunc {
		blocks := inputs.Add(data)
		return func(comm *taskgraph.Communicator) (BlockOperator, error) { return blocks.Get(comm.Task()), nil }
	}}, nil
}
