package executor

import (
	"context"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/taskgraph"
)

// Make returns a DataSet of n partitions, each created by one task on the worker that will hold it. For identical results on
// any number of workers, n must not depend on the worker count.
func Make[T any](ctx context.Context, w *Worker, n int, f func(t *taskgraph.Task) (T, error)) (dataset.Partitioned[T], error) {
	return makePartitions(ctx, w, callSpec{"Make", ir.Caller(0), n, noInput}, f)
}

// Map returns the DataSet of f's results for each partition of data, which f must not modify. Like MapReduce and Update, it
// runs each task on the worker that holds its partition.
func Map[T, U any](ctx context.Context, w *Worker, data dataset.Partitioned[T], f func(t *taskgraph.Task, part T) (U, error)) (dataset.Partitioned[U], error) {
	return mapPartitions(ctx, w, newCallSpec("Map", data, readOnlyInput), data, func(t *taskgraph.Task, part *T) (U, error) { return f(t, *part) })
}

// MapReduce folds f's results for each partition of data into one value, on every worker.
// op is as for taskgraph.AllReduce. With no partitions the result is the zero value.
func MapReduce[T, U any](ctx context.Context, w *Worker, data dataset.Partitioned[T], f func(t *taskgraph.Task, part T) (U, error), op func(a, b U) U) (U, error) {
	return reducePartitions(ctx, w, newCallSpec("MapReduce", data, readOnlyInput), data, func(t *taskgraph.Task, part *T) (U, error) { return f(t, *part) }, op)
}

// Update lets f change each partition of data in place. Inside a Loop, data must be part of its state.
func Update[T any](ctx context.Context, w *Worker, data dataset.Partitioned[T], f func(t *taskgraph.Task, part *T) error) error {
	return visitPartitions(ctx, w, newCallSpec("Update", data, mutableInput), data, f)
}

// UpdateWith is Update that also reads the corresponding partition of other, as in y += a x. other must be a different
// DataSet with as many partitions, and f must not modify it. dataset.Zip combines several into one.
func UpdateWith[T, U any](ctx context.Context, w *Worker, data dataset.Partitioned[T], other dataset.Partitioned[U], f func(t *taskgraph.Task, part *T, otherPart U) error) error {
	return visitPartitionPairs(ctx, w, newCallSpec("UpdateWith", data, mutableInput), data, other, f)
}

// Communicate is Update for tasks that exchange messages and run collectives: a partition's index is its rank in comm. It
// returns the result of rank 0 on every worker, or the zero value if there are no partitions.
func Communicate[T, U any](ctx context.Context, w *Worker, data dataset.Partitioned[T], f func(comm *taskgraph.Communicator, part *T) (U, error)) (U, error) {
	return reducePartitions(ctx, w, newCallSpec("Communicate", data, mutableInput), data,
		func(t *taskgraph.Task, part *T) (result U, err error) {
			own, err := f(t.Communicator(), part)
			if t.Index() == 0 {
				return own, err
			}
			return result, err
		}, func(first, _ U) U { return first })
}

// UpdateReduce is Update and MapReduce in one execution.
func UpdateReduce[T, U any](ctx context.Context, w *Worker, data dataset.Partitioned[T], f func(t *taskgraph.Task, part *T) (U, error), op func(a, b U) U) (U, error) {
	return reducePartitions(ctx, w, newCallSpec("UpdateReduce", data, mutableInput), data, f, op)
}

// Add is the operator that sums numbers, for MapReduce and the edges that reduce.
func Add[N taskgraph.Number](a, b N) N { return a + b }
