package linalg_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

type solver struct {
	name  string
	solve func(context.Context, *executor.Worker, linalg.Operator, linalg.Vector, linalg.Options) (linalg.Solution, error)
}

var cg, bicgstab, gmres = solver{"cg", linalg.CG}, solver{"bicgstab", linalg.BiCGSTAB}, solver{"gmres", linalg.GMRES}

var solvers = []solver{cg, bicgstab, gmres}

func (e env) solve(s solver, a linalg.Operator, b linalg.Vector, options linalg.Options) linalg.Solution {
	return must(s.solve(e.ctx, e.w, a, b, options))
}

// newPreconditioners returns none, Jacobi, block-Jacobi and block ILU.
func (e env) newPreconditioners(a linalg.Operator) []linalg.Operator {
	return []linalg.Operator{nil, must(linalg.NewJacobi(e.ctx, e.w, a)), must(linalg.NewBlockJacobi(e.ctx, e.w, a, 5)), must(linalg.NewBlockILU(e.ctx, e.w, a))}
}

func computeResidual(a mat.Matrix, x, b mat.Vector) float64 {
	var r mat.VecDense
	r.MulVec(a, x)
	r.SubVec(b, &r)
	return r.Norm(2)
}

func TestSolversMatchDenseLU(t *testing.T) {
	run(t, func(e env) {
		random := rand.New(rand.NewPCG(5, 5))
		for _, shape := range shapes {
			for _, s := range solvers {
				layout, m, b := newLayout(shape[0], shape[1]), generateMatrix(random, shape[0], s.name == "cg"), generateVector(random, shape[0])
				var expected mat.VecDense
				check(expected.SolveVec(m, b))
				a, db := e.distributeMatrix(layout, m), e.distribute(layout, b)
				for i, preconditioner := range e.newPreconditioners(a) {
					solution := e.solve(s, a, db, linalg.Options{Tolerance: 1e-11, Preconditioner: preconditioner, Restart: 9})
					x := e.gather(solution.X)
					if residual := computeResidual(m, x, b); solution.Stop != linalg.Converged || !mat.EqualApprox(x, &expected, 1e-9) ||
						solution.Residual > 1e-11*b.Norm(2) || math.Abs(residual-solution.Residual) > 1e-14 {
						t.Errorf("%s, %v, preconditioner %d: %+v, with the true residual %v", s.name, layout, i, solution, residual)
					}
				}
			}
		}
	})
}

// In exact arithmetic, each method needs as many iterations as the operator has distinct eigenvalues.
func TestIterationCountEqualsEigenvalueCount(t *testing.T) {
	run(t, func(e env) {
		layout := newLayout(60, 3)
		for _, sign := range []float64{1, -1} {
			a := must(linalg.NewMatrix(e.ctx, e.w, layout, func(i int, add linalg.AddFunc) { add(i, i, sign*float64(1+i%5)) }))
			for _, s := range solvers {
				for i, preconditioner := range e.newPreconditioners(a) {
					solution, expected := e.solve(s, a, e.newConstant(layout, 1), linalg.Options{Preconditioner: preconditioner}), 1
					if preconditioner == nil {
						expected = 5
					}
					if solution.Iterations != expected || solution.Stop != linalg.Converged {
						t.Errorf("%s, sign %v, preconditioner %d: %+v, expected %d iterations", s.name, sign, i, solution, expected)
					}
				}
			}
		}
	})
}

func TestGMRESMinimizesResidualOverKrylovSpace(t *testing.T) {
	const length, iterations = 31, 4
	random := rand.New(rand.NewPCG(6, 6))
	m, b := generateMatrix(random, length, false), generateVector(random, length)
	powers, power := mat.NewDense(length, iterations, nil), mat.VecDenseCopyOf(b)
	for j := range iterations {
		power.MulVec(m, power)
		powers.SetCol(j, power.RawVector().Data)
	}
	var coefficients mat.VecDense
	check(coefficients.SolveVec(powers, b))
	run(t, func(e env) {
		layout := newLayout(length, 3)
		solution := e.solve(gmres, e.distributeMatrix(layout, m), e.distribute(layout, b), linalg.Options{MaxIterations: iterations})
		if expected := computeResidual(powers, &coefficients, b); math.Abs(solution.Residual-expected) > 1e-10 {
			t.Errorf("the residual is %v, but that of least squares is %v", solution.Residual, expected)
		}
	})
}

