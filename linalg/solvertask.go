package linalg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel/vector"
	"github.com/twister2go/twister2/taskgraph"
)

// A method is a Krylov method. It runs in cycles, each of which starts from the true residual b - A x. A cycle ends
// when the method's estimate of the residual meets the tolerance, or when the method needs a restart. Only a true
// residual counts as convergence.
type method struct {
	name string
	// beginCycle starts from the residual in work vector 0, which has been divided by scale.
	beginCycle func(s *solverTask) error
	// iterate runs one iteration and calls setEstimate. It reports whether the cycle must end.
	iterate func(s *solverTask) (needsRestart bool, err error)
	// endCycle, unless nil, brings x up to date.
	endCycle func(s *solverTask) error
}

// progress is what the job needs to know of a solver. It is equal in all tasks.
type progress struct {
	iterations int
	residual   float64 // the true norm between cycles, and an estimate within one
	stop       StopReason
	failure    string // the text of the solver's error, if any
}

// A workspace is one block's share of a solver's state. All fields except vectors are equal in all blocks.
type workspace struct {
	progress
	vectors   [][]float64
	threshold float64 // the residual norm that counts as convergence

	cycleTarget     float64 // the estimate at which the cycle ends
	cycleIterations int
	// cycleResidual is the norm at the start of the cycle, which the cycle must reduce. It is 0 if there is no such bound.
	cycleResidual float64
	// scale is a power of two by which the cycle's vectors are divided, so that their squares stay in range.
	scale float64

	cg       cgState
	bicgstab bicgstabState
	gmres    gmresState
}

// A solverTask runs a method on one block, during one execution.
type solverTask struct {
	*workspace
	method            method
	options           *Options
	comm              *taskgraph.Communicator
	a, preconditioner BlockOperator
	b, x              []float64
	firstRow          int
}

// A stopError is a numerical failure, which all tasks detect in the same iteration.
type stopError struct {
	reason StopReason
	text   string
}

func (e *stopError) Error() string { return e.text }

// run advances the solver by one report interval, or until it stops.
func (s *solverTask) run() error {
	err := s.runIterations()
	if failure, ok := errors.AsType[*stopError](err); ok {
		s.stop, s.failure, err = failure.reason, failure.text, nil
	}
	if s.stop != "" {
		s.vectors = nil // A finished Loop may be checkpointed.
	}
	return err
}

// minCycleReduction ends a cycle before the squares of its residual can underflow.
const minCycleReduction = 0x1p-200

