package executor_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/internal/protocol"
)

type jobFunc = func(context.Context, *executor.Worker) error

// A testHarness replaces the coordinator, and runs a job's workers in the test's process. Its checkpoints persist from one
// run to the next.
type testHarness struct {
	ctx              context.Context
	workers, threads int
	memory           int64
	taskMemory       int64
	groups           []string // by worker, if any has one
	scratch          string
	audit            bool
	inMemory         bool                                  // no sockets, for many workers
	maxFrame         int                                   // with inMemory
	drop             func(from, to int, frame []byte) bool // with inMemory

	checkpointDir      string
	checkpointInterval time.Duration
	suspendAt          int
	stagingDir         string
	preempted          atomic.Bool

	mu            sync.Mutex
	attempt       int
	checkpoints   []protocol.Checkpoint
	commitRecords map[string]protocol.CommitRecord
	positions     []func() protocol.Position
	abandoned     chan protocol.Outcome
	frames        []atomic.Int64 // sent by each worker, with inMemory
}

// run returns every worker's outcome. Like a coordinator, it cancels all workers once one has failed.
func (r *testHarness) run(tb testing.TB, job jobFunc) []protocol.Outcome {
	tb.Helper()
	ctx, cancel := context.WithTimeout(cmp.Or(r.ctx, tb.Context()), 2*time.Minute)
	defer cancel()
	r.attempt++
	r.abandoned = make(chan protocol.Outcome, r.workers)
	transports, closeAll := r.connect(tb)
	defer closeAll()
	hosts := make([]string, r.workers)
	for i := range hosts {
		hosts[i] = fmt.Sprint("n", i)
	}
	outcomes, committed := make([]protocol.Outcome, r.workers), slices.Clone(r.checkpoints)
	groups := append(slices.Clone(r.groups), make([]string, r.workers)...)
	var group sync.WaitGroup
	for i := range r.workers {
		group.Go(func() {
			outcomes[i] = protocol.ServeJob(ctx, protocol.WorkerConfig{
				Attempt: r.attempt, Index: i, Hosts: hosts, ColocatedWorkers: 1, Group: groups[i], TaskMemory: r.taskMemory,
				Threads: cmp.Or(r.threads, 2), Memory: cmp.Or(r.memory, 256<<20), ScratchDir: r.scratch, Grace: time.Second,
				CheckpointDir: r.checkpointDir, CheckpointEvery: r.checkpointInterval, Checkpoints: committed,
				Audit: r.audit, SuspendAt: r.suspendAt,
				Logger: slog.New(slog.DiscardHandler), Transport: transports[i], Session: r,
			}, job)
			switch outcomes[i].Reason {
			case protocol.LinkLost:
				cancel()
			case protocol.Failed: // The other workers get time to fail by themselves.
				time.AfterFunc(5*time.Second, cancel)
			default:
			}
		})
	}
	group.Wait()
	return outcomes
}

// runExpectingSuccess runs a job that must succeed, and returns worker 0's outcome.
func (r *testHarness) runExpectingSuccess(tb testing.TB, job jobFunc) protocol.Outcome {
	tb.Helper()
	outcomes := r.run(tb, job)
	for i, o := range outcomes {
		if o.Reason != protocol.Succeeded {
			tb.Fatalf("worker %d of %d ended as %d: %s\n%s", i, r.workers, o.Reason, o.Cause, o.Stack)
		}
		if !bytes.Equal(o.Result, outcomes[0].Result) {
			tb.Fatalf("worker %d has result %s, but worker 0 has %s", i, o.Result, outcomes[0].Result)
		}
	}
	return outcomes[0]
}

// runExpectingFailure runs a job that must fail identically on every worker, with a cause that contains all the phrases.
func (r *testHarness) runExpectingFailure(tb testing.TB, job jobFunc, phrases ...string) protocol.Outcome {
	tb.Helper()
	outcomes := r.run(tb, job)
	for i, o := range outcomes {
		if o.Reason != protocol.Failed {
			tb.Fatalf("worker %d ended as %d (%s), but should have failed", i, o.Reason, o.Cause)
		}
		for _, phrase := range phrases {
			if !bytes.Contains([]byte(o.Cause), []byte(phrase)) {
				tb.Errorf("worker %d failed with %q, which lacks %q", i, o.Cause, phrase)
			}
		}
	}
	return outcomes[0]
}

