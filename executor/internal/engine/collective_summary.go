package engine

import (
	"fmt"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/twister2go/twister2/internal/ir"
)

// A stepSummary is the collectiveState that all workers merge at the end of a step.
type stepSummary struct {
	exec                  *execution
	failure               *TaskError    // the earliest error; if set, only it, flags and period are exchanged
	flags                 uint8         // merged with OR
	period                time.Duration // merged with max; see Result.period
	sentSurplus           int           // see collectives.sentSurplus; merged by addition
	counters              Counters
	gathered              batchList
	piggybackedReductions []*edgeState // reductions that no task reads
}

func (summary *stepSummary) appendTo(buf []byte, message *messageBuffer) []byte {
	buf = appendInts(buf, int(summary.flags), int(summary.period), summary.sentSurplus)
	if summary.failure == nil {
		var successEncoding []byte
		summary.recoverOperator(func() {
			successEncoding = summary.gathered.appendTo(summary.counters.appendTo(appendBytes(buf, nil)), message)
			for _, edge := range summary.piggybackedReductions {
				successEncoding = edge.collective.tree.appendTo(successEncoding, message)
			}
		})
		if summary.failure == nil {
			return successEncoding
		}
		message.parts = nil
	}
	failure, _ := msgpack.Marshal(summary.failure) // Strings and numbers always encode.
	return appendBytes(buf, failure)
}

func (summary *stepSummary) merge(r *messageReader) {
	summary.flags |= uint8(r.readInt())
	summary.period = max(summary.period, time.Duration(r.readInt()))
	summary.sentSurplus += r.readInt()
	if encoded := r.readBytes(); len(encoded) > 0 {
		other := new(TaskError)
		if err := msgpack.Unmarshal(encoded, other); err != nil {
			other.Cause = err.Error()
		}
		if other.precedes(summary.failure) {
			summary.failure = other
		}
	}
	if summary.failure == nil {
		summary.recoverOperator(func() {
			summary.counters.merge(r)
			summary.gathered.merge(r)
			for _, edge := range summary.piggybackedReductions {
				edge.collective.tree.merge(r)
			}
		})
	}
}

// recoverOperator calls f, which runs user-defined operators, and stores a panic as the failure. An operator that
// fails in the last round fails on every worker, because all of them combine the same values in that round.
func (summary *stepSummary) recoverOperator(f func()) {
	if err := ir.Recover(func() error { f(); return nil }); err != nil {
		summary.failure = summary.exec.newTaskError(nil, fmt.Errorf("combine an allreduce: %w", err))
	}
}

// findUnreceivedMessage returns, on every worker, the error for a communicator message that no task has received.
func (c *exchange) findUnreceivedMessage() *TaskError {
	for peer := range c.workers {
		if peer != c.position {
			c.queue(peer, drainTag)
			c.flush(peer)
		}
	}
	for peer := range c.workers {
		if peer != c.position {
			c.receive(peer, drainTag)
		}
	}
	summary := &stepSummary{exec: c.task.exec, failure: c.task.exec.findUnreceivedMessage()}
	c.allReduce(summary)
	return summary.failure
}

// finishStep merges the stepSummary across all workers and returns the step's outcome. It needs no more rounds than a
// barrier.
func (x *execution) finishStep() (Result, error) {
	summary := &x.collectives.summary
	*summary = stepSummary{exec: x, failure: x.failure, counters: x.counters, gathered: x.Gather, period: x.recordTasksEnd(), piggybackedReductions: summary.piggybackedReductions}
	summary.sentSurplus = int(x.collectives.sentSurplus.Load())
	summary.counters.builtIn[bytesSpilled] = x.buffers.spilledBytes()
	if x.Flags != nil {
		summary.flags = x.Flags()
	}
	summary.flags |= x.engine.config.History.stepFlags()
	if x.streaming.isStopped() {
		summary.flags |= flagStopped
	}
	for i := range x.edges {
		if edge := &x.edges[i]; edge.isPiggybacked() {
			edge.collective.tree.seal()
			summary.piggybackedReductions = append(summary.piggybackedReductions, edge)
		}
	}
	err := ir.Recover(func() error {
		summaryExchange := x.scheduler.main.openEdgeExchange(len(x.edges))
		if summaryExchange.allReduce(summary); summary.failure == nil && summary.sentSurplus != 0 {
			summary.failure = summaryExchange.findUnreceivedMessage()
		}
		for _, edge := range summary.piggybackedReductions {
			if summary.failure == nil {
				edgeExchange := x.scheduler.main.openEdgeExchange(edge.id)
				edgeExchange.finishReduction(edge.collective.tree, edge.senderWorkers, edge.resultWorkers)
			}
		}
		return nil
	})
	if err != nil {
		x.engine.mesh.Fail(x.newTaskError(nil, err)) // No later allreduce can carry this error to the other workers.
	}
	if err := x.engine.Err(); err != nil {
		return Result{}, err
	}
	x.engine.config.History.applyStepFlags(summary.flags)
	if summary.failure != nil {
		return Result{}, summary.failure
	}
	result := Result{
		Flags: summary.flags &^ (flagStopped | flagReportPrevious), Stopped: summary.flags&flagStopped != 0,
		Counters: summary.counters, Gathered: summary.gathered.sortBySender(), period: summary.period,
	}
	for i := range x.edges {
		if edge := &x.edges[i]; edge.Kind == ir.AllReduce {
			if result.Reduced == nil {
				result.Reduced = make([]ir.Value, len(x.edges))
			}
			if !edge.isStreaming {
				result.Reduced[i] = edge.collective.tree.root
			}
		}
	}
	return result, nil
}
