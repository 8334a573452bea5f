package kubernetes

import (
	"encoding/json"
	"io"
	"time"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/controlplane/runstore/runlog"
)

// A runState is the state that pod 0 publishes in its log.
type runState struct {
	Record   runstore.Record    `json:"record"`
	Progress *runstore.Progress `json:"progress,omitempty"`
}

// startReporting copies run's log to out as it grows, interleaved with runState entries, until finish writes the final
// state. The interval between states grows to one minute, because the kubelet retains only the end of a log.
func startReporting(out io.Writer, run *runstore.Run) (finish func(last runstore.Record)) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	var lastPrinted string
	printState := func(s runState) {
		s.Record.Args, s.Record.Settings = nil, nil // The submitter already has them.
		if data, err := json.Marshal(s); err == nil && string(data) != lastPrinted {
			lastPrinted = string(data)
			_, _ = out.Write(runlog.Entry(runlog.Coordinator, stateKind, lastPrinted))
		}
	}
	dir, log := run.Dir, run.LogPath()
	go func() {
		defer close(stopped)
		startTime, last := time.Now(), time.Time{}
		_ = runlog.Position{}.Copy(out, log, "", nil, func() bool { // After an error, finish still prints the final state.
			if time.Since(last) >= min(time.Since(startTime)/20, time.Minute) {
				if now := runstore.Load(dir); now.Status == history.Running {
					printState(runState{now.Record, now.Progress})
				}
				last = time.Now()
			}
			select {
			case <-stop:
				return false
			case <-time.After(200 * time.Millisecond):
				return true
			}
		})
	}()
	return func(last runstore.Record) {
		close(stop)
		<-stopped
		printState(runState{Record: last})
	}
}
