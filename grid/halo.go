package grid

import "github.com/twister2go/twister2/taskgraph"

// An exchangePlan lists the copies that fill a block's padding to a depth of widths. The axes are exchanged one after
// another, and each face includes the padding of the other axes. That fills the corners without diagonal messages.
type exchangePlan struct {
	widths Index
	axes   []axisExchange
}

// An axisExchange is the part of an exchangePlan for one axis. If isLocal is set, the block is its own neighbour, and
// sends[i] is copied to receives[i].
type axisExchange struct {
	isLocal         bool
	sends, receives []message
}

// exchange fills the padding to a depth of widths, which must be from the halo to the padding.
func (b *block) exchange(comm *taskgraph.Communicator, widths Index) {
	plan := &b.cache.value.exchange
	if plan.widths != widths {
		*plan = b.planExchange(widths)
	}
	for i := range plan.axes {
		axis := &plan.axes[i]
		if axis.isLocal {
			memory := viewWords[byte](b.words)
			for side := range axis.sends {
				copyCells(axis.receives[side].in(memory), axis.sends[side].in(memory))
			}
			continue
		}
		b.startReceives(comm, axis.receives)
		b.send(comm, axis.sends, &b.cache.value.buffers)
		b.finishReceives(axis.receives)
	}
}

func (b *block) planExchange(widths Index) exchangePlan {
	plan, expanded := exchangePlan{widths: widths}, b.owned.expand(widths)
	for axis, width := range widths {
		if b.isEmpty() || width == 0 || !b.layout.isExchanged(axis) {
			continue
		}
		exchange := axisExchange{isLocal: b.layout.blocks[axis] == 1}
		// addLayers adds the message of the layers from start on, which travels in the direction with index side.
		addLayers := func(messages *[]message, peer, side, start int) {
			if peer != taskgraph.NoRank {
				geometry := b.locate(expanded.withRange(axis, start, start+width))
				if axis == 0 {
					geometry = includeSmallGaps(geometry)
				}
				*messages = append(*messages, message{peer, firstHaloTag + 2*axis + side, geometry})
			}
		}
		low, high := b.owned.Low[axis], b.owned.High[axis]
		previous, next := b.layout.findNeighbour(b.rank, axis, -1), b.layout.findNeighbour(b.rank, axis, 1)
		addLayers(&exchange.sends, previous, 0, low)
		addLayers(&exchange.receives, next, 0, high)
		addLayers(&exchange.sends, next, 1, high-width)
		addLayers(&exchange.receives, previous, 1, low-width)
		plan.axes = append(plan.axes, exchange)
	}
	return plan
}

// includeSmallGaps makes layers of the first axis contiguous, so that they need no packing, if that adds at most a
// quarter. Their gaps hold only unused padding, and neighbours along that axis have equal strides.
func includeSmallGaps(g regionGeometry) regionGeometry {
	if span := g.span(); span <= g.size()+g.size()/4 {
		return regionGeometry{start: g.start, planeCount: 1, rowCount: 1, rowSize: span}
	}
	return g
}
