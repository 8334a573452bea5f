package jobs

import (
	"context"
	"fmt"
	"iter"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// collectiveBenchmark builds the graph that the collectives job times. Each sender writes one vector
// of integer-valued floats, so sums are exact. The first and last iterations verify every element;
// the others verify only the first and last of each batch, to keep verification out of the median time.
type collectiveBenchmark struct {
	*taskgraph.Builder
	taskCount     int // --tasks
	senderCount   int // taskCount, or 1 for a broadcast
	vectorLength  int
	lastIteration int

	input       taskgraph.MutableReceptor[[]float64]
	checkResult func(r *executor.Result, iteration int) error // if not nil, called after each execution
}

// benchmarkBuilders maps each --op value to the method that adds its vertices.
func benchmarkBuilders() map[string]func(*collectiveBenchmark) {
	return map[string]func(*collectiveBenchmark){
		"direct":          (*collectiveBenchmark).buildDirect,
		"partition":       (*collectiveBenchmark).buildPartition,
		"broadcast":       (*collectiveBenchmark).buildBroadcast,
		"gather":          (*collectiveBenchmark).buildGather,
		"allgather":       (*collectiveBenchmark).buildAllGather,
		"reduce":          (*collectiveBenchmark).buildReduce,
		"allreduce":       (*collectiveBenchmark).buildAllReduce,
		"neighbours":      (*collectiveBenchmark).buildNeighbours,
		"keyed-partition": (*collectiveBenchmark).buildKeyedPartition,
		"keyed-reduce":    (*collectiveBenchmark).buildKeyedReduce,
		"keyed-gather":    (*collectiveBenchmark).buildKeyedGather,
		"sort":            (*collectiveBenchmark).buildSort,
		"join":            (*collectiveBenchmark).buildJoin,
	}
}

// vectorElement returns an element of a sender's vector. Element 0 depends on iteration, to detect stale data.
func vectorElement(sender, index, iteration int) float64 {
	if index == 0 {
		return float64(sender + iteration)
	}
	return float64(sender + index)
}

func (b *collectiveBenchmark) makeVector(task *taskgraph.Task) ([]float64, error) {
	vector := make([]float64, b.vectorLength)
	for i := range vector {
		vector[i] = vectorElement(task.Index(), i, 0)
	}
	return vector, nil
}

// checkElements verifies that values[i] is the sum of element offset+i over senderCount consecutive
// senders, starting at firstSender.
func (b *collectiveBenchmark) checkElements(values []float64, firstSender, senderCount, offset, iteration int) error {
	stride := max(1, len(values)-1)
	if iteration == 0 || iteration == b.lastIteration {
		stride = 1
	}
	for i := 0; i < len(values); i += stride {
		expected := float64(senderCount)*vectorElement(firstSender, offset+i, iteration) + float64(senderCount*(senderCount-1)/2)
		if values[i] != expected {
			return fmt.Errorf("element %d from sender %d is %v, expected %v", offset+i, firstSender, values[i], expected)
		}
	}
	return nil
}

func (b *collectiveBenchmark) checkSum(sum []float64, iteration int) error {
	if len(sum) != b.vectorLength {
		return fmt.Errorf("the sum has %d elements, expected %d", len(sum), b.vectorLength)
	}
	return b.checkElements(sum, 0, b.senderCount, 0, iteration)
}

// checkBatches verifies that the concatenation of batches holds elements [start, end) of each of
// senderCount consecutive senders, starting at firstSender.
func (b *collectiveBenchmark) checkBatches(iteration int, batches iter.Seq[[]float64], firstSender, senderCount, start, end int) error {
	received, perSender := 0, end-start
	for batch := range batches {
		for len(batch) > 0 && received < senderCount*perSender {
			n := min(len(batch), perSender-received%perSender)
			if err := b.checkElements(batch[:n], firstSender+received/perSender, 1, start+received%perSender, iteration); err != nil {
				return err
			}
			batch, received = batch[n:], received+n
		}
		received += len(batch)
	}
	if received != senderCount*perSender {
		return fmt.Errorf("received %d values, expected %d", received, senderCount*perSender)
	}
	return nil
}

// addSource adds the sending vertex, whose tasks call write with their vectors.
func (b *collectiveBenchmark) addSource(edge taskgraph.Edge, senderCount int, write func(task *taskgraph.Task, vector []float64)) *taskgraph.Vertex {
	b.senderCount = senderCount
	return b.AddSource("write", senderCount, func(_ context.Context, task *taskgraph.Task) error {
		vector := *b.input.Get(task)
		vector[0] = vectorElement(task.Index(), 0, task.Iteration())
		write(task, vector)
		return nil
	}).WithReceptors(b.input).To(edge)
}

// addSink adds the receiving vertex, whose tasks call check.
func (b *collectiveBenchmark) addSink(edge taskgraph.Edge, receiverCount int, check func(task *taskgraph.Task) error) *taskgraph.Vertex {
	return b.AddSink("check", receiverCount, func(_ context.Context, task *taskgraph.Task) error { return check(task) }).From(edge)
}

// writeVector returns a source function that writes the entire vector to the writer that open returns.
func writeVector(open func(*taskgraph.Task) *taskgraph.Writer[float64]) func(*taskgraph.Task, []float64) {
	return func(task *taskgraph.Task, vector []float64) { open(task).WriteAll(vector) }
}

func singleBatch(values []float64) iter.Seq[[]float64] {
	return func(yield func([]float64) bool) { yield(values) }
}

func (b *collectiveBenchmark) buildDirect() {
	e := taskgraph.Direct[float64]("values")
	b.addSource(e, b.taskCount, writeVector(e.Writer))
	b.addSink(e, b.taskCount, func(task *taskgraph.Task) error {
		return b.checkBatches(task.Iteration(), e.Batches(task), task.Index(), 1, 0, b.vectorLength)
	})
}

// segmentStart returns the index of the first element that an all-to-all sends to receiver.
func (b *collectiveBenchmark) segmentStart(receiver int) int {
	return b.vectorLength * receiver / b.taskCount
}

// buildPartition is an all-to-all: receiver i gets the i-th segment of every vector.
func (b *collectiveBenchmark) buildPartition() {
	e := taskgraph.Partition[float64]("values")
	b.addSource(e, b.taskCount, func(task *taskgraph.Task, vector []float64) {
		out := e.Writer(task)
		for i := range b.taskCount {
			out.WriteAllTo(i, vector[b.segmentStart(i):b.segmentStart(i+1)])
		}
	})
	b.addSink(e, b.taskCount, func(task *taskgraph.Task) error {
		return b.checkBatches(task.Iteration(), e.Batches(task), 0, b.taskCount, b.segmentStart(task.Index()), b.segmentStart(task.Index()+1))
	})
}

func (b *collectiveBenchmark) buildBroadcast() {
	e := taskgraph.Broadcast[float64]("values")
	b.addSource(e, 1, writeVector(e.Writer))
	b.addSink(e, b.taskCount, func(task *taskgraph.Task) error {
		return b.checkBatches(task.Iteration(), singleBatch(e.All(task)), 0, 1, 0, b.vectorLength)
	})
}

func (b *collectiveBenchmark) buildGather() {
	e := taskgraph.Gather[float64]("values")
	b.addSource(e, b.taskCount, writeVector(e.Writer))
	b.addSink(e, 1, func(task *taskgraph.Task) error {
		batches := func(yield func([]float64) bool) {
			e.Batches(task)(func(_ int, batch []float64) bool { return yield(batch) })
		}
		return b.checkBatches(task.Iteration(), batches, 0, b.taskCount, 0, b.vectorLength)
	})
}

func (b *collectiveBenchmark) buildAllGather() {
	e := taskgraph.AllGather[float64]("values")
	b.addSource(e, b.taskCount, writeVector(e.Writer))
	b.addSink(e, b.taskCount, func(task *taskgraph.Task) error {
		return b.checkBatches(task.Iteration(), singleBatch(e.All(task)), 0, b.taskCount, 0, b.vectorLength)
	})
}

func (b *collectiveBenchmark) buildReduce() {
	e := taskgraph.ReduceVector("sum", taskgraph.Sum[float64])
	b.addSource(e, b.taskCount, func(task *taskgraph.Task, vector []float64) { e.Writer(task).Lend(vector) })
	b.addSink(e, 1, func(task *taskgraph.Task) error {
		sum, _ := e.Value(task)
		return b.checkSum(sum, task.Iteration())
	})
}

func (b *collectiveBenchmark) buildAllReduce() {
	e := taskgraph.AllReduceVector("sum", taskgraph.Sum[float64])
	b.addSource(e, b.taskCount, func(task *taskgraph.Task, vector []float64) { e.Writer(task).Lend(vector) })
	b.checkResult = func(r *executor.Result, iteration int) error {
		sum, _ := executor.Reduced(r, e)
		defer e.Recycle(sum) // Reuses the result buffer, as an MPI program would.
		return b.checkSum(sum, iteration)
	}
}

// buildNeighbours sends each vector to the next task in a ring.
func (b *collectiveBenchmark) buildNeighbours() {
	next := func(task int) int { return (task + 1) % b.taskCount }
	e := taskgraph.Neighbours[float64]("values", func(task, _ int) []int { return []int{next(task)} })
	b.addSource(e, b.taskCount, func(task *taskgraph.Task, vector []float64) { e.Writer(task).WriteAllTo(next(task.Index()), vector) })
	b.addSink(e, b.taskCount, func(task *taskgraph.Task) error {
		return b.checkBatches(task.Iteration(), singleBatch(e.All(task)), (task.Index()+b.taskCount-1)%b.taskCount, 1, 0, b.vectorLength)
	})
}
