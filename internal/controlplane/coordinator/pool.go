package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/twister2go/twister2/cluster"
	"github.com/twister2go/twister2/internal/cmdline"
	"github.com/twister2go/twister2/internal/controlplane/coordinator/machine"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/controlplane/runstore/runlog"
	"github.com/twister2go/twister2/internal/controlplane/worker"
	"github.com/twister2go/twister2/internal/launch/join"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
	"github.com/twister2go/twister2/internal/tasklet"
)

// A Pool is a job whose master runs in the coordinator's process and submits tasklets to the workers.
type Pool struct {
	Funcs []string // the names of the tasklet functions
	// RunMaster runs the job's Master function.
	RunMaster func(context.Context, tasklet.MasterConfig) protocol.Outcome
}

// A poolCoordinator executes the actions of a machine.PoolMachine. Only the event loop uses its mutable fields.
type poolCoordinator struct {
	*coordinator
	poolMachine *machine.PoolMachine
	master      *tasklet.Master
	stopMaster  context.CancelFunc

	launchCtx context.Context // the parent of every launch's context
	killAll   context.CancelFunc
	killByID  map[protocol.WorkerID]context.CancelFunc // for the workers that were launched individually
	workers   map[int]machine.PoolWorker               // the workers registered with master, by ID
	jobs      workerJobs

	savedCounts    runstore.Tasklets // as in the progress file
	workersChanged bool              // since the progress file was written
}

// runPool runs the job's Master function, and supplies it with workers until it returns.
func (c *coordinator) runPool(ctx context.Context) (machine.AttemptResult, error) {
	p := &poolCoordinator{coordinator: c, killByID: map[protocol.WorkerID]context.CancelFunc{}, workers: map[int]machine.PoolWorker{}}
	p.master = tasklet.NewMaster(c.Pool.Funcs, tasklet.Hooks{
		// The master calls these with its lock held. Each goroutine ends with the run at the latest.
		OnDrained:      func(id int) { go c.postEvent(machine.WorkerDrained{ID: id}) },
		OnIncompatible: func(id int, reason string) { go c.postEvent(machine.WorkerUnfit{ID: id, Reason: reason}) },
		Warn:           func(text string) { go p.callOnEventLoop(func() { c.warn(text) }) },
	})
	defer p.master.Wait()
	closeControlPlane, err := c.openControlPlane()
	if err != nil {
		p.master.Close()
		return machine.AttemptResult{}, err
	}
	defer closeControlPlane()
	defer p.master.Close()
	defer func() { _ = os.Remove(c.run.JoinPath()) }()

	masterCtx, stopMaster := context.WithCancel(context.WithoutCancel(ctx))
	defer stopMaster()
	p.stopMaster = stopMaster
	p.launchCtx, p.killAll = context.WithCancel(context.WithoutCancel(ctx))
	defer p.killAll()
	if err := p.startPool(); err != nil {
		return machine.AttemptResult{}, err
	}
	defer p.cancelWorkerJobs()
	if c.Dedicated {
		defer sys.TuneRuntime(runtime.GOMAXPROCS(0), 0)()
	}
	go func() { // It is abandoned if it ignores masterCtx.
		c.postEvent(machine.MasterReturned{Outcome: c.Pool.RunMaster(masterCtx, p.newMasterConfig())})
	}()

	c.runEventLoop(ctx, nil, p.handleEvent)
	c.drainEvents(p.step)
	p.history.record(p.master.TakeHistoryDelta())
	return *c.result, nil
}

