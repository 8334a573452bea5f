package grid

import (
	"context"
	"errors"
	"reflect"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// A Grid is a distributed array of one to three dimensions. T is a number, a bool, or an array or struct of them.
//
// Copies of a Grid refer to the same cells. It may be part of a Loop's state, and must be if it outlives an iteration
// that changes it, unless it is used as Scratch. Only the job's own goroutine may pass it to functions that take a
// Worker. The zero value is not a valid argument.
type Grid[T any] struct{ state *gridState }

// A gridState is a Grid without its type parameter.
type gridState struct {
	layout   decomposition
	cellSize int
	blocks   dataset.Partitioned[block]
	cache    transient[gridCache]
}

var errZeroGrid = errors.New("grid: the Grid is a zero value; get one from New or Load")

// New returns the grid whose cell p is initial(p), or zero if initial is nil. It has boundary cells of 0, and current
// halos. initial is called concurrently, on any worker and several times for some cells, so it must depend only on p.
func New[T any](ctx context.Context, w *executor.Worker, layout Layout, initial func(p Index) T) (Grid[T], error) {
	state, err := newGrid(ctx, w, layout, reflect.TypeFor[T](), func(b *block) {
		if initial != nil {
			(*Block[T])(b).Fill(initial)
		}
	})
	return Grid[T]{state}, err
}

func newGrid(ctx context.Context, w *executor.Worker, layout Layout, cellType reflect.Type, initialize func(*block)) (*gridState, error) {
	d, cellSize, err := resolveArguments(layout, cellType)
	if err != nil {
		return nil, err
	}
	blocks, err := executor.Make(ctx, w, d.blockCount(), func(t *taskgraph.Task) (block, error) {
		b := newBlock(d, t.Index(), cellSize)
		initialize(&b)
		return b, nil
	})
	if err != nil {
		return nil, err
	}
	return &gridState{layout: d, cellSize: cellSize, blocks: blocks}, nil
}

// assembleGrid returns the grid of new blocks, and updates their halos.
func assembleGrid(ctx context.Context, w *executor.Worker, layout decomposition, cellSize int, blocks dataset.Partitioned[block]) (*gridState, error) {
	if layout.halo > 0 {
		err := executor.Update(ctx, w, blocks, func(t *taskgraph.Task, b *block) error {
			b.exchangeHalo(t.Communicator())
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return &gridState{layout: layout, cellSize: cellSize, blocks: blocks}, nil
}

// FillBoundary sets each boundary cell p, which is beyond the shape on a fixed axis, to value(p). value is called like
// the function of New.
func (g Grid[T]) FillBoundary(ctx context.Context, w *executor.Worker, value func(p Index) T) error {
	_, err := execute(ctx, w, "grid.FillBoundary", func(comm *taskgraph.Communicator) ([]byte, error) {
		g.Block(comm).FillBoundary(value)
		return nil, nil
	}, g)
	return err
}

// Layout returns the grid's layout, with its defaults filled in.
func (g Grid[T]) Layout() Layout {
	if g.state == nil {
		return Layout{}
	}
	return g.state.layout.toLayout()
}
