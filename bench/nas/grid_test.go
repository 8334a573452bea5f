package main

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/twister2test"
)

func TestMain(m *testing.M) {
	twister2.Init(newKilledJob())
	m.Run()
}

// killDirectoryVariable names the environment variable with the directory that has the file killTrigger, and the
// checkpoints.
const killDirectoryVariable, killTrigger = "NAS_TEST_DIRECTORY", "trigger"

// newKilledJob returns the job whose last worker gets SIGKILL once, as soon as the second checkpoint exists.
func newKilledJob() twister2.Job {
	job := newJob()
	job.Name, job.Run = "killed", func(ctx context.Context, w *executor.Worker) error {
		directory := os.Getenv(killDirectoryVariable)
		if w.Index() != w.Workers()-1 || os.Remove(filepath.Join(directory, killTrigger)) != nil {
			return runKernel(ctx, w)
		}
		go func() {
			for range time.Tick(time.Millisecond) {
				if manifests, _ := filepath.Glob(filepath.Join(directory, "*", "*.manifest")); len(manifests) >= 2 {
					_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // On failure the test times out.
				}
			}
		}()
		if err := runKernel(ctx, w); err != nil {
			return err
		}
		<-ctx.Done() // The run must not succeed before the signal.
		return ctx.Err()
	}
	return job
}

func runWithKill(t *testing.T, args []string) (outcome result) {
	directory := t.TempDir()
	t.Setenv(killDirectoryVariable, directory)
	if err := os.WriteFile(filepath.Join(directory, killTrigger), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	run, err := twister2.Run(t.Context(), newKilledJob(), twister2.Options{
		Type: "standalone", Workers: 2, Threads: 1, Args: args, Home: t.TempDir(), Stderr: t.Output(),
		Set: map[string]string{"checkpoint.every": "0", "checkpoint.dir": directory},
	})
	if err == nil {
		err = run.Decode(&outcome)
	}
	if err != nil || run.Restarts != 1 {
		t.Fatalf("the run had %d restarts, expected 1; its error is %v", run.Restarts, err)
	}
	return outcome
}

func isRaceDetectorEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// twister2test compares one worker with three, and with two after a suspension.
func TestMGAndFTMatchPublishedValuesOnAnyWorkersAndAfterKill(t *testing.T) {
	for _, c := range []struct {
		kernel, class string
		expected      float64
	}{
		{"mg", "S", 5.307707005734e-5}, {"mg", "W", 6.467329375339e-6}, {"ft", "S", 554.6087004964}, {"ft", "W", 567.3612178944},
	} {
		t.Run(c.kernel+"/"+c.class, func(t *testing.T) {
			if c.class != "S" && isRaceDetectorEnabled() {
				t.Skip("only class S is fast enough under the race detector")
			}
			args := []string{"--kernel", c.kernel, "--class", c.class}
			actual := twister2test.Run[result](t, newJob(), args...)
			if !actual.Verified || math.Abs(actual.Value/c.expected-1) > 1e-12 {
				t.Errorf("the result is %+v, expected %v", actual, c.expected)
			}
			if c.class != "S" && testing.Short() {
				return
			}
			if afterKill := runWithKill(t, args); afterKill != actual {
				t.Errorf("the result after a kill is %+v, expected %+v", afterKill, actual)
			}
		})
	}
}
