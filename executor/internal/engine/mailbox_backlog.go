package engine

import "github.com/twister2go/twister2/internal/ir"

// A sender never waits for a receive, so that whether a program deadlocks does not depend on placement or on message
// sizes. A task's mailbox holds up to maxUnchargedBytes of unreceived messages. Further ones are charged to the memory
// budget, and spill beyond it; those of at most maxPackedBytes are first packed into blocks of about packBytes.
const (
	maxUnchargedBytes = 256 << 10
	maxPackedBytes    = 4 << 10
	packBytes         = 64 << 10
	messageOverhead   = 128
)

// A backlog is the FIFO queue of the unreceived messages of one matchKey. mailbox.mu guards it. In order of age, it
// consists of unpacking, entries and packing.
type backlog struct {
	unpacking []byte // the rest of a block whose first message has been received
	entries   []backlogEntry
	packing   []byte // a block that is not full yet
}

// A backlogEntry is one message, or one block of packed messages.
type backlogEntry struct {
	mailboxMessage
	stored   *storedBatch // replaces the body if it is charged
	isPacked bool
}

func (b *backlog) isEmpty() bool { return len(b.entries)+len(b.unpacking)+len(b.packing) == 0 }

// pushMessage adds a message to a backlog of m. The caller holds m.mu.
func (m *mailbox) pushMessage(b *backlog, message mailboxMessage) {
	switch size := len(message.body) + messageOverhead; {
	case m.exec == nil || len(b.packing) == 0 && m.unchargedBytes+size <= maxUnchargedBytes:
		m.unchargedBytes += size
		b.entries = append(b.entries, backlogEntry{mailboxMessage: message})
	case len(message.body) <= maxPackedBytes:
		b.packing = appendBytes(appendInts(b.packing, message.count, int(message.typeID)), message.body)
		if m.exec.engine.bufferPool.put(message.body); len(b.packing) >= packBytes {
			m.storeBlock(b)
		}
	default:
		m.storeBlock(b)
		stored := m.exec.storeMessage(message.body)
		message.body = nil
		b.entries = append(b.entries, backlogEntry{mailboxMessage: message, stored: stored})
	}
}

func (m *mailbox) storeBlock(b *backlog) {
	if len(b.packing) > 0 {
		b.entries, b.packing = append(b.entries, backlogEntry{stored: m.exec.storeMessage(b.packing), isPacked: true}), nil
	}
}

// popMessage removes the oldest message of a backlog of m, which must not be empty. The caller holds m.mu.
func (t *task) popMessage(m *mailbox, b *backlog) mailboxMessage {
	switch {
	case len(b.unpacking) > 0:
	case len(b.entries) == 0:
		b.unpacking, b.packing = b.packing, nil
	default:
		entry := b.entries[0]
		if b.entries[0] = (backlogEntry{}); len(b.entries) == 1 {
			b.entries = b.entries[:0] // Keeps the capacity.
		} else {
			b.entries = b.entries[1:]
		}
		if entry.stored == nil {
			m.unchargedBytes -= len(entry.body) + messageOverhead
		} else {
			entry.body = t.loadMessage(entry.stored)
		}
		if !entry.isPacked {
			return entry.mailboxMessage
		}
		b.unpacking = entry.body
	}
	r := messageReader{b.unpacking}
	message := mailboxMessage{r.readInt(), uint64(r.readInt()), r.readBytes()}
	message.body = append(t.exec.engine.bufferPool.get(len(message.body))[:0], message.body...)
	if b.unpacking = r.rest; len(r.rest) == 0 {
		b.unpacking = nil
	}
	return message
}

// storeMessage charges body to the memory budget, or spills it.
func (x *execution) storeMessage(body []byte) *storedBatch {
	stored := &storedBatch{Batch: ir.Batch{Bytes: body}}
	x.buffers.store(stored, nil)
	return stored
}

// loadMessage reverses storeMessage.
func (t *task) loadMessage(stored *storedBatch) []byte {
	t.exec.buffers.refund(stored.chargedBytes)
	return t.loadBatch(stored).Bytes
}
