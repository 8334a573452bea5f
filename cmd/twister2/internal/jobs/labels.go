package jobs

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/dataset/parquet"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// A labelFormat is the --format of a file with one label per input row: csv, npy or parquet.
type labelFormat string

func (f *labelFormat) add(flags *flag.FlagSet, contents string) {
	flags.StringVar((*string)(f), "format", "csv", "write the "+contents+" in this `FORMAT`: csv, npy or parquet")
}

func (f labelFormat) check(table dataset.TableOptions) error {
	switch {
	case f != "csv" && f != "npy" && f != "parquet":
		return fmt.Errorf("--format is %q, but must be csv, npy or parquet", f)
	case f == "npy" && table.ID != "":
		return fmt.Errorf("an npy file cannot store the --id column; use --format parquet, or --exclude %s", table.ID)
	}
	return nil
}

// blockLabels holds a model's predictions for the rows of one block.
type blockLabels struct {
	Classes       []int32   // one index into labelWriter.classes per row
	Probabilities []float64 // row-major, one column per class; nil if the model has none
}

// A labelWriter writes cluster labels or predictions in input order.
type labelWriter struct {
	format        labelFormat
	baseName      string // the file name without its extension
	column        string // the name of the label column, which is last
	classes       dataset.Classes
	labelType     dataset.ColumnType
	probabilities bool // whether to write one probability column per class
}

type labelledBlock = dataset.Pair[dataset.Block, blockLabels]

// fileNames returns the names of the files that write creates.
func (l labelWriter) fileNames() []string {
	if l.format == "npy" && l.probabilities {
		return []string{l.baseName + ".npy", "probabilities.npy"}
	}
	return []string{l.baseName + "." + string(l.format)}
}

// write writes one row per input row of t: its ID if any, the probabilities if any, and its label.
// Skipped input rows get empty values.
func (l labelWriter) write(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, t *table, values dataset.Partitioned[blockLabels]) error {
	parts, name, idColumn := dataset.Zip(t.blocks, values), l.fileNames()[0], t.source.IDColumn()
	var header []string
	if l.probabilities {
		for _, class := range l.classes {
			header = append(header, "probability_"+class)
		}
	}
	if header = append(header, l.column); slices.Contains(header, idColumn) {
		idColumn = "input_" + idColumn
	}
	writeJoined := func(name string, write func(out io.Writer, isFirstPart bool, part labelledBlock) error) error {
		return executor.WriteJoined(ctx, w, outputDir, name, parts, func(task *taskgraph.Task, out io.Writer, part labelledBlock) error {
			return write(out, task.Index() == 0, part)
		})
	}
	switch l.format {
	case "csv":
		if idColumn != "" {
			header = slices.Insert(header, 0, idColumn)
		}
		if err := l.warnAboutFormulas(ctx, w, header, parts); err != nil {
			return err
		}
		return writeJoined(name, func(out io.Writer, isFirstPart bool, part labelledBlock) error {
			return l.writeCSV(out, header, isFirstPart, part)
		})
	case "parquet":
		idType, err := executor.MapReduce(ctx, w, t.blocks, func(_ *taskgraph.Task, block dataset.Block) (dataset.ColumnType, error) {
			return parquet.FindIDType(t.source.IDType(), block), nil
		}, parquet.MergeIDTypes)
		if err != nil {
			return err
		}
		return executor.Writing(w, func() error { // A directory of part files, which readers treat as one table.
			_, err := executor.Map(ctx, w, parts, func(task *taskgraph.Task, part labelledBlock) (int, error) {
				path := filepath.Join(name, executor.PartName(task, ".parquet"))
				return 0, outputDir.Write(w, task, path, func(out io.Writer) error { return l.writeParquet(out, idColumn, idType, header, part) })
			})
			return err
		})
	}
	npy := dataset.NpyLabels{Classes: l.classes, Type: l.labelType, Gaps: t.skipped > 0}
	err := writeJoined(name, func(out io.Writer, isFirstPart bool, part labelledBlock) error {
		var encoded []byte
		if isFirstPart {
			encoded = npy.AppendHeader(nil, t.source.Rows())
		}
		_, err := out.Write(npy.AppendRows(encoded, part.First, part.Second.Classes))
		return err
	})
	if err != nil || !l.probabilities {
		return err
	}
	return writeJoined(l.fileNames()[1], func(out io.Writer, isFirstPart bool, part labelledBlock) error {
		var encoded []byte
		if isFirstPart {
			encoded = dataset.AppendNpyHeader(nil, t.source.Rows(), len(l.classes))
		}
		block := part.First
		_, err := out.Write(dataset.AppendNpyRows(encoded, dataset.Block{
			First: block.First, Rows: block.Rows, Skipped: block.Skipped, Cols: len(l.classes), Data: part.Second.Probabilities,
		}))
		return err
	})
}

