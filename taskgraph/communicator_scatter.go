package taskgraph

import (
	"slices"
	"unsafe"

	"github.com/twister2go/twister2/internal/taskruntime"
)

// The collectives in this file give each rank different values, so they send them as point-to-point messages with
// collectiveTag, which users cannot name. They still synchronize, to verify that the calls match.
const collectiveTag = -1

// maxEagerBytes is the size up to which a message to another worker is sent before the synchronization, so that their
// latencies overlap. Any other message is sent after it, when its receive has been posted, and so is copied only once.
const maxEagerBytes = 16 << 10

// Gather returns to rank root a new slice with the value of each rank. The other ranks get nil.
func (c *Communicator) Gather[T any](root int, value T) []T {
	mt := setArgument(c, value)
	defer takeArgument[T](mt)
	return asSlice[T](c.gather(taskruntime.Gather, root, mt, valueSlice{}, mt.argumentSlice()))
}

// GatherVector is AllGatherVector for rank root only. The other ranks get nil, and their dst is ignored.
func (c *Communicator) GatherVector[T any](root int, dst, values []T) []T {
	return asSlice[T](c.gather(taskruntime.GatherVector, root, findMessageType[T](c), eraseSlice(dst[:cap(dst)]), eraseSlice(values)))
}

// Scatter returns a copy of values[Rank] of rank root, which must pass one value for each rank. The values of the other
// ranks are ignored.
func (c *Communicator) Scatter[T any](root int, values []T) T {
	mt := findMessageType[T](c)
	c.scatterValues(root, mt, eraseSlice(values))
	return takeArgument[T](mt)
}

// ScatterVector returns a copy of parts[Rank] of rank root, which must pass one part for each rank. The lengths may
// differ. The result is in the memory of dst if its capacity suffices. The parts of the other ranks are ignored.
func (c *Communicator) ScatterVector[T any](root int, dst []T, parts [][]T) []T {
	return asSlice[T](c.scatter(taskruntime.ScatterVector, root, findMessageType[T](c), eraseSlice(dst[:cap(dst)]), eraseParts(parts)))
}

// AllToAll sends parts[r] to each rank r, and returns what each rank has sent to the caller. The lengths may differ.
// dst is nil, or has one slice for each rank and is returned: a part that is at most as long as dst[r] is received
// into its memory, and a longer one into a new slice. dst may overlap parts.
func (c *Communicator) AllToAll[T any](dst, parts [][]T) [][]T {
	if dst == nil {
		dst = make([][]T, c.size)
	}
	c.allToAll(findMessageType[T](c), eraseParts(dst), eraseParts(parts))
	return dst
}

func eraseParts[T any](parts [][]T) []valueSlice { return *(*[]valueSlice)(unsafe.Pointer(&parts)) }

func (c *Communicator) checkPartCount(name string, count int) {
	if count != c.size {
		c.failf("%s has length %d, but the communicator has %d ranks", name, count, c.size)
	}
}

// snapshotParts is snapshot for lists of slices.
func (c *Communicator) snapshotParts(mt *messageType, parts, destinations []valueSlice) []valueSlice {
	if mt.isRaw && c.anyOverlap(mt, parts, destinations) {
		parts = slices.Clone(parts)
		for i := range parts {
			parts[i] = mt.cloneRaw(parts[i])
		}
	}
	return parts
}

// sendParts sends parts[i] to rank firstRank+i, and runs the collective that the caller has begun.
func (c *Communicator) sendParts(mt *messageType, firstRank int, parts []valueSlice) (dst valueSlice) {
	sendPhase := func(isEagerPhase bool) {
		for offset := range parts {
			i := (c.rank + 1 + offset) % len(parts) // Ranks start with different receivers, and end with themselves.
			isEager := !c.member.IsLocal(firstRank+i) && uintptr(parts[i].len)*mt.size <= maxEagerBytes
			if isEager == isEagerPhase {
				c.queueMessage(firstRank+i, collectiveTag, mt, parts[i])
			}
		}
		c.member.Flush()
	}
	sendPhase(true)
	dst = c.runCollective()
	sendPhase(false)
	return dst
}

