package dataset

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/twister2go/twister2/dataset/internal/delimited"
	"github.com/twister2go/twister2/dataset/matrixmarket"
)

// matrixFormat reads Matrix Market files as tables without a header. The rows of several files are concatenated.
type matrixFormat struct {
	randomAccessFormat
	first       string
	columns     *selection
	slots       []int          // by column: its index among the features, or -1
	valueCounts map[string]int // by path; set by join
}

// A coordinateFormat is a matrixFormat whose first file is in coordinate format. It can give sparse blocks.
type coordinateFormat struct{ *matrixFormat }

func (f coordinateFormat) countValues() (count int) {
	for _, fileCount := range f.valueCounts {
		count += fileCount
	}
	return count
}

func readMatrixHeader(file File, text content) (matrixmarket.Header, error) {
	header, err := matrixmarket.ReadHeader(io.NewSectionReader(text, 0, text.size))
	switch {
	case err != nil:
		return header, pathError(file.Path, err)
	case header.Rows > math.MaxInt32 || header.Cols > delimited.MaxColumns:
		return header, fmt.Errorf("%s:%d: the matrix is %d by %d, but a table's limit is %d by %d",
			file.Path, header.SizeLine, header.Rows, header.Cols, math.MaxInt32, delimited.MaxColumns)
	case int64(header.Entries) > text.size: // before memory is allocated for them
		return header, fmt.Errorf("%s:%d: the size line declares %d entries, but the file has only %d bytes; is it truncated?",
			file.Path, header.SizeLine, header.Entries, text.size)
	}
	return header, nil
}

// checkMissingBanner rejects a file without a banner whose name and first line are those of a coordinate matrix.
func checkMissingBanner(file File, text content, options TableOptions) error {
	if parseExtension(file.Path) != ".mtx" || options.Header != "" {
		return nil
	}
	const banner = "%%MatrixMarket matrix coordinate real general"
	if _, err := matrixmarket.ReadHeader(io.MultiReader(strings.NewReader(banner+"\n"), io.NewSectionReader(text, 0, text.size))); err != nil {
		return nil //nolint:nilerr // there is no size line
	}
	return fmt.Errorf("%s: the file starts with a Matrix Market size line, but has no banner; add the one that describes it, such as %q, "+
		"or if that line is a row of a three-column table, pass --header no", file.Path, banner)
}

func openMatrixMarket(file File, text content, options TableOptions) (format, *selection, error) {
	if options.SkipLines > 0 {
		return nil, nil, fmt.Errorf("%s: the file is a Matrix Market matrix, whose header is required; remove --skip-lines", file.Path)
	}
	header, err := readMatrixHeader(file, text)
	if err != nil || header.Rows == 0 || header.Cols == 0 {
		return nil, nil, err
	}
	columns, err := selectColumns(nil, header.Cols, options, nil)
	if err != nil {
		return nil, nil, pathError(file.Path, err)
	}
	columns.formatName = fmt.Sprintf("Matrix Market (%v)", header)
	f := &matrixFormat{first: file.Path, columns: columns, slots: columns.getFeatureSlots(header.Cols, -1), valueCounts: map[string]int{}}
	if header.IsArray || options.labelsOnly {
		return f, columns, nil
	}
	return coordinateFormat{f}, columns, nil
}

func (f *matrixFormat) open(ctx context.Context, file File, data *os.File) (tableFile, error) {
	text, err := openContent(ctx, file, data)
	if err != nil {
		return nil, err
	}
	if !text.isMatrixMarket() {
		return nil, errMixedFormats(file, string(text.kind), f.first)
	}
	header, err := readMatrixHeader(file, text)
	if err != nil {
		return nil, err
	}
	if header.Cols != len(f.slots) && header.Rows > 0 {
		return nil, errWidthMismatch(file, header.Cols, f.first, len(f.slots))
	}
	return &matrixFile{matrixFormat: f, file: file, header: header}, nil
}

type matrixSurvey struct{ RowCount, ValueCount int }

