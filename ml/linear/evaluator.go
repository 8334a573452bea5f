package linear

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml/linear/internal/kernel"
	"github.com/twister2go/twister2/taskgraph"
)

// A point is a parameter vector X with the objective and its gradient there. X holds, for each output in order,
// one weight per column and then the intercept.
type point struct {
	X, Gradient []float64
	Objective   float64
}

// A curvatureKind selects the second-order information that a pass computes.
type curvatureKind int

const (
	noCurvature curvatureKind = iota
	// diagonalCurvature is, per output, the curvature-weighted sum of the rows and of their element-wise squares.
	diagonalCurvature
	// gramCurvature is, per hessianTerm, a weighted Gram matrix of a sample of the rows.
	gramCurvature
)

// An objectiveEvaluator computes the objective and its derivatives. An evaluation is one execution: each partition
// makes one pass over its rows, and an allreduce gives every worker the totals.
type objectiveEvaluator struct {
	*problem
	graph  *taskgraph.Graph
	input  taskgraph.Receptor[[]shard]
	output taskgraph.AllReduceEdge[[]float64]

	// The arguments of the current pass.
	weights   []float64
	curvature curvatureKind

	// vectorPools of totals are pooled: one per partition could take more memory than the data, but only those
	// that wait for a sibling in the reduction tree are live at the same time.
	vectorPools [gramCurvature + 1]sync.Pool // of *[]float64, indexed by curvatureKind
	lastTotals  []float64                    // the totals of the last pass
	transposed  []float64                    // buffer for the parameters in the layout of kernel.Sparse
	scratchPool sync.Pool                    // of *scratch
}

// A scratch holds the reusable buffers of one task.
type scratch struct {
	tile, squares, margins, curvatures []float64
	chunkCurvatures, scores, batch     []float64 // for Hessian sampling
}

func newObjectiveEvaluator(p *problem) (*objectiveEvaluator, error) {
	e := &objectiveEvaluator{problem: p, input: taskgraph.NewReceptor[[]shard]("rows")}
	e.scratchPool.New = func() any { return new(scratch) }
	e.output = taskgraph.AllReduce("totals", func(a, b []float64) []float64 {
		taskgraph.Sum(a, b)
		e.vectorPools[e.curvature].Put(&b)
		return a
	})
	b := taskgraph.NewBuilder(string(p.Kind))
	b.AddSource("evaluate", p.shards.Partitions(), func(ctx context.Context, t *taskgraph.Task) error {
		totals := e.acquireZeroVector()
		for _, part := range e.input.Get(t) {
			e.accumulateShard(ctx, totals, part)
		}
		e.output.Writer(t).Give(totals)
		return ctx.Err()
	}).WithReceptors(e.input).To(e.output)
	var err error
	e.graph, err = b.Build()
	return e, err
}

// acquireZeroVector returns a zeroed vector of totals: the loss, the gradient, and the sums for e.curvature.
func (e *objectiveEvaluator) acquireZeroVector() []float64 {
	if vector, ok := e.vectorPools[e.curvature].Get().(*[]float64); ok {
		clear(*vector)
		return *vector
	}
	sums := [...]int{diagonalCurvature: 2 * e.parameterCount(), gramCurvature: len(e.terms) * e.outputWidth() * e.outputWidth()}
	return make([]float64, 1+e.parameterCount()+sums[e.curvature])
}

