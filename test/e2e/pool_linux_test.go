package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twister2go/twister2/internal/controlplane/runstore"
)

// waitForWorkers waits until the last run has exactly n workers, none with a PID in excludedPIDs, and returns them.
func (u *testUser) waitForWorkers(n int, excludedPIDs ...int) (workers []runstore.Process) {
	u.Helper()
	u.waitUntil(fmt.Sprint(n, " workers"), func() bool {
		p := u.lastRun().Progress
		if p == nil || p.Join == "" {
			return false
		}
		workers = p.Processes
		return len(workers) == n && !slices.ContainsFunc(workers, func(w runstore.Process) bool { return slices.Contains(excludedPIDs, w.PID) })
	})
	return workers
}

// waitForPID waits until the file name contains a PID other than oldPID, and returns it.
func (u *testUser) waitForPID(name string, oldPID int) (pid int) {
	u.Helper()
	u.waitUntil(name, func() bool {
		text, _ := os.ReadFile(u.path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0 && pid != oldPID
	})
	return pid
}

func (c *command) expectResult(expected string) *command {
	c.Helper()
	if actual := string(c.summary().Result); actual != expected {
		c.Errorf("the result is %s, expected %s\n%s", actual, expected, &c.stderr)
	}
	return c
}

// correctResult returns the result of the futures job when all n tasklets succeed.
func correctResult(n int) string { return fmt.Sprintf(`{"correct":%d,"killers":null}`, n) }

func TestAddone(t *testing.T) {
	u := newTestUser(t)
	for _, execType := range []string{"local", "standalone"} {
		s := u.run(0, "twister2 submit "+execType+" addone --workers 2 --json").expectResult(`{"sum":500500}`).summary()
		if _, err := os.Stat(u.lastRun().JoinPath()); s.Seconds["round_trip"] <= 0 || s.Workers != 2 || err == nil {
			t.Errorf("got %+v, and stat of the join file returned %v", s, err)
		}
	}
	if n := u.run(0, "twister2 submit local --json addone --tasklets 10000").summary().Counters["tasklets.succeeded"]; n != 10201 {
		t.Errorf("%d tasklets ran, expected 10000 and 201 latency probes", n)
	}
	u.run(0, "FUTURES").expectOutput(`"correct": 1000`)
	u.run(1, "twister2 submit standalone --set network.interface=nope0 addone").expectOutput("network.interface is nope0")
	u.run(2, "twister2 submit local --workers none iterative").expectOutput("--workers none is for pools")
}

func TestPoolSurvivesRepeatedWorkerKills(t *testing.T) {
	const workers, gates = 3, 5
	u := newTestUser(t)
	c := u.command("twister2 submit standalone --workers 3 --threads 2 --json FUTURES --tasklets 100000 --gates 5").start()
	random := rand.New(rand.NewPCG(1, 2))
	var killed []int
	for gate := 1; gate <= gates; gate++ {
		victims := u.waitForWorkers(workers, killed...)
		if gate%2 == 0 || gate == 3 {
			victims = victims[random.IntN(workers):][:1]
		}
		for _, w := range victims {
			u.must(syscall.Kill(w.PID, syscall.SIGKILL))
			killed = append(killed, w.PID)
		}
		if gate < gates {
			// The run must make progress between kills: a surviving or replacement worker reaches the gate.
			u.waitUntil(fmt.Sprint("a live worker at gate ", gate), func() bool {
				return !slices.Contains(killed, u.waitForPID(fmt.Sprint("at-", gate), 0))
			})
		}
		u.writeFile(fmt.Sprint("open-", gate), "")
	}
	if s := c.wait(0).expectResult(correctResult(100_000)).expectOutput("was killed by SIGKILL; its tasklets will run again").summary(); s.Restarts != 0 || s.Counters["tasklets.succeeded"] != 200_000 {
		t.Errorf("got %+v", s)
	}
}

func TestWorkerKillingTaskletFailsInIsolation(t *testing.T) {
	u := newTestUser(t)
	c := u.run(0, "twister2 submit standalone --workers 2 --threads 4 --json FUTURES --killers")
	c.expectOutput("it kills the workers that run it; the last one exited with status 0", "the last one exited with status 2: panic: unrecoverable", "the last one was killed by SIGKILL")
	var result struct {
		Correct int
		Killers []int
	}
	u.must(json.Unmarshal(c.summary().Result, &result))
	if slices.Sort(result.Killers); result.Correct != 997 || !slices.Equal(result.Killers, []int{100, 200, 300}) {
		t.Errorf("got %+v", result)
	}
}

func TestLateResultAfterLeaseExpiryIsIgnored(t *testing.T) {
	u := newTestUser(t)
	c := u.command("twister2 submit standalone --workers none --threads 1 --set failure.lease=2s --json FUTURES --gates 2").start()
	u.waitForWorkers(0)
	join := "twister2 worker --join " + u.lastRun().JoinPath()
	frozen := u.command(join).start()
	pid := u.waitForPID("at-1", 0)
	for _, process := range []int{frozen.cmd.Process.Pid, pid} { // Simulates a frozen host.
		u.must(syscall.Kill(process, syscall.SIGSTOP))
	}
	u.waitForLog("missed heartbeats for 2s")
	other := u.command(join).start()
	u.waitForPID("at-1", pid)
	u.writeFile("open-1", "")
	u.waitForPID("at-2", 0)
	for _, process := range []int{pid, frozen.cmd.Process.Pid} {
		_ = syscall.Kill(process, syscall.SIGCONT) // The worker may already have been killed.
	}
	u.waitForWorkers(2, pid)
	u.writeFile("open-2", "")
	c.wait(0).expectResult(correctResult(1000))
	frozen.wait(0).expectOutput("starting another")
	other.wait(0)
}

func TestDrainedWorkerIsReplaced(t *testing.T) {
	u := newTestUser(t)
	c := u.command("twister2 submit standalone --threads 1 --json FUTURES --gates 2").start()
	first := u.waitForPID("at-1", 0)
	file := u.lastRun().JoinPath()
	if w := u.waitForWorkers(1); w[0].PID != first {
		t.Errorf("status lists %v, but the worker is %d", w, first)
	}
	u.run(0, "twister2 status last").expectOutput("twister2 worker --join "+file, fmt.Sprint("process ", first), "pending")
	u.run(0, "twister2 stacks last").expectOutput("== master ==", "== worker 0 ==", "main.waitAtGate")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the join file is %v, %v", info, err)
	}

	u.must(syscall.Kill(first, syscall.SIGTERM))
	u.waitForPID("draining", 0)
	u.writeFile("open-1", "")
	u.waitForLog("is drained")
	if replacement := u.waitForPID("at-2", 0); replacement == first {
		t.Error("the drained worker started another tasklet")
	}
	u.writeFile("open-2", "")
	c.wait(0).expectResult(correctResult(1000))
	if u.waitForPID("at-1", 0) != first {
		t.Error("the drained worker's tasklet ran again")
	}
}