// startPool records the attempt, writes the join file, and launches the initial workers.
func (p *poolCoordinator) startPool() error {
	r := p.run
	r.Attempts++
	p.history.beginAttempt(r.Attempts)
	r.Pool, r.Result, r.Report = cmp.Or(r.Pool, new(runstore.Pool)), nil, ""
	if r.Pool.Output == "" {
		if err := p.resetStaging(); err != nil {
			return err
		}
	}
	bootstrap := p.bootstrap
	bootstrap.Coordinator, bootstrap.Lease = cmp.Or(p.externalAddress, bootstrap.Coordinator), p.coordinatorLease()
	if err := errors.Join(p.master.Listen(p.conn.Load().Conn), join.Write(r.Run, bootstrap)); err != nil {
		return err
	}
	var layout cluster.Layout
	if !p.Settings.NoWorkers {
		layout = p.Engine.Layout()
		p.jobs.submitter, _ = p.Engine.(WorkerSubmitter)
	}
	r.Workers, p.jobs.count = layout.Workers, layout.Workers
	_, canReplace := p.Engine.(cluster.Replacer)
	p.poolMachine = machine.NewPool(machine.PoolPolicy{
		Policy: p.newPolicy(), CanReplace: canReplace, SubmitsJobs: p.jobs.submitter != nil, AdvanceLease: p.master.AdvanceLease,
		JoinCommand: cmdline.QuoteWords("twister2", "worker", "--join", r.JoinPath()),
	})
	p.publishWorkers()
	p.saveProgress()
	if err := r.Save(); err != nil {
		return err
	}
	p.logInfo(fmt.Sprintf("the pool starts with %d %s worker(s) %s", r.Workers, p.Type.Name(), r.DescribeStartPoint()))
	if layout.Workers > 0 && p.jobs.submitter == nil {
		p.step(machine.Allocated{Layout: layout})
	}
	if result := p.poolMachine.Result(); result != nil {
		return errors.New(result.Cause)
	}
	return nil
}

func (p *poolCoordinator) newMasterConfig() tasklet.MasterConfig {
	return tasklet.MasterConfig{
		Run: p.run.ID, RetryFailed: p.run.RetryFailed, Master: p.master,
		Logger: worker.NewLogger(func(level slog.Level, text string) {
			if p.logMaster(level, text); level >= slog.LevelInfo { // Keep the entry in order with the master's own output.
				p.console.waitForWrite(p.console.flush())
			}
		}),
		OpenOutput: func(path string, overwrite bool) (dir string, err error) {
			err = tasklet.ErrClosed
			p.callOnEventLoop(func() { dir, err = p.openPoolOutput(path, overwrite) })
			return dir, err
		},
	}
}

// handleEvent handles a machine.PoolMachine's event, or a function from callOnEventLoop.
func (p *poolCoordinator) handleEvent(event machine.Event) {
	switch e := event.(type) {
	case func():
		e()
		return
	case machine.MasterReturned:
		if e.Stack != "" && p.poolMachine.Result() == nil {
			p.log.Add(runlog.Master, "ERROR", e.Cause+"\n"+e.Stack)
		}
	case machine.Tick:
		defer p.saveProgress()
	}
	p.step(event)
}

// callOnEventLoop runs call on the event loop, and waits for it. It returns without doing so if the run ends first.
func (p *poolCoordinator) callOnEventLoop(call func()) {
	done := make(chan struct{})
	p.postEvent(func() { call(); close(done) })
	select {
	case <-done:
	case <-p.closed:
	}
}

func (p *poolCoordinator) step(event machine.Event) {
	if exit, ok := event.(machine.Exited); ok {
		p.killWorker(exit.WorkerID) // Releases its context.
	}
	for _, action := range p.poolMachine.Step(event) {
		p.executeAction(action)
	}
}

func (p *poolCoordinator) executeAction(action machine.Action) {
	switch a := action.(type) {
	case machine.QueryLayout:
		p.step(machine.Allocated{Layout: p.Engine.Layout()})
	case machine.LaunchWorkers:
		if err := p.launchWorkers(a); err != nil {
			p.step(machine.LaunchFailed{IDs: a.IDs, Cause: err.Error()})
		}
	case machine.AddWorker:
		p.addWorker(a)
	case machine.DrainWorker:
		p.master.DrainWorker(a.ID, a.Allocated)
	case machine.RemoveWorker:
		p.master.RemoveWorker(a.ID, a.Loss, a.Reason)
		p.history.recordPoolRemoval(a)
		if delete(p.workers, a.ID); p.poolMachine.Result() == nil {
			p.publishWorkers()
		}
	case machine.KillWorker:
		p.killWorker(a.ID)
	case machine.Kill:
		p.killAll()
	case machine.Send:
		p.send(a.To, a.Message)
	case machine.Observe:
		p.observeEvent(machine.Received{Attempt: p.run.Attempts, Index: a.WorkerNumber, WorkerMessage: a.Message})
	case machine.Reconnect:
		err := p.connect()
		if err == nil {
			err = p.master.Listen(p.conn.Load().Conn)
		}
		p.step(machine.Reconnected{Err: err})
	case machine.PollWorkerJobs:
		p.pollWorkerJobs(a.Now)
	case machine.StopMaster:
		p.console.setNonBlocking(true)
		p.stopMaster()
		p.master.Close()
		_ = os.Remove(p.run.JoinPath()) // Its absence tells late workers that the run has ended.
	case machine.Log:
		p.logInfo(a.Text)
	case machine.Warn:
		p.warn(a.Text)
	case machine.Finish:
		p.result = &a.AttemptResult
	}
}