// evaluate returns the point for x, which it retains, and the curvature sums of the given kind, multiplied by C.
// The sums for diagonalCurvature are valid only until the next call.
func (e *objectiveEvaluator) evaluate(ctx context.Context, x []float64, kind curvatureKind) (point, []float64, error) {
	if last := e.lastTotals; last != nil && e.curvature != gramCurvature {
		e.vectorPools[e.curvature].Put(&last)
	}
	e.weights, e.curvature, e.lastTotals = x, kind, nil
	if e.isTransposed() {
		e.weights = kernel.Transpose(kernel.Resize(&e.transposed, len(x)), x, e.outputs)
	}
	result, err := e.w.Run(ctx, e.graph, executor.Input(e.input, e.shards))
	if err != nil {
		return point{}, nil, err
	}
	totals, _ := executor.Reduced(result, e.output)
	floats.Scale(e.C, totals)
	e.lastTotals = totals
	size, width := e.parameterCount(), e.outputWidth()
	at, sums := point{X: x, Objective: totals[0], Gradient: e.copyFromKernelLayout(make([]float64, size), totals[1:][:size])}, totals[1+size:]
	for k := range e.outputs {
		weights, gradient := x[k*width:][:e.columns], at.Gradient[k*width:][:width]
		at.Objective += floats.Dot(weights, weights) / 2
		floats.Add(gradient[:e.columns], weights)
		if e.NoIntercept {
			gradient[e.columns] = 0
		}
	}
	if kind == diagonalCurvature && e.isTransposed() {
		copy(sums, e.copyFromKernelLayout(e.transposed, sums[:size]))
		copy(sums[size:], e.copyFromKernelLayout(e.transposed, sums[size:]))
	}
	return at, sums, nil
}

// accumulateShard adds a shard's contribution to totals. It returns early if ctx is canceled.
func (e *objectiveEvaluator) accumulateShard(ctx context.Context, totals []float64, part shard) {
	s := e.scratchPool.Get().(*scratch)
	defer e.scratchPool.Put(s)
	rows, size := newKernelRows(part.Block, e.origin), e.parameterCount()
	gradient, sums := totals[1:][:size], totals[1+size:]
	tileRows := chooseTileRows(rows, e.outputs)
	chunkRows := max(1, e.chooseChunkRows()/tileRows) * tileRows
	for first := 0; first < rows.Len() && ctx.Err() == nil; first += chunkRows {
		count := min(chunkRows, rows.Len()-first)
		for at := 0; at < count; at += tileRows {
			n := min(tileRows, count-at)
			tile, labels := rows.Slice(first+at, first+at+n, &s.tile), part.Labels[first+at:][:n]
			z, h := kernel.Resize(&s.margins, e.outputs*n), kernel.Resize(&s.curvatures, e.outputs*n)
			tile.Margins(e.backend, z, e.weights)
			totals[0] += e.computeLoss(z, h, labels)
			tile.AddTo(e.backend, gradient, z)
			switch e.curvature {
			case diagonalCurvature:
				tile.AddTo(e.backend, sums[:size], h)
				tile.Squares(&s.squares).AddTo(e.backend, sums[size:], h)
			case gramCurvature:
				chunk := kernel.Resize(&s.chunkCurvatures, e.outputs*count)
				for k := range e.outputs {
					copy(chunk[k*count+at:], h[k*n:][:n])
				}
			}
		}
		if e.curvature == gramCurvature {
			e.addSampledRows(sums, s, rows, first, part.Norms[first:][:count], part.Block.First)
		}
	}
}

// computeLoss returns the loss for margins z, and replaces each margin by the loss's derivative. If the pass
// computes curvature, it sets h to the second derivatives or, for a coupled Hessian, to the class probabilities.
func (e *objectiveEvaluator) computeLoss(z, h []float64, labels []int32) (loss float64) {
	n := len(labels)
	if !e.isMultinomial() {
		binary := e.backend.Logistic
		if e.Kind == SVM {
			binary = e.backend.Hinge
		}
		for k := range e.outputs {
			loss += binary(z[k*n:], h[k*n:], labels, e.positiveClass(k))
		}
		return loss
	}
	loss = e.backend.Softmax(z, h, labels)
	switch {
	case e.curvature == gramCurvature && e.coupled:
		copy(h, z)
		for i, label := range labels {
			h[int(label)*n+i]++
		}
	case e.curvature != noCurvature:
		for i, slope := range z {
			p := math.Abs(slope)
			h[i] = p * (1 - p)
		}
	}
	return loss
}

// chooseTileRows returns the number of rows per tile: few enough to fit in the CPU cache, and enough to amortize
// reading the weights and writing the gradient.
func chooseTileRows(rows kernel.Rows, outputs int) int {
	const tileValues, minRows = 1 << 12, 16
	n := 16 * tileValues / outputs
	if dense, ok := rows.(kernel.Dense); ok {
		n = min(n, max(tileValues/dense.Columns, 4*outputs))
	}
	return min(max(n-n%minRows, minRows), kernel.MaxTile)
}
