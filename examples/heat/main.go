// Heat solves the heat equation on a square plate with a hot top edge, by Jacobi iteration on a distributed grid.
//
//	twister2 submit standalone --workers 2 ./examples/heat --n 1000 --steps 500
package main

import (
	"context"
	"errors"
	"flag"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/grid"
)

var (
	n      = flag.Int("n", 200, "cells per side of the plate")
	strips = flag.Int("strips", 8, "number of row strips")
	steps  = flag.Int("steps", 100, "number of Jacobi steps")
)

func main() {
	twister2.Main(twister2.Job{Name: "heat", Flags: flag.CommandLine, Check: checkFlags, Run: simulateHeat})
}

func checkFlags() error {
	if *strips < 1 || *strips > *n {
		return errors.New("--strips must be from 1 to --n")
	}
	return nil
}

func newPlate(ctx context.Context, w *executor.Worker) (grid.Grid[float64], error) {
	plate, err := grid.New[float64](ctx, w, grid.Layout{Shape: []int{*n, *n}, Blocks: []int{*strips, 1}, Halo: 1}, nil)
	if err != nil {
		return plate, err
	}
	return plate, plate.FillBoundary(ctx, w, func(p grid.Index) float64 { return float64(max(0, -p[0])) }) // Row -1 is hot.
}

func simulateHeat(ctx context.Context, w *executor.Worker) error {
	const batch = 128 // steps per iteration; the loop checkpoints between iterations
	jacobi := grid.Stencil{{-1, 0}: 0.25, {1, 0}: 0.25, {0, -1}: 0.25, {0, 1}: 0.25}
	plate, err := executor.Loop(ctx, w, "heat",
		func() (grid.Grid[float64], error) { return newPlate(ctx, w) },
		func(i int, plate *grid.Grid[float64]) (bool, error) {
			return false, plate.Iterate(ctx, w, min(batch, *steps-i*batch), jacobi)
		}, executor.MaxIterations((*steps+batch-1)/batch))
	if err != nil {
		return err
	}
	total, err := grid.Sum(ctx, w, plate)
	w.SetResult(map[string]float64{"mean": total / float64(*n**n)})
	return err
}
