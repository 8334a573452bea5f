package engine

import (
	"fmt"
	"slices"
	"strings"
)

// A taskStatus says what one task of a deadlocked vertex is doing.
type taskStatus struct {
	Index     int
	Text      string // completes "task 3 is" and "tasks 3-5 are"
	IsBlocked bool   // in a communicator
}

// notifyEndpoints wakes the tasks that have used a communicator, so that they describe their waits.
func (x *execution) notifyEndpoints() {
	for i := range x.scheduler.tasks {
		if p := x.findEndpoint(&x.scheduler.tasks[i]); p != nil && p.task.Load() != nil {
			p.task.Load().notify()
		}
	}
}

// findEndpoint returns the endpoint of a unit, or nil if no task of its vertex has communicated.
func (x *execution) findEndpoint(t *task) *endpoint {
	if t.vertex == nil || t.vertex.hasRun {
		return nil
	}
	if network := x.collectives.networks[t.vertex.id].Load(); network != nil {
		return &network.endpoints[t.vertex.localIndexes[t.index]]
	}
	return nil
}

// findFirstBlockedVertex returns the lowest ID of a vertex with a task that has described a wait, or noVertex.
func (x *execution) findFirstBlockedVertex() int {
	for i := range x.scheduler.tasks {
		t := &x.scheduler.tasks[i]
		if p := x.findEndpoint(t); p != nil && p.description.Load() != nil {
			return t.vertex.id
		}
	}
	return noVertex
}

// listTaskStatuses describes the local tasks of a vertex.
func (x *execution) listTaskStatuses(vertexID int) (statuses []taskStatus) {
	for i := range x.scheduler.tasks {
		t := &x.scheduler.tasks[i]
		if t.vertex == nil || t.vertex.id != vertexID {
			continue
		}
		status := taskStatus{Index: t.index, Text: x.scheduler.describeUnit(i)}
		if p := x.findEndpoint(t); p != nil {
			if description := p.description.Load(); description != nil {
				status.Text, status.IsBlocked = *description, true
			}
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// maxListedWaits and maxListedRanges limit the length of a diagnosis.
const (
	maxListedWaits  = 6
	maxListedRanges = 8
)

// formatDiagnosis lists the tasks of v, grouped by status.
func formatDiagnosis(v *vertex, isMismatch bool, tasks []taskStatus) string {
	slices.SortFunc(tasks, func(a, b taskStatus) int { return a.Index - b.Index })
	var texts []string
	indexes, waitCount, omittedCount := make(map[string][]int), 0, 0
	for _, task := range tasks {
		if indexes[task.Text] == nil {
			if task.IsBlocked {
				waitCount++
			}
			if task.IsBlocked && waitCount > maxListedWaits {
				omittedCount++
				continue
			}
			texts = append(texts, task.Text)
		}
		indexes[task.Text] = append(indexes[task.Text], task.Index)
	}
	for i, text := range texts {
		verb := " are "
		if len(indexes[text]) == 1 {
			verb = " is "
		}
		texts[i] = formatTasks(indexes[text]) + verb + text
	}
	if omittedCount > 0 {
		texts = append(texts, fmt.Sprintf("%d more are blocked in other calls", omittedCount))
	}
	if isMismatch {
		return fmt.Sprintf("the tasks of vertex %q call different collectives: %s; all tasks of a communicator must call the same "+
			"collectives in the same order, with the same type, length and root", v.Name, strings.Join(texts, "; "))
	}
	return fmt.Sprintf("the tasks of vertex %q are deadlocked: %s; every receive needs a send, and every collective needs all "+
		"tasks of its communicator", v.Name, strings.Join(texts, "; "))
}

// formatTasks formats ascending task indexes, as in "tasks 0-3, 7".
func formatTasks(indexes []int) string {
	if len(indexes) == 1 {
		return fmt.Sprint("task ", indexes[0])
	}
	var ranges []string
	for len(indexes) > 0 && len(ranges) < maxListedRanges {
		count := 1
		for count < len(indexes) && indexes[count] == indexes[0]+count {
			count++
		}
		text := fmt.Sprint(indexes[0])
		if count > 1 {
			text += fmt.Sprint("-", indexes[count-1])
		}
		ranges, indexes = append(ranges, text), indexes[count:]
	}
	text := "tasks " + strings.Join(ranges, ", ")
	if len(indexes) > 0 {
		text += fmt.Sprintf(" and %d others", len(indexes))
	}
	return text
}
