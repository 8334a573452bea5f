package engine

import (
	"bytes"
	"encoding/binary"

	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/ir"
)

// A message's head starts with its kind. The comments list the rest of the head, and after a semicolon the body. Messages are not validated:
// both ends run the same binary on the same graph, and links neither lose nor corrupt bytes.
const (
	kindBatch    = iota // route, receiver, sender, count; values
	kindEndMark         // edge, lowest sender that has not ended, number of batches sent
	kindMailbox         // envelope; content
	kindBundle          // nothing; the worker, head and body of each relayed message
	kindDetector        // nothing; a detectorMessage

	// Only streaming graphs use these kinds.
	kindStreamBatch // route, receiver, sender, count, watermark, sender flags; values
	kindAck         // route, sender, receiver, acknowledged bytes
	kindStop
)

func appendInts(buf []byte, numbers ...int) []byte {
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, uint64(n))
	}
	return buf
}

func appendBytes(buf, b []byte) []byte { return append(appendInts(buf, len(b)), b...) }

func sumLengths(parts [][]byte) (length int) {
	for _, part := range parts {
		length += len(part)
	}
	return length
}

// A messageBuffer is reusable memory for a message that may include large values without copying them.
type messageBuffer struct {
	bytes  []byte
	parts  [][]byte      // the message up to the end of its last attached value
	reader messageReader // of the reply; a field, so that it is not allocated for each message
}

// attach appends buf and segments to m.parts, and returns the unused capacity of buf for the rest of the message.
func (m *messageBuffer) attach(buf []byte, segments ...[]byte) []byte {
	m.parts = append(append(m.parts, buf), segments...)
	return buf[len(buf):]
}

// A messageReader decodes the output of appendInts and appendBytes, without copying.
type messageReader struct{ rest []byte }

func (r *messageReader) readInt() int {
	n, size := binary.Uvarint(r.rest)
	r.rest = r.rest[size:]
	return int(n)
}

func (r *messageReader) readFixed(n int) []byte {
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *messageReader) readBytes() []byte { return r.readFixed(r.readInt()) }

// Allocate implements comms.Handler. The token of a mailbox message is its *postedReceive.
func (x *execution) Allocate(_ int, head []byte, length int) (body []byte, token any) {
	if head[0] == kindMailbox {
		e := readEnvelope(&messageReader{head[1:]})
		return x.findMailbox(e.address).allocate(&x.engine.bufferPool, e.matchKey, length)
	}
	return x.engine.bufferPool.get(length), nil
}

// Receive implements comms.Handler.
func (x *execution) Receive(from int, head, body []byte, token any, receipt comms.Receipt) {
	if head[0] == kindDetector {
		x.engine.detector.receive(x, body)
		receipt.Release()
		return
	}
	x.dispatchMessage(from, head, body, token, receipt)
	x.collectives.receivedBytes.Add(int64(len(head) + len(body)))
}

func (x *execution) dispatchMessage(from int, head, body []byte, token any, receipt comms.Receipt) {
	r := messageReader{head[1:]}
	switch head[0] {
	case kindBatch:
		route, receiver := x.Layout.routes[r.readInt()], r.readInt()
		batch := ir.Batch{Sender: r.readInt(), Count: r.readInt(), Bytes: body}
		x.edges[route.edge.id].transfer.peers[from].receivedBatches++
		x.buffers.enqueue(x.buffers.inbox(route, receiver), batch, nil, receipt)
		return // enqueue releases receipt.
	case kindEndMark:
		x.receiveEndMark(from, &x.edges[r.readInt()], r.readInt(), r.readInt())
	case kindMailbox:
		e := readEnvelope(&r)
		x.findMailbox(e.address).deliver(e.matchKey, token.(*postedReceive), mailboxMessage{e.count, e.typeID, body})
	case kindBundle:
		for r.rest = body; len(r.rest) > 0; {
			x.dispatchMessage(r.readInt(), r.readBytes(), bytes.Clone(r.readBytes()), nil, comms.Receipt{})
		}
	default:
		x.streaming.receive(head[0], r, body)
	}
	receipt.Release()
}

// send queues a message for peer. It blocks while the link has no credit, and unwinds the task if the mesh has
// failed.
func (t *task) send(peer int, header []byte, body ...[]byte) {
	bodyBytes := sumLengths(body)
	t.counters.builtIn[bytesSent] += int64(bodyBytes)
	t.exec.collectives.sentBytes.Add(int64(len(header) + bodyBytes))
	if t.exec.engine.mesh.Send(t, t.exec.step, peer, header, body...) != nil {
		unwind()
	}
}

// flushPeer transmits the messages queued for peer.
func (t *task) flushPeer(peer int) {
	if t.exec.engine.mesh.Flush(t, t.exec.step, peer) != nil {
		unwind()
	}
}
