// Relax is the main job of the end-to-end tests: an iterative computation whose result depends on every
// iteration, so that a lost or repeated update is detected. Its flags inject one fault in a chosen phase.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

var (
	flags          = flag.NewFlagSet("relax", flag.ContinueOnError)
	input          = flags.String("input", "", "read the table `FILE`")
	output         = flags.String("output", "", "write into `DIR`")
	overwrite      = flags.Bool("overwrite", false, "replace the output")
	iterations     = flags.Int("iterations", 12, "run `N` iterations")
	extraFileCount = flags.Int("files", 0, "write `N` extra files, to prolong the commit")
	writeEarly     = flags.Bool("early", false, "write a file before the loop's first checkpoint")
	loopless       = flags.Bool("loopless", false, "run no loop; only inject a fault of the load phase")
	password       = flags.String("db-password", "", "print and log `PASSWORD`, and fail a task with it")
)

func main() {
	twister2.Main(twister2.Job{Name: "relax", Flags: flags, Run: relax, Check: func() error {
		if *iterations < 1 {
			return errors.New("--iterations must be at least 1")
		}
		return nil
	}})
}

const partitions = 6

type part struct {
	Values []float64
	Hook   checkpointHook
}

type state struct {
	OutputDir *executor.OutputFolder
	Parts     dataset.Partitioned[part]
	Level     float64
}

func relax(ctx context.Context, w *executor.Worker) error {
	defer armFault(w)()
	if *password != "" {
		fmt.Println("printing", *password)
		w.Logger().Warn("logging " + *password)
		_, err := executor.Make(ctx, w, 1, func(*taskgraph.Task) (int, error) { return 0, fmt.Errorf("login with %s failed", *password) })
		return err
	}
	if *loopless {
		return injectFault(ctx, "load")
	}
	scale, err := loadInputSum(ctx, w)
	if err != nil {
		return err
	}
	final, err := executor.Loop(ctx, w, "relax",
		func() (state, error) { return initState(ctx, w) },
		func(i int, s *state) (bool, error) { return false, runIteration(ctx, w, i, scale, s) },
		executor.MaxIterations(*iterations))
	if err != nil {
		return err
	}
	w.SetResult(map[string]float64{"level": final.Level})
	for i := range *extraFileCount {
		if err := writeMarkerFile(ctx, w, final.OutputDir, fmt.Sprint("note-", i)); err != nil {
			return err
		}
	}
	return executor.WriteParts(ctx, w, final.OutputDir, ".txt", final.Parts, func(t *taskgraph.Task, out io.Writer, p part) error {
		_, err := fmt.Fprintln(out, p.Values) // Exceeds the writer's buffer, so the file is partly written at the fault.
		return errors.Join(err, injectFault(t.Context(), "write"))
	})
}

// loadInputSum returns the sum of all values in --input.
func loadInputSum(ctx context.Context, w *executor.Worker) (float64, error) {
	table, err := dataset.OpenTable(*input, dataset.TableOptions{})
	if err != nil {
		return 0, err
	}
	blocks, err := executor.Load(ctx, w, table)
	if err == nil {
		_, err = executor.Make(ctx, w, partitions, func(t *taskgraph.Task) (int, error) { return 0, injectFault(t.Context(), "load") })
	}
	if err != nil {
		return 0, err
	}
	return executor.MapReduce(ctx, w, blocks, func(_ *taskgraph.Task, b dataset.Block) (sum float64, _ error) {
		for _, value := range b.Data {
			sum += value
		}
		return sum, nil
	}, executor.Add)
}

func initState(ctx context.Context, w *executor.Worker) (s state, err error) {
	if s.OutputDir, err = executor.CreateOutput(ctx, w, *output, *overwrite); err == nil && *writeEarly {
		err = writeMarkerFile(ctx, w, s.OutputDir, "early")
	}
	if err != nil {
		return s, err
	}
	s.Parts, err = executor.Make(ctx, w, partitions, func(*taskgraph.Task) (part, error) { return part{Values: make([]float64, 4000)}, nil })
	return s, err
}

func runIteration(ctx context.Context, w *executor.Worker, i int, scale float64, s *state) (err error) {
	w.Logger().Debug("step", "iteration", i)
	iteration.Store(int64(i))
	throttleIteration(ctx)
	if shouldDiverge() {
		_, err := executor.Make(ctx, w, 1, func(*taskgraph.Task) (int, error) { return 0, nil })
		return err
	}
	s.Level, err = executor.UpdateReduce(ctx, w, s.Parts, func(t *taskgraph.Task, p *part) (sum float64, _ error) {
		exchangeValues(t.Communicator(), p.Values)
		random := t.Rand()
		for j, value := range p.Values {
			p.Values[j] = math.Mod(value+s.Level+scale*random.Float64(), 1)
			sum += p.Values[j]
		}
		time.Sleep(*pause)
		return sum, injectFault(t.Context(), "iteration")
	}, executor.Add)
	return err
}

// exchangeValues mixes the partitions through every kind of communicator operation, so that faults interrupt those too.
func exchangeValues(comm *taskgraph.Communicator, values []float64) {
	rank, size := comm.Rank(), comm.Size()
	comm.SendRecv((rank+1)%size, values[:100], (rank+size-1)%size, values[100:200], 0)
	parts := slices.Collect(slices.Chunk(values[200:][:10*size], 10))
	comm.AllToAll(parts, parts)
	comm.AllReduceVector(values[300:400], taskgraph.Sum)
	values[400] = comm.Split(rank%2, 0).AllReduce(values[400], executor.Add) + comm.Scan(values[401], executor.Add)
	values[402] = comm.Scatter(1, comm.Gather(1, values[403])) + comm.Broadcast(2, values[404]) + comm.AllGather(values[405])[size-1]
}

// writeMarkerFile writes a file whose content is its name.
func writeMarkerFile(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, name string) error {
	return executor.WriteFile(ctx, w, outputDir, name, func(out io.Writer) error {
		_, err := io.WriteString(out, name)
		return err
	})
}
