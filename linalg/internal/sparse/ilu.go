package sparse

import (
	"fmt"
	"math"
	"slices"
)

// ILU is an incomplete factorization L D U, in which L and U have unit diagonals.
type ILU struct {
	// lower is L from the first row down, and upper is U from the last row up, without their diagonals.
	lower, upper  triangle
	inversePivots []float64
}

// A triangle lists rows in the order of a substitution. A row ends with the entry nearest to the diagonal, so that only
// its last term waits for the previous row's result.
type triangle struct {
	rowLengths, columns []uint32
	negatedValues       []float64
}

func (t *triangle) appendRow(row []Element, scale float64) {
	t.rowLengths = append(t.rowLengths, uint32(len(row)))
	for _, element := range row {
		t.columns, t.negatedValues = append(t.columns, uint32(element.Col)), append(t.negatedValues, -scale*element.Value)
	}
}

// FactorILU returns the factorization of the square matrix m that has m's sparsity pattern. It overwrites m's elements.
// firstRow is added to the row index in an error.
func FactorILU(m CSR, firstRow int) (ILU, error) {
	f := ILU{inversePivots: make([]float64, m.RowCount())}
	upperRows := make([][]Element, m.RowCount())
	positions := make([]int, m.RowCount()) // for each column: 1 + its index in the current row, or 0
	for i := range upperRows {
		row := m.Row(i)
		for j, element := range row {
			positions[element.Col] = j + 1
		}
		lowerLength, hasDiagonal := FindColumn(row, i)
		for j := range lowerLength {
			row[j].Value *= f.inversePivots[row[j].Col]
			for _, element := range upperRows[row[j].Col] {
				if position := positions[element.Col]; position > 0 {
					row[position-1].Value = math.FMA(-row[j].Value, element.Value, row[position-1].Value)
				}
			}
		}
		for _, element := range row {
			positions[element.Col] = 0
		}
		var pivot float64
		if hasDiagonal {
			pivot = row[lowerLength].Value
		}
		if f.inversePivots[i] = 1 / pivot; !(math.Abs(pivot*f.inversePivots[i]) < 2) {
			return ILU{}, fmt.Errorf("the pivot is %v in row %d, but must be finite and invertible", pivot, firstRow+i)
		}
		upperRows[i] = row[lowerLength+1:]
		f.lower.appendRow(row[:lowerLength], 1)
	}
	for i, row := range slices.Backward(upperRows) {
		slices.Reverse(row)
		f.upper.appendRow(row, f.inversePivots[i])
	}
	return f, nil
}

// Solve sets y to the solution of L D U y = x.
func (f *ILU) Solve(y, x []float64) {
	columns, values := f.lower.columns, f.lower.negatedValues
	for i, length := range f.lower.rowLengths {
		y[i] = addProducts(x[i], values[:length], columns, y)
		columns, values = columns[length:], values[length:]
	}
	columns, values = f.upper.columns, f.upper.negatedValues
	for j, length := range f.upper.rowLengths {
		i := len(y) - 1 - j
		y[i] = addProducts(float64(y[i]*f.inversePivots[i]), values[:length], columns, y)
		columns, values = columns[length:], values[length:]
	}
}

// addProducts rounds each product explicitly, so that no compiler fuses it with the addition.
func addProducts(sum float64, values []float64, columns []uint32, y []float64) float64 {
	for j, column := range columns[:len(values)] {
		sum += float64(values[j] * y[column])
	}
	return sum
}
