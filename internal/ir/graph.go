// Package ir is the intermediate representation of task graphs, with the user's value types erased. Package taskgraph
// builds it, and the executor and its engine run it.
package ir

import (
	"fmt"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/twister2go/twister2/internal/partition"
	"github.com/twister2go/twister2/placement"
)

// A Ref is an opaque pointer. A public type defined as a Ref exposes no field or method, but packages of this module
// can retrieve the pointer with Deref or PortOf.
type Ref[T any] struct{ target *T }

// RefTo returns a Ref to target.
func RefTo[T any](target *T) Ref[T] { return Ref[T]{target} }

func (r Ref[T]) deref() *T { return r.target }

// A Handle is a Ref, or a type that embeds one.
type Handle[T any] interface{ deref() *T }

// Deref returns the target of h, or nil for a zero handle.
func Deref[T any](h Handle[T]) *T { return h.deref() }

// PortOf is Deref for a type that is defined as a Ref to a Port.
func PortOf[H ~struct{ target *Port }](h H) *Port { return Ref[Port](h).target }

// A CallSite is a program counter in user code. It formats as file:line.
type CallSite uintptr

// Caller returns the site from which its caller was called, or that of the frame skip levels further up the stack.
func Caller(skip int) CallSite {
	var pc [1]uintptr
	runtime.Callers(skip+3, pc[:])
	return CallSite(pc[0])
}

// siteNames caches the results of CallSite.String, because symbol lookup is slow.
var siteNames sync.Map // CallSite to string

func (s CallSite) String() string {
	name, ok := siteNames.Load(s)
	if !ok {
		frame, _ := runtime.CallersFrames([]uintptr{uintptr(s)}).Next()
		name = fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		siteNames.Store(s, name)
	}
	return name.(string)
}

// A Graph is a validated task graph. It is immutable; see Clone.
type Graph struct {
	Name       string
	Vertices   []*Vertex // in topological order
	Edges      []*BoundEdge
	Receptors  []*Port
	Collectors []*Port
	Sources    []*DataSource
	Sinks      []*DataSink
	Streaming  *Streaming // nil for a batch graph
	Hash       uint64     // of the properties that must be equal on all workers
	// Placements holds each worker's cached placement of the graph, so that the cache does not keep the graph and the
	// data in its closures alive.
	Placements *sync.Map
}

// A Role specifies whether a vertex writes edges (Source), reads them (Sink) or both (Compute).
type Role string

// The roles.
const (
	Source  Role = "source"
	Compute Role = "compute"
	Sink    Role = "sink"
)

// A Vertex is a function that runs as Parallelism tasks.
type Vertex struct {
	Name        string
	Role        Role
	Site        CallSite
	Parallelism int // Auto until it is decided
	MaxAttempts int
	Run         any // a taskruntime.Func, which this package cannot name without an import cycle
	In, Out     []*Edge
	Receptors   []*Port
	Collectors  []*Port
	Sources     []*DataSource
	Sinks       []*DataSink

	Resources   placement.Resources
	Group       string              // the worker group that may run it
	Hints       [][]string          // the preferred hosts of each task; may be nil
	Scheduler   placement.Scheduler // nil for the default
	Manager     placement.Manager
	Environment *TaskEnvironment // nil for none

	// Partitions is the number of receivers that its writers address, or Auto. Without a Manager it equals
	// Parallelism.
	Partitions int
	// Starts is the first partition of each task, or nil if task i reads partition i.
	Starts []int
	// Stage is the number of managers that must decide in sequence before the vertex can run. The engine executes
	// each stage as a separate step.
	Stage int
}

// An EdgeKind is the routing rule of an edge.
type EdgeKind string

// The kinds of edge.
const (
	Direct    EdgeKind = "direct"
	Partition EdgeKind = "partition"
	Gather    EdgeKind = "gather"
	Broadcast EdgeKind = "broadcast"
	AllGather EdgeKind = "allgather"
	Reduce    EdgeKind = "reduce"
	AllReduce EdgeKind = "allreduce"

	Neighbours     EdgeKind = "neighbours"
	KeyedPartition EdgeKind = "keyed partition"
	KeyedReduce    EdgeKind = "keyed reduce"
	KeyedGather    EdgeKind = "keyed gather"
	Sort           EdgeKind = "sort"
)

// IsShared reports whether all readers on a worker share one copy of the edge's values.
func (k EdgeKind) IsShared() bool { return k == Broadcast || k == AllGather }

// An Edge is a declared edge. Several graphs may use one.
type Edge struct {
	Name    string
	Kind    EdgeKind
	Type    string
	Site    CallSite
	Err     error   // if set, the edge is invalid
	RawSize int     // the size of a value whose memory is its encoding; otherwise 0
	Reducer Reducer // set for the kinds that reduce to one value
	// Peers, if set, returns the only receivers that a task can reach. All vertices on the edge must then have equal
	// parallelism.
	Peers func(task, taskCount int) []int
}

// ErrWriteAfterRead returns the error of a task that writes e after it has started to read e.
func ErrWriteAfterRead(e *Edge) error {
	return fmt.Errorf("%v is written after the task has begun to read it; write first", e)
}

func (e *Edge) String() string { return fmt.Sprintf("edge %q", e.Name) }

// A BoundEdge is an Edge with its writers and readers in one graph. Sender indexes count through the tasks of all
// writers, in the order in which the writers were added.
type BoundEdge struct {
	*Edge
	Writers, Readers []*Vertex
	PeerIndexes      [][]int // the sorted result of Peers for each task; nil without Peers
}

// SenderCount returns the number of tasks that write the edge, excluding vertices whose parallelism is Auto.
func (e *BoundEdge) SenderCount() (n int) {
	for _, v := range e.Writers {
		n += max(0, v.Parallelism)
	}
	return n
}

// A Port is a Receptor or a Collector.
type Port struct {
	Name      string
	Type      string
	Site      CallSite
	Err       error                // if set, the port is invalid
	Mutable   bool                 // tasks may modify a Receptor's partitions in place
	NewOutput func() partition.Set // creates a Collector's output; nil for a Receptor
}

func (p *Port) String() string {
	if p.NewOutput != nil {
		return fmt.Sprintf("Collector %q", p.Name)
	}
	return fmt.Sprintf("Receptor %q", p.Name)
}
