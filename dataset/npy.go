package dataset

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/twister2go/twister2/dataset/internal/delimited"
	"github.com/twister2go/twister2/dataset/internal/npy"
)

// npyFormat reads NumPy arrays. The files of a table may differ in dtype and memory order.
type npyFormat struct {
	randomAccessFormat
	firstPath       string
	columns         *selection
	selectedColumns []int // the features, or nil if they are all columns in order
}

func openNpy(file File, data *os.File, options TableOptions) (format, *selection, error) {
	header, array, err := readNpyHeader(file, data, options)
	switch {
	case err != nil:
		return nil, nil, pathError(file.Path, err)
	case header.Rows == 0 || header.Cols == 0:
		return nil, nil, nil
	case header.Cols > delimited.MaxColumns:
		return nil, nil, fmt.Errorf("%s: the array has %d columns, more than the limit of %d", file.Path, header.Cols, delimited.MaxColumns)
	}
	columns, err := selectColumns(nil, header.Cols, options, nil)
	if err != nil {
		return nil, nil, pathError(file.Path, err)
	}
	if array != nil {
		columns.formatName = "npz"
	}
	switch { // Other ids and labels are numbers whose type the output infers.
	case header.HoldsText():
		columns.labelType = String
	case header.HoldsBools() && columns.label >= 0:
		columns.labelType = Bool
	case header.HoldsFloats() && columns.id >= 0:
		columns.idType = Float64
	}
	f := &npyFormat{firstPath: file.Path, columns: columns}
	if !columns.selectsAll() {
		f.selectedColumns = append([]int{}, columns.features...)
	}
	return f, columns, nil
}

// readNpyHeader also returns the archive entry of the array if the file is an npz file.
func readNpyHeader(file File, data *os.File, options TableOptions) (header npy.Header, array *zip.File, err error) {
	if array, err = findNpzArray(file, data); array != nil {
		header, err = readNpzHeader(array)
	} else if err == nil {
		header, err = npy.ReadHeader(data, file.Size)
	}
	if err == nil {
		err = header.AsMatrix()
	}
	if err == nil && header.HoldsText() && !options.labelsOnly {
		err = errors.New(`the array holds strings, which can only be labels; save it with array.astype("float64")`)
	}
	return header, array, err
}

func (f *npyFormat) open(ctx context.Context, file File, data *os.File) (tableFile, error) {
	if _, err := openMatchingContent(ctx, file, data, npyArray, f.firstPath); err != nil {
		return nil, err
	}
	header, array, err := readNpyHeader(file, data, f.columns.options)
	if err != nil {
		return nil, pathError(file.Path, err)
	}
	if width := len(f.columns.names); header.Cols != width && header.Rows > 0 {
		return nil, errWidthMismatch(file, header.Cols, f.firstPath, width)
	}
	opened := &npyFile{npyFormat: f, path: file.Path, header: header}
	if array != nil {
		return newNpzFile(file, array, opened)
	}
	return opened, nil
}

type npyFile struct {
	*npyFormat
	path   string
	header npy.Header
}

func (f *npyFile) survey(context.Context, *os.File, int) ([]byte, error) {
	return encodeRowCount(f.header.Rows), nil
}

func (f *npyFile) read(ctx context.Context, data *os.File, rows rowRange, builder *blockBuilder) error {
	return f.readFrom(ctx, data, rows, builder)
}

func (f *npyFile) readFrom(ctx context.Context, data io.ReaderAt, rows rowRange, builder *blockBuilder) error {
	reader := npy.Reader{Header: f.header, File: data}
	for first := rows.first; first < rows.end; first += f.header.GetBatchRows() {
		if err := ctx.Err(); err != nil {
			return err
		}
		count := min(f.header.GetBatchRows(), rows.end-first)
		values := builder.getNextRows(count)
		if err := reader.Read(values, first, count, f.selectedColumns); err != nil {
			return pathError(f.path, err)
		}
		if err := f.addLabels(&reader, first, count, builder.labels); err != nil {
			return err
		}
		bad := builder.endFiniteRows(count, f.columns.options.SkipBadRows, func(dst []byte, i int) []byte { return reader.AppendText(dst, i, f.columns.id) })
		if bad >= 0 {
			return f.errNotFinite(first+bad, values[bad*builder.Cols:])
		}
	}
	return nil
}

func (f *npyFile) addLabels(reader *npy.Reader, first, count int, builder *labelBuilder) error {
	if f.columns.label < 0 {
		return nil
	}
	var text []byte
	for i := range count {
		var present bool
		if value := reader.Value(i, f.columns.label); f.header.HoldsText() || math.Abs(value) >= 1<<53 && !isNotFinite(value) {
			text = reader.AppendText(text[:0], i, f.columns.label)
			present = builder.addString(text)
		} else {
			present = builder.addNumber(value)
		}
		if !present && !f.columns.options.SkipBadRows {
			return fmt.Errorf("%s: row %d (from 0): %w", f.path, first+i, f.columns.errNoLabel(string(reader.AppendText(nil, i, f.columns.label))))
		}
	}
	return nil
}

func (f *npyFile) errNotFinite(n int, row []float64) error {
	i := slices.IndexFunc(row, isNotFinite)
	column := f.columns.features[i]
	return fmt.Errorf("%s: row %d, column %d (both from 0): %v is not a finite number (%s)", f.path, n, column, row[i], f.columns.formatDropAdvice(column))
}

// allFinite relies on x*0 being NaN for NaN and the infinities, and 0 otherwise.
func allFinite(values []float64) bool {
	var sum float64
	for ; len(values) >= 8; values = values[8:] {
		a := (values[0] + values[1]) + (values[2] + values[3]) + ((values[4] + values[5]) + (values[6] + values[7]))
		if a*0 != 0 { // the sum may have overflowed, so the loop below decides
			break
		}
	}
	for _, value := range values {
		sum += value * 0
	}
	return sum == 0
}
