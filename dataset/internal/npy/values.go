package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"
)

// A valueType is a dtype without its byte order.
type valueType struct {
	kind byte // f, c, i, u, b or U
	size int  // bytes in a value
}

// findValueType returns the valueType of a bool or a number.
func findValueType(t reflect.Type) valueType {
	kind := byte('b')
	switch zero := reflect.Zero(t); {
	case zero.CanFloat():
		kind = 'f'
	case zero.CanComplex():
		kind = 'c'
	case zero.CanInt():
		kind = 'i'
	case zero.CanUint():
		kind = 'u'
	}
	return valueType{kind, int(t.Size())}
}

// FormatDescr returns the little-endian dtype of a bool or a number, such as "<f8".
func FormatDescr(t reflect.Type) string {
	v := findValueType(t)
	if v.size == 1 {
		return fmt.Sprintf("|%c1", v.kind)
	}
	return fmt.Sprintf("<%c%d", v.kind, v.size)
}

// component returns the type of the real and imaginary parts of a complex type, and otherwise t.
func (t valueType) component() valueType {
	if t.kind == 'c' {
		return valueType{'f', t.size / 2}
	}
	return t
}

// reverseBytes converts values between little-endian and big-endian order.
func (t valueType) reverseBytes(values []byte) {
	for component := range slices.Chunk(values, t.component().size) {
		slices.Reverse(component)
	}
}

// decode converts little-endian values of a real type.
func (t valueType) decode(dst []float64, raw []byte) {
	order := binary.LittleEndian
	switch string([]byte{t.kind, '0' + byte(t.size)}) {
	case "f8":
		fill(dst, func(i int) float64 { return math.Float64frombits(order.Uint64(raw[8*i:])) })
	case "f4":
		fill(dst, func(i int) float64 { return float64(math.Float32frombits(order.Uint32(raw[4*i:]))) })
	case "f2":
		fill(dst, func(i int) float64 { return DecodeFloat16(order.Uint16(raw[2*i:])) })
	case "i8":
		fill(dst, func(i int) float64 { return float64(int64(order.Uint64(raw[8*i:]))) })
	case "i4":
		fill(dst, func(i int) float64 { return float64(int32(order.Uint32(raw[4*i:]))) })
	case "i2":
		fill(dst, func(i int) float64 { return float64(int16(order.Uint16(raw[2*i:]))) })
	case "i1":
		fill(dst, func(i int) float64 { return float64(int8(raw[i])) })
	case "u8":
		fill(dst, func(i int) float64 { return float64(order.Uint64(raw[8*i:])) })
	case "u4":
		fill(dst, func(i int) float64 { return float64(order.Uint32(raw[4*i:])) })
	case "u2":
		fill(dst, func(i int) float64 { return float64(order.Uint16(raw[2*i:])) })
	default:
		fill(dst, func(i int) float64 { return float64(raw[i]) })
	}
}

// fill is inlined together with value, so each dtype gets a specialized loop.
func fill(dst []float64, value func(i int) float64) {
	for i := range dst {
		dst[i] = value(i)
	}
}

// DecodeFloat16 returns the value of an IEEE 754 binary16.
func DecodeFloat16(bits uint16) float64 {
	// Shifted into a float32, the bits have the same meaning except for the exponent's bias, also for subnormals.
	single := uint32(bits&0x8000)<<16 | uint32(bits&0x7fff)<<13
	if bits&0x7c00 == 0x7c00 {
		single |= 0x7f800000
	}
	return float64(math.Float32frombits(single)) * 0x1p112
}

// encodeFloats sets every stride-th component of dst, which has a floating-point type, to one of values.
func (t valueType) encodeFloats(dst []byte, values []float64, stride int) {
	size := t.component().size
	for i, value := range values {
		if size == 8 {
			binary.LittleEndian.PutUint64(dst[8*i*stride:], math.Float64bits(value))
		} else {
			binary.LittleEndian.PutUint32(dst[4*i*stride:], math.Float32bits(float32(value)))
		}
	}
}

// AppendValues appends bools or numbers in the dtype that FormatDescr gives.
func AppendValues[T any](dst []byte, values []T) []byte {
	start := len(dst)
	if dst = append(dst, AsBytes(values)...); !isLittleEndianHost() {
		findValueType(reflect.TypeFor[T]()).reverseBytes(dst[start:])
	}
	return dst
}

func isLittleEndianHost() bool { return binary.NativeEndian.Uint16([]byte{1, 0}) == 1 }

// AsBytes returns the memory of values, which must be free of pointers.
func AsBytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(len(values))*unsafe.Sizeof(values[0]))
}
