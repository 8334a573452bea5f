// Package sparse stores one block of rows of a sparse matrix in a format for SIMD products.
//
// The rows are divided into tiles, whose part of the product stays in the CPU cache, and each entry is stored in one
// of two ways:
//
//   - A run is sliceRows entries on one diagonal, in an aligned group of rows. It needs one column index, and reads
//     consecutive elements of x. Runs whose values are all equal share them. Most entries of a banded matrix, or of
//     one from a structured mesh, are in runs.
//   - A segment holds other entries of one row, within a panel of columns that 16 bits can index. Segments of nearby
//     rows are sorted by length, and sliceRows of them are interleaved and padded to one length: the SELL-C-σ format.
//
// The order in which a row's terms are added depends only on the block's entries, so all instruction sets give
// bitwise-identical results.
package sparse

//go:generate go run -C ../../../internal/kernel/gen . -out ../../../linalg/internal/sparse/kernel_amd64.s -stubs ../../../linalg/internal/sparse/kernel_amd64.go -pkg sparse
