// Package nearest finds the nearest center of each row. The result is that of a brute-force search by the
// reference distance: the sum of squared float64 differences in column order, with ties going to the lowest index.
//
// A screening step avoids most of those sums. A [Quantizer] rounds rows and centers to 16-bit integers, whose
// distances are exact and four times cheaper. Rounding moves a point by at most half the diagonal of a grid cell,
// so only the centers within a known margin of the best are candidates for the true nearest. Most rows have one
// candidate. The other rows, and those outside the quantizer's range, are resolved by reference distances.
//
// The quantizer and the instruction set affect only the speed, never the result.
package nearest

//go:generate go run -C ../../../../internal/kernel/gen . -out ../../../ml/kmeans/internal/nearest/kernel_amd64.s -stubs ../../../ml/kmeans/internal/nearest/kernel_amd64.go -pkg nearest
