package comms

import "encoding/binary"

// A frameKind identifies the payload of a frame.
type frameKind uint32

const (
	frameData   frameKind = iota // the next bytes of the step's messages, which may span frames
	frameCredit                  // no payload; carries only header.ackedBytes
	frameAbort                   // no payload; see Mesh.Abort
)

// A header starts every frame.
type header struct {
	from       uint32
	kind       frameKind
	length     uint32 // of the payload
	window     uint32 // the sender's Mesh.window
	sequence   uint64 // numbers the link's frames from 1, to detect loss
	step       Step
	ackedBytes uint64 // the sender's link.releasedBytes
}

const (
	headerSize      = 48
	maxFramePayload = 257 << 10 // Larger frames no longer fit in a core's cache while nats.go and the kernel copy them.
)

func (h *header) encodeInto(frame []byte) {
	le := binary.LittleEndian
	le.PutUint32(frame, h.from)
	le.PutUint32(frame[4:], uint32(h.kind))
	le.PutUint32(frame[8:], h.length)
	le.PutUint32(frame[12:], h.window)
	le.PutUint64(frame[16:], h.sequence)
	le.PutUint64(frame[24:], h.step.Number)
	le.PutUint64(frame[32:], h.step.Hash)
	le.PutUint64(frame[40:], h.ackedBytes)
}

func parseHeader(frame []byte) header {
	le := binary.LittleEndian
	return header{
		from:       le.Uint32(frame),
		kind:       frameKind(le.Uint32(frame[4:])),
		length:     le.Uint32(frame[8:]),
		window:     le.Uint32(frame[12:]),
		sequence:   le.Uint64(frame[16:]),
		step:       Step{le.Uint64(frame[24:]), le.Uint64(frame[32:])},
		ackedBytes: le.Uint64(frame[40:]),
	}
}
