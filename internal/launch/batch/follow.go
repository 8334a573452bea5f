package batch

import (
	"fmt"
	"io"
	"strings"

	"github.com/twister2go/twister2/internal/cmdline"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/controlplane/runstore/runlog"
)

// Follow prints what the coordinator of a queued run would print on a terminal, and why the job is pending, until the
// run stops or waitForNextPoll returns false. logStart is the end of the run's log at the time of submission.
func Follow(run *runstore.Run, logStart runlog.Position, stdout, stderr io.Writer, waitForNextPoll func() bool) (*runstore.Run, error) {
	watcher, waiting := Watcher{Run: run}, ""
	visit := func(line string) error { printLogLine(stdout, stderr, line); return nil }
	err := logStart.Scan(run.LogPath(), "", visit, func() bool {
		if !waitForNextPoll() || !watcher.Poll() {
			return false
		}
		if current := watcher.Run.WaitReason; current != waiting && current != "" {
			fmt.Fprintln(stderr, cmdline.EscapeLines(current))
		}
		waiting = watcher.Run.WaitReason
		return true
	})
	return watcher.Run, err
}

// printLogLine prints a line of a run's log if it is meant for the terminal.
func printLogLine(stdout, stderr io.Writer, line string) {
	source, kind, text, ok := runlog.Parse(line)
	switch {
	case !ok: // The scheduler wrote this line.
		fmt.Fprint(stderr, line)
	case kind == runlog.Stdout:
		fmt.Fprint(stdout, text)
	case kind == runlog.Stderr, kind == "INFO" && (source == runlog.Worker(0) || source == runlog.Master):
		fmt.Fprint(stderr, text)
	case kind == "WARN" && source == runlog.Coordinator:
		fmt.Fprint(stderr, "warning: ", text)
	case kind == "WARN":
		fmt.Fprintf(stderr, "warning: %s: %s", strings.Replace(source, "-", " ", 1), text)
	}
}
