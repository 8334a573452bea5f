package huge

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// The Go runtime cannot preempt a copy. While one runs, a garbage collection that has to stop the
// world blocks every goroutine, heartbeats included, and a copy of a gigabyte into new pages can
// take seconds. The functions in this file copy large buffers in chunks.

const (
	// MinSize is the length in bytes from which a buffer is copied in chunks, and is worth not copying at all.
	MinSize = 16 << 20

	chunkSize        = 1 << 20
	minUnclearedSize = 1 << 10
)

// Copy is the built-in copy for buffers that do not overlap. It can be preempted.
func Copy(dst, src []byte) {
	if len(src) < MinSize {
		copy(dst, src)
		return
	}
	for chunk := range slices.Chunk(src, chunkSize) {
		dst = dst[copy(dst, chunk):]
		runtime.Gosched()
	}
}

// Allocate returns n bytes with undefined content. Unlike make, it does not clear a large buffer,
// so its pages become resident only as they are written. A buffer of at least MinSize bytes is page-aligned.
func Allocate(n int) []byte {
	if n < minUnclearedSize {
		return make([]byte, n)
	}
	var builder strings.Builder // The standard library has no other allocation without clearing.
	builder.Grow(n)
	builder.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(builder.String()), n)
}

// Grow is slices.Grow. It can be preempted.
func Grow(buf []byte, n int) []byte {
	if n <= cap(buf)-len(buf) || len(buf)+n < MinSize {
		return slices.Grow(buf, n)
	}
	grown := Allocate(len(buf) + max(n, len(buf)/4))[:len(buf)]
	Copy(grown, buf)
	return grown
}

// Append is the built-in append. It can be preempted.
func Append(buf, data []byte) []byte {
	if len(buf)+len(data) < MinSize {
		return append(buf, data...)
	}
	return appendLarge(buf, data)
}

func appendLarge(buf, data []byte) []byte {
	start := len(buf)
	buf = Grow(buf, len(data))[:start+len(data)]
	Copy(buf[start:], data)
	return buf
}

// Clone is bytes.Clone. It can be preempted.
func Clone(data []byte) []byte {
	if len(data) < MinSize {
		return bytes.Clone(data)
	}
	return appendLarge(nil, data)
}

// Discard returns the pages of a buffer of at least MinSize bytes to the operating system, without
// waiting for a garbage collection. The buffer's content is undefined afterwards.
func Discard(buf []byte) {
	if len(buf) >= MinSize {
		releasePages(buf)
	}
}

// ReleasingReader reads buffers in order, and returns the pages that it has read to the operating system.
type ReleasingReader struct {
	// Buffers are owned by the reader. Their content is undefined once it has been read.
	Buffers [][]byte

	offset, released int // in Buffers[0]
}

// Read implements io.Reader.
func (r *ReleasingReader) Read(p []byte) (int, error) {
	if len(r.Buffers) == 0 {
		return 0, io.EOF
	}
	buf := r.Buffers[0]
	n := copy(p, buf[r.offset:min(len(buf), r.offset+chunkSize)])
	r.offset += n
	if pending := r.offset - r.released; pending >= hugePageSize || r.offset == len(buf) && pending >= 64<<10 {
		releasePages(buf[r.released:r.offset])
		r.released = r.offset
	}
	if r.offset == len(buf) {
		r.Buffers, r.offset, r.released = r.Buffers[1:], 0, 0
	}
	return n, nil
}
