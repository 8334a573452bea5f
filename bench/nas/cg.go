package main

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg"
)

func init() { kernels["cg"] = runCG }

// A cgClass is one problem size of the CG kernel, which estimates an eigenvalue of a random sparse matrix by inverse
// iteration.
type cgClass struct {
	rowCount       int
	randomNonzeros int // of each vector whose outer product is a term of the matrix
	iterations     int
	shift          float64
	expectedZeta   float64
}

var cgClasses = map[string]cgClass{
	"S": {1400, 7, 15, 10, 8.5971775078648},
	"W": {7000, 8, 15, 12, 10.362595087124},
	"A": {14000, 11, 15, 20, 17.130235054029},
	"B": {75000, 13, 75, 60, 22.712745482631},
}

const (
	cgSolverIterations = 25
	cgTolerance        = 1e-10
	// cgMinEigenvalue is the lower bound of the eigenvalues before the shift, and the ratio of the last term's weight to
	// the first's.
	cgMinEigenvalue = 0.1
)

type cgState struct {
	X    linalg.Vector
	Zeta float64
}

func runCG(ctx context.Context, w *executor.Worker, className string) (result, error) {
	class := cgClasses[className]
	layout, err := linalg.NewLayout(class.rowCount, 0)
	if err != nil {
		return result{}, err
	}
	var a linalg.Matrix
	err = executor.Loading(w, func() error {
		a, err = linalg.NewMatrix(ctx, w, layout, class.newEntryGenerator())
		return err
	})
	if err != nil {
		return result{}, err
	}
	initState := func() (cgState, error) {
		x, err := linalg.NewVector(ctx, w, layout, func(int) float64 { return 1 })
		return cgState{X: x}, err
	}
	state, err := executor.Loop(ctx, w, "inverse iteration", initState, func(_ int, state *cgState) (bool, error) {
		solution, err := linalg.CG(ctx, w, a, state.X, linalg.Options{Tolerance: linalg.NoTolerance, MaxIterations: cgSolverIterations})
		if err != nil {
			return false, err
		}
		dot, err := state.X.Dot(ctx, w, solution.X)
		if err != nil {
			return false, err
		}
		norm, err := solution.X.Norm(ctx, w)
		if err != nil {
			return false, err
		}
		state.X, state.Zeta = solution.X, class.shift+1/dot
		w.Report("zeta", state.Zeta)
		return false, state.X.Scale(ctx, w, 1/norm)
	}, executor.MaxIterations(class.iterations))
	return result{math.Abs(state.Zeta-class.expectedZeta) <= cgTolerance, state.Zeta}, err
}

// A cgTerm is the matrix weight * v v', for the sparse vector v with the given indexes and values.
type cgTerm struct {
	weight  float64
	indexes []int
	values  []float64
}

// generateTerms returns the terms whose sum, plus a multiple of the identity, is the matrix. Vector i has random
// nonzeros, and then its element i is set to 0.5. The weights decrease geometrically.
func (c cgClass) generateTerms() []cgTerm {
	random := newRandomGenerator(1)
	indexRange := float64(int(1) << bits.Len(uint(c.rowCount-1)))
	terms, weight, ratio := make([]cgTerm, c.rowCount), 1.0, math.Pow(cgMinEigenvalue, 1/float64(c.rowCount))
	for i := range terms {
		term := cgTerm{weight: weight}
		for len(term.indexes) < c.randomNonzeros {
			value, index := random.nextFloat(), int(indexRange*random.nextFloat())
			if index < c.rowCount && !slices.Contains(term.indexes, index) {
				term.indexes, term.values = append(term.indexes, index), append(term.values, value)
			}
		}
		if position := slices.Index(term.indexes, i); position >= 0 {
			term.values[position] = 0.5
		} else {
			term.indexes, term.values = append(term.indexes, i), append(term.values, 0.5)
		}
		terms[i], weight = term, weight*ratio
	}
	return terms
}

// newEntryGenerator returns the function that adds term i, and the shift of row i, to the matrix.
func (c cgClass) newEntryGenerator() func(i int, add linalg.AddFunc) {
	terms := c.generateTerms()
	return func(i int, add linalg.AddFunc) {
		term := terms[i]
		for j, row := range term.indexes {
			for k, col := range term.indexes {
				add(row, col, term.weight*term.values[j]*term.values[k])
			}
		}
		add(i, i, cgMinEigenvalue-c.shift)
	}
}
