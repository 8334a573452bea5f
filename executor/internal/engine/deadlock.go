package engine

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Edges cannot deadlock, but communicators can. A worker that has been idle for a tick, with a task blocked in a
// communicator, sends a suspicion to worker 0. That probes all workers, and each replies once it is idle too. If two
// consecutive waves of replies are equal, and every message sent has been received, nothing can happen any more
// (Mattern's four-counter method). Worker 0 then sends the diagnosis to a worker with a blocked task, which fails the
// execution. A slow task is therefore never taken for a deadlock, and a healthy execution sends no extra message.
//
// Collective calls that do not match are diagnosed in the same way, but in one wave and without waiting for idleness.
const detectorTick = 100 * time.Millisecond

type detectorMessageKind int

const (
	suspicion detectorMessageKind = iota
	probe
	probeReply
	diagnosis
)

// A detectorMessage is the body of a message of kindDetector.
type detectorMessage struct {
	Kind       detectorMessageKind
	From       int
	Vertex     int  // the ID of the first vertex with a blocked task; in a reply, noVertex if there is none
	IsMismatch bool // collective calls of Vertex differ
	Progress   workerProgress
	Tasks      []taskStatus // in a reply: the worker's tasks of the probe's Vertex
	Diagnosis  string
}

const noVertex = 1<<31 - 1

// workerProgress changes whenever anything happens on a worker.
type workerProgress struct {
	Epoch          uint64
	Sent, Received int64
}

// A deadlockDetector watches the executions that use communicators, from a goroutine of its own.
type deadlockDetector struct {
	watched           atomic.Pointer[execution]
	needsDescriptions atomic.Bool  // see task.describeWait
	mismatchedVertex  atomic.Int64 // the vertex ID plus 1, or 0

	start   sync.Once
	stop    chan struct{}
	wakeup  chan struct{}
	running sync.WaitGroup

	inboxMu sync.Mutex
	inbox   []detectorMessage

	mu sync.Mutex // held while the goroutine uses the watched execution; guards detectorState
	detectorState
}

type detectorState struct {
	epoch         uint64 // at the previous tick
	isStalled     bool   // the worker has been idle since the previous tick
	hasSuspected  bool   // since epoch last changed
	describedTick int    // the tickCount at which needsDescriptions was set
	tickCount     int
	probe         *detectorMessage // not answered yet

	// Only worker 0 uses these fields.
	suspect           *detectorMessage // the subject of the next wave, or nil
	wave              *detectorMessage // the probe of the wave in progress, or nil
	replies, previous []detectorMessage
}

// watch makes the detector watch x until unwatch is called. It is safe for concurrent use.
func (d *deadlockDetector) watch(x *execution) {
	if d.watched.Load() != x {
		d.start.Do(func() {
			d.stop, d.wakeup = make(chan struct{}), make(chan struct{}, 1)
			d.running.Go(d.run)
		})
		d.watched.Store(x)
	}
}

// unwatch is called once no task runs and no message can arrive.
func (d *deadlockDetector) unwatch() {
	if d.watched.Load() == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watched.Store(nil)
	d.needsDescriptions.Store(false)
	d.mismatchedVertex.Store(0)
	d.detectorState = detectorState{}
	d.takeInbox()
}

func (d *deadlockDetector) close() {
	if d.start.Do(func() {}); d.stop != nil {
		close(d.stop)
		d.running.Wait()
	}
}

// awaitDiagnosis reports that the task's collective call differs from that of another task. It does not return.
func (t *task) awaitDiagnosis() {
	t.exec.engine.detector.mismatchedVertex.Store(int64(t.vertex.id) + 1)
	t.awaitFlag(new(atomic.Bool))
}

// receive queues the body of a message of kindDetector.
func (d *deadlockDetector) receive(x *execution, body []byte) {
	var message detectorMessage
	if err := msgpack.Unmarshal(body, &message); err != nil {
		x.fail(x.newTaskError(nil, err))
		return
	}
	d.watch(x)
	d.inboxMu.Lock()
	d.inbox = append(d.inbox, message)
	d.inboxMu.Unlock()
	select {
	case d.wakeup <- struct{}{}:
	default:
	}
}

func (d *deadlockDetector) takeInbox() (messages []detectorMessage) {
	d.inboxMu.Lock()
	defer d.inboxMu.Unlock()
	messages, d.inbox = d.inbox, nil
	return messages
}

// send ignores errors, because a broken link fails the execution through the mesh.
func (d *deadlockDetector) send(x *execution, peer int, message detectorMessage) {
	message.From = x.engine.config.Self
	body, _ := msgpack.Marshal(message) // Strings and numbers always encode.
	if peer == message.From {
		d.receive(x, body)
		return
	}
	_ = x.engine.mesh.Send(noWaiter{}, x.step, peer, []byte{kindDetector}, body)
	_ = x.engine.mesh.Flush(noWaiter{}, x.step, peer)
}

func (d *deadlockDetector) run() {
	ticker := time.NewTicker(detectorTick)
	defer ticker.Stop()
	for {
		isTick := false
		select {
		case <-d.stop:
			return
		case <-ticker.C:
			isTick = true
		case <-d.wakeup:
		}
		d.mu.Lock()
		if x := d.watched.Load(); x != nil {
			for _, message := range d.takeInbox() {
				d.handleMessage(x, message)
			}
			if isTick {
				d.handleTick(x)
			}
			d.report(x)
		}
		d.mu.Unlock()
	}
}

