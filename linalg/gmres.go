package linalg

import (
	"context"
	"math"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel/vector"
	"github.com/twister2go/twister2/taskgraph"
)

// GMRES solves a x = b, for any nonsingular a, by the generalized minimal residual method with right preconditioning.
// It restarts after Options.Restart iterations, and needs that many work vectors and two more. An iteration applies a
// and the preconditioner once. It orthogonalizes by classical Gram-Schmidt, with two allreduces, and repeats that after
// severe cancellation.
//
// The package documentation describes what all solvers have in common.
func GMRES(ctx context.Context, w *executor.Worker, a Operator, b Vector, options Options) (Solution, error) {
	return solve(ctx, w, method{name: "gmres", beginCycle: beginGMRES, iterate: iterateGMRES, endCycle: endGMRES}, a, b, options)
}

// The work vectors of GMRES. The orthonormal basis is those from gmresBasis.
const (
	gmresScratch = iota // the residual at the start of a cycle, and then M times a vector
	gmresBasis
)

// gmresState is the QR factorization of a cycle's Hessenberg matrix, by Givens rotations.
type gmresState struct {
	columns   [][]float64 // of the triangular factor, each down to the diagonal
	rotations []rotation
	rotated   []float64 // the rotated right-hand side, whose last element is the residual norm up to its sign
}

type rotation struct{ cos, sin float64 }

// apply rotates pair[0] and pair[1].
func (r rotation) apply(pair []float64) {
	pair[0], pair[1] = math.FMA(r.cos, pair[0], r.sin*pair[1]), math.FMA(r.cos, pair[1], -r.sin*pair[0])
}

func beginGMRES(s *solverTask) error {
	norm := s.residual / s.scale
	vector.Scale(s.getVector(gmresBasis), 1/norm, s.getVector(gmresScratch))
	s.gmres = gmresState{rotated: []float64{norm}}
	return nil
}

const (
	// minRemainingFraction is the fraction of a vector's norm that orthogonalization must leave, or else is repeated.
	minRemainingFraction = 0.1
	// minRelativePivot is the fraction of its column's norm below which a pivot is only rounding error.
	minRelativePivot = 0x1p-50
)

func iterateGMRES(s *solverTask) (needsRestart bool, err error) {
	g, j := &s.gmres, s.cycleIterations
	next := s.getVector(gmresBasis + j + 1)
	basis := s.vectors[gmresBasis:][:j+1]
	if _, err := s.applyPreconditioned(next, basis[j], gmresScratch); err != nil {
		return false, err
	}
	column := make([]float64, j+2)
	norm := orthogonalize(s, next, basis, column)
	if norm < minRemainingFraction*computeNorm(column) {
		norm = orthogonalize(s, next, basis, column)
	}
	if err := s.checkFinite("the norm of the next basis vector", norm); err != nil {
		return false, err
	}

	column[j+1] = norm
	for i, r := range g.rotations {
		r.apply(column[i:])
	}
	pivot := combineNorms(column[j], norm)
	if pivot <= minRelativePivot*computeNorm(column) {
		if j == 0 {
			return false, s.newBreakdown("AMr is 0 for the residual r, so the operator or the preconditioner is singular")
		}
		return true, nil // A M is singular on the basis, so the cycle ends without this column.
	}
	r := rotation{column[j] / pivot, norm / pivot}
	column[j] = pivot
	g.columns, g.rotations, g.rotated = append(g.columns, column[:j+1]), append(g.rotations, r), append(g.rotated, 0)
	r.apply(g.rotated[j:])
	if s.setEstimate(math.Abs(g.rotated[j+1])); norm == 0 || j+1 == s.options.Restart {
		return true, nil
	}
	vector.Scale(next, 1/norm, next)
	return false, nil
}

// orthogonalize subtracts from v its projection on basis, adds the coefficients to column, and returns v's new norm.
func orthogonalize(s *solverTask, v []float64, basis [][]float64, column []float64) float64 {
	dots := make([]float64, len(basis))
	for first, end := range iterateTiles(len(v)) {
		for i, b := range basis {
			dots[i] += vector.Dot(v[first:end], b[first:end])
		}
	}
	s.comm.AllReduceVector(dots, taskgraph.Sum)
	var norm float64
	for first, end := range iterateTiles(len(v)) {
		tile := v[first:end]
		for i, b := range basis {
			vector.AddScaled(tile, tile, -dots[i], b[first:end])
		}
		norm = combineNorms(norm, computeNorm(tile))
	}
	for i, dot := range dots {
		column[i] += dot
	}
	return s.comm.AllReduce(norm, combineNorms)
}

// endGMRES solves the triangular system, and adds M times that combination of the basis to x.
func endGMRES(s *solverTask) error {
	columns := s.gmres.columns
	coefficients := s.gmres.rotated[:len(columns)]
	for j := len(columns) - 1; j >= 0; j-- {
		coefficients[j] /= columns[j][j]
		vector.AddScaled(coefficients[:j], coefficients[:j], -coefficients[j], columns[j][:j])
	}
	update := s.getVector(gmresBasis)
	combineBlocks(update, coefficients, s.vectors[gmresBasis:])
	update, err := s.precondition(gmresScratch, update)
	if err == nil {
		vector.AddScaled(s.x, s.x, s.scale, update)
	}
	return err
}
