package linalg

import (
	"context"
	"fmt"
	"iter"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg/internal/sparse"
	"github.com/twister2go/twister2/taskgraph"
)

// A Matrix is a square sparse matrix whose rows are distributed by a Layout. It is an Operator whose blocks implement
// all optional interfaces. In a product, each block receives only the elements of x in whose columns it has entries.
//
// A Matrix is immutable, and stores no entry whose value is 0. It may be part of a Loop's state, but one that is
// created before the Loop need not be, and is then not checkpointed. The zero value is not a valid argument.
type Matrix struct {
	layout Layout
	blocks dataset.Partitioned[matrixBlock]
	sends  dataset.Partitioned[[]ghostSend]
}

type matrixBlock struct {
	entries  sparse.Block
	receives []ghostReceive
}

// Layout implements Operator.
func (m Matrix) Layout() Layout { return m.layout }

// Bind implements Operator.
func (m Matrix) Bind(inputs *Inputs) OpenFunc {
	blocks, sends := inputs.Add(m.blocks), inputs.Add(m.sends)
	return func(comm *taskgraph.Communicator) (BlockOperator, error) {
		block := blocks.Get(comm.Task())
		return &matrixProduct{block.entries, newGhostExchange(comm, sends.Get(comm.Task()), block.receives)}, nil
	}
}

// A matrixProduct is the BlockOperator of a Matrix.
type matrixProduct struct {
	entries  sparse.Block
	exchange ghostExchange
}

func (p *matrixProduct) multiply(y, x []float64, needsDot bool) float64 {
	p.exchange.start(x)
	return p.entries.Multiply(y, x, p.exchange.ghosts, p.exchange.wait, needsDot)
}

func (p *matrixProduct) Apply(y, x []float64) error {
	p.multiply(y, x, false)
	return nil
}

func (p *matrixProduct) ApplyDot(y, x []float64) (float64, error) { return p.multiply(y, x, true), nil }

func (p *matrixProduct) Diagonal(dst []float64) {
	for entry := range p.entries.LocalEntries() {
		if entry.Row == entry.Col {
			dst[entry.Row] = entry.Value
		}
	}
}

func (p *matrixProduct) DiagonalBlock() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		p.entries.LocalEntries()(func(entry sparse.Entry) bool { return yield(Entry(entry)) })
	}
}

// maxDenseRows limits the result of Matrix.Gather to 8 GiB.
const maxDenseRows = 1 << 15

// Gather returns a dense copy of the whole matrix on every worker, such as for gonum's factorizations. The matrix may
// have up to 32,768 rows.
func (m Matrix) Gather(ctx context.Context, w *executor.Worker) (*mat.Dense, error) {
	if err := m.layout.checkInitialized("the matrix"); err != nil {
		return nil, err
	}
	rowCount := m.layout.Len()
	if rowCount > maxDenseRows {
		return nil, fmt.Errorf("linalg: the matrix has %d rows, but a dense copy may have at most %d", rowCount, maxDenseRows)
	}
	blocks, err := mapOperator(ctx, w, "linalg.Gather", m, new(Inputs), func(t *taskgraph.Task, operator BlockOperator) ([]sparse.Entry, error) {
		return operator.(*matrixProduct).listEntries(m.layout.Range(t.Index())), nil
	})
	if err != nil {
		return nil, err
	}
	gathered, err := executor.AllGather(ctx, w, blocks)
	if err != nil {
		return nil, err
	}
	dense := mat.NewDense(rowCount, rowCount, nil)
	for _, entries := range gathered {
		for _, entry := range entries {
			dense.Set(entry.Row, entry.Col, entry.Value)
		}
	}
	return dense, nil
}

// listEntries is a collective that returns the entries of the block, whose rows are [first, end), with global indexes.
func (p *matrixProduct) listEntries(first, end int) (entries []sparse.Entry) {
	// The ghosts of the vector of all indexes are the ghost columns.
	indexes := make([]float64, end-first)
	for i := range indexes {
		indexes[i] = float64(first + i)
	}
	p.exchange.start(indexes)
	p.exchange.wait()
	for entry := range p.entries.LocalEntries() {
		entries = append(entries, sparse.Entry{Row: first + entry.Row, Col: first + entry.Col, Value: entry.Value})
	}
	for entry := range p.entries.GhostEntries() {
		entries = append(entries, sparse.Entry{Row: first + entry.Row, Col: int(p.exchange.ghosts[entry.Col]), Value: entry.Value})
	}
	return entries
}
