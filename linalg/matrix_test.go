package linalg_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg"
	"github.com/twister2go/twister2/taskgraph"
)

func TestMatrixProductMatchesGonum(t *testing.T) {
	run(t, func(e env) {
		random := rand.New(rand.NewPCG(2, 2))
		for _, shape := range shapes {
			layout, band := newLayout(shape[0], shape[1]), mat.NewBandDense(shape[0], shape[0], shape[0]/3, shape[0]/5, nil)
			copy(band.RawBand().Data, generateVector(random, len(band.RawBand().Data)).RawVector().Data)
			for _, m := range []mat.Matrix{generateMatrix(random, shape[0], false), band, mat.NewDense(shape[0], shape[0], nil)} {
				a, x := e.distributeMatrix(layout, m), generateVector(random, shape[0])
				var expected mat.VecDense
				expected.MulVec(m, x)
				if y := must(linalg.Apply(e.ctx, e.w, a, e.distribute(layout, x))); !mat.EqualApprox(e.gather(y), &expected, 1e-13) {
					t.Errorf("%v, %T: the product differs from gonum's", layout, m)
				}
				if !mat.Equal(must(a.Gather(e.ctx, e.w)), m) {
					t.Errorf("%v, %T: the gathered matrix differs from the original", layout, m)
				}
			}
		}
	})
}

func TestAssemblySumsDuplicatesInPartitionOrder(t *testing.T) {
	const length, partitionCount = 11, 5
	random := rand.New(rand.NewPCG(3, 3))
	parts, expectedMatrix, expectedVector := make([][]linalg.Entry, partitionCount), mat.NewDense(length, length, nil), mat.NewVecDense(length, nil)
	for p := range parts {
		for range 3000 {
			entry := linalg.Entry{Row: random.IntN(length), Col: random.IntN(length), Value: random.NormFloat64()}
			parts[p] = append(parts[p], entry)
			expectedMatrix.Set(entry.Row, entry.Col, expectedMatrix.At(entry.Row, entry.Col)+entry.Value)
			expectedVector.SetVec(entry.Row, expectedVector.AtVec(entry.Row)+entry.Value)
		}
	}
	run(t, func(e env) {
		data := must(executor.Make(e.ctx, e.w, partitionCount, func(t *taskgraph.Task) ([]linalg.Entry, error) { return parts[t.Index()], nil }))
		for _, blockCount := range []int{1, 3, length} {
			layout := newLayout(length, blockCount)
			a := must(linalg.AssembleMatrix(e.ctx, e.w, layout, data, func(part []linalg.Entry, add linalg.AddFunc) error {
				for _, entry := range part {
					add(entry.Row, entry.Col, entry.Value)
				}
				return nil
			}))
			v := must(linalg.AssembleVector(e.ctx, e.w, layout, data, func(part []linalg.Entry, add func(int, float64)) error {
				for _, entry := range part {
					add(entry.Row, entry.Value)
				}
				return nil
			}))
			if !mat.Equal(must(a.Gather(e.ctx, e.w)), expectedMatrix) || !mat.Equal(e.gather(v), expectedVector) {
				t.Errorf("%v: the sums are not bitwise identical to those of a serial loop", layout)
			}
		}
	})
}

func TestProductSendsOnlyNeededElements(t *testing.T) {
	const length, productCount = 100000, 50
	countBytes := func(productCount int) int64 {
		return runWith(t, twister2.Options{Workers: 2, Threads: 1}, func(e env) {
			layout := newLayout(length, 2)
			a := must(linalg.NewMatrix(e.ctx, e.w, layout, func(i int, add linalg.AddFunc) {
				if i%500 == 0 {
					add(i, (i+length/2)%length, 1)
				}
			}))
			x := e.newConstant(layout, 1)
			for range productCount {
				must(linalg.Apply(e.ctx, e.w, a, x))
			}
		}).Counters["bytes.sent"]
	}
	const neededBytes = length / 500 * 8
	if sent := (countBytes(productCount) - countBytes(0)) / productCount; sent < neededBytes || sent > neededBytes+500 {
		t.Errorf("a product sends %d bytes, but needs %d", sent, neededBytes)
	}
}

func TestInvalidEntriesAreRejected(t *testing.T) {
	run(t, func(e env) {
		layout := newLayout(5, 2)
		for expected, entry := range []linalg.Entry{{Row: 5, Col: 1, Value: 1}, {Row: 1, Col: -1}, {Row: 4, Col: 2, Value: math.NaN()}, {Row: 3, Col: 0, Value: 1e308}} {
			_, err := linalg.NewMatrix(e.ctx, e.w, layout, func(_ int, add linalg.AddFunc) { add(entry.Row, entry.Col, entry.Value) })
			expectError(t, err, []string{
				"the matrix entry at row 5, column 1 is out of range: indexes must be from 0 to 4", "row 1, column -1 is out of range",
				"the matrix entry at row 4, column 2 is NaN", "the sum of the entries at row 3, column 0 is +Inf",
			}[expected])
		}
		data := e.newConstant(layout, 1).Blocks()
		expectError(t, getError(linalg.AssembleVector(e.ctx, e.w, layout, data, func(_ []float64, add func(int, float64)) error {
			add(9, 1)
			return nil
		})), "the vector entry at index 9 is out of range")
		expectError(t, getError(linalg.AssembleMatrix(e.ctx, e.w, layout, data, func([]float64, linalg.AddFunc) error { return errors.New("inverted element") })), "inverted element")
		expectError(t, getError(linalg.DistributeMatrix(e.ctx, e.w, layout, mat.NewDense(5, 4, nil))), "the matrix is 5 by 4, but the layout has length 5")
		expectError(t, getError(linalg.NewMatrix(e.ctx, e.w, linalg.Layout{}, nil)), "the layout is uninitialized")
		expectError(t, getError(linalg.Apply(e.ctx, e.w, e.newTridiagonal(layout, 1, 1, 1), e.newConstant(newLayout(5, 1), 1))),
			"the operator has length 5 in 2 blocks, but x has length 5 in 1 block")
		expectError(t, getError(e.newTridiagonal(newLayout(40000, 0), 0, 0, 0).Gather(e.ctx, e.w)), "the matrix has 40000 rows")
	})
}
