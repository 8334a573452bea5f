package tasklet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/sys"
	"github.com/twister2go/twister2/internal/tasklet/schedule"
)

const (
	defaultMaxPending = 1 << 15
	maxPendingBytes   = 256 << 20
)

// Errors with which a Task can be resolved.
var (
	ErrCancelled = errors.New("the tasklet was cancelled")
	ErrClosed    = errors.New("the pool is closed")
	// ErrFolded means success: the task's result is included in that of another task with the same FoldID.
	ErrFolded = errors.New("the tasklet's result was combined with another tasklet's")
)

// A Failure describes a tasklet that returned an error, panicked, crashed its workers or exceeded their time limit.
// It is converted to pool.Error, which documents the fields.
type Failure struct {
	Func    string
	Worker  int
	Host    string
	Cause   string
	Stack   string
	Killer  bool
	TooLong bool
}

// A Resolver receives the outcome of a task: exactly one call of Resolve,
// with a result, an error or a failure. Resolve must not block, and may retain value.
type Resolver interface {
	Resolve(value []byte, err error, failure *Failure)
}

// A Task is one tasklet in the master. It must not be copied after Submit.
type Task struct {
	FuncIndex int    // into Master.Funcs
	FoldID    uint64 // from Master.NewID, or 0; results of tasks with the same nonzero FoldID may be combined
	Input     []byte
	Resolver  Resolver

	scheduled schedule.Task // its Payload points to this Task
}

func taskOf(scheduled *schedule.Task) *Task { return scheduled.Payload.(*Task) }

// Options configures a Master.
type Options struct {
	schedule.Options
	Pending int // the number of unfinished tasks at which Submit blocks; 0 means defaultMaxPending
}

// Hooks are a Master's callbacks to the coordinator. They must not block or call the Master, whose lock may be held.
type Hooks struct {
	// OnDrained reports that a draining worker has no tasks left, and may be stopped.
	OnDrained func(id int)
	// OnIncompatible reports that a worker's functions differ from the master's, so that it cannot run tasks.
	OnIncompatible func(id int, reason string)
	Warn           func(text string)
}

// Counts are the cumulative counters of a pool.
type Counts struct {
	Submitted, Succeeded, Failed, Cancelled int64
	Sent                                    int64 // attempts sent to workers
	ServedBytes                             int64 // total size of the replies to service calls
}

// Pending returns the number of unfinished tasks.
func (c Counts) Pending() int64 { return c.Submitted - c.Succeeded - c.Failed - c.Cancelled }

// A Master queues a pool's tasks, sends them to workers, and resolves each exactly once. It is safe for concurrent use.
type Master struct {
	funcs        []string
	hooks        Hooks
	lastID       atomic.Uint64
	planRequests chan struct{} // wakes runDispatcher
	done         chan struct{} // closed by Close
	goroutines   sync.WaitGroup
	poller       *sys.Poller // busy-polls while exactly one task is pending, to cut its round-trip latency

	mu                  sync.Mutex
	scheduler           schedule.Scheduler
	workers             map[int]*remoteWorker // by ID
	services            map[uint64]Service
	threads             int           // total over workers
	workerJoined        chan struct{} // closed and replaced when a worker joins
	counts              Counts
	delta               historyDelta
	maxPending          int
	pendingBytes        int           // total input size of the pending tasks
	hasCapacity         chan struct{} // closed when Submit can proceed; nil if no Submit is blocked
	closed              bool
	warnedTooFewThreads bool
}

// NewMaster returns a master for the functions with the given names. The caller must call Close.
func NewMaster(funcs []string, hooks Hooks) *Master {
	m := &Master{
		funcs: funcs, hooks: hooks, planRequests: make(chan struct{}, 1), done: make(chan struct{}),
		workers: map[int]*remoteWorker{}, services: map[uint64]Service{}, maxPending: defaultMaxPending, workerJoined: make(chan struct{}),
	}
	m.poller = sys.NewPoller()
	m.delta.functions = make([]history.Function, len(funcs))
	m.goroutines.Go(m.runDispatcher)
	m.goroutines.Go(m.runTicker)
	return m
}

// Funcs returns the function names that were passed to NewMaster.
func (m *Master) Funcs() []string { return m.funcs }

// NewID returns a unique nonzero ID for a fold or a service.
func (m *Master) NewID() uint64 { return m.lastID.Add(1) }

// Configure replaces the options.
func (m *Master) Configure(options Options) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scheduler.Options, m.maxPending = options.Options, defaultMaxPending
	if options.Pending > 0 {
		m.maxPending = options.Pending
	}
	m.notifyChanged()
}

// Counts returns the current counters.
func (m *Master) Counts() Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts
}

