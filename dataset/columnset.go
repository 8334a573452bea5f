package dataset

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"sort"

	"github.com/twister2go/twister2/dataset/internal/columnar"
	"github.com/twister2go/twister2/dataset/internal/delimited"
)

const (
	// maxPartitionRows and maxBatchRows bound a partition and a ColumnBatch of a ColumnSet.
	maxPartitionRows = 1 << 20
	maxBatchRows     = 1 << 13
)

// A ColumnSet streams chosen scalar columns of Parquet files, for input that is not a matrix of features.
// Pass it to executor.Split, and call Scan for each partition. Files are matched by column name.
type ColumnSet struct {
	files   []File
	first   File // the first file that has rows
	stored  []columnar.Column
	hive    []hiveColumn // they follow the stored columns
	columns []ColumnInfo

	partitionEnds []int // for each file, the partition after its last; set by Split
	rowCounts     []int
}

// A ColumnInfo describes a column of a ColumnSet, as it is in the first file that has rows.
type ColumnInfo struct {
	Name string
	// Type is "" for a column that cannot be read, such as one of lists.
	Type      ColumnType
	IsNumeric bool
	// IsIndex marks a pandas or Dask row index.
	IsIndex bool
}

var _ Source[struct{}] = (*ColumnSet)(nil)

// OpenColumnSet opens the files that pattern names; see Files. If the first non-empty file is not Parquet, it returns
// false, and the caller may read them as text.
func OpenColumnSet(ctx context.Context, pattern string) (_ *ColumnSet, isParquet bool, err error) {
	s := &ColumnSet{}
	if s.files, err = Files(pattern); err != nil {
		return nil, false, err
	}
	s.files = slices.DeleteFunc(s.files, func(file File) bool { return file.Size == 0 })
	if len(s.files) == 0 {
		return nil, false, nil
	}
	s.first = s.files[0]
	err = s.first.withOpenFile(func(data *os.File) error {
		content, err := openContent(ctx, s.first, data)
		isParquet = content.kind == parquetData
		return err
	})
	if !isParquet {
		return nil, false, nil //nolint:nilerr // the caller's reader reports it
	}
	for i := 0; err == nil && s.stored == nil && i < len(s.files); i++ {
		err = s.useFile(ctx, s.files[i], func(_ *os.File, file columnar.File) error {
			if file.Rows() > 0 {
				s.first, s.stored = s.files[i], file.Columns()
			}
			return nil
		})
	}
	if err == nil && s.stored == nil {
		err = fmt.Errorf("%s: the input has no rows of data", pattern)
	}
	if err != nil {
		return nil, true, err
	}
	s.describeColumns()
	return s, true, nil
}

func (s *ColumnSet) describeColumns() {
	for _, column := range s.stored {
		s.columns = append(s.columns, ColumnInfo{column.Name, ColumnType(column.Type), column.Numeric && !column.List, column.Index})
	}
	for _, column := range findHiveColumns(s.files) {
		if len(column.values) == 1 || slices.ContainsFunc(s.stored, func(stored columnar.Column) bool { return stored.Name == column.name }) {
			continue
		}
		info := ColumnInfo{Name: column.name, Type: String, IsNumeric: column.findNonNumeric() == ""}
		if Classes(slices.DeleteFunc(slices.Clone(column.values), func(value string) bool { return value == "" })).InferType() == Int64 && column.inferType() == "" {
			info.Type = Int64
		}
		s.hive, s.columns = append(s.hive, column), append(s.columns, info)
	}
}

func (s *ColumnSet) useFile(ctx context.Context, file File, visit func(*os.File, columnar.File) error) error {
	return file.withOpenFile(func(data *os.File) error {
		if _, err := openMatchingContent(ctx, file, data, parquetData, s.first.Path); err != nil {
			return err
		}
		opened, err := openColumnar(file, data, s.stored)
		if err != nil {
			return err
		}
		return visit(data, opened)
	})
}

// Columns returns the stored columns, and then the Hive partition columns that have several values.
func (s *ColumnSet) Columns() []ColumnInfo { return slices.Clone(s.columns) }

// Files implements Source.
func (s *ColumnSet) Files() []File { return slices.Clone(s.files) }

// Pieces implements Source.
func (s *ColumnSet) Pieces() int { return len(s.files) }

// Survey implements Source. It reads the row count of one file.
func (s *ColumnSet) Survey(ctx context.Context, piece int) (survey []byte, err error) {
	err = s.useFile(ctx, s.files[piece], func(_ *os.File, file columnar.File) error {
		survey = encodeRowCount(file.Rows())
		return nil
	})
	return survey, err
}

// Split implements Source. A partition is up to 2^20 consecutive rows of one file.
func (s *ColumnSet) Split(surveys [][]byte) (int, error) {
	if len(surveys) != len(s.files) {
		return 0, fmt.Errorf("%s: got %d surveys for %d files; do all workers see the same files?", s.first.Path, len(surveys), len(s.files))
	}
	s.rowCounts, s.partitionEnds = nil, nil
	count := 0
	for _, survey := range surveys {
		rowCount, _ := binary.Varint(survey)
		if count += (int(rowCount) + maxPartitionRows - 1) / maxPartitionRows; count > maxPartitions {
			return 0, fmt.Errorf("%s: the input needs more than the limit of %d partitions", s.first.Path, maxPartitions)
		}
		s.rowCounts, s.partitionEnds = append(s.rowCounts, int(rowCount)), append(s.partitionEnds, count)
	}
	return count, nil
}

