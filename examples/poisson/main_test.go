package main

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/twister2test"
)

func TestMatchesDenseSolve(t *testing.T) {
	const side, rowCount = 5, 5 * 5 * 5
	result := twister2test.Run[map[string]float64](t, job, "--n", "5", "--iterations", "40")
	a, ones := mat.NewDense(rowCount, rowCount, nil), mat.NewVecDense(rowCount, nil)
	distance := func(i, j, stride int) float64 { return math.Abs(float64(i/stride%side - j/stride%side)) }
	for i := range rowCount {
		for j := range rowCount {
			if distance(i, j, 1)+distance(i, j, side)+distance(i, j, side*side) == 1 {
				a.Set(i, j, -1)
			}
		}
		a.Set(i, i, 6+float64(i%97)/9700)
		ones.SetVec(i, 1)
	}
	var x mat.VecDense
	if err := x.SolveVec(a, ones); err != nil {
		t.Fatal(err)
	}
	if expected := mat.Sum(&x); math.Abs(result["sum"]-expected) > 1e-10 || result["iterations"] != 40 {
		t.Errorf("%v, expected 40 iterations and the sum %v", result, expected)
	}
}
