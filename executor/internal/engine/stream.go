package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A streamExecution is the additional state of an execution of a streaming graph. Its tasks use the same send buffers
// and links as batch tasks, but all run concurrently, and every edge with a reader is point-to-point with
// credit-based flow control.
type streamExecution struct {
	exec *execution
	*ir.Streaming
	inputQueues []inputQueue    // indexed like edgeBuffers.inboxes
	writers     [][]*streamTask // by edge ID and sender index; nil for another worker's sender

	sourceContext context.Context // the context of source tasks; cancelled on stop or failure
	stop          context.CancelCauseFunc

	watchers sync.WaitGroup
	done     chan struct{} // closed to end the watchers
}

// A streamTask is a task of a streaming graph. It implements taskruntime.Stream.
type streamTask struct {
	*task
	flusher
	streamReader
	creditState
	isSource bool
	live     *liveMetrics // a separate allocation, because the trace outlives the task
}

// prepareStream creates the streaming state.
func (x *execution) prepareStream() {
	s := &streamExecution{
		exec: x, Streaming: x.Layout.Graph.Streaming,
		inputQueues: make([]inputQueue, len(x.buffers.inboxes)), writers: make([][]*streamTask, len(x.edges)),
	}
	s.sourceContext, s.stop = context.WithCancelCause(x.ctx)
	x.streaming = s
	x.Err = cmp.Or(x.Err, x.checkStream())
	for i := range x.scheduler.tasks {
		t := &x.scheduler.tasks[i]
		t.stream = &streamTask{task: t, isSource: len(t.vertex.inputs) == 0, live: new(liveMetrics)}
		t.stream.prepareInputs()
		for j, binding := range t.vertex.outputs {
			if s.writers[binding.edge.id] == nil {
				s.writers[binding.edge.id] = make([]*streamTask, len(binding.edge.owners))
			}
			s.writers[binding.edge.id][t.senderIndex(j)] = t.stream
		}
	}
}

// checkStream validates the constraints that depend on the final parallelism and placement.
func (x *execution) checkStream() error {
	for _, r := range x.Layout.routes {
		if edge := r.edge; len(r.reader.owners) == 0 && len(edge.owners) > 0 && !edge.isMulticast() {
			return edge.errNoTasks(r.reader.Name)
		}
	}
	freeMemory := x.engine.config.TaskMemory
	for _, v := range x.Layout.vertices {
		if err := v.CheckStreamable(); err != nil {
			return err
		}
		if freeMemory -= int64(v.localCount) * v.Resources.Memory; freeMemory < 0 {
			return fmt.Errorf("%v: vertex %q: a streaming graph's tasks all run at once, and together need more than the %s "+
				"of task memory on this worker; use more workers, or fewer tasks",
				v.Site, v.Name, humanize.IBytes(uint64(x.engine.config.TaskMemory)))
		}
	}
	return nil
}

// stallTimeout returns how long a source may keep running after a stop, and how long a reader may be stalled before a
// warning.
func (s *streamExecution) stallTimeout() time.Duration { return 5 * s.exec.engine.config.Grace }

// flagStopped, in stepSummary.flags, indicates that the stream was stopped.
const flagStopped = 1 << 7

// startStopWatchers starts goroutines that cancel sourceContext when one of Request.Stops is closed, and broadcast
// any stop to the other workers. The caller must call joinStopWatchers.
func (s *streamExecution) startStopWatchers() {
	s.done = make(chan struct{})
	watchSignal := func(signal <-chan struct{}, action func()) {
		s.watchers.Go(func() {
			select {
			case <-signal:
				action()
			case <-s.done:
			}
		})
	}
	for _, signal := range s.exec.Stops {
		select {
		case <-signal: // Already closed: stop before any source starts.
			s.stop(taskruntime.ErrStopped)
		default:
			watchSignal(signal, func() { s.stop(taskruntime.ErrStopped) })
		}
	}
	watchSignal(s.sourceContext.Done(), func() {
		if !s.isStopped() {
			return
		}
		for peer := range s.exec.engine.workerCount() {
			if peer != s.exec.engine.config.Self {
				s.send(peer, []byte{kindStop}, nil)
				s.flushPeer(peer)
			}
		}
		s.awaitSources()
	})
}

