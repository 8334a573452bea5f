package engine

import (
	"cmp"
	"slices"

	"github.com/twister2go/twister2/internal/storage/spill"
	"github.com/twister2go/twister2/internal/taskruntime"
	"github.com/twister2go/twister2/placement"
)

// A StageBuffer holds the output that one stage of a graph passes to later stages. (A graph has several stages if a
// manager decides a vertex's parallelism at run time.) Output for a vertex that has no tasks yet stays on the
// writer's worker. In the reader's stage, a unit with the writer's vertex and index sends it. The execution.mu of the
// running stage guards the buffer.
type StageBuffer struct {
	spill       spill.File
	usedBytes   int64 // memory charged for the pending batches
	pending     map[taskID]*pendingOutput
	collectives map[int]*edgeState // completed collectives, by edge ID
}

type taskID struct{ vertex, index int }

// pendingOutput is what one task has written for later stages.
type pendingOutput struct {
	batches []deferredBatch // receiver is a partition index, unless the edge has Peers
	outputs []outputState   // inputs to collectives, indexed like vertex.Out
}

// NewStageBuffer returns an empty StageBuffer, which the caller must Close.
func (e *Engine) NewStageBuffer() *StageBuffer {
	return &StageBuffer{
		spill:       spill.File{Dir: e.config.ScratchDir},
		pending:     make(map[taskID]*pendingOutput),
		collectives: make(map[int]*edgeState),
	}
}

// Close releases the buffer's spill file.
func (b *StageBuffer) Close() { b.spill.Close() }

// MeasurePartitions adds to partitions[i] the bytes and records that this worker has pending for partition i of the vertex.
func (b *StageBuffer) MeasurePartitions(vertex int, partitions []placement.Volume) {
	for _, p := range b.pending {
		for _, deferred := range p.batches {
			if deferred.route.reader.id == vertex && deferred.route.edge.isPartitioned() && deferred.receiver < len(partitions) {
				partitions[deferred.receiver].Bytes += int64(len(deferred.Bytes) + deferred.extent.Length)
				partitions[deferred.receiver].Records += int64(deferred.Count)
			}
		}
	}
}

// updatePendingOutput calls update on the task's pendingOutput, with execution.mu held.
func (t *task) updatePendingOutput(update func(*pendingOutput)) {
	t.exec.mu.Lock()
	defer t.exec.mu.Unlock()
	id := taskID{t.vertex.id, t.index}
	if t.exec.StageBuffer.pending[id] == nil {
		t.exec.StageBuffer.pending[id] = &pendingOutput{outputs: make([]outputState, len(t.vertex.Out))}
	}
	update(t.exec.StageBuffer.pending[id])
}

// deferBatches stores the attempt's batches for later stages until their readers run.
func (t *task) deferBatches() {
	t.updatePendingOutput(func(p *pendingOutput) {
		for _, deferred := range t.attempt.deferred {
			if deferred.route.isDeferred {
				p.batches = append(p.batches, deferred)
				t.exec.StageBuffer.usedBytes += deferred.chargedBytes
			}
		}
	})
}

// deferCollectiveInput stores the task's input to the collective on vertex.Out[i] until the stage that runs it.
func (t *task) deferCollectiveInput(i int, output *outputState) {
	t.updatePendingOutput(func(p *pendingOutput) {
		p.outputs[i] = outputState{leaf: taskruntime.Leaf{Value: output.leaf.Value}, batches: output.batches}
	})
}

// sendPendingOutput sends the output of a task that ran in an earlier stage. It assigns the sender indexes, routes
// and receivers, which depend on parallelisms that were unknown then.
func (t *task) sendPendingOutput() error {
	var p pendingOutput
	t.updatePendingOutput(func(pending *pendingOutput) {
		p, *pending = *pending, pendingOutput{outputs: make([]outputState, len(pending.outputs))}
		for _, deferred := range p.batches {
			t.exec.StageBuffer.usedBytes -= deferred.chargedBytes
		}
	})
	for i := range p.outputs {
		for j := range p.outputs[i].batches {
			p.outputs[i].batches[j].Sender = t.senderIndex(i)
		}
	}
	slices.SortStableFunc(p.batches, func(a, b deferredBatch) int { return cmp.Compare(a.receiver, b.receiver) })
	for i := range p.batches {
		deferred := &p.batches[i]
		edge := t.exec.Layout.edges[deferred.route.edge.id]
		readerID := deferred.route.reader.id
		deferred.route = edge.routes[slices.IndexFunc(edge.routes, func(r *route) bool { return r.reader.id == readerID })]
		if deferred.Sender = t.senderIndex(slices.Index(t.vertex.Out, edge.Edge)); edge.Peers == nil {
			deferred.receiver = t.receiverOf(deferred.route, deferred.receiver)
		}
	}
	t.attempt = attemptState{outputs: p.outputs, deferred: p.batches}
	t.endOutputs()
	t.attempt = attemptState{}
	return nil
}
