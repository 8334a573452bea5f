package engine

import (
	"math/bits"
	"sync/atomic"

	"github.com/twister2go/twister2/internal/taskruntime"
)

// A leader reads and writes many cache lines of the other members, which costs microseconds. In a small group on one
// worker, each member therefore publishes a short value in a single cache line, and reads those of all others itself.
const (
	maxInlineMembers = 16
	// maxInlineSpins limits how often a member with nothing else to run checks the others before it blocks. The time
	// is too short for history to count it as a wait.
	maxInlineSpins = 200
)

// An inlineSlot is one cache line. A member alternates between two, because it can be one collective ahead of a
// member that still reads its previous value.
type inlineSlot struct {
	sequence  atomic.Uint64 // the number of the member's collective that has written the slot, from 1
	signature uint64
	value     taskruntime.InlineValue
}

// inlineBoard holds the inlineSlots of a taskGroup.
type inlineBoard struct {
	slots []inlineSlot // two for each rank; nil unless the group is small and on one worker

	_        cacheLinePadding
	sleepers atomic.Uint32 // a bit for each rank that may be blocked until the slots change
	_        cacheLinePadding
}

// publishCall writes the member's next slot. Every collective of a group with slots does, so that any mismatch is seen.
func (m *member) publishCall(s taskruntime.Signature, value []byte) (own *inlineSlot) {
	m.sequence++
	own = &m.group.board.slots[2*m.rank+int(m.sequence&1)]
	const multiplier = 0x9e3779b97f4a7c15
	own.signature = s.TypeID() + multiplier*(uint64(s.Operation)+multiplier*(uint64(s.Root)+multiplier*uint64(s.Length)))
	copy(own.value.Bytes(), value)
	own.sequence.Store(m.sequence)
	return own
}

// wakeSleepers notifies the members that are blocked in GatherInline.
func (g *taskGroup) wakeSleepers() {
	if g.board.sleepers.Load() != 0 {
		for ranks := g.board.sleepers.Swap(0); ranks != 0; ranks &= ranks - 1 {
			g.members[bits.TrailingZeros32(ranks)].task().notify()
		}
	}
}

// haveAllPublished reports whether all members have reached the collective of own. It does not return if any has
// called another.
func (m *member) haveAllPublished(own *inlineSlot) bool {
	slots, haveAll := m.group.board.slots, true
	for i := int(m.sequence & 1); i < len(slots); i += 2 {
		if slots[i].sequence.Load() != m.sequence {
			haveAll = false
		} else if slots[i].signature != own.signature {
			m.task().awaitDiagnosis()
		}
	}
	return haveAll
}

func (m *member) GatherInline(s taskruntime.Signature, value []byte) []taskruntime.InlineValue {
	t, g := m.task(), m.group
	if g.board.slots == nil || len(value) > taskruntime.MaxInlineBytes {
		return nil
	}
	t.checkAborted()
	waitTime, own := m.beginCall(s, nil), m.publishCall(s, value)
	if m.haveAllPublished(own) {
		g.wakeSleepers()
	} else {
		m.awaitAllPublished(own)
	}
	m.endCall(waitTime)
	m.inlineValues = m.inlineValues[:0]
	for i := int(m.sequence & 1); i < len(g.board.slots); i += 2 {
		m.inlineValues = append(m.inlineValues, g.board.slots[i].value)
	}
	return m.inlineValues
}

func (m *member) awaitAllPublished(own *inlineSlot) {
	t := m.task()
	for spins := 0; spins < maxInlineSpins && t.canSpinOnSlot(); spins++ {
		if m.haveAllPublished(own) {
			return
		}
	}
	for m.group.board.sleepers.Or(1 << m.rank); !m.haveAllPublished(own); m.group.board.sleepers.Or(1 << m.rank) {
		t.awaitNotification()
	}
	m.group.board.sleepers.And(^uint32(1 << m.rank))
}

// canSpinOnSlot reports whether the task's thread has a core and nothing else to run.
func (t *task) canSpinOnSlot() bool { return t.exec.scheduler.canSpin && !t.slot.hasTasks() }
