package taskruntime

import (
	"fmt"
	"unsafe"

	"github.com/twister2go/twister2/internal/ir"
)

// A Member is one task's membership in a group of tasks that communicate. Its methods take ranks in that group, which
// the caller has validated. Only the task itself may call them.
type Member interface {
	Rank() int
	Size() int
	// TaskIndex returns the index in the vertex of the task that has the given rank.
	TaskIndex(rank int) int
	// Handle returns storage for the typed interface to this member. It may outlast the execution.
	Handle() *any

	// Send copies m to a local receiver or to a link, and does not wait for the receive. Flush transmits what is queued
	// on links.
	Send(to, tag int, m Message)
	Flush()
	// IsLocal reports whether a rank runs on this worker.
	IsLocal(rank int) bool
	// Post requests the next message from a rank with a tag. If the message arrives later and fits in destination, it
	// is written there.
	Post(from, tag int, destination []byte) Receive
	// Wait blocks until the message of r has arrived, and releases r. call describes the wait, for errors and history.
	Wait(r Receive, call Signature) Message
	// Recycle lets the engine reuse the Body of a message that is not in place.
	Recycle(body []byte)

	// Synchronize blocks until all members have called it with the same Signature, and c has its result.
	Synchronize(c *Collective)
	// GatherInline is a faster Synchronize that returns a copy of each rank's value, valid until the next call. It
	// returns nil without synchronizing if value or the group is too large; equal calls get the same answer.
	GatherInline(s Signature, value []byte) []InlineValue
	// Split is a collective that groups the members by color, ordered by key and then by rank. It returns nil for a
	// negative color.
	Split(color, key int) Member
	// ParallelFor calls body for each index below count, on the task's thread and on idle threads.
	ParallelFor(count int, body func(index int))
}

// A Message holds Count encoded values.
type Message struct {
	Count     int
	TypeID    uint64
	Body      []byte
	IsInPlace bool // Body is a prefix of the receive's destination
}

// MaxInlineBytes is the size of an InlineValue.
const MaxInlineBytes = 48

// An InlineValue is aligned memory for a short value without pointers.
type InlineValue [MaxInlineBytes / 8]uint64

// Bytes returns the memory of v.
func (v *InlineValue) Bytes() []byte { return (*[MaxInlineBytes]byte)(unsafe.Pointer(v))[:] }

// A Receive is an opaque handle of a posted receive.
type Receive any

// An Operation is a method of a communicator that can block.
type Operation uint8

// The operations.
const (
	NoOperation Operation = iota
	Recv
	Barrier
	Split
	AllReduce
	AllReduceVector
	Reduce
	ReduceVector
	Broadcast
	BroadcastVector
	Gather
	GatherVector
	AllGather
	AllGatherVector
	Scatter
	ScatterVector
	AllToAll
	Scan
	ExclusiveScan
	OperationCount
)

var operationNames = [OperationCount]string{
	"", "Recv", "Barrier", "Split", "AllReduce", "AllReduceVector", "Reduce", "ReduceVector", "Broadcast", "BroadcastVector",
	"Gather", "GatherVector", "AllGather", "AllGatherVector", "Scatter", "ScatterVector", "AllToAll", "Scan", "ExclusiveScan",
}

func (o Operation) String() string { return operationNames[o] }

// A TypeInfo identifies the type of the values in a message. ID is equal on all workers.
type TypeInfo struct {
	Name string
	ID   uint64
}

// Unset is the Root or Length of a Signature whose operation has none.
const Unset = -1

// A Signature holds the arguments of a collective that must be equal in all members.
type Signature struct {
	Operation    Operation
	Type         *TypeInfo // nil if the operation takes no values
	Root, Length int
}

// TypeID returns the ID of s.Type, or 0.
func (s Signature) TypeID() uint64 {
	if s.Type == nil {
		return 0
	}
	return s.Type.ID
}

func (s Signature) String() string {
	text := s.Operation.String()
	if s.Type != nil {
		text += "[" + s.Type.Name + "]"
	}
	if s.Length != Unset {
		text += fmt.Sprintf(" of length %d", s.Length)
	}
	if s.Root != Unset {
		text += fmt.Sprintf(" with root %d", s.Root)
	}
	return text
}

// A Collective is one member's call of a collective operation. It contributes either to a reduction, if Reducer is
// set, or to a list of batches.
type Collective struct {
	Signature
	Reducer ir.Reducer
	// With an ir.VectorReducer, the engine overwrites Value with the result, unless it is an *ir.BorrowedVector.
	Value ir.Value
	// Batch is contributed if HasBatch is set. The engine sets its Sender to the member's rank.
	Batch    ir.Batch
	HasBatch bool
	// RawSize, unless 0, is the size of the batches' values, whose memory is their encoding. The engine may then call
	// Reserve on one local member, receive all count values into the result, and pass that on as a single batch.
	RawSize int
	Reserve func(call *Collective, count int) []byte

	// Distribute, unless nil, passes the result to the members on one worker. It is called once per worker, by one
	// member while the others are blocked.
	Distribute func(leader Member, result *CollectiveResult)
	// Owner is the caller's state, for Distribute.
	Owner any
	// IsCopied indicates that Distribute retains no reference to the memory of the result.
	IsCopied bool
}

// A CollectiveResult is the outcome of a collective on one worker.
type CollectiveResult struct {
	Calls    []*Collective // of the local members, by ascending rank
	Reduced  ir.Value      // unset for vectors
	Gathered []ir.Batch    // by ascending rank
}
