package taskgraph

import "github.com/twister2go/twister2/internal/taskruntime"

// NoRank is a destination or source for which a send or receive does nothing, as at the edge of a grid.
const NoRank = -1

// Send sends a snapshot of values to rank to, which may be the caller's own. It does not wait for the receive:
// unreceived messages count against the worker's memory budget, and spill to disk beyond it. tag must not be negative.
// Messages between two ranks with the same tag are received in the order sent.
func (c *Communicator) Send[T any](to, tag int, values []T) {
	c.sendTagged(to, tag, findMessageType[T](c), eraseSlice(values))
}

// Recv overwrites values with the next message that rank from has sent with tag. The message must have the type and the
// length of values.
func (c *Communicator) Recv[T any](from, tag int, values []T) { c.StartRecv(from, tag, values).Wait() }

// RecvAll is Recv for a message of any length. It returns the values, in the memory of dst if its capacity suffices.
func (c *Communicator) RecvAll[T any](from, tag int, dst []T) []T {
	return asSlice[T](c.startRecv(from, tag, findMessageType[T](c), eraseSlice(dst[:cap(dst)]), false).wait())
}

// SendRecv is Send and Recv with one tag. sent and received may overlap.
func (c *Communicator) SendRecv[T any](to int, sent []T, from int, received []T, tag int) {
	c.StartSendRecv(to, sent, from, received, tag).Wait()
}

// StartSend is Send, which does not wait for the receiver either, so its Request is already complete.
func (c *Communicator) StartSend[T any](to, tag int, values []T) Request {
	c.Send(to, tag, values)
	return Request{}
}

// StartRecv is Recv without waiting. The caller must not access values until it has called Wait. A message that arrives
// after StartRecv is written straight into values.
func (c *Communicator) StartRecv[T any](from, tag int, values []T) Request {
	return c.startRecv(from, tag, findMessageType[T](c), eraseSlice(values), true)
}

// StartSendRecv is SendRecv without waiting. The caller may change sent at once, but must not access received until it
// has called Wait.
func (c *Communicator) StartSendRecv[T any](to int, sent []T, from int, received []T, tag int) Request {
	return c.startSendRecv(to, eraseSlice(sent), from, eraseSlice(received), tag, findMessageType[T](c))
}

func (c *Communicator) startSendRecv(to int, sent valueSlice, from int, received valueSlice, tag int, mt *messageType) Request {
	sent = c.snapshot(mt, sent, received)
	request := c.startRecv(from, tag, mt, received, true)
	c.sendTagged(to, tag, mt, sent)
	return request
}

// A Request is a send or receive in progress. The task must wait for every receive before it returns. The zero Request is complete.
type Request struct {
	pending    *pendingReceive
	generation int // that of pending while it belongs to this Request
}

// Wait blocks until the operation is complete. Later calls do nothing.
func (r Request) Wait() { r.wait() }

// A pendingReceive is the reusable state of a Request.
type pendingReceive struct {
	generation int
	comm       *Communicator
	receive    taskruntime.Receive
	from, tag  int
	valueType  *messageType
	dst        valueSlice
	isExact    bool // the message must have the length of dst
}

func (c *Communicator) checkTag(tag int) {
	if tag < 0 {
		c.failf("the tag is %d, but must not be negative", tag)
	}
}

func (c *Communicator) sendTagged(to, tag int, mt *messageType, values valueSlice) {
	if c.checkTag(tag); to != NoRank {
		c.checkRank("destination", to)
		c.queueMessage(to, tag, mt, values)
		c.member.Flush()
	}
}

// queueMessage sends values, but the caller must flush the member.
func (c *Communicator) queueMessage(to, tag int, mt *messageType, values valueSlice) {
	c.member.Send(to, tag, taskruntime.Message{Count: values.len, TypeID: mt.info.ID, Body: mt.encode(values)})
}

func (c *Communicator) startRecv(from, tag int, mt *messageType, dst valueSlice, isExact bool) Request {
	if c.checkTag(tag); from == NoRank {
		return Request{}
	}
	c.checkRank("source", from)
	var p *pendingReceive
	if last := len(c.freeRequests) - 1; last >= 0 {
		p, c.freeRequests = c.freeRequests[last], c.freeRequests[:last]
	} else {
		p = new(pendingReceive)
	}
	*p = pendingReceive{p.generation, c, c.member.Post(from, tag, mt.memoryOf(dst)), from, tag, mt, dst, isExact}
	return Request{p, p.generation}
}

// wait returns the received values.
func (r Request) wait() valueSlice {
	p := r.pending
	if p == nil || p.generation != r.generation {
		return valueSlice{}
	}
	c, mt := p.comm, p.valueType
	message := c.member.Wait(p.receive, mt.newSignature(taskruntime.Recv, taskruntime.Unset, taskruntime.Unset))
	switch sender := c.member.TaskIndex(p.from); {
	case message.TypeID != mt.info.ID:
		c.failf("task %d receives values of type %s from task %d with tag %d, but the message holds another type",
			c.task.Index(), mt.info.Name, sender, p.tag)
	case p.isExact && message.Count != p.dst.len:
		c.failf("task %d receives %d values from task %d with tag %d, but the message holds %d; use RecvAll if the length varies",
			c.task.Index(), p.dst.len, sender, p.tag, message.Count)
	}
	values := c.decodeMessage(mt, message, p.dst)
	*p = pendingReceive{generation: p.generation + 1}
	c.freeRequests = append(c.freeRequests, p)
	return values
}

// decodeMessage returns the values of message, in the memory of dst if its capacity suffices.
func (c *Communicator) decodeMessage(mt *messageType, message taskruntime.Message, dst valueSlice) valueSlice {
	if dst = mt.reuse(dst, message.Count); !message.IsInPlace {
		if mt.decode(message.Body, dst); mt.isRaw {
			c.member.Recycle(message.Body)
		}
	}
	return dst
}
