// Package coordinator supervises a run: it launches, monitors and restarts the workers, and is the
// only process that commits checkpoints and output. Package machine makes the decisions; this
// package turns I/O into its events and executes its actions, on one goroutine: the event loop.
package coordinator

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twister2go/twister2/cluster"
	"github.com/twister2go/twister2/config"
	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/controlplane/coordinator/machine"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/controlplane/runstore/runlog"
	"github.com/twister2go/twister2/internal/controlplane/worker"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/redact"
	"github.com/twister2go/twister2/internal/sys"
)

// Config is the input of Run.
type Config struct {
	Lock     *runstore.RunLock
	Settings config.Settings
	Type     cluster.ExecType
	Engine   cluster.Engine
	// Serve runs the job for in-process workers, which a local exec type has.
	Serve worker.Serve
	// Pool is nil unless the job is a pool.
	Pool *Pool
	// Dedicated is set if this process exists only for the run, so its Go runtime and signal handlers may be changed.
	Dedicated bool
	// SubmitTime is the time of the submission.
	SubmitTime time.Time

	// Stdout receives the job's standard output. Stderr receives its standard error, warnings and progress.
	Stdout, Stderr io.Writer
	// Signals may be nil. SIGINT interrupts the run, and any other signal preempts it.
	Signals <-chan os.Signal

	// CheckOutput, if not nil, can reject an output directory.
	CheckOutput func(path string) error
	// DurabilityRequirement, if not empty, names what is missing for the run record to survive this coordinator.
	// Streams and data sinks are then rejected, because a successor would repeat their effects.
	DurabilityRequirement string
	// AmendRecord, if not nil, can modify the run's final record before it is saved.
	AmendRecord func()

	// Audit and SuspendAt are as in protocol.WorkerSettings.
	Audit     bool
	SuspendAt int
}

type coordinator struct {
	Config
	run     *runstore.RunLock
	machine *machine.Machine
	console *console
	log     redactingLog
	history historyWriter

	bootstrap       protocol.BootstrapConfig // the fields that are the same for all workers
	externalAddress string                   // for a pool's external workers; empty if it is bootstrap.Coordinator
	fileKey         string
	conn            atomic.Pointer[protocol.Conn]
	disconnect      func()
	disconnected    bool // the connection to the external NATS server closed, and the next attempt must reopen it

	events          chan machine.Event
	closed          chan struct{} // closed when the event loop has stopped receiving
	background      sync.WaitGroup
	attempt         atomic.Pointer[attempt]
	saveProgramOnce func() // copies the binary into the run directory
	stdin           stdinRelay

	startupTime   time.Duration
	result        *machine.AttemptResult
	outputDropped bool // the console's queued writes were dropped
}

// A redactingLog removes secrets from log entries. The job's standard output and error are
// results, so they are stored unchanged, and redacted when they are displayed.
type redactingLog struct {
	runlog.Writer
	redactor redact.Redactor
}

// Add is runlog.Writer.Add.
func (l *redactingLog) Add(source, kind, text string) {
	if kind != runlog.Stdout && kind != runlog.Stderr {
		text = l.redactor.Redact(text)
	}
	l.Writer.Add(source, kind, text)
}

// Run supervises the locked run until it ends, and saves its result in its record. Cancelling ctx
// interrupts the run. Run returns false if it dropped output because Stdout or Stderr was
// blocked; one write to that writer is then still in progress.
func Run(ctx context.Context, config Config) (flushed bool) {
	c := &coordinator{
		Config: config, run: config.Lock, console: newConsole(config.Stdout, config.Stderr),
		events: make(chan machine.Event, 64), closed: make(chan struct{}),
	}
	redactor := c.run.Redactor()
	c.console.redactor, c.log.redactor, c.history.redactor = redactor, redactor, redactor
	c.saveProgramOnce = sync.OnceFunc(c.saveProgram)
	defer c.run.StartHeartbeat()()
	result, err := machine.AttemptResult{Kind: machine.Succeeded}, c.openRun()
	if err == nil && c.Pool != nil {
		result, err = c.runPool(ctx)
	} else if err == nil && !c.run.Committing {
		result, err = c.runAttempts(ctx)
	}
	if err != nil {
		result = machine.AttemptResult{Kind: machine.Fatal, Cause: err.Error()}
	}
	c.shutDown(ctx, result)
	return !c.outputDropped
}

func (c *coordinator) openRun() error {
	if err := c.log.Open(c.run.LogPath()); err != nil {
		return err
	}
	c.run.Status, c.run.Error, c.run.Host, c.run.PID = history.Running, "", sys.Hostname(), os.Getpid()
	if c.run.NonResumable = false; c.run.HasStreamed() && !c.run.Committing {
		return c.run.ErrStreamed()
	}
	c.openHistory()
	if c.run.Dedicated = c.Dedicated; c.run.Committing || c.Pool != nil {
		return c.run.Save()
	}
	return c.openCheckpoints()
}

