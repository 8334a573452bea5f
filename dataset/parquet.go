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
	"sync/atomic"

	"github.com/twister2go/twister2/dataset/internal/columnar"
	"github.com/twister2go/twister2/dataset/internal/delimited"
)

// parquetFormat reads the selected columns through package parquet.
// A column of lists or vectors counts as one column for each element.
type parquetFormat struct {
	randomAccessFormat
	firstPath     string
	stored        []columnar.Column // those of the first file
	storedIndexes []int             // for each of the selection's columns, the index of the stored column that contains it
	columns       *selection
	features      []storedFeatures
	readCount     atomic.Int64 // counts the calls of read, to vary the order of the columns
}

// storedFeatures are the features in one stored column: for each element, its index in a row or -1.
type storedFeatures struct {
	column int
	slots  []int
}

// openColumnar reads the footer of a Parquet file. See columnar.OpenParquet for reference.
func openColumnar(file File, data io.ReaderAt, reference []columnar.Column) (columnar.File, error) {
	if columnar.OpenParquet == nil {
		return nil, fmt.Errorf(`%s: the file is Parquet, but this program has no reader for that; add import _ "github.com/twister2go/twister2/dataset/parquet" to it`, file.Path)
	}
	opened, err := columnar.OpenParquet(data, file.Size, reference)
	return opened, pathError(file.Path, err)
}

func openParquet(file File, data *os.File, options TableOptions) (format, *selection, error) {
	first, err := openColumnar(file, data, nil)
	if err != nil || first.Rows() == 0 || len(first.Columns()) == 0 {
		return nil, nil, err
	}
	f := &parquetFormat{firstPath: file.Path, stored: first.Columns()}
	if err = f.selectColumns(options); err == nil {
		err = f.checkColumns(first, data)
	}
	if err != nil {
		return nil, nil, pathError(file.Path, err)
	}
	if valuesPerRow := f.estimateValuesPerRow(); 8*valuesPerRow < float64(len(f.columns.features)) {
		return &sparseParquetFormat{parquetFormat: f, valuesPerRow: valuesPerRow, rowCounts: map[string]int{}}, f.columns, nil
	}
	return f, f.columns, nil
}

// selectColumns applies the options. The elements of a list are named list[0], list[1] and so on, and the list's name
// selects all.
func (f *parquetFormat) selectColumns(options TableOptions) (err error) {
	s := &selection{options: options, hasHeader: true, lists: map[string][]string{}, omissionReasons: map[int]string{}}
	for i, column := range f.stored {
		if len(s.names)+column.Width > delimited.MaxColumns {
			return fmt.Errorf("the file has more than the limit of %d columns", delimited.MaxColumns)
		}
		name := delimited.NormalizeName(column.Name, len(s.names))
		for element := range column.Width {
			if column.Index {
				s.omissionReasons[len(s.names)] = "row index"
			}
			if s.names, f.storedIndexes = append(s.names, name), append(f.storedIndexes, i); column.List {
				s.names[len(s.names)-1] += "[" + strconv.Itoa(element) + "]"
				s.lists[name] = s.names[len(s.names)-1-element:]
			}
		}
	}
	width := len(s.names)
	if f.columns, err = s.applyOptions(); err != nil {
		return err
	}
	slots := f.columns.getFeatureSlots(width, -1)
	for i, column := range f.stored {
		if slices.Max(slots[:column.Width]) >= 0 {
			f.features = append(f.features, storedFeatures{i, slots[:column.Width]})
		}
		slots = slots[column.Width:]
	}
	return nil
}

