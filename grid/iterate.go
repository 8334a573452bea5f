package grid

import (
	"context"
	"errors"
	"fmt"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// A Kernel computes one step on one block. A Stencil is a Kernel, and KernelFunc makes one from a function.
type Kernel[T any] interface {
	// Apply sets the cells that dst owns. dst starts as a copy of src, which has the same Box and a current halo.
	// Apply is called concurrently for different blocks, and must not retain its arguments.
	Apply(dst, src *Block[T])
}

// A KernelFunc is a function as a Kernel.
type KernelFunc[T any] func(dst, src *Block[T])

// Apply calls f.
func (f KernelFunc[T]) Apply(dst, src *Block[T]) { f(dst, src) }

// Iterate is Block.Iterate for all blocks, in one execution. A Loop checkpoints only between calls.
func (g Grid[T]) Iterate(ctx context.Context, w *executor.Worker, stepCount int, kernel Kernel[T]) error {
	return g.state.iterate(ctx, w, stepCount, eraseKernel(kernel))
}

// Iterate replaces the block stepCount times with the result of kernel, and exchanges its halo as needed. The tasks of
// all blocks must call it with the same arguments. Afterwards the halo is stale, except for its boundary cells.
//
// Each thread needs a second buffer of a block's size, which is not checkpointed. For a Stencil it uses temporal blocking,
// which changes no bit: it stores a deeper halo to run several steps per exchange, and runs those steps on one
// cache-sized tile after another.
func (b *Block[T]) Iterate(comm *taskgraph.Communicator, stepCount int, kernel Kernel[T]) {
	if err := b.untyped().iterate(comm, stepCount, eraseKernel(kernel)); err != nil {
		panic(err)
	}
}

// An untypedKernel is a Kernel without its type parameter.
type untypedKernel struct {
	kernel any
	apply  func(dst, src *block)
}

func eraseKernel[T any](kernel Kernel[T]) untypedKernel {
	return untypedKernel{kernel, func(dst, src *block) { kernel.Apply((*Block[T])(dst), (*Block[T])(src)) }}
}

// check returns an error if the arguments of Iterate are invalid, and otherwise the kernel's terms if it is a Stencil.
func (k untypedKernel) check(layout *decomposition, stepCount int) ([]stencilTerm, error) {
	if stepCount < 0 {
		return nil, fmt.Errorf("grid: the step count is %d, but must not be negative", stepCount)
	}
	switch kernel := k.kernel.(type) {
	case nil:
		return nil, errors.New("grid: the kernel is nil")
	case Stencil:
		return kernel.sortTerms(layout)
	}
	return nil, nil
}

func (g *gridState) iterate(ctx context.Context, w *executor.Worker, stepCount int, kernel untypedKernel) error {
	if g == nil {
		return errZeroGrid
	}
	if _, err := kernel.check(&g.layout, stepCount); err != nil {
		return err
	}
	_, err := execute(ctx, w, "grid.Iterate", func(comm *taskgraph.Communicator) ([]byte, error) {
		return nil, g.block(comm).iterate(comm, stepCount, kernel)
	}, input{g, mutableAccess})
	return err
}

func (b *block) iterate(comm *taskgraph.Communicator, stepCount int, kernel untypedKernel) error {
	b.checkWritable()
	b.checkCommunicator(comm)
	terms, err := kernel.check(&b.layout, stepCount)
	switch {
	case err != nil || stepCount == 0 || b.isEmpty():
		return err
	case terms != nil:
		return b.iterateStencil(comm, stepCount, terms)
	default:
		return b.runRounds(comm, stepCount, 1, b.layout.haloWidths(), func(next *block, _ int) {
			copy(next.words, b.words) // What the shared buffer holds depends on the threads, so no kernel may see it.
			kernel.apply(next, b)
		})
	}
}

// runRounds runs stepCount steps in rounds of at most depth steps. A round exchanges the padding to a depth of widths,
// and calls compute, whose steps must alternate between writing next and b. It returns an error only if the task is
// cancelled.
func (b *block) runRounds(comm *taskgraph.Communicator, stepCount, depth int, widths Index, compute func(next *block, stepCount int)) error {
	next, ctx := *b, comm.Task().Context()
	next.cache.value = blockCache{}
	var boundaries []regionGeometry
	for _, box := range b.layout.listBoundaryBoxes(b.owned.expand(widths)) {
		boundaries = append(boundaries, b.locate(box))
	}
	for done := 0; done < stepCount; done += depth {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		b.exchange(comm, widths)
		buffer := borrowBuffer(len(b.words))
		next.words = *buffer
		nextMemory, memory := viewWords[byte](next.words), viewWords[byte](b.words)
		if roundStepCount := min(depth, stepCount-done); roundStepCount%2 == 0 {
			for _, boundary := range boundaries {
				copyCells(boundary.in(nextMemory), boundary.in(memory))
			}
			compute(&next, roundStepCount)
		} else { // The buffer becomes the block's storage, so none of its undefined content may remain.
			for start, end := range b.unownedRanges() {
				copy(nextMemory[start:end], memory[start:end])
			}
			compute(&next, roundStepCount)
			b.words, *buffer = *buffer, b.words
		}
		releaseBuffer(buffer)
	}
	return nil
}
