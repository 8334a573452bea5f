package grid

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"math/cmplx"
	"reflect"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel/vector"
	"github.com/twister2go/twister2/taskgraph"
)

// Real is a real floating-point cell type.
type Real interface{ ~float32 | ~float64 }

// Scalar is a real or complex floating-point cell type.
type Scalar interface {
	Real | ~complex64 | ~complex128
}

// Sum returns the sum of the cells. Each block's part is compensated for rounding errors.
//
// Like the other reductions, it works in float64 and ignores halos and boundary cells. If the result is not finite, the
// error names a cell that is NaN or infinite. Its bits depend on the blocks, but not on the workers or the processor.
func Sum[T Scalar](ctx context.Context, w *executor.Worker, g Grid[T]) (sum T, err error) {
	total, err := reduce(ctx, w, reduction{"Sum", sumCells, addComplex}, reflect.TypeFor[T]().Kind(), g.state, g.state)
	if value := reflect.ValueOf(&sum).Elem(); value.CanComplex() {
		value.SetComplex(total)
	} else {
		value.SetFloat(real(total))
	}
	return sum, err
}

// Dot returns the sum of the products of the cells of a and b, which must have the same shape and blocks.
func Dot[T Real](ctx context.Context, w *executor.Worker, a, b Grid[T]) (float64, error) {
	total, err := reduce(ctx, w, reduction{"Dot", sumProducts, addComplex}, reflect.TypeFor[T]().Kind(), a.state, b.state)
	return real(total), err
}

// Norm returns the square root of the sum of the cells' squared magnitudes. It does not scale them to avoid overflow.
func Norm[T Scalar](ctx context.Context, w *executor.Worker, g Grid[T]) (float64, error) {
	total, err := reduce(ctx, w, reduction{"Norm", sumProducts, addComplex}, reflect.TypeFor[T]().Kind(), g.state, g.state)
	return math.Sqrt(real(total)), err
}

// MinMax returns the smallest and the largest cell.
func MinMax[T Real](ctx context.Context, w *executor.Worker, g Grid[T]) (smallest, largest T, err error) {
	bounds, err := reduce(ctx, w, reduction{"MinMax", findBounds, mergeBounds}, reflect.TypeFor[T]().Kind(), g.state, g.state)
	return T(real(bounds)), T(imag(bounds)), err
}

// A reduction computes up to two numbers, which it keeps in a complex128, from two grids that may be the same.
type reduction struct {
	name        string
	reduceBlock func(a, b *floatReader) complex128
	merge       func(a, b complex128) complex128
}

func reduce(ctx context.Context, w *executor.Worker, r reduction, kind reflect.Kind, a, b *gridState) (complex128, error) {
	if a == nil || b == nil {
		return 0, errZeroGrid
	}
	if err := checkSameBlocks("a", &a.layout, "b", &b.layout); err != nil {
		return 0, err
	}
	type outcome struct {
		value complex128
		cause string // why value is not finite
	}
	result, err := communicate(ctx, w, "grid."+r.name, func(comm *taskgraph.Communicator) (outcome, error) {
		readerA, readerB := &floatReader{block: a.block(comm), kind: kind}, &floatReader{block: b.block(comm), kind: kind}
		total := comm.AllReduce(r.reduceBlock(readerA, readerB), r.merge)
		if !cmplx.IsNaN(total) && !cmplx.IsInf(total) {
			return outcome{total, ""}, nil
		}
		nameA, nameB := " of a", " of b"
		if a == b {
			nameA = ""
		}
		cause := comm.AllReduce(cmp.Or(readerA.describeNonFiniteCell(nameA), readerB.describeNonFiniteCell(nameB)), func(x, y string) string { return cmp.Or(x, y) })
		return outcome{cause: cmp.Or(cause, "the result overflows, although all cells are finite")}, nil
	}, []Input{input{a, readOnlyAccess}, input{b, readOnlyAccess}})
	if result.cause != "" {
		err = fmt.Errorf("grid: %s: %s", r.name, result.cause)
	}
	return result.value, err
}

// A floatReader reads the rows of a block whose cell type has the given kind.
type floatReader struct {
	*block
	kind   reflect.Kind
	buffer []float64
}

// componentCount returns the number of float64 that readRow gives for a cell.
func (r *floatReader) componentCount() int {
	if r.kind == reflect.Complex64 || r.kind == reflect.Complex128 {
		return 2
	}
	return 1
}

func (r *floatReader) rows() iter.Seq[Index] { return r.owned.rows(r.layout.lastAxis()) }

// readRow returns the owned row that starts at p. It is valid until the next call.
func (r *floatReader) readRow(p Index) []float64 {
	start, length := r.offset(p)*r.componentCount(), r.rowLength()*r.componentCount()
	if r.kind == reflect.Float64 || r.kind == reflect.Complex128 {
		return viewWords[float64](r.words)[start:][:length]
	}
	row := resize(&r.buffer, length)
	for i, value := range viewWords[float32](r.words)[start:][:length] {
		row[i] = float64(value)
	}
	return row
}

// describeNonFiniteCell describes the first owned cell that is NaN or infinite, or returns "". suffix follows
// its index.
func (r *floatReader) describeNonFiniteCell(suffix string) string {
	for p := range r.rows() {
		for i, value := range r.readRow(p) {
			if !isFinite(value) {
				p[r.layout.lastAxis()] += i / r.componentCount()
				return fmt.Sprintf("the cell %s%s is %v", p.format(r.layout.dimensionCount), suffix, value)
			}
		}
	}
	return ""
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// sumCells adds the cells in order, and separately the exact rounding error of each addition (Knuth's TwoSum).
func sumCells(r, _ *floatReader) complex128 {
	var sums, corrections [2]float64
	stride := r.componentCount()
	for p := range r.rows() {
		row := r.readRow(p)
		for component := range stride {
			sum, correction := sums[component], corrections[component]
			for i := component; i < len(row); i += stride {
				next := sum + row[i]
				added := next - sum
				sum, correction = next, correction+((sum-(next-added))+(row[i]-added))
			}
			sums[component], corrections[component] = sum, correction
		}
	}
	return complex(sums[0]+corrections[0], sums[1]+corrections[1])
}

func sumProducts(a, b *floatReader) complex128 {
	var sum float64
	for p := range a.rows() {
		sum += vector.Dot(a.readRow(p), b.readRow(p))
	}
	return complex(sum, 0)
}

// findBounds returns the minimum and the maximum.
func findBounds(r, _ *floatReader) complex128 {
	smallest, largest := math.Inf(1), math.Inf(-1)
	for p := range r.rows() {
		for _, value := range r.readRow(p) {
			smallest, largest = min(smallest, value), max(largest, value)
		}
	}
	return complex(smallest, largest)
}

func mergeBounds(a, b complex128) complex128 {
	return complex(min(real(a), real(b)), max(imag(a), imag(b)))
}

func addComplex(a, b complex128) complex128 { return a + b }
