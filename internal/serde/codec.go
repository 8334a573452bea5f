// Package serde serializes values of a type that it compiles once, by reflection. Package codec is its
// typed public interface, and documents the encoding.
//
// Its types have no type parameters, so code that uses them is compiled once instead of once for each value type.
package serde

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/twister2go/twister2/internal/sys/huge"
)

// A Codec encodes and decodes values of one type. Pointers passed to its methods must point to values of that type,
// or to count consecutive ones. It is safe for concurrent use. It panics if a type's own marshalling method fails.
type Codec struct{ layout *layout }

// layouts caches the compiled types.
var layouts sync.Map // reflect.Type to *layout

// For returns the codec of t. The error names the part of t that cannot be encoded.
func For(t reflect.Type) (Codec, error) {
	s, err := layoutOf(t)
	return Codec{s}, err
}

func layoutOf(t reflect.Type) (*layout, error) {
	if s, ok := layouts.Load(t); ok {
		return s.(*layout), nil
	}
	s, err := new(compiler).compileRoot(t)
	if err == nil {
		layouts.Store(t, s)
	}
	return s, err
}

// Append appends the encoding of *value to buf.
func (c Codec) Append(buf []byte, value unsafe.Pointer) []byte {
	return c.layout.appendValue(buf, value)
}

// AppendSmall is Append, unless *value is so large that the caller should use Segments. It then returns buf and false.
func (c Codec) AppendSmall(buf []byte, value unsafe.Pointer) ([]byte, bool) {
	if c.layout.indirect && c.layout.largeSize(value) > 0 {
		return buf, false
	}
	return c.layout.encode(buf, value), true
}

// Segments returns the encoding of *value in consecutive parts. Long numeric slices and strings are not
// copied, so the parts are read-only, and valid only until *value changes.
func (c Codec) Segments(value unsafe.Pointer) [][]byte { return c.layout.segments(value, nil) }

// AppendAll appends the encodings of count values to buf.
func (c Codec) AppendAll(buf []byte, values unsafe.Pointer, count int) []byte {
	return c.layout.encodeArray(buf, values, count)
}

// Fill appends the encodings of values[0], values[stride] and so on to buf, and stops after
// the one that brings it to limit bytes. It returns buf and the number of values appended.
func (c Codec) Fill(buf []byte, limit int, values unsafe.Pointer, count, stride int) ([]byte, int) {
	s, n := c.layout, 0
	switch {
	case s.raw && stride == 1 && len(buf) < limit:
		n = min(count, (limit-len(buf)-1)/max(s.minSize, 1)+1)
		buf = s.encodeArray(buf, values, n)
	case s.text:
		buf, n = appendStrings(buf, limit, unsafe.Slice((*string)(values), count), stride)
	default:
		for ; n*stride < count && len(buf) < limit; n++ {
			buf = s.appendValue(buf, s.at(values, n*stride))
		}
	}
	return buf, n
}

// Size returns the length of the encoding of *value.
func (c Codec) Size(value unsafe.Pointer) int { return c.layout.sizeOf(value) }

// FixedSize returns the length of every value's encoding, if they all have the same.
func (c Codec) FixedSize() (size int, ok bool) { return c.layout.minSize, c.layout.measure == nil }

// DecodeAll overwrites count values with those that buf holds. Their
// strings may share memory with buf, which must not change afterwards.
func (c Codec) DecodeAll(buf []byte, values unsafe.Pointer, count int) error {
	return c.layout.decodeAll(buf, values, count)
}

// Consume is DecodeAll for a buffer that the caller will never read again. The pages of a large one are
// freed as it is decoded, so that the buffer and the values are not both in memory in full.
func (c Codec) Consume(buf []byte, values unsafe.Pointer, count int) error {
	s := c.layout
	if len(buf) < huge.MinSize || !s.hasRawSlices && s.measure != nil { // Strings refer to buf, and need no copy.
		return s.decodeAll(buf, values, count)
	}
	d := newStreamDecoder(&huge.ReleasingReader{Buffers: [][]byte{buf}}, len(buf))
	s.decodeArray(d, values, count)
	return d.finish()
}

// IsRaw reports whether the memory of a value is its encoding.
func (c Codec) IsRaw() bool { return c.layout.raw }

// Immutable reports whether assignment is enough to copy a value, as for numbers and strings.
func (c Codec) Immutable() bool { return c.layout.immutable }

// Detach replaces all memory that *value refers to with copies, which turns a shallow copy into a deep one.
func (c Codec) Detach(value unsafe.Pointer) { c.layout.detachArray(value, 1) }

// DeepCopy returns a deep copy of value. It moves value to the heap, so callers skip it if c.Immutable().
func DeepCopy[T any](c Codec, value T) T {
	c.Detach(unsafe.Pointer(&value))
	return value
}
