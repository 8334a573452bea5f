package taskgraph

import (
	"reflect"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/serde"
)

// An Edge is an edge of any kind and type. Its values must be of a type that package codec supports.
type Edge interface{ ir.Handle[ir.Edge] }

type edgeRef = ir.Ref[ir.Edge]

// An edge is the non-generic implementation of every kind of edge.
type edge struct {
	spec      *ir.Edge
	valueType *valueType
	unordered bool

	fold  *fold  // nil unless the edge reduces to one value
	keys  *keyed // nil unless the edge carries key-value pairs
	route router // nil unless PartitionBy made the edge
}

// typedEdge is the underlying type of the public edge types. It has no methods of its own: see valueType.
type typedEdge[T any] struct {
	_ [0]*T // prevents conversions between edges of different value types
	edgeRef
	edge edge
}

// newEdge declares an edge at the call site of its caller.
func newEdge[T any](kind ir.EdgeKind, name string) typedEdge[T] {
	e := declareEdge(kind, name, reflect.TypeFor[T](), newValueType[T](), ir.Caller(1))
	return typedEdge[T]{edgeRef: ir.RefTo(e.spec), edge: e}
}

func declareEdge(kind ir.EdgeKind, name string, t reflect.Type, vt *valueType, site ir.CallSite) edge {
	spec := &ir.Edge{Name: name, Kind: kind, Type: t.String(), Site: site}
	if vt.codec, spec.Err = serde.For(t); spec.Err == nil && vt.codec.IsRaw() {
		spec.RawSize = int(vt.size)
	}
	return edge{spec: spec, valueType: vt}
}
