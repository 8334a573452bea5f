// Package worker is the worker's side of the control protocol: it joins an attempt, builds the
// executor's configuration, runs the job, and sends heartbeats until the coordinator says to stop.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
)

// ErrDisconnected reports that the control connection closed or the coordinator's lease expired.
var ErrDisconnected = errors.New("lost contact with the coordinator")

// Serve runs the named job with args, as the worker that config describes.
type Serve func(ctx context.Context, job string, args []string, config protocol.WorkerConfig) protocol.Outcome

// A Worker runs one worker of one attempt.
type Worker struct {
	Bootstrap protocol.BootstrapConfig
	Serve     Serve
	Build     string // the binary's build ID
	// PreemptionSignals delivers preemption notices. It may be nil.
	PreemptionSignals <-chan os.Signal
	// SharesProcess is set if the attempt's other workers run in this process too.
	SharesProcess bool
	// Dedicated is set if the process exists only to run the job, so its Go runtime may be tuned.
	Dedicated bool
}

// Run returns once the coordinator has sent Stop and the job has returned. It does not wait
// for an abandoned job, nor for longer than the grace period after a Stop or ctx's cancellation.
func (w Worker) Run(ctx context.Context) error {
	ctx, disconnect := context.WithCancelCause(ctx)
	defer disconnect(nil)
	s, err := dialSession(w.Bootstrap, func(err error) { disconnect(fmt.Errorf("%w: %w", ErrDisconnected, err)) })
	if err != nil {
		return fmt.Errorf("cannot connect to the coordinator: %w", err)
	}
	defer s.conn.Close()
	defer s.startHeartbeats(w.PreemptionSignals, func() { disconnect(fmt.Errorf("%w for %v", ErrDisconnected, w.Bootstrap.Lease)) })()

	config := protocol.WorkerConfig{WorkerAssignment: w.Bootstrap.WorkerAssignment, ControlConn: s.conn.Conn, Logger: NewLogger(s.sendLog), Session: s, Streams: s}
	join := protocol.Join{Build: w.Build, Host: sys.Hostname(), PID: os.Getpid()}
	peers, err := openPeerLinks(w.Bootstrap, s.conn.Conn, config.Logger)
	if err != nil {
		join.Error = err.Error()
	} else if peers.transport != nil {
		defer peers.close()
		join.Address, config.Transport = peers.address, peers.transport
	}
	if dir := w.Bootstrap.CheckpointDir; dir != "" {
		// The coordinator created it under a unique name, so access shows that the file system is shared.
		if err := unix.Access(dir, unix.W_OK); err != nil {
			join.Error = fmt.Sprintf("cannot use the checkpoint directory %s: %v; set --checkpoint-dir to a directory that every worker shares", dir, err)
		}
	}
	s.send(protocol.WorkerMessage{Join: &join})

	select {
	case start := <-s.start:
		peers.setPeerAddresses(start.Addresses, s.conn.Conn)
		w.runJob(ctx, s, start, config)
	case <-s.stopped.Done():
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.conn.Flush()
}

// runJob completes config, runs the job, and returns once the attempt has ended. The
// worker's listener must stay open until then, because slower peers may still send to it.
func (w Worker) runJob(ctx context.Context, s *session, start protocol.Start, config protocol.WorkerConfig) {
	config.WorkerSettings = start.WorkerSettings
	extraThreads := 0
	if config.Pool != nil {
		// The extra thread receives new tasklets while the running ones occupy all others.
		config.Index, extraThreads = config.Pool.Number, 1
	} else {
		config.ColocatedWorkers = sys.CountColocated(config.Hosts, config.Index)
	}
	colocated := config.ColocatedWorkers
	config.Threads = cmp.Or(w.Bootstrap.Threads, config.Threads, sys.ThreadShare(colocated))
	config.Memory = cmp.Or(w.Bootstrap.Memory, config.Memory, sys.MemoryBudget(colocated))
	config.TaskMemory = sys.TaskMemory(colocated, config.Memory)
	config.ScratchDir = cmp.Or(config.ScratchDir, os.TempDir())
	config.History = s.openHistory(start, !w.SharesProcess || config.Index == 0)

	var gcHeadroom int64
	if len(config.Hosts) > 1 && start.Pool == nil { // One worker's collection delays all, so each should collect less often.
		gcHeadroom = config.Memory / 32
	}
	switch {
	case w.Dedicated && !w.SharesProcess:
		defer sys.TuneRuntime(config.Threads+extraThreads, gcHeadroom)()
	case w.Dedicated && config.Index == 0 && start.Pool == nil:
		// GOMAXPROCS must not shrink, because the other in-process workers still derive their thread counts from it.
		defer sys.TuneRuntime(max(runtime.GOMAXPROCS(0), min(config.Threads*colocated, runtime.NumCPU())), gcHeadroom)()
	}
	if !w.SharesProcess || config.Index == 0 {
		defer s.startProfiles(start.Profiles, config.Logger)()
	}

	jobCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(s.stopped, func() { cancel(nil) })()
	defer context.AfterFunc(ctx, func() {
		if config.Transport != nil { // Before cancel, or the peers would see the cancellation as a job error.
			config.Transport.Interrupt()
		}
		cancel(context.Cause(ctx))
	})()
	go func() {
		outcome := protocol.Outcome{Reason: protocol.Failed, Cause: "the job's goroutine exited without returning"}
		defer func() { s.Abandon(outcome) }()
		outcome = w.Serve(jobCtx, start.Job, start.Args, config)
	}()
	<-jobCtx.Done()

	grace := time.NewTimer(start.Grace)
	defer grace.Stop()
	select {
	case <-s.outcomeSent:
	case <-grace.C:
		config.Logger.Debug("the job ignored its cancellation", "stacks", DumpStacks())
	}
}