func (s *streamExecution) joinStopWatchers() {
	close(s.done)
	s.watchers.Wait()
}

// isStopped reports whether a stop, and not a failure, has cancelled the sources. s may be nil.
func (s *streamExecution) isStopped() bool {
	return s != nil && errors.Is(context.Cause(s.sourceContext), taskruntime.ErrStopped)
}

// awaitSources fails the execution if a source runs for stallTimeout after a stop. Time spent blocked does not count.
func (s *streamExecution) awaitSources() {
	const checkCount = 20
	x, timeout := s.exec, s.stallTimeout()
	ticker := time.NewTicker(max(timeout/checkCount, 5*time.Millisecond))
	defer ticker.Stop()
	for runningCounts := make([]int, len(x.scheduler.tasks)); ; {
		select {
		case <-s.done:
			return
		case <-ticker.C:
		}
		for i := range x.scheduler.tasks {
			if t := &x.scheduler.tasks[i]; t.stream.isSource && t.loadState().isRunning() {
				runningCounts[i]++
			}
		}
		if i := slices.Index(runningCounts, checkCount); i >= 0 {
			err := fmt.Errorf("the stream was stopped, but this source kept running for %v; it must return when its context is cancelled", timeout)
			x.fail(x.newTaskError(&x.scheduler.tasks[i], err))
			return
		}
	}
}

// noWaiter is the comms.Waiter of a goroutine that has no scheduler thread to release.
type noWaiter struct{}

func (noWaiter) Pause()  {}
func (noWaiter) Resume() {}

// send queues a message for peer. It blocks only for link credit, which a streaming worker returns immediately.
// Errors are ignored because a broken link fails the execution through the mesh.
func (s *streamExecution) send(peer int, header, body []byte) {
	s.exec.collectives.sentBytes.Add(int64(len(header) + len(body)))
	_ = s.exec.engine.mesh.Send(noWaiter{}, s.exec.step, peer, header, body)
}

func (s *streamExecution) flushPeer(peer int) {
	_ = s.exec.engine.mesh.Flush(noWaiter{}, s.exec.step, peer)
}

// receive handles the message kinds that are specific to streaming.
func (s *streamExecution) receive(kind byte, r messageReader, body []byte) {
	switch kind {
	case kindStop:
		s.stop(taskruntime.ErrStopped)
	case kindAck:
		c, bytes := channel{r.readInt(), r.readInt(), r.readInt()}, r.readInt()
		s.applyAck(c, bytes)
	case kindStreamBatch:
		route, receiver := s.exec.Layout.routes[r.readInt()], r.readInt()
		batch := ir.Batch{Sender: r.readInt(), Count: r.readInt()}
		senderProgress := progress{int64(r.readInt()), senderFlags(r.readInt())}
		batch.Bytes = body
		s.deliver(route, receiver, batch, senderProgress)
	}
}

// run calls the task's function and, if it succeeds, closes the inputs and sends senderEnded on all outputs.
func (s *streamTask) run() error {
	s.openFlusher()
	defer s.closeFlusher()
	err := s.vertex.Run.(taskruntime.Func)(s.Context(), &s.handle)
	if s.isSource && s.exec.streaming.isStopped() && (errors.Is(err, context.Canceled) || errors.Is(err, taskruntime.ErrStopped)) {
		err = nil
	}
	if err == nil && s.attempt.usageErr == nil {
		flags := s.finalFlags()
		for _, q := range s.inputs {
			q.Close()
		}
		s.sendFlags(flags)
	}
	return err
}

// finalFlags returns the flags of a task that has returned. They include senderIdle unless a stop interrupted the
// task, or interrupted a sender whose output the task read to the end.
func (s *streamTask) finalFlags() senderFlags {
	s.Watermark() // Updates inputProgress.
	if !s.isSource && s.hasReadAll() {
		return senderEnded | s.inputProgress.flags
	}
	if s.isSource && s.exec.streaming.isStopped() {
		s.flushLock.Acquire()
		defer s.flushLock.Release()
		return senderEnded | s.flags
	}
	return senderEnded | senderIdle
}

func (s *streamTask) Stop() { s.exec.streaming.stop(taskruntime.ErrStopped) }
