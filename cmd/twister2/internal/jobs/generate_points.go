package jobs

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

const (
	maxGeneratedValues = 1e12 // rows times columns
	maxCenterValues    = 1e8  // clusters times columns, which every worker holds
	maxSpread          = 1e100
	// batchValues is the approximate number of values encoded per write.
	batchValues = 1 << 13
)

// A pointsGenerator writes rows that are a randomly chosen centre plus standard Gaussian noise.
// Its exported fields are the job's result.
type pointsGenerator struct {
	Rows     int `json:"rows"`
	Columns  int `json:"columns"`
	Clusters int `json:"clusters"`

	spread float64 // the standard deviation of the centres
	format string
	// labelled appends a column with the index of the row's centre.
	labelled bool
}

func newPointsGenerator(flags *flag.FlagSet) *pointsGenerator {
	g := new(pointsGenerator)
	flags.IntVar(&g.Rows, "rows", 1000, "write `N` rows")
	flags.IntVar(&g.Columns, "columns", 2, "write `N` columns")
	flags.IntVar(&g.Clusters, "clusters", 3, "draw the rows around `N` centres")
	flags.Float64Var(&g.spread, "spread", 10, "the standard `DEVIATION` of the centres; that of a cluster is 1")
	flags.StringVar(&g.format, "format", "csv", "the file's `FORMAT`: csv or npy")
	return g
}

func (*pointsGenerator) flagNames() []string {
	return []string{"rows", "columns", "clusters", "spread", "format"}
}

func (g *pointsGenerator) check() error {
	switch columns := float64(g.Columns); {
	case min(g.Rows, g.Columns, g.Clusters) < 1:
		return fmt.Errorf("--rows, --columns and --clusters are %d, %d and %d, but each must be at least 1", g.Rows, g.Columns, g.Clusters)
	case float64(g.Rows)*columns > maxGeneratedValues:
		return fmt.Errorf("--rows times --columns must not exceed %g", maxGeneratedValues)
	case float64(g.Clusters)*columns > maxCenterValues:
		return fmt.Errorf("--clusters times --columns must not exceed %g", maxCenterValues)
	case !(g.spread >= 0 && g.spread <= maxSpread):
		return fmt.Errorf("--spread is %v, but must be from 0 to %g", g.spread, maxSpread)
	case g.format != "csv" && g.format != "npy":
		return fmt.Errorf("--format is %q, but must be csv or npy", g.format)
	}
	return nil
}

func (g *pointsGenerator) write(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, seed uint64) error {
	centers := dataset.Block{Rows: g.Clusters, Cols: g.Columns, Data: make([]float64, g.Clusters*g.Columns)}
	rng := rand.New(rand.NewPCG(seed, 0))
	for i := range centers.Data {
		centers.Data[i] = g.spread * rng.NormFloat64()
	}
	partitioning := dataset.PartitionRows(g.Rows, g.Columns)
	rowCounts, err := executor.Make(ctx, w, partitioning.Count, func(t *taskgraph.Task) (int, error) {
		first, end := partitioning.Range(t.Index())
		return end - first, nil
	})
	if err != nil {
		return err
	}
	name := "points." + g.format
	if g.labelled {
		name = "labelled." + g.format
	}
	w.SetResult(pointsReport{*g, filepath.Join(outputDir.Path(), name)})
	return executor.WriteJoined(ctx, w, outputDir, name, rowCounts, func(t *taskgraph.Task, out io.Writer, rowCount int) error {
		if t.Index() == 0 {
			if _, err := out.Write(g.header()); err != nil {
				return err
			}
		}
		return g.writeRows(out, rowCount, centers, rand.New(rand.NewPCG(seed, 1+uint64(t.Index()))))
	})
}

func (g *pointsGenerator) header() []byte {
	names := makeNumberedNames("x", g.Columns)
	if g.labelled {
		names = append(names, "label")
	}
	if g.format == "npy" {
		return dataset.AppendNpyHeader(nil, g.Rows, len(names))
	}
	var csv dataset.CSV
	csv.Header(names...)
	return csv.Bytes()
}

// writeRows encodes rowCount random rows to out, without a header.
func (g *pointsGenerator) writeRows(out io.Writer, rowCount int, centers dataset.Block, rng *rand.Rand) error {
	var csv dataset.CSV
	var encoded []byte
	for batch := (dataset.Block{}); rowCount > 0; rowCount -= batch.Rows {
		batch.Rows, batch.Data = min(rowCount, 1+batchValues/g.Columns), batch.Data[:0]
		for range batch.Rows {
			chosen := rng.IntN(centers.Rows)
			for _, center := range centers.Row(chosen) {
				batch.Data = append(batch.Data, center+rng.NormFloat64())
			}
			if g.labelled {
				batch.Data = append(batch.Data, float64(chosen))
			}
		}
		batch.Cols = len(batch.Data) / batch.Rows
		if g.format == "npy" {
			encoded = dataset.AppendNpyRows(encoded[:0], batch)
		} else {
			csv.Reset()
			csv.Block(batch)
			encoded = csv.Bytes()
		}
		if _, err := out.Write(encoded); err != nil {
			return err
		}
	}
	return nil
}

type pointsReport struct {
	pointsGenerator
	path string
}

func (r pointsReport) String() string {
	return fmt.Sprintf("Wrote %s rows of %s columns, around %s centres, to %s", formatCount(r.Rows), formatCount(r.Columns), formatCount(r.Clusters), r.path)
}
