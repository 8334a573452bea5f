package engine

import (
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/twister2go/twister2/history"
)

// A graphShape describes the vertices and edges of a graph, without references to user code.
type graphShape struct {
	name     string
	vertices []history.VertexTotal // counters unset
	edges    []history.Edge        // volumes unset
}

func newGraphShape(l *Layout) *graphShape {
	s := &graphShape{name: l.Graph.Name}
	for _, v := range l.vertices {
		s.vertices = append(s.vertices, history.VertexTotal{Name: v.Name, Role: string(v.Role), Parallelism: len(v.owners)})
	}
	for _, edge := range l.edges {
		e := history.Edge{Name: edge.Name, Kind: string(edge.Kind), Type: edge.Type, From: []string{}, To: []string{}}
		for _, v := range edge.Writers {
			e.From = append(e.From, v.Name)
		}
		for _, v := range edge.Readers {
			e.To = append(e.To, v.Name)
		}
		s.edges = append(s.edges, e)
	}
	return s
}

func (s *graphShape) edgesWithVolumes(volumes []edgeVolume) []history.Edge {
	edges := slices.Clone(s.edges)
	for i := range edges {
		edges[i].Records, edges[i].Bytes = volumes[i].records, volumes[i].bytes
	}
	return edges
}

// attemptTotals sums the attemptMetrics of several task attempts.
type attemptTotals struct {
	ioCounts
	launched, succeeded, failed, killed int64
	wallTime, waitTime                  time.Duration
	userCounters                        history.Counters // and those of history.WaitCounter
}

func (t *attemptTotals) add(m *attemptMetrics) {
	t.launched, t.wallTime, t.waitTime = t.launched+1, t.wallTime+m.end-m.start, t.waitTime+m.waitTime
	if m.hasEnded {
		m.operationWaits.addTo(&t.userCounters)
	}
	switch {
	case !m.hasEnded:
		t.addWork(m.io, m.userCounters, 1)
	case m.status == history.Succeeded:
		t.succeeded++
		t.addWork(m.io, m.userCounters, 1)
	case m.status == history.Failed:
		t.failed++
	default:
		t.killed++
	}
}

// addWork adds the I/O counts and user counters, multiplied by sign, which is 1 or -1.
func (t *attemptTotals) addWork(io ioCounts, userCounters map[string]int64, sign int64) {
	t.recordsRead += sign * io.recordsRead
	t.bytesRead += sign * io.bytesRead
	t.recordsWritten += sign * io.recordsWritten
	t.bytesWritten += sign * io.bytesWritten
	t.bytesShuffled += sign * io.bytesShuffled
	for name, n := range userCounters {
		t.userCounters.Count(history.UserCounter(name), sign*n)
	}
}

// workCounters returns the I/O and user counters.
func (t *attemptTotals) workCounters() (c history.Counters) {
	c.Count(history.RecordsRead, t.recordsRead)
	c.Count(history.RecordsWritten, t.recordsWritten)
	c.Count(history.BytesRead, t.bytesRead)
	c.Count(history.BytesWritten, t.bytesWritten)
	c.Count(history.BytesShuffled, t.bytesShuffled)
	c.Add(t.userCounters)
	return c
}

// counters returns workCounters with the attempt counts and times added.
func (t *attemptTotals) counters() history.Counters {
	c := t.workCounters()
	c.Count(history.TasksLaunched, t.launched)
	c.Count(history.TasksSucceeded, t.succeeded)
	c.Count(history.TasksFailed, t.failed)
	c.Count(history.TasksKilled, t.killed)
	c.Count(history.WallTime, int64(t.wallTime))
	c.Count(history.ComputingTime, int64(t.wallTime-t.waitTime))
	return c
}

// A graphTotal holds one worker's totals for one graph since the last call of take.
type graphTotal struct {
	key   string
	shape *graphShape // has no vertices for history.OtherGraphs

	executions, failures    int64
	time                    time.Duration
	sentBytes, spilledBytes int64
	vertices                []attemptTotals       // by vertex ID; a single element for history.OtherGraphs
	tasks                   [][]history.TaskTotal // by vertex ID and task index; a row is nil until one of its tasks succeeds on this worker
	edges                   []edgeVolume
	nonzeroTaskCount        int // the number of nonzero entries in tasks
	tasksReportedAt         time.Duration

	// The sampling state of shouldReport, which take does not reset. It is equal on every worker.
	lifetimeExecutions, lifetimeFailures int64                             // an execution with a retried task counts as a failure
	slowest                              [history.KeptOfEach]time.Duration // the longest periods, ascending
	lastSampledAt                        time.Duration

	plainSeries *loopSeries    // the executions outside any loop; nil until the second
	firstPoint  *history.Point // the first such execution
}

