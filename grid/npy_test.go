package grid_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
	"github.com/twister2go/twister2/taskgraph"
)

func encodeArray[T dataset.ArrayElement](shape []int, value func(grid.Index) T) []byte {
	file := dataset.AppendArrayHeader[T](nil, shape)
	for _, p := range listCells(shape) {
		file = dataset.AppendArrayValues(file, []T{value(p)})
	}
	return file
}

func TestSaveWritesRowMajorFileThatLoadReads(t *testing.T) {
	random, directory := rand.New(rand.NewPCG(1, 0)), filepath.Join(t.TempDir(), "output")
	layouts := []grid.Layout{{Shape: []int{20011}, Blocks: []int{1}, Halo: 1}} // has rows that exceed the encoder's buffer
	for range 20 {
		layouts = append(layouts, newRandomLayout(random, 0))
	}
	complexValue := func(p grid.Index) complex64 { return complex(float32(hashIndex(p)), float32(p[0])) }
	check(runJob(t.Context(), t.TempDir(), 3, func(ctx context.Context, w *executor.Worker) error {
		output := must(executor.CreateOutput(ctx, w, directory, false))
		for i, layout := range layouts {
			check(grid.Save(ctx, w, output, fmt.Sprint("real", i), must(grid.New(ctx, w, layout, hashIndex))))
			check(grid.Save(ctx, w, output, fmt.Sprint("complex", i), must(grid.New(ctx, w, layout, complexValue))))
		}
		return nil
	}))
	for i, layout := range layouts {
		for name, expected := range map[string][]byte{"real": encodeArray(layout.Shape, hashIndex), "complex": encodeArray(layout.Shape, complexValue)} {
			if !slices.Equal(must(os.ReadFile(filepath.Join(directory, fmt.Sprint(name, i)))), expected) {
				t.Errorf("%+v: the %s file differs from its serial encoding", layout, name)
			}
		}
	}
	check(runJob(t.Context(), t.TempDir(), 2, func(ctx context.Context, w *executor.Worker) error {
		random := rand.New(rand.NewPCG(2, 0))
		for i, layout := range layouts {
			layout = changeBlocks(random, layout)
			expected := newSerialGrid(layout, hashIndex)
			expected.boundary, layout.Shape = func(grid.Index) float64 { return 0 }, nil
			g := must(grid.Load[float64](ctx, w, filepath.Join(directory, fmt.Sprint("real", i)), layout))
			must(grid.Communicate(ctx, w, func(comm *taskgraph.Communicator) (bool, error) {
				return true, expected.compareBlock(g.Block(comm), layout.Halo)
			}, g.ReadOnly()))
			var complexCells []complex128
			for _, p := range listCells(expected.layout.Shape) {
				complexCells = append(complexCells, complex128(complexValue(p)))
			}
			check(compareCells(ctx, w, must(grid.Load[complex128](ctx, w, filepath.Join(directory, fmt.Sprint("complex", i)), layout)), complexCells))
		}
		return nil
	}))
}

func TestLoadErrorsNameTheFile(t *testing.T) {
	directory := t.TempDir()
	check(runJob(t.Context(), t.TempDir(), 1, func(ctx context.Context, w *executor.Worker) error {
		load := func(file []byte, layout grid.Layout) error {
			path := filepath.Join(directory, "a.npy")
			check(os.WriteFile(path, file, 0o600))
			return dropValue(grid.Load[float64](ctx, w, path, layout))
		}
		matrix := encodeArray([]int{3, 4}, hashIndex)
		expectError(t, load(matrix, grid.Layout{Shape: []int{4, 3}}), "a.npy: the array has shape [3 4], but the layout has shape [4 3]")
		expectError(t, load(matrix, grid.Layout{Blocks: []int{4, 1}}), "a.npy: grid: Blocks is [4 1]")
		expectError(t, load(matrix[:len(matrix)-9], grid.Layout{}), "a.npy: the file is truncated: it holds 10 of its 3 x 4 values")
		expectError(t, load(dataset.AppendArrayHeader[float64](nil, []int{2, 0, 2, 2}), grid.Layout{}), "a.npy: grid: the shape [2 0 2 2] has 4 axes")
		return nil
	}))
}
