package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
)

// Errors of Supervisor.Run.
var (
	ErrDisconnected = errors.New("disconnected from the coordinator")
	ErrDrained      = errors.New("stopped by a preemption signal")
)

// A Supervisor starts and kills workers on request, and reports their output and exit statuses.
// Set the exported fields, call Run once, and then call Close.
type Supervisor struct {
	// Requests delivers the coordinator's messages. Each one renews the lease.
	Requests <-chan Request
	// Send transmits an event. It is called concurrently, may block, and must not retain the event's byte slices.
	Send func(Event)
	// LeaseTimeout is the longest time between two requests; 0 means no limit.
	LeaseTimeout time.Duration
	// Signals, which may be nil, delivers the signals to forward as events.
	Signals <-chan os.Signal
	// Env is added to every worker's environment.
	Env []string
	// DrainAfterStart and DrainAfterSignal make Run return once a Start request
	// or a signal, respectively, has arrived and no worker is running.
	DrainAfterStart, DrainAfterSignal bool

	launcher   Launcher
	cancel     context.CancelFunc // kills the workers and stops the heartbeats
	goroutines sync.WaitGroup
}

// Run serves requests. It returns nil after a Shutdown request, ErrDrained after draining, an ErrDisconnected
// if the lease expires, and the cause of ctx if that ends. Workers that are still running are left to Close.
func (s *Supervisor) Run(ctx context.Context) error {
	lifetime, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	sendHeartbeat := func() { s.Send(Event{}) }
	s.goroutines.Go(func() { sys.RunPeriodically(lifetime.Done(), protocol.HeartbeatInterval, sendHeartbeat) }) // A blocked Send must not delay the lease timer.

	lease, ticks := protocol.Lease{Timeout: s.LeaseTimeout}, time.Tick(protocol.HeartbeatInterval)
	exits, killWorkers := make(chan struct{}), func() {}
	for runningCount, isDraining := 0, false; runningCount > 0 || !isDraining; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticks:
			if lease.Advance(protocol.HeartbeatInterval) {
				return fmt.Errorf("%w: no message for %v", ErrDisconnected, lease.Timeout)
			}
		case signal := <-s.Signals:
			isDraining = isDraining || s.DrainAfterSignal
			s.Send(Event{Signal: signal.(syscall.Signal)})
		case <-exits:
			runningCount--
		case request := <-s.Requests:
			switch lease.Renew(); {
			case request.Shutdown:
				return nil
			case request.Kill:
				killWorkers()
			case request.Start != nil:
				killWorkers() // They have all reported their exits; this releases their context.
				killWorkers = s.startWorkers(lifetime, *request.Start, exits)
				runningCount += len(request.Start.Bootstraps)
				isDraining = isDraining || s.DrainAfterStart
			}
		}
	}
	return ErrDrained
}

// Close kills the remaining workers and waits until their exit events are sent. It blocks for as long as Send does.
func (s *Supervisor) Close() {
	s.cancel()
	s.goroutines.Wait()
}

// startWorkers starts the workers of request. Each sends its exit event, and then a value on exits unless ctx has ended.
func (s *Supervisor) startWorkers(ctx context.Context, request StartRequest, exits chan<- struct{}) (kill func()) {
	command := request.Command
	command.Env = append(command.Env, s.Env...)
	if i := slices.Index(command.Args, ""); i >= 0 {
		command.Args[i] = os.Args[0]
	}
	workerCtx, kill := context.WithCancel(ctx)
	for index, bootstrap := range request.Bootstraps {
		s.goroutines.Go(func() {
			s.Send(Event{Worker: index, Exit: new(s.runWorker(workerCtx, command, index, bootstrap))})
			select {
			case exits <- struct{}{}:
			case <-ctx.Done():
			}
		})
	}
	return kill
}

func (s *Supervisor) runWorker(ctx context.Context, command Command, index int, bootstrap []byte) protocol.ProcessExit {
	if _, err := os.Stat(command.Dir); err != nil {
		return StartFailure(fmt.Errorf("%w; submit from a directory that exists on every host", err))
	}
	stdout := WriterFunc(func(p []byte) { s.Send(Event{Worker: index, Stdout: p}) })
	stderr := WriterFunc(func(p []byte) { s.Send(Event{Worker: index, Stderr: p}) })
	return s.launcher.Run(ctx, command, bootstrap, stdout, stderr)
}

// WriterFunc adapts a function to io.Writer.
type WriterFunc func([]byte)

func (f WriterFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
