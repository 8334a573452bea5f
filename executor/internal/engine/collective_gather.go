package engine

import (
	"slices"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/sys/huge"
)

// A batchList is a collectiveState that concatenates batches. The batches of each sender are in write order.
type batchList []ir.Batch

// minAttachedSize is the batch size in bytes from which a batch is sent without being copied into the message.
const minAttachedSize = 32 << 10

func (list *batchList) appendTo(buf []byte, message *messageBuffer) []byte {
	size := 0
	for _, batch := range *list {
		if size += 16; len(batch.Bytes) < minAttachedSize {
			size += len(batch.Bytes)
		}
	}
	buf = appendInts(huge.Grow(buf, size), len(*list))
	for _, batch := range *list {
		if buf = appendInts(buf, batch.Sender, batch.Count, len(batch.Bytes)); len(batch.Bytes) < minAttachedSize {
			buf = append(buf, batch.Bytes...)
		} else {
			buf = message.attach(buf, batch.Bytes)
		}
	}
	return buf
}

func (list *batchList) merge(r *messageReader) {
	for range r.readInt() {
		*list = append(*list, ir.Batch{Sender: r.readInt(), Count: r.readInt(), Bytes: r.readBytes()})
	}
}

// sortBySender sorts the list in place, stably, and returns it.
func (list *batchList) sortBySender() []ir.Batch {
	slices.SortStableFunc(*list, func(a, b ir.Batch) int { return a.Sender - b.Sender })
	return *list
}

// A gatherState is the collectiveState of an allgather or broadcast. If the values' memory is their encoding, it
// withholds the bytes of long batches, so that each worker can allocate the result first, and finishGather can receive
// them straight into it.
type gatherState struct {
	batches   batchList // the local ones, and then those of each round
	roundEnds []int     // the length of batches before each round
	rawSize   int       // of one value; 0 to withhold nothing
	withheld  [][]byte  // indexed like the local batches; nil for one that is not withheld
}

// prepare is called once batches holds all local batches.
func (s *gatherState) prepare(rawSize int) {
	s.rawSize, s.roundEnds, s.withheld = rawSize, s.roundEnds[:0], clearSlice(s.withheld)
	for i, batch := range s.batches {
		if s.withheld = append(s.withheld, nil); s.isWithheld(batch) {
			s.withheld[i], s.batches[i].Bytes = batch.Bytes, nil
		}
	}
}

func (s *gatherState) isWithheld(batch ir.Batch) bool {
	return batch.Count*s.rawSize >= minAttachedSize
}

func (s *gatherState) appendTo(buf []byte, message *messageBuffer) []byte {
	return s.batches.appendTo(buf, message)
}

func (s *gatherState) merge(r *messageReader) {
	s.roundEnds = append(s.roundEnds, len(s.batches))
	s.batches.merge(r)
}

// countValues returns the number of values in all batches, and whether finishGather must be called to get them.
func (s *gatherState) countValues() (count int, isIncomplete bool) {
	for _, batch := range s.batches {
		count, isIncomplete = count+batch.Count, isIncomplete || s.isWithheld(batch)
	}
	return count, isIncomplete
}

// A gatherPiece is at most maxSegmentBytes of a withheld batch.
type gatherPiece struct {
	dst     []byte // in the result
	src     []byte // nil unless the batch is local
	receive postedReceive
}

// finishGather writes all values of s, which allReduce has merged, to result in sender order. The withheld batches take
// the same path through the butterfly as their counts have.
func (c *exchange) finishGather(s *gatherState, result []byte) {
	pieces, ends := s.splitWithheld(result)
	if len(c.rounds) == 0 {
		c.task.exec.scheduler.parallelFor(len(pieces), 2, func(i int) { pieces[i].copyLocal() })
	}
	for r, round := range c.rounds {
		for i := ends[r]; i < ends[r+1]; i++ {
			c.post(round.From, withheldTag, &pieces[i].receive, pieces[i].dst)
		}
	}
	for r, round := range c.rounds {
		for i := range ends[r] {
			pieces[i].copyLocal() // The piece is then in the CPU cache when it is sent.
			for _, peer := range round.To {
				c.queue(peer, withheldTag, pieces[i].dst)
			}
		}
		for _, peer := range round.To {
			c.flush(peer)
		}
		for i := ends[r]; i < ends[r+1]; i++ {
			c.task.awaitInPlace(&pieces[i].receive)
		}
	}
}

// splitWithheld copies the batches that are not withheld to result, and returns the pieces of the others. ends[r] is
// the number of pieces that were known before round r, and its last element the total.
func (s *gatherState) splitWithheld(result []byte) (pieces []gatherPiece, ends []int) {
	order, parts := listIndexes(len(s.batches)), make([][]byte, len(s.batches))
	slices.SortStableFunc(order, func(a, b int) int { return s.batches[a].Sender - s.batches[b].Sender })
	for _, i := range order {
		size := s.batches[i].Count * s.rawSize
		parts[i], result = result[:size], result[size:]
	}
	i := 0
	for _, end := range append(s.roundEnds, len(s.batches)) {
		for ; i < end; i++ {
			copy(parts[i], s.batches[i].Bytes)
			for low := 0; s.isWithheld(s.batches[i]) && low < len(parts[i]); low += maxSegmentBytes {
				pieces = append(pieces, gatherPiece{dst: parts[i][low:min(low+maxSegmentBytes, len(parts[i]))]})
				if i < len(s.withheld) {
					pieces[len(pieces)-1].src = s.withheld[i][low:]
				}
			}
		}
		ends = append(ends, len(pieces))
	}
	return pieces, ends
}

// copyLocal fills dst, the first time that it is called on a local piece.
func (p *gatherPiece) copyLocal() {
	if p.src != nil && &p.src[0] != &p.dst[0] {
		copy(p.dst, p.src)
	}
	p.src = nil
}

// gatherShared exchanges the batches of an allgather or broadcast edge, and sets its shared result.
func (c *exchange) gatherShared(edge *edgeState) {
	x, shared := c.task.exec, &edge.collective.shared
	state := gatherState{batches: edge.collective.batches}
	state.prepare(edge.RawSize)
	c.allReduce(&state)
	count, isIncomplete := state.countValues()
	if isIncomplete {
		shared.Memory = huge.Allocate(count * edge.RawSize)
		c.finishGather(&state, shared.Memory)
		for _, buffer := range state.withheld {
			x.engine.bufferPool.put(buffer)
		}
	}
	shared.Senders, shared.Records, shared.Batches = len(edge.owners), count, state.batches.sortBySender()
	shared.OnPublish, edge.collective.batches = func(values ir.Encodable) { x.auditValue(edge, values) }, nil
	for i := range shared.Batches {
		if shared.Batches[i].IsOwned = true; isIncomplete {
			shared.Batches[i].Bytes = nil
		}
	}
}
