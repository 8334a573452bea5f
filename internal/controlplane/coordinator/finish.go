package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/controlplane/coordinator/machine"
	"github.com/twister2go/twister2/internal/controlplane/runstore/runlog"
)

// shutDown finishes the run, and then flushes the console.
func (c *coordinator) shutDown(ctx context.Context, result machine.AttemptResult) {
	c.console.showProgress("")
	if result.Kind == machine.Succeeded && c.run.HasStreamed() { // A write error on its last output still fails it, as in machine.StdoutFailed.
		c.waitForConsole(ctx, result)
		if cause := c.console.takeStdoutError(); cause != "" {
			result = machine.AttemptResult{Kind: machine.Fatal, Cause: cause}
		}
	}
	c.finishRun(result)
	_ = c.log.Close() // Entries are unbuffered, so nothing is lost.
	c.waitForConsole(ctx, result)
	if cause := c.console.takeStdoutError(); cause != "" {
		c.console.printMessage("warning: " + cause)
		c.waitForConsole(ctx, result)
	}
}

// waitForConsole waits until all queued output is written. If the run was killed, or a signal
// arrives or ctx is cancelled meanwhile, it waits one more second and then drops the rest.
func (c *coordinator) waitForConsole(ctx context.Context, result machine.AttemptResult) {
	cancelled := ctx.Done()
	if ctx.Err() != nil { // The cancellation was already handled, perhaps by draining the stream whose results are queued.
		cancelled = nil
	}
	if result.Kind != machine.Killed && !c.outputDropped {
		select {
		case <-c.console.flush():
			return
		case <-c.Signals:
		case <-cancelled:
		}
	}
	if !c.console.flushWithTimeout() {
		c.console.queue.DropPending()
		c.outputDropped = true
	}
}

// finishRun commits the output of a successful run, saves the final record, and deletes what no resume needs.
func (c *coordinator) finishRun(result machine.AttemptResult) {
	r := c.run
	if !r.Committing {
		r.Result, r.UnexportedResult, r.Report = result.Outcome.Result, result.Outcome.UnexportedResult, result.Outcome.Report
		r.Counters, r.Steps = result.Outcome.Counters, result.Outcome.Steps
		r.Seconds = map[string]float64{"startup": c.startupTime.Seconds()}
		maps.Copy(r.Seconds, result.Outcome.Seconds)
	}
	if result.Kind == machine.Succeeded {
		if err := c.commitOutputs(result.Outcome.Fingerprints); err != nil {
			result = machine.AttemptResult{Kind: machine.Fatal, Cause: err.Error()}
		}
	}
	r.Status, r.Error = map[machine.Kind]history.Status{
		machine.Succeeded: history.Succeeded, machine.Suspended: history.Suspended,
		machine.Killed: history.Killed, machine.Fatal: history.Failed,
	}[result.Kind], result.Cause
	r.Stack, r.NonResumable = result.Outcome.Stack, result.Outcome.NonResumable
	if c.AmendRecord != nil {
		c.AmendRecord()
	}
	r.RedactError()

	if r.Status == history.Succeeded {
		r.Committing, r.Checkpoints = false, nil
		c.logInfo("the run succeeded")
	} else {
		if !r.Status.Live() {
			c.log.Add(runlog.Coordinator, "ERROR", fmt.Sprintf("the run ended as %s: %s", r.Status, r.Error))
		}
		c.pruneCheckpoints() // This may free the disk space that saving the record needs.
	}
	// A failed run without saved state keeps no binary: during development, each build would leave a copy.
	nothingToResume := r.Status == history.Succeeded || r.Status == history.Failed && !r.HasSavedState()
	if !nothingToResume {
		c.saveProgramOnce()
	}
	r.Seconds["total"] = time.Since(c.SubmitTime).Seconds()
	defer c.closeHistory()()
	if err := c.saveAndCleanUp(nothingToResume); err != nil {
		c.warn("the run directory is not up to date: " + err.Error())
	}
}

// saveAndCleanUp saves the record first, so that it never refers to a deleted file.
func (c *coordinator) saveAndCleanUp(nothingToResume bool) error {
	if err := c.run.Save(); err != nil {
		return err
	}
	err := c.run.SaveProgress(nil)
	if c.run.Status != history.Succeeded && !c.run.NeedsStagedOutput() {
		err = errors.Join(err, c.run.RemoveStagedOutput())
	}
	if nothingToResume {
		err = errors.Join(err, c.run.RemoveResumeData())
	}
	return err
}
