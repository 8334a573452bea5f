package serde

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"unsafe"

	"github.com/twister2go/twister2/internal/sys/huge"
)

// decoders saves an allocation for each value that is decoded by itself.
var decoders = sync.Pool{New: func() any { return new(decoder) }}

var errCorrupt = errors.New("the encoded value is damaged or of another type")

// A decoder reads an encoding. After its first error it returns zeros.
type decoder struct {
	buf         []byte
	offset      int
	copyStrings bool
	err         error

	source  io.Reader // nil if buf holds the whole encoding
	unread  int       // the bytes that remain in source
	regions []region  // nil unless the encoding has aliases
}

func newStreamDecoder(source io.Reader, size int) *decoder {
	return &decoder{buf: make([]byte, 0, min(size, bufferSize)), copyStrings: true, source: source, unread: size}
}

// finish returns the first error, or errDamaged if input remains.
func (d *decoder) finish() error {
	if d.remaining() != 0 {
		d.fail(errCorrupt)
	}
	return d.err
}

func (d *decoder) remaining() int { return len(d.buf) - d.offset + d.unread }

// refill reads from source until buf has n bytes that are not decoded yet, or the input ends.
func (d *decoder) refill(n int) {
	buffered := d.buf[d.offset:]
	size := min(max(n, bufferSize), d.remaining())
	if size > cap(d.buf) {
		d.buf = make([]byte, size)
	}
	d.buf, d.offset = d.buf[:size], 0
	d.readSource(d.buf[copy(d.buf, buffered):])
}

func (d *decoder) readSource(dst []byte) {
	d.unread -= len(dst)
	_, err := io.ReadFull(d.source, dst)
	d.fail(err)
}

// read fills dst. Bytes that are not buffered are read from source directly into dst.
func (d *decoder) read(dst []byte) {
	if buffered := len(d.buf) - d.offset; len(dst)-buffered < bufferSize || len(dst) > d.remaining() {
		huge.Copy(dst, d.take(len(dst)))
	} else {
		d.readSource(dst[copy(dst, d.take(buffered)):])
	}
}

func (d *decoder) fail(err error) {
	if d.err == nil && err != nil {
		d.err, d.offset, d.unread = err, len(d.buf), 0
	}
}

func (d *decoder) take(n int) []byte {
	if n > len(d.buf)-d.offset {
		if n > d.remaining() {
			d.fail(errCorrupt)
		} else {
			d.refill(n)
		}
		if d.err != nil {
			return nil
		}
	}
	d.offset += n
	return d.buf[d.offset-n : d.offset]
}

// readCount reads a varint n, and fails unless the remaining input can hold n-1 items of itemSize bytes, so that a corrupt
// length cannot cause a large allocation.
func (d *decoder) readCount(itemSize int) int {
	if d.unread > 0 && len(d.buf)-d.offset < binary.MaxVarintLen64 {
		d.refill(binary.MaxVarintLen64)
	}
	n, size := binary.Uvarint(d.buf[d.offset:])
	if size <= 0 || n >= 1<<62 || itemSize > 0 && n > uint64((d.remaining()-size)/itemSize+1) {
		d.fail(errCorrupt)
		return 0
	}
	d.offset += size
	return int(n)
}

func (d *decoder) readString() string {
	n := d.readCount(0)
	if d.copyStrings && n > bufferSize && n <= d.remaining() {
		b := huge.Allocate(n)
		d.read(b)
		return unsafe.String(&b[0], n)
	}
	b := d.take(n)
	if d.copyStrings || len(b) == 0 {
		return string(b)
	}
	return unsafe.String(&b[0], len(b))
}