func (f *matrixFormat) join(file File, surveys [][]byte) (seekTable, error) {
	pieces, err := decodeSurveys[matrixSurvey](file, surveys)
	if err != nil || len(pieces) == 0 {
		return seekTable{}, err
	}
	f.valueCounts[file.Path] = pieces[0].ValueCount
	return f.randomAccessFormat.join(file, [][]byte{encodeRowCount(pieces[0].RowCount)})
}

type matrixFile struct {
	*matrixFormat
	file   File
	header matrixmarket.Header
	index  decodedFile[*matrixIndex]
}

func (f *matrixFile) survey(context.Context, *os.File, int) ([]byte, error) {
	survey := matrixSurvey{RowCount: f.header.Rows, ValueCount: f.header.Entries}
	if f.header.Symmetry != matrixmarket.General {
		survey.ValueCount *= 2
	}
	survey.ValueCount = min(survey.ValueCount, f.header.Rows*len(f.columns.features))
	return encodeSurvey(survey)
}

func (f *matrixFile) read(ctx context.Context, data *os.File, rows rowRange, builder *blockBuilder) error {
	buildIndex := func() (*matrixIndex, error) {
		text, err := openContent(ctx, f.file, data)
		if err != nil {
			return nil, err
		}
		return buildMatrixIndex(ctx, f.file.Path, text, f.header)
	}
	return f.index.withCopy(rows, buildIndex, func(index *matrixIndex) error {
		// A counting sort by row. offsets[i+1] advances from the start of row i to its end.
		offsets := make([]int, rows.end-rows.first+2)
		if err := index.visitEntries(rows.first, rows.end, func(entry matrixmarket.Entry) { offsets[entry.Row-rows.first+2]++ }); err != nil {
			return err
		}
		for i := 1; i < len(offsets); i++ {
			offsets[i] += offsets[i-1]
		}
		entries := make([]matrixmarket.Entry, offsets[len(offsets)-1])
		err := index.visitEntries(rows.first, rows.end, func(entry matrixmarket.Entry) {
			next := &offsets[entry.Row-rows.first+1]
			entries[*next] = entry
			*next++
		})
		for i := 0; i < rows.end-rows.first && err == nil; i++ {
			err = f.appendRow(entries[offsets[i]:offsets[i+1]], builder)
		}
		return err
	})
}

// appendRow sums duplicate entries in file order, as SciPy does. It modifies entries.
func (f *matrixFile) appendRow(entries []matrixmarket.Entry, builder *blockBuilder) error {
	slices.SortStableFunc(entries, func(a, b matrixmarket.Entry) int {
		return cmp.Or(cmp.Compare(f.slots[a.Col], f.slots[b.Col]), cmp.Compare(a.Col, b.Col))
	})
	if !builder.IsSparse() {
		clear(builder.getNextRows(1))
	}
	var id, label float64
	for i, entry := range entries {
		if i+1 < len(entries) && entries[i+1].Col == entry.Col {
			entries[i+1].Value += entry.Value
			continue
		}
		switch slot := f.slots[entry.Col]; {
		case isNotFinite(entry.Value):
			return fmt.Errorf("%s: the sum of the entries at row %d, column %d overflows float64", f.file.Path, entry.Row+1, entry.Col+1)
		case entry.Col == f.columns.id:
			id = entry.Value
		case entry.Col == f.columns.label:
			label = entry.Value
		case slot < 0 || entry.Value == 0:
		case builder.IsSparse():
			builder.Data, builder.Indexes = append(builder.Data, entry.Value), append(builder.Indexes, int32(slot)) //nolint:gosec // below MaxColumns
		default:
			builder.getNextRows(1)[slot] = entry.Value
		}
	}
	if f.columns.id >= 0 {
		builder.texts.IDs = strconv.AppendFloat(builder.texts.IDs, id, 'f', -1, 64)
	}
	if f.columns.label >= 0 {
		builder.labels.addNumber(label)
	}
	builder.endRow(true)
	return nil
}
