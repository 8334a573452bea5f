package join

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twister2go/twister2/cluster"
	"github.com/twister2go/twister2/internal/cmdline"
	"github.com/twister2go/twister2/internal/controlplane/worker"
	"github.com/twister2go/twister2/internal/launch/agent"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
)

// ErrInterrupted is returned by Supervisor.Run after SIGINT has made it kill the worker.
var ErrInterrupted = errors.New("interrupted; the worker's tasklets will run again")

// A Supervisor runs one worker of a pool as a child process. It reports the worker's exit to the master at once
// and starts a replacement, so a tasklet that crashes its worker does not remove the host from the pool.
//
// No cluster.Engine controls it. It shares the worker's ID, and so receives the coordinator's messages to the worker.
type Supervisor struct {
	File    string // the path of the join file
	Program string // the worker's binary; if empty, it is searched for
	Threads int    // 0 uses the run's setting
	// DrainTimeout limits how long the worker may run after a preemption signal; 0 means no limit.
	DrainTimeout time.Duration
	// TimeLeft, which may be nil, reports whether a signal announces a scheduler's time limit. If so, remaining replaces DrainTimeout.
	TimeLeft func(os.Signal) (remaining time.Duration, isTimeLimit bool)

	pool        poolInfo
	conn        *protocol.Conn
	disconnects chan error
	signals     <-chan os.Signal
	lastSignal  os.Signal
	startTime   time.Time
}

// Run returns when the pool has finished or has released the worker. It handles this process's signals: SIGINT kills
// the worker and any other drains it. lastSignal is nil if none arrived. The worker's output goes to this process's.
func (s *Supervisor) Run() (lastSignal os.Signal, err error) {
	s.signals = sys.NotifyTermination()
	if s.pool, err = readFile(s.File); err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.pool.WorkDir); err != nil {
		return nil, fmt.Errorf("run %s needs its working directory on %s: %w", s.pool.Run, sys.Hostname(), err)
	}
	if _, err := s.pool.findProgram(s.Program); err != nil {
		return nil, err
	}
	s.disconnects, s.startTime = make(chan error, 1), time.Now()
	conn, err := worker.Connect(s.pool.Bootstrap, func(err error) { s.disconnects <- fmt.Errorf("%w: %w", worker.ErrDisconnected, err) })
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the master of run %s: %w", s.pool.Run, err)
	}
	defer conn.Close()
	s.conn = &protocol.Conn{Conn: conn}
	fmt.Fprintf(os.Stderr, "joining run %s\n", s.pool.Run)

	const maxFailedStarts = 3
	for failedStarts := 0; ; {
		process, err := s.runWorker()
		if _, fileErr := readFile(s.File); errors.Is(err, worker.ErrDisconnected) && errors.Is(fileErr, ErrEnded) {
			err, process.isStopRequested = nil, true
		}
		if failedStarts++; process.hasStarted.Load() {
			failedStarts = 0
		}
		switch {
		case err != nil || process.isStopRequested || s.lastSignal != nil:
			return s.lastSignal, err
		case failedStarts == maxFailedStarts:
			return nil, fmt.Errorf("the worker exited before startup in %d consecutive launches; the last one %s", failedStarts, process.exit.How)
		}
		fmt.Fprintf(os.Stderr, "the worker %s; starting another\n", cmdline.EscapeLine(process.exit.How))
	}
}

// A workerProcess is the state of one launch of the worker.
type workerProcess struct {
	hasStarted         atomic.Bool           // the coordinator has sent Start
	exit               *protocol.ProcessExit // nil while the process runs
	isStopRequested    bool                  // the coordinator has sent Stop
	isReplaceRequested bool                  // the coordinator has sent Replace
}

