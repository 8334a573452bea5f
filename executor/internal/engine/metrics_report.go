package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twister2go/twister2/history"
)

// buildReport returns this worker's part of an execution as of now. It lists as many tasks as the report budget
// allows, by reportPriority. trace must be finished, or a snapshot.
func (c *HistoryCollector) buildReport(trace *executionTrace, now time.Duration) history.Execution {
	start, end := c.wallTime(trace.start), c.wallTime(now)
	report := history.Execution{
		Number: trace.number, Name: trace.shape.name, Graph: trace.total.key, Loop: trace.loop, Iteration: trace.iteration,
		Status: cmp.Or(trace.status, history.Running), Start: start, End: end, Diagnostics: trace.diagnostics,
		Shares: []history.Share{{Worker: c.self, Start: start, Idle: c.wallTime(cmp.Or(trace.tasksEnd, now)), End: end}},
		Edges:  trace.shape.edgesWithVolumes(trace.edges),
	}
	report.Counters.Count(history.BytesSent, trace.sentBytes)
	report.Counters.Count(history.BytesSpilled, trace.spilledBytes)
	if trace.status != "" && now-trace.start >= 10*cpuSampleInterval {
		report.Counters.Count(history.CPUTime, int64(trace.cpuTime))
	}
	tasks, vertexTotals := trace.listStartedTasks(), make([]attemptTotals, len(trace.shape.vertices))
	for _, v := range trace.shape.vertices {
		report.Vertices = append(report.Vertices, history.Vertex{Name: v.Name, Role: v.Role, Parallelism: v.Parallelism})
	}
	cutoff, tieCount := findPriorityCutoff(tasks, c.reserveTaskReports(len(tasks)))
	failureCount, spans := 0, make([]struct{ start, end time.Duration }, len(vertexTotals))
	for _, attempts := range tasks {
		v := &report.Vertices[attempts[0].vertex]
		for j := range attempts {
			vertexTotals[attempts[0].vertex].add(&attempts[j])
		}
		span := &spans[attempts[0].vertex]
		span.start, span.end = min(cmp.Or(span.start, attempts[0].start), attempts[0].start), max(span.end, attempts[len(attempts)-1].end)
		if priority := reportPriority(attempts); priority == cutoff && tieCount > 0 {
			tieCount--
		} else if priority <= cutoff {
			v.ThinnedTasks++
			continue
		}
		task := history.Task{Index: attempts[0].index}
		for j := range attempts {
			if j >= maxReportedAttempts/2 && j < len(attempts)-maxReportedAttempts/2 {
				continue
			}
			attempt := c.buildAttemptReport(trace.shape, &attempts[j])
			if attempt.Status == history.Failed {
				if failureCount++; failureCount > maxFullDiagnostics {
					attempt.Diagnostics = fmt.Sprintf("%.200s", attempt.Diagnostics)
				}
			}
			task.Attempts = append(task.Attempts, attempt)
		}
		v.Tasks = append(v.Tasks, task)
	}
	for i := range vertexTotals {
		if vertexTotals[i].launched > 0 {
			report.Vertices[i].Start, report.Vertices[i].End = c.wallTime(spans[i].start), c.wallTime(spans[i].end)
		}
		report.Vertices[i].Counters = vertexTotals[i].counters()
		report.Counters.Add(report.Vertices[i].Counters)
	}
	return report
}

const (
	// maxReportedAttempts limits the attempts reported per task: half from the start and half from the end.
	maxReportedAttempts = 10
	// maxFullDiagnostics is the number of failures per execution whose diagnostics are not truncated.
	maxFullDiagnostics = 20
)

// listStartedTasks returns the attempts of each task that has started.
func (trace *executionTrace) listStartedTasks() [][]attemptMetrics {
	earlier := map[[2]int][]attemptMetrics{}
	for _, m := range trace.retried {
		earlier[[2]int{m.vertex, m.index}] = append(earlier[[2]int{m.vertex, m.index}], m)
	}
	tasks := make([][]attemptMetrics, 0, len(trace.attempts))
	for i := range trace.attempts {
		m, last := &trace.attempts[i], trace.attempts[i:i+1]
		if m.attempt == 0 {
			continue
		}
		if m.attempt > 1 {
			last = append(earlier[[2]int{m.vertex, m.index}], last...)
		}
		tasks = append(tasks, last)
	}
	return tasks
}