// checkColumns rejects columns whose type does not fit their use, and features that are row numbers.
// It records the types of the id and the label.
func (f *parquetFormat) checkColumns(first columnar.File, data *os.File) error {
	s := f.columns
	for i, columnType := range []*ColumnType{&s.idType, &s.labelType} {
		column := []int{s.id, s.label}[i]
		if column < 0 {
			continue
		}
		stored := f.stored[f.storedIndexes[column]]
		if *columnType = ColumnType(stored.Type); stored.Type == "" {
			return fmt.Errorf("%s holds %s, which cannot be used as an id or a label", s.describe(column), stored.Description)
		}
	}
	if others := slices.DeleteFunc(slices.Clone(s.features), func(column int) bool { return f.stored[f.storedIndexes[column]].Numeric }); len(others) > 0 {
		return fmt.Errorf("%s holds %s, not numbers (drop the non-numeric columns with %s)",
			s.describe(others[0]), f.stored[f.storedIndexes[others[0]]].Description, s.formatExcludeFlag(others...))
	}
	scalars := *s
	scalars.features = slices.DeleteFunc(slices.Clone(s.features), func(column int) bool { return f.stored[f.storedIndexes[column]].List })
	return scalars.checkRowNumbers(func(column int) (cells []string) {
		const sampleSize = 100
		if first.Texts(data, f.storedIndexes[column], 0, min(sampleSize, first.Rows()), func(text []byte) { cells = append(cells, string(text)) }) != nil {
			return []string{"0.5"} // not an id; reading the rows reports the error
		}
		return cells
	})
}

func (f *parquetFormat) open(ctx context.Context, file File, data *os.File) (tableFile, error) {
	if _, err := openMatchingContent(ctx, file, data, parquetData, f.firstPath); err != nil {
		return nil, err
	}
	opened, err := openColumnar(file, data, f.stored)
	if err != nil {
		return nil, err
	}
	result := &parquetFile{parquetFormat: f, path: file.Path, file: opened}
	if opened.Rows() > 0 {
		if result.indexes, err = f.matchColumns(opened.Columns()); err != nil {
			return nil, fmt.Errorf("%s: %w; all input files must have the same columns", file.Path, err)
		}
	}
	return result, nil
}

// matchColumns returns the index among a file's columns of each column of the first file.
// A row index that is not selected may be missing or extra, since pandas stores one only if it is not a range.
func (f *parquetFormat) matchColumns(actual []columnar.Column) ([]int, error) {
	isFeature, isText := make([]bool, len(f.stored)), make([]bool, len(f.stored))
	for _, features := range f.features {
		isFeature[features.column] = true
	}
	for _, column := range []int{f.columns.id, f.columns.label} {
		if column >= 0 {
			isText[f.storedIndexes[column]] = true
		}
	}
	indexes, remaining := make([]int, len(f.stored)), make([]int, 0, len(actual))
	byName := map[string]int{}
	for i, column := range actual {
		byName[column.Name] = i
	}
	isIndex := map[string]bool{} // in either file
	for _, column := range slices.Concat(f.stored, actual) {
		isIndex[column.Name] = isIndex[column.Name] || column.Index
	}
	for i, column := range actual {
		if !isIndex[column.Name] {
			remaining = append(remaining, i)
		}
	}
	for i, expected := range f.stored {
		index, found := byName[expected.Name]
		if !isIndex[expected.Name] && len(remaining) > 0 {
			index, found, remaining = remaining[0], true, remaining[1:]
		}
		if !found && expected.Index && !isFeature[i] && !isText[i] {
			continue
		}
		if !found {
			return nil, fmt.Errorf("the file has no column %q, but %s has", expected.Name, f.firstPath)
		}
		column := actual[index]
		if column.Name != expected.Name || isText[i] && column.Type == "" ||
			isFeature[i] && (!column.Numeric || column.List != expected.List || column.Vector != expected.Vector) {
			return nil, fmt.Errorf("column %d is %q (%s), but in %s it is %q (%s)", index, column.Name, column.Description, f.firstPath, expected.Name, expected.Description)
		}
		indexes[i] = index
	}
	if len(remaining) > 0 {
		return nil, fmt.Errorf("the file has a column %q, but %s has not", actual[remaining[0]].Name, f.firstPath)
	}
	return indexes, nil
}

