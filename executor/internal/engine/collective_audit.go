package engine

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/twister2go/twister2/internal/ir"
)

// An auditedValue is a collective's result that all tasks of a worker share, with the digest that it had before any
// task read it.
type auditedValue struct {
	edgeName string
	value    ir.Encodable
	digest   uint64
}

// auditValue records the digest of value if Config.Audit is set.
func (x *execution) auditValue(edge *edgeState, value ir.Encodable) {
	if !x.engine.config.Audit {
		return
	}
	audited := auditedValue{edge.Name, value, xxh3.Hash(value.AppendTo(nil))}
	x.collectives.auditMu.Lock()
	defer x.collectives.auditMu.Unlock()
	x.collectives.audited = append(x.collectives.audited, audited)
}

// checkAuditedValues fails the execution if a task has modified an audited value. All tasks must have ended.
func (x *execution) checkAuditedValues() {
	for _, audited := range x.collectives.audited {
		if xxh3.Hash(audited.value.AppendTo(nil)) != audited.digest {
			err := fmt.Errorf("a task changed a value from edge %q, which all tasks of a worker share; copy it first", audited.edgeName)
			x.fail(x.newTaskError(nil, err))
		}
	}
}
