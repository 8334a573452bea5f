package kernel

import "gonum.org/v1/gonum/floats"

// Rows is a range of rows of a table. Its weight and sum arguments hold, per output, one value per column and then
// one for the intercept, as if every row ended in a 1. Their layout is output-major for Dense and column-major for
// Sparse.
type Rows interface {
	// Len returns the number of rows.
	Len() int
	// Slice returns the rows [first, end). The result may alias scratch.
	Slice(first, end int, scratch *[]float64) Rows
	// Squares returns the element-wise squares of the rows, stored in scratch.
	Squares(scratch *[]float64) Rows
	// Margins sets z[k*Len()+i] to the dot product of row i with output k's weights in w.
	Margins(backend *Backend, z, w []float64)
	// AddTo adds row i times factors[k*Len()+i] to output k's sums, for every i and k.
	AddTo(backend *Backend, sums, factors []float64)
	// ScaleRow sets dst to row i, including its implicit final 1, times factor.
	ScaleRow(dst []float64, i int, factor float64)
	// Dot returns the dot product of row i, excluding its final 1, with w.
	Dot(i int, w []float64) float64
	// AddRow adds row i, excluding its final 1, times factor to w.
	AddRow(w []float64, i int, factor float64)
	// Row returns the stored values of row i.
	Row(i int) []float64
}

// Dense is row-major Rows with at least one column.
type Dense struct {
	Columns int
	Values  []float64
	// Origin, if not nil, is subtracted from each row by Slice and ScaleRow. The other methods ignore it, so call
	// them on the result of Slice.
	Origin []float64
}

// Len implements Rows.
func (d Dense) Len() int { return len(d.Values) / d.Columns }

// Row implements Rows.
func (d Dense) Row(i int) []float64 { return d.Values[i*d.Columns:][:d.Columns] }

// Slice implements Rows.
func (d Dense) Slice(first, end int, scratch *[]float64) Rows {
	if d.Origin == nil {
		return Dense{Columns: d.Columns, Values: d.Values[first*d.Columns : end*d.Columns]}
	}
	shifted := Dense{Columns: d.Columns, Values: Resize(scratch, (end-first)*d.Columns)}
	for i := first; i < end; i++ {
		floats.SubTo(shifted.Row(i-first), d.Row(i), d.Origin)
	}
	return shifted
}

// Squares implements Rows.
func (d Dense) Squares(scratch *[]float64) Rows {
	return Dense{Columns: d.Columns, Values: computeSquares(scratch, d.Values)}
}

// Margins implements Rows.
func (d Dense) Margins(backend *Backend, z, w []float64) {
	rows, width := d.Len(), d.Columns+1
	outputs, vectorized := len(w)/width, 0
	if z = z[:outputs*rows]; backend.lanes > 0 && rows >= dotRows {
		vectorized = rows - rows%dotRows
		for k := 0; k < outputs; k += 2 {
			backend.dots[min(outputs-k, 2)-1](&z[k*rows], &w[k*width], &d.Values[0], rows, d.Columns, backend.mask(d.Columns%backend.lanes))
		}
	}
	for i := vectorized; i < rows; i++ {
		for k := range outputs {
			z[k*rows+i] = floats.Dot(d.Row(i), w[k*width:][:d.Columns]) + w[k*width+d.Columns]
		}
	}
}

// AddTo implements Rows. It also prefetches the rows that follow in memory.
func (d Dense) AddTo(backend *Backend, sums, factors []float64) {
	rows, width := d.Len(), d.Columns+1
	outputs := len(sums) / width
	backend.addProduct(product{
		c: sums, a: factors, b: d.Values, height: outputs, width: d.Columns, count: rows,
		cStride: width, aRow: rows, aStep: 1, bStride: d.Columns, prefetchDistance: len(d.Values),
	})
	for k := range outputs {
		sums[k*width+d.Columns] += sumValues(factors[k*rows:][:rows])
	}
}

// ScaleRow implements Rows.
func (d Dense) ScaleRow(dst []float64, i int, factor float64) {
	row := d.Row(i)
	if d.Origin != nil {
		row = floats.SubTo(dst[:d.Columns], row, d.Origin)
	}
	floats.ScaleTo(dst[:d.Columns], factor, row)
	dst[d.Columns] = factor
}

// Dot implements Rows.
func (d Dense) Dot(i int, w []float64) float64 { return floats.Dot(d.Row(i), w) }

// AddRow implements Rows.
func (d Dense) AddRow(w []float64, i int, factor float64) { floats.AddScaled(w, factor, d.Row(i)) }

// sumValues is like floats.Sum, but its summation order does not depend on the alignment of values.
func sumValues(values []float64) float64 {
	var a, b, c, d float64
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a+values[0], b+values[1], c+values[2], d+values[3]
	}
	for _, v := range values {
		a += v
	}
	return (a + b) + (c + d)
}

// AddGram adds the outer product of each row with itself to the upper triangle of gram, a width x width matrix.
// The lower triangle is left unspecified.
func (backend *Backend) AddGram(gram, rows []float64, width int) {
	for i := 0; i < width && len(rows) > 0; i += stripHeight {
		backend.addProduct(product{
			c: gram[i*width+i:], a: rows[i:], b: rows[i:], height: min(stripHeight, width-i), width: width - i, count: len(rows) / width,
			cStride: width, aRow: 1, aStep: width, bStride: width,
		})
	}
}

// A product holds the arguments of a strided matrix multiplication. For each i < height, j < width and t < count,
// it adds a[i*aRow + t*aStep] * b[t*bStride + j] to c[i*cStride + j].
type product struct {
	c, a, b                       []float64
	height, width, count          int
	cStride, aRow, aStep, bStride int
	prefetchDistance              int // prefetch distance in b, in values
}

func (backend *Backend) addProduct(p product) {
	if p.count == 0 {
		return
	}
	// The assembly does not check bounds.
	_, _, _ = p.c[(p.height-1)*p.cStride+p.width-1], p.a[(p.height-1)*p.aRow+(p.count-1)*p.aStep], p.b[(p.count-1)*p.bStride+p.width-1]
	for i := 0; i < p.height; i++ {
		c, a := p.c[i*p.cStride:], p.a[i*p.aRow:]
		if backend.lanes == 0 {
			for t := range p.count {
				floats.AddScaled(c[:p.width], a[t*p.aStep], p.b[t*p.bStride:][:p.width])
			}
			continue
		}
		s := backend.strips[0]
		if p.height-i >= stripHeight {
			s, i = backend.strips[1], i+stripHeight-1
		}
		for j := 0; j < p.width; j += s.width {
			s.add(&c[j], &a[0], &p.b[j], p.cStride, p.aRow, p.aStep, p.bStride, p.count, p.prefetchDistance, backend.mask(min(s.width, p.width-j)))
		}
		p.prefetchDistance = 0
	}
}