// postPart posts the receive of a part from rank, and adds it to c.receives.
func (c *Communicator) postPart(rank int, mt *messageType, dst valueSlice) {
	c.receives = append(c.receives, c.member.Post(rank, collectiveTag, mt.memoryOf(dst)))
}

// awaitPart returns the values of c.receives[i], in the memory of dst if they are at most as many.
func (c *Communicator) awaitPart(i int, mt *messageType, dst valueSlice) valueSlice {
	message := c.member.Wait(c.receives[i], c.call.Signature)
	if message.Count > dst.len {
		dst = valueSlice{}
	}
	return c.decodeMessage(mt, message, dst)
}

func (c *Communicator) beginParts(operation taskruntime.Operation, root int, mt *messageType) *collectiveCall {
	c.receives = c.receives[:0]
	return c.beginCollective(mt.newSignature(operation, root, taskruntime.Unset), mt, nil)
}

func (c *Communicator) allToAll(mt *messageType, dst, parts []valueSlice) {
	c.checkPartCount("parts", len(parts))
	c.checkPartCount("dst", len(dst))
	parts = c.snapshotParts(mt, parts, dst)
	c.beginParts(taskruntime.AllToAll, taskruntime.Unset, mt)
	for rank := range dst {
		c.postPart(rank, mt, dst[rank])
	}
	c.sendParts(mt, 0, parts)
	for rank := range dst {
		dst[rank] = c.awaitPart(rank, mt, dst[rank])
	}
}

func (c *Communicator) scatterValues(root int, mt *messageType, values valueSlice) {
	parts := make([]valueSlice, values.len)
	for i := range parts {
		parts[i] = mt.slice(values, i, i+1)
	}
	c.scatter(taskruntime.Scatter, root, mt, mt.argumentSlice(), parts)
}

func (c *Communicator) scatter(operation taskruntime.Operation, root int, mt *messageType, dst valueSlice, parts []valueSlice) valueSlice {
	if c.checkRank("root", root); c.rank == root {
		c.checkPartCount("the root's list", len(parts))
		parts = c.snapshotParts(mt, parts, []valueSlice{dst})
	} else {
		parts = nil
	}
	c.beginParts(operation, root, mt)
	c.postPart(root, mt, dst)
	c.sendParts(mt, 0, parts)
	return c.awaitPart(0, mt, dst)
}

// gather synchronizes on the ranks' counts, from which the root posts the receives into its result.
func (c *Communicator) gather(operation taskruntime.Operation, root int, mt *messageType, dst, values valueSlice) valueSlice {
	c.checkRank("root", root)
	call := c.beginParts(operation, root, mt)
	call.Batch.Count, call.HasBatch, call.Distribute = values.len, true, distributeCounts
	if c.rank != root {
		c.sendParts(mt, root, []valueSlice{values})
		return valueSlice{}
	}
	values = c.snapshot(mt, values, dst)
	c.runCollective()
	dst = mt.reuse(dst, call.offsets[c.size])
	for rank := range c.size {
		c.postPart(rank, mt, mt.slice(dst, call.offsets[rank], call.offsets[rank+1]))
	}
	c.queueMessage(root, collectiveTag, mt, values)
	for rank := range c.size {
		c.awaitPart(rank, mt, mt.slice(dst, call.offsets[rank], call.offsets[rank+1]))
	}
	return dst
}

// distributeCounts sets the offsets of the root's call.
func distributeCounts(_ taskruntime.Member, result *taskruntime.CollectiveResult) {
	for i := range result.Calls {
		if call := callAt(result, i); call.rank == call.Root {
			call.offsets = append(call.offsets[:0], 0)
			for rank, batch := range result.Gathered {
				call.offsets = append(call.offsets, call.offsets[rank]+batch.Count)
			}
		}
	}
}
