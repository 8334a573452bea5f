package linalg

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg/internal/sparse"
	"github.com/twister2go/twister2/taskgraph"
)

// An AddFunc adds value to the element of a matrix at row and col, which count from 0. An index out of range, or a
// value that is not finite, fails the assembly.
type AddFunc = func(row, col int, value float64)

// NewMatrix assembles a matrix by calling generate for each i from 0 to layout.Len()-1, on the worker that holds row i.
// Calls for different blocks are concurrent. generate usually adds the entries of row i, but may add to any row.
// Duplicates are summed in the order of i, and then in the order of the calls of add.
func NewMatrix(ctx context.Context, w *executor.Worker, layout Layout, generate func(i int, add AddFunc)) (Matrix, error) {
	return assembleMatrix(ctx, w, layout, &entrySource{taskCount: layout.BlockCount(), generate: func(t *taskgraph.Task, add AddFunc) error {
		for i, end := layout.Range(t.Index()); i < end; i++ {
			generate(i, add)
		}
		return nil
	}})
}

// AssembleMatrix is NewMatrix for entries that come from a DataSet with any number of partitions, such as the elements
// of a mesh. Duplicates are summed in the order of the partitions, and then in the order of the calls of add.
func AssembleMatrix[T any](ctx context.Context, w *executor.Worker, layout Layout, data dataset.Partitioned[T], generate func(part T, add AddFunc) error) (Matrix, error) {
	source := &entrySource{taskCount: data.Partitions()}
	parts := source.inputs.Add(data)
	source.generate = func(t *taskgraph.Task, add AddFunc) error { return generate(parts.Get(t), add) }
	return assembleMatrix(ctx, w, layout, source)
}

// AssembleVector is AssembleMatrix for a vector, such as the load vector of the same mesh.
func AssembleVector[T any](ctx context.Context, w *executor.Worker, layout Layout, data dataset.Partitioned[T], generate func(part T, add func(i int, value float64)) error) (Vector, error) {
	source := &entrySource{taskCount: data.Partitions(), isVector: true}
	parts := source.inputs.Add(data)
	source.generate = func(t *taskgraph.Task, add AddFunc) error {
		return generate(parts.Get(t), func(i int, value float64) { add(i, 0, value) })
	}
	return assembleVector(ctx, w, layout, source)
}

// DistributeMatrix returns a copy of the nonzero elements of m, which must be equal on all workers. It reads every
// element, unless m is a mat.RowNonZeroDoer.
func DistributeMatrix(ctx context.Context, w *executor.Worker, layout Layout, m mat.Matrix) (Matrix, error) {
	rowCount, columnCount := m.Dims()
	if rowCount != layout.Len() || columnCount != layout.Len() {
		return Matrix{}, fmt.Errorf("linalg: the matrix is %d by %d, but the layout has %v", rowCount, columnCount, layout)
	}
	if doer, ok := m.(mat.RowNonZeroDoer); ok {
		return NewMatrix(ctx, w, layout, doer.DoRowNonZero)
	}
	return NewMatrix(ctx, w, layout, func(i int, add AddFunc) {
		for j := range columnCount {
			add(i, j, m.At(i, j))
		}
	})
}

// An entrySource describes the tasks that generate the entries of a matrix, or of a vector as column 0.
type entrySource struct {
	taskCount int
	inputs    Inputs
	isVector  bool
	generate  func(t *taskgraph.Task, add AddFunc) error
}

// addVertex adds the source's vertex, and returns the edge on which each block of layout receives its entries, with
// rows relative to its first.
func (s *entrySource) addVertex(builder *taskgraph.Builder, layout Layout) taskgraph.PartitionEdge[sparse.Entry] {
	const batchLength = 1024
	edge := taskgraph.Partition[sparse.Entry]("entries")
	s.inputs.addVertex(builder, "generate", s.taskCount, func(t *taskgraph.Task) error {
		writer, batch, length := edge.Writer(t), make([]sparse.Entry, 0, batchLength), layout.Len()
		var block, first, end int // of the entries in batch
		flush := func() {
			writer.WriteAllTo(block, batch)
			batch = batch[:0]
		}
		var entryErr error
		err := s.generate(t, func(row, col int, value float64) {
			if row < 0 || row >= length || col < 0 || col >= length || !isFinite(value) {
				if entryErr == nil {
					entryErr = s.describeInvalidEntry(Entry{row, col, value}, length)
				}
				return
			}
			if row < first || row >= end || len(batch) == batchLength {
				flush()
				block = layout.FindBlock(row)
				first, end = layout.Range(block)
			}
			if value != 0 {
				batch = append(batch, sparse.Entry{Row: row - first, Col: col, Value: value})
			}
		})
		if flush(); entryErr != nil {
			return entryErr
		}
		return err
	}).To(edge)
	return edge
}

