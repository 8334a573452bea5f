package matrixmarket

import (
	"fmt"

	"github.com/twister2go/twister2/dataset/internal/decimal"
)

// maxInteger is the value at which scanInteger saturates.
const maxInteger = 1 << 56

// An Entry is one element of a matrix. Row and Col count from 0, unlike in the file.
// Entries of the coordinate format may come in any order, and duplicates are conventionally summed.
type Entry struct {
	Row, Col int
	Value    float64
}

// ParseEntry parses a line of the coordinate format for which IsComment is false.
// The indexes are within the matrix and the value is finite. It allocates only for an error.
func (h *Header) ParseEntry(line []byte) (Entry, error) {
	row, end, rowOK := scanInteger(line, 0)
	col, end, colOK := scanInteger(line, end)
	entry, valueOK := Entry{Row: row - 1, Col: col - 1, Value: 1}, true
	expected := "a row index and a column index, as the banner says pattern"
	if h.Field != Pattern {
		expected = "a row index, a column index and a finite number"
		entry.Value, end, valueOK = scanValue(line, end)
	}
	switch {
	case !rowOK || !colOK || !valueOK || !IsComment(line[end:]):
		return Entry{}, fmt.Errorf("expected %s, but found %.60q", expected, line)
	case row < 1 || row > h.Rows || col < 1 || col > h.Cols:
		return Entry{}, fmt.Errorf("the entry %.60q is outside the %d by %d matrix, whose indexes count from 1", line, h.Rows, h.Cols)
	case h.Symmetry == SkewSymmetric && row == col && entry.Value != 0:
		return Entry{}, fmt.Errorf("the entry %.60q is on the diagonal, which must be 0 in a skew-symmetric matrix", line)
	}
	return entry, nil
}

// ParseValue parses a line of the array format for which IsComment is false. The value is finite.
//
// The values are in column-major order. Column col starts at row Header.FirstRow(col).
func ParseValue(line []byte) (float64, error) {
	value, end, ok := scanValue(line, 0)
	if !ok || !IsComment(line[end:]) {
		return 0, fmt.Errorf("expected one finite number, but found %.60q", line)
	}
	return value, nil
}

// FirstRow returns the first row that the array format stores of column col. Both count from 0.
func (h *Header) FirstRow(col int) int {
	switch h.Symmetry {
	case Symmetric:
		return col
	case SkewSymmetric:
		return col + 1
	}
	return 0
}

// Mirror returns the entry across the diagonal that the symmetry implies, and false if there is none.
func (h *Header) Mirror(entry Entry) (Entry, bool) {
	if h.Symmetry == General || entry.Row == entry.Col {
		return Entry{}, false
	}
	if h.Symmetry == SkewSymmetric {
		entry.Value = 0 - entry.Value // negation would turn 0 into -0
	}
	return Entry{Row: entry.Col, Col: entry.Row, Value: entry.Value}, true
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func skipSpace(line []byte, index int) int {
	for index < len(line) && isSpace(line[index]) {
		index++
	}
	return index
}

// scanInteger parses the field at or after start as an unsigned integer, and returns the index after it.
func scanInteger(line []byte, start int) (value, end int, ok bool) {
	start = skipSpace(line, start)
	for end = start; end < len(line) && line[end]-'0' <= 9; end++ {
		value = min(10*value+int(line[end]-'0'), maxInteger)
	}
	return value, end, end > start && (end == len(line) || isSpace(line[end]))
}

// scanValue parses the field at or after start as a finite number, and returns the index after it.
func scanValue(line []byte, start int) (value float64, end int, ok bool) {
	if start = skipSpace(line, start); start == len(line) {
		return 0, start, false
	}
	value, end = decimal.Scan(line, start, '.')
	return value, max(end, start), end >= 0
}

// TriangleCounts counts the entries of a file on each side of the diagonal.
type TriangleCounts struct{ Lower, Upper int }

// Add counts entry.
func (c *TriangleCounts) Add(entry Entry) {
	if entry.Row > entry.Col {
		c.Lower++
	} else if entry.Row < entry.Col {
		c.Upper++
	}
}

// CheckTriangles rejects a file with a symmetry that has entries on both sides of the diagonal. If it lists the whole
// matrix, Mirror would double them.
func (h *Header) CheckTriangles(counts TriangleCounts) error {
	if h.Symmetry == General || counts.Lower == 0 || counts.Upper == 0 {
		return nil
	}
	return fmt.Errorf("the matrix is %s, but has entries both below the diagonal (%d) and above it (%d); store one triangle, or declare it general",
		h.Symmetry, counts.Lower, counts.Upper)
}