// Read implements Source, and reads nothing. Use Scan.
func (s *ColumnSet) Read(context.Context, int) (struct{}, error) { return struct{}{}, nil }

// Scan calls use with each batch of a partition, in order. It may be called concurrently and repeatedly.
func (s *ColumnSet) Scan(ctx context.Context, partition int, visit func(*ColumnBatch) error) error {
	i := sort.SearchInts(s.partitionEnds, partition+1)
	if partition < 0 || i == len(s.partitionEnds) {
		return fmt.Errorf("%s: there is no partition %d", s.first.Path, partition)
	}
	firstPartition := 0
	if i > 0 {
		firstPartition = s.partitionEnds[i-1]
	}
	first, end := Partitioning{Rows: s.rowCounts[i], Count: s.partitionEnds[i] - firstPartition}.Range(partition - firstPartition)
	return s.scanRows(ctx, s.files[i], first, end, visit)
}

// ScanSample calls use with one batch of the first rows, at most rowCount. It does not need Split.
func (s *ColumnSet) ScanSample(ctx context.Context, rowCount int, visit func(*ColumnBatch) error) error {
	return s.scanRows(ctx, s.first, 0, min(rowCount, maxBatchRows), visit)
}

func (s *ColumnSet) scanRows(ctx context.Context, file File, first, end int, visit func(*ColumnBatch) error) error {
	return s.useFile(ctx, file, func(data *os.File, opened columnar.File) (err error) {
		batch := &ColumnBatch{Path: file.Path, set: s, data: data, file: opened, stored: opened.Columns()}
		_, batch.hiveValues = parseHivePath(file.Path)
		for end = min(end, opened.Rows()); first < end && err == nil; first += maxBatchRows {
			batch.First, batch.Rows = first, min(maxBatchRows, end-first)
			if err = ctx.Err(); err == nil {
				err = visit(batch)
			}
		}
		return err
	})
}

// A ColumnBatch is consecutive rows of one file. It is valid only during the callback.
// Its methods take an index into ColumnSet.Columns.
type ColumnBatch struct {
	Path string
	// First is the zero-based index of its first row in the file.
	First, Rows int

	set        *ColumnSet
	data       *os.File
	file       columnar.File
	stored     []columnar.Column
	hiveValues map[string]string
}

// findColumn returns the index of a column in the batch's file, or else -1 and its value in the path.
func (b *ColumnBatch) findColumn(column int, isUsable func(columnar.Column) bool) (index int, hiveValue string, err error) {
	name := b.set.columns[column].Name
	if column < len(b.stored) && b.stored[column].Name == name { // also distinguishes columns of one name
		index = column
	} else {
		index = slices.IndexFunc(b.stored, func(stored columnar.Column) bool { return stored.Name == name })
	}
	hiveValue, isInPath := b.hiveValues[name]
	switch {
	case index < 0 && !isInPath:
		err = fmt.Errorf("%s: the file has no column %s, but other input files have", b.Path, delimited.QuoteCell(name))
	case index >= 0 && !isUsable(b.stored[index]):
		err = fmt.Errorf("%s: column %s holds %s, which does not fit its use", b.Path, delimited.QuoteCell(name), b.stored[index].Description)
	}
	return index, hiveValue, err
}

// ReadNumbers fills dst[:b.Rows] with a numeric column. A null is NaN.
func (b *ColumnBatch) ReadNumbers(column int, dst []float64) error {
	index, hiveValue, err := b.findColumn(column, func(stored columnar.Column) bool { return stored.Numeric && !stored.List })
	if err != nil {
		return err
	}
	if index < 0 {
		copy(dst, slices.Repeat([]float64{parseNumberOrBool(hiveValue)}, b.Rows))
		return nil
	}
	return pathError(b.Path, b.file.Numbers(b.data, index, b.First, b.First+b.Rows, dst, 1, []int{0}))
}

// ReadTexts returns a column's values as pandas would write them. A null is empty.
func (b *ColumnBatch) ReadTexts(column int) ([][]byte, error) {
	index, hiveValue, err := b.findColumn(column, func(stored columnar.Column) bool { return stored.Type != "" })
	if err != nil {
		return nil, err
	}
	if index < 0 {
		return slices.Repeat([][]byte{[]byte(hiveValue)}, b.Rows), nil
	}
	texts, buffer := make([][]byte, 0, b.Rows), make([]byte, 0, 16*b.Rows)
	err = b.file.Texts(b.data, index, b.First, b.First+b.Rows, func(text []byte) {
		buffer = append(buffer, text...) // If it grows, earlier texts keep the old array.
		texts = append(texts, slices.Clip(buffer[len(buffer)-len(text):]))
	})
	if err != nil {
		return nil, pathError(b.Path, err)
	}
	return texts, nil
}
