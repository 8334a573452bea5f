package engine

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/redact"
)

const (
	// recentTraceCount is the number of executions that a worker can still report when its job ends.
	recentTraceCount = 2*history.KeptOfEach + 8
	// largeTraceTaskCount is the task count from which only the last two traces are retained.
	largeTraceTaskCount = 1024
	// sampleInterval is the period at which a graph's executions are reported when no other rule selects one.
	sampleInterval = 250 * time.Millisecond
	// minRunningDuration is the age from which an execution is reported while it is still running.
	minRunningDuration = 50 * time.Millisecond
	// cpuSampleInterval is the minimum time between reads of the CPU clock, which is a system call.
	cpuSampleInterval = time.Millisecond
)

// A HistoryCollector collects one worker's history: totals over all executions, and task-level reports of a sample.
// All workers select the same sample without extra messages, because the selection depends only on the merged
// stepSummary. Timestamps of type time.Duration are offsets from epoch.
type HistoryCollector struct {
	self, workerCount int
	threadCount       int
	epoch             time.Time
	origin            time.Time            // epoch, on the coordinator's clock
	readCPUTime       func() time.Duration // nil if another worker reports this process's CPU time

	_ cacheLinePadding

	// Only the goroutine that calls Execute uses these fields.
	lastStepEnd             time.Duration
	sharedClock             time.Duration // the sum of Result.period over all executions; equal on every worker
	cpuSampledAt, cpuSample time.Duration
	previous                *executionTrace // the previous step's trace, or nil if it ran no graph

	mu                            sync.Mutex // guards the fields below; acquired before task.metricsMu
	executionCount                int64
	recent                        [recentTraceCount]executionTrace // a ring buffer, indexed by execution number
	current                       *execution
	graphs                        map[uint64]*graphTotal
	orderedGraphs                 []*graphTotal // graphs and otherGraphs, in creation order
	otherGraphs                   *graphTotal   // the total of all graphs beyond history.MaxGraphs
	series                        []*loopSeries
	pendingReports                []history.Execution
	reportedCPUTime               time.Duration
	reportBudget, budgetUpdatedAt time.Duration // see reserveTaskReports
	heartbeatCount                int           // calls of TakeChange that found current running
}

// NewHistoryCollector returns the collector of worker self. skew is the coordinator's clock minus the local clock.
// cpu, which may be nil, returns the process's CPU time.
func NewHistoryCollector(self, workerCount, threadCount int, skew time.Duration, cpu func() time.Duration) *HistoryCollector {
	now := time.Now()
	c := &HistoryCollector{
		self: self, workerCount: workerCount, threadCount: threadCount, epoch: now, origin: now.Add(skew).UTC(), readCPUTime: cpu,
		graphs: map[uint64]*graphTotal{}, reportBudget: bonusTaskReports * taskReportCost,
	}
	if cpu != nil {
		c.reportedCPUTime = cpu()
		c.cpuSample = c.reportedCPUTime
	}
	return c
}

func (c *HistoryCollector) now() time.Duration { return time.Since(c.epoch) }

func (c *HistoryCollector) wallTime(t time.Duration) time.Time { return c.origin.Add(t) }

// sampleCPUTime returns the process's CPU time, cached for cpuSampleInterval.
func (c *HistoryCollector) sampleCPUTime(now time.Duration) time.Duration {
	if c.readCPUTime != nil && now-c.cpuSampledAt > cpuSampleInterval {
		c.cpuSampledAt, c.cpuSample = now, c.readCPUTime()
	}
	return c.cpuSample
}

// An executionTrace holds the metrics of one graph execution on one worker. It outlives the execution, so it must not
// refer to user data.
type executionTrace struct {
	total     *graphTotal
	shape     *graphShape
	number    int64
	loop      string
	iteration int

	start, tasksEnd, end time.Duration
	attempts             []attemptMetrics // the latest attempt of each local task
	retried              []attemptMetrics // earlier, failed attempts; guarded by HistoryCollector.mu
	edges                []edgeVolume     // by edge ID; set by endTrace

	status                  history.Status
	diagnostics             string
	sentBytes, spilledBytes int64
	cpuTime                 time.Duration
	isReported              bool
	isReportedRunning       bool // reported while running, so its final state must be reported too
}

