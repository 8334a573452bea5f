package taskgraph

import (
	"fmt"
	"sync"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2/internal/ir"
)

// Number is the constraint on the elements of a vector.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// An Elementwise operator combines src into dst, which has the same length. Each element of the result may depend only on
// the two elements at its index, because the operator is also called on segments of vectors.
type Elementwise[E Number] func(dst, src []E)

// Sum is the Elementwise sum.
func Sum[E Number](dst, src []E) {
	if d, ok := any(dst).([]float64); ok {
		floats.Add(d, any(src).([]float64))
		return
	}
	for i, v := range src[:len(dst)] {
		dst[i] += v
	}
}

// Min is the Elementwise minimum. It propagates NaN.
func Min[E Number](dst, src []E) {
	for i, v := range src[:len(dst)] {
		dst[i] = min(dst[i], v)
	}
}

// Max is the Elementwise maximum. It propagates NaN.
func Max[E Number](dst, src []E) {
	for i, v := range src[:len(dst)] {
		dst[i] = max(dst[i], v)
	}
}

// ReduceVector is Reduce for vectors of equal length, element by element.
func ReduceVector[E Number](name string, op Elementwise[E]) ReduceEdge[[]E] {
	return ReduceEdge[[]E](withElementwise(newEdge[[]E](ir.Reduce, name), op))
}

// AllReduceVector is AllReduce for vectors of equal length, element by element. The workers
// share the work on a long vector, which does not change any bit of the result.
func AllReduceVector[E Number](name string, op Elementwise[E]) AllReduceEdge[[]E] {
	return AllReduceEdge[[]E](withElementwise(newEdge[[]E](ir.AllReduce, name), op))
}

func withElementwise[E Number](e typedEdge[[]E], op Elementwise[E]) typedEdge[[]E] {
	if op == nil {
		return withOperator(e, nil)
	}
	f := newVectorFold(e.edge.spec.Name, e.edge.valueType, op)
	e.edge.fold, e.edge.spec.Reducer = f.fold, f
	return e
}

// newVectorFold returns the reducer of op. vt describes []E.
//
//go:noinline
func newVectorFold[E Number](edgeName string, vt *valueType, op Elementwise[E]) *vectorFold {
	f := &vectorFold{edgeName: edgeName, elementSize: int(unsafe.Sizeof(E(0)))}
	f.fold = newFold(vt, func(a, b []E) []E {
		if err := f.SameLength(len(a)*f.elementSize, len(b)*f.elementSize); err != nil {
			panic(ir.UsageError{Err: err})
		}
		op(a, b)
		return a
	})
	f.vector = f
	return f
}

// A vectorFold is the ir.VectorReducer of an edge whose values are slices of numbers.
type vectorFold struct {
	*fold
	edgeName    string
	elementSize int
	recycled    sync.Pool // of *[]byte
}

func (f *vectorFold) SameLength(a, b int) error {
	if a == b {
		return nil
	}
	return fmt.Errorf("edge %q was given vectors of %d and %d elements, but they must be equally long",
		f.edgeName, min(a, b)/f.elementSize, max(a, b)/f.elementSize)
}

// bytesOf returns the memory of the slice that vector points to.
func (f *vectorFold) bytesOf(vector unsafe.Pointer) []byte {
	return unsafe.Slice((*byte)((*valueSlice)(vector).data), (*valueSlice)(vector).len*f.elementSize)
}

func (f *vectorFold) Bytes(v ir.Value) []byte { return f.bytesOf(v.Pointer()) }

func (f *vectorFold) View(memory []byte) ir.Value {
	length := len(memory) / f.elementSize
	return newBox(f.valueType, valueSlice{unsafe.Pointer(unsafe.SliceData(memory)), length, length})
}

func (f *vectorFold) Allocate(v ir.Value) []byte {
	size := len(f.Bytes(v))
	if memory, ok := f.recycled.Get().(*[]byte); ok && len(*memory) == size {
		return *memory
	}
	words := make([]uint64, (size+7)/8) // aligned for every element type
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), size)
}

// recycle keeps the memory of the slice that result points to, if the edge reduces vectors.
func (f *fold) recycle(result unsafe.Pointer) {
	if f.vector != nil {
		f.vector.recycled.Put(new(f.vector.bytesOf(result)))
	}
}
