package comms

import "encoding/binary"

// A message is encoded as lengthsSize bytes that hold the lengths of its head and body, then the head, then the body.
const (
	lengthsSize = 8
	maxHeadSize = 255
)

func encodeLengths(headLength, bodyLength int) (lengths [lengthsSize]byte) {
	binary.LittleEndian.PutUint64(lengths[:], uint64(bodyLength)<<8|uint64(headLength))
	return lengths
}

type messagePart int

const (
	partLengths messagePart = iota
	partHead
	partBody
)

// A messageDecoder reassembles the messages that one link carries in one step, and passes them to handler.
// Its caller writes the next bytes to unfilled, and then calls advance.
type messageDecoder struct {
	link    *link
	handler Handler // nil between steps

	part      messagePart
	unfilled  []byte // the missing bytes of part; never empty
	heldBytes int    // the credit that the incomplete message holds

	lengths    [lengthsSize]byte
	headBuffer [maxHeadSize]byte
	body       []byte
	token      any
}

// reset discards the incomplete message, if any, and directs later messages to handler.
func (d *messageDecoder) reset(handler Handler) {
	if d.handler = handler; d.heldBytes > 0 {
		Receipt{d.link, d.heldBytes}.Release()
	}
	d.startMessage()
}

func (d *messageDecoder) startMessage() {
	d.part, d.unfilled, d.heldBytes, d.body, d.token = partLengths, d.lengths[:], 0, nil, nil
}

// advance records that byteCount bytes have been written to unfilled.
func (d *messageDecoder) advance(byteCount int) {
	d.unfilled, d.heldBytes = d.unfilled[byteCount:], d.heldBytes+byteCount
	for len(d.unfilled) == 0 {
		head := d.headBuffer[:d.lengths[0]]
		switch d.part {
		case partLengths:
			d.part, d.unfilled = partHead, head
		case partHead:
			length := int(binary.LittleEndian.Uint64(d.lengths[:]) >> 8)
			d.body, d.token = d.handler.Allocate(d.link.peer, head, length)
			d.part, d.unfilled = partBody, d.body[:length]
		case partBody:
			body, token, receipt := d.body, d.token, Receipt{d.link, d.heldBytes}
			d.startMessage()
			d.handler.Receive(d.link.peer, head, body, token, receipt)
		}
	}
	// A message may be longer than the window, so it holds only part of its credit until it is complete.
	if excess := d.heldBytes - int(d.link.peerWindow.Load()/4); excess > 0 {
		d.heldBytes -= excess
		Receipt{d.link, excess}.Release()
	}
}

// consume decodes the next bytes from data.
func (d *messageDecoder) consume(data []byte) {
	for len(data) > 0 {
		n := copy(d.unfilled, data)
		data = data[n:]
		d.advance(n)
	}
}
