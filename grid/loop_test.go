package grid_test

import (
	"context"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/taskgraph"
	"github.com/twister2go/twister2/twister2test"
)

type loopState struct {
	U      grid.Grid[float64]
	Counts grid.Grid[struct{ Positive, Negative int32 }]
}

// runMixedLoop has grids in its state, a read-only one and a scratch one. It calls observe after each iteration.
func runMixedLoop(ctx context.Context, w *executor.Worker, layout grid.Layout, observe func()) error {
	smooth := grid.Stencil{{}: 0.3, {-1, 1}: 0.2, {1, 0}: 0.25, {0, -1}: 0.25}
	source, temporary := newHashGrid(ctx, w, layout), must(grid.New[float64](ctx, w, layout, nil))
	state, err := executor.Loop(ctx, w, "mixed", func() (s loopState, err error) {
		s.U = newHashGrid(ctx, w, layout)
		s.Counts, err = grid.New[struct{ Positive, Negative int32 }](ctx, w, grid.Layout{Shape: layout.Shape, Blocks: layout.Blocks}, nil)
		return s, err
	}, func(i int, s *loopState) (bool, error) {
		defer observe()
		check(s.U.Iterate(ctx, w, 3+i, smooth))
		return grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (bool, error) {
			u, counts := s.U.Block(comm), s.Counts.Block(comm)
			u.Exchange(comm)
			smooth.ApplyAdd(temporary.Block(comm), source.Block(comm), u)
			for p := range u.Rows() {
				copy(u.Row(p), temporary.Block(comm).Row(p))
				for j, value := range u.Row(p) {
					if value > 0 {
						counts.Row(p)[j].Positive++
					}
				}
			}
			return false, nil
		}, s.U, s.Counts, source.ReadOnly(), temporary.Scratch())
	}, executor.MaxIterations(6))
	if err == nil {
		w.SetResult([]any{must(state.U.Gather(ctx, w)), must(state.Counts.Gather(ctx, w)), must(grid.Sum(ctx, w, state.U))})
	}
	return err
}

func TestLoopGivesIdenticalBitsOnAnyWorkersAndAfterRestart(t *testing.T) {
	layout := grid.Layout{Shape: []int{23, 37}, Blocks: []int{3, 2}, Periodic: []bool{true, false}, Halo: 1}
	job := twister2.Job{Name: "mixed", Run: func(ctx context.Context, w *executor.Worker) error { return runMixedLoop(ctx, w, layout, func() {}) }}
	if result := twister2test.Run[[]any](t, job); len(result[0].([]any)) != 23*37 {
		t.Errorf("the result has %d cells", len(result[0].([]any)))
	}
}

func TestCheckpointHoldsOnlyTheStatesGrids(t *testing.T) {
	const side, stateBytes = 300, 2 * 8 * 300 * 300
	directory, checkpointBytes := t.TempDir(), int64(0)
	measureCheckpoint := func() {
		if checkpointBytes > 0 { // Only the first checkpoint is alone in the directory.
			return
		}
		check(filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(path) == ".parts" {
				checkpointBytes += must(entry.Info()).Size()
			}
			return err
		}))
	}
	must(twister2.Run(t.Context(), twister2.Job{Name: "mixed", Run: func(ctx context.Context, w *executor.Worker) error {
		return runMixedLoop(ctx, w, grid.Layout{Shape: []int{side, side}, Blocks: []int{2, 1}, Halo: 1}, measureCheckpoint)
	}}, twister2.Options{Home: t.TempDir(), Stderr: t.Output(), Set: map[string]string{"checkpoint.every": "0", "checkpoint.dir": directory}}))
	if checkpointBytes < stateBytes || checkpointBytes > stateBytes*11/10 {
		t.Errorf("the checkpoint has %d bytes, expected about %d", checkpointBytes, stateBytes)
	}
}

func TestChangingGridOutsideLoopStateIsAnError(t *testing.T) {
	err := runJob(t.Context(), t.TempDir(), 1, func(ctx context.Context, w *executor.Worker) error {
		g := must(grid.New(ctx, w, grid.Layout{Shape: []int{4}}, hashIndex))
		return dropValue(executor.Loop(ctx, w, "outer", func() (int, error) { return 0, nil },
			func(int, *int) (bool, error) { return true, g.Iterate(ctx, w, 1, grid.Stencil{{}: 2}) }))
	})
	expectError(t, err, `loop "outer" changes a DataSet in place that is not in its state`)
}
