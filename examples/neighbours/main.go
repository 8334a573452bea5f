// Neighbours exchanges halo cells over a Neighbours edge, to relax the temperature of a rod with one hot end. Package
// grid does this for arrays; use the edge for your own data structures.
//
//	twister2 submit standalone --workers 2 ./examples/neighbours --steps 1000
package main

import (
	"context"
	"flag"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// A task's segment has cellCount cells, from index 1, between two halo cells.
const taskCount, cellCount = 4, 3

var (
	steps = flag.Int("steps", 100, "number of Jacobi steps")
	job   = twister2.Job{Name: "neighbours", Flags: flag.CommandLine, Run: relaxRod}
)

func main() { twister2.Main(job) }

func findAdjacentTasks(task, tasks int) []int {
	return slices.DeleteFunc([]int{task - 1, task + 1}, func(peer int) bool { return peer < 0 || peer == tasks })
}

func newSegment(t *taskgraph.Task) ([]float64, error) {
	cells := make([]float64, cellCount+2)
	if t.Index() == 0 {
		cells[0] = 1
	}
	return cells, nil
}

func relaxRod(ctx context.Context, w *executor.Worker) error {
	halo, segments := taskgraph.Neighbours[float64]("halo", findAdjacentTasks), taskgraph.NewMutableReceptor[[]float64]("segments")
	b := taskgraph.NewBuilder("relax")
	b.AddCompute("step", taskCount, func(_ context.Context, t *taskgraph.Task) error {
		cells, out := *segments.Get(t), halo.Writer(t)
		if t.Index() > 0 { // A task writes first, because its first read closes its output.
			out.WriteTo(t.Index()-1, cells[1])
		}
		if t.Index() < taskCount-1 {
			out.WriteTo(t.Index()+1, cells[cellCount])
		}
		halo.ReadInto(t, func(sender int) []float64 {
			if sender < t.Index() {
				return cells[:1]
			}
			return cells[cellCount+1:]
		})
		for i, left := 1, cells[0]; i <= cellCount; i++ {
			left, cells[i] = cells[i], (left+cells[i+1])/2
		}
		return nil
	}).WithReceptors(segments).From(halo).To(halo)
	graph, err := b.Build()
	if err != nil {
		return err
	}
	rod, err := executor.Loop(ctx, w, "relax",
		func() (dataset.Partitioned[[]float64], error) { return executor.Make(ctx, w, taskCount, newSegment) },
		func(_ int, rod *dataset.Partitioned[[]float64]) (bool, error) {
			_, err := w.Run(ctx, graph, executor.MutableInput(segments, *rod))
			return false, err
		}, executor.MaxIterations(*steps))
	if err != nil {
		return err
	}
	total, err := executor.MapReduce(ctx, w, rod, func(_ *taskgraph.Task, cells []float64) (float64, error) {
		return floats.SumCompensated(cells[1 : cellCount+1]), nil
	}, executor.Add)
	w.SetResult(map[string]float64{"mean": total / (taskCount * cellCount)})
	return err
}
