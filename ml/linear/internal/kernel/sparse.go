package kernel

// Sparse is Rows in compressed sparse row format. Row i occupies [Starts[i]-Starts[0], Starts[i+1]-Starts[0]) in
// Values and in Indexes, which holds the column indexes.
type Sparse struct {
	Columns int
	Starts  []int
	Indexes []int32
	Values  []float64
}

// Len implements Rows.
func (s Sparse) Len() int { return max(len(s.Starts)-1, 0) }

func (s *Sparse) span(first, end int) ([]int32, []float64) {
	from, to := s.Starts[first]-s.Starts[0], s.Starts[end]-s.Starts[0]
	return s.Indexes[from:to], s.Values[from:to]
}

// Slice implements Rows.
func (s Sparse) Slice(first, end int, _ *[]float64) Rows {
	s.Indexes, s.Values = s.span(first, end)
	s.Starts = s.Starts[first : end+1]
	return s
}

// Squares implements Rows.
func (s Sparse) Squares(scratch *[]float64) Rows {
	s.Values = computeSquares(scratch, s.Values)
	return s
}

// Margins implements Rows.
func (s Sparse) Margins(_ *Backend, z, w []float64) {
	rows, outputs := s.Len(), len(w)/(s.Columns+1)
	for i := range rows {
		indexes, values := s.span(i, i+1)
		k := 0
		for ; k+4 <= outputs; k += 4 {
			bias := w[s.Columns*outputs+k:][:4]
			a, b, c, d := bias[0], bias[1], bias[2], bias[3]
			for index, j := range indexes {
				v, weights := values[index], w[int(j)*outputs+k:][:4]
				a, b, c, d = a+v*weights[0], b+v*weights[1], c+v*weights[2], d+v*weights[3]
			}
			z[k*rows+i], z[(k+1)*rows+i], z[(k+2)*rows+i], z[(k+3)*rows+i] = a, b, c, d
		}
		for ; k < outputs; k++ {
			a := w[s.Columns*outputs+k]
			for index, j := range indexes {
				a += values[index] * w[int(j)*outputs+k]
			}
			z[k*rows+i] = a
		}
	}
}

// AddTo implements Rows.
func (s Sparse) AddTo(_ *Backend, sums, factors []float64) {
	rows, outputs := s.Len(), len(sums)/(s.Columns+1)
	for i := range rows {
		indexes, values := s.span(i, i+1)
		k := 0
		for ; k+4 <= outputs; k += 4 {
			a, b, c, d := factors[k*rows+i], factors[(k+1)*rows+i], factors[(k+2)*rows+i], factors[(k+3)*rows+i]
			for index, j := range indexes {
				v, to := values[index], sums[int(j)*outputs+k:][:4]
				to[0], to[1], to[2], to[3] = to[0]+v*a, to[1]+v*b, to[2]+v*c, to[3]+v*d
			}
		}
		for ; k < outputs; k++ {
			if a := factors[k*rows+i]; a != 0 {
				for index, j := range indexes {
					sums[int(j)*outputs+k] += values[index] * a
				}
			}
		}
	}
	for k := range outputs {
		sums[s.Columns*outputs+k] += sumValues(factors[k*rows:][:rows])
	}
}

// ScaleRow implements Rows.
func (s Sparse) ScaleRow(dst []float64, i int, factor float64) {
	clear(dst[:s.Columns])
	s.AddRow(dst, i, factor)
	dst[s.Columns] = factor
}

// Dot implements Rows.
func (s Sparse) Dot(i int, w []float64) (dot float64) {
	indexes, values := s.span(i, i+1)
	for index, j := range indexes {
		dot += values[index] * w[j]
	}
	return dot
}

// AddRow implements Rows.
func (s Sparse) AddRow(w []float64, i int, factor float64) {
	indexes, values := s.span(i, i+1)
	for index, j := range indexes {
		w[j] += factor * values[index]
	}
}

// Row implements Rows.
func (s Sparse) Row(i int) []float64 {
	_, values := s.span(i, i+1)
	return values
}

// Transpose sets dst to the transpose of a matrix with the given number of rows, and returns it.
func Transpose(dst, matrix []float64, rows int) []float64 {
	const blockRows = 64 // rows per block, which stays in the CPU cache
	columns := len(matrix) / rows
	for first := 0; first < rows; first += blockRows {
		for j := range columns {
			for i := first; i < min(first+blockRows, rows); i++ {
				dst[j*rows+i] = matrix[i*columns+j]
			}
		}
	}
	return dst
}
