package linalg

import (
	"context"
	"fmt"
	"io"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// ReadVector reads a table of one column and layout.Len() rows, in any format of dataset.OpenTable, such as Matrix
// Market, npy or CSV.
func ReadVector(ctx context.Context, w *executor.Worker, path string, layout Layout) (v Vector, err error) {
	err = executor.Loading(w, func() error {
		table, err := dataset.OpenTable(path, dataset.TableOptions{})
		if err != nil {
			return err
		}
		blocks, err := executor.Load(ctx, w, table)
		if err != nil {
			return err
		}
		if table.Rows() != layout.Len() || table.Width() != 1 {
			return fmt.Errorf("%s: the table is %d by %d, but the layout needs %d by 1", path, table.Rows(), table.Width(), layout.Len())
		}
		v, err = AssembleVector(ctx, w, layout, blocks, func(block dataset.Block, add func(int, float64)) error {
			if len(block.Skipped) > 0 {
				return fmt.Errorf("%s: the row with index %d has no value", path, block.Skipped[0])
			}
			for i, value := range block.Data {
				add(block.First+i, value)
			}
			return nil
		})
		return err
	})
	return v, err
}

// WriteNpy writes v, in parallel, to the file called name in directory, as an npy matrix of one column.
func (v Vector) WriteNpy(ctx context.Context, w *executor.Worker, directory *executor.OutputFolder, name string) error {
	if err := v.layout.checkInitialized("the vector"); err != nil {
		return err
	}
	return executor.WriteJoined(ctx, w, directory, name, v.blocks, func(t *taskgraph.Task, out io.Writer, block []float64) error {
		var encoded []byte
		if t.Index() == 0 {
			encoded = dataset.AppendNpyHeader(encoded, v.layout.Len(), 1)
		}
		_, err := out.Write(dataset.AppendNpyRows(encoded, dataset.Block{Rows: len(block), Cols: 1, Data: block}))
		return err
	})
}
