package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/executor/internal/engine"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/storage/atomicfile"
	"github.com/twister2go/twister2/internal/storage/spill"
	"github.com/twister2go/twister2/internal/taskruntime"
)

func init() { protocol.ServeJob = serve }

// serve implements protocol.ServeJob.
func serve(ctx context.Context, config protocol.WorkerConfig, job any) protocol.Outcome {
	ctx = spill.WithDirectory(ctx, config.ScratchDir)
	w := &Worker{config: config, job: ctx, scope: new(scope), history: newHistoryCollector(config)}
	w.calls = make(map[callKey]*call)
	defer w.dropPlacements()
	w.outputDirectories, w.fileSink, w.outputFiles.files = make(map[OutputFolder]bool), newFileSink(w), make(fileOrigins)
	w.outputWriters = atomicfile.NewWriterPool(config.Threads + extraOpenOutputs)
	w.host.config = &w.config
	defer w.host.close()
	w.engine = engine.New(engine.Config{
		WorkerSettings: config.WorkerSettings, Self: config.Index, Attempt: config.Attempt, Job: ctx,
		Logger: config.Logger, Transport: config.Transport, History: w.history, HostServices: &w.host,
		Abandon: func(err error) { config.Session.Abandon(w.describeFailure(ctx, err)) },
	})
	defer w.engine.Close()
	defer context.AfterFunc(ctx, func() { w.engine.Interrupt(context.Cause(ctx)) })()
	w.status.start()
	w.checkpoints.start()
	w.flagsFunc = w.computeFlags
	config.Session.SetPositionFunc(w.position)

	var outcome protocol.Outcome
	switch err := w.runJob(ctx, job.(func(context.Context, *Worker) error)); {
	case w.suspended:
		outcome = protocol.Outcome{Reason: protocol.Suspended, Cause: ErrSuspended.Error(), Err: ErrSuspended}
	case err != nil:
		outcome = w.describeFailure(ctx, err)
	default:
		outcome = protocol.Outcome{Reason: protocol.Succeeded}
		outcome.SetResult(w.result)
	}
	w.series.end()
	outcome.Fingerprints = w.fingerprints
	outcome.Seconds, outcome.Counters, outcome.Steps = w.status.seconds(), w.counters.Map(), w.checkpoints.steps
	return outcome
}

func (w *Worker) runJob(ctx context.Context, job func(context.Context, *Worker) error) error {
	return ir.RecoverInGoroutine("the job or one of its tasks", func() error {
		if err := w.exchangeWorkerInfo(ctx); err != nil {
			return err
		}
		if err := w.openCheckpoint(ctx); err != nil {
			return err
		}
		if err := job(ctx, w); err != nil {
			return err
		}
		if w.resultErr != nil {
			return w.resultErr
		}
		w.status.stop()
		return w.endJob(ctx)
	})
}

// endJob runs the job's last step, which detects a worker that has returned early, and merges the workers' lists of output
// files.
func (w *Worker) endJob(ctx context.Context) error {
	type finalReport struct {
		HasResult bool
		Files     fileOrigins
	}
	all, err := exchangeValues(ctx, w, "the end of the job", finalReport{w.result.JSON != nil, w.unreportedFiles()}, cmp.Or(w.commits.firstRejection, w.checkpoints.checkAllRestored()))
	if first := slices.IndexFunc(all, func(f finalReport) bool { return f.HasResult }); first > 0 && w.Index() == 0 {
		w.Logger().Warn("the run reports worker 0's result, but only other workers have called SetResult; call it on every worker")
	}
	var unreported []fileOrigins
	for _, f := range all {
		if len(f.Files) > 0 {
			unreported = append(unreported, f.Files)
		}
	}
	if err == nil && w.Index() == 0 {
		var files fileOrigins
		files, err = w.outputFiles.mergeWith(unreported)
		w.fingerprints = files.fingerprints()
	}
	if unreported == nil {
		return err
	}
	return w.barrier(ctx, "comparing the workers' output", err)
}

func (w *Worker) describeFailure(ctx context.Context, err error) protocol.Outcome {
	outcome := protocol.Outcome{Reason: protocol.Failed, Cause: err.Error(), Err: err}
	outcome.NonResumable = errors.Is(err, engine.ErrNonResumable)
	task, stepResult := errors.AsType[*TaskError](err)
	link, isLinkError := errors.AsType[*comms.LinkError](w.engine.Err())
	switch {
	case ctx.Err() != nil || errors.Is(err, taskruntime.ErrPreempted):
		outcome.Reason = protocol.Cancelled
	case stepResult:
		outcome.Stack = task.Stack
	case isLinkError:
		outcome = protocol.Outcome{Reason: protocol.LinkLost, Cause: link.Error(), Err: link}
	default:
		if p, ok := errors.AsType[*ir.PanicError](err); ok {
			outcome.Stack = p.Stack
		}
	}
	return outcome
}
