package main

import (
	"strings"
	"testing"

	"github.com/twister2go/twister2"
)

func TestEachSinkGetsAThousandStringsInEveryIteration(t *testing.T) {
	var log strings.Builder
	_, err := twister2.Run(t.Context(), twister2.Job{Name: "iterative", Run: iterative}, twister2.Options{Workers: 3, Home: t.TempDir(), Stderr: &log})
	if err != nil || strings.Count(log.String(), "partitions=4 strings=1000") != 10 || !strings.Contains(log.String(), "Hello 9") {
		t.Errorf("the run ended with %v, and logged:\n%s", err, log.String())
	}
}
