package linalg

import (
	"bytes"
	"context"
	"fmt"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/dataset/matrixmarket"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// ReadMatrix reads a square matrix from a Matrix Market file, in parallel unless it is compressed. The file may be in
// coordinate or array format; real, integer or pattern; and general, symmetric or skew-symmetric with one triangle stored.
// Duplicates are summed in file order. blockCount is as for NewLayout.
func ReadMatrix(ctx context.Context, w *executor.Worker, path string, blockCount int) (matrix Matrix, err error) {
	err = executor.Loading(w, func() error {
		file, err := openMatrixFile(ctx, path)
		if err != nil {
			return err
		}
		parts, err := executor.Load(ctx, w, dataset.Source[[]matrixmarket.Entry](file))
		if err != nil {
			return err
		}
		offsets, err := file.countEntries(ctx, w, parts)
		if err != nil {
			return err
		}
		if err := file.checkTriangles(ctx, w, parts); err != nil {
			return err
		}
		layout, err := NewLayout(file.header.Rows, blockCount)
		if err != nil {
			return err
		}
		source := &entrySource{taskCount: parts.Partitions()}
		stored := source.inputs.Add(parts)
		source.generate = func(t *taskgraph.Task, add AddFunc) error {
			file.addEntries(stored.Get(t), offsets[t.Index()], add)
			return nil
		}
		matrix, err = assembleMatrix(ctx, w, layout, source)
		return err
	})
	return matrix, err
}

// A matrixFile is a Source of the entries that a Matrix Market file stores. Those of an array have only a Value.
type matrixFile struct {
	*dataset.Text
	path       string
	header     matrixmarket.Header
	dataOffset int64
}

// maxRowsWithoutEntries bounds the memory that a wrong size line can claim.
const maxRowsWithoutEntries = 1 << 24

func openMatrixFile(ctx context.Context, path string) (*matrixFile, error) {
	text, err := dataset.OpenText(path, dataset.TextOptions{})
	if err != nil {
		return nil, err
	}
	files := text.Files()
	if len(files) != 1 {
		return nil, fmt.Errorf("%s: the path names %d files, but a matrix is read from one", path, len(files))
	}
	path = files[0].Path
	sample, err := text.ReadSample(ctx, dataset.LayoutOptions{})
	if err != nil {
		return nil, err
	}
	header, err := matrixmarket.ReadHeader(bytes.NewReader(sample.Data))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case header.Rows != header.Cols || header.Rows == 0:
		return nil, fmt.Errorf("%s:%d: the matrix is %d by %d, but must be square and not empty", path, header.SizeLine, header.Rows, header.Cols)
	case header.Rows-2*header.Entries > maxRowsWithoutEntries:
		return nil, fmt.Errorf("%s:%d: the size line declares %d rows, but only %d entries", path, header.SizeLine, header.Rows, header.Entries)
	}
	return &matrixFile{text, path, header, sample.Offset + header.DataOffset}, nil
}

// Read implements dataset.Source.
func (f *matrixFile) Read(ctx context.Context, partition int) (entries []matrixmarket.Entry, err error) {
	err = f.Scan(ctx, partition, func(chunk dataset.Chunk) (err error) {
		offset := int(min(max(f.dataOffset-chunk.Offset, 0), int64(len(chunk.Data))))
		for line := range bytes.Lines(chunk.Data[offset:]) {
			if text := bytes.TrimSpace(line); !matrixmarket.IsComment(text) {
				var entry matrixmarket.Entry
				if f.header.IsArray {
					entry.Value, err = matrixmarket.ParseValue(text)
				} else {
					entry, err = f.header.ParseEntry(text)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", chunk.Where(offset), err)
				}
				entries = append(entries, entry)
			}
			offset += len(line)
		}
		return nil
	})
	return entries, err
}

// countEntries checks the number of entries against the header, and returns how many precede each partition.
func (f *matrixFile) countEntries(ctx context.Context, w *executor.Worker, parts dataset.Partitioned[[]matrixmarket.Entry]) (offsets []int, err error) {
	counts, err := listLengths(ctx, w, parts)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, count := range counts {
		offsets, total = append(offsets, total), total+count
	}
	if total != f.header.Entries {
		return nil, fmt.Errorf("%s:%d: the size line declares %d entries, but the file has %d", f.path, f.header.SizeLine, f.header.Entries, total)
	}
	return offsets, nil
}

// checkTriangles applies Header.CheckTriangles to all partitions.
func (f *matrixFile) checkTriangles(ctx context.Context, w *executor.Worker, parts dataset.Partitioned[[]matrixmarket.Entry]) error {
	type counts = matrixmarket.TriangleCounts
	total, err := executor.MapReduce(ctx, w, parts, func(_ *taskgraph.Task, entries []matrixmarket.Entry) (c counts, _ error) {
		for _, entry := range entries {
			c.Add(entry)
		}
		return c, nil
	}, func(a, b counts) counts { return counts{Lower: a.Lower + b.Lower, Upper: a.Upper + b.Upper} })
	if err != nil {
		return err
	}
	if err := f.header.CheckTriangles(total); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}

// addEntries adds the stored entries that follow offset others, and those that the symmetry implies.
func (f *matrixFile) addEntries(entries []matrixmarket.Entry, offset int, add AddFunc) {
	col, row := 0, f.header.FirstRow(0)+offset // of the next value of an array, but row may be past the column's end
	for _, entry := range entries {
		if f.header.IsArray {
			for row >= f.header.Rows {
				col++
				row += f.header.FirstRow(col) - f.header.Rows
			}
			entry.Row, entry.Col = row, col
			row++
		}
		add(entry.Row, entry.Col, entry.Value)
		if mirrored, ok := f.header.Mirror(entry); ok {
			add(mirrored.Row, mirrored.Col, mirrored.Value)
		}
	}
}
