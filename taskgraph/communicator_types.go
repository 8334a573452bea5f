package taskgraph

import (
	"cmp"
	"reflect"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/serde"
	"github.com/twister2go/twister2/internal/sys/huge"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A messageType holds what one task needs to send values of one type.
type messageType struct {
	*valueType
	goType reflect.Type
	info   taskruntime.TypeInfo
	isRaw  bool // the values' memory is their encoding

	// argument holds the single value that a collective takes and returns, so that it is not allocated on each call.
	argument box
	// The reducers call operator, which is that of the reduction in progress. Each is created on first use.
	operator   any
	fold       *fold
	vectorFold *vectorFold
	element    *messageType // of a vector
}

// findMessageType returns the task's messageType of T.
func findMessageType[T any](c *Communicator) *messageType {
	goType := reflect.TypeFor[T]()
	for _, mt := range c.types {
		if mt.goType == goType {
			return mt
		}
	}
	return c.addMessageType(goType, newValueType[T]())
}

func (c *Communicator) addMessageType(goType reflect.Type, vt *valueType) *messageType {
	var err error
	if vt.codec, err = serde.For(goType); err != nil {
		c.failf("%w", err)
	}
	mt := &messageType{
		valueType: vt, goType: goType, isRaw: vt.codec.IsRaw(), argument: box{vt.allocate(), vt},
		info: taskruntime.TypeInfo{Name: goType.String(), ID: xxh3.HashStringSeed(goType.PkgPath()+" "+goType.String(), uint64(vt.size))},
	}
	c.types = append(c.types, mt)
	return mt
}

// setArgument stores value in the messageType of T, and returns that.
func setArgument[T any](c *Communicator, value T) *messageType {
	mt := findMessageType[T](c)
	*(*T)(mt.argument.value) = value
	return mt
}

// takeArgument returns and clears mt.argument.
func takeArgument[T any](mt *messageType) (value T) {
	value, *(*T)(mt.argument.value) = *(*T)(mt.argument.value), value
	return value
}

// copyToArgument sets mt.argument to a deep copy of *value.
func (mt *messageType) copyToArgument(value unsafe.Pointer) {
	mt.assign(mt.argument.value, value)
	mt.detach(&mt.argument)
}

// argumentSlice returns mt.argument as a slice of one value.
func (mt *messageType) argumentSlice() valueSlice { return valueSlice{mt.argument.value, 1, 1} }

// memoryOf returns the memory of values if it is their encoding, and otherwise nil.
func (mt *messageType) memoryOf(values valueSlice) []byte {
	if !mt.isRaw {
		return nil
	}
	return unsafe.Slice((*byte)(values.data), values.len*int(mt.size))
}

// encode returns the encoding of values, which may be their own memory.
func (mt *messageType) encode(values valueSlice) []byte {
	if mt.isRaw {
		return mt.memoryOf(values)
	}
	return mt.codec.AppendAll(nil, values.data, values.len)
}

// decode overwrites all of dst. Unless mt.isRaw, the values may refer to encoded.
func (mt *messageType) decode(encoded []byte, dst valueSlice) {
	if dst.len == 0 || mt.isRaw && unsafe.Pointer(unsafe.SliceData(encoded)) == dst.data {
		return
	}
	if mt.isRaw {
		huge.Copy(mt.memoryOf(dst), encoded)
	} else if err := mt.codec.DecodeAll(encoded, dst.data, dst.len); err != nil {
		panic(ir.UsageError{Err: err})
	}
}

// reuse returns a slice of length values with undefined content, in the memory of dst if its capacity suffices.
func (mt *messageType) reuse(dst valueSlice, length int) valueSlice {
	if length > dst.cap {
		dst = valueSlice{}
	}
	dst.len = 0
	return mt.resize(dst, length)
}

// A memoryRange is the address range [start, end) of a slice that an operation reads or writes.
type memoryRange struct {
	start, end    uintptr
	isDestination bool
}

// anyOverlap reports whether the memory of any of sources overlaps that of any of destinations.
func (c *Communicator) anyOverlap(mt *messageType, sources, destinations []valueSlice) bool {
	c.ranges = c.ranges[:0]
	for i, list := range [...][]valueSlice{sources, destinations} {
		for _, values := range list {
			if start, size := uintptr(values.data), uintptr(values.len)*mt.size; size > 0 {
				c.ranges = append(c.ranges, memoryRange{start, start + size, i == 1})
			}
		}
	}
	slices.SortFunc(c.ranges, func(a, b memoryRange) int { return cmp.Compare(a.start, b.start) })
	var sourceEnd, destinationEnd uintptr
	for _, r := range c.ranges {
		ownEnd, otherEnd := &sourceEnd, destinationEnd
		if r.isDestination {
			ownEnd, otherEnd = &destinationEnd, sourceEnd
		}
		if r.start < otherEnd {
			return true
		}
		*ownEnd = max(*ownEnd, r.end)
	}
	return false
}

// snapshot returns values or, if receiving into dst could overwrite their encoding, a copy.
func (c *Communicator) snapshot(mt *messageType, values, dst valueSlice) valueSlice {
	if !mt.isRaw || !c.anyOverlap(mt, []valueSlice{values}, []valueSlice{dst}) {
		return values
	}
	return mt.cloneRaw(values)
}

func (mt *messageType) cloneRaw(values valueSlice) valueSlice {
	clone := mt.reuse(valueSlice{}, values.len)
	mt.decode(mt.memoryOf(values), clone)
	return clone
}
