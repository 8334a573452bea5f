package jobs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml/kmeans"
)

// readCenters reads the initial centres for source from a table, a model.json or a directory that contains one.
// If k is not 0, there must be exactly k. Columns are matched by name if both sides have names, else by position.
func readCenters(ctx context.Context, w *executor.Worker, path string, source *dataset.Table, k int) (centers dataset.Block, err error) {
	if _, err := os.Stat(filepath.Join(path, modelFile)); err == nil {
		path = filepath.Join(path, modelFile)
	}
	if filepath.Ext(path) == ".json" {
		centers, err = readModelCenters(path, source)
	} else {
		centers, err = readTableCenters(ctx, path, source)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("--init takes k-means++, first or a file of centres, which is a table or a kmeans model.json: %w", err)
	case centers.Cols != source.Width():
		err = fmt.Errorf("%s: the centres have %d columns, but the input has %d features", path, centers.Cols, source.Width())
	case k != 0 && centers.Rows != k:
		err = fmt.Errorf("%s: --k is %d, but the number of centres is %d", path, k, centers.Rows)
	default:
		err = registerSideInput(ctx, w, path)
	}
	return centers, err
}

func readTableCenters(ctx context.Context, path string, source *dataset.Table) (dataset.Block, error) {
	options, isOwnOutput := findCentersFileOptions(path, source.Columns())
	if !isOwnOutput && source.HasHeader() {
		options.Columns = source.Columns()
		// A first row with exactly the input's names is a header, even if the names are numbers.
		if table, err := dataset.OpenTable(path, dataset.TableOptions{Columns: options.Columns, Header: "yes"}); err == nil && slices.Equal(table.Columns(), options.Columns) {
			options.Header = "yes"
		} else if detected, err := dataset.OpenTable(path, dataset.TableOptions{}); err == nil && !detected.HasHeader() {
			options.Columns = nil
		}
	}
	centers, _, err := dataset.ReadTable(ctx, path, options)
	return centers, err
}

// findCentersFileOptions returns explicit table options if path is a centers.csv that starts with the header
// that kmeans writes for columns. They bypass format detection, which unusual column names could mislead.
func findCentersFileOptions(path string, columns []string) (options dataset.TableOptions, found bool) {
	var header dataset.CSV
	header.Header(columns...)
	if filepath.Base(path) != centersFile {
		return options, false
	}
	file, err := os.Open(path)
	if err != nil {
		return options, false // ReadTable reports the error.
	}
	defer func() { _ = file.Close() }() // The file is read-only.
	prefix := make([]byte, len(header.Bytes()))
	if _, err := io.ReadFull(file, prefix); err != nil || !bytes.Equal(prefix, header.Bytes()) {
		return options, false
	}
	return dataset.TableOptions{
		Delimiter: ",", Decimal: "point", Header: "no", SkipLines: bytes.Count(prefix, []byte("\n")), Columns: makeNumberedNames("", len(columns)),
	}, true
}

func readModelCenters(path string, source *dataset.Table) (dataset.Block, error) {
	file, err := os.Open(path)
	if err != nil {
		return dataset.Block{}, err
	}
	defer func() { _ = file.Close() }() // The file is read-only.
	model, err := kmeans.ReadModel(file)
	if err != nil {
		return dataset.Block{}, fmt.Errorf("%s: %w", path, err)
	}
	modelNames, inputNames := model.Features.Names, source.Columns()
	if len(modelNames) == 0 || !source.HasHeader() || slices.Equal(modelNames, inputNames) {
		return dataset.Block{Rows: len(model.Centers), Cols: model.Features.Width, Data: slices.Concat(model.Centers...)}, nil
	}
	indexByName := make(map[string]int, len(modelNames))
	for i, name := range modelNames {
		indexByName[name] = i
	}
	centers := dataset.Block{Rows: len(model.Centers), Cols: len(inputNames)}
	for _, center := range model.Centers {
		for _, name := range inputNames {
			index, ok := indexByName[name]
			if !ok {
				return centers, fmt.Errorf("%s: the model has no column %q; its columns are %s", path, name, formatList(modelNames, len(modelNames)))
			}
			centers.Data = append(centers.Data, center[index])
		}
	}
	return centers, nil
}
