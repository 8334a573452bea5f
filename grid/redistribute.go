package grid

import (
	"context"
	"slices"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/placement"
	"github.com/twister2go/twister2/taskgraph"
)

// Redistribute sets the cells of dst to those of src, which has the same shape but may have other blocks, as between
// the stages of an FFT. It also copies the boundary cells that both have, and leaves the rest of the halo stale. All
// tasks of comm must call it, with the blocks of their rank.
func Redistribute[T any](comm *taskgraph.Communicator, dst, src *Block[T]) {
	redistributeBlock(comm, dst.untyped(), src.untyped())
}

func redistributeBlock(comm *taskgraph.Communicator, dst, src *block) {
	dst.checkWritable()
	dst.checkCommunicator(comm)
	src.checkCommunicator(comm)
	if err := checkSameShape("dst", &dst.layout, "src", &src.layout); err != nil {
		panic(err)
	}
	receives, local := dst.listOverlaps(&src.layout)
	sends, _ := src.listOverlaps(&dst.layout)
	dst.startReceives(comm, receives)
	comm.Barrier() // With every receive posted, no message is buffered.
	src.send(comm, sends, &dst.cache.value.buffers)
	copyCells(dst.region(local), src.region(local))
	dst.finishReceives(receives)
}

// listOverlaps returns a message for each block of other with another rank that overlaps b, and the overlap with the
// block of the same rank. The messages start after that rank, so that the ranks address different peers at a time.
func (b *block) listOverlaps(other *decomposition) (messages []message, local Box) {
	var lower []message
	for rank, overlap := range other.findOverlaps(b.layout.includeBoundary(b.owned)) {
		switch m := (message{rank, redistributionTag, b.locate(overlap)}); {
		case rank < b.rank:
			lower = append(lower, m)
		case rank > b.rank:
			messages = append(messages, m)
		default:
			local = overlap
		}
	}
	return append(messages, lower...), local
}

// Redistribute returns a copy of the grid with another layout, whose Shape must be the grid's or nil. The copy has the
// boundary cells that both layouts have, zeros in its other ones, and current halos.
func (g Grid[T]) Redistribute(ctx context.Context, w *executor.Worker, layout Layout) (Grid[T], error) {
	state, err := g.state.redistribute(ctx, w, layout)
	return Grid[T]{state}, err
}

// A piece holds the packed cells of a box.
type piece struct {
	box   Box
	cells []byte
}

// redistribute uses an edge instead of a communicator, because the block counts may differ.
func (g *gridState) redistribute(ctx context.Context, w *executor.Worker, layout Layout) (*gridState, error) {
	if g == nil {
		return nil, errZeroGrid
	}
	if layout.Shape == nil {
		layout.Shape = g.layout.toLayout().Shape
	}
	target, err := layout.resolve()
	if err == nil {
		err = checkSameShape("the grid", &g.layout, "the new layout", &target)
	}
	if err != nil {
		return nil, err
	}
	source, pieces := taskgraph.NewReceptor[block]("grid"), taskgraph.Partition[piece]("pieces").Unordered()
	builder := taskgraph.NewBuilder("grid.Redistribute")
	builder.AddSource("send", g.layout.blockCount(), func(_ context.Context, t *taskgraph.Task) error {
		b := source.Get(t)
		var buffer []byte
		for rank, overlap := range target.findOverlaps(b.layout.includeBoundary(b.owned)) {
			pieces.Writer(t).WriteTo(rank, piece{overlap, b.region(overlap).pack(&buffer)})
		}
		return nil
	}).WithReceptors(source).WithScheduler(placement.Locality()).To(pieces)
	output := taskgraph.NewCollector[block]("copy")
	builder.AddSink("receive", target.blockCount(), func(_ context.Context, t *taskgraph.Task) error {
		b := newBlock(target, t.Index(), g.cellSize)
		for p := range pieces.Values(t) {
			b.region(p.box).unpack(p.cells)
		}
		output.Set(t, b)
		return nil
	}).From(pieces).WithCollectors(output)
	result, err := executor.Run(ctx, w, builder, executor.Input(source, g.blocks))
	if err != nil {
		return nil, err
	}
	return assembleGrid(ctx, w, target, g.cellSize, executor.Output(result, output))
}

// Gather returns a copy of all cells, in row-major order, on every worker.
func (g Grid[T]) Gather(ctx context.Context, w *executor.Worker) ([]T, error) {
	whole, err := g.state.gather(ctx, w)
	return viewWords[T](whole.words)[:whole.owned.cellCount()], err
}

func (g *gridState) gather(ctx context.Context, w *executor.Worker) (block, error) {
	if g == nil {
		return block{}, errZeroGrid
	}
	whole, err := g.redistribute(ctx, w, Layout{Blocks: slices.Repeat([]int{1}, g.layout.dimensionCount)})
	if err != nil {
		return block{}, err
	}
	blocks, err := executor.AllGather(ctx, w, whole.blocks)
	if err != nil {
		return block{}, err
	}
	return blocks[0], nil
}