// runWorker starts one worker. It returns once that has exited, and either the coordinator has sent Stop or Replace or there is an error.
func (s *Supervisor) runWorker() (process *workerProcess, err error) {
	// Attempt numbers from 1<<31 are reserved for joining workers. With 62 random bits, IDs do not collide.
	process, id := new(workerProcess), protocol.WorkerID{Attempt: 1<<31 + int(rand.Int32()), Index: int(rand.Int32())}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	messages := make(chan protocol.CoordinatorMessage)
	err = s.conn.OnCoordinatorMessage(id, func(message protocol.CoordinatorMessage) {
		process.hasStarted.CompareAndSwap(false, message.Start != nil)
		select {
		case messages <- message:
		case <-ctx.Done():
		}
	})
	if err != nil {
		return process, fmt.Errorf("%w: %w", worker.ErrDisconnected, err)
	}
	workerCtx, kill := context.WithCancel(ctx)
	defer kill()
	exits, err := s.startProcess(workerCtx, id)
	if err != nil {
		return process, err
	}
	send := func(message protocol.WorkerMessage) { _ = s.conn.SendToCoordinator(id, message) } // s.disconnects reports a failure.
	var drainDeadline, replyDeadline <-chan time.Time
	for process.exit == nil || err == nil && !process.isStopRequested && !process.isReplaceRequested {
		select {
		case exit := <-exits:
			process.exit, replyDeadline = &exit, time.After(s.pool.Bootstrap.Lease)
			send(protocol.WorkerMessage{ProcessExit: &exit})
		case message := <-messages:
			if message.Rejection != "" {
				err = fmt.Errorf("the worker on %s is rejected: it %s", sys.Hostname(), message.Rejection)
			}
			process.isStopRequested = process.isStopRequested || message.Stop
			if message.Replace {
				process.isReplaceRequested = true
				kill()
			}
		case signal := <-s.signals:
			message, drainTimeout := s.describePreemption(signal)
			if signal == syscall.SIGINT {
				err = ErrInterrupted
			} else if s.lastSignal == nil && drainTimeout > 0 {
				drainDeadline = time.After(drainTimeout)
			}
			s.lastSignal = signal
			if send(message); err != nil || !process.hasStarted.Load() {
				kill()
			}
		case <-drainDeadline:
			kill()
		case <-replyDeadline:
			err = fmt.Errorf("%w for %v", worker.ErrDisconnected, s.pool.Bootstrap.Lease)
		case cause := <-s.disconnects:
			if kill(); !process.isStopRequested {
				err = cmp.Or(err, cause)
			}
		}
	}
	return process, err
}

// describePreemption returns the message that reports signal to the master, and how long the worker may then drain.
func (s *Supervisor) describePreemption(signal os.Signal) (message protocol.WorkerMessage, drainTimeout time.Duration) {
	if s.TimeLeft != nil {
		if remaining, isTimeLimit := s.TimeLeft(signal); isTimeLimit {
			return protocol.WorkerMessage{Preempted: true, AllocationAge: time.Since(s.startTime)}, max(remaining, 1)
		}
	}
	return protocol.WorkerMessage{Preempted: true}, s.DrainTimeout
}

// startProcess starts a worker that is killed when ctx ends. The returned channel delivers its exit status.
func (s *Supervisor) startProcess(ctx context.Context, id protocol.WorkerID) (<-chan protocol.ProcessExit, error) {
	program, err := s.pool.findProgram(s.Program)
	if err != nil {
		return nil, err
	}
	bootstrap := s.pool.Bootstrap
	bootstrap.Attempt, bootstrap.Index, bootstrap.Threads = id.Attempt, id.Index, s.Threads
	encoded, err := json.Marshal(bootstrap)
	if err != nil {
		return nil, err
	}
	attempt := cluster.Layout{}.Attempt(program, s.pool.Run, s.pool.WorkDir)
	command := agent.Command{Args: attempt.Command, Env: attempt.Env, Dir: attempt.Dir}
	exits := make(chan protocol.ProcessExit, 1)
	go func() {
		var scanner agent.OutputScanner
		stderr := agent.WriterFunc(func(p []byte) {
			_, _ = scanner.Write(p)
			_, _ = os.Stderr.Write(p) // A closed pipe must not stop the worker.
		})
		exit := new(agent.Launcher).Run(ctx, command, append(encoded, '\n'), os.Stdout, stderr)
		if scanner.CrashMessage != "" {
			exit.How += fmt.Sprintf(": %.1000s", scanner.CrashMessage)
		}
		exits <- exit
	}()
	return exits, nil
}
