package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twister2go/twister2/cluster"
	"github.com/twister2go/twister2/internal/controlplane/coordinator/machine"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/controlplane/runstore/runlog"
	"github.com/twister2go/twister2/internal/controlplane/worker"
	"github.com/twister2go/twister2/internal/launch/agent"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
)

// An attempt is one launch of the workers.
type attempt struct {
	number    int
	workerIDs map[int]protocol.WorkerID // by worker number; immutable, so any goroutine may read it
	kill      func()

	// Only the event loop uses the remaining fields.
	progress runstore.Progress
	stacks   *stacksRequest
}

// DescribeFirstAttempt returns the lines that --dry-run prints for a run's first attempt.
func DescribeFirstAttempt(engine cluster.Engine, r runstore.Record) []string {
	return engine.Describe(engine.Layout().Attempt(r.Program.Path, "RUN", r.WorkDir))
}

// launchAttempt launches an attempt's workers, and returns a Launched or CoordinatorFailed event.
func (c *coordinator) launchAttempt(ctx context.Context, number int) machine.Event {
	c.attempt.Load().kill()
	if last := c.lastResult(); last.Kind != "" {
		c.history.endAttempt(last)
	}
	c.history.beginAttempt(number)
	layout := c.Engine.Layout()
	c.run.Attempts, c.run.Workers = number, layout.Workers
	program, err := c.findProgram()
	if err == nil && c.disconnected {
		err = c.connect()
	}
	if err == nil {
		err = c.resetStaging()
	}
	if err == nil {
		err = c.run.SaveProgress(nil)
	}
	if err == nil {
		err = c.run.Save()
	}
	if err != nil {
		return machine.CoordinatorFailed{Cause: err.Error()}
	}
	c.logInfo(fmt.Sprintf("attempt %d starts %d %s worker(s) %s", number, layout.Workers, c.Type.Name(), c.run.DescribeStartPoint()))

	plan, scope, workerIDs := layout.Attempt(program, c.run.ID, c.run.WorkDir), getNetworkScope(layout), map[int]protocol.WorkerID{}
	for i := range plan.Workers {
		workerIDs[i] = protocol.WorkerID{Attempt: number, Index: i}
		if plan.Workers[i], err = c.newWorker(workerIDs[i], scope, plan.Workers[i].Group); err != nil {
			return machine.CoordinatorFailed{Cause: err.Error()}
		}
	}
	ctx, kill := context.WithCancel(context.WithoutCancel(ctx))
	c.attempt.Store(&attempt{number: number, workerIDs: workerIDs, kill: kill, progress: runstore.Progress{Processes: []runstore.Process{}}})
	c.Engine.Launch(ctx, plan)
	return machine.Launched{WorkerCount: layout.Workers, Hosts: layout.Hosts}
}

// findProgram returns the path of the run's binary, or of its copy if the original has been rebuilt.
func (c *coordinator) findProgram() (string, error) {
	if c.Type.IsLocal() {
		return c.run.Program.Path, nil
	}
	path, err := c.run.FindProgram()
	if err != nil {
		c.saveProgramOnce()
		return c.run.FindProgram()
	}
	return path, nil
}

// newWorker returns the launch description of one worker, with callbacks that post its events.
func (c *coordinator) newWorker(id protocol.WorkerID, scope protocol.NetworkScope, group cluster.Group) (cluster.Worker, error) {
	bootstrap := c.bootstrap
	bootstrap.Attempt, bootstrap.Index, bootstrap.Scope = id.Attempt, id.Index, scope
	bootstrap.Group, bootstrap.GroupEnv, bootstrap.Threads, bootstrap.Memory = group.Name, slices.Collect(maps.Keys(group.Env)), group.Threads, group.Memory
	if c.Settings.CheckpointEvery >= 0 || len(c.run.Checkpoints) > 0 {
		bootstrap.CheckpointDir = c.run.CheckpointDir
	}
	if id.Index == 0 {
		bootstrap.FileKey = c.fileKey
	}
	if !c.Type.IsLocal() {
		bootstrap.Lease = c.coordinatorLease()
	}
	encoded, err := json.Marshal(bootstrap)
	stdout, stderr := c.forwardOutput(runlog.Worker(id.Index))
	return cluster.Worker{
		Group:     group,
		Bootstrap: append(encoded, '\n'),
		Stdout:    stdout, Stderr: stderr,
		Run: worker.Worker{Bootstrap: bootstrap, Serve: c.Serve, Build: c.run.Program.Build, SharesProcess: true, Dedicated: c.Dedicated}.Run,
		Preempted: func() {
			c.postEvent(machine.Received{WorkerID: id, Preempted: true})
		},
		Exited: func(exit cluster.Exit) {
			stdout.Flush()
			stderr.Flush()
			exit.OutOfMemory = exit.OutOfMemory || stderr.IsOutOfMemory()
			c.postEvent(machine.Exited{WorkerID: id, Exit: exit, CrashMessage: stderr.CrashMessage, LastStderrLine: stderr.LastLine})
		},
	}, err
}

// forwardOutput returns the writers that copy a worker's output to the log and the console.
// A crash report goes only to the log, because its first line becomes the run's failure cause.
func (c *coordinator) forwardOutput(source string) (stdout, stderr *agent.OutputScanner) {
	stdout = &agent.OutputScanner{OnLines: func(text, _ string) {
		c.log.Add(source, runlog.Stdout, text)
		c.console.waitForWrite(c.console.write(text, false))
	}}
	stderr = &agent.OutputScanner{OnLines: func(text, beforeCrash string) {
		c.log.Add(source, runlog.Stderr, text)
		if beforeCrash != "" {
			c.console.waitForWrite(c.console.write(strings.TrimSuffix(beforeCrash, "\n")+"\n", true))
		}
	}}
	return stdout, stderr
}

// newStartMessage returns the fields of Start that are the same for pools and task-graph jobs.
func (c *coordinator) newStartMessage() protocol.Start {
	s := c.Settings
	return protocol.Start{
		Run: c.run.ID, Job: c.run.Job, Args: c.run.Args,
		Threads: s.Threads, Memory: s.Memory, ScratchDir: s.ScratchDir, Seed: s.Seed, Grace: s.Failure.Grace, Profiles: s.Profiles,
		CheckpointEvery: s.CheckpointEvery, Checkpoints: c.run.Checkpoints, Audit: c.Audit, SuspendAt: c.SuspendAt,
	}
}

func (c *coordinator) startJob(joins []protocol.Join) {
	start, a := c.newStartMessage(), c.attempt.Load()
	if c.Settings.CheckpointEvery < 0 { // Checkpoints are disabled, but existing ones can still be restored.
		start.CheckpointEvery = math.MaxInt64
	}
	for i, join := range joins {
		start.Hosts, start.Addresses = append(start.Hosts, join.Host), append(start.Addresses, join.Address)
		a.progress.Processes = append(a.progress.Processes, runstore.Process{Worker: i, Host: join.Host, PID: join.PID})
	}
	if c.history.recordStart(joins); c.history.Recorder != nil {
		start.History = &protocol.Clock{Host: sys.Hostname(), Now: time.Now()}
	}
	c.broadcast(protocol.CoordinatorMessage{Start: &start})
	if c.startupTime == 0 {
		c.startupTime = time.Since(c.SubmitTime)
	}
	position := protocol.Position{Phase: protocol.Loading}
	if len(c.run.Checkpoints) > 0 {
		position.Loop, position.Iteration = c.run.Checkpoints[0].Loop, c.run.Checkpoints[0].Iteration
	}
	c.updateProgress(&a.progress, position)
}
