package taskgraph

import (
	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// Barrier blocks until all ranks have called it.
func (c *Communicator) Barrier() {
	s := taskruntime.Signature{Operation: taskruntime.Barrier, Root: taskruntime.Unset, Length: taskruntime.Unset}
	if c.member.GatherInline(s, nil) == nil {
		c.beginCollective(s, nil, nil)
		c.runCollective()
	}
}

// Broadcast returns the value of rank root. The other ranks get a copy, and their own value is ignored.
func (c *Communicator) Broadcast[T any](root int, value T) T {
	mt := setArgument(c, value)
	c.broadcast(mt.newSignature(taskruntime.Broadcast, root, taskruntime.Unset), mt, mt.argumentSlice())
	return takeArgument[T](mt)
}

// BroadcastVector overwrites values with those of rank root. They must be equally long in all ranks.
func (c *Communicator) BroadcastVector[T any](root int, values []T) {
	mt := findMessageType[T](c)
	c.broadcast(mt.newSignature(taskruntime.BroadcastVector, root, len(values)), mt, eraseSlice(values))
}

// AllGather returns a new slice with the value of each rank.
func (c *Communicator) AllGather[T any](value T) []T {
	mt := setArgument(c, value)
	defer takeArgument[T](mt)
	return asSlice[T](c.allGather(taskruntime.AllGather, mt, valueSlice{}, mt.argumentSlice()))
}

// AllGatherVector returns the values of all ranks, concatenated in rank order. Their lengths may differ. The result is
// in the memory of dst if its capacity suffices. dst may be nil, and may overlap values.
func (c *Communicator) AllGatherVector[T any](dst, values []T) []T {
	return asSlice[T](c.allGather(taskruntime.AllGatherVector, findMessageType[T](c), eraseSlice(dst[:cap(dst)]), eraseSlice(values)))
}

// A collectiveCall is one task's call of a collective, with what a Distribute function needs to complete it.
type collectiveCall struct {
	taskruntime.Collective
	rank      int
	valueType *messageType
	dst       valueSlice
	offsets   []int // for the root of a gather: where the values of each rank start in the result, and its length
}

func (mt *messageType) newSignature(operation taskruntime.Operation, root, length int) taskruntime.Signature {
	return taskruntime.Signature{Operation: operation, Type: &mt.info, Root: root, Length: length}
}

// beginCollective initializes the task's call, which the caller completes before runCollective. mt may be nil.
func (c *Communicator) beginCollective(s taskruntime.Signature, mt *messageType, distribute func(taskruntime.Member, *taskruntime.CollectiveResult)) *collectiveCall {
	call := &c.call
	call.Signature, call.Distribute, call.Owner, call.IsCopied = s, distribute, call, mt == nil || mt.isRaw
	call.rank, call.valueType = c.rank, mt
	return call
}

// runCollective blocks until the task's call is complete, and returns its dst.
func (c *Communicator) runCollective() (dst valueSlice) {
	call := &c.call
	c.member.Synchronize(&call.Collective)
	dst, call.dst = call.dst, valueSlice{}
	call.Reducer, call.Value, call.Batch.Bytes, call.HasBatch, call.RawSize = nil, nil, nil, false, 0
	return dst
}

// contribute makes values the call's batch. They must not change until the result has been distributed.
func (call *collectiveCall) contribute(values valueSlice) {
	call.Batch, call.HasBatch = ir.Batch{Count: values.len, Bytes: call.valueType.encode(values)}, true
}

func callAt(result *taskruntime.CollectiveResult, i int) *collectiveCall {
	return result.Calls[i].Owner.(*collectiveCall)
}

// minParallelBytes is the size of all local results from which several threads write them.
const minParallelBytes = 128 << 10

// beginGather is beginCollective for a call that receives all batches into dst.
func (c *Communicator) beginGather(s taskruntime.Signature, mt *messageType, dst valueSlice) *collectiveCall {
	call := c.beginCollective(s, mt, distributeGathered)
	if call.dst = dst; mt.isRaw {
		call.RawSize, call.Reserve = int(mt.size), reserveResult
	}
	return call
}

func reserveResult(c *taskruntime.Collective, count int) []byte {
	call := c.Owner.(*collectiveCall)
	call.dst = call.valueType.reuse(call.dst, count)
	return call.valueType.memoryOf(call.dst)
}

func (c *Communicator) broadcast(s taskruntime.Signature, mt *messageType, values valueSlice) {
	c.checkRank("root", s.Root)
	if call := c.beginGather(s, mt, values); c.rank == s.Root {
		call.contribute(values)
	}
	c.runCollective()
}

func (c *Communicator) allGather(operation taskruntime.Operation, mt *messageType, dst, values valueSlice) valueSlice {
	call := c.beginGather(mt.newSignature(operation, taskruntime.Unset, taskruntime.Unset), mt, dst)
	call.contribute(c.snapshot(mt, values, dst))
	return c.runCollective()
}

// distributeGathered decodes all batches into the dst of each call, except for the root of a broadcast.
func distributeGathered(leader taskruntime.Member, result *taskruntime.CollectiveResult) {
	size := 0
	for _, batch := range result.Gathered {
		size += len(batch.Bytes)
	}
	if len(result.Calls) > 1 && len(result.Calls)*size >= minParallelBytes {
		leader.ParallelFor(len(result.Calls), func(i int) { callAt(result, i).decodeGathered(result.Gathered) })
		return
	}
	for i := range result.Calls {
		callAt(result, i).decodeGathered(result.Gathered)
	}
}

func (call *collectiveCall) decodeGathered(batches []ir.Batch) {
	if call.rank != call.Root {
		call.dst = call.valueType.decodeBatches(batches, call.dst)
	}
}

// decodeBatches returns the values of all batches, in the memory of dst if its capacity suffices.
func (mt *messageType) decodeBatches(batches []ir.Batch, dst valueSlice) valueSlice {
	count := 0
	for _, batch := range batches {
		count += batch.Count
	}
	dst, count = mt.reuse(dst, count), 0
	for _, batch := range batches {
		mt.decode(batch.Bytes, mt.slice(dst, count, count+batch.Count))
		count += batch.Count
	}
	return dst
}
