// Package grid provides distributed arrays of one to three dimensions, for stencil codes and spectral methods.
//
// A [Layout] divides a shape into blocks, each with a halo, and makes each axis periodic or fixed. [New] and [Load]
// create a [Grid], whose blocks stay on the workers. Functions that take a Worker are collective, and work on whole
// grids: [Grid.Iterate] runs many steps of a [Stencil] or of any other [Kernel], [Sum], [Dot], [Norm] and [MinMax]
// reduce, [Grid.Redistribute] changes the blocks, and [Save] writes an npy file. [Stencil.Operator] connects a stencil
// to the solvers of package linalg.
//
// [Communicate] runs a function on each [Block] of one or more grids, like a rank of an MPI program. It can call
// [Block.Exchange], [Stencil.Apply], [Redistribute] and its communicator's collectives any number of times. [NewBlock]
// creates a block for a task of any other graph.
//
// A Grid may be part of the state of an executor.Loop, which checkpoints it between iterations. Results are
// bitwise-identical for any number of workers and threads, after a restart, and on any processor, provided that the
// user's own kernels are too. Go may fuse x*y + z on arm64, unless it is written float64(x*y) + z.
package grid
