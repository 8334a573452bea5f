package linalg

import (
	"context"
	"math"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel/vector"
)

// BiCGSTAB solves a x = b, for any nonsingular a, by the stabilized biconjugate-gradient method with right
// preconditioning. An iteration applies a and the preconditioner twice and has three allreduces. BiCGSTAB needs five
// work vectors, or six with a preconditioner. After a breakdown it restarts, and fails only if it breaks down again at
// once.
//
// The package documentation describes what all solvers have in common.
func BiCGSTAB(ctx context.Context, w *executor.Worker, a Operator, b Vector, options Options) (Solution, error) {
	return solve(ctx, w, method{name: "bicgstab", beginCycle: beginBiCGSTAB, iterate: iterateBiCGSTAB}, a, b, options)
}

// The work vectors of BiCGSTAB.
const (
	bicgstabResidual         = iota // r
	bicgstabShadow                  // r0, the cycle's first residual
	bicgstabDirection               // p
	bicgstabDirectionProduct        // v = A M p
	bicgstabResidualProduct         // t = A M r
	bicgstabPreconditioned          // M p, and then M r
)

type bicgstabState struct {
	rho        float64 // r0'r
	shadowNorm float64
}

// minShadowCosine is the cosine of the angle between r0 and r below which their dot product is only rounding error.
const minShadowCosine = 0x1p-52

func beginBiCGSTAB(s *solverTask) error {
	r := s.getVector(bicgstabResidual)
	copy(s.getVector(bicgstabShadow), r)
	copy(s.getVector(bicgstabDirection), r)
	norm := s.residual / s.scale
	s.bicgstab = bicgstabState{rho: norm * norm, shadowNorm: norm}
	return nil
}

func iterateBiCGSTAB(s *solverTask) (needsRestart bool, err error) {
	r, shadow, p := s.getVector(bicgstabResidual), s.getVector(bicgstabShadow), s.getVector(bicgstabDirection)
	v, t := s.getVector(bicgstabDirectionProduct), s.getVector(bicgstabResidualProduct)

	// The biconjugate-gradient step.
	z, err := s.applyPreconditioned(v, p, bicgstabPreconditioned)
	if err != nil {
		return false, err
	}
	denominator := s.sum(vector.Dot(shadow, v))
	if err := s.checkFinite("r0'AMp", denominator); err != nil {
		return false, err
	}
	alpha := s.bicgstab.rho / denominator
	if !isFinite(alpha) {
		if s.cycleIterations == 0 {
			return false, s.newBreakdown("r'AMr is %g for the residual r; use GMRES", denominator)
		}
		return restartAfterBreakdown(s), nil
	}
	vector.AddScaled(s.x, s.x, alpha*s.scale, z)
	vector.AddScaled(r, r, -alpha, v)

	// The step that minimizes the residual along t.
	if z, err = s.applyPreconditioned(t, r, bicgstabPreconditioned); err != nil {
		return false, err
	}
	var tr, tt float64
	for first, end := range iterateTiles(len(r)) {
		tr, tt = tr+vector.Dot(t[first:end], r[first:end]), tt+vector.Dot(t[first:end], t[first:end])
	}
	tr, tt = s.sumPair(tr, tt)
	if err := s.checkFinite("|AMr|^2", tt); err != nil {
		return false, err
	}
	if tr == 0 || tt == 0 { // This includes r = 0, for which the restart detects convergence.
		return restartAfterBreakdown(s), nil
	}
	omega := tr / tt
	var rr, rho float64
	for first, end := range iterateTiles(len(r)) {
		x, r := s.x[first:end], r[first:end]
		vector.AddScaled(x, x, omega*s.scale, z[first:end])
		rr += vector.AddScaledSquares(r, r, -omega, t[first:end])
		rho += vector.Dot(shadow[first:end], r)
	}
	rr, rho = s.sumPair(rr, rho)
	if err := s.checkFinite("r'r", rr); err != nil {
		return false, err
	}
	if s.setEstimate(math.Sqrt(rr)); s.residual <= s.cycleTarget {
		return false, nil
	}
	if math.Abs(rho) <= minShadowCosine*s.bicgstab.shadowNorm*math.Sqrt(rr) {
		return restartAfterBreakdown(s), nil
	}

	beta := rho / s.bicgstab.rho * (alpha / omega)
	for first, end := range iterateTiles(len(r)) {
		p := p[first:end]
		vector.AddScaled(p, p, -omega, v[first:end])
		vector.AddScaled(p, r[first:end], beta, p)
	}
	s.bicgstab.rho = rho
	return false, nil
}

// restartAfterBreakdown exempts the cycle from the test for stagnation, because the residual of BiCGSTAB is not
// monotonic. It returns true.
func restartAfterBreakdown(s *solverTask) bool {
	s.cycleResidual = 0
	return true
}
