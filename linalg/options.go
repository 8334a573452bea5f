package linalg

import (
	"cmp"
	"errors"
	"fmt"
)

// NoTolerance is the Options.Tolerance that turns the relative test off.
const NoTolerance = -1

// Options configure a solver. The zero value of each field selects its default.
type Options struct {
	// The solver has converged when |b - A x| <= max(Tolerance * |b|, AbsoluteTolerance), in the Euclidean norm. The
	// defaults are 1e-8 and 0.
	Tolerance, AbsoluteTolerance float64
	// MaxIterations limits the iterations. For GMRES it counts inner ones. The default is ten times the length of b.
	MaxIterations int
	// Preconditioner is a linear approximation of the inverse of A. The default is none.
	Preconditioner Operator
	// Guess is the initial x, which is not modified. The default is zero.
	Guess Vector
	// Restart is the number of iterations after which GMRES restarts. The default is 30.
	Restart int
	// ReportInterval is the number of iterations in one iteration of the solver's executor.Loop, after which it reports
	// the residual and may checkpoint. It does not affect the result. The default is 25.
	ReportInterval int
}

// resolve validates the arguments of a solver, and replaces zero values with the defaults.
func (o *Options) resolve(a Operator, b Vector) error {
	if a == nil {
		return errors.New("linalg: the operator is nil")
	}
	err := checkLayoutsMatch("the operator", a.Layout(), "b", b.layout)
	if err == nil && o.Preconditioner != nil {
		err = checkLayoutsMatch("the preconditioner", o.Preconditioner.Layout(), "b", b.layout)
	}
	if err == nil && o.hasGuess() {
		err = checkLayoutsMatch("the guess", o.Guess.layout, "b", b.layout)
	}
	switch {
	case err != nil:
		return err
	case !isFinite(o.Tolerance) || o.Tolerance < 0 && o.Tolerance != NoTolerance:
		return fmt.Errorf("linalg: Tolerance is %v, but must be positive and finite, 0 for the default, or NoTolerance", o.Tolerance)
	case !isFinite(o.AbsoluteTolerance) || o.AbsoluteTolerance < 0:
		return fmt.Errorf("linalg: AbsoluteTolerance is %v, but must be finite and not negative", o.AbsoluteTolerance)
	case min(o.MaxIterations, o.Restart, o.ReportInterval) < 0:
		return fmt.Errorf("linalg: MaxIterations is %d, Restart is %d and ReportInterval is %d, but none may be negative", o.MaxIterations, o.Restart, o.ReportInterval)
	}
	o.Tolerance = max(cmp.Or(o.Tolerance, 1e-8), 0)
	o.MaxIterations, o.ReportInterval = cmp.Or(o.MaxIterations, 10*b.layout.Len()), cmp.Or(o.ReportInterval, 25)
	o.Restart = min(cmp.Or(o.Restart, 30), b.layout.Len())
	return nil
}

func (o *Options) hasGuess() bool { return o.Guess.layout.BlockCount() > 0 }

// A Solution is the result of a solver.
type Solution struct {
	// X is a new vector. After a breakdown it is the last iterate.
	X Vector
	// Stop is why the solver stopped.
	Stop StopReason
	// Iterations is the number of iterations.
	Iterations int
	// Residual is the Euclidean norm of b - A X, computed from X. After an error it is the last estimate.
	Residual float64
}

// A StopReason is why a solver stopped.
type StopReason string

// A solver returns an error with Breakdown and NotFinite, and none with the others.
const (
	Converged     StopReason = "converged"      // the residual meets the tolerance
	MaxIterations StopReason = "max-iterations" // the iteration limit was reached first
	Stagnated     StopReason = "stagnated"      // a restart did not reduce the residual, as when rounding errors exceed the tolerance
	Breakdown     StopReason = "breakdown"      // the method cannot continue with this operator or preconditioner
	NotFinite     StopReason = "not-finite"     // a NaN or an infinity occurred
)
