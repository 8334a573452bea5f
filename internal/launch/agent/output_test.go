package agent

import (
	"strings"
	"testing"
)

func TestOutputScannerFindsTheCrashInAnyChunking(t *testing.T) {
	const before, crash = "one\nno panic: two\n", "fatal error: out of memory"
	const output = before + crash + "\n\npanic: second\nlast"
	for chunkSize := 1; chunkSize <= len(output); chunkSize++ {
		var all, visible strings.Builder
		s := OutputScanner{OnLines: func(text, beforeCrash string) {
			all.WriteString(text)
			visible.WriteString(beforeCrash)
		}}
		for start := 0; start < len(output); start += chunkSize {
			_, _ = s.Write([]byte(output[start:min(start+chunkSize, len(output))]))
		}
		if all.String() != strings.TrimSuffix(output, "last") {
			t.Errorf("chunks of %d: the complete lines are %q", chunkSize, &all)
		}
		if s.Flush(); all.String() != output || visible.String() != before || s.CrashMessage != crash || s.LastLine != "last" || !s.IsOutOfMemory() {
			t.Errorf("chunks of %d: got %q, %q before the crash, and %+v", chunkSize, &all, &visible, s)
		}
	}
}
