package main

import (
	"math"
	"testing"

	"github.com/twister2go/twister2/twister2test"
)

// The steady state falls linearly from 1 to 0.
func TestMeanConvergesToOneHalf(t *testing.T) {
	if result := twister2test.Run[map[string]float64](t, job, "--steps", "500"); math.Abs(result["mean"]-0.5) > 1e-6 {
		t.Errorf("the mean is %v", result["mean"])
	}
}
