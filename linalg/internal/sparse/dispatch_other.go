//go:build !amd64

package sparse

func (t *tile) multiplyRuns(y, x []float64) { t.multiplyRunsPortable(y, x) }

func (p *panel) addSegments(y, x []float64) { p.addSegmentsPortable(y, x) }
