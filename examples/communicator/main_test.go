package main

import (
	"math"
	"testing"

	"github.com/twister2go/twister2/twister2test"
)

func TestEigenvalueMatchesClosedForm(t *testing.T) {
	expected := 2 + 2*math.Cos(math.Pi/(taskCount*blockLength+1))
	if result := twister2test.Run[map[string]float64](t, job); math.Abs(result["eigenvalue"]-expected) > 1e-12 {
		t.Errorf("the eigenvalue is %v, expected %v", result["eigenvalue"], expected)
	}
}
