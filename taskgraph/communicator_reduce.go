package taskgraph

import (
	"unsafe"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// AllReduce folds the values of all ranks with op, and returns the result, which the task owns. op must be associative,
// need not be commutative, and may reuse its arguments, which are copies. Values are combined in the fixed binary tree
// of an AllReduceEdge, so both give the same bits.
func (c *Communicator) AllReduce[T any](value T, op func(a, b T) T) T {
	mt := setOperator(c, value, op)
	c.reduceValue(taskruntime.AllReduce, taskruntime.Unset, mt)
	return takeArgument[T](mt)
}

// Reduce is AllReduce for rank root only. The other ranks get the zero value.
func (c *Communicator) Reduce[T any](root int, value T, op func(a, b T) T) (result T) {
	c.checkRank("root", root)
	mt := setOperator(c, value, op)
	c.reduceValue(taskruntime.Reduce, root, mt)
	if total := takeArgument[T](mt); c.rank == root {
		return total
	}
	return result
}

// AllReduceVector replaces values with the elementwise fold of the vectors of all ranks, which must be equally long.
func (c *Communicator) AllReduceVector[E Number](values []E, op Elementwise[E]) {
	c.reduceVector(taskruntime.AllReduceVector, taskruntime.Unset, setElementwise(c, values, op), len(values))
}

// ReduceVector is AllReduceVector for rank root only. The vectors of the other ranks do not change.
func (c *Communicator) ReduceVector[E Number](root int, values []E, op Elementwise[E]) {
	c.checkRank("root", root)
	c.reduceVector(taskruntime.ReduceVector, root, setElementwise(c, values, op), len(values))
}

// Scan returns the fold of the values of ranks 0 to Rank, from left to right. op is as for AllReduce.
func (c *Communicator) Scan[T any](value T, op func(a, b T) T) T {
	mt := setOperator(c, value, op)
	c.scan(taskruntime.Scan, mt)
	return takeArgument[T](mt)
}

// ExclusiveScan is Scan without the task's own value. Rank 0 gets the zero value.
func (c *Communicator) ExclusiveScan[T any](value T, op func(a, b T) T) (result T) {
	mt := setOperator(c, value, op)
	c.scan(taskruntime.ExclusiveScan, mt)
	if prefix := takeArgument[T](mt); c.rank > 0 {
		return prefix
	}
	return result
}

// setOperator returns the messageType of T, with its argument, operator and fold set.
func setOperator[T any](c *Communicator, value T, op func(a, b T) T) *messageType {
	if op == nil {
		c.failf("%w", ir.ErrNoOperator)
	}
	mt := setArgument(c, value)
	if mt.operator = op; mt.fold == nil {
		mt.fold = newFold(mt.valueType, func(a, b T) T { return mt.operator.(func(a, b T) T)(a, b) })
	}
	return mt
}

// setElementwise returns the messageType of []E, with its argument, operator and vectorFold set.
func setElementwise[E Number](c *Communicator, values []E, op Elementwise[E]) *messageType {
	if op == nil {
		c.failf("%w", ir.ErrNoOperator)
	}
	mt := setArgument(c, values)
	if mt.operator = op; mt.vectorFold == nil {
		mt.vectorFold = newVectorFold("", mt.valueType, func(dst, src []E) { mt.operator.(Elementwise[E])(dst, src) })
		mt.element = findMessageType[E](c)
	}
	return mt
}

func (c *Communicator) reduceValue(operation taskruntime.Operation, root int, mt *messageType) {
	s := mt.newSignature(operation, root, taskruntime.Unset)
	if memory := mt.memoryOf(mt.argumentSlice()); mt.isRaw && c.reduceInline(s, memory, memory, func(a, b *taskruntime.InlineValue) {
		mt.fold.combine(unsafe.Pointer(a), unsafe.Pointer(b))
	}) {
		mt.operator = nil
		return
	}
	mt.detach(&mt.argument)
	call := c.beginCollective(s, mt, distributeReducedValue)
	call.Reducer, call.Value = mt.fold, &mt.argument
	c.runCollective()
	mt.operator = nil
}

// reduceInline folds the ranks' values in the order of the engine's reduction tree, and copies the result to dst, which
// may be nil. combine stores its result in a. It returns false, and does nothing, unless GatherInline applies.
func (c *Communicator) reduceInline(s taskruntime.Signature, dst, value []byte, combine func(a, b *taskruntime.InlineValue)) bool {
	values := c.member.GatherInline(s, value)
	if values == nil {
		return false
	}
	for stride := 1; stride < len(values); stride *= 2 {
		for i := 0; i+stride < len(values); i += 2 * stride {
			combine(&values[i], &values[i+stride])
		}
	}
	copy(dst, values[0].Bytes())
	return true
}

// detach replaces the memory that value refers to with a copy.
func (mt *messageType) detach(value *box) {
	if !mt.codec.Immutable() {
		mt.codec.Detach(value.value)
	}
}

func distributeReducedValue(_ taskruntime.Member, result *taskruntime.CollectiveResult) {
	reduced := result.Reduced.Pointer()
	for i := range result.Calls {
		if call := callAt(result, i); (call.Root == taskruntime.Unset || call.Root == call.rank) && call.valueType.argument.value != reduced {
			call.valueType.copyToArgument(reduced)
		}
	}
}

func (c *Communicator) reduceVector(operation taskruntime.Operation, root int, mt *messageType, length int) {
	s, f := mt.element.newSignature(operation, root, length), mt.vectorFold
	memory, needsResult := f.bytesOf(mt.argument.value), root == taskruntime.Unset || root == c.rank
	dst := memory
	if !needsResult {
		dst = nil
	}
	isReduced := c.reduceInline(s, dst, memory, func(a, b *taskruntime.InlineValue) {
		c.operands = [2]valueSlice{{unsafe.Pointer(a), length, length}, {unsafe.Pointer(b), length, length}}
		f.combine(unsafe.Pointer(&c.operands[0]), unsafe.Pointer(&c.operands[1]))
	})
	if !isReduced {
		call := c.beginCollective(s, mt, nil)
		call.Reducer, call.Value, call.IsCopied = f, &mt.argument, true
		var borrowed *ir.BorrowedVector
		if !needsResult {
			borrowed = &ir.BorrowedVector{Value: &mt.argument, Reducer: f}
			call.Value = borrowed
		}
		if c.runCollective(); borrowed != nil && borrowed.Memory != nil {
			f.recycled.Put(&borrowed.Memory)
		}
	}
	mt.operator, *(*valueSlice)(mt.argument.value) = nil, valueSlice{}
}

func (c *Communicator) scan(operation taskruntime.Operation, mt *messageType) {
	call := c.beginCollective(mt.newSignature(operation, taskruntime.Unset, taskruntime.Unset), mt, distributePrefixes)
	call.contribute(mt.argumentSlice())
	c.runCollective()
	mt.operator = nil
}

// distributePrefixes folds the gathered values up to the highest local rank.
func distributePrefixes(_ taskruntime.Member, result *taskruntime.CollectiveResult) {
	mt, lastCall := callAt(result, 0).valueType, callAt(result, len(result.Calls)-1)
	// All values are decoded first, because the local ones may be the arguments that the results overwrite.
	values := mt.decodeBatches(result.Gathered[:lastCall.rank+1], valueSlice{})
	foldedCount := 1 // values[0] holds the fold of this many values
	for i := range result.Calls {
		call := callAt(result, i)
		prefixLength := call.rank
		if call.Operation == taskruntime.Scan {
			prefixLength++
		}
		for ; foldedCount < prefixLength; foldedCount++ {
			mt.fold.combine(values.data, mt.at(values, foldedCount))
		}
		call.valueType.copyToArgument(values.data)
	}
}