// beginTrace assigns a trace to a graph execution, before any task starts. It reuses the memory of older traces.
func (x *execution) beginTrace() {
	c := x.engine.config.History
	if c == nil || !x.StepID.IsGraph {
		return
	}
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.executionCount++
	trace := &c.recent[c.executionCount%recentTraceCount]
	attempts := trace.attempts[:0]
	if old := &c.recent[(c.executionCount+recentTraceCount-2)%recentTraceCount]; cap(old.attempts) >= largeTraceTaskCount {
		if len(x.scheduler.tasks) >= largeTraceTaskCount {
			attempts = old.attempts[:0]
		}
		*old = executionTrace{}
	}
	*trace = executionTrace{
		number: c.executionCount, loop: x.StepID.Loop, iteration: x.StepID.Iteration, start: now, cpuTime: c.sampleCPUTime(now),
		attempts: slices.Grow(attempts, len(x.scheduler.tasks)), edges: append(trace.edges[:0], make([]edgeVolume, len(x.edges))...),
	}
	trace.total, trace.shape = c.findOrCreateTotal(x.Layout)
	for i := range x.scheduler.tasks {
		if t := &x.scheduler.tasks[i]; t.vertex != nil && !t.vertex.hasRun {
			trace.attempts = append(trace.attempts, attemptMetrics{vertex: t.vertex.id, index: t.index})
			if t.metrics = &trace.attempts[len(trace.attempts)-1]; t.stream != nil {
				t.metrics.live = t.stream.live
			}
		}
	}
	x.trace, c.current, c.heartbeatCount = trace, x, 0
}

// recordTasksEnd records that this worker's tasks have ended. It returns the time since the previous step ended, or 0
// without a trace.
func (x *execution) recordTasksEnd() (period time.Duration) {
	if x.trace == nil {
		return 0
	}
	c := x.engine.config.History
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	x.trace.tasksEnd = now
	return now - c.lastStepEnd
}

// snapshotTrace returns a copy of the trace of a running execution, and the current time. The caller holds
// HistoryCollector.mu.
func (x *execution) snapshotTrace() (snapshot *executionTrace, end time.Duration) {
	snapshot = new(*x.trace)
	snapshot.attempts, snapshot.edges = make([]attemptMetrics, 0, len(x.trace.attempts)), make([]edgeVolume, len(x.edges))
	for i := range x.scheduler.tasks {
		if t := &x.scheduler.tasks[i]; t.metrics != nil {
			m := t.snapshotMetrics()
			t.moveEdgeVolumes(&m, snapshot.edges)
			snapshot.attempts = append(snapshot.attempts, m)
		}
	}
	return snapshot, x.engine.config.History.now()
}

// flagReportPrevious, in stepSummary.flags, makes every worker report the previous execution, because some worker
// reported it as running.
const flagReportPrevious = 1 << 6

// stepFlags returns the collector's bits of stepSummary.flags. c may be nil.
func (c *HistoryCollector) stepFlags() uint8 {
	if c != nil && c.previous != nil && c.previous.isReportedRunning {
		return flagReportPrevious
	}
	return 0
}

// applyStepFlags handles the merged stepSummary.flags. c may be nil.
func (c *HistoryCollector) applyStepFlags(flags uint8) {
	if c == nil || c.previous == nil || flags&flagReportPrevious == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queueReport(c.previous)
}

// queueReport queues the report of a finished execution, at most once. The caller holds c.mu.
func (c *HistoryCollector) queueReport(trace *executionTrace) {
	if !trace.isReported {
		c.pendingReports, trace.isReported = append(c.pendingReports, c.buildReport(trace, trace.end)), true
	}
}

