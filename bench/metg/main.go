// Metg measures Task Bench's minimum effective task granularity (METG): the shortest step at which
// a stencil graph reaches 50% of its peak throughput. Each step has one task per thread, which
// exchanges a value with its neighbours and then runs an arithmetic kernel.
//
//	twister2 submit standalone --workers 1 --threads 2 ./bench/metg
//	twister2 submit standalone --workers 2 --threads 1 ./bench/metg --in-task
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

var isInTask = flag.Bool("in-task", false, "run the steps within one execution, on a communicator, instead of one execution each")

func main() { twister2.Main(twister2.Job{Name: "metg", Flags: flag.CommandLine, Run: measureMETG}) }

// A point is the measurement for one kernel length, Rounds. Granularity is the time per step, including overhead.
type point struct {
	Rounds      int     `json:"rounds"`
	Granularity float64 `json:"granularity_us"`
	Efficiency  float64 `json:"efficiency"`
}

type efficiencyCurve struct {
	Points []point `json:"points"`
	METG   float64 `json:"metg_us"`
}

func (c efficiencyCurve) String() string {
	var text strings.Builder
	for _, p := range c.Points {
		fmt.Fprintf(&text, "%8d rounds %10.1f µs %5.0f%%\n", p.Rounds, p.Granularity, 100*p.Efficiency)
	}
	return fmt.Sprintf("%sMETG(50%%) is %.1f µs", &text, c.METG)
}

// ringNeighbours returns the distinct neighbours of task in a ring of taskCount tasks.
func ringNeighbours(task, taskCount int) []int {
	if taskCount <= 2 {
		return []int{(task + 1) % taskCount}
	}
	return []int{(task + taskCount - 1) % taskCount, (task + 1) % taskCount}
}

func runKernel(x float64, rounds int) float64 {
	for range rounds {
		x = x*0.5 + 1
	}
	return x
}

// A stepper runs stepCount steps whose kernel has the given number of rounds.
type stepper func(stepCount, rounds int) error

// newExecutionStepper runs each step as an execution of a graph with a Neighbours edge.
func newExecutionStepper(ctx context.Context, w *executor.Worker, cells dataset.Partitioned[float64]) (stepper, error) {
	width, currentRounds := cells.Partitions(), 0
	halo, cell := taskgraph.Neighbours[float64]("halo", ringNeighbours), taskgraph.NewMutableReceptor[float64]("cell")
	b := taskgraph.NewBuilder("stencil")
	b.AddCompute("step", width, func(_ context.Context, t *taskgraph.Task) error {
		x, out := cell.Get(t), halo.Writer(t)
		for _, peer := range ringNeighbours(t.Index(), width) {
			out.WriteTo(peer, *x)
		}
		for _, other := range halo.Values(t) {
			*x += other
		}
		*x = runKernel(*x, currentRounds)
		return nil
	}).WithReceptors(cell).From(halo).To(halo)
	graph, err := b.Build()
	return func(stepCount, rounds int) error {
		currentRounds = rounds
		for range stepCount {
			plan, err := w.Plan(graph)
			if err != nil {
				return err
			}
			executor.AddMutableInput(plan, cell, cells)
			if _, err := w.Execute(ctx, plan); err != nil {
				return err
			}
		}
		return nil
	}, err
}

// newInTaskStepper runs all steps in one execution, with messages on a communicator, as Task Bench does on MPI.
func newInTaskStepper(ctx context.Context, w *executor.Worker, cells dataset.Partitioned[float64]) (stepper, error) {
	return func(stepCount, rounds int) error {
		return executor.Update(ctx, w, cells, func(t *taskgraph.Task, cell *float64) error {
			comm, peers, x, received := t.Communicator(), ringNeighbours(t.Index(), t.Parallelism()), []float64{*cell}, []float64{0}
			for range stepCount {
				for _, peer := range peers {
					comm.Send(peer, 0, x)
				}
				for _, peer := range peers {
					comm.Recv(peer, 0, received)
					x[0] += received[0]
				}
				x[0] = runKernel(x[0], rounds)
			}
			*cell = x[0]
			return nil
		})
	}, nil
}

func measureMETG(ctx context.Context, w *executor.Worker) error {
	cells, err := executor.Make(ctx, w, w.Workers()*w.Threads(), func(*taskgraph.Task) (float64, error) { return 0, nil })
	if err != nil {
		return err
	}
	newStepper := newExecutionStepper
	if *isInTask {
		newStepper = newInTaskStepper
	}
	runSteps, err := newStepper(ctx, w, cells)
	if err != nil {
		return err
	}
	var c efficiencyCurve
	for rounds := 1 << 20; rounds >= 64; rounds = rounds * 7 / 10 {
		best, stepCount := time.Duration(math.MaxInt64), min(2000, 1<<25/rounds)
		for range 3 { // The fastest of three series counts.
			start := time.Now()
			if err := runSteps(stepCount, rounds); err != nil {
				return err
			}
			best = min(best, time.Since(start)/time.Duration(stepCount))
		}
		c.Points = append(c.Points, point{Rounds: rounds, Granularity: best.Seconds() * 1e6})
	}
	c.computeMETG()
	w.SetResult(c)
	return nil
}

// computeMETG sets each point's Efficiency, and interpolates the granularity at which it first falls below 0.5.
func (c *efficiencyCurve) computeMETG() {
	var peakThroughput float64
	for _, p := range c.Points {
		peakThroughput = max(peakThroughput, float64(p.Rounds)/p.Granularity)
	}
	for i := range c.Points {
		p := &c.Points[i]
		if p.Efficiency = float64(p.Rounds) / p.Granularity / peakThroughput; c.METG == 0 && i > 0 && p.Efficiency < 0.5 {
			previous := c.Points[i-1]
			c.METG = p.Granularity + (previous.Granularity-p.Granularity)*(0.5-p.Efficiency)/(previous.Efficiency-p.Efficiency)
		}
	}
}
