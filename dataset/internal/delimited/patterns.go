package delimited

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twister2go/twister2/dataset/internal/decimal"
)

// This file recognises numbers that are not data: row indexes, numeric headers and size lines.

// minPatternRows is the minimum number of rows for a pattern to count as evidence.
const minPatternRows = 10

const headerAdvice = "specify which with --header yes or --header no"

// IsRowIndex reports whether a column counts at least ten rows from 0 or 1.
func IsRowIndex(rows []Row, column int) bool {
	return len(rows) >= minPatternRows && isRowCounter(rows, column)
}

func isRowCounter(rows []Row, column int) bool {
	first := slices.Index([]string{"0", "1"}, strings.TrimSpace(rows[0].Cell(column)))
	for i, row := range rows {
		if first < 0 || strings.TrimSpace(row.Cell(column)) != strconv.Itoa(first+i) {
			return false
		}
	}
	return len(rows) > 1
}

// areConsecutive reports whether cells are two or more consecutive integers, and returns the first.
func areConsecutive(cells []string) (first int, ok bool) {
	for i, text := range cells {
		if i == 0 {
			first, _ = strconv.Atoi(text)
		}
		if text != strconv.Itoa(first+i) {
			return 0, false
		}
	}
	return first, len(cells) > 1
}

// parseNumber accepts either decimal separator.
func parseNumber(text string) (float64, bool) {
	return decimal.Parse([]byte(strings.Replace(strings.TrimSpace(text), ",", ".", 1)), '.')
}

// countNonIntegers returns the number of rows whose cell in a column is not written as an integer.
func countNonIntegers(rows []Row, column int) int {
	return countRows(rows, func(row Row) bool {
		text := row.Cell(column)
		return Classify(text) == Word || isNumeric(text) && strings.ContainsAny(text, ".,eE")
	})
}

// isOutlier reports whether the first row's cell in a column is outside the range of
// the other rows, by more than margin times that range.
func isOutlier(rows []Row, column int, margin float64) bool {
	low, high := math.Inf(1), math.Inf(-1)
	for _, row := range rows[1:] {
		if value, ok := parseNumber(row.Cell(column)); ok {
			low, high = min(low, value), max(high, value)
		}
	}
	value, ok := parseNumber(rows[0].Cell(column))
	return ok && len(rows) > minPatternRows && low <= high && max(low-value, value-high) > margin*(high-low)
}

// isNumericHeader reports whether the first row has the pattern of a header in the given columns, and is
// unlike the rows below. The patterns are 0,1,2 (pandas), years, 1,2,3 and any monotonic axis such as wavelengths.
// There must be at least two rows and one column.
func isNumericHeader(rows []Row, columns []int) bool {
	below := rows[1:]
	var cells []string
	var values []float64
	nonIntegers, hasOtherType := 0, false
	for _, column := range columns {
		value, _ := parseNumber(rows[0].Cell(column))
		count := countNonIntegers(below, column)
		cells, values = append(cells, rows[0].Cell(column)), append(values, value)
		nonIntegers, hasOtherType = nonIntegers+count, hasOtherType || count == len(below)
	}
	first, counts := areConsecutive(cells)
	isPandas, isYears := counts && first == 0, counts && first >= 1800 && first <= 2200
	_, nextCounts := areConsecutive(below[0].Cells)
	// A series such as 0,1 then 1,3 starts outside the range of its later rows.
	areOutliers := func(margin float64) bool {
		return !isRowCounter(rows, columns[0]) && !slices.ContainsFunc(columns, func(column int) bool { return !isOutlier(rows, column, margin) })
	}
	if isPandas || isYears {
		return 2*nonIntegers > len(columns)*len(below) || hasOtherType && !isRowCounter(rows, columns[0]) ||
			!nextCounts && (len(columns) >= 5 || isYears || areOutliers(0))
	}
	if counts && first == 1 && len(columns) > 2 && len(below) >= minPatternRows && 2*nonIntegers > len(columns)*len(below) {
		return true
	}
	if values[0] > values[len(values)-1] {
		slices.Reverse(values)
	}
	return len(values) > 2 && slices.IsSorted(values) && len(slices.Compact(values)) == len(cells) && areOutliers(1)
}

// checkNumericFirstRow rejects a first row of numbers that may be a header or a size line, or sets layout.DeclaredRows.
func (s sample) checkNumericFirstRow(layout *Layout) error {
	first, below := layout.Rows[0], layout.Rows[1:]
	// A size line has the row count, and optionally the column count with or without an id column.
	rowCount, _ := strconv.Atoi(first.Cell(0))
	columnCount, _ := strconv.Atoi(first.Cell(1))
	if n := first.countUsedCells(); rowCount > 0 && (n == 1 || n == 2 && (columnCount == s.usedWidth || columnCount == s.usedWidth-1)) {
		isUnlike := len(below) > 1 && countNonIntegers(below, 0) == len(below)
		if isUnlike || rowCount >= minPatternRows && (n == 2 || !s.matchesWidth(first) || isOutlier(layout.Rows, 0, 1)) {
			layout.DeclaredRows = rowCount
		}
		if n == 2 && rowCount >= len(below) && isUnlike && isOutlier(layout.Rows, 0, 1) {
			return layout.CheckRowCount(rowCount + 1)
		}
	}
	if !s.matchesWidth(first) || len(below) == 0 {
		return nil // a ragged row is reported when it is read
	}
	var columns []int
	for column := range s.usedWidth {
		if s.numeric[column] {
			columns = append(columns, column)
		}
	}
	isOnlyQuoted := first.hasQuote && len(columns) == s.usedWidth && !slices.ContainsFunc(below, func(r Row) bool { return r.hasQuote })
	if isOnlyQuoted || len(columns) > 0 && isNumericHeader(layout.Rows, columns) {
		return s.file.Errorf(first.Line, "the row %s may be column names or data; %s", QuoteCell(strings.Join(first.Cells, ",")), headerAdvice)
	}
	return nil
}

// findDeclaredEdges returns the last number of a size line such as "5 4" or "5 5 4", whose other numbers are upper
// bounds for the first two columns. It returns 0 if rows[0] is not such a line.
func findDeclaredEdges(rows []Row) int {
	first, width := rows[0], len(rows[0].Cells)
	edges, ok := parseCount(first.Cell(width - 1))
	for column, text := range []string{first.Cell(0), first.Cell(width - 2)} {
		bound, isCount := parseCount(text)
		ok = ok && isCount && !slices.ContainsFunc(rows[1:], func(row Row) bool {
			id, isCount := parseCount(row.Cell(column))
			return !isCount || id > bound
		})
	}
	if !ok || edges < 2 || width > 3 {
		return 0
	}
	return edges
}

// parseCount parses an unsigned 32-bit integer without leading zeros.
func parseCount(text string) (int, bool) {
	value, err := strconv.ParseUint(text, 10, 32)
	return int(value), err == nil && (text[0] != '0' || text == "0")
}

// CheckRowCount returns an error if a file's number of rows shows that the first of them may be a size line.
func (layout Layout) CheckRowCount(rowCount int) error {
	if layout.DeclaredRows == 0 || layout.DeclaredRows != rowCount-1 {
		return nil
	}
	first := layout.Rows[0]
	return File{Name: layout.File}.Errorf(first.Line, "%s may be the size of the table; if so, pass --skip-lines %d; if it is data, pass --header no", QuoteCell(first.Text), first.Line)
}
