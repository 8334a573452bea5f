package e2e

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twister2go/twister2/cluster"
	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/storage/filecache"
	"github.com/twister2go/twister2/test/e2e/taskenv/spec"
)

func (u *testUser) runSetupScript(script string) {
	u.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = u.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		u.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (u *testUser) listScratchFiles() []string { return must(filepath.Glob(u.path("scratch/*"))) }

func TestLocalFilesReachHostsThatCannotSeeThem(t *testing.T) {
	tc := newSSHCluster(t)
	const size = 3_000_000
	model := make([]byte, size)
	must(rand.Read(model))
	tc.writeFile("own/model.bin", string(model))
	tc.writeFile("own/copy.bin", string(model))
	tc.writeFile("own/kit/bin/greet", "#!/bin/sh\necho hello from $(hostname)\n")
	tc.runSetupScript("mkdir scratch; ln -s bin/greet own/kit/link; tar -C own/kit -czf own/kit.tgz .")
	for _, host := range []string{"n1", "n2", "n3"} {
		tc.runShell(host, fmt.Sprintf("mount -t tmpfs none %s/own; mount -t tmpfs none %[1]s/scratch", tc.dir))
	}
	tc.writeFile("nodes", "n3\n")
	tc.writeSpec(spec.Job{
		Groups: []cluster.Group{{Name: "g", Workers: 4, Hosts: []string{"n1", "n2"}}}, VertexGroups: []string{"g"}, Tasks: 4, Iterations: 3,
		Files: map[string]string{"model": "own/model.bin", "deep/same": "own/copy.bin"}, Archives: map[string]string{"kit": "own/kit.tgz"},
		Script: `kit/link; cat model | sha256sum | cut -c1-64; cmp model deep/same && stat -c %a .. && touch mine-$TWISTER2_TASK && ls | xargs`,
	})
	receivedByN1 := func() int { return tc.receivedBytes("n1", "eth0") + tc.receivedBytes("n1", "ib0") } // Only n1 receives no copy of the binary.
	before := receivedByN1()
	observations := tc.decodeObservations(tc.submit(0, "--nodes nodes --set scratch.dir=scratch --json TASKENV").summary())
	for i, host := range []string{"n1", "n1", "n2", "n2"} {
		if expected := fmt.Sprintf("hello from %s\n%x\n700\ndeep kit mine-%d model", host, sha256.Sum256(model), i); observations[i].Output != expected {
			t.Errorf("task %d printed %q, expected %q", i, observations[i].Output, expected)
		}
	}
	if bytes := receivedByN1() - before; bytes < size || bytes > size*3/2 {
		t.Errorf("n1 received %d bytes for two workers, two names and three iterations of a file of %d", bytes, size)
	}
	if n := tc.commandOn("login", "twister2 logs last").start().wait(0).countOutput("fetched a local file"); n != 4 {
		t.Errorf("two distinct files were fetched %d times by two hosts, expected 4", n)
	}
	tc.waitUntilIdle()
	for _, host := range []string{"n1", "n2", "n3"} {
		if leftovers := tc.runShell(host, "ls -A "+tc.dir+"/scratch"); leftovers != "" {
			t.Errorf("%s still has %s", host, leftovers)
		}
	}
}

func TestPoolMasterServesNoFiles(t *testing.T) {
	u := newTestUser(t)
	c := u.command("twister2 submit standalone --threads 1 FUTURES --gates 1").start()
	u.waitForPID("at-1", 0)
	var joinFile struct{ Ticket protocol.BootstrapConfig }
	u.must(json.Unmarshal(must(os.ReadFile(u.lastRun().JoinPath())), &joinFile))
	conn := must(comms.Dial(joinFile.Ticket.Coordinator, joinFile.Ticket.Credentials, func(error) {}))
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if content, err := must(filecache.Dial(conn, 1, 99, "")).Describe(ctx, "in.csv", filecache.Content{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the master responded with %v and %v", content, err)
	}
	u.writeFile("open-1", "")
	c.wait(0)
}

func TestKilledRunLeavesNoSubprocessesOrFiles(t *testing.T) {
	for _, victim := range []string{"worker", "coordinator"} {
		t.Run(victim, func(t *testing.T) {
			u := newTestUser(t)
			u.runSetupScript("mkdir scratch")
			script := "echo $$ >" + u.path("leader") + "; mkdir locked; touch locked/f; chmod 0 locked; timeout 1000 sleep 1001 & sleep 1002"
			u.writeSpec(spec.Job{VertexGroups: []string{""}, Files: map[string]string{"in": "in.csv"}, Script: script})
			c := u.command("twister2 submit standalone --set scratch.dir=scratch --set failure.max-lost=1 TASKENV").start()
			u.waitUntil("the programs", func() bool {
				lines := strings.Join(u.listProcesses(), "\n")
				return strings.Count(lines, "sleep\x001001") == 2 && strings.Contains(lines, "sleep\x001002") && u.lastRun().Progress != nil && len(u.lastRun().Progress.Processes) > 0
			})
			u.waitForReaper(u.waitForPID("leader", 0))
			if len(u.listScratchFiles()) != 1 {
				t.Errorf("the scratch directory contains %v", u.listScratchFiles())
			}
			pid := map[string]int{"worker": u.lastRun().Progress.Processes[0].PID, "coordinator": c.cmd.Process.Pid}[victim]
			u.must(syscall.Kill(pid, syscall.SIGKILL))
			c.wait(1, killedBySignal)
			u.waitForNoProcesses()
			if leftovers := u.listScratchFiles(); leftovers != nil {
				t.Errorf("%v was not removed", leftovers)
			}
		})
	}
}

func TestSubprocessesInheritVertexEnvironmentWithoutStoringIt(t *testing.T) {
	u := newTestUser(t)
	job := spec.Job{Groups: []cluster.Group{niceGroup(1)}, VertexGroups: []string{"nice"}, Script: `echo $LEVEL ${#TOKEN} $TWISTER2_CONFIG_RATE $TWISTER2_CONFIG_BATCH_SIZE $TWISTER2_VERTEX; head -1 in.csv`}
	u.writeSpec(job)
	if actual := u.decodeObservations(u.run(0, "twister2 submit standalone --json TASKENV").summary())[0].Output; actual != "vertex 16 2 8 v0\nx,y" {
		t.Errorf("the program printed %q", actual)
	}
	u.run(0, "twister2 clear last") // That run's result contains the group's secret.
	job.Script = `echo "denied: $TOKEN and $GROUP_SECRET" >&2; exit 3`
	u.writeSpec(job)
	u.run(1, "twister2 submit standalone TASKENV").expectOutput("sh: exit status 3: denied: $TOKEN and $GROUP_SECRET")
	files := (&testUser{TB: t, dir: u.home}).readTree("runs")
	for path, content := range files {
		if strings.Contains(content, "sesame") || strings.Contains(content, "s3cret") {
			t.Errorf("%s has a secret", path)
		}
	}
	if len(files) < 4 {
		t.Errorf("the run has only %d files", len(files))
	}
}

func TestChangedLocalFilePreventsResume(t *testing.T) {
	u := newTestUser(t)
	u.writeFile("table", "one")
	u.writeSpec(spec.Job{VertexGroups: []string{""}, Tasks: 2, Files: map[string]string{"t": "table"}, Script: "cat t", WaitForRelease: true})
	c := u.command("twister2 submit standalone --workers 2 TASKENV").start()
	u.waitForIteration(1)
	u.must(c.cmd.Process.Signal(syscall.SIGTERM))
	c.wait(75)
	u.releaseLoop()
	u.writeFile("table", "two")
	u.run(1, "twister2 resume last").expectOutput("the local file table has changed", "cannot be resumed")
	u.must(os.Remove(u.path("table")))
	u.run(1, "twister2 resume last").expectOutput("the local file table", "cannot be read")
	u.writeFile("table", "one") // Only the content is compared, not the modification time.
	if actual := u.decodeObservations(u.run(0, "twister2 resume last --json").expectOutput("from iteration").summary()); actual[1].Output != "one" {
		t.Errorf("the tasks observed %+v", actual)
	}
}

func TestWarmUpRunsOnceAndCountsAsLoadTime(t *testing.T) {
	u := newTestUser(t)
	job := spec.Job{VertexGroups: []string{""}, Tasks: 4, Files: map[string]string{"in": "in.csv"}, WarmUp: "cat in && sleep 1", Iterations: 3}
	u.writeSpec(job)
	// Two workers share one connection, so with fewer than 8 a worker may have all its links without Prewarm.
	cold := u.run(0, "twister2 submit standalone --workers 8 --json TASKENV").summary()
	job.Prewarm = true
	u.writeSpec(job)
	warm := u.run(0, "twister2 submit standalone --workers 8 --json TASKENV").summary()
	for i, observation := range u.decodeObservations(warm) {
		if before := u.decodeObservations(cold)[i]; observation.WarmUpCount != 1 || before.WarmUpCount != 1 || observation.Sockets <= before.Sockets {
			t.Errorf("worker %d was %+v with Prewarm, and %+v without", i, observation, before)
		}
	}
	// The phases sum to the job's time, so time counted as load is excluded from compute.
	if cold.Seconds["load"] < 1 || warm.Seconds["load"] < 1 || warm.Counters["tasks.run"] != 15 {
		t.Errorf("the runs took %v and %v, with %v", cold.Seconds, warm.Seconds, warm.Counters)
	}
}

func TestPreemptedSubprocessIsNotAFailure(t *testing.T) {
	u := newTestUser(t)
	u.writeSpec(spec.Job{VertexGroups: []string{""}, Tasks: 2, Script: `[ $TWISTER2_TASK = 0 ] || [ -e once ] || { touch once; kill -TERM $PPID $$; }`})
	u.run(0, "twister2 submit standalone --workers 2 TASKENV").expectOutput("its host is being preempted", "restarting the workers")
}

func TestLocalFilesOverExternalNATSWithSmallPayloadLimit(t *testing.T) {
	u := newTestUser(t)
	_, url := u.startNATSCluster("1KB")
	u.writeFile("big", strings.Repeat("0123456789", 20_000))
	u.writeSpec(spec.Job{Groups: []cluster.Group{{Name: "g"}}, VertexGroups: []string{"g"}, Files: map[string]string{"f": "big"}, Script: "cat f | wc -c"})
	if actual := u.decodeObservations(u.run(0, "twister2 submit standalone --json --nats-url "+url+" TASKENV").summary()); actual[0].Output != "200000" {
		t.Errorf("the task observed %+v", actual)
	}
}
