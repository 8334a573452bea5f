package sys

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	minSlack = 21 << 20
	maxSlack = 64 << 20
)

// TuneRuntime sets GOMAXPROCS and the garbage collector's pacing for a process that only runs a job.
//
// Unless $GOGC is set, a collection starts when the heap has grown by a third plus slack bytes, which keeps
// the peak within 1.5 times the sum of live data and memory budget. slack avoids frequent collections of a small
// heap. It is implemented as a ballast of 3*slack bytes, which is never resident and is retained until release.
func TuneRuntime(threads int, slack int64) (release func()) {
	runtime.GOMAXPROCS(threads)
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(-1)
	ballast := make([]byte, 3*min(max(slack, minSlack), maxSlack))
	debug.SetGCPercent(33)
	return func() { runtime.KeepAlive(ballast) }
}