func (s *solverTask) runIterations() error {
	if s.iterations == 0 {
		if err := s.start(); err != nil {
			return err
		}
	}
	for i := 0; i < s.options.ReportInterval && s.stop == ""; i++ {
		needsRestart, err := s.method.iterate(s)
		if err != nil {
			return err
		}
		s.iterations, s.cycleIterations = s.iterations+1, s.cycleIterations+1
		if needsRestart || s.residual <= s.cycleTarget || s.iterations == s.options.MaxIterations {
			if err := s.restart(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *solverTask) start() error {
	bNorm, err := s.computeInputNorm("b", s.b)
	if err != nil {
		return err
	}
	s.threshold = max(s.options.Tolerance*bNorm, s.options.AbsoluteTolerance)
	if s.options.hasGuess() && bNorm > 0 {
		if _, err := s.computeInputNorm("the guess", s.x); err != nil {
			return err
		}
		return s.restart()
	}
	clear(s.x)
	copy(s.getVector(0), s.b)
	return s.stopOrBeginCycle(bNorm)
}

// computeInputNorm returns the norm of an argument of the solver, or an error that names its first element that is not
// finite.
func (s *solverTask) computeInputNorm(name string, block []float64) (float64, error) {
	norm := s.comm.AllReduce(computeNorm(block), combineNorms)
	if isFinite(norm) {
		return norm, nil
	}
	var text string
	if i := slices.IndexFunc(block, func(value float64) bool { return !isFinite(value) }); i >= 0 {
		text = fmt.Sprintf("element %d of %s is %v", s.firstRow+i, name, block[i])
	}
	text = s.comm.AllReduce(text, func(a, b string) string { return cmp.Or(a, b) })
	return norm, &stopError{NotFinite, cmp.Or(text, "the norm of "+name+" overflows")}
}

// restart ends the current cycle, if any, and computes the true residual.
func (s *solverTask) restart() error {
	if s.cycleIterations > 0 && s.method.endCycle != nil {
		if err := s.method.endCycle(s); err != nil {
			return err
		}
	}
	r := s.getVector(0)
	if err := s.a.Apply(r, s.x); err != nil {
		return err
	}
	vector.AddScaled(r, s.b, -1, r)
	return s.stopOrBeginCycle(s.comm.AllReduce(computeNorm(r), combineNorms))
}

// stopOrBeginCycle takes the norm of the true residual, which is in work vector 0.
func (s *solverTask) stopOrBeginCycle(norm float64) error {
	switch s.residual = norm; {
	case !isFinite(norm):
		return &stopError{NotFinite, fmt.Sprintf("the norm of b - A x is %v after %d iterations", norm, s.iterations)}
	case norm <= s.threshold:
		s.stop = Converged
	case s.iterations == s.options.MaxIterations:
		s.stop = MaxIterations
	case s.cycleResidual > 0 && norm >= s.cycleResidual:
		s.stop = Stagnated
	default:
		s.cycleIterations, s.cycleResidual, s.cycleTarget = 0, norm, max(s.threshold, norm*minCycleReduction)
		if s.scale = findSafeScale(norm); s.scale != 1 {
			vector.Scale(s.getVector(0), 1/s.scale, s.getVector(0))
		}
		return s.method.beginCycle(s)
	}
	return nil
}

// setEstimate takes the norm of the scaled residual.
func (s *solverTask) setEstimate(scaledNorm float64) { s.residual = scaledNorm * s.scale }

// getVector returns a work vector, which it allocates on first use.
func (s *solverTask) getVector(index int) []float64 {
	for len(s.vectors) <= index {
		s.vectors = append(s.vectors, make([]float64, len(s.b)))
	}
	return s.vectors[index]
}

// precondition returns M x, in the work vector with the given index, or x itself if there is no preconditioner.
func (s *solverTask) precondition(index int, x []float64) ([]float64, error) {
	if s.preconditioner == nil {
		return x, nil
	}
	y := s.getVector(index)
	return y, s.preconditioner.Apply(y, x)
}

// applyPreconditioned sets y to A M x, and returns the result of precondition.
func (s *solverTask) applyPreconditioned(y, x []float64, index int) ([]float64, error) {
	z, err := s.precondition(index, x)
	if err != nil {
		return nil, err
	}
	return z, s.a.Apply(y, z)
}

// sum returns the sum of value over all blocks.
func (s *solverTask) sum(value float64) float64 { return s.comm.AllReduce(value, executor.Add) }

// sumPair is sum for two values, in one collective.
func (s *solverTask) sumPair(first, second float64) (float64, float64) {
	sums := s.comm.AllReduce([2]float64{first, second}, addPairs)
	return sums[0], sums[1]
}

func addPairs(a, b [2]float64) [2]float64 { return [2]float64{a[0] + b[0], a[1] + b[1]} }

// checkFinite returns an error unless value, the quantity called name of the current iteration, is finite.
func (s *solverTask) checkFinite(name string, value float64) error {
	if !isFinite(value) {
		return &stopError{NotFinite, fmt.Sprintf("%s is %v in iteration %d; the last residual norm is %g", name, value, s.iterations+1, s.residual)}
	}
	return nil
}

// newBreakdown returns the error for a breakdown in the current iteration.
func (s *solverTask) newBreakdown(format string, args ...any) error {
	return &stopError{Breakdown, fmt.Sprintf("breakdown in iteration %d, at the residual norm %g: %s", s.iterations+1, s.residual, fmt.Sprintf(format, args...))}
}