// findOrCreateTotal returns the total and the shape of l's graph. The key includes the parallelisms, which may be
// decided after the graph is built.
func (c *HistoryCollector) findOrCreateTotal(l *Layout) (*graphTotal, *graphShape) {
	key := xxh3.HashStringSeed(l.Graph.Name, l.Graph.Hash)
	for _, v := range l.vertices {
		key = key*0x100000001b3 + uint64(len(v.owners))
	}
	total := c.graphs[key]
	switch {
	case total != nil:
	case len(c.graphs) < history.MaxGraphs:
		n := len(l.vertices)
		total = &graphTotal{
			key: strconv.FormatUint(key, 36), shape: newGraphShape(l),
			vertices: make([]attemptTotals, n), tasks: make([][]history.TaskTotal, n), edges: make([]edgeVolume, len(l.edges)),
		}
		c.graphs[key], c.orderedGraphs = total, append(c.orderedGraphs, total)
	default:
		if c.otherGraphs == nil {
			c.otherGraphs = &graphTotal{key: history.OtherGraphs, shape: &graphShape{name: "other graphs"}, vertices: make([]attemptTotals, 1)}
			c.orderedGraphs = append(c.orderedGraphs, c.otherGraphs)
		}
		return c.otherGraphs, newGraphShape(l)
	}
	return total, total.shape
}

func (g *graphTotal) add(trace *executionTrace) {
	g.executions++
	g.time += trace.end - trace.start
	g.sentBytes += trace.sentBytes
	g.spilledBytes += trace.spilledBytes
	if trace.status == history.Failed {
		g.failures++
	}
	for i := range g.edges {
		g.edges[i].add(trace.edges[i])
	}
	for _, attempts := range [...][]attemptMetrics{trace.retried, trace.attempts} {
		for i := range attempts {
			if m := &attempts[i]; m.attempt > 0 {
				g.addAttempt(m)
			}
		}
	}
}

func (g *graphTotal) addAttempt(m *attemptMetrics) {
	if m.live != nil && m.status == history.Succeeded {
		g.subtractLiveMetrics(m)
	}
	if g.tasks == nil {
		g.vertices[0].add(m)
		return
	}
	g.vertices[m.vertex].add(m)
	n := g.shape.vertices[m.vertex].Parallelism
	if m.status != history.Succeeded || n > history.MaxTotalledTasks || m.index >= n {
		return
	}
	if g.tasks[m.vertex] == nil {
		g.tasks[m.vertex] = make([]history.TaskTotal, n)
	}
	t := &g.tasks[m.vertex][m.index]
	if t.Runs == 0 {
		g.nonzeroTaskCount++
	}
	t.Runs, t.Records, t.Bytes = t.Runs+1, t.Records+m.io.recordsRead, t.Bytes+m.io.bytesRead
	t.Computing, t.Waiting = t.Computing+m.end-m.start-m.waitTime, t.Waiting+m.waitTime
}

// reportsPerCategory returns how many of the first, latest and slowest executions are reported. It falls with the
// worker count, because all workers send at once and the history would not retain more.
func reportsPerCategory(workerCount int) int64 {
	return int64(min(max(800/workerCount, 1), history.KeptOfEach))
}

// shouldReport reports whether an execution is sampled: one of the first or slowest, an early failure or retry, or
// the first after a sampling interval. now is HistoryCollector.sharedClock. result is zero if failed is set.
func (g *graphTotal) shouldReport(result *Result, failed bool, now time.Duration, workerCount int) bool {
	g.lifetimeExecutions++
	reportCount := reportsPerCategory(workerCount)
	isSelected := g.lifetimeExecutions <= reportCount || now-g.lastSampledAt >= sampleInterval*time.Duration(1+workerCount/16)
	if failed || result.Counters.builtIn[tasksRetried] > 0 {
		g.lifetimeFailures++
		isSelected = isSelected || g.lifetimeFailures <= reportCount*history.KeptFailures/history.KeptOfEach
	}
	// The 1/16 margin prevents a gradually slowing job from reporting every execution.
	if result.period > g.slowest[0]+g.slowest[0]/16 {
		g.slowest[0], isSelected = result.period, true
		slices.Sort(g.slowest[:reportCount])
	}
	if isSelected {
		g.lastSampledAt = now
	}
	return isSelected
}

// take returns the totals and resets them. Per-task totals are included and reset only if withTasks is set. Only
// worker 0 reports the execution counts, which are the same on all workers.
func (g *graphTotal) take(self int, withTasks bool) history.Graph {
	sum := history.Graph{Key: g.key, Name: g.shape.name, Vertices: slices.Clone(g.shape.vertices), Edges: g.shape.edgesWithVolumes(g.edges)}
	if self == 0 {
		sum.Executions, sum.Failed, sum.Time = g.executions, g.failures, g.time
	}
	sum.Counters.Count(history.BytesSent, g.sentBytes)
	sum.Counters.Count(history.BytesSpilled, g.spilledBytes)
	for i := range g.vertices {
		counters := g.vertices[i].counters()
		if sum.Counters.Add(counters); g.tasks == nil {
			continue
		}
		if sum.Vertices[i].Counters = counters; !withTasks {
			continue
		}
		for index, t := range g.tasks[i] {
			if t.Index, t.Worker = index, self; t.Runs > 0 {
				sum.Vertices[i].Tasks = append(sum.Vertices[i].Tasks, t)
			}
		}
		clear(g.tasks[i])
	}
	clear(g.vertices)
	clear(g.edges)
	g.executions, g.failures, g.time, g.sentBytes, g.spilledBytes = 0, 0, 0, 0, 0
	return sum
}
