package jobs

import (
	"context"
	"slices"
	"time"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

// inTaskBenchmark is one task's state in the benchmark of a communicator's operation. Its methods run the operation
// once, on the vectors of collectiveBenchmark, and verify the result in the same way.
type inTaskBenchmark struct {
	*collectiveBenchmark
	comm           *taskgraph.Communicator
	vector, result []float64
	parts, results [][]float64 // of an all-to-all
}

// inTaskOperations maps each value of --op that --in-task supports to its method.
func inTaskOperations() map[string]func(b *inTaskBenchmark, iteration int) error {
	return map[string]func(*inTaskBenchmark, int) error{
		"allreduce":  (*inTaskBenchmark).runAllReduce,
		"reduce":     (*inTaskBenchmark).runReduce,
		"broadcast":  (*inTaskBenchmark).runBroadcast,
		"gather":     (*inTaskBenchmark).runGather,
		"allgather":  (*inTaskBenchmark).runAllGather,
		"partition":  (*inTaskBenchmark).runAllToAll,
		"neighbours": (*inTaskBenchmark).runRing,
	}
}

// timeInTask runs all iterations in one execution, and returns rank 0's time per operation in each sample. A sample
// spans up to 100 operations, because reading the clock would distort the shortest ones.
func timeInTask(ctx context.Context, w *executor.Worker, shared *collectiveBenchmark, op string) ([]time.Duration, error) {
	shared.senderCount = shared.taskCount
	vectors, err := executor.Make(ctx, w, shared.taskCount, shared.makeVector)
	if err != nil {
		return nil, err
	}
	run, sampleLength := inTaskOperations()[op], min(1+shared.lastIteration/50, 100)
	return executor.Communicate(ctx, w, vectors, func(comm *taskgraph.Communicator, vector *[]float64) (samples []time.Duration, _ error) {
		b := &inTaskBenchmark{collectiveBenchmark: shared, comm: comm, vector: *vector, result: slices.Clone(*vector)}
		for iteration := 0; iteration <= b.lastIteration; {
			start, count := time.Now(), min(sampleLength, b.lastIteration+1-iteration)
			for range count {
				b.vector[0] = vectorElement(comm.Rank(), 0, iteration)
				if err := run(b, iteration); err != nil {
					return nil, err
				}
				iteration++
			}
			samples = append(samples, time.Since(start)/time.Duration(count))
		}
		return samples, nil
	})
}

// runAllReduce includes a copy of the input, as an MPI_Allreduce into a second buffer does.
func (b *inTaskBenchmark) runAllReduce(iteration int) error {
	copy(b.result, b.vector)
	b.comm.AllReduceVector(b.result, taskgraph.Sum)
	return b.checkSum(b.result, iteration)
}

func (b *inTaskBenchmark) runReduce(iteration int) error {
	if b.comm.Rank() > 0 {
		b.comm.ReduceVector(0, b.vector, taskgraph.Sum)
		return nil
	}
	copy(b.result, b.vector)
	b.comm.ReduceVector(0, b.result, taskgraph.Sum)
	return b.checkSum(b.result, iteration)
}

func (b *inTaskBenchmark) runBroadcast(iteration int) error {
	values := b.result
	if b.comm.Rank() == 0 {
		values = b.vector
	}
	b.comm.BroadcastVector(0, values)
	return b.checkBatches(iteration, singleBatch(values), 0, 1, 0, b.vectorLength)
}

func (b *inTaskBenchmark) runGather(iteration int) error {
	if b.result = b.comm.GatherVector(0, b.result, b.vector); b.comm.Rank() > 0 {
		return nil
	}
	return b.checkBatches(iteration, singleBatch(b.result), 0, b.taskCount, 0, b.vectorLength)
}

func (b *inTaskBenchmark) runAllGather(iteration int) error {
	b.result = b.comm.AllGatherVector(b.result, b.vector)
	return b.checkBatches(iteration, singleBatch(b.result), 0, b.taskCount, 0, b.vectorLength)
}

func (b *inTaskBenchmark) runAllToAll(iteration int) error {
	for rank := len(b.parts); rank < b.taskCount; rank++ {
		b.parts = append(b.parts, b.vector[b.segmentStart(rank):b.segmentStart(rank+1)])
	}
	b.results = b.comm.AllToAll(b.results, b.parts)
	return b.checkBatches(iteration, slices.Values(b.results), 0, b.taskCount, b.segmentStart(b.comm.Rank()), b.segmentStart(b.comm.Rank()+1))
}

func (b *inTaskBenchmark) runRing(iteration int) error {
	next, previous := (b.comm.Rank()+1)%b.taskCount, (b.comm.Rank()+b.taskCount-1)%b.taskCount
	b.comm.SendRecv(next, b.vector, previous, b.result, 0)
	return b.checkBatches(iteration, singleBatch(b.result), previous, 1, 0, b.vectorLength)
}
