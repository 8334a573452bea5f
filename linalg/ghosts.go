package linalg

import (
	"slices"

	"github.com/twister2go/twister2/taskgraph"
)

// Ghosts are the elements of x that a block of a matrix needs from other blocks, in ascending order of their indexes.

const ghostTag = 0

// A ghostSend lists the elements of a block that another block needs.
type ghostSend struct {
	receiver int
	// The elements are those at indexes, or if that is nil, the count elements from first.
	first, count int
	indexes      []uint32
}

// A ghostReceive is the number of ghosts that come from one block.
type ghostReceive struct{ sender, count int }

// requestGhosts calls request once for each block that holds some of the ghost columns of block receiver.
func requestGhosts(layout Layout, receiver int, ghostColumns []int, request func(sender int, send ghostSend)) (receives []ghostReceive) {
	for len(ghostColumns) > 0 {
		sender := layout.FindBlock(ghostColumns[0])
		first, end := layout.Range(sender)
		count, _ := slices.BinarySearch(ghostColumns, end)
		send := ghostSend{receiver: receiver, first: ghostColumns[0] - first, count: count}
		if isContiguous := ghostColumns[count-1]-ghostColumns[0] == count-1; !isContiguous {
			send.indexes = make([]uint32, count)
			for i, column := range ghostColumns[:count] {
				send.indexes[i] = uint32(column - first)
			}
		}
		request(sender, send)
		receives, ghostColumns = append(receives, ghostReceive{sender, count}), ghostColumns[count:]
	}
	return receives
}

// A ghostExchange holds one task's buffers for exchanging ghosts.
type ghostExchange struct {
	comm     *taskgraph.Communicator
	sends    []ghostSend
	receives []ghostReceive

	ghosts, packed []float64
	requests       []taskgraph.Request
}

func newGhostExchange(comm *taskgraph.Communicator, sends []ghostSend, receives []ghostReceive) ghostExchange {
	ghostCount, packedCount := 0, 0
	for _, receive := range receives {
		ghostCount += receive.count
	}
	for _, send := range sends {
		packedCount = max(packedCount, len(send.indexes))
	}
	return ghostExchange{comm, sends, receives, make([]float64, ghostCount), make([]float64, packedCount), make([]taskgraph.Request, len(receives))}
}

// start sends the elements of x that other blocks need. e.ghosts is valid after wait.
func (e *ghostExchange) start(x []float64) {
	ghosts := e.ghosts
	for i, receive := range e.receives {
		e.requests[i], ghosts = e.comm.StartRecv(receive.sender, ghostTag, ghosts[:receive.count]), ghosts[receive.count:]
	}
	for _, send := range e.sends {
		values := x[send.first:][:send.count]
		if send.indexes != nil {
			values = e.packed[:len(send.indexes)]
			for i, index := range send.indexes {
				values[i] = x[index]
			}
		}
		e.comm.Send(send.receiver, ghostTag, values)
	}
}

func (e *ghostExchange) wait() {
	for _, request := range e.requests {
		request.Wait()
	}
}