func (d *deadlockDetector) handleMessage(x *execution, message detectorMessage) {
	switch message.Kind {
	case suspicion:
		d.addSuspect(message)
	case probe:
		d.probe = &message
	case probeReply:
		if d.wave == nil || message.IsMismatch != d.wave.IsMismatch { // It answers a wave that a mismatch has replaced.
			return
		}
		if d.replies = append(d.replies, message); len(d.replies) == x.engine.workerCount() {
			d.endWave(x)
		}
	case diagnosis:
		x.fail(x.newTaskError(nil, errors.New(message.Diagnosis)))
	}
}

// addSuspect keeps a mismatch in preference to a suspected deadlock, and otherwise the vertex that is furthest
// upstream, because those downstream may merely wait for it.
func (d *deadlockDetector) addSuspect(message detectorMessage) {
	if old := d.suspect; old == nil || !old.IsMismatch && (message.IsMismatch || message.Vertex < old.Vertex) {
		d.suspect = &detectorMessage{Kind: probe, Vertex: message.Vertex, IsMismatch: message.IsMismatch}
	}
}

func (d *deadlockDetector) handleTick(x *execution) {
	d.tickCount++
	epoch, isIdle := x.scheduler.idleEpoch()
	if d.isStalled = isIdle && epoch == d.epoch; !d.isStalled {
		d.epoch, d.hasSuspected = epoch, d.hasSuspected && d.isUrgent()
		if !d.isUrgent() && d.tickCount > d.describedTick+2 { // Describing a wait changes the epoch too.
			d.needsDescriptions.Store(false)
		}
	}
	if d.suspect != nil && (d.wave == nil || d.suspect.IsMismatch && !d.wave.IsMismatch) {
		d.wave, d.suspect, d.replies = d.suspect, nil, nil
		for peer := range x.engine.workerCount() {
			d.send(x, peer, *d.wave)
		}
	}
}

// isUrgent reports whether this worker knows of a mismatch.
func (d *deadlockDetector) isUrgent() bool {
	return d.mismatchedVertex.Load() > 0 || d.probe != nil && d.probe.IsMismatch
}

// report sends a suspicion, and answers a probe, once the blocked tasks have had a tick to describe their waits.
func (d *deadlockDetector) report(x *execution) {
	if !d.isStalled && !d.isUrgent() {
		return
	}
	if !d.needsDescriptions.Swap(true) {
		d.describedTick, d.isStalled = d.tickCount, false
		x.notifyEndpoints()
		return
	}
	if d.tickCount < d.describedTick+2 {
		return
	}
	message := detectorMessage{Kind: suspicion, Vertex: x.findFirstBlockedVertex()}
	if mismatched := int(d.mismatchedVertex.Load()); mismatched > 0 {
		message.Vertex, message.IsMismatch = mismatched-1, true
	}
	if message.Vertex != noVertex && !d.hasSuspected {
		d.hasSuspected = true
		d.send(x, 0, message)
	}
	if d.probe == nil {
		return
	}
	for peer := range x.engine.workerCount() { // A blocked task may have left messages in a frame that is not full.
		if peer != x.engine.config.Self {
			_ = x.engine.mesh.Flush(noWaiter{}, x.step, peer)
		}
	}
	message.Kind, message.IsMismatch, message.Tasks = probeReply, d.probe.IsMismatch, x.listTaskStatuses(d.probe.Vertex)
	message.Progress = workerProgress{Sent: x.collectives.sentBytes.Load(), Received: x.collectives.receivedBytes.Load()}
	var isIdle bool
	if message.Progress.Epoch, isIdle = x.scheduler.idleEpoch(); isIdle || message.IsMismatch {
		d.probe = nil
		d.send(x, 0, message)
	}
}

// endWave sends the diagnosis if the replies prove a deadlock or describe a mismatch. Otherwise it schedules another
// wave, if any task is blocked in a communicator.
func (d *deadlockDetector) endWave(x *execution) {
	wave, replies, previous := d.wave, d.replies, d.previous
	slices.SortFunc(replies, func(a, b detectorMessage) int { return a.From - b.From })
	d.wave, d.previous = nil, replies
	var inFlightBytes int64
	var tasks []taskStatus
	for _, reply := range replies {
		inFlightBytes += reply.Progress.Sent - reply.Progress.Received
		tasks = append(tasks, reply.Tasks...)
	}
	first := slices.MinFunc(replies, func(a, b detectorMessage) int { return cmp.Compare(a.Vertex, b.Vertex) })
	isDeadlocked := inFlightBytes == 0 && first.Vertex == wave.Vertex &&
		slices.EqualFunc(replies, previous, func(a, b detectorMessage) bool { return a.Progress == b.Progress })
	switch {
	case first.Vertex == noVertex:
	case isDeadlocked || wave.IsMismatch:
		d.send(x, first.From, detectorMessage{Kind: diagnosis, Diagnosis: formatDiagnosis(x.Layout.vertices[wave.Vertex], wave.IsMismatch, tasks)})
	default:
		d.addSuspect(first)
	}
}
