package tasklet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/jobresult"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/sys"
)

// MasterConfig is what the coordinator passes to RunMaster.
type MasterConfig struct {
	Run         string // the run ID
	Master      *Master
	Logger      *slog.Logger
	RetryFailed bool
	// OpenOutput implements pool.Pool.OpenOutput.
	OpenOutput func(path string, overwrite bool) (dir string, err error)
}

// A Driver is the state of one call of a job's Master function. It is safe for concurrent use.
// pool.Pool is defined as Driver, so a *Driver converts to a *pool.Pool, and its fields must stay unexported.
type Driver struct {
	config    MasterConfig
	callbacks sys.SerialQueue

	mu          sync.Mutex
	outcome     protocol.Outcome // holds the result and timings that the job has set
	resultErr   error            // from encoding the result
	callbackErr error            // the first panic of a callback
}

// Config returns the configuration that was passed to RunMaster.
func (d *Driver) Config() *MasterConfig { return &d.config }

// QueueCallback runs callback after those queued before it, on another goroutine. It never blocks.
func (d *Driver) QueueCallback(callback func()) {
	d.callbacks.Add(func() {
		if err := ir.Recover(func() error { callback(); return nil }); err != nil {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.callbackErr = cmp.Or(d.callbackErr, err)
		}
	})
}

// SetResult replaces the job's result. If the last call has a non-nil encodeErr, the job fails with it.
func (d *Driver) SetResult(result jobresult.Encoded, encodeErr error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outcome.SetResult(result)
	d.resultErr = encodeErr
}

// SetSeconds records one of the job's timings.
func (d *Driver) SetSeconds(name string, duration time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outcome.Seconds[name] = duration.Seconds()
}

// stackTraceError is implemented by *pool.Error, which this package cannot import.
type stackTraceError interface {
	error
	StackTrace() string
}

// RunMaster calls a job's Master function, closes config.Master, waits for the queued callbacks, and returns the job's outcome.
func RunMaster(config MasterConfig, masterFunc func(*Driver) error) protocol.Outcome {
	d := &Driver{config: config, outcome: protocol.Outcome{Seconds: map[string]float64{}}}
	start := time.Now()
	err := ir.RecoverInGoroutine("the job", func() error { return masterFunc(d) })
	config.Master.Close()
	d.callbacks.Wait()

	d.mu.Lock()
	defer d.mu.Unlock()
	outcome, counts := d.outcome, config.Master.Counts()
	outcome.Seconds = map[string]float64{"compute": time.Since(start).Seconds()}
	maps.Copy(outcome.Seconds, d.outcome.Seconds)
	outcome.Counters = map[string]int64{
		"tasklets.succeeded": counts.Succeeded, "tasklets.failed": counts.Failed, "tasklets.cancelled": counts.Cancelled,
		"tasklets.sent": counts.Sent, "shared.bytes": counts.ServedBytes,
	}
	if outcome.Reason, outcome.Err = protocol.Succeeded, errors.Join(err, d.callbackErr, d.resultErr); outcome.Err != nil {
		outcome.Reason, outcome.Cause = protocol.Failed, outcome.Err.Error()
	}
	if panicErr, ok := errors.AsType[*ir.PanicError](outcome.Err); ok {
		outcome.Stack = panicErr.Stack
	} else if taskletErr, ok := errors.AsType[stackTraceError](outcome.Err); ok {
		outcome.Stack = taskletErr.StackTrace()
	}
	return outcome
}

// RunWorker executes tasklets as one worker of a run until ctx is cancelled. functions must have passed FuncNames.
func RunWorker(ctx context.Context, config protocol.WorkerConfig, functions []Function) protocol.Outcome {
	var funcs []Func
	for _, f := range functions {
		funcs = append(funcs, *FuncOf(f))
	}
	if err := serve(ctx, config.ControlConn, config.Pool.ID, config.Threads, config.Logger, funcs); err != nil {
		return protocol.Outcome{Reason: protocol.LinkLost, Cause: err.Error()}
	}
	return protocol.Outcome{Reason: protocol.Cancelled}
}
