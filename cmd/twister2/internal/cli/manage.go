package cli

import (
	"fmt"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/launch/batch"
	"github.com/twister2go/twister2/internal/launch/kubernetes"
	"github.com/twister2go/twister2/internal/sys"
)

// responseTimeout is how long a live coordinator has to respond, in addition to its workers' grace period.
const responseTimeout = 5 * time.Second

const pollInterval = 20 * time.Millisecond

func newStacksCommand() *cli.Command {
	return &cli.Command{
		Name: "stacks", Usage: "print the goroutine stacks of a live run's workers", UsageText: "twister2 stacks RUN",
		Action: withArguments(1, 1, withRun(showStacks)),
	}
}

func showStacks(_ *invocation, run *runstore.Run) error {
	if !run.Status.Live() {
		return fmt.Errorf(`run %s is not running (%s); "twister2 logs %[1]s" has the stack of any panic`, run.ID, run.Status)
	}
	if run.Batch != nil && (run.Status == history.Queued || run.Batch.System == kubernetes.Name) {
		return fmt.Errorf("run %s, which is %s as %s, cannot be asked for its stacks from here", run.ID, run.Status, run.Batch)
	}
	if err := run.SendRequest(runstore.Stacks); err != nil {
		return err
	}
	var reply string
	if !sys.WaitUntil(2*responseTimeout, pollInterval, func() (ok bool) { reply, ok = run.ReadReply(runstore.Stacks); return ok }) {
		return fmt.Errorf("the coordinator of run %s, process %d on %s, did not respond", run.ID, run.PID, run.Host)
	}
	_, err := fmt.Print(reply)
	return err
}

func newKillCommand() *cli.Command {
	return &cli.Command{
		Name: "kill", Usage: "stop a run, and keep its checkpoints", UsageText: "twister2 kill RUN...",
		Action: withArguments(1, math.MaxInt, withRun(killRun)),
	}
}

func killRun(_ *invocation, run *runstore.Run) error {
	if !run.Status.Live() {
		fmt.Fprintf(os.Stderr, "run %s is not running (%s)\n", run.ID, run.Status)
		return cancelQueuedWorkers(run)
	}
	stop := stopRun
	if run.Batch != nil {
		stop = batch.Cancel
	}
	run, err := stop(run)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "run %s has ended (%s)\n", run.ID, run.Status)
	return cancelQueuedWorkers(run)
}

// cancelQueuedWorkers cancels the worker jobs that an ended run has left in a scheduler's queue.
func cancelQueuedWorkers(run *runstore.Run) error {
	if !batch.HasPoolJobs(run) {
		return nil
	}
	lock, err := run.AcquireLock()
	if err != nil {
		return err
	}
	defer lock.Release()
	return batch.CancelPoolJobs(lock)
}

// stopRun stops a run that no batch scheduler manages, and returns its updated record.
func stopRun(run *runstore.Run) (*runstore.Run, error) {
	if err := run.SendRequest(runstore.Kill); err != nil {
		return nil, err
	}
	hasEnded := func() bool { run = runstore.Load(run.Dir); return !run.Status.Live() }
	settings, _ := run.Settings.Settings(run.Type) // With keys from a newer version, the grace period is 0.
	if !sys.WaitUntil(responseTimeout+settings.Failure.Grace+run.DrainTimeout(), pollInterval, hasEnded) {
		if err := killCoordinator(run, hasEnded); err != nil {
			return nil, err
		}
		run = runstore.Load(run.Dir)
	}
	return run, nil
}

// killCoordinator sends SIGKILL to an unresponsive coordinator on this host, and records the run as killed. The
// workers exit when they lose the coordinator.
func killCoordinator(run *runstore.Run, hasEnded func() bool) error {
	if !run.Dedicated || run.Host != sys.Hostname() || run.PID <= 0 ||
		syscall.Kill(run.PID, syscall.SIGKILL) != nil || !sys.WaitUntil(responseTimeout, pollInterval, hasEnded) {
		return fmt.Errorf("the coordinator of run %s, process %d on %s, did not respond; kill that process on that host", run.ID, run.PID, run.Host)
	}
	lock, err := run.AcquireLock()
	if err != nil {
		return err
	}
	defer lock.Release()
	if !lock.Status.Live() {
		return nil
	}
	lock.Status, lock.Error = history.Killed, runstore.KillCause
	return lock.Save()
}