func TestSolversReportWhyTheyStopped(t *testing.T) {
	run(t, func(e env) {
		layout := newLayout(50, 3)
		a, b := e.newTridiagonal(layout, -1, 2.3, -1), e.distribute(layout, generateVector(rand.New(rand.NewPCG(7, 7)), 50))
		for _, s := range solvers {
			exact := e.solve(s, a, b, linalg.Options{Tolerance: 1e-12})
			for _, c := range []struct {
				name          string
				b             linalg.Vector
				options       linalg.Options
				stop          linalg.StopReason
				minIterations int
				maxIterations int
			}{
				{"limit", b, linalg.Options{MaxIterations: 7}, linalg.MaxIterations, 7, 7},
				{"limit at a report", b, linalg.Options{MaxIterations: 6, ReportInterval: 3}, linalg.MaxIterations, 6, 6},
				{"tolerance below rounding", b, linalg.Options{Tolerance: 1e-19, MaxIterations: math.MaxInt}, linalg.Stagnated, exact.Iterations, 2000},
				{"no tolerance", b, linalg.Options{Tolerance: linalg.NoTolerance, MaxIterations: 9999}, linalg.Stagnated, exact.Iterations, 9998},
				{"absolute tolerance", b, linalg.Options{AbsoluteTolerance: 0.1}, linalg.Converged, 1, exact.Iterations / 2},
				{"exact guess", b, linalg.Options{Guess: exact.X}, linalg.Converged, 0, 0},
				{"other guess", b, linalg.Options{Guess: b}, linalg.Converged, 10, 100},
				{"zero b", e.newConstant(layout, 0), linalg.Options{Guess: b}, linalg.Converged, 0, 0},
			} {
				solution := e.solve(s, a, c.b, c.options)
				r := must(linalg.Apply(e.ctx, e.w, a, solution.X))
				check(r.AddScaled(e.ctx, e.w, -1, c.b))
				if solution.Stop != c.stop || solution.Iterations < c.minIterations || solution.Iterations > c.maxIterations || solution.Residual != must(r.Norm(e.ctx, e.w)) {
					t.Errorf("%s, %s: %+v, expected %s after %d to %d iterations", s.name, c.name, solution, c.stop, c.minIterations, c.maxIterations)
				}
			}
		}
	})
}

func TestSolversAcceptHugeAndTinyRightHandSides(t *testing.T) {
	run(t, func(e env) {
		layout := newLayout(40, 3)
		a := e.newTridiagonal(layout, -1, 3, -1)
		for _, s := range solvers {
			expected := e.gather(e.solve(s, a, e.newConstant(layout, 1), linalg.Options{}).X)
			for _, scale := range []float64{0x1p-700, 0x1p700} {
				x := e.gather(e.solve(s, a, e.newConstant(layout, scale), linalg.Options{}).X)
				if x.ScaleVec(1/scale, x); !mat.EqualApprox(x, expected, 1e-14) {
					t.Errorf("%s: the solution for b = %g is not proportional to that for 1", s.name, scale)
				}
			}
		}
	})
}

func TestBiCGSTABRecoversFromBreakdown(t *testing.T) {
	// The second residual of this system is orthogonal to the first.
	m, b := mat.NewDense(3, 3, []float64{2, 0, 0, 1, 3, 0, 0, 1, 5}), mat.NewVecDense(3, []float64{1, 0, 0})
	run(t, func(e env) {
		layout := newLayout(3, 2)
		solution := e.solve(bicgstab, e.distributeMatrix(layout, m), e.distribute(layout, b), linalg.Options{})
		if residual := computeResidual(m, e.gather(solution.X), b); solution.Stop != linalg.Converged || residual > 1e-8 {
			t.Errorf("%+v, with the true residual %v", solution, residual)
		}
	})
}

