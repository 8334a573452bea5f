package executor_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/twister2go/twister2"
)

func TestMain(m *testing.M) {
	var jobs []twister2.Job
	for name, job := range edgeSuite {
		jobs = append(jobs, twister2.Job{Name: name, Run: job})
	}
	twister2.Init(jobs...)
	goleak.VerifyTestMain(m)
}

func TestEdgeSuiteAcrossProcesses(t *testing.T) {
	for name, job := range edgeSuite {
		t.Run(name, func(t *testing.T) {
			_, err := twister2.Run(t.Context(), twister2.Job{Name: name, Run: job}, twister2.Options{
				Type: "standalone", Workers: 3, Threads: 2, Set: map[string]string{"memory": "8MiB"},
				Home: t.TempDir(), Stderr: t.Output(),
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}
