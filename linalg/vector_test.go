package linalg_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

func TestLayoutCoversIndexesInOrder(t *testing.T) {
	for _, shape := range append(shapes, [2]int{1, 0}, [2]int{100003, 0}) {
		layout, next := newLayout(shape[0], shape[1]), 0
		for block := range layout.BlockCount() {
			first, end := layout.Range(block)
			if first != next || end <= first || layout.FindBlock(first) != block || layout.FindBlock(end-1) != block {
				t.Errorf("%v: block %d is [%d, %d), expected a start at %d", layout, block, first, end, next)
			}
			next = end
		}
		if next != shape[0] || layout.Len() != shape[0] {
			t.Errorf("%v ends at %d, expected %d", layout, next, shape[0])
		}
	}
	if count := newLayout(1e6, 0).BlockCount(); count != 16 {
		t.Errorf("a million indexes have %d blocks, but the documentation says 16", count)
	}
}

func TestInvalidLayoutIsRejected(t *testing.T) {
	expectError(t, getError(linalg.NewLayout(0, 0)), "the length is 0")
	expectError(t, getError(linalg.NewLayout(3, 4)), "the block count is 4, but must be from 1 to the length 3")
	expectError(t, getError(linalg.NewLayout(3, -1)), "the block count is -1")
	expectError(t, getError(linalg.NewLayoutFromLengths(nil)), "blockLengths is empty")
	expectError(t, getError(linalg.NewLayoutFromLengths([]int{2, 0})), "block 1 has length 0")
}

func TestVectorOperationsMatchGonum(t *testing.T) {
	run(t, func(e env) {
		random := rand.New(rand.NewPCG(1, 1))
		for _, shape := range append(shapes, [2]int{5003, 2}) {
			layout := newLayout(shape[0], shape[1])
			x, y := generateVector(random, shape[0]), generateVector(random, shape[0])
			dx, dy := e.distribute(layout, x), e.distribute(layout, y)
			actual := mat.NewVecDense(4, []float64{must(dx.Sum(e.ctx, e.w)), must(dx.Dot(e.ctx, e.w, dy)), must(dx.Dot(e.ctx, e.w, dx)), must(dx.Norm(e.ctx, e.w))})
			if expected := mat.NewVecDense(4, []float64{mat.Sum(x), mat.Dot(x, y), mat.Dot(x, x), x.Norm(2)}); !mat.EqualApprox(actual, expected, 1e-12) {
				t.Errorf("%v: the reductions are %v, expected %v", layout, actual.RawVector().Data, expected.RawVector().Data)
			}

			clone := must(dy.Clone(e.ctx, e.w))
			check(dy.Scale(e.ctx, e.w, 3))
			check(dy.AddScaled(e.ctx, e.w, -0.5, dx))
			check(dy.AddScaled(e.ctx, e.w, 2, dy))
			check(dy.Combine(e.ctx, e.w, []float64{2, -1, 7, 1}, dx, dy, clone, dx))
			expected := mat.NewVecDense(shape[0], nil)
			expected.ScaleVec(-2, y)
			expected.AddScaledVec(expected, 4.5, x)
			if !mat.EqualApprox(e.gather(dy), expected, 1e-13) || !mat.Equal(e.gather(clone), y) || !mat.Equal(e.gather(dx), x) {
				t.Errorf("%v: the updated vector is wrong, or an operand has changed", layout)
			}
		}
	})
}

func TestNormSurvivesOverflowAndUnderflow(t *testing.T) {
	run(t, func(e env) {
		for _, value := range []float64{0, 0x1p-1074, 1e-300, 1e-160, 1e160, 1e300, math.Inf(-1)} {
			norm := must(e.newConstant(newLayout(100, 4), value).Norm(e.ctx, e.w))
			if expected := 10 * math.Abs(value); norm != expected && !(math.Abs(norm/expected-1) < 1e-14) {
				t.Errorf("100 elements of %v have the norm %v", value, norm)
			}
		}
	})
}

func TestVectorSharesBlocksWithDataSet(t *testing.T) {
	run(t, func(e env) {
		blocks := must(executor.Make(e.ctx, e.w, 3, func(t *taskgraph.Task) ([]float64, error) { return []float64{1, 2, 3}[t.Index():], nil }))
		v := must(linalg.NewVectorFromBlocks(e.ctx, e.w, blocks))
		check(v.Scale(e.ctx, e.w, 2))
		first := must(executor.AllGather(e.ctx, e.w, blocks))[0]
		if !v.Layout().Equal(must(linalg.NewLayoutFromLengths([]int{3, 2, 1}))) || first[2] != 6 || v.Blocks() != blocks {
			t.Errorf("the layout has %v, and the first partition is %v", v.Layout(), first)
		}
	})
}

func TestMismatchedVectorsAreRejected(t *testing.T) {
	run(t, func(e env) {
		x := e.newConstant(newLayout(6, 2), 1)
		expectError(t, getError(x.Dot(e.ctx, e.w, e.newConstant(newLayout(7, 2), 1))), "the vector has length 6 in 2 blocks, but x has length 7 in 2 blocks")
		expectError(t, x.AddScaled(e.ctx, e.w, 1, e.newConstant(newLayout(6, 3), 1)), "x has length 6 in 3 blocks")
		uneven := e.newConstant(must(linalg.NewLayoutFromLengths([]int{1, 5})), 1)
		expectError(t, x.Combine(e.ctx, e.w, []float64{1, 1}, x, uneven), "block 0 has length 3 in the vector, but 1 in term 1")
		expectError(t, x.Combine(e.ctx, e.w, []float64{1}, x, x), "1 coefficients and 2 terms")
		expectError(t, x.AddScaled(e.ctx, e.w, 1, linalg.Vector{}), "x is uninitialized")
		expectError(t, getError(linalg.Vector{}.Norm(e.ctx, e.w)), "the vector is uninitialized")
		expectError(t, getError(linalg.NewVector(e.ctx, e.w, linalg.Layout{}, nil)), "the layout is uninitialized")
		expectError(t, getError(linalg.DistributeVector(e.ctx, e.w, x.Layout(), mat.NewVecDense(5, nil))), "the vector has length 5, but the layout has length 6")
	})
}
