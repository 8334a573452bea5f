package executor

import (
	"fmt"
	"slices"

	"github.com/twister2go/twister2/internal/partition"
)

// checkMutable returns an error if a restart would lose an in-place change to data: that is, if data is older than the
// current iteration of a running loop and is not in that loop's state.
func (s *scope) checkMutable(data *partition.Metadata) error {
	for ; s.loop != nil; s = s.parent {
		switch l := s.loop; {
		case data.CreatedStep > l.iterationStartStep:
			return nil
		case l.iteration == initIteration:
			if !slices.Contains(l.changedByInit, data) {
				l.changedByInit = append(l.changedByInit, data)
			}
		case !l.hasInState(data):
			return l.newOutsideStateError()
		}
	}
	return nil
}

// checkInitChanges returns an error if init has changed an older DataSet that it has not put in the state.
func (l *loop) checkInitChanges() error {
	for _, data := range l.changedByInit {
		if !l.hasInState(data) {
			return l.newOutsideStateError()
		}
	}
	return nil
}

// hasInState reports whether the loop's state refers to data. It scans the state only if data is not in stateSets.
func (l *loop) hasInState(data *partition.Metadata) bool {
	if !slices.Contains(l.stateSets, data) {
		l.stateSets = nil
		for _, set := range l.state.listSets() {
			l.stateSets = append(l.stateSets, set.parts.Metadata())
		}
	}
	return slices.Contains(l.stateSets, data)
}

func (l *loop) newOutsideStateError() error {
	return fmt.Errorf("%v: loop %q changes a DataSet in place that is not in its state, so a restart would lose the change; "+
		"put it in the state, or use AddCacheInput (for a grid, Scratch) if no result depends on it", l.site, l.name)
}