// Capacity returns the workers' total thread count, the limit on pending tasks, and a channel that is closed when the next worker joins.
func (m *Master) Capacity() (threads, maxPending int, workerJoined <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.threads, m.maxPending, m.workerJoined
}

// Submit queues t. It blocks while the pending tasks are at their count or size limit. If it returns an error, t is never resolved.
func (m *Master) Submit(ctx context.Context, t *Task) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m.mu.Lock()
	for !m.closed && m.isFull() {
		if m.hasCapacity == nil {
			m.hasCapacity = make(chan struct{})
		}
		hasCapacity := m.hasCapacity
		m.mu.Unlock()
		select {
		case <-hasCapacity:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		m.mu.Lock()
	}
	if m.closed {
		m.mu.Unlock()
		return ErrClosed
	}
	t.scheduled = schedule.Task{Payload: t, Size: len(t.Input)}
	m.counts.Submitted++
	m.pendingBytes += len(t.Input)
	m.scheduler.Add(&t.scheduled)
	var unflushed []*remoteWorker
	if m.counts.Pending() == 1 { // There is nothing to batch it with, so send it from this goroutine.
		unflushed = m.plan()
		m.poller.SetIdle(len(unflushed) > 0)
	} else {
		m.notifyChanged()
	}
	m.mu.Unlock()
	for _, r := range unflushed {
		r.channel.FlushInline()
	}
	return nil
}

func (m *Master) isFull() bool {
	return m.counts.Pending() >= int64(m.maxPending) || m.pendingBytes >= maxPendingBytes
}

// Cancel resolves a submitted task with ErrCancelled. It returns false if the task had already finished.
func (m *Master) Cancel(t *Task) bool {
	m.mu.Lock()
	cancelled := m.scheduler.Cancel(&t.scheduled)
	if cancelled {
		m.retire(t, &m.counts.Cancelled)
		m.notifyChanged()
	}
	m.mu.Unlock()
	if cancelled {
		t.Resolver.Resolve(nil, ErrCancelled, nil)
	}
	return cancelled
}

// retire increments counter for a finished task, and releases the task's input.
func (m *Master) retire(t *Task, counter *int64) {
	*counter++
	m.pendingBytes -= t.scheduled.Size
	t.Input = nil
}

// notifyChanged unblocks Submit if possible and triggers a plan. Call it, with m.mu held, after every change to the scheduler.
func (m *Master) notifyChanged() {
	if m.counts.Pending() != 1 {
		m.poller.SetIdle(false)
	}
	if m.hasCapacity != nil && (m.closed || !m.isFull()) {
		close(m.hasCapacity)
		m.hasCapacity = nil
	}
	if m.counts.Pending() == 0 && !m.closed { // Few commands can result, so planning here is cheaper than waking runDispatcher.
		m.planAndFlush()
		return
	}
	select {
	case m.planRequests <- struct{}{}:
	default:
	}
}

// runDispatcher plans on request until the master is closed. Changes made while it is busy share one plan, which batches the commands.
func (m *Master) runDispatcher() {
	for closed := false; !closed; {
		<-m.planRequests
		m.mu.Lock()
		closed = m.closed
		m.planAndFlush()
		m.mu.Unlock()
	}
}

// planAndFlush sends the scheduler's next commands. m.mu must be held.
func (m *Master) planAndFlush() {
	for _, r := range m.plan() {
		r.channel.Flush()
	}
}

// plan appends the scheduler's next commands to the channels, and returns the workers to flush. m.mu must be held.
func (m *Master) plan() []*remoteWorker {
	commands := commandWriter{Master: m}
	m.scheduler.Plan(&commands)
	for _, r := range commands.unflushed {
		r.needsFlush = false
	}
	return commands.unflushed
}

func (m *Master) runTicker() {
	defer m.poller.Close()
	sys.RunPeriodically(m.done, schedule.TickInterval, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.scheduler.Tick()
		m.planAndFlush()
	})
}

// Close resolves every pending task with ErrClosed, and makes Submit fail. It is idempotent.
func (m *Master) Close() {
	m.mu.Lock()
	if !m.closed {
		m.closed = true
		close(m.done)
	}
	tasks := m.scheduler.Close()
	for _, t := range tasks {
		m.retire(taskOf(t), &m.counts.Cancelled)
	}
	for _, r := range m.workers {
		r.channel.Close()
	}
	m.notifyChanged()
	m.mu.Unlock()
	for _, t := range tasks {
		taskOf(t).Resolver.Resolve(nil, ErrClosed, nil)
	}
}

// Wait blocks until service calls and the master's goroutines have returned. Call it after Close.
func (m *Master) Wait() { m.goroutines.Wait() }
