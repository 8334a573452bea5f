package npy

import (
	"context"
	"fmt"
	"reflect"
	"slices"
)

// CheckConversion returns an error unless ReadBox can give values of the Go type t, which is a bool or a number.
func (h Header) CheckConversion(t reflect.Type) error {
	switch target := findValueType(t); {
	case h.valueType == target, target.kind == 'c' && !h.HoldsText(), target.kind == 'f' && !h.HoldsText() && h.kind != 'c':
		return nil
	default:
		return fmt.Errorf("the array's type %q cannot be read as %v; save it with array.astype(%q), or read it as another type", h.descr, t, FormatDescr(t))
	}
}

// A boxAxis describes one axis of the box that ReadBox reads. Strides count values.
type boxAxis struct{ extent, fileStride, dstStride int }

// ReadBox reads the values with indexes from low up to high, which must be a non-empty box inside the array. It stores
// the value with the indexes i as element (i-low)·strides of dst, which is the memory of a slice of t.
func (r *Reader) ReadBox(ctx context.Context, dst []byte, t reflect.Type, low, high, strides []int) error {
	var axes []boxAxis // from the contiguous one in the file
	start, fileStride := 0, 1
	for i := range r.Shape {
		axis := i
		if !r.fortran {
			axis = len(r.Shape) - 1 - i
		}
		if r.Shape[axis] > 1 {
			axes = append(axes, boxAxis{high[axis] - low[axis], fileStride, strides[axis]})
		}
		start, fileStride = start+low[axis]*fileStride, fileStride*r.Shape[axis]
	}
	for len(axes) < 2 {
		axes = append(axes, boxAxis{extent: 1})
	}
	return r.readAxes(ctx, dst, findValueType(t), start, axes)
}

// readAxes reads the box with the given axes, whose first value has the index start in the file.
func (r *Reader) readAxes(ctx context.Context, dst []byte, target valueType, start int, axes []boxAxis) error {
	if len(axes) > 2 {
		outer := axes[len(axes)-1]
		for i := range outer.extent {
			if err := r.readAxes(ctx, dst[i*outer.dstStride*target.size:], target, start+i*outer.fileStride, axes[:len(axes)-1]); err != nil {
				return err
			}
		}
		return nil
	}
	inner, outer := axes[0], axes[1]
	batchLength := min(inner.extent, batchBytes/r.size)
	batchRuns := max(1, batchBytes/r.size/inner.extent)
	for firstRun := 0; firstRun < outer.extent; firstRun += batchRuns {
		for first := 0; first < inner.extent; first += batchLength {
			if err := ctx.Err(); err != nil {
				return err
			}
			runCount, length := min(batchRuns, outer.extent-firstRun), min(batchLength, inner.extent-first)
			r.raw = resize(r.raw, runCount*length*r.size)
			if err := r.readRuns(r.raw, start+firstRun*outer.fileStride+first, runCount, outer.fileStride); err != nil {
				return err
			}
			offset := firstRun*outer.dstStride + first*inner.dstStride
			for run := range slices.Chunk(r.convert(target), length*target.size) {
				scatter(dst[offset*target.size:], run, target.size, inner.dstStride)
				offset += outer.dstStride
			}
		}
	}
	return nil
}

// convert returns the values of r.raw in the type target and the host's byte order.
func (r *Reader) convert(target valueType) []byte {
	converted := r.raw
	if target != r.valueType {
		r.values = resize(r.values, len(r.raw)/r.component().size)
		r.component().decode(r.values, r.raw)
		r.converted = resize(r.converted, len(r.raw)/r.size*target.size)
		converted = r.converted
		stride := 1
		if target.kind == 'c' && r.kind != 'c' {
			clear(converted)
			stride = 2
		}
		target.encodeFloats(converted, r.values, stride)
	}
	if !isLittleEndianHost() {
		target.reverseBytes(converted)
	}
	return converted
}

// scatter copies values of size bytes each to every stride-th element of dst.
func scatter(dst, values []byte, size, stride int) {
	if stride == 1 {
		copy(dst[:len(values)], values)
		return
	}
	for i := range len(values) / size {
		copy(dst[i*stride*size:][:size], values[i*size:])
	}
}
