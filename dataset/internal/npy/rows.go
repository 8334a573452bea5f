package npy

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"
)

// A Reader reads batches of rows, or boxes, from one file. It reuses its buffers, and is not safe for concurrent use.
type Reader struct {
	Header
	File io.ReaderAt

	span      []byte    // runs with the gaps between them
	raw       []byte    // the last batch in the file's memory order, with little-endian values
	values    []float64 // raw, converted to float64
	converted []byte    // values, in the type that ReadBox gives
	rows      int
}

// batchBytes is the amount to read at a time, which stays in the CPU cache.
const batchBytes = 256 << 10

// GetBatchRows returns the number of rows to read at a time: few enough to stay in the CPU cache, but in Fortran order
// enough to amortize one read per column.
func (h Header) GetBatchRows() int {
	rows := max(1, batchBytes/max(h.size, 8)/h.Cols)
	if h.fortran {
		return max(rows, min(1024, (4<<20)/h.Cols))
	}
	return rows
}

// Read fills dst with the given columns of the rows [first, first+rows), in row-major order. If columns is nil, it
// reads all.
func (r *Reader) Read(dst []float64, first, rows int, columns []int) error {
	inPlace := columns == nil && !r.fortran
	if inPlace && r.kind == 'f' && r.size == 8 && !r.bigEndian && isLittleEndianHost() {
		return readAt(r.File, AsBytes(dst), r.offset+int64(first)*int64(8*r.Cols))
	}
	if err := r.load(first, rows); err != nil {
		return err
	}
	if inPlace {
		r.decode(dst, r.raw)
		return nil
	}
	r.values = resize(r.values, rows*r.Cols)
	r.decode(r.values, r.raw)
	width := len(dst) / rows
	for row := range rows {
		for i := range width {
			column := i
			if columns != nil {
				column = columns[i]
			}
			dst[row*width+i] = r.values[r.index(row, column)]
		}
	}
	return nil
}

// Value returns a value of the last Read, whose columns must not have been nil.
func (r *Reader) Value(row, column int) float64 { return r.values[r.index(row, column)] }

// AppendText appends a value of the last Read, whose columns must not have been nil. Integers are exact, also beyond
// float64's 53 bits.
func (r *Reader) AppendText(dst []byte, row, column int) []byte {
	i := r.index(row, column)
	switch {
	case r.HoldsText():
		for char := range slices.Chunk(r.raw[i*r.size:][:r.size], 4) {
			if code := rune(binary.LittleEndian.Uint32(char)); code != 0 {
				dst = utf8.AppendRune(dst, code)
			}
		}
		return dst
	case r.size == 8 && r.kind == 'i':
		return strconv.AppendInt(dst, int64(binary.LittleEndian.Uint64(r.raw[8*i:])), 10)
	case r.size == 8 && r.kind == 'u':
		return strconv.AppendUint(dst, binary.LittleEndian.Uint64(r.raw[8*i:]), 10)
	}
	return strconv.AppendFloat(dst, r.values[i], 'f', -1, 64)
}

func (r *Reader) index(row, column int) int {
	if r.fortran {
		return column*r.rows + row
	}
	return row*r.Cols + column
}

func (r *Reader) load(first, rows int) error {
	r.rows, r.raw = rows, resize(r.raw, rows*r.Cols*r.size)
	if r.fortran {
		return r.readRuns(r.raw, first, r.Cols, r.Rows)
	}
	return r.readRuns(r.raw, first*r.Cols, 1, 0)
}

// maxSkippedBytes is the longest gap between runs that is cheaper to read than to skip with another system call.
const maxSkippedBytes = 2 << 10

// readRuns fills dst with runCount equally long runs of values, in little-endian order. They start stride values apart,
// from the value with index start.
func (r *Reader) readRuns(dst []byte, start, runCount, stride int) error {
	runSize, strideSize, offset := len(dst)/runCount, stride*r.size, r.offset+int64(start)*int64(r.size)
	switch gapSize := strideSize - runSize; {
	case runCount == 1 || gapSize == 0:
		if err := readAt(r.File, dst, offset); err != nil {
			return err
		}
	case gapSize <= maxSkippedBytes:
		for first, batchRuns := 0, max(1, batchBytes/strideSize); first < runCount; first += batchRuns {
			count := min(batchRuns, runCount-first)
			r.span = resize(r.span, count*strideSize-gapSize)
			if err := readAt(r.File, r.span, offset+int64(first)*int64(strideSize)); err != nil {
				return err
			}
			for run := range count {
				copy(dst[(first+run)*runSize:][:runSize], r.span[run*strideSize:])
			}
		}
	default:
		for run := range runCount {
			if err := readAt(r.File, dst[run*runSize:][:runSize], offset+int64(run)*int64(strideSize)); err != nil {
				return err
			}
		}
	}
	if r.bigEndian {
		r.reverseBytes(dst)
	}
	return nil
}

func resize[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }
