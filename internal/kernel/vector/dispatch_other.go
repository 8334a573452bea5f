//go:build !amd64

package vector

import "github.com/twister2go/twister2/internal/kernel"

var assemblyKernels [kernel.Portable + 1][operationCount]assemblyKernel
