package linalg_test

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

func TestPreconditionersSolveWithTheirPartOfTheMatrix(t *testing.T) {
	run(t, func(e env) {
		random := rand.New(rand.NewPCG(8, 8))
		for _, shape := range shapes {
			layout, x := newLayout(shape[0], shape[1]), generateVector(random, shape[0])
			expectSolve := func(name string, preconditioner linalg.Operator, m *mat.Dense, groupSize int) {
				var part mat.Dense
				part.Apply(func(i, j int, value float64) float64 {
					if i/groupSize != j/groupSize || layout.FindBlock(i) != layout.FindBlock(j) {
						return 0
					}
					return value
				}, m)
				y := e.gather(must(linalg.Apply(e.ctx, e.w, preconditioner, e.distribute(layout, x))))
				if residual := computeResidual(&part, y, x); !(residual < 1e-12) {
					t.Errorf("%s with groups of %d, %v: the residual is %v", name, groupSize, layout, residual)
				}
			}
			m := generateMatrix(random, shape[0], false)
			a := e.distributeMatrix(layout, m)
			expectSolve("Jacobi", must(linalg.NewJacobi(e.ctx, e.w, a)), m, 1)
			for _, groupSize := range []int{1, 3, 20, 1000} {
				expectSolve("block-Jacobi", must(linalg.NewBlockJacobi(e.ctx, e.w, a, groupSize)), m, groupSize)
			}
			// A tridiagonal matrix has no fill, so its ILU(0) is exact.
			tridiagonal := e.newTridiagonal(layout, -1, 3, 0.5)
			expectSolve("ILU", must(linalg.NewBlockILU(e.ctx, e.w, tridiagonal)), must(tridiagonal.Gather(e.ctx, e.w)), shape[0])
		}
	})
}

func TestBlockJacobiAcceptsRowsInDifferentUnits(t *testing.T) {
	run(t, func(e env) {
		layout := newLayout(2, 1)
		a := e.distributeMatrix(layout, mat.NewDense(2, 2, []float64{0, 1e-20, 1e20, 1e20}))
		y := e.gather(must(linalg.Apply(e.ctx, e.w, must(linalg.NewBlockJacobi(e.ctx, e.w, a, 2)), e.distribute(layout, mat.NewVecDense(2, []float64{2e-20, 5e20})))))
		if !mat.EqualApprox(y, mat.NewVecDense(2, []float64{3, 2}), 1e-14) {
			t.Errorf("%v, expected [3 2]", y.RawVector().Data)
		}
	})
}

func TestSingularPreconditionersAreRejected(t *testing.T) {
	run(t, func(e env) {
		layout := newLayout(4, 2)
		zeroDiagonal := e.distributeMatrix(layout, mat.NewDiagDense(4, []float64{1, 2, 3, 0}))
		expectError(t, getError(linalg.NewJacobi(e.ctx, e.w, zeroDiagonal)), "the diagonal is 0 in row 3")
		expectError(t, getError(linalg.NewBlockJacobi(e.ctx, e.w, zeroDiagonal, 2)), "the diagonal submatrix of rows 2 to 3 cannot be inverted")
		expectError(t, getError(linalg.NewBlockILU(e.ctx, e.w, zeroDiagonal)), "the pivot is 0 in row 3")
		expectError(t, getError(linalg.NewBlockILU(e.ctx, e.w, e.newTridiagonal(newLayout(4, 1), 1, 1, 1))), "the pivot is 0 in row 1")
		expectError(t, getError(linalg.NewBlockJacobi(e.ctx, e.w, zeroDiagonal, 0)), "groupSize is 0")
		matrixFree := linalg.NewOperator(layout, func(*taskgraph.Communicator, []float64, []float64) error { return nil })
		expectError(t, getError(linalg.NewJacobi(e.ctx, e.w, matrixFree)), "does not implement linalg.Diagonaler")
		expectError(t, getError(linalg.NewBlockILU(e.ctx, e.w, matrixFree)), "does not implement linalg.DiagonalBlocker")
	})
}
