package sparse

import "github.com/twister2go/twister2/internal/kernel"

// multiplyRuns is multiplyRunsPortable for a tile with at least one run.
func (t *tile) multiplyRuns(y, x []float64) {
	switch kernel.Active() {
	case kernel.AVX512:
		multiplyRunsAVX512(&y[0], &x[0], &t.runValues[0], &t.runs[0], &t.runCounts[0], len(t.runCounts))
	case kernel.AVX2:
		multiplyRunsAVX2(&y[0], &x[0], &t.runValues[0], &t.runs[0], &t.runCounts[0], len(t.runCounts))
	default:
		t.multiplyRunsPortable(y, x)
	}
}

// addSegments is addSegmentsPortable. Scalar loads bound its speed, so it has no AVX-512 form.
func (p *panel) addSegments(y, x []float64) {
	if kernel.Active() == kernel.Portable {
		p.addSegmentsPortable(y, x)
		return
	}
	addSegmentsAVX2(&y[0], &x[p.firstColumn], &p.values[0], &p.columns[0], &p.rows[0], &p.widths[0], len(p.widths))
}