// endTrace records the outcome of any step. For a graph it updates the totals, and queues a report if the execution
// is sampled.
func (x *execution) endTrace(result *Result, err error) {
	c, trace := x.engine.config.History, x.trace
	if c == nil {
		return
	}
	if c.lastStepEnd, c.previous = c.now(), trace; trace == nil {
		return
	}
	cpu := c.sampleCPUTime(c.lastStepEnd)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current, trace.end, trace.cpuTime, trace.status = nil, c.lastStepEnd, cpu-trace.cpuTime, history.Succeeded
	trace.sentBytes, trace.spilledBytes = x.collectives.sentBytes.Load(), x.buffers.spilledBytes()
	if taskErr, isTaskError := errors.AsType[*TaskError](err); isTaskError {
		trace.status, trace.diagnostics = history.Failed, redact.Diagnostics(taskErr.Error(), taskErr.Stack)
	} else if err != nil {
		trace.status, trace.diagnostics = history.Killed, redact.Diagnostics(err.Error(), "")
	}
	for i := range x.scheduler.tasks {
		if t := &x.scheduler.tasks[i]; t.metrics != nil {
			t.moveEdgeVolumes(t.metrics, trace.edges)
		}
	}
	trace.total.add(trace)
	if trace.loop == "" {
		c.addPlainIteration(trace)
	}
	c.sharedClock += result.period
	if trace.total.shouldReport(result, err != nil, c.sharedClock, c.workerCount) || trace.isReportedRunning {
		c.queueReport(trace)
	}
}

// TakeChange returns the history recorded since the previous call, including a snapshot of an execution that has run for
// minRunningDuration. With final it also reports the most recent executions. Any goroutine may call it; the worker
// does so on each heartbeat.
func (c *HistoryCollector) TakeChange(final bool) history.Change {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	worker := history.Worker{Index: c.self, End: c.wallTime(now)}
	change := history.Change{Parts: c.pendingReports}
	if c.pendingReports = nil; c.readCPUTime != nil {
		cpu := c.readCPUTime()
		worker.Counters.Count(history.CPUTime, int64(cpu-c.reportedCPUTime))
		c.reportedCPUTime = cpu
	}
	for _, total := range c.orderedGraphs {
		// Per-task totals are reported less often the more tasks there are.
		withTasks := total.nonzeroTaskCount > 0 && (final || now-total.tasksReportedAt >= time.Duration(total.nonzeroTaskCount)*taskReportCost/2)
		if withTasks {
			total.tasksReportedAt, total.nonzeroTaskCount = now, 0
		}
		hasLiveMetrics := c.heartbeatCount%4 == 0 && total.addLiveMetrics(c.current)
		if total.executions > 0 || withTasks || hasLiveMetrics {
			change.Graphs = append(change.Graphs, total.take(c.self, withTasks))
			worker.Counters.Add(change.Graphs[len(change.Graphs)-1].Counters)
		}
	}
	for _, s := range c.series {
		if loop := s.take(); loop.Points != nil {
			change.Loops = append(change.Loops, loop)
		}
	}
	if final {
		c.reportBudget += bonusTaskReports * taskReportCost
	}
	for age := range recentTraceCount * reportsPerCategory(c.workerCount) / history.KeptOfEach {
		if trace := &c.recent[(c.executionCount+recentTraceCount-age)%recentTraceCount]; final && trace.status != "" && !trace.isReported {
			change.Parts, trace.isReported = append(change.Parts, c.buildReport(trace, trace.end)), true
		}
	}
	// Report a running execution on its first 4 heartbeats and then on every 4th, or less often with 256 tasks or
	// more.
	if x := c.current; x != nil && (final || now-x.trace.start > minRunningDuration) {
		if c.heartbeatCount++; final || c.heartbeatCount <= 4 || c.heartbeatCount%(4+len(x.scheduler.tasks)/256) == 0 {
			change.Parts = append(change.Parts, c.buildReport(x.snapshotTrace()))
			x.trace.isReportedRunning = true
		}
	}
	change.Workers = []history.Worker{worker}
	return change
}
