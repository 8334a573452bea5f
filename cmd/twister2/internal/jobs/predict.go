package jobs

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml"
	"github.com/twister2go/twister2/ml/kmeans"
	"github.com/twister2go/twister2/ml/linear"
	"github.com/twister2go/twister2/taskgraph"
)

// modelFile is the name of the model in a training job's output directory.
const modelFile = "model.json"

// predictFlags are the flags of the predict job.
type predictFlags struct {
	table  tableFlags
	output outputFlags
	format labelFormat
	model  string
}

func predictJob() twister2.Job {
	f, flags := new(predictFlags), flag.NewFlagSet("predict", flag.ContinueOnError)
	f.table.add(flags)
	f.output.add(flags)
	f.format.add(flags, "predictions")
	flags.StringVar(&f.model, "model", "", "use the model in `FILE`, or in the output directory of kmeans, logreg or svm")
	return twister2.Job{Name: "predict", Summary: "apply a saved kmeans, logreg or svm model to the rows of a table", Flags: flags, Check: f.check, Run: f.run}
}

func (f *predictFlags) check() error {
	if f.model == "" {
		return errors.New("--model is missing: specify a model.json written by kmeans, logreg or svm")
	}
	return cmp.Or(f.table.check(), f.format.check(f.table.options))
}

// A predictor adapts a k-means or linear model to one prediction function and its output columns.
type predictor struct {
	kind     string
	features dataset.Schema
	sparse   bool // whether predict accepts sparse blocks
	labelWriter
	predict func(dataset.Block) (blockLabels, error)
}

// readPredictor reads the model at path, or in the directory path, and registers it as an input of the run.
func readPredictor(ctx context.Context, w *executor.Worker, path string) (*predictor, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, modelFile)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--model: %w", err)
	}
	defer func() { _ = file.Close() }() // The file is read-only.
	model, err := ml.ReadModel(file)
	p := &predictor{baseName: "predictions", column: "prediction"}
	switch model := model.(type) {
	case *kmeans.Model:
		p.useKMeans(model)
	case *linear.Model:
		err = p.useLinear(model)
	}
	if err != nil {
		return nil, fmt.Errorf("--model %s: %w", path, err)
	}
	return p, registerSideInput(ctx, w, path)
}

func (p *predictor) useKMeans(model *kmeans.Model) {
	p.kind = kmeans.Kind
	p.features, p.classes = model.Features, makeNumberedNames("", len(model.Centers))
	p.predict = func(block dataset.Block) (l blockLabels, err error) {
		l.Classes, err = model.Predict(block.Dense())
		return l, err
	}
}

func (p *predictor) useLinear(model *linear.Model) error {
	p.kind = string(model.Kind)
	classifier, err := model.Classifier()
	p.features, p.sparse, p.classes, p.probabilities = model.Features, true, model.Classes, model.Kind == linear.LogReg
	p.labelType = model.LabelType
	p.predict = func(block dataset.Block) (l blockLabels, err error) {
		if p.probabilities {
			l.Classes, l.Probabilities, err = classifier.Estimate(block)
		} else {
			l.Classes, err = classifier.Classify(block)
		}
		return l, err
	}
	return err
}

func (f *predictFlags) run(ctx context.Context, w *executor.Worker) error {
	p, err := readPredictor(ctx, w, f.model)
	if err != nil {
		return err
	}
	tableOptions := f.table.options
	tableOptions.Model, tableOptions.Sparse = &p.features, p.sparse
	source, err := dataset.OpenTable(f.table.input, tableOptions)
	if err != nil {
		return err
	}
	outputDir, err := f.output.create(ctx, w)
	if err != nil {
		return err
	}
	t, err := f.table.load(ctx, w, source)
	if err != nil {
		return err
	}
	predictions, err := executor.Map(ctx, w, t.blocks, func(_ *taskgraph.Task, block dataset.Block) (blockLabels, error) { return p.predict(block) })
	if err != nil {
		return err
	}
	sizes, err := executor.MapReduce(ctx, w, predictions, func(_ *taskgraph.Task, part blockLabels) ([]int, error) {
		sizes := make([]int, len(p.classes))
		for _, class := range part.Classes {
			sizes[class]++
		}
		return sizes, nil
	}, func(a, b []int) []int { taskgraph.Sum(a, b); return a })
	if err != nil {
		return err
	}
	p.format = f.format
	if w.SetResult(predictReport{t.report(), p.kind, p.classes, sizes, formatOutput(f.output.path, "the predictions", p.fileNames()...)}); outputDir == nil {
		return nil
	}
	return p.write(ctx, w, outputDir, t, predictions)
}

// A predictReport is the result of the predict job.
type predictReport struct {
	tableReport
	Model   string   `json:"model"`
	Classes []string `json:"classes"`
	Sizes   []int    `json:"sizes"`

	output string
}

func (r predictReport) String() string {
	sizes := make([]string, min(len(r.Sizes), maxListedItems))
	for i := range sizes {
		sizes[i] = fmt.Sprintf("%s as %s", formatCount(r.Sizes[i]), r.Classes[i])
	}
	return fmt.Sprintf("%v\nModel:    %s\nLabelled: %s\n%s", r.tableReport, r.Model, formatList(sizes, len(r.Sizes)), r.output)
}