func (s *entrySource) describeInvalidEntry(entry Entry, length int) error {
	name := fmt.Sprintf("the matrix entry at row %d, column %d", entry.Row, entry.Col)
	if s.isVector {
		name = fmt.Sprintf("the vector entry at index %d", entry.Row)
	}
	if !isFinite(entry.Value) {
		return fmt.Errorf("linalg: %s is %v", name, entry.Value)
	}
	return fmt.Errorf("linalg: %s is out of range: indexes must be from 0 to %d", name, length-1)
}

func assembleVector(ctx context.Context, w *executor.Worker, layout Layout, source *entrySource) (Vector, error) {
	if err := layout.checkInitialized("the layout"); err != nil {
		return Vector{}, err
	}
	builder, output := taskgraph.NewBuilder("linalg.AssembleVector"), taskgraph.NewCollector[[]float64]("blocks")
	entries := source.addVertex(builder, layout)
	builder.AddCompute("sum", layout.BlockCount(), func(_ context.Context, t *taskgraph.Task) error {
		block := make([]float64, layout.blockLength(t.Index()))
		for entry := range entries.Values(t) {
			block[entry.Row] += entry.Value
		}
		output.Set(t, block)
		return nil
	}).From(entries).WithCollectors(output)
	result, err := executor.Run(ctx, w, builder, source.inputs.bindings...)
	if err != nil {
		return Vector{}, err
	}
	return Vector{layout, executor.Output(result, output)}, nil
}

// assembleMatrix runs three vertices: the source; one that compresses each block's entries, and requests its ghost
// columns from their blocks; and one that records the requests.
func assembleMatrix(ctx context.Context, w *executor.Worker, layout Layout, source *entrySource) (Matrix, error) {
	if err := layout.checkInitialized("the layout"); err != nil {
		return Matrix{}, err
	}
	builder, requests := taskgraph.NewBuilder("linalg.AssembleMatrix"), taskgraph.Partition[ghostSend]("requests")
	blocks, sends := taskgraph.NewCollector[matrixBlock]("blocks"), taskgraph.NewCollector[[]ghostSend]("sends")
	entries := source.addVertex(builder, layout)
	builder.AddCompute("compress", layout.BlockCount(), func(_ context.Context, t *taskgraph.Task) error {
		first, end := layout.Range(t.Index())
		rows, err := sumEntries(first, end, entries.Batches(t))
		if err != nil {
			return err
		}
		block, ghostColumns := sparse.NewBlock(rows, first)
		blocks.Set(t, matrixBlock{block, requestGhosts(layout, t.Index(), ghostColumns, requests.Writer(t).WriteTo)})
		return nil
	}).From(entries).To(requests).WithCollectors(blocks)
	builder.AddCompute("record", layout.BlockCount(), func(_ context.Context, t *taskgraph.Task) error {
		sends.Set(t, requests.All(t))
		return nil
	}).From(requests).WithCollectors(sends)
	result, err := executor.Run(ctx, w, builder, source.inputs.bindings...)
	if err != nil {
		return Matrix{}, err
	}
	return Matrix{layout, executor.Output(result, blocks), executor.Output(result, sends)}, nil
}

// sumEntries returns the rows [first, end), given entries whose rows are relative to first.
func sumEntries(first, end int, batches iter.Seq[[]sparse.Entry]) (sparse.CSR, error) {
	if end-first > sparse.MaxRows {
		return sparse.CSR{}, fmt.Errorf("linalg: a block has %d rows, but the limit is %d; use more blocks", end-first, sparse.MaxRows)
	}
	var copies [][]sparse.Entry
	for batch := range batches {
		copies = append(copies, slices.Clone(batch))
	}
	rows := sparse.NewCSR(end-first, copies...)
	for i := range rows.RowCount() {
		for _, element := range rows.Row(i) {
			if !isFinite(element.Value) {
				return rows, fmt.Errorf("linalg: the sum of the entries at row %d, column %d is %v", first+i, element.Col, element.Value)
			}
		}
	}
	return rows, nil
}