func (r *testHarness) SetPositionFunc(position func() protocol.Position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.positions = append(r.positions, position)
}

func (r *testHarness) Preempted() bool            { return r.preempted.Load() }
func (r *testHarness) Abandon(o protocol.Outcome) { r.abandoned <- o }

func (r *testHarness) StageOutput(context.Context, string, bool) (string, error) {
	return r.stagingDir, nil
}

func (r *testHarness) SyncCommit(_ context.Context, s protocol.CommitRecord) (protocol.CommitRecord, error) {
	if r.commitRecords == nil {
		r.commitRecords = make(map[string]protocol.CommitRecord)
	}
	if s.State != "" {
		r.commitRecords[s.ID] = s
	}
	return r.commitRecords[s.ID], nil
}

func (r *testHarness) CommitCheckpoint(_ context.Context, c protocol.Checkpoint) error {
	r.checkpoints = append([]protocol.Checkpoint{c}, r.checkpoints[:min(1, len(r.checkpoints))]...)
	entries, err := os.ReadDir(r.checkpointDir)
	for _, entry := range entries {
		if !slices.ContainsFunc(r.checkpoints, func(c protocol.Checkpoint) bool { return slices.Contains(c.Files, entry.Name()) }) {
			err = cmp.Or(err, os.Remove(filepath.Join(r.checkpointDir, entry.Name())))
		}
	}
	return err
}

func (r *testHarness) connect(tb testing.TB) (transports []comms.Transport, closeAll func()) {
	tb.Helper()
	if r.inMemory {
		return r.connectInMemory()
	}
	var directs []*comms.Direct
	var addresses []string
	credentials := comms.NewCredentials()
	for range r.workers {
		d, err := comms.ListenDirect("127.0.0.1", credentials, slog.New(slog.DiscardHandler))
		if err != nil {
			tb.Fatal(err)
		}
		directs, addresses, transports = append(directs, d), append(addresses, d.Address()), append(transports, d)
	}
	for _, d := range directs {
		d.SetPeers(addresses)
	}
	return transports, func() {
		for _, d := range directs {
			d.Close()
		}
	}
}

// A memoryLink is a Transport with an unbounded queue, which is how NATS behaves for senders that respect their credit.
type memoryLink struct {
	rig   *testHarness
	self  int
	peers []*memoryLink

	mu      sync.Mutex
	queue   [][]byte
	arrived chan struct{}
	stop    chan struct{}
	done    sync.WaitGroup
}

func (r *testHarness) connectInMemory() (transports []comms.Transport, closeAll func()) {
	links, stop := make([]*memoryLink, r.workers), make(chan struct{})
	r.frames = make([]atomic.Int64, r.workers)
	for i := range links {
		links[i] = &memoryLink{rig: r, self: i, peers: links, arrived: make(chan struct{}, 1), stop: stop}
		transports = append(transports, links[i])
	}
	return transports, func() {
		close(stop)
		for _, l := range links {
			l.done.Wait()
		}
	}
}

func (l *memoryLink) Start(receiver comms.Receiver) {
	l.done.Go(func() {
		for {
			select {
			case <-l.stop:
				return
			case <-l.arrived:
			}
			l.mu.Lock()
			frames := l.queue
			l.queue = nil
			l.mu.Unlock()
			for _, frame := range frames {
				receiver.Deliver(frame)
			}
		}
	})
}

func (l *memoryLink) Send(peer int, prefix, suffix []byte) error {
	frame := slices.Concat(prefix, suffix)
	if len(frame) > l.MaxFrame() {
		return fmt.Errorf("a frame of %d bytes is too large", len(frame))
	}
	l.rig.frames[l.self].Add(1)
	if l.rig.drop != nil && l.rig.drop(l.self, peer, frame) {
		return nil
	}
	to := l.peers[peer]
	to.mu.Lock()
	to.queue = append(to.queue, frame)
	to.mu.Unlock()
	select {
	case to.arrived <- struct{}{}:
	default:
	}
	return nil
}

func (l *memoryLink) MaxFrame() int { return cmp.Or(l.rig.maxFrame, 1<<20) }
func (l *memoryLink) Interrupt()    {}
