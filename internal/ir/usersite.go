package ir

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
)

// libraryFunction matches the functions through which a user's code reaches the engine.
var libraryFunction = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^github\.com/twister2go/twister2/(executor|taskgraph|internal|grid|linalg)[./]`)
})

// FindUserSite returns the file and line of the innermost user code on the caller's stack. If there is none, as in a
// task that the library has defined, it returns fallback. It takes microseconds, so it is meant for errors.
func FindUserSite(fallback CallSite) string {
	var counters [64]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters[:])])
	for hasMore := true; hasMore; {
		var frame runtime.Frame
		if frame, hasMore = frames.Next(); strings.HasSuffix(frame.Function, "/internal/ir.Recover") {
			break // The frames beyond belong to whoever has started the task.
		}
		if !libraryFunction().MatchString(frame.Function) && !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
	return fallback.String()
}