func TestWorkersJoinAndDrain(t *testing.T) {
	u := newTestUser(t)
	c := u.command("twister2 submit standalone --workers none --json FUTURES --gates 2").start()
	u.waitForLog("the pool has no workers, and waits for one")
	file := u.lastRun().JoinPath()

	u.run(1, "twister2 worker --join "+file+" RELAX").expectOutput("relax on ", "is rejected: it is a different binary from")
	u.run(1, "twister2 worker --join in.csv").expectOutput("in.csv is not a pool's join file")
	u.run(2, "twister2 worker").expectOutput("usage")
	supervisor := u.command("twister2 worker --threads 1 --join " + file).start()
	first := u.waitForPID("at-1", 0)
	u.must(syscall.Kill(first, syscall.SIGKILL))
	u.waitForPID("at-1", first)
	u.must(supervisor.cmd.Process.Signal(syscall.SIGTERM))
	u.waitForPID("draining", 0)
	u.writeFile("open-1", "")
	supervisor.wait(0).expectOutput("the worker was killed by SIGKILL; starting another")

	u.writeFile("open-2", "")
	u.run(0, "twister2 worker --join "+file)
	c.wait(0).expectResult(correctResult(1000)).expectOutput("add one with: twister2 worker --join " + file)
	u.run(1, "twister2 worker --join "+file).expectOutput("a pool has one only while it runs")
}

func TestPoolOnRemoteHosts(t *testing.T) {
	tc := newSSHCluster(t)
	tc.writeFile("one", "n1\n")
	c := tc.commandOn("login", "twister2 submit standalone --nodes one --json FUTURES --gates 2").start()
	first := tc.waitForWorkers(1)[0]
	tc.must(syscall.Kill(first.PID, syscall.SIGKILL))
	tc.waitForWorkers(1, first.PID)
	tc.writeFile("open-1", "")
	tc.writeFile("open-2", "")
	c.wait(0).expectResult(correctResult(1000))
	tc.waitUntilIdle()

	c = tc.commandOn("login", "twister2 submit standalone --workers none --set network.interface=10.1.0.0/24 --json addone").start()
	tc.waitForLog("the pool has no workers")
	tc.waitForWorkers(0)
	tc.commandOn("n1", "twister2 worker --join "+tc.lastRun().JoinPath()).start().wait(0)
	c.wait(0).expectResult(`{"sum":500500}`)
}

func TestPoolOverExternalNATS(t *testing.T) {
	u := newTestUser(t)
	servers, url := u.startNATSCluster("4KB")
	c := u.command("twister2 submit standalone --workers 2 --json --nats-url " + url + " FUTURES --tasklets 20000 --gates 1").start()
	u.waitForPID("at-1", 0)
	u.waitForWorkers(2)
	u.run(1, "twister2 worker --join "+u.lastRun().JoinPath()).expectOutput("whose password is not stored")
	u.must(servers[0].Kill())
	u.must(servers[1].Kill())
	u.writeFile("open-1", "")
	c.wait(0).expectResult(correctResult(20_000))
}
