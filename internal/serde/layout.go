package serde

import (
	"reflect"
	"unsafe"

	"github.com/twister2go/twister2/internal/sys/huge"
)

// A layout is the compiled encoding of one type. Reflection is used once, to build it.
type layout struct {
	width        uintptr // bytes in memory
	minSize      int     // bytes in the shortest encoding
	raw          bool    // the memory is the encoding
	text         bool    // a string
	immutable    bool    // assignment makes a snapshot
	hasRawSlices bool    // holds raw slices, so decoded strings are copied instead of keeping the whole encoding alive
	indirect     bool    // holds slices, pointers or maps
	marshals     bool    // holds a type that marshals itself, so measuring costs as much as encoding

	// The structure of the type, for code that traverses values.
	kind      reflect.Kind // Struct, Array, Slice, Pointer or Map; otherwise Invalid
	typ       reflect.Type // has the same memory layout; unset if raw
	label     string       // names the field in errors, as in "field Rows[].Data"; empty for the root
	key, elem *layout
	fields    []field // of a struct; for a type that marshals itself, only its numeric slices

	encode  func(buf []byte, p unsafe.Pointer) []byte
	decode  func(d *decoder, p unsafe.Pointer) // overwrites all of *p
	measure func(p unsafe.Pointer) int         // nil if every encoding has minSize bytes
	// detach replaces all that *p refers to with copies. If it is nil, *p is encoded and decoded instead.
	detach func(p unsafe.Pointer)
}

func (s *layout) sizeOf(p unsafe.Pointer) int { return s.sizeOfArray(p, 1) }

func (s *layout) at(p unsafe.Pointer, i int) unsafe.Pointer { return unsafe.Add(p, uintptr(i)*s.width) }

// largeSize returns the length of the encoding of *p if that is at least huge.MinSize and cheap to compute, and otherwise 0.
func (s *layout) largeSize(p unsafe.Pointer) int {
	if s.indirect && !s.marshals {
		if size := s.sizeOf(p); size >= huge.MinSize {
			return size
		}
	}
	return 0
}

// appendValue is encode, but grows buf only once for a large value.
func (s *layout) appendValue(buf []byte, p unsafe.Pointer) []byte {
	if s.indirect && (s.kind != reflect.Slice || !s.elem.text) { // appendAllStrings does so without measuring a short slice.
		if size := s.largeSize(p); size > 0 {
			buf = huge.Grow(buf, size)
		}
	}
	return s.encode(buf, p)
}

// The functions whose names end in Array handle n consecutive values.

func (s *layout) sizeOfArray(p unsafe.Pointer, n int) int {
	if s.measure == nil {
		return n * s.minSize
	}
	if s.text {
		return measureStrings(unsafe.Slice((*string)(p), n))
	}
	size := 0
	for i := range n {
		size += s.measure(s.at(p, i))
	}
	return size
}

func (s *layout) encodeArray(buf []byte, p unsafe.Pointer, n int) []byte {
	switch {
	case s.raw:
		return huge.Append(buf, unsafe.Slice((*byte)(p), n*int(s.width)))
	case s.text:
		buf = appendAllStrings(buf, unsafe.Slice((*string)(p), n))
	default:
		for i := range n {
			buf = s.encode(buf, s.at(p, i))
		}
	}
	return buf
}

func (s *layout) decodeArray(d *decoder, p unsafe.Pointer, n int) {
	switch {
	case s.raw:
		d.read(unsafe.Slice((*byte)(p), n*int(s.width)))
	case s.text:
		d.readStrings(unsafe.Slice((*string)(p), n))
	default:
		for i := 0; i < n && d.err == nil; i++ {
			s.decode(d, s.at(p, i))
		}
	}
}

func (s *layout) detachArray(p unsafe.Pointer, n int) {
	for i := 0; i < n && !s.immutable; i++ {
		if value := s.at(p, i); s.detach != nil {
			s.detach(value)
		} else if err := s.decodeAll(s.encode(nil, value), value, 1); err != nil {
			panic(err)
		}
	}
}

func (s *layout) decodeAll(buf []byte, p unsafe.Pointer, n int) error {
	if s.raw && len(buf) == n*s.minSize {
		huge.Copy(unsafe.Slice((*byte)(p), len(buf)), buf)
		return nil
	}
	d := decoders.Get().(*decoder)
	d.buf, d.copyStrings = buf, s.hasRawSlices
	s.decodeArray(d, p, n)
	err := d.finish()
	*d = decoder{}
	decoders.Put(d)
	return err
}

func uvarintSize(n int) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}
