package jobs

import (
	"context"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
)

// registerSideInput adds files that every worker reads directly to the run's inputs. All workers must then
// see identical files, a changed file prevents a resume, and --overwrite does not delete them.
func registerSideInput(ctx context.Context, w *executor.Worker, pattern string) error {
	files, err := dataset.Files(pattern)
	if err == nil {
		_, err = executor.Split(ctx, w, sideInput(files))
	}
	return err
}

// A sideInput is a dataset.Source with files but no partitions.
type sideInput []dataset.File

func (s sideInput) Files() []dataset.File                          { return s }
func (sideInput) Pieces() int                                      { return 0 }
func (sideInput) Survey(context.Context, int) ([]byte, error)      { return nil, nil }
func (sideInput) Split([][]byte) (int, error)                      { return 0, nil }
func (sideInput) Read(context.Context, int) (dataset.Block, error) { return dataset.Block{}, nil }
