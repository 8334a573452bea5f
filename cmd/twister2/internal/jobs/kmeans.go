package jobs

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml/kmeans"
	"github.com/twister2go/twister2/taskgraph"
)

// kmeansFlags are the flags of the kmeans job.
type kmeansFlags struct {
	table   tableFlags
	output  outputFlags
	format  labelFormat
	init    string
	options kmeans.Options
}

const (
	initPlusPlus, initFirst = "k-means++", "first"
	centersFile             = "centers.csv"
)

func kmeansJob() twister2.Job {
	f, flags := new(kmeansFlags), flag.NewFlagSet("kmeans", flag.ContinueOnError)
	f.table.add(flags)
	f.table.addStandardize(flags)
	f.output.add(flags)
	f.format.add(flags, "labels")
	flags.IntVar(&f.options.K, "k", 0, "find `N` clusters")
	flags.StringVar(&f.init, "init", initPlusPlus, "the initialization `METHOD`: k-means++, first (the first k rows), or the path of a table or model.json with the initial centres")
	flags.IntVar(&f.options.Restarts, "restarts", 1, "run `N` k-means++ initializations and keep the lowest inertia")
	flags.Uint64Var(&f.options.Seed, "seed", 0, "the random `SEED`")
	flags.IntVar(&f.options.MaxIterations, "max-iterations", kmeans.DefaultMaxIterations, "run at most `N` iterations")
	flags.Float64Var(&f.options.Tolerance, "tolerance", kmeans.DefaultTolerance,
		"stop when the centres' squared shift is within this `FRACTION` of the mean variance; 0 disables early stopping")
	return twister2.Job{Name: "kmeans", Summary: "cluster the rows of a table with k-means", Flags: flags, Check: f.check, Run: f.run}
}

// initIsPath reports whether --init is a path rather than a method name.
func (f *kmeansFlags) initIsPath() bool { return f.init != initPlusPlus && f.init != initFirst }

func (f *kmeansFlags) check() error {
	if err := cmp.Or(f.table.check(), f.format.check(f.table.options), checkIterations(f.options.MaxIterations)); err != nil {
		return err
	}
	options := f.options
	switch {
	case options.K == 0 && !f.initIsPath():
		return errors.New("--k is missing or 0: specify the number of clusters")
	case options.Restarts < 1:
		return fmt.Errorf("--restarts is %d, but must be at least 1", options.Restarts)
	case options.K == 0:
		options.K = 1 // A placeholder for Check: run takes k from the --init file.
	}
	if f.init != initPlusPlus {
		options.Start = kmeans.FirstRows() // Also represents a file for Check: both are deterministic.
	}
	return options.Check()
}

func (f *kmeansFlags) run(ctx context.Context, w *executor.Worker) error {
	source, err := dataset.OpenTable(f.table.input, f.table.options)
	if err != nil {
		return err
	}
	options := f.options
	options.NoEarlyStop = options.Tolerance == 0
	outputDir, err := f.output.create(ctx, w)
	if err != nil {
		return err
	}
	t, err := f.table.load(ctx, w, source)
	if err != nil {
		return err
	}
	var initialCenters dataset.Block // Read after load, which determines the width of libsvm input.
	if f.initIsPath() {
		if initialCenters, err = readCenters(ctx, w, f.init, source, options.K); err != nil {
			return err
		}
		options.K, options.Start = initialCenters.Rows, kmeans.Given(initialCenters.Dense())
	} else if f.init == initFirst {
		options.Start = kmeans.FirstRows()
	}
	if options.K > t.rows {
		return fmt.Errorf("%s: k is %d, but there are only %d rows to cluster; lower --k", f.table.input, options.K, t.rows)
	}
	t.standard.Apply(initialCenters.Data)

	result, err := kmeans.Fit(ctx, w, t.blocks, options)
	if err != nil {
		return err
	}
	l := labelWriter{format: f.format, baseName: "labels", column: "label", classes: makeNumberedNames("", options.K)}
	report := newKMeansReport(t, result, formatOutput(f.output.path, "the centres and labels", modelFile, centersFile, l.fileNames()[0], clustersFile, curveFile))
	logWarning(w, report.Warning)
	w.SetResult(report)
	if outputDir == nil {
		return nil
	}
	return writeClusters(ctx, w, outputDir, t, result, l)
}

// writeClusters writes the model, the centres, the labels and both plots to outputDir.
func writeClusters(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, t *table, result *kmeans.Result, l labelWriter) error {
	model := result.Model(t.source.Schema(), t.standard)
	if err := executor.WriteFile(ctx, w, outputDir, modelFile, model.Write); err != nil {
		return err
	}
	err := executor.WriteFile(ctx, w, outputDir, centersFile, func(out io.Writer) error {
		var csv dataset.CSV
		csv.Header(t.source.Columns()...)
		csv.Block(dataset.Block{Rows: len(model.Centers), Cols: model.Features.Width, Data: slices.Concat(model.Centers...)})
		_, err := out.Write(csv.Bytes())
		return err
	})
	if err != nil {
		return err
	}
	clusters, err := executor.Map(ctx, w, result.Labels, func(_ *taskgraph.Task, classes []int32) (blockLabels, error) {
		return blockLabels{Classes: classes}, nil
	})
	if err != nil {
		return err
	}
	if err := l.write(ctx, w, outputDir, t, clusters); err != nil {
		return err
	}
	if err := writeClusterPlot(ctx, w, outputDir, t, result.Centers, clusters); err != nil {
		return err
	}
	return writeCurve(ctx, w, outputDir, convergenceCurve{
		title: "kmeans " + formatStopReason(string(result.Stop), result.Iterations), yLabel: "squared shift of the centres", firstIteration: 1, values: result.Moves,
		noiseFloor: 1e-20 * result.Inertia / float64(t.rows),
	})
}
