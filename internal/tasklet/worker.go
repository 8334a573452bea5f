package tasklet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
)

// A worker batches results until the batch reaches maxBatchDelay or maxBatchBytes, or until its queue runs low.
const (
	maxBatchDelay = 5 * time.Millisecond
	maxBatchBytes = 64 << 10
)

// A Worker runs the tasklets that the master sends to this process.
type Worker struct {
	Logger *slog.Logger
	// Draining is closed when the master asks the worker to drain.
	Draining chan struct{}

	ctx     context.Context
	funcs   []Func
	channel *protocol.Channel
	cache   valueCache
	poller  *sys.Poller // busy-polls after an unbatched tasklet, because the master may be about to send the next

	mu            sync.Mutex
	runnable      sync.Cond // signalled when a thread may be able to start an attempt
	queue         []attempt // not started, in ID order
	nextAttemptID uint64
	threads       []*thread
	slots         int // how many attempts may run concurrently
	runningCount  int
	draining      bool
	calls         map[uint64]chan record // outstanding service calls, by call ID
	lastCallID    uint64
	folds         map[uint64]*partialFold // lists of those that no thread is using, by fold ID

	// These describe the attempts that have finished since the last flush.
	batchCount    int
	batchBusyTime time.Duration
	flushTimer    *time.Timer
	durationStats
}

// An attempt is one execution of a task on this worker.
type attempt struct {
	id, foldID uint64
	fn         *Func
	funcIndex  int
	input      []byte
}

// A thread is the state of one goroutine that runs attempts.
type thread struct {
	ctx        context.Context // reused for successive attempts until one is cancelled
	cancel     context.CancelFunc
	attempt    attempt // valid while busy
	busy       bool
	buf        []byte                     // the encoded result
	annotation atomic.Pointer[annotation] // of the current attempt
}

type workerKey struct{}

// WorkerOf returns the worker that runs the tasklet whose context is ctx, or nil if ctx is not a tasklet's.
func WorkerOf(ctx context.Context) *Worker {
	w, _ := ctx.Value(workerKey{}).(*Worker)
	return w
}

// serve runs a worker until ctx is cancelled and its running tasklets have returned.
func serve(ctx context.Context, conn *comms.Conn, id, threads int, logger *slog.Logger, funcs []Func) error {
	w := &Worker{
		Logger: logger, Draining: make(chan struct{}), funcs: funcs, calls: map[uint64]chan record{}, folds: map[uint64]*partialFold{},
		channel: protocol.NewChannel(uint64(id), conn.MaxPayload(), func(chunk []byte) error {
			if ctx.Err() != nil { // A tasklet that was interrupted by the shutdown may return an incomplete result.
				return ctx.Err()
			}
			return conn.Publish(masterSubject, chunk)
		}),
	}
	w.ctx, w.runnable.L, w.cache.stopped = context.WithValue(ctx, workerKey{}, w), &w.mu, make(chan struct{})
	w.funcTimes = make([]time.Duration, len(funcs))
	w.flushTimer = time.AfterFunc(time.Hour, func() { w.withLock(w.flush) })
	defer w.flushTimer.Stop()
	w.poller = sys.NewPoller()
	defer w.poller.Close()
	if err := conn.Subscribe(workerSubject(id), w.handleChunk); err != nil {
		return err
	}
	var group sync.WaitGroup
	group.Go(w.channel.RunWriter)
	w.withLock(func() {
		for range threads {
			t := new(thread)
			w.threads = append(w.threads, t)
			group.Go(func() { w.runThread(t, &group) })
		}
	})
	var names []string
	for _, f := range funcs {
		names = append(names, f.Name)
	}
	record{kind: recordHello, a: uint64(threads), data: []byte(strings.Join(names, "\n"))}.appendTo(w.channel)
	w.channel.Flush()

	sys.RunPeriodically(ctx.Done(), protocol.HeartbeatInterval, func() {
		w.channel.SendAck()
		w.withLock(func() { w.sendFolds(maxFoldAge) })
	})
	w.channel.Close()
	w.withLock(w.runnable.Broadcast)
	group.Wait()
	close(w.cache.stopped)
	w.cache.goroutines.Wait()
	return nil
}

func (w *Worker) withLock(action func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	action()
}

func (w *Worker) handleChunk(chunk []byte) {
	message := w.channel.Receive(chunk)
	if message == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for r := range parseRecords(message) {
		switch r.kind {
		case recordRun:
			w.queue = append(w.queue, attempt{w.nextAttemptID, r.b, &w.funcs[r.a], int(r.a), r.data})
			w.nextAttemptID++
		case recordCancel:
			w.cancelAttempt(r.a)
		case recordRecall:
			w.returnQueued(int(r.a))
		case recordSetSlots:
			w.slots = int(r.a)
		case recordDrain:
			w.draining = true
			close(w.Draining)
			w.returnQueued(len(w.queue))
		case recordReply:
			w.calls[r.a] <- r
			delete(w.calls, r.a)
		case recordEvict:
			w.cache.entries.Delete(r.a)
		}
	}
	for range min(len(w.queue), w.slots-w.runningCount) {
		w.runnable.Signal()
	}
	if w.runningCount == 0 && len(w.queue) == 0 {
		w.sendFolds(0)
	}
}