func TestNumericalFailuresAreErrors(t *testing.T) {
	run(t, func(e env) {
		layout := newLayout(2, 2)
		newMatrix := func(values ...float64) linalg.Matrix { return e.distributeMatrix(layout, mat.NewDense(2, 2, values)) }
		newVector := func(values ...float64) linalg.Vector { return e.distribute(layout, mat.NewVecDense(2, values)) }
		expectFailure := func(s solver, a linalg.Operator, b linalg.Vector, options linalg.Options, stop linalg.StopReason, expected string) {
			t.Helper()
			solution, err := s.solve(e.ctx, e.w, a, b, options)
			if expectError(t, err, expected); solution.Stop != stop || !solution.X.Layout().Equal(layout) {
				t.Errorf("%s: %+v, expected %s", s.name, solution, stop)
			}
		}
		ones, definite, none := newVector(1, 1), newMatrix(2, 0, 0, 1), linalg.Options{}
		expectFailure(cg, newMatrix(1, 0, 0, -1), ones, none, linalg.Breakdown, "cg: breakdown in iteration 1, at the residual norm 1.4142135623730951: p'Ap is 0")
		expectFailure(cg, newMatrix(2, 0, 0, -1), ones, none, linalg.Breakdown, "p'Ap changed sign from 1 to -72, so the operator is not definite")
		expectFailure(cg, definite, ones, linalg.Options{Preconditioner: newMatrix(1, 0, 0, -1)}, linalg.Breakdown, "r'Mr is 0, so the preconditioner is not definite")
		expectFailure(bicgstab, newMatrix(0, 1, -1, 0), ones, none, linalg.Breakdown, "r'AMr is 0")
		expectFailure(gmres, newMatrix(1, -1, 1, -1), ones, none, linalg.Breakdown, "singular")
		returnsNaN := linalg.NewOperator(layout, func(_ *taskgraph.Communicator, y, _ []float64) error {
			y[0] = math.NaN()
			return nil
		})
		for _, s := range solvers {
			expectFailure(s, definite, newVector(1, math.NaN()), none, linalg.NotFinite, "element 1 of b is NaN")
			expectFailure(s, definite, newVector(1.7e308, 1.7e308), none, linalg.NotFinite, "the norm of b overflows")
			expectFailure(s, definite, ones, linalg.Options{Guess: newVector(math.Inf(1), 0)}, linalg.NotFinite, "element 0 of the guess is +Inf")
			expectFailure(s, returnsNaN, ones, none, linalg.NotFinite, "is NaN in iteration 1")
			expectFailure(s, definite, ones, linalg.Options{Preconditioner: returnsNaN}, linalg.NotFinite, "is NaN in iteration 1")
			if solution, _ := s.solve(e.ctx, e.w, newMatrix(1, 0, 0, 0), ones, none); solution.Stop == linalg.Converged {
				t.Errorf("%s converges on an inconsistent system: %+v", s.name, solution)
			}
		}
	})
}

func TestInvalidSolverArgumentsAreRejected(t *testing.T) {
	run(t, func(e env) {
		layout, otherLayout := newLayout(6, 2), newLayout(6, 3)
		a, b := e.newTridiagonal(layout, -1, 2, -1), e.newConstant(layout, 1)
		expectRejection := func(a linalg.Operator, options linalg.Options, expected string) {
			t.Helper()
			expectError(t, getError(linalg.CG(e.ctx, e.w, a, b, options)), expected)
		}
		expectRejection(nil, linalg.Options{}, "the operator is nil")
		expectRejection(linalg.Matrix{}, linalg.Options{}, "the operator is uninitialized")
		expectRejection(e.newTridiagonal(otherLayout, 0, 1, 0), linalg.Options{}, "the operator has length 6 in 3 blocks, but b has length 6 in 2 blocks")
		expectRejection(a, linalg.Options{Preconditioner: e.newTridiagonal(otherLayout, 0, 1, 0)}, "the preconditioner has length 6 in 3 blocks")
		expectRejection(a, linalg.Options{Guess: e.newConstant(otherLayout, 0)}, "the guess has length 6 in 3 blocks")
		expectRejection(a, linalg.Options{Tolerance: math.NaN()}, "Tolerance is NaN")
		expectRejection(a, linalg.Options{AbsoluteTolerance: -2}, "AbsoluteTolerance is -2")
		expectRejection(a, linalg.Options{Restart: -3}, "Restart is -3")
		expectRejection(linalg.NewOperator(layout, func(comm *taskgraph.Communicator, _, _ []float64) error {
			if comm.Rank() == 1 {
				return errors.New("the model diverged")
			}
			return nil
		}), linalg.Options{}, "the model diverged")
	})
}

func TestSolverReportsResidualToHistory(t *testing.T) {
	home := t.TempDir()
	result := must(twister2.Run(t.Context(), newJob(func(e env) {
		layout := newLayout(100, 2)
		e.w.SetResult(e.solve(cg, e.newTridiagonal(layout, -1, 2, -1), e.newConstant(layout, 1), linalg.Options{MaxIterations: 25, ReportInterval: 10}).Residual)
	}), twister2.Options{Home: home}))
	reported := map[string][]float64{}
	for _, loop := range must(history.Open(filepath.Join(home, "runs", result.Run))).Attempts[0].Loops {
		for _, point := range loop.Points {
			for _, value := range point.Values {
				reported[loop.Name+" "+value.Name] = append(reported[loop.Name+" "+value.Name], float64(value.Value))
			}
		}
	}
	var residual float64
	check(result.Decode(&residual))
	if !slices.Equal(reported["cg iterations"], []float64{10, 20, 25}) || slices.Index(reported["cg residual"], residual) != 2 {
		t.Errorf("the history has %v, expected three reports that end with the residual %v", reported, residual)
	}
}
