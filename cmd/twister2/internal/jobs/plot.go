package jobs

import (
	"context"
	"image/color"
	"image/png"
	"io"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/twister2go/twister2/executor"
)

const curveFile = "convergence.png"

// A convergenceCurve is a per-iteration metric that tends to 0.
type convergenceCurve struct {
	title, yLabel  string
	firstIteration int // the iteration of values[0]
	values         []float64
	noiseFloor     float64 // values up to this are rounding error, and are treated as 0
}

// points returns the points to plot, and whether Y is log10 of the value. A logarithmic curve omits
// zeros, so the scale is linear if too few nonzero values remain to show a slope.
func (c convergenceCurve) points() (points plotter.XYs, logarithmic bool) {
	const minLogPoints = 3
	var linearPoints plotter.XYs
	for i, value := range c.values {
		switch x := float64(c.firstIteration + i); {
		case value <= c.noiseFloor:
			linearPoints = append(linearPoints, plotter.XY{X: x})
		case value <= math.MaxFloat64:
			linearPoints, points = append(linearPoints, plotter.XY{X: x, Y: value}), append(points, plotter.XY{X: x, Y: math.Log10(value)})
		}
	}
	if len(points) < minLogPoints {
		return linearPoints, false
	}
	return points, true
}

func writeCurve(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, c convergenceCurve) error {
	return writePlot(ctx, w, outputDir, curveFile, func(p *plot.Plot) error {
		const maxMarkers = 60 // Longer curves are drawn without markers.
		points, logarithmic := c.points()
		line, markers, err := plotter.NewLinePoints(points)
		if err != nil {
			return err
		}
		line.Color, line.Width, markers.Color, markers.Shape = plotutil.DarkColors[2], 1.5, plotutil.DarkColors[2], draw.CircleGlyph{}
		if p.Add(line); len(points) <= maxMarkers {
			p.Add(markers)
		}
		p.Title.Text, p.X.Label.Text, p.Y.Label.Text = c.title, "iteration", c.yLabel
		p.X.Min, p.X.Max = 0, float64(max(c.firstIteration+len(c.values)-1, 2))
		padAxis(&p.X)
		p.X.Tick.Marker = roundTicks("", 1)
		if logarithmic {
			p.Y.Min, p.Y.Max = math.Floor(p.Y.Min), math.Floor(p.Y.Max)+1
			padAxis(&p.Y)
			p.Y.Tick.Marker = roundTicks("1e", 1)
			return nil
		}
		if p.Y.Min = 0; p.Y.Max <= 0 {
			p.Y.Max = 1
		}
		p.Y.Max = min(p.Y.Max, math.MaxFloat64/4) // Keeps padAxis from overflowing.
		padAxis(&p.Y)
		return nil
	})
}

// roundTicks returns a ticker that places up to about ten ticks at round numbers at least minStep apart, with
// labels that start with prefix. gonum's default ticker panics on a range that is tiny relative to its magnitude.
func roundTicks(prefix string, minStep float64) plot.TickerFunc {
	return func(low, high float64) (ticks []plot.Tick) {
		step := max(math.Pow(10, math.Floor(math.Log10(high-low))-1), minStep)
		for i := 0; high-low > 10*step; i++ {
			step *= [...]float64{2, 2.5, 2}[i%3]
		}
		for n := math.Ceil(low / step); n*step <= high; n++ {
			ticks = append(ticks, plot.Tick{Value: n * step, Label: prefix + strconv.FormatFloat(n*step+0, 'g', 12, 64)})
		}
		return ticks
	}
}

// padAxis widens axis by a margin that is large enough to survive rounding, and sets its ticker.
func padAxis(axis *plot.Axis) {
	if axis.Min > axis.Max {
		axis.Min, axis.Max = 0, 0
	}
	margin := max(0.03*(axis.Max-axis.Min), 1e-9*math.Abs(axis.Max))
	if margin < 1e-290 {
		margin = 1
	}
	axis.Min, axis.Max, axis.Tick.Marker = axis.Min-margin, axis.Max+margin, roundTicks("", 0)
}

// writePlot renders the plot that compose populates to a PNG file, on worker 0.
func writePlot(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, name string, compose func(*plot.Plot) error) error {
	return executor.WriteFile(ctx, w, outputDir, name, func(out io.Writer) error {
		const width, height, margin = 7.5 * vg.Inch, 5 * vg.Inch, vg.Inch / 8
		p, grid := plot.New(), plotter.NewGrid()
		grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 228}, color.Gray{Y: 228}
		p.Add(grid)
		if err := compose(p); err != nil {
			return err
		}
		canvas := vgimg.New(width, height)
		p.Draw(draw.Crop(draw.New(canvas), margin, -margin, margin, -margin))
		return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(out, canvas.Image())
	})
}
