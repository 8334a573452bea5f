package linalg

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// A Vector is a distributed vector of float64. Copies of a Vector refer to the same elements. It may be part of a
// Loop's state, and must be if it outlives an iteration that modifies it. The zero value is not a valid argument.
type Vector struct {
	layout Layout
	blocks dataset.Partitioned[[]float64]
}

// NewVector returns the vector whose element i is element(i), or 0 if element is nil. element is called concurrently,
// on the worker that holds i.
func NewVector(ctx context.Context, w *executor.Worker, layout Layout, element func(i int) float64) (Vector, error) {
	if err := layout.checkInitialized("the layout"); err != nil {
		return Vector{}, err
	}
	blocks, err := executor.Make(ctx, w, layout.BlockCount(), func(t *taskgraph.Task) ([]float64, error) {
		first, end := layout.Range(t.Index())
		block := make([]float64, end-first)
		if element != nil {
			for i := range block {
				block[i] = element(first + i)
			}
		}
		return block, nil
	})
	return Vector{layout, blocks}, err
}

// DistributeVector returns a copy of v, which must be equal on all workers.
func DistributeVector(ctx context.Context, w *executor.Worker, layout Layout, v mat.Vector) (Vector, error) {
	if v.Len() != layout.Len() {
		return Vector{}, fmt.Errorf("linalg: the vector has length %d, but the layout has %v", v.Len(), layout)
	}
	return NewVector(ctx, w, layout, v.AtVec)
}

// NewVectorFromBlocks returns the vector that consists of the partitions of blocks, none of which may be empty. It
// makes no copy.
func NewVectorFromBlocks(ctx context.Context, w *executor.Worker, blocks dataset.Partitioned[[]float64]) (Vector, error) {
	lengths, err := listLengths(ctx, w, blocks)
	if err != nil {
		return Vector{}, err
	}
	layout, err := NewLayoutFromLengths(lengths)
	return Vector{layout, blocks}, err
}

// listLengths returns the length of each partition.
func listLengths[E any](ctx context.Context, w *executor.Worker, data dataset.Partitioned[[]E]) ([]int, error) {
	return executor.MapReduce(ctx, w, data,
		func(_ *taskgraph.Task, part []E) ([]int, error) { return []int{len(part)}, nil },
		func(a, b []int) []int { return append(a, b...) })
}

// Layout returns the vector's layout.
func (v Vector) Layout() Layout { return v.layout }

// Blocks returns the vector's elements, with one partition for each block. Use it with executor.Map, Update and
// Communicate for operations that this package lacks. The length of a partition must not change.
func (v Vector) Blocks() dataset.Partitioned[[]float64] { return v.blocks }

// Gather returns a copy of the whole vector on every worker.
func (v Vector) Gather(ctx context.Context, w *executor.Worker) (*mat.VecDense, error) {
	if err := v.layout.checkInitialized("the vector"); err != nil {
		return nil, err
	}
	blocks, err := executor.AllGather(ctx, w, v.blocks)
	if err != nil {
		return nil, err
	}
	elements := make([]float64, 0, v.layout.Len())
	for _, block := range blocks {
		elements = append(elements, block...)
	}
	return mat.NewVecDense(len(elements), elements), nil
}
