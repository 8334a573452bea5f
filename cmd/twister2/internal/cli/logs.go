package cli

import (
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/twister2go/twister2/internal/cmdline"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/controlplane/runstore/runlog"
	"github.com/twister2go/twister2/internal/launch/batch"
)

func newLogsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", Usage: "print what a run has logged, with the stacks of panics", UsageText: "twister2 logs [--worker N] [--follow] RUN",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "worker", Usage: "print only the lines of worker `N`", DefaultText: "all"},
			newBoolFlag("follow", "keep printing new lines until the run ends", "f"),
		},
		Action: withArguments(1, 1, withRun(showLogs)),
	}
}

func showLogs(c *invocation, run *runstore.Run) error {
	source := ""
	if c.IsSet("worker") {
		n := c.Get[int]("worker")
		source = runlog.Worker(n)
		if (n < 0 || n >= run.Workers && run.Workers > 0) && !hasLogged(run, source) { // An earlier attempt may have had more workers.
			return cmdline.Usagef("--worker %d: run %s has workers 0 to %d", n, run.ID, run.Workers-1)
		}
	}
	watcher, redactor := batch.Watcher{Run: run}, run.Redactor()
	redactLine := func(line string) string {
		if _, _, text, isEntry := runlog.Parse(line); isEntry {
			return line[:len(line)-len(text)] + redactor.Redact(text)
		}
		return redactor.Redact(line)
	}
	return runlog.Position{}.Copy(os.Stdout, run.LogPath(), source, redactLine, func() bool {
		if !c.Get[bool]("follow") && !c.Get[bool]("f") || !watcher.Poll() {
			return false
		}
		time.Sleep(100 * time.Millisecond)
		return true
	})
}

func hasLogged(run *runstore.Run, source string) (found bool) {
	visit := func(string) error { found = true; return nil }
	_ = runlog.Position{}.Scan(run.LogPath(), source, visit, func() bool { return false }) // An unreadable log counts as empty.
	return found
}
