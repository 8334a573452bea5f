package linalg_test

import (
	"context"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg"
)

// An env is one worker of a test's job. Its methods panic on an error, which fails the job.
type env struct {
	ctx context.Context
	w   *executor.Worker
}

func newJob(body func(e env)) twister2.Job {
	return twister2.Job{Name: "test", Run: func(ctx context.Context, w *executor.Worker) error {
		body(env{ctx, w})
		return nil
	}}
}

func runWith(t *testing.T, options twister2.Options, body func(e env)) twister2.Result {
	t.Helper()
	options.Home, options.Stderr = t.TempDir(), io.Discard
	result, err := twister2.Run(t.Context(), newJob(body), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// run runs body on two workers.
func run(t *testing.T, body func(e env)) {
	t.Helper()
	runWith(t, twister2.Options{Workers: 2, Threads: 1}, body)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func getError[T any](_ T, err error) error { return err }

func expectError(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("the error is %v, expected one with %q", err, expected)
	}
}

func newLayout(length, blockCount int) linalg.Layout {
	return must(linalg.NewLayout(length, blockCount))
}

func (e env) distribute(layout linalg.Layout, v mat.Vector) linalg.Vector {
	return must(linalg.DistributeVector(e.ctx, e.w, layout, v))
}

func (e env) distributeMatrix(layout linalg.Layout, m mat.Matrix) linalg.Matrix {
	return must(linalg.DistributeMatrix(e.ctx, e.w, layout, m))
}

func (e env) newConstant(layout linalg.Layout, value float64) linalg.Vector {
	return must(linalg.NewVector(e.ctx, e.w, layout, func(int) float64 { return value }))
}

func (e env) gather(v linalg.Vector) *mat.VecDense { return must(v.Gather(e.ctx, e.w)) }

// newTridiagonal returns the matrix with the given subdiagonal, diagonal and superdiagonal.
func (e env) newTridiagonal(layout linalg.Layout, lower, diagonal, upper float64) linalg.Matrix {
	return must(linalg.NewMatrix(e.ctx, e.w, layout, func(i int, add linalg.AddFunc) {
		add(i, i, diagonal)
		if i > 0 {
			add(i, i-1, lower)
			add(i-1, i, upper)
		}
	}))
}

// shapes lists the lengths and block counts of the property tests.
var shapes = [][2]int{{1, 1}, {2, 2}, {7, 1}, {7, 7}, {33, 2}, {33, 3}, {101, 1}, {101, 4}, {101, 13}}

func generateVector(random *rand.Rand, length int) *mat.VecDense {
	v := mat.NewVecDense(length, nil)
	for i := range length {
		v.SetVec(i, random.NormFloat64())
	}
	return v
}

// generateMatrix returns a sparse matrix with a band and scattered entries, whose positive diagonal dominates.
func generateMatrix(random *rand.Rand, length int, isSymmetric bool) *mat.Dense {
	m := mat.NewDense(length, length, nil)
	for i := range length {
		for _, j := range []int{(i + 1) % length, random.IntN(length), random.IntN(length)} {
			m.Set(i, j, random.NormFloat64())
		}
	}
	if isSymmetric {
		m.Add(m, mat.DenseCopyOf(m.T()))
	}
	for i := range length {
		m.Set(i, i, 0.1+mat.Norm(m.RowView(i), 1)*(1+random.Float64()))
	}
	return m
}
