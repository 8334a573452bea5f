package jobs

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml/linear"
)

// linearFlags are the flags of the logreg and svm jobs.
type linearFlags struct {
	table   tableFlags
	output  outputFlags
	options linear.Options
}

func logregJob() twister2.Job {
	return linearJob(linear.LogReg, "train a logistic regression classifier on a labelled table")
}

func svmJob() twister2.Job {
	return linearJob(linear.SVM, "train a linear support vector machine on a labelled table")
}

func linearJob(kind linear.Kind, summary string) twister2.Job {
	f, flags := &linearFlags{options: linear.Options{Kind: kind}}, flag.NewFlagSet(string(kind), flag.ContinueOnError)
	f.table.add(flags)
	f.table.addStandardize(flags)
	f.output.add(flags)
	flags.StringVar(&f.table.options.Label, "label", "", "read the class labels from `COLUMN|FILE`; not needed for libsvm input")
	flags.BoolVar(&f.options.CategoricalLabel, "categorical-label", false, "treat the label as classes even if its numbers look continuous")
	flags.Float64Var(&f.options.C, "c", linear.DefaultC, "the `WEIGHT` of the loss relative to the L2 penalty; smaller values give stronger regularization")
	flags.BoolVar(&f.options.NoIntercept, "no-intercept", false, "do not fit an intercept")
	flags.IntVar(&f.options.MaxIterations, "max-iterations", linear.DefaultMaxIterations, "run at most `N` iterations")
	flags.Float64Var(&f.options.Tolerance, "tolerance", linear.DefaultTolerance,
		"stop when the objective is within this `FRACTION` of its minimum; 0 disables early stopping")
	return twister2.Job{Name: string(kind), Summary: summary, Flags: flags, Check: f.check, Run: f.run}
}

func (f *linearFlags) check() error {
	if f.options.C == 0 {
		return errors.New("--c is 0, but must be positive")
	}
	return cmp.Or(f.table.check(), checkIterations(f.options.MaxIterations), f.options.Check())
}

func (f *linearFlags) run(ctx context.Context, w *executor.Worker) error {
	tableOptions := f.table.options
	tableOptions.Sparse = !f.table.standardize // Centring makes sparse data dense.
	source, err := dataset.OpenTable(f.table.input, tableOptions)
	switch {
	case tableOptions.Label == "" && err != nil:
		return fmt.Errorf("%w; --label is missing too: specify the column or file with the class labels", err)
	case err != nil:
		return err
	case !source.HasLabels():
		return errors.New("--label is missing: specify the column or file with the class labels")
	}
	outputDir, err := f.output.create(ctx, w)
	if err != nil {
		return err
	}
	t, err := f.table.load(ctx, w, source)
	if err != nil {
		return err
	}
	options := f.options
	options.NoEarlyStop = options.Tolerance == 0
	result, err := linear.Fit(ctx, w, t.blocks, options)
	if errors.Is(err, linear.ErrContinuousLabel) {
		return fmt.Errorf("%s: %w; check --label, and add --categorical-label only if each value is a class", f.table.input, err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.table.input, err)
	}
	report := newLinearReport(t, result, options, f.output.path)
	logWarning(w, report.Warning)
	if w.SetResult(report); outputDir == nil {
		return nil
	}
	if err := executor.WriteFile(ctx, w, outputDir, modelFile, result.Model(source.Schema(), t.standard).Write); err != nil {
		return err
	}
	// Plot the relative gap to the final objective, which is independent of the objective's scale.
	gaps := make([]float64, result.Iterations)
	for i := range gaps {
		gaps[i] = result.Objectives[i]/result.Objective - 1
	}
	return writeCurve(ctx, w, outputDir, convergenceCurve{
		title:  fmt.Sprintf("%s %s", options.Kind, formatStopReason(string(result.Stop), result.Iterations)),
		yLabel: fmt.Sprintf("relative gap to the final objective, %.8g", result.Objective),
		values: gaps,
	})
}
