package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/twister2go/twister2/internal/cmdline"
	"github.com/twister2go/twister2/internal/redact"
	"github.com/twister2go/twister2/internal/sys"
)

// A console writes to the user's standard output and error, and keeps a progress line at the bottom of
// a terminal. Writes are queued and run in order, so a stalled reader blocks only callers that wait.
type console struct {
	stdout, stderr io.Writer
	redactor       redact.Redactor
	terminalFD     int  // the descriptor of stderr, or -1 if it is not a terminal
	progressShown  bool // only queued writes use it
	queue          sys.SerialQueue

	mu            sync.Mutex
	nonBlocking   chan struct{} // closed while waitForWrite must not block
	stdoutErr     error         // the first write error on stdout
	errorReported bool          // takeStdoutError has returned stdoutErr
}

func newConsole(stdout, stderr io.Writer) *console {
	c := &console{stdout: stdout, stderr: stderr, terminalFD: -1, nonBlocking: make(chan struct{})}
	if file, ok := stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		c.terminalFD = int(file.Fd())
	}
	return c
}

// enqueue queues write, and returns a channel that is closed once it has run.
func (c *console) enqueue(write func()) <-chan struct{} {
	done := make(chan struct{})
	c.queue.Add(func() { write(); close(done) })
	return done
}

// flush returns a channel that is closed once all queued writes have run.
func (c *console) flush() <-chan struct{} { return c.enqueue(func() {}) }

// flushWithTimeout waits up to a second for the queued writes, and reports whether they have run.
func (c *console) flushWithTimeout() bool {
	select {
	case <-c.flush():
		return true
	case <-time.After(time.Second):
		return false
	}
}

const eraseLine = "\r\x1b[K"

// write queues text verbatim. It ignores errors on stderr, a closed pipe (EPIPE) and a closed terminal (EIO).
func (c *console) write(text string, stderr bool) <-chan struct{} {
	return c.enqueue(func() {
		if c.progressShown {
			fmt.Fprint(c.stderr, eraseLine)
			c.progressShown = false
		}
		if stderr {
			fmt.Fprint(c.stderr, text)
		} else if _, err := io.WriteString(c.stdout, text); err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.EIO) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.stdoutErr = cmp.Or(c.stdoutErr, err)
		}
	})
}

// printMessage queues a line for stderr, with secrets redacted and control characters escaped.
func (c *console) printMessage(text string) {
	c.write(cmdline.EscapeLines(c.redactor.Redact(text))+"\n", true)
}

// waitForWrite applies the reader's backpressure: it returns when write is closed or the console becomes non-blocking.
func (c *console) waitForWrite(write <-chan struct{}) {
	c.mu.Lock()
	nonBlocking := c.nonBlocking
	c.mu.Unlock()
	select {
	case <-write:
	case <-nonBlocking:
	}
}

// setNonBlocking turns waitForWrite's blocking off or on. It is off while workers stop, because
// a worker's exit is reported only after its last output has been accepted.
func (c *console) setNonBlocking(enabled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.nonBlocking:
		if !enabled {
			c.nonBlocking = make(chan struct{})
		}
	default:
		if enabled {
			close(c.nonBlocking)
		}
	}
}

// takeStdoutError describes the first write error on stdout. It returns "" if there is none, or it was returned before.
func (c *console) takeStdoutError() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stdoutErr == nil || c.errorReported {
		return ""
	}
	c.errorReported = true
	return "the job's standard output is written only to the log: " + c.stdoutErr.Error()
}

// showProgress replaces the progress line, or erases it if line is empty. It skips updates while the queue is backlogged.
func (c *console) showProgress(line string) {
	const maxBacklog = 1024
	if c.terminalFD < 0 || c.queue.Len() > maxBacklog && line != "" {
		return
	}
	c.enqueue(func() {
		if width, _, err := term.GetSize(c.terminalFD); err == nil && width > 1 {
			line = fmt.Sprintf("%.*s", width-1, line)
		}
		if c.progressShown || line != "" {
			fmt.Fprint(c.stderr, eraseLine, line)
		}
		c.progressShown = line != ""
	})
}
