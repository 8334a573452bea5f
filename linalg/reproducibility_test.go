package linalg_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/kernel"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/twister2test"
)

// solveFixedSystem returns the iteration count, the residual and x for a system that no architecture rounds differently.
func (e env) solveFixedSystem(s solver, options linalg.Options) []float64 {
	const length = 331
	layout := newLayout(length, 5)
	a := must(linalg.NewMatrix(e.ctx, e.w, layout, func(i int, add linalg.AddFunc) {
		random := rand.New(rand.NewPCG(uint64(i), 9))
		for _, j := range []int{(i + 1) % length, random.IntN(length)} {
			weight := 1 / float64(1+random.IntN(99))
			add(i, i, weight)
			add(j, j, weight)
			add(i, j, -weight)
			add(j, i, -weight)
		}
		add(i, i, 0.001)
	}))
	b := must(linalg.NewVector(e.ctx, e.w, layout, func(i int) float64 { return 1 / float64(1+i) }))
	options.Preconditioner, options.Restart = must(linalg.NewBlockILU(e.ctx, e.w, a)), 7
	solution := e.solve(s, a, b, options)
	return append([]float64{float64(solution.Iterations), solution.Residual}, e.gather(solution.X).RawVector().Data...)
}

func TestResultsDependOnlyOnTheLayout(t *testing.T) {
	// The checksums pin the rounding, so that the test also compares architectures.
	expectedChecksums := map[string]uint64{"cg": 0xbb236db9af5fe539, "bicgstab": 0xc8a789bd15c78af3, "gmres": 0x2e6dcca23fe8707b}
	for _, s := range solvers {
		// twister2test varies the worker count, and resumes from a checkpoint in the middle of the solve.
		expected := twister2test.Run[[]float64](t, newJob(func(e env) { e.w.SetResult(e.solveFixedSystem(s, linalg.Options{ReportInterval: 3})) }))
		var checksum uint64
		for _, value := range expected {
			checksum = 31*checksum + math.Float64bits(value)
		}
		if checksum != expectedChecksums[s.name] {
			t.Errorf("%s: the checksum after %v iterations is %#x, expected %#x", s.name, expected[0], checksum, expectedChecksums[s.name])
		}
		for _, set := range kernel.Supported() {
			restore := kernel.Force(set)
			runWith(t, twister2.Options{Threads: 1 + int(set)}, func(e env) {
				for _, interval := range []int{1, 0, 1000} {
					if !slices.Equal(e.solveFixedSystem(s, linalg.Options{ReportInterval: interval}), expected) {
						t.Errorf("%s: the result differs with %v and ReportInterval %d", s.name, set, interval)
					}
				}
			})
			restore()
		}
	}
}

func TestSolversResumeInsideUserLoop(t *testing.T) {
	const length, stepCount = 63, 5
	type state struct {
		U, Total linalg.Vector
		A        linalg.Matrix
	}
	// The implicit Euler method divides an eigenvector of the matrix by its eigenvalue in each step.
	eigenvalue := 3 - 2*math.Cos(math.Pi/(length+1))
	for _, s := range solvers {
		ratios := twister2test.Run[[2]float64](t, newJob(func(e env) {
			layout := newLayout(length, 4)
			initial := must(linalg.NewVector(e.ctx, e.w, layout, func(i int) float64 { return math.Sin(math.Pi * float64(i+1) / (length + 1)) }))
			initState := func() (state, error) {
				return state{must(initial.Clone(e.ctx, e.w)), e.newConstant(layout, 0), e.newTridiagonal(layout, -1, 3, -1)}, nil
			}
			final := must(executor.Loop(e.ctx, e.w, "time", initState, func(_ int, state *state) (bool, error) {
				options := linalg.Options{Tolerance: 1e-12, ReportInterval: 2, Guess: state.U, Preconditioner: must(linalg.NewBlockJacobi(e.ctx, e.w, state.A, 3))}
				state.U = e.solve(s, state.A, state.U, options).X
				return false, state.Total.AddScaled(e.ctx, e.w, 1, state.U)
			}, executor.MaxIterations(stepCount)))
			norm := must(initial.Norm(e.ctx, e.w))
			e.w.SetResult([2]float64{must(final.U.Norm(e.ctx, e.w)) / norm, must(final.Total.Norm(e.ctx, e.w)) / norm})
		}))
		last := math.Pow(eigenvalue, -stepCount)
		if total := (1 - last) / (eigenvalue - 1); math.Abs(ratios[0]-last) > 1e-10 || math.Abs(ratios[1]-total) > 1e-10 {
			t.Errorf("%s: the norms are %v, expected %v and %v", s.name, ratios, last, total)
		}
	}
}
