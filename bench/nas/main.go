// Nas runs the kernels CG, MG and FT of the NAS Parallel Benchmarks, and verifies their results against NASA's
// published values.
//
//	twister2 submit standalone --workers 2 ./bench/nas --kernel mg --class A
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
)

var (
	kernelName = flag.String("kernel", "cg", "the benchmark: cg, mg or ft")
	className  = flag.String("class", "S", "the problem size: S, W, A or B")
)

var classNames = []string{"S", "W", "A", "B"}

// A result is the outcome of a kernel.
type result struct {
	// Verified reports whether the kernel has met the specification's tolerance.
	Verified bool `json:"verified"`
	// Value is CG's zeta, MG's residual norm, or the real part of FT's first checksum.
	Value float64 `json:"value"`
}

// A kernel runs one benchmark for a class from classNames.
type kernel func(ctx context.Context, w *executor.Worker, class string) (result, error)

// kernels holds the benchmarks by name. The file of each one adds it in an init function.
var kernels = map[string]kernel{}

func main() { twister2.Main(newJob()) }

func newJob() twister2.Job {
	return twister2.Job{Name: "nas", Flags: flag.CommandLine, Check: checkFlags, Run: runKernel}
}

func checkFlags() error {
	if kernels[*kernelName] == nil {
		return fmt.Errorf("--kernel is %q, but must be one of %q", *kernelName, slices.Sorted(maps.Keys(kernels)))
	}
	if !slices.Contains(classNames, *className) {
		return fmt.Errorf("--class is %q, but must be one of %q", *className, classNames)
	}
	return nil
}

func runKernel(ctx context.Context, w *executor.Worker) error {
	outcome, err := kernels[*kernelName](ctx, w, *className)
	if err == nil {
		w.SetResult(outcome)
	}
	return err
}
