package sparse

import (
	"cmp"
	"slices"
)

// An Entry is one element of a matrix.
type Entry struct {
	Row, Col int
	Value    float64
}

// An Element is an entry of a known row.
type Element struct {
	Col   int
	Value float64
}

// CSR is a matrix in compressed sparse row format. The columns of a row are distinct and ascending, and no value is 0.
type CSR struct {
	Starts   []int // of each row in Elements, followed by len(Elements)
	Elements []Element
}

// NewCSR returns the matrix of the entries in batches, whose rows are in [0, rowCount). It sums duplicates from left to
// right, and drops sums that are 0.
func NewCSR(rowCount int, batches ...[]Entry) CSR {
	// A counting sort by row, in which starts[i+1] advances from the start of row i to its end.
	starts := make([]int, rowCount+2)
	for _, batch := range batches {
		for _, entry := range batch {
			starts[entry.Row+2]++
		}
	}
	for i := range rowCount {
		starts[i+2] += starts[i+1]
	}
	elements := make([]Element, starts[rowCount+1])
	for _, batch := range batches {
		for _, entry := range batch {
			elements[starts[entry.Row+1]] = Element{entry.Col, entry.Value}
			starts[entry.Row+1]++
		}
	}
	merged, rowStart := elements[:0], 0
	for i := range rowCount {
		row := elements[rowStart:starts[i+1]]
		slices.SortStableFunc(row, func(a, b Element) int { return cmp.Compare(a.Col, b.Col) })
		for j, element := range row {
			if j+1 < len(row) && row[j+1].Col == element.Col {
				row[j+1].Value += element.Value
			} else if element.Value != 0 {
				merged = append(merged, element)
			}
		}
		rowStart, starts[i+1] = starts[i+1], len(merged)
	}
	return CSR{starts[:rowCount+1], merged}
}

// RowCount returns the number of rows.
func (m CSR) RowCount() int { return len(m.Starts) - 1 }

// Row returns the elements of row i without copying them.
func (m CSR) Row(i int) []Element { return m.Elements[m.Starts[i]:m.Starts[i+1]] }

// FindColumn returns the index of the first element of row whose column is at least col, and whether it is col.
func FindColumn(row []Element, col int) (index int, found bool) {
	return slices.BinarySearchFunc(row, col, func(element Element, col int) int { return cmp.Compare(element.Col, col) })
}