// warnAboutFormulas logs one warning if the CSV writer will escape any cell as a spreadsheet formula.
func (l labelWriter) warnAboutFormulas(ctx context.Context, w *executor.Worker, header []string, parts dataset.Partitioned[labelledBlock]) error {
	findFormula := func(texts []string) string {
		if i := slices.IndexFunc(texts, dataset.IsFormula); i >= 0 {
			return texts[i]
		}
		return ""
	}
	hasFormulaClass := findFormula(l.classes) != ""
	example, err := executor.MapReduce(ctx, w, parts, func(_ *taskgraph.Task, part labelledBlock) (string, error) {
		for i := 0; hasFormulaClass && i < len(part.Second.Classes); i++ {
			if class := l.classes[part.Second.Classes[i]]; dataset.IsFormula(class) {
				return class, nil
			}
		}
		return findFormula(part.First.IDs), nil
	}, func(a, b string) string { return cmp.Or(a, b) })
	if example = cmp.Or(example, findFormula(header)); example != "" {
		logWarning(w, fmt.Sprintf("in %s, text such as %.60q is prefixed with an apostrophe so that spreadsheets do not evaluate it; --format parquet preserves it unchanged",
			l.fileNames()[0], example))

	}
	return err
}

func (l labelWriter) writeCSV(out io.Writer, header []string, isFirstPart bool, part labelledBlock) error {
	var csv dataset.CSV
	if isFirstPart {
		csv.Header(header...)
	}
	block, probabilityCount := part.First, 0
	if l.probabilities {
		probabilityCount = len(l.classes)
	}
	for inputRow, row := range block.InputRows() {
		if block.IDs != nil {
			csv.Text(block.IDs[inputRow])
		}
		if row < 0 {
			for range probabilityCount + 1 {
				csv.Text("")
			}
		} else {
			for _, probability := range part.Second.Probabilities[row*probabilityCount:][:probabilityCount] {
				csv.Float(probability)
			}
			csv.Text(l.classes[part.Second.Classes[row]])
		}
		if err := csv.EndRowTo(out); err != nil {
			return err
		}
	}
	_, err := out.Write(csv.Bytes())
	return err
}

// writeParquet writes one part file. header names the probability columns and then the label column.
func (l labelWriter) writeParquet(out io.Writer, idColumn string, idType dataset.ColumnType, header []string, part labelledBlock) error {
	var columns []parquet.Column
	if idColumn != "" {
		columns = append(columns, parquet.TypedIDs(idColumn, idType, part.First))
	}
	for k, name := range header[:len(header)-1] {
		columns = append(columns, parquet.Floats(name, func(row int) float64 { return part.Second.Probabilities[row*len(l.classes)+k] }))
	}
	return parquet.Write(out, part.First, append(columns, parquet.TypedLabels(l.column, l.labelType, l.classes, part.Second.Classes))...)
}

// makeNumberedNames returns the n names prefix+"0", prefix+"1", and so on.
func makeNumberedNames(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}
