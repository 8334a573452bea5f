package engine

import (
	"context"
	"errors"
	"time"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/redact"
)

// The record methods are the hooks through which the engine collects task metrics. They do nothing if history is
// disabled or the unit is not a task. Unless a task has failed, they neither allocate nor take a shared lock.

// attemptMetrics describes one attempt of a task. Its times are offsets from HistoryCollector.epoch.
type attemptMetrics struct {
	vertex, index int // vertex ID and task index

	// The task writes these fields with task.metricsMu held, so that a heartbeat can read them.
	attempt    int // 0 until the task starts
	hasEnded   bool
	start, end time.Duration
	pausedAt   time.Duration // when the task released its thread, or 0 while it holds one
	waitTime   time.Duration
	waits      [history.MaxWaits]history.Wait // the longest waits, unordered
	lastInput  inputSource                    // copied from task.lastInput when the attempt ends
	live       *liveMetrics                   // nil unless the graph is streaming

	// Only the task accesses these fields until hasEnded is set.
	status         history.Status
	diagnostics    string
	io             ioCounts
	userCounters   map[string]int64
	operationWaits *operationWaits // nil until the task has waited in a communicator
	outputs        []outputState   // set from recordSuccess until endTrace
}

// ioCounts counts the records and bytes of one or more task attempts.
type ioCounts struct{ recordsRead, recordsWritten, bytesRead, bytesWritten, bytesShuffled int64 }

// An edgeVolume counts what has been written to an edge.
type edgeVolume struct{ records, bytes int64 }

func (v *edgeVolume) add(other edgeVolume) {
	v.records += other.records
	v.bytes += other.bytes
}

// An inputSource identifies the edge and the sender of an input, or is 0 before any input.
type inputSource int64

func newInputSource(edge, sender int) inputSource {
	return inputSource(edge+1)<<32 | inputSource(sender+1)
}

func (s inputSource) edge() int { return int(s>>32) - 1 }

// sender returns -1 for a collective.
func (s inputSource) sender() int { return int(uint32(s)) - 1 }

func (t *task) recordStart() {
	if m := t.metrics; m != nil {
		now := t.exec.engine.config.History.now()
		t.metricsMu.Lock()
		m.attempt, m.start = 1, now
		t.metricsMu.Unlock()
	}
}

func (t *task) recordPause(now time.Duration) {
	if m := t.metrics; m != nil {
		t.metricsMu.Lock()
		m.pausedAt = now
		t.metricsMu.Unlock()
	}
}

func (t *task) recordResume(now time.Duration) {
	if m := t.metrics; m != nil {
		t.metricsMu.Lock()
		m.endWait(now)
		t.metricsMu.Unlock()
	}
}

// endWait ends the current wait, if any, and keeps it in waits if it is among the longest.
func (m *attemptMetrics) endWait(now time.Duration) {
	if m.pausedAt == 0 {
		return
	}
	wait, shortest := history.Wait{After: m.pausedAt - m.start, Length: now - m.pausedAt}, &m.waits[0]
	for i := range m.waits {
		if m.waits[i].Length < shortest.Length {
			shortest = &m.waits[i]
		}
	}
	if m.pausedAt, m.waitTime = 0, m.waitTime+wait.Length; wait.Length > shortest.Length {
		*shortest = wait
	}
}

// recordInput records the source of the task's latest input. sender is -1 for a collective, which replaces an earlier
// input only if the task has to wait for it. Any goroutine may call it.
func (t *task) recordInput(edge *edgeLayout, sender int) {
	if t.metrics != nil && (sender >= 0 || t.lastInput.Load() == 0 || !t.exec.edges[edge.id].collective.isComplete.Load()) {
		t.lastInput.Store(int64(newInputSource(edge.id, sender)))
	}
}

func (t *task) recordEnd() {
	if t.metrics != nil {
		t.metricsMu.Lock()
		t.endAttemptMetrics()
		t.metricsMu.Unlock()
	}
}

