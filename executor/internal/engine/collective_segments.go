package engine

import (
	"encoding/binary"
	"slices"
)

// A long vector is split into segments, and each segment is reduced by one worker through a tree of the same shape (a
// reduce-scatter followed by an allgather). Each worker then transfers about twice the vector's size, for any number
// of workers.
const (
	minSegmentedBytes = 128 << 10
	minSegmentBytes   = 8 << 10
	maxSegmentBytes   = 256 << 10
	pipelineDepth     = 2 // rounds between sending a segment, reducing it and receiving its result
)

func (t *reductionTree) isSegmented() bool {
	return t.workerCount > 1 && t.vectorBytes >= max(minSegmentedBytes, t.workerCount*minSegmentBytes)
}

// finishReduction reduces a segmented tree, for which allReduce has exchanged only the vector length. It sets the
// root on resultWorkers, and does nothing for other trees. Both lists hold ascending positions in the group.
func (c *exchange) finishReduction(tree *reductionTree, senderWorkers, resultWorkers []int) {
	if !tree.isSegmented() {
		return
	}
	self, workerCount := c.position, tree.workerCount
	segmentBytes := min(tree.vectorBytes/workerCount, maxSegmentBytes)/16*16 + 16
	segmentCount := (tree.vectorBytes + segmentBytes - 1) / segmentBytes
	segmentRange := func(round, worker int) (low, high int, ok bool) {
		low = (round*workerCount + worker) * segmentBytes
		return low, min(low+segmentBytes, tree.vectorBytes), low >= 0 && low < tree.vectorBytes
	}

	// Reuse a local vector for the result: each segment is overwritten only after it has been sent.
	var result []byte
	if i := slices.IndexFunc(tree.localNodes, func(n node) bool { return n.value != nil }); i >= 0 {
		result = tree.writableBytes(tree.localNodes[i].value)
	} else {
		result = make([]byte, tree.vectorBytes)
	}
	_, needsResult := slices.BinarySearch(resultWorkers, self)
	const roundsInProgress = 2*pipelineDepth + 1
	receives := make([]postedReceive, roundsInProgress*workerCount)
	// Each round reduces one segment per worker. Few rounds are in progress at once, so their data stays in the CPU
	// cache.
	for round := range segmentCount/workerCount + 1 + 2*pipelineDepth {
		low, high, hasSegment := segmentRange(round-pipelineDepth, self)
		if hasSegment {
			c.reduceSegment(tree, senderWorkers, low, result[low:high])
		}
		for peer := range workerCount {
			if peer == self {
				continue
			}
			if _, peerNeedsResult := slices.BinarySearch(resultWorkers, peer); hasSegment && peerNeedsResult {
				c.queue(peer, segmentResultTag, result[low:high])
			}
			low, high, ok := segmentRange(round, peer)
			if ok && len(tree.localNodes) > 0 {
				c.queue(peer, segmentTag, tree.encodeSegment(low, high)...)
			}
			if ok && needsResult {
				c.post(peer, segmentResultTag, &receives[round%roundsInProgress*workerCount+peer], result[low:high])
			}
			c.flush(peer)
		}
		for peer := range workerCount {
			if _, _, ok := segmentRange(round-2*pipelineDepth, peer); ok && peer != self && needsResult {
				c.task.awaitInPlace(&receives[(round-2*pipelineDepth)%roundsInProgress*workerCount+peer])
			}
		}
	}
	if tree.root = nil; needsResult {
		tree.root = tree.vector.View(result)
	}
}

// encodeSegment returns the message for bytes [low, high) of the local nodes: the node count, a 64-bit word per node
// (index<<16, level<<8, and 1 if it has a value), and then the bytes of the values.
func (t *reductionTree) encodeSegment(low, high int) [][]byte {
	parts := [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(t.localNodes)))}
	for _, n := range t.localNodes {
		word := uint64(n.index)<<16 | uint64(n.level)<<8
		if n.value != nil {
			word, parts = word|1, append(parts, t.readableBytes(n.value)[low:high])
		}
		parts[0] = binary.LittleEndian.AppendUint64(parts[0], word)
	}
	return parts
}

// reduceLocalNodes returns a tree of the same shape that holds bytes [low, high) of the local nodes.
func (t *reductionTree) reduceLocalNodes(low, high int) *reductionTree {
	sum := new(reductionTree)
	sum.prepare(t.vector, t.leafCount, 1, nil)
	for _, n := range t.localNodes {
		if n.value != nil {
			n.value = t.sliceVector(n.value, low, high)
		}
		sum.add(n)
	}
	return sum
}

// reduceSegment computes the segment of the result that starts at byte low, from the local nodes and one message from
// each other worker with senders.
func (c *exchange) reduceSegment(tree *reductionTree, senderWorkers []int, low int, segment []byte) {
	sum := tree.reduceLocalNodes(low, low+len(segment))
	for _, peer := range senderWorkers {
		if peer == c.position {
			continue
		}
		r := messageReader{c.receive(peer, segmentTag)}
		defer c.task.exec.engine.bufferPool.put(r.rest)
		words := r.readFixed(8 * int(binary.LittleEndian.Uint64(r.readFixed(8))))
		for entry := range slices.Chunk(words, 8) {
			word := binary.LittleEndian.Uint64(entry)
			n := node{level: int(word >> 8 & 0xff), index: int(word >> 16)}
			if word&1 != 0 {
				n.value = tree.vector.View(r.readFixed(len(segment)))
			}
			sum.add(n)
		}
	}
	if root := sum.readableBytes(sum.root); &root[0] != &segment[0] {
		copy(segment, root)
	}
}
