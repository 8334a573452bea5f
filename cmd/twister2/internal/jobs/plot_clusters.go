package jobs

import (
	"context"
	"fmt"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

const (
	clustersFile = "clusters.png"
	// The plot samples at most maxPlotRows rows, and fewer if they would exceed maxPlotValues values.
	maxPlotRows, maxPlotValues = 1500, 1 << 18
	// maxLabelledCenters is the largest k for which centres are labelled with their index.
	maxLabelledCenters = 30
)

// A rowSample holds sampled rows in row-major order, and the cluster of each.
type rowSample struct {
	Values []float64
	Labels []int32
}

// writeClusterPlot plots a sample of the rows, coloured by cluster, on the sample's first two principal components.
func writeClusterPlot(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, t *table, centers *mat.Dense, clusters dataset.Partitioned[blockLabels]) error {
	k, columns := centers.Dims()
	sampleSize := min(max(maxPlotValues/columns, 16), maxPlotRows)
	sample, err := executor.MapReduce(ctx, w, dataset.Zip(t.blocks, clusters),
		func(task *taskgraph.Task, part labelledBlock) (s rowSample, err error) {
			block, rng := part.First, rand.New(rand.NewPCG(uint64(task.Index()), 0))
			first, end := task.Span(sampleSize)
			n := min(end-first, block.Rows)
			for i := range n { // Stratified sampling: one row from each of n equal ranges.
				from, to := i*block.Rows/n, (i+1)*block.Rows/n
				row := from + rng.IntN(to-from)
				s.Values, s.Labels = append(s.Values, block.Row(row)...), append(s.Labels, part.Second.Classes[row])
			}
			return s, nil
		}, func(a, b rowSample) rowSample {
			return rowSample{append(a.Values, b.Values...), append(a.Labels, b.Labels...)}
		})
	if err != nil {
		return err
	}
	return writePlot(ctx, w, outputDir, clustersFile, func(p *plot.Plot) error {
		projected := newProjection(sample.Values, t.source.Columns())
		scatter, err := plotter.NewScatter(projected.project(sample.Values))
		if err != nil {
			return err
		}
		scatter.GlyphStyleFunc = func(i int) draw.GlyphStyle {
			return draw.GlyphStyle{Color: clusterColor(sample.Labels[i]), Radius: 2, Shape: draw.CircleGlyph{}}
		}
		p.Add(scatter)
		p.Title.Text = fmt.Sprintf("%s, with %s of %s rows", english.Plural(k, "cluster", ""), formatCount(len(sample.Labels)), formatCount(t.rows))
		if t.standard != nil {
			p.Title.Text += ", standardized"
		}
		if k <= maxLabelledCenters {
			centerLabels, err := plotter.NewLabels(plotter.XYLabels{XYs: projected.project(centers.RawMatrix().Data), Labels: makeNumberedNames("", k)})
			if err != nil {
				return err
			}
			for i := range centerLabels.TextStyle {
				style := &centerLabels.TextStyle[i]
				style.XAlign, style.YAlign, style.Font.Size = draw.XCenter, draw.YCenter, 16
			}
			p.Add(centerLabels)
		}
		p.X.Label.Text, p.Y.Label.Text = projected.names[0], projected.names[1]
		padAxis(&p.X)
		padAxis(&p.Y)
		return nil
	})
}

// clusterColor steps the hue by the golden ratio, so that nearby labels get distinct colours.
func clusterColor(label int32) color.Color {
	_, hue := math.Modf(0.58 + math.Phi*float64(label))
	return palette.HSVA{H: hue, S: 0.65, V: 0.85 - 0.15*float64(label/5%3), A: 1}
}

// A projection maps rows onto two axes.
type projection struct {
	origin []float64
	axes   [2][]float64
	names  [2]string
}

// newProjection returns the first two principal components of the row-major matrix values, whose columns
// are called names. With one or two columns, the axes are the columns themselves.
func newProjection(values []float64, names []string) projection {
	columns := len(names)
	p := projection{origin: make([]float64, columns), axes: [2][]float64{make([]float64, columns), make([]float64, columns)}}
	if columns <= len(p.axes) || len(values) == 0 {
		for j, name := range names[:min(columns, len(p.axes))] {
			p.axes[j][j], p.names[j] = 1, name
		}
		return p
	}
	x := mat.NewDense(len(values)/columns, columns, slices.Clone(values))
	centred := x.RawMatrix().Data
	for row := range slices.Chunk(centred, columns) {
		floats.AddScaled(p.origin, float64(columns)/float64(len(values)), row)
	}
	for row := range slices.Chunk(centred, columns) {
		floats.Sub(row, p.origin)
	}
	// Power iteration with deflation costs a few passes over the sample; a full SVD of a wide one would take seconds.
	const iterationCount = 40
	totalNorm, rng := floats.Norm(centred, 2), rand.New(rand.NewPCG(0, 0))
	for i, values := range p.axes {
		for j := range values {
			values[j] = rng.NormFloat64()
		}
		var scores mat.VecDense
		axis, normRatio := mat.NewVecDense(columns, values), 0.0
		for range iterationCount {
			scores.MulVec(x, axis)
			if normRatio = scores.Norm(2) / totalNorm; !(normRatio > 1e-9) {
				axis.Zero()
				normRatio = 0
				break
			}
			scores.ScaleVec(1/(normRatio*totalNorm), &scores)
			axis.MulVec(x.T(), &scores)
			axis.ScaleVec(1/axis.Norm(2), axis)
		}
		scores.MulVec(x, axis)
		x.RankOne(x, -1, &scores, axis)
		p.names[i] = fmt.Sprintf("%s principal component (%.0f%% of the variance)", [...]string{"first", "second"}[i], 100*normRatio*normRatio)
	}
	return p
}

// project returns the coordinates of each row of the row-major matrix values.
func (p projection) project(values []float64) (points plotter.XYs) {
	centred := make([]float64, len(p.origin))
	for row := range slices.Chunk(values, len(p.origin)) {
		floats.SubTo(centred, row, p.origin)
		points = append(points, plotter.XY{X: floats.Dot(centred, p.axes[0]), Y: floats.Dot(centred, p.axes[1])})
	}
	return points
}