// Building, sending and storing a task's report takes microseconds, which is longer than a small task runs. A token
// bucket therefore allows one task report per taskReportCost of thread time.
const (
	taskReportCost   = time.Millisecond
	bonusTaskReports = 1024 // added to the budget at the start and at the end of the job
	minTaskReports   = 16   // allowed per execution even if the budget is empty
)

// reserveTaskReports returns how many of an execution's tasks may be reported now, and deducts their cost from the
// budget.
func (c *HistoryCollector) reserveTaskReports(tasks int) int {
	now, maxCount := c.now(), max(history.MaxTasks/c.workerCount, 4)
	threadTime := (now - c.budgetUpdatedAt) * time.Duration(c.threadCount)
	c.reportBudget, c.budgetUpdatedAt = min(c.reportBudget+threadTime, 4*history.MaxTasks*taskReportCost), now
	n := min(tasks, maxCount, max(int(c.reportBudget/taskReportCost), minTaskReports))
	c.reportBudget = max(c.reportBudget-time.Duration(n)*taskReportCost, 0)
	return n
}

// findPriorityCutoff selects the n tasks of highest reportPriority: all those above cutoff, and tieCount of those
// equal to it.
func findPriorityCutoff(tasks [][]attemptMetrics, n int) (cutoff time.Duration, tieCount int) {
	if n == len(tasks) {
		return math.MinInt64, 0
	}
	highest := make([]time.Duration, 0, 2*n)
	keepHighest := func() {
		slices.Sort(highest)
		highest = append(highest[:0], highest[len(highest)-n:]...)
		cutoff = highest[0]
	}
	for _, attempts := range tasks {
		if priority := reportPriority(attempts); priority > cutoff || len(highest) < n {
			if highest = append(highest, priority); len(highest) == 2*n {
				keepHighest()
			}
		}
	}
	keepHighest()
	tieCount, _ = slices.BinarySearch(highest, cutoff+1)
	return cutoff, tieCount
}

// reportPriority ranks failed tasks highest, and the others by computing time.
func reportPriority(attempts []attemptMetrics) time.Duration {
	m := &attempts[0]
	if m.status == history.Failed {
		return 1 << 62
	}
	return m.end - m.start - m.waitTime
}

func (c *HistoryCollector) buildAttemptReport(s *graphShape, m *attemptMetrics) history.TaskAttempt {
	var totals attemptTotals
	totals.add(m)
	report := history.TaskAttempt{
		Number: m.attempt, Worker: c.self, Waiting: m.waitTime,
		Status: cmp.Or(m.status, history.Killed), Start: c.wallTime(m.start), End: c.wallTime(m.end),
		Diagnostics: m.diagnostics, Counters: totals.workCounters(),
	}
	for _, wait := range m.waits {
		if wait.Length > 0 {
			report.Waits = append(report.Waits, wait)
		}
	}
	slices.SortFunc(report.Waits, func(a, b history.Wait) int { return cmp.Compare(a.After, b.After) })
	if m.lastInput != 0 {
		report.LastInput = s.resolveSender(&s.edges[m.lastInput.edge()], m.lastInput.sender())
	}
	return report
}

// resolveSender converts a sender index, which counts through the tasks of all of e's writers, to a vertex and task.
// For a negative sender it returns only the edge name.
func (s *graphShape) resolveSender(e *history.Edge, sender int) *history.Input {
	for _, name := range e.From {
		n := s.vertices[slices.IndexFunc(s.vertices, func(v history.VertexTotal) bool { return v.Name == name })].Parallelism
		if sender >= 0 && sender < n {
			return &history.Input{Edge: e.Name, Vertex: name, Task: sender}
		}
		sender -= n
	}
	return &history.Input{Edge: e.Name}
}