// runAttempts runs the event loop of a task-graph job until the state machine finishes the run.
func (c *coordinator) runAttempts(ctx context.Context) (machine.AttemptResult, error) {
	closeControlPlane, err := c.openControlPlane()
	if err != nil {
		return machine.AttemptResult{}, err
	}
	defer closeControlPlane()

	var checkpointSteps int64
	if len(c.run.Checkpoints) > 0 {
		checkpointSteps = c.run.Checkpoints[0].Steps
	}
	var first machine.Action
	c.machine, first = machine.New(c.newPolicy(), c.run.Attempts, checkpointSteps)
	c.runEventLoop(ctx, first, func(event machine.Event) {
		if _, ok := event.(machine.Disconnected); ok {
			c.disconnected = true
		}
		c.observeEvent(event)
		c.step(ctx, event)
	})
	c.drainEvents(c.observeEvent)
	return *c.result, nil
}

// runEventLoop passes posted events, ticks and signals to handle until c.result is set. It first executes start, unless that is nil.
func (c *coordinator) runEventLoop(ctx context.Context, start machine.Action, handle func(machine.Event)) {
	ticks, cancelled := time.Tick(protocol.HeartbeatInterval), ctx.Done()
	ctrlZ, handleCtrlZ := c.catchCtrlZ()
	brokenPipe := c.catchBrokenPipe()
	defer signal.Stop(brokenPipe)
	for c.executeAction(ctx, start); c.result == nil; {
		select {
		case event := <-c.events:
			handle(event)
		case <-ticks:
			handle(c.handleTick())
		case <-cancelled:
			cancelled = nil
			handle(machine.Interrupt{Cause: context.Cause(ctx).Error()})
		case <-ctrlZ:
			handle(handleCtrlZ())
		case <-brokenPipe:
			if c.isStdoutClosed() {
				handle(machine.StdoutClosed{})
			}
		case received := <-c.Signals:
			if received == syscall.SIGINT {
				handle(machine.Interrupt{Cause: "interrupted"})
			} else {
				handle(machine.Suspend{})
			}
		}
	}
}

func (c *coordinator) newPolicy() machine.Policy {
	return machine.Policy{
		Failure: c.Settings.Failure, Build: c.run.Program.Build, Program: c.run.Program.Path,
		InProcess: c.Type.IsLocal() && c.bootstrap.ExternalServer.URL == "",
	}
}

// coordinatorLease is how long a worker waits for a message from the coordinator before it exits.
func (c *coordinator) coordinatorLease() time.Duration { return 4 * c.Settings.Failure.Lease }

func (c *coordinator) step(ctx context.Context, event machine.Event) {
	for _, action := range c.machine.Step(event) {
		c.executeAction(ctx, action)
	}
}

func (c *coordinator) executeAction(ctx context.Context, action machine.Action) {
	switch a := action.(type) {
	case machine.Launch:
		c.console.setNonBlocking(false)
		c.step(ctx, c.launchAttempt(ctx, a.Attempt))
	case machine.Start:
		c.startJob(a.Workers)
	case machine.Serve:
		c.serveRequest(ctx, a.Received)
	case machine.Preempt:
		c.logInfo("preempted; asking the workers for a checkpoint")
		c.broadcast(protocol.CoordinatorMessage{Preempt: true})
	case machine.Drain:
		c.drainStream(a.Cause)
	case machine.Stop:
		c.console.setNonBlocking(true)
		c.broadcast(protocol.CoordinatorMessage{Stop: true})
	case machine.Kill:
		c.console.setNonBlocking(true)
		c.history.recordKill(a.Expired)
		c.attempt.Load().kill()
	case machine.Warn:
		c.warn(a.Text)
	case machine.Finish:
		c.result = &a.AttemptResult
	}
}

func (c *coordinator) saveProgram() {
	if !c.run.Program.CanServe {
		return
	}
	if err := c.run.SaveProgramCopy(); err != nil {
		c.warn("the run can resume only while its binary is unchanged: " + err.Error())
	}
}

func (c *coordinator) postEvent(event machine.Event) {
	select {
	case c.events <- event:
	case <-c.closed:
	}
}

func (c *coordinator) logInfo(text string) {
	c.log.Add(runlog.Coordinator, "INFO", text)
	c.history.recordEvent(history.Noted, text)
}

func (c *coordinator) warn(text string) {
	c.log.Add(runlog.Coordinator, "WARN", text)
	c.history.recordEvent(history.Warned, text)
	c.console.printMessage("warning: " + text)
}
