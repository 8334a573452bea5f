package comms

import "errors"

var errInterrupted = errors.New("the transport was stopped")

// A Transport carries frames between the workers of one attempt. Frames from one
// worker to another arrive in order, but may be lost, which a Mesh detects.
type Transport interface {
	// Start begins delivery to receiver, including that of frames that have already arrived.
	Start(receiver Receiver)
	// Send sends the concatenation of prefix and suffix as one frame. The caller may reuse them once the call
	// returns. suffix is either empty or long enough that copying it is expensive. Calls for the same peer do not overlap.
	Send(peer int, prefix, suffix []byte) error
	// MaxFrame returns the maximum length of a frame.
	MaxFrame() int
	// Interrupt makes current and future calls of Send fail.
	Interrupt()
}

// A Receiver is the Mesh to which a Transport delivers frames.
type Receiver struct{ mesh *Mesh }

// Deliver processes one complete frame, which the caller may reuse once the call returns.
// Calls for the same sender must not overlap.
func (r Receiver) Deliver(frame []byte) {
	if len(frame) < headerSize {
		return
	}
	if from := int(parseHeader(frame).from); from < len(r.mesh.links) {
		if err := r.mesh.getLink(from).inbound.consume(frame); err != nil {
			r.FailLink(from, err)
		}
	}
}

// FailLink reports that the link to peer is broken.
func (r Receiver) FailLink(peer int, err error) { r.mesh.failLink(peer, err) }
