package dataset

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/twister2go/twister2/dataset/matrixmarket"
	"github.com/twister2go/twister2/internal/storage/spill"
)

const (
	// A matrixIndex buffers at most maxMatrixBuckets * matrixBucketBytes = 16 MiB in memory.
	maxMatrixBuckets, matrixBucketBytes = 1024, 16 << 10
	// matrixEntryBytes is the size of an encoded entry: uint32 row, uint32 column, float64 value.
	matrixEntryBytes = 16
	// maxMatrixLineBytes limits a line after the header, which may be a comment.
	maxMatrixLineBytes = 1 << 20
)

// A matrixIndex holds the nonzero entries of a Matrix Market file in buckets of consecutive
// rows, because the file may list them in any order. Full buffers spill to the scratch directory.
type matrixIndex struct {
	rowsPerBucket int
	buckets       []matrixBucket
	spill         spill.File
}

// A matrixBucket holds entries in file order: those in spilled, then those in buffer.
type matrixBucket struct {
	spilled []spill.Extent
	buffer  []byte
}

// buildMatrixIndex parses and validates all entries of text, which is the whole content of the file at path.
func buildMatrixIndex(ctx context.Context, path string, text content, header matrixmarket.Header) (*matrixIndex, error) {
	index := &matrixIndex{rowsPerBucket: header.Rows/maxMatrixBuckets + 1, spill: spill.File{Dir: spill.DirectoryFromContext(ctx)}}
	index.buckets = make([]matrixBucket, header.Rows/index.rowsPerBucket+1)
	if err := index.parseEntries(ctx, path, io.NewSectionReader(text, header.DataOffset, text.size-header.DataOffset), header); err != nil {
		index.Close()
		return nil, err
	}
	return index, nil
}

func (m *matrixIndex) parseEntries(ctx context.Context, path string, text io.Reader, header matrixmarket.Header) error {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, chunkBytes), maxMatrixLineBytes)
	entry := matrixmarket.Entry{Row: header.FirstRow(0) - 1} // the array format advances it
	entryCount, lineNumber := 0, header.DataLine
	var triangles matrixmarket.TriangleCounts
	for ; scanner.Scan() && scanner.Err() == nil; lineNumber++ { // after a read error the last line is incomplete
		if lineNumber%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		line := scanner.Bytes()
		var err error
		switch {
		case matrixmarket.IsComment(line):
			continue
		case entryCount == header.Entries:
			err = fmt.Errorf("the file has more than the %d entries that its size line declares", header.Entries)
		case header.IsArray:
			if entry.Row++; entry.Row == header.Rows {
				entry.Col++
				entry.Row = header.FirstRow(entry.Col)
			}
			entry.Value, err = matrixmarket.ParseValue(line)
		default:
			entry, err = header.ParseEntry(line)
		}
		if entryCount++; err == nil {
			triangles.Add(entry)
			err = m.addEntry(entry)
		}
		if mirrored, ok := header.Mirror(entry); ok && err == nil {
			err = m.addEntry(mirrored)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, lineNumber, err)
		}
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("%s:%d: %w", path, lineNumber, err)
	}
	if err := header.CheckTriangles(triangles); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if entryCount < header.Entries {
		return fmt.Errorf("%s:%d: the size line declares %d entries, but the file has %d; is it truncated?", path, header.SizeLine, header.Entries, entryCount)
	}
	return nil
}

func (m *matrixIndex) addEntry(entry matrixmarket.Entry) error {
	if entry.Value == 0 {
		return nil
	}
	bucket := &m.buckets[entry.Row/m.rowsPerBucket]
	bucket.buffer = binary.LittleEndian.AppendUint64(bucket.buffer, uint64(entry.Row)|uint64(entry.Col)<<32) //nolint:gosec // readMatrixHeader limits both
	bucket.buffer = binary.LittleEndian.AppendUint64(bucket.buffer, math.Float64bits(entry.Value))
	if len(bucket.buffer) < matrixBucketBytes {
		return nil
	}
	extent, err := m.spill.Write(bucket.buffer)
	bucket.spilled, bucket.buffer = append(bucket.spilled, extent), bucket.buffer[:0]
	return err
}

// visitEntries calls visit with the entries of the rows [first, end). Those of one row are in file order.
func (m *matrixIndex) visitEntries(first, end int, visit func(matrixmarket.Entry)) error {
	decode := func(data []byte) {
		for ; len(data) > 0; data = data[matrixEntryBytes:] {
			if row := int(binary.LittleEndian.Uint32(data)); row >= first && row < end {
				visit(matrixmarket.Entry{Row: row, Col: int(binary.LittleEndian.Uint32(data[4:])), Value: math.Float64frombits(binary.LittleEndian.Uint64(data[8:]))})
			}
		}
	}
	for _, bucket := range m.buckets[first/m.rowsPerBucket : (end-1)/m.rowsPerBucket+1] {
		for _, extent := range bucket.spilled {
			data, err := m.spill.Read(extent)
			if err != nil {
				return err
			}
			decode(data)
		}
		decode(bucket.buffer)
	}
	return nil
}

// Close frees the spill file.
func (m *matrixIndex) Close() { m.spill.Close() }
