package grid

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// Load reads an npy file, in which each task reads only its own block. layout.Shape must be the file's shape or nil.
// The file may have any memory and byte order, and its values are converted as by dataset.OpenArray. The grid has
// boundary cells of 0, and current halos.
func Load[T dataset.ArrayElement](ctx context.Context, w *executor.Worker, path string, layout Layout) (Grid[T], error) {
	array, err := dataset.OpenArray[T](path)
	if err != nil {
		return Grid[T]{}, err
	}
	source := &arraySource{file: array.File(), readBlock: func(ctx context.Context, b *block) error {
		n := b.layout.dimensionCount
		return array.Read(ctx, viewWords[T](b.words)[b.offset(b.owned.Low):], b.owned.Low[:n], b.owned.High[:n], b.strides[:n])
	}}
	state, err := source.load(ctx, w, array.Shape(), layout, reflect.TypeFor[T]())
	return Grid[T]{state}, err
}

// An arraySource is a dataset.Source of the blocks of one file.
type arraySource struct {
	file      dataset.File
	readBlock func(ctx context.Context, b *block) error
	layout    decomposition
	cellSize  int
}

func (s *arraySource) load(ctx context.Context, w *executor.Worker, shape []int, layout Layout, cellType reflect.Type) (state *gridState, err error) {
	if layout.Shape != nil && !slices.Equal(layout.Shape, shape) {
		return nil, fmt.Errorf("%s: the array has shape %v, but the layout has shape %v", s.file.Path, shape, layout.Shape)
	}
	layout.Shape = shape
	if s.layout, s.cellSize, err = resolveArguments(layout, cellType); err != nil {
		return nil, fmt.Errorf("%s: %w", s.file.Path, err)
	}
	err = executor.Loading(w, func() error {
		blocks, err := executor.Load[block](ctx, w, s)
		if err == nil {
			state, err = assembleGrid(ctx, w, s.layout, s.cellSize, blocks)
		}
		return err
	})
	return state, err
}

func (s *arraySource) Files() []dataset.File { return []dataset.File{s.file} }

func (s *arraySource) Pieces() int { return 0 }

func (s *arraySource) Survey(context.Context, int) ([]byte, error) { return nil, nil }

func (s *arraySource) Split([][]byte) (int, error) { return s.layout.blockCount(), nil }

func (s *arraySource) Read(ctx context.Context, rank int) (block, error) {
	b := newBlock(s.layout, rank, s.cellSize)
	err := s.readBlock(ctx, &b)
	return b, err
}

// Save writes the cells of g to the npy file name in directory, in row-major order. The blocks are encoded in parallel,
// and one task writes the file. Unless only the first axis has several blocks, Save needs memory for a copy of g.
func Save[T dataset.ArrayElement](ctx context.Context, w *executor.Worker, directory *executor.OutputFolder, name string, g Grid[T]) error {
	header := dataset.AppendArrayHeader[T](nil, g.Layout().Shape)
	return g.state.save(ctx, w, directory, name, header, func(dst []byte, b *block, start, end int) []byte {
		return dataset.AppendArrayValues(dst, viewWords[T](b.words)[start:end])
	})
}

// maxEncodedCellCount bounds the buffer in which a task of Save encodes cells.
const maxEncodedCellCount = 8 << 10

// save calls appendCells to encode the cells with the offsets [start, end).
func (g *gridState) save(ctx context.Context, w *executor.Worker, directory *executor.OutputFolder, name string, header []byte,
	appendCells func(dst []byte, b *block, start, end int) []byte) error {
	return executor.Writing(w, func() error {
		slabs, err := g.toSlabs(ctx, w)
		if err != nil {
			return err
		}
		return executor.WriteJoined(ctx, w, directory, name, slabs.blocks, func(t *taskgraph.Task, out io.Writer, b block) error {
			var buffer []byte
			if t.Index() == 0 {
				buffer = append(buffer, header...)
			}
			for p := range b.owned.rows(b.layout.lastAxis()) {
				for start, end := b.offset(p), b.offset(p)+b.rowLength(); start < end; start += maxEncodedCellCount {
					buffer = appendCells(buffer, &b, start, min(start+maxEncodedCellCount, end))
					if _, err := out.Write(buffer); err != nil {
						return err
					}
					buffer = buffer[:0]
				}
			}
			return nil
		})
	})
}

// toSlabs returns g, or a copy of it, whose blocks follow each other in row-major order.
func (g *gridState) toSlabs(ctx context.Context, w *executor.Worker) (*gridState, error) {
	if g == nil {
		return nil, errZeroGrid
	}
	if g.layout.blocks[0] == g.layout.blockCount() {
		return g, nil
	}
	blocks := Index{min(g.layout.blockCount(), g.layout.shape[0]), 1, 1}
	return g.redistribute(ctx, w, Layout{Blocks: blocks[:g.layout.dimensionCount]})
}
