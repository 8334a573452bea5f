package dashboard

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/launch/batch"
	"github.com/twister2go/twister2/internal/sys"
)

// A schedulerPoller caches the state of runs that Slurm or Kubernetes manages. It polls in the background, so that a
// slow scheduler delays no request, and the scheduler's load does not depend on the number of viewers.
type schedulerPoller struct {
	mu   sync.Mutex
	runs map[string]polledRun // by run ID
}

type polledRun struct {
	watcher     *batch.Watcher // used only by the goroutine of pollLoop
	isRequested bool           // the run was requested since the last poll
	status      history.Status
	waiting     string
}

// applyCachedState updates run with the scheduler's last reported state, and schedules the next poll. It returns run.
func (s *schedulerPoller) applyCachedState(run *runstore.Run) *runstore.Run {
	if run.Batch == nil || !run.Status.Live() {
		return run
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	polled, known := s.runs[run.ID]
	if !known {
		own := *run
		polled.watcher = &batch.Watcher{Run: &own}
	}
	polled.isRequested = true
	s.runs[run.ID] = polled
	if polled.status.Live() {
		run.Status, run.WaitReason = polled.status, polled.waiting
	}
	return run
}

func (s *schedulerPoller) pollLoop(ctx context.Context) {
	sys.RunPeriodically(ctx.Done(), time.Second, func() {
		s.mu.Lock()
		runs := maps.Clone(s.runs)
		s.mu.Unlock()
		for id, polled := range runs {
			if polled.isRequested && ctx.Err() == nil {
				s.pollRun(id, polled.watcher)
			}
		}
	})
}

func (s *schedulerPoller) pollRun(id string, w *batch.Watcher) {
	live := w.Poll()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs[id] = (polledRun{watcher: w, status: w.Run.Status, waiting: w.Run.WaitReason}); !live {
		delete(s.runs, id)
	}
}