type parquetFile struct {
	*parquetFormat
	path    string
	file    columnar.File
	indexes []int // see matchColumns
}

func (f *parquetFile) survey(context.Context, *os.File, int) ([]byte, error) {
	return encodeRowCount(f.file.Rows()), nil
}

func (f *parquetFile) read(ctx context.Context, data *os.File, rows rowRange, builder *blockBuilder) error {
	batchSize := max(64, (32<<10)/max(builder.Cols, 1)) // small enough to stay in the CPU cache while each column is written
	// Threads whose rows share pages start at different columns, to reduce lock contention.
	rotation := int(f.readCount.Add(1)) * (len(f.features)*3/8 + 1)
	var ids []byte
	var idEnds []int
	appendID := func(dst []byte, i int) []byte { return append(dst, ids[idEnds[i]:idEnds[i+1]]...) }
	for first := rows.first; first < rows.end; first += batchSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := min(first+batchSize, rows.end)
		ids, idEnds = ids[:0], append(idEnds[:0], 0)
		err := f.readTexts(data, f.columns.id, first, end, func(id []byte) {
			if id == nil {
				builder.NullIDs = append(builder.NullIDs, len(builder.idEnds)+len(idEnds)-1)
			}
			ids = append(ids, id...)
			idEnds = append(idEnds, len(ids))
		})
		switch err = cmp.Or(err, f.addLabels(data, first, end, builder.labels)); {
		case err != nil:
		case builder.IsSparse():
			err = f.readSparse(data, first, end, builder, appendID)
		default:
			err = f.readDense(data, first, end, rotation, builder, appendID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *parquetFile) readDense(data *os.File, first, end, rotation int, builder *blockBuilder, appendID func([]byte, int) []byte) error {
	values := builder.getNextRows(end - first)
	for i := range f.features {
		features := f.features[(rotation+i)%len(f.features)]
		if err := f.file.Numbers(data, f.indexes[features.column], first, end, values, builder.Cols, features.slots); err != nil {
			return pathError(f.path, err)
		}
	}
	if bad := builder.endFiniteRows(end-first, f.columns.options.SkipBadRows, appendID); bad >= 0 {
		row := values[bad*builder.Cols:]
		slot := slices.IndexFunc(row, isNotFinite)
		return f.errNotFinite(first+bad, slot, row[slot])
	}
	return nil
}

func (f *parquetFile) readTexts(data *os.File, column, first, end int, visit func([]byte)) error {
	if column < 0 {
		return nil
	}
	return pathError(f.path, f.file.Texts(data, f.indexes[f.storedIndexes[column]], first, end, visit))
}

func (f *parquetFile) addLabels(data *os.File, row, end int, builder *labelBuilder) (missing error) {
	err := f.readTexts(data, f.columns.label, row, end, func(label []byte) {
		if !builder.addString(label) && !f.columns.options.SkipBadRows && missing == nil {
			missing = fmt.Errorf("%s: row %d (from 0): %w", f.path, row, f.columns.errNoLabel(string(label)))
		}
		row++
	})
	return cmp.Or(err, missing)
}

func (f *parquetFile) errNotFinite(row, slot int, value float64) error {
	column := f.columns.features[slot]
	stored := f.stored[f.storedIndexes[column]]
	name, reason, advice := f.columns.describe(column), "the value is null or NaN", f.columns.formatDropAdvice(column)
	switch {
	case math.IsInf(value, 0):
		reason = "the value is infinite"
	case stored.Vector:
		name, advice = "column "+delimited.QuoteCell(stored.Name), "drop such rows with --skip-bad-rows"
		reason = fmt.Sprintf("the vector is null or malformed, holds NaN, or does not have size %d as the others do", stored.Width)
	case stored.List:
		reason += fmt.Sprintf(", or its list does not have %s as the others do", delimited.FormatCount(stored.Width, "element"))
	}
	return fmt.Errorf("%s: row %d (from 0): %s: %s (%s)", f.path, row, name, reason, advice)
}
