package engine

import (
	"sync"
	"sync/atomic"
)

// liveMetrics holds the counters of a streaming task while it runs.
type liveMetrics struct {
	mu sync.Mutex // guards the next two fields
	ioCounts
	counts map[string]*int64 // user counters, which the task updates atomically

	// The values that addLiveMetrics last added to the graphTotal. HistoryCollector.mu guards them.
	totalledIO       ioCounts
	totalledCounters map[string]int64
}

func (m *liveMetrics) load() (ioCounts, map[string]int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	values := make(map[string]int64, len(m.counts))
	for name, n := range m.counts {
		values[name] = atomic.LoadInt64(n)
	}
	return m.ioCounts, values
}

// publishReads and publishWrites copy the task's I/O counts to its liveMetrics.
func (s *streamTask) publishReads() {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	s.live.recordsRead, s.live.bytesRead = s.attempt.recordsRead, s.attempt.bytesRead
}

func (s *streamTask) publishWrites(addedBytes int) {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	s.live.recordsWritten, s.live.bytesShuffled = s.attempt.recordsWritten, s.counters.builtIn[bytesSent]
	s.live.bytesWritten += int64(addedBytes)
}

// publishCounter makes a new user counter visible to the HistoryCollector. s may be nil.
func (s *streamTask) publishCounter(name string) {
	if s == nil {
		return
	}
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	if s.live.counts == nil {
		s.live.counts = make(map[string]*int64)
	}
	s.live.counts[name] = s.attempt.counts[name]
}

// addLiveMetrics brings the totals up to date with a running streaming execution, which may never end. It returns
// false, and does nothing, unless x is a streaming execution of this graph.
func (g *graphTotal) addLiveMetrics(x *execution) bool {
	if x == nil || x.streaming == nil || x.trace.total != g {
		return false
	}
	for i := range x.scheduler.tasks {
		if m := x.scheduler.tasks[i].metrics; m != nil {
			g.subtractLiveMetrics(m)
			m.live.totalledIO, m.live.totalledCounters = m.live.load()
			g.vertexTotals(m).addWork(m.live.totalledIO, m.live.totalledCounters, 1)
		}
	}
	return true
}

// subtractLiveMetrics removes what addLiveMetrics has added for one task.
func (g *graphTotal) subtractLiveMetrics(m *attemptMetrics) {
	g.vertexTotals(m).addWork(m.live.totalledIO, m.live.totalledCounters, -1)
}

func (g *graphTotal) vertexTotals(m *attemptMetrics) *attemptTotals {
	return &g.vertices[min(m.vertex, len(g.vertices)-1)]
}
