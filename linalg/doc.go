// Package linalg solves sparse linear systems on the workers of a run.
//
// A [Layout] divides the rows into blocks, each of which one task processes. A [Vector] has a Layout, and so has an
// [Operator]: a sparse [Matrix], a stencil of package grid, or the caller's own function from [NewOperator]. As in
// package executor, every worker must make the same calls in the same order, and gets the same results.
//
// # Solvers
//
// [CG], [BiCGSTAB] and [GMRES] take the same arguments. [NewJacobi], [NewBlockJacobi] and [NewBlockILU] return
// preconditioners, which may be used for any number of solves.
//
// A solver is an executor.Loop that is named after its method. It reports "residual" and "iterations" to the run's
// history, resumes from a checkpoint after a restart, and may be called inside another Loop. It modifies none of its
// arguments, so they need not be in that Loop's state.
//
// A solver reports convergence only after it has computed b - A x from the final x, which costs one product. Reaching
// the iteration limit or stagnating is not an error: check [Solution.Stop]. A breakdown or a NaN is one.
//
// # Reproducibility
//
// Results depend on the Layout. They are bitwise identical for any number of workers and threads, after a restart, and
// with AVX-512, AVX2 or neither.
package linalg
