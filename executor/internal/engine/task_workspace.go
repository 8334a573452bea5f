package engine

import "github.com/twister2go/twister2/internal/storage/spill"

// These methods implement extsort.Workspace. A task's reserved memory is released when its attempt ends.

// Reserve charges bytes to the memory budget and reports whether it did. It succeeds if force is set, if the budget
// has enough free memory, or if the task stays within its per-thread share of a quarter of the budget.
func (t *task) Reserve(bytes int, force bool) bool {
	requested, budget := int64(bytes), t.exec.engine.budget
	t.checkAborted()
	if force || t.reservedBytes+requested <= budget/4/int64(t.exec.engine.config.Threads) {
		t.exec.buffers.usedBytes.Add(requested)
	} else if !t.exec.buffers.tryCharge(requested, budget) {
		return false
	}
	t.reservedBytes += requested
	return true
}

func (t *task) Release(bytes int) {
	t.exec.buffers.refund(int64(bytes))
	t.reservedBytes -= int64(bytes)
}

func (t *task) HasOverflowed() bool {
	return t.exec.buffers.spilledBytes() > t.exec.engine.config.Memory
}

func (t *task) Spill(block []byte) int64 {
	t.checkAborted()
	extent, err := t.exec.buffers.spill.Write(block)
	if err != nil {
		t.Fail(err)
	}
	return extent.Offset
}

func (t *task) Load(offset int64, length int) []byte {
	return t.readSpilled(spill.Extent{Offset: offset, Length: length})
}

func (t *task) readSpilled(extent spill.Extent) []byte {
	t.checkAborted()
	block, err := t.exec.buffers.spill.Read(extent)
	if err != nil {
		t.Fail(err)
	}
	return block
}