// endAttemptMetrics requires metricsMu.
func (t *task) endAttemptMetrics() {
	m := t.metrics
	m.hasEnded, m.end, m.lastInput = true, t.exec.engine.config.History.now(), inputSource(t.lastInput.Load())
	for i := range m.outputs {
		m.io.bytesWritten += m.outputs[i].written.bytes
	}
}

// moveEdgeVolumes adds the output of an attempt that has ended to volumes, by edge ID, and drops m's reference to it.
func (t *task) moveEdgeVolumes(m *attemptMetrics, volumes []edgeVolume) {
	for i := range m.outputs {
		volumes[t.vertex.outputs[i].edge.id].add(m.outputs[i].written)
	}
	m.outputs = nil
}

// snapshotMetrics returns a copy of the task's metrics. That of a running attempt ends now.
func (t *task) snapshotMetrics() attemptMetrics {
	t.metricsMu.Lock()
	defer t.metricsMu.Unlock()
	m := t.metrics
	if m.hasEnded {
		return *m
	}
	snapshot := attemptMetrics{
		vertex: m.vertex, index: m.index, attempt: m.attempt, start: m.start, end: t.exec.engine.config.History.now(), status: history.Running,
		pausedAt: m.pausedAt, waitTime: m.waitTime, waits: m.waits, lastInput: inputSource(t.lastInput.Load()),
	}
	if snapshot.endWait(snapshot.end); m.live != nil {
		snapshot.io, snapshot.userCounters = m.live.load()
	}
	return snapshot
}

// measureBatch returns the size of batch in bytes. An unencoded Value is measured only if history is enabled.
func (t *task) measureBatch(batch ir.Batch) int64 {
	if batch.Value != nil && t.exec.trace != nil {
		return int64(batch.Value.Size())
	}
	return int64(len(batch.Bytes))
}

// recordSuccess is called after the last write, when the task's counters are final.
func (t *task) recordSuccess() {
	if m := t.metrics; m != nil {
		m.status, m.userCounters, m.outputs = history.Succeeded, t.counters.named, t.attempt.outputs
		m.io = ioCounts{t.attempt.recordsRead, t.attempt.recordsWritten, t.attempt.bytesRead, t.attempt.messageBytes, t.counters.builtIn[bytesSent]}
	}
}

// recordFailure sets the status to Failed, or to Killed if err results from an abort. It must precede execution.fail,
// or the task's own error could be classified as Killed.
func (t *task) recordFailure(err error) {
	m := t.metrics
	if m == nil {
		return
	}
	ctxErr := t.exec.ctx.Err()
	if errors.Is(err, errUnwind) || ctxErr != nil && (errors.Is(err, ctxErr) || errors.Is(err, context.Cause(t.exec.ctx))) {
		m.status = history.Killed
		return
	}
	taskErr := t.exec.newTaskError(t, err)
	m.status, m.diagnostics = history.Failed, redact.Diagnostics(taskErr.Cause, taskErr.Stack)
}

// recordRetry ends the metrics of a failed attempt, and starts those of the next.
func (t *task) recordRetry(err error) {
	m := t.metrics
	if m == nil {
		return
	}
	t.recordFailure(err)
	c := t.exec.engine.config.History
	c.mu.Lock()
	defer c.mu.Unlock()
	t.metricsMu.Lock()
	defer t.metricsMu.Unlock()
	t.endAttemptMetrics()
	t.exec.trace.retried = append(t.exec.trace.retried, *m)
	*m = attemptMetrics{vertex: m.vertex, index: m.index, attempt: m.attempt + 1, start: m.end}
}

// recordResultSize measures a collective's result, which counts as input of each reader.
func (t *task) recordResultSize(edge *edgeState) {
	if edge.collective.tree != nil {
		edge.collective.resultBytes = t.measureBatch(ir.Batch{Value: edge.collective.tree.root})
	}
	edge.collective.resultBytes += int64(len(edge.collective.shared.Memory))
	for _, batch := range edge.collective.shared.Batches {
		edge.collective.resultBytes += int64(len(batch.Bytes))
	}
}
