package engine

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/twister2go/twister2/internal/ir"
)

// A reductionTree is a reduction in progress, and a collectiveState. Its shape depends only on the number of senders:
// node i at level l covers senders [i<<l, (i+1)<<l). Only siblings are combined, so the result is bitwise independent
// of placement and arrival order.
type reductionTree struct {
	reducer     ir.Reducer
	vector      ir.VectorReducer // nil unless reducer is a VectorReducer
	leafCount   int
	workerCount int
	scheduler   *scheduler // provides threads for combining long vectors; may be nil

	mu          sync.Mutex
	nodes       []node         // nodes whose sibling has not arrived
	nodeIndexes map[[2]int]int // index in nodes by {level, index}; nil until there are more than maxLinearSearchNodes
	vectorBytes int            // -1 until the first vector arrives
	localNodes  []node         // a copy of nodes before any other worker's were merged
	root        ir.Value
}

type node struct {
	level, index int
	value        ir.Value // nil if none of the covered senders wrote a value
}

// prepare starts a reduction in a tree that is new or reset. s may be nil.
func (t *reductionTree) prepare(reducer ir.Reducer, leafCount, workerCount int, s *scheduler) {
	t.vector, _ = reducer.(ir.VectorReducer)
	t.reducer, t.leafCount, t.workerCount, t.scheduler, t.vectorBytes = reducer, leafCount, workerCount, s, -1
}

// reset drops all values, and keeps the memory of short lists.
func (t *reductionTree) reset() {
	t.nodes, t.localNodes, t.nodeIndexes, t.root = clearSlice(t.nodes), clearSlice(t.localNodes), nil, nil
}

// addLeaf adds the value of one sender, which may be nil. It is safe for concurrent use.
func (t *reductionTree) addLeaf(sender int, value ir.Value) {
	if t.vector != nil && value != nil {
		t.checkVectorLength(len(t.readableBytes(value)))
	}
	t.add(node{0, sender, value})
}

// checkVectorLength records the first vector's length in bytes, and panics with a UsageError if a later one differs.
func (t *reductionTree) checkVectorLength(length int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.vectorBytes < 0 {
		t.vectorBytes = length
	} else if err := t.vector.SameLength(t.vectorBytes, length); err != nil {
		panic(ir.UsageError{Err: err})
	}
}

// add inserts n, and combines it with its sibling at each level until a sibling is missing or the root is complete.
func (t *reductionTree) add(n node) {
	for ; 1<<n.level < t.leafCount; n.level, n.index = n.level+1, n.index/2 {
		if (n.index^1)<<n.level >= t.leafCount {
			continue // The last node of a level may have no sibling.
		}
		sibling, found := t.takeSiblingOrInsert(n)
		switch {
		case !found:
			return
		case n.value == nil:
			n.value = sibling.value
		case sibling.value == nil:
		case n.index < sibling.index:
			n.value = t.combine(n.value, sibling.value)
		default:
			n.value = t.combine(sibling.value, n.value)
		}
	}
	t.setRoot(n)
}

// takeSiblingOrInsert removes and returns the sibling of n. If there is none, it inserts n and returns false.
func (t *reductionTree) takeSiblingOrInsert(n node) (node, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, found := t.findNode(n.level, n.index^1)
	if !found {
		t.nodes = append(t.nodes, n)
		t.indexNode(len(t.nodes) - 1)
		return node{}, false
	}
	sibling, last := t.nodes[i], len(t.nodes)-1
	t.nodes[i] = t.nodes[last]
	t.indexNode(i)
	delete(t.nodeIndexes, [2]int{sibling.level, sibling.index})
	t.nodes = slices.Delete(t.nodes, last, last+1)
	return sibling, true
}

// maxLinearSearchNodes is the node count above which nodeIndexes is used. A worker exceeds it only if its senders are
// not contiguous.
const maxLinearSearchNodes = 64

func (t *reductionTree) findNode(level, index int) (position int, found bool) {
	if t.nodeIndexes == nil && len(t.nodes) <= maxLinearSearchNodes {
		position = slices.IndexFunc(t.nodes, func(n node) bool { return n.level == level && n.index == index })
		return position, position >= 0
	}
	if t.nodeIndexes == nil {
		t.nodeIndexes = make(map[[2]int]int)
		for i := range t.nodes {
			t.indexNode(i)
		}
	}
	position, found = t.nodeIndexes[[2]int{level, index}]
	return position, found
}

func (t *reductionTree) indexNode(i int) {
	if t.nodeIndexes != nil {
		t.nodeIndexes[[2]int{t.nodes[i].level, t.nodes[i].index}] = i
	}
}

// setRoot stores the root. It is also added to nodes, so that appendTo sends it to the other workers.
func (t *reductionTree) setRoot(root node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodes, t.root = append(t.nodes, root), root.value
}

// seal is called after the last local leaf has been added. It copies borrowed vectors, unless the tree is segmented,
// and sets localNodes.
func (t *reductionTree) seal() {
	if !t.isSegmented() {
		for i := range t.nodes {
			if t.nodes[i].value = ir.CopyIfBorrowed(t.nodes[i].value); t.root != nil {
				t.root = t.nodes[i].value
			}
		}
	}
	if t.vector != nil && t.workerCount > 1 {
		t.localNodes = append(t.localNodes, t.nodes...)
	}
}

// appendTo encodes the vector length and, unless the tree is segmented, the nodes. Lengths are stored plus 1, so that
// 0 means absent.
func (t *reductionTree) appendTo(buf []byte, message *messageBuffer) []byte {
	if t.isSegmented() {
		return appendInts(buf, t.vectorBytes+1, 0)
	}
	buf = appendInts(buf, t.vectorBytes+1, len(t.nodes))
	for _, n := range t.nodes {
		if buf = appendInts(buf, n.level, n.index); t.vector != nil {
			buf = t.appendVector(buf, message, n.value)
			continue
		}
		start := len(buf) + 8
		if buf = binary.LittleEndian.AppendUint64(buf, 0); n.value == nil {
			continue
		}
		var isSmall bool
		if buf, isSmall = n.value.AppendSmall(buf); isSmall {
			binary.LittleEndian.PutUint64(buf[start-8:], uint64(len(buf)-start+1))
			continue
		}
		segments := n.value.Segments()
		binary.LittleEndian.PutUint64(buf[start-8:], uint64(sumLengths(segments)+1))
		buf = message.attach(buf, segments...)
	}
	return buf
}

func (t *reductionTree) merge(r *messageReader) {
	if length := r.readInt() - 1; length >= 0 {
		t.checkVectorLength(length)
	}
	for range r.readInt() {
		n := node{level: r.readInt(), index: r.readInt()}
		if t.vector != nil {
			n.value = t.readVector(r)
		} else if size := int(binary.LittleEndian.Uint64(r.readFixed(8))) - 1; size >= 0 {
			var err error
			if n.value, err = t.reducer.Decode(r.readFixed(size)); err != nil {
				panic(ir.UsageError{Err: err})
			}
		}
		if !t.isSegmented() {
			t.add(n)
		}
	}
}
