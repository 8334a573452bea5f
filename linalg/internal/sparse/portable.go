package sparse

import "math"

// multiplyRunsPortable sets the complete slices of y to the products of their runs with x.
func (t *tile) multiplyRunsPortable(y, x []float64) {
	runs := t.runs
	for slice, count := range t.runCounts {
		var sums [sliceRows]float64
		for _, run := range runs[:count] {
			column, valueIndex := unpackRun(run)
			values, elements := t.runValues[valueIndex:][:sliceRows], x[column:][:sliceRows]
			for lane := range sums {
				sums[lane] = math.FMA(values[lane], elements[lane], sums[lane])
			}
		}
		copy(y[slice*sliceRows:], sums[:])
		runs = runs[count:]
	}
}

// addSegmentsPortable adds the product of each segment with x to its row of y.
func (p *panel) addSegmentsPortable(y, x []float64) {
	x, columns, values := x[p.firstColumn:], p.columns, p.values
	for slice, width := range p.widths {
		var sums [sliceRows]float64
		for range width {
			for lane, column := range columns[:sliceRows] {
				sums[lane] = math.FMA(values[lane], x[column], sums[lane])
			}
			columns, values = columns[sliceRows:], values[sliceRows:]
		}
		for lane, row := range p.rows[slice*sliceRows:][:sliceRows] {
			y[row] += sums[lane]
		}
	}
}
