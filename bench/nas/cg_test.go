package main

import (
	"math"
	"testing"

	"github.com/twister2go/twister2/twister2test"
)

func TestCGMatchesPublishedValuesOnAnyWorkersAndAfterKill(t *testing.T) {
	expectedValues := map[string]float64{"S": 8.5971775078648, "W": 10.362595087124}
	if isRaceDetectorEnabled() {
		delete(expectedValues, "W")
	}
	for class, expected := range expectedValues {
		args := []string{"--kernel", "cg", "--class", class}
		actual, afterKill := twister2test.Run[result](t, newJob(), args...), runWithKill(t, args)
		if !actual.Verified || math.Abs(actual.Value-expected) > 1e-12 || afterKill != actual {
			t.Errorf("class %s: %+v, and %+v after a kill, expected %v", class, actual, afterKill, expected)
		}
	}
}
