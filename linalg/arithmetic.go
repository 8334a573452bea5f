package linalg

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel/vector"
	"github.com/twister2go/twister2/taskgraph"
)

// tileLength is the number of elements that a sequence of kernels processes at a time, so that they stay in the L1 cache.
const tileLength = 1024

// iterateTiles yields the first index and the end of each tile of a block.
func iterateTiles(length int) iter.Seq2[int, int] {
	return func(yield func(first, end int) bool) {
		for first := 0; first < length; first += tileLength {
			if !yield(first, min(first+tileLength, length)) {
				return
			}
		}
	}
}

// Clone returns a copy of v.
func (v Vector) Clone(ctx context.Context, w *executor.Worker) (Vector, error) {
	if err := v.layout.checkInitialized("the vector"); err != nil {
		return Vector{}, err
	}
	blocks, err := executor.Map(ctx, w, v.blocks, func(_ *taskgraph.Task, block []float64) ([]float64, error) { return slices.Clone(block), nil })
	return Vector{v.layout, blocks}, err
}

// Sum returns the sum of the elements.
func (v Vector) Sum(ctx context.Context, w *executor.Worker) (float64, error) {
	if err := v.layout.checkInitialized("the vector"); err != nil {
		return 0, err
	}
	return executor.MapReduce(ctx, w, v.blocks, func(_ *taskgraph.Task, block []float64) (float64, error) { return vector.Sum(block), nil }, executor.Add)
}

// Dot returns the dot product of v and x.
func (v Vector) Dot(ctx context.Context, w *executor.Worker, x Vector) (float64, error) {
	if err := checkLayoutsMatch("the vector", v.layout, "x", x.layout); err != nil {
		return 0, err
	}
	return executor.MapReduce(ctx, w, dataset.Zip(v.blocks, x.blocks), func(_ *taskgraph.Task, blocks dataset.Pair[[]float64, []float64]) (float64, error) {
		return vector.Dot(blocks.First, blocks.Second), nil
	}, executor.Add)
}

// Norm returns the Euclidean norm. It is accurate even if the squares of the elements overflow or underflow.
func (v Vector) Norm(ctx context.Context, w *executor.Worker) (float64, error) {
	if err := v.layout.checkInitialized("the vector"); err != nil {
		return 0, err
	}
	return executor.MapReduce(ctx, w, v.blocks, func(_ *taskgraph.Task, block []float64) (float64, error) { return computeNorm(block), nil }, combineNorms)
}

// Scale multiplies v by alpha.
func (v Vector) Scale(ctx context.Context, w *executor.Worker, alpha float64) error {
	if err := v.layout.checkInitialized("the vector"); err != nil {
		return err
	}
	return executor.Update(ctx, w, v.blocks, func(_ *taskgraph.Task, block *[]float64) error {
		vector.Scale(*block, alpha, *block)
		return nil
	})
}

// AddScaled adds alpha*x to v.
func (v Vector) AddScaled(ctx context.Context, w *executor.Worker, alpha float64, x Vector) error {
	if err := checkLayoutsMatch("the vector", v.layout, "x", x.layout); err != nil {
		return err
	}
	if x.blocks == v.blocks {
		return v.Combine(ctx, w, []float64{1, alpha}, v, v)
	}
	return executor.UpdateWith(ctx, w, v.blocks, x.blocks, func(_ *taskgraph.Task, block *[]float64, xBlock []float64) error {
		vector.AddScaled(*block, *block, alpha, xBlock)
		return nil
	})
}

// Combine sets v to the sum of coefficients[i] * terms[i], from left to right, in one pass over memory. v may be among
// the terms. With one term and the coefficient 1, it copies.
func (v Vector) Combine(ctx context.Context, w *executor.Worker, coefficients []float64, terms ...Vector) error {
	if len(terms) == 0 || len(coefficients) != len(terms) {
		return fmt.Errorf("linalg: Combine has %d coefficients and %d terms, but needs equally many, and at least one", len(coefficients), len(terms))
	}
	var inputs Inputs
	output := inputs.addMutable("output", v.blocks)
	getters := make([]func(*taskgraph.Task) []float64, len(terms))
	for i, term := range terms {
		if err := checkLayoutsMatch("the vector", v.layout, fmt.Sprint("term ", i), term.layout); err != nil {
			return err
		}
		if term.blocks == v.blocks {
			getters[i] = func(t *taskgraph.Task) []float64 { return *output.Get(t) }
		} else {
			getters[i] = inputs.Add(term.blocks).Get
		}
	}
	builder := taskgraph.NewBuilder("linalg.Combine")
	inputs.addVertex(builder, "linalg.Combine", v.layout.BlockCount(), func(t *taskgraph.Task) error {
		blocks := make([][]float64, len(getters))
		for i, get := range getters {
			blocks[i] = get(t)
		}
		combineBlocks(*output.Get(t), coefficients, blocks)
		return nil
	})
	_, err := executor.Run(ctx, w, builder, inputs.bindings...)
	return err
}

// combineBlocks sets dst to the sum of coefficients[i] * terms[i]. dst may be among the terms.
func combineBlocks(dst, coefficients []float64, terms [][]float64) {
	buffer := make([]float64, min(len(dst), tileLength))
	for first, end := range iterateTiles(len(dst)) {
		sum := buffer[:end-first]
		vector.Scale(sum, coefficients[0], terms[0][first:end])
		for i := 1; i < len(coefficients); i++ {
			vector.AddScaled(sum, sum, coefficients[i], terms[i][first:end])
		}
		copy(dst[first:end], sum)
	}
}