// cancelAttempt returns the attempt if it is queued, and cancels its context if it is running.
func (w *Worker) cancelAttempt(attemptID uint64) {
	if i, queued := slices.BinarySearchFunc(w.queue, attemptID, func(a attempt, id uint64) int { return cmp.Compare(a.id, id) }); queued {
		w.queue = slices.Delete(w.queue, i, i+1)
		record{kind: recordReturned, a: attemptID}.appendTo(w.channel)
		w.flush()
	}
	for _, t := range w.threads {
		if t.busy && t.attempt.id == attemptID {
			t.cancel()
		}
	}
}

// returnQueued returns up to maxCount attempts from the back of the queue to the master.
func (w *Worker) returnQueued(maxCount int) {
	keptCount := max(0, len(w.queue)-maxCount)
	for _, queued := range w.queue[keptCount:] {
		record{kind: recordReturned, a: queued.id}.appendTo(w.channel)
	}
	w.queue = slices.Delete(w.queue, keptCount, len(w.queue))
	w.flush()
}

// flush sends the current batch of results. w.mu must be held.
func (w *Worker) flush() {
	w.appendBatchTimes()
	w.channel.Flush()
}

// appendBatchTimes appends the durations of the current batch to the channel, and starts a new batch.
func (w *Worker) appendBatchTimes() {
	if w.batchCount > 0 {
		record{kind: recordBusyTime, a: uint64(w.batchBusyTime), b: uint64(w.batchCount)}.appendTo(w.channel)
		w.appendFuncTimes()
		w.batchCount, w.batchBusyTime = 0, 0
		w.flushTimer.Stop()
	}
}

// runThread runs attempts until the worker stops. If a tasklet calls runtime.Goexit, it fails the attempt and starts a new goroutine.
func (w *Worker) runThread(t *thread, group *sync.WaitGroup) {
	defer func() {
		if t.busy {
			w.finishAttempt(t, 0, errors.New("the function called runtime.Goexit"))
			group.Go(func() { w.runThread(t, group) })
		}
	}()
	for epoch := time.Now(); w.startAttempt(t); {
		start := time.Since(epoch)
		err := ir.Recover(func() (err error) {
			if t.attempt.foldID != 0 {
				return w.runFoldAttempt(t)
			}
			t.buf, err = t.attempt.fn.Call(t.ctx, t.attempt.input, t.buf[:0])
			return err
		})
		if w.finishAttempt(t, time.Since(epoch)-start, err) > protocol.ChannelWindow {
			w.channel.WaitForCapacity()
		}
	}
}

// startAttempt blocks until it can assign a queued attempt to t. It returns false if the worker has stopped.
func (w *Worker) startAttempt(t *thread) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.ctx.Err() == nil && (len(w.queue) == 0 || w.runningCount >= w.slots) {
		w.runnable.Wait()
	}
	if w.ctx.Err() != nil {
		return false
	}
	if t.ctx == nil || t.ctx.Err() != nil {
		t.ctx, t.cancel = context.WithCancel(context.WithValue(w.ctx, threadKey{}, t))
	}
	t.attempt, t.busy, w.queue[0], w.queue = w.queue[0], true, attempt{}, w.queue[1:]
	w.runningCount++
	w.poller.SetIdle(false)
	return true
}

// finishAttempt reports the outcome of t's attempt, and returns the number of bytes queued in the channel.
func (w *Worker) finishAttempt(t *thread, duration time.Duration, err error) (queued int) {
	r := record{kind: recordSucceeded, a: t.attempt.id, data: t.buf}
	if err != nil {
		r.kind, r.data = recordFailed, []byte(err.Error())
		r.b = uint64(len(r.data))
		if p, ok := errors.AsType[*ir.PanicError](err); ok {
			r.data = append(r.data, p.Stack...)
		}
	} else if len(t.buf) >= protocol.ChannelChunkSize { // The channel retains a buffer of this size.
		t.buf = nil
	}
	w.mu.Lock()
	switch {
	case err != nil && (w.draining || t.ctx.Err() != nil): // The drain or the cancellation may have caused the error.
		r = record{kind: recordReturned, a: r.a}
	case err == nil && t.attempt.foldID != 0:
		r = record{kind: recordParked, a: r.a}
	}
	w.recordDuration(t, r.kind, duration)
	queued = r.appendTo(w.channel)
	t.attempt, t.busy = attempt{}, false
	w.runningCount, w.batchCount, w.batchBusyTime = w.runningCount-1, w.batchCount+1, w.batchBusyTime+duration
	idle := len(w.queue) == 0
	switch {
	case idle:
		w.poller.SetIdle(w.runningCount == 0 && w.batchCount == 1)
		w.sendFolds(0)
		w.appendBatchTimes()
	case w.batchCount >= len(w.queue) || w.batchBusyTime >= maxBatchDelay || queued >= maxBatchBytes:
		w.flush()
	case w.batchCount == 1:
		w.flushTimer.Reset(maxBatchDelay)
	}
	if w.mu.Unlock(); idle {
		w.channel.FlushInline()
	}
	return queued
}