func (p *poolCoordinator) launchWorkers(a machine.LaunchWorkers) error {
	program, err := p.findProgram()
	if err != nil {
		return err
	}
	plan := cluster.Layout{Workers: len(a.IDs)}.Attempt(program, p.run.ID, p.run.WorkDir)
	for i, id := range a.IDs {
		if plan.Workers[i], err = p.newWorker(id, protocol.SingleWorker, cluster.Group{}); err != nil {
			return err
		}
	}
	if !a.Individual {
		p.Engine.Launch(p.launchCtx, plan)
		return nil
	}
	ctx, kill := context.WithCancel(p.launchCtx)
	p.killByID[a.IDs[0]] = kill
	p.Engine.(cluster.Replacer).Replace(ctx, plan, a.IDs[0].Index)
	return nil
}

func (p *poolCoordinator) killWorker(id protocol.WorkerID) {
	if kill := p.killByID[id]; kill != nil {
		kill()
		delete(p.killByID, id)
	}
}

func (p *poolCoordinator) addWorker(a machine.AddWorker) {
	p.master.AddWorker(p.conn.Load().Conn, a.ID, a.Number, a.Host)
	p.history.recordPoolJoin(a.PoolWorker)
	start := p.newStartMessage()
	start.Pool, start.ColocatedWorkers = &a.PoolWorkerConfig, a.ColocatedWorkers
	p.send(a.WorkerID, protocol.CoordinatorMessage{Start: &start})
	p.startupTime = cmp.Or(p.startupTime, time.Since(p.SubmitTime))
	p.workers[a.ID] = a.PoolWorker
	p.publishWorkers()
}

// publishWorkers replaces p.attempt with a copy that lists the current workers.
func (p *poolCoordinator) publishWorkers() {
	old := p.attempt.Load()
	a := &attempt{number: p.run.Attempts, workerIDs: map[int]protocol.WorkerID{}, kill: p.killAll, stacks: old.stacks, progress: old.progress}
	a.progress.Processes = []runstore.Process{}
	for _, w := range p.workers {
		a.workerIDs[w.Number] = w.WorkerID
		a.progress.Processes = append(a.progress.Processes, runstore.Process{Worker: w.Number, Host: w.Host, PID: w.PID})
	}
	slices.SortFunc(a.progress.Processes, func(x, y runstore.Process) int { return cmp.Compare(x.Worker, y.Worker) })
	p.attempt.Store(a)
	p.run.Workers, p.workersChanged = max(p.run.Workers, len(p.workers)), true
}

// saveProgress records the master's history, and rewrites the progress file if it is stale. A write error does not fail the run.
func (p *poolCoordinator) saveProgress() {
	p.history.record(p.master.TakeHistoryDelta())
	counts := p.master.Counts()
	current := runstore.Tasklets{Succeeded: counts.Succeeded, Failed: counts.Failed, Pending: counts.Pending()}
	if p.workersChanged || current != p.savedCounts {
		progress := &p.attempt.Load().progress
		p.workersChanged, p.savedCounts, progress.Tasklets, progress.Join = false, current, &current, p.run.JoinPath()
		_ = p.run.SaveProgress(progress)
	}
}

func (p *poolCoordinator) logMaster(level slog.Level, text string) {
	p.log.Add(runlog.Master, level.String(), text)
	if level >= slog.LevelWarn {
		p.console.printMessage(formatSeverity(level) + ": " + text)
	} else if level >= slog.LevelInfo {
		p.console.printMessage(text)
	}
}
