package serde

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/twister2go/twister2/internal/sys/huge"
)

// A string is encoded as its length, a varint, and then its bytes. Runs of short strings are common, and have their own loops.

func measureStrings(texts []string) (size int) {
	for _, text := range texts {
		size += uvarintSize(len(text)) + len(text)
	}
	return size
}

func appendString(buf []byte, s string) []byte {
	if len(s) < 0x80 {
		return append(append(buf, byte(len(s))), s...)
	}
	return huge.Append(binary.AppendUvarint(buf, uint64(len(s))), unsafe.Slice(unsafe.StringData(s), len(s)))
}

// appendAllStrings appends texts. Once it has appended maxUnmeasuredSize bytes, it measures the rest to grow buf only once more.
func appendAllStrings(buf []byte, texts []string) []byte {
	const maxUnmeasuredSize = 256 << 10
	buf, count := appendStrings(buf, len(buf)+maxUnmeasuredSize, texts, 1)
	if rest := texts[count:]; len(rest) > 0 {
		buf, _ = appendStrings(huge.Grow(buf, measureStrings(rest)), math.MaxInt, rest, 1)
	}
	return buf
}

// appendStrings appends texts[0], texts[stride] and so on until buf has limit bytes, and returns their count.
func appendStrings(buf []byte, limit int, texts []string, stride int) (_ []byte, count int) {
	i := 0
	for i < len(texts) && len(buf) < limit {
		var length int
		length, i = putShortStrings(unsafe.Pointer(unsafe.SliceData(buf)), len(buf), min(limit, cap(buf)-maxShortString), texts, i, stride)
		if buf = buf[:length]; i < len(texts) && length < limit {
			buf, i = appendString(buf, texts[i]), i+stride
		}
	}
	return buf, i / stride
}

// The lengths of the strings that two possibly overlapping moves can copy, which is much cheaper than a call of memmove.
const minShortString, maxShortString = 4, 16

// putShortStrings encodes texts[i], texts[i+stride] and so on at offset of buffer, while they are short and offset
// is below limit, and returns the next offset and i. It makes no calls, so that its variables stay in registers.
func putShortStrings(buffer unsafe.Pointer, offset, limit int, texts []string, i, stride int) (int, int) {
	for ; uint(i) < uint(len(texts)) && offset < limit; i += stride {
		from, n := unsafe.Pointer(unsafe.StringData(texts[i])), len(texts[i])
		if n < minShortString || n > maxShortString {
			break
		}
		*(*byte)(unsafe.Add(buffer, offset)) = byte(n)
		if to := unsafe.Add(buffer, offset+1); n < 8 {
			*(*[4]byte)(to), *(*[4]byte)(unsafe.Add(to, n-4)) = *(*[4]byte)(from), *(*[4]byte)(unsafe.Add(from, n-4))
		} else {
			*(*[8]byte)(to), *(*[8]byte)(unsafe.Add(to, n-8)) = *(*[8]byte)(from), *(*[8]byte)(unsafe.Add(from, n-8))
		}
		offset += 1 + n
	}
	return offset, i
}

// readStrings is readString for consecutive strings.
func (d *decoder) readStrings(dst []string) {
	for i := 0; i < len(dst); i++ {
		if !d.copyStrings {
			var count int
			if d.offset, count = sliceStrings(d.buf, d.offset, dst[i:]); i+count == len(dst) {
				return
			}
			i += count
		}
		dst[i] = d.readString()
	}
}

// sliceStrings sets dst to the strings from offset of buf on, without copying them. It stops before one
// that is empty, incomplete or has a longer varint than one byte, and returns its offset and index.
func sliceStrings(buf []byte, offset int, dst []string) (int, int) {
	start := unsafe.Pointer(unsafe.SliceData(buf))
	for i := range dst {
		if uint(offset) >= uint(len(buf)) {
			return offset, i
		}
		n := int(int8(buf[offset]))
		if n <= 0 || offset+n >= len(buf) {
			return offset, i
		}
		*(*stringHeader)(unsafe.Pointer(&dst[i])) = stringHeader{unsafe.Add(start, offset+1), n}
		offset += 1 + n
	}
	return offset, len(dst)
}

// stringHeader is the layout of a string. Unlike unsafe.String, assigning it checks no bounds.
type stringHeader struct {
	data   unsafe.Pointer
	length int
}
