package linalg

import (
	"context"
	"math"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel/vector"
)

// CG solves a x = b by the conjugate-gradient method. a and the preconditioner must be symmetric and definite. An
// iteration applies each once and has two allreduces. CG needs three work vectors.
//
// The package documentation describes what all solvers have in common.
func CG(ctx context.Context, w *executor.Worker, a Operator, b Vector, options Options) (Solution, error) {
	return solve(ctx, w, method{name: "cg", beginCycle: beginCG, iterate: iterateCG}, a, b, options)
}

// The work vectors of CG. cgProduct holds A p, and then M r.
const (
	cgResidual = iota
	cgDirection
	cgProduct
)

// cgState has the latest values of r'Mr and p'Ap.
type cgState struct{ rz, curvature float64 }

func beginCG(s *solverTask) error {
	r := s.getVector(cgResidual)
	z, _, err := preconditionCG(s, vector.Dot(r, r))
	copy(s.getVector(cgDirection), z)
	return err
}

func iterateCG(s *solverTask) (needsRestart bool, err error) {
	r, p, q := s.getVector(cgResidual), s.getVector(cgDirection), s.getVector(cgProduct)
	curvature, err := applyDot(s.a, q, p)
	if err != nil {
		return false, err
	}
	if err := updateQuadraticForm(s, &s.cg.curvature, s.sum(curvature), "p'Ap", "operator"); err != nil {
		return false, err
	}
	previousRZ := s.cg.rz
	alpha := previousRZ / s.cg.curvature
	z, rr, err := preconditionCG(s, vector.AddScaledSquares(r, r, -alpha, q))
	if err != nil {
		return false, err
	}
	vector.Advance(s.x, p, z, alpha*s.scale, s.cg.rz/previousRZ)
	s.setEstimate(math.Sqrt(rr))
	return false, nil
}

// preconditionCG takes the block's part of r'r. It returns z = M r and r'r, and updates s.cg.rz unless r is 0.
func preconditionCG(s *solverTask, blockRR float64) (z []float64, rr float64, err error) {
	z, rz := s.getVector(cgResidual), blockRR
	if r := z; s.preconditioner != nil {
		z = s.getVector(cgProduct)
		if rz, err = applyDot(s.preconditioner, z, r); err != nil {
			return nil, 0, err
		}
	}
	rr, rz = s.sumPair(blockRR, rz)
	if err := s.checkFinite("r'r", rr); err != nil || rr == 0 {
		return z, rr, err
	}
	return z, rr, updateQuadraticForm(s, &s.cg.rz, rz, "r'Mr", "preconditioner")
}

// updateQuadraticForm stores value in latest, unless it shows that the named operand is not definite.
func updateQuadraticForm(s *solverTask, latest *float64, value float64, name, operand string) error {
	if err := s.checkFinite(name, value); err != nil {
		return err
	}
	if value == 0 {
		return s.newBreakdown("%s is 0, so the %s is not definite; use GMRES", name, operand)
	}
	if *latest != 0 && (value > 0) != (*latest > 0) {
		return s.newBreakdown("%s changed sign from %g to %g, so the %s is not definite; use GMRES", name, *latest, value, operand)
	}
	*latest = value
	return nil
}
