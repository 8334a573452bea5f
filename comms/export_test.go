package comms

import (
	"slices"
	"time"
)

const (
	MaxControlLine  = maxControlLine
	MaxPublishSize  = maxPublishSize
	SpareHandshakes = spareHandshakes
	HeaderSize      = headerSize
)

// SetHandshakeTimeout must be called before Start.
func (d *Direct) SetHandshakeTimeout(timeout time.Duration) { d.listener.timeout = timeout }

// EncodeFrame returns a frame of step 1 from worker 1 that holds one message without a head.
func EncodeFrame(sequence int, body string) []byte {
	lengths := encodeLengths(0, len(body))
	frame := slices.Concat(make([]byte, headerSize), lengths[:], []byte(body))
	h := header{from: 1, length: uint32(len(frame) - headerSize), window: maxWindow, sequence: uint64(sequence), step: Step{Number: 1}}
	h.encodeInto(frame)
	return frame
}

// DeliverPiece passes the next bytes of worker 1's frames to the Mesh, as a connection does.
func (r Receiver) DeliverPiece(data []byte) error { return r.mesh.getLink(1).inbound.consume(data) }
