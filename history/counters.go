package history

import "strings"

// Counters maps names to sums: the built-in counters below, and user counters. An absent counter is 0.
type Counters map[string]int64

// Task counters, which are summed into those of vertices, executions, workers, attempts and runs. Record, byte and
// user counters include only task attempts that succeeded.
const (
	RecordsRead    = "records.read" // from edges
	RecordsWritten = "records.written"
	BytesRead      = "bytes.read" // as encoded
	BytesWritten   = "bytes.written"
	BytesShuffled  = "bytes.shuffled" // sent to other workers by tasks, excluding collective edges
	TasksLaunched  = "tasks.launched" // these four count task attempts
	TasksSucceeded = "tasks.succeeded"
	TasksFailed    = "tasks.failed"
	TasksKilled    = "tasks.killed"
	WallTime       = "time.wall.ns"      // from a task attempt's start to its end
	ComputingTime  = "time.computing.ns" // the part of WallTime in which it held a thread
)

// The names of the counters of WaitCounter have this prefix and suffix.
const waitPrefix, waitSuffix = "time.waiting.", ".ns"

// WaitCounter returns the name of the task counter for the time spent waiting in one operation of a communicator,
// such as "AllReduce".
func WaitCounter(operation string) string { return waitPrefix + operation + waitSuffix }

// ParseWaitCounter reverses WaitCounter. ok is false for any other counter.
func ParseWaitCounter(name string) (operation string, ok bool) {
	operation, hasPrefix := strings.CutPrefix(name, waitPrefix)
	operation, hasSuffix := strings.CutSuffix(operation, waitSuffix)
	return operation, hasPrefix && hasSuffix
}

// Counters that exist for executions and their ancestors, but not for tasks or vertices.
const (
	BytesSent    = "bytes.sent" // to other workers, in messages of every kind, with their heads
	BytesSpilled = "bytes.spilled"
	CPUTime      = "time.cpu.ns" // of the worker processes; absent from an execution shorter than 10 ms
)

// UserCounter returns the stored name of a user counter: name, with the prefix "user." if a built-in counter has that
// name.
func UserCounter(name string) string {
	switch name {
	case RecordsRead, RecordsWritten, BytesRead, BytesWritten, BytesShuffled, BytesSent, BytesSpilled,
		TasksLaunched, TasksSucceeded, TasksFailed, TasksKilled, WallTime, ComputingTime, CPUTime:
		return "user." + name
	}
	if _, isWait := ParseWaitCounter(name); isWait {
		return "user." + name
	}
	return name
}

// Count adds n to the counter name. Once c has MaxCounters entries, new user counters are summed under OtherCounters.
func (c *Counters) Count(name string, n int64) {
	if n == 0 {
		return
	}
	if *c == nil {
		*c = Counters{}
	}
	if _, known := (*c)[name]; !known && len(*c) >= MaxCounters && UserCounter(name) == name {
		name = OtherCounters
	}
	(*c)[name] += n
}

// Add adds other to c.
func (c *Counters) Add(other Counters) {
	for name, n := range other {
		c.Count(name, n)
	}
}
