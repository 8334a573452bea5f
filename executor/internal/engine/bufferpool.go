package engine

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/twister2go/twister2/internal/sys/huge"
)

// Pooled capacities are minPooledBytes and above, in eight steps per power of two, so a buffer wastes at most a ninth.
const (
	minPooledBytes = 64
	sizeClassCount = 8*18 + 1 // up to huge.MinSize
)

// A bufferPool reuses byte buffers, which spares clearing them, page faults and garbage collections. It is safe for
// concurrent use.
type bufferPool struct {
	classes [sizeClassCount]sync.Pool // of *byte, the start of a buffer
}

// findSizeClass returns the smallest class that holds length bytes, and its capacity.
func findSizeClass(length int) (class, capacity int) {
	last := uint(max(length, minPooledBytes) - 1)
	shift := bits.Len(last) - 4
	steps := int(last>>shift) + 1 // from 9 to 16
	return 8*shift + steps - 32, steps << shift
}

// get returns an 8-byte aligned buffer with undefined content. Returning it with put is optional.
func (p *bufferPool) get(length int) []byte {
	switch {
	case length == 0:
		return nil
	case length >= huge.MinSize:
		return huge.Allocate(length)
	}
	class, capacity := findSizeClass(length)
	if start, ok := p.classes[class].Get().(*byte); ok {
		return unsafe.Slice(start, capacity)[:length]
	}
	return huge.Allocate(capacity)[:length]
}

// put takes ownership of the whole capacity of buffer.
func (p *bufferPool) put(buffer []byte) {
	if class, capacity := findSizeClass(cap(buffer)); class < sizeClassCount && capacity == cap(buffer) {
		p.classes[class].Put(unsafe.SliceData(buffer))
	} else {
		huge.Discard(buffer)
	}
}
