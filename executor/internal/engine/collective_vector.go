package engine

import "github.com/twister2go/twister2/internal/ir"

// A long vector is combined in chunks that fit in the CPU cache, on up to one thread per chunksPerThread chunks.
const (
	chunkBytes      = 128 << 10
	chunksPerThread = 4
)

// forEachChunk calls body for the byte range of each chunk of a vector, as parallelFor does.
func (s *scheduler) forEachChunk(vectorBytes int, body func(low, high int)) {
	s.parallelFor((vectorBytes+chunkBytes-1)/chunkBytes, chunksPerThread, func(chunk int) {
		body(chunk*chunkBytes, min((chunk+1)*chunkBytes, vectorBytes))
	})
}

// readableBytes returns the elements of vector v. The caller must not modify them.
func (t *reductionTree) readableBytes(v ir.Value) []byte {
	if borrowed, ok := v.(*ir.BorrowedVector); ok {
		v = borrowed.Value
	}
	return t.vector.Bytes(v)
}

// writableBytes returns memory for a result of v's size: v itself, or its destination if v is borrowed.
func (t *reductionTree) writableBytes(v ir.Value) []byte {
	if borrowed, ok := v.(*ir.BorrowedVector); ok {
		return borrowed.Destination()
	}
	return t.vector.Bytes(v)
}

// sliceVector returns bytes [low, high) of vector v, without copying.
func (t *reductionTree) sliceVector(v ir.Value, low, high int) ir.Value {
	destination := t.writableBytes(v)[low:high]
	if _, isBorrowed := v.(*ir.BorrowedVector); isBorrowed {
		return &ir.BorrowedVector{Value: t.vector.View(t.readableBytes(v)[low:high]), Reducer: t.vector, Memory: destination}
	}
	return t.vector.View(destination)
}

// combine returns reducer.Combine(a, b). Long vectors are combined in parallel, because near the root of the tree the
// other threads are idle.
func (t *reductionTree) combine(a, b ir.Value) ir.Value {
	if t.vector == nil {
		return t.reducer.Combine(a, b)
	}
	src := t.readableBytes(b)
	if len(src) <= chunkBytes || t.scheduler == nil {
		if borrowed, isBorrowed := b.(*ir.BorrowedVector); isBorrowed {
			b = borrowed.Value
		}
		return t.reducer.Combine(ir.CopyIfBorrowed(a), b)
	}
	sum := t.writableBytes(a)
	t.scheduler.forEachChunk(len(src), func(low, high int) {
		t.reducer.Combine(ir.CopyIfBorrowed(t.sliceVector(a, low, high)), t.vector.View(src[low:high]))
	})
	return t.vector.View(sum)
}

// appendVector encodes a node's vector, which may be nil. It pads the elements to a multiple of 8 bytes from the start
// of the message, so that the receiver can use them in place.
func (t *reductionTree) appendVector(buf []byte, message *messageBuffer, v ir.Value) []byte {
	if v == nil {
		return append(buf, 0)
	}
	padding := -(sumLengths(message.parts) + len(buf) + 1) & 7
	buf = append(append(buf, byte(1+padding)), make([]byte, padding)...)
	if elements := t.readableBytes(v); len(elements) >= minAttachedSize {
		return message.attach(buf, elements)
	}
	return append(buf, t.readableBytes(v)...)
}

// readVector reverses appendVector, without copying.
func (t *reductionTree) readVector(r *messageReader) ir.Value {
	padding := r.readInt() - 1
	if padding < 0 {
		return nil
	}
	r.readFixed(padding)
	return t.vector.View(r.readFixed(t.vectorBytes))
}
