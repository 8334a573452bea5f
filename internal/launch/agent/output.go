package agent

import (
	"bytes"
	"cmp"
	"strings"
)

// An OutputScanner is an io.Writer that splits a worker's standard output or error into lines, and
// finds the Go runtime's report of a panic or fatal error. It is not safe for concurrent use.
type OutputScanner struct {
	// OnLines, which may be nil, receives complete lines. beforeCrash is the part of text that precedes the crash report.
	OnLines func(text, beforeCrash string)

	CrashMessage string // the first line of the crash report, if any
	LastLine     string // the last non-blank line
	partialLine  []byte
}

// Write never fails. It splits a line that exceeds 1 MiB.
func (s *OutputScanner) Write(p []byte) (int, error) {
	const maxLineLength = 1 << 20
	end := bytes.LastIndexByte(p, '\n') + 1
	if s.partialLine = append(s.partialLine, p[:end]...); end > 0 || len(s.partialLine) > maxLineLength {
		s.Flush()
	}
	s.partialLine = append(s.partialLine, p[end:]...)
	return len(p), nil
}

// Flush scans the buffered text, even if its last line is incomplete.
func (s *OutputScanner) Flush() {
	text, crashOffset := string(s.partialLine), 0
	s.partialLine = s.partialLine[:0]
	for line := range strings.Lines(text) {
		s.LastLine = cmp.Or(strings.TrimSpace(line), s.LastLine)
		switch {
		case s.CrashMessage != "":
		case strings.HasPrefix(line, "panic: "), strings.HasPrefix(line, "fatal error: "):
			s.CrashMessage = strings.TrimSuffix(line, "\n")
		default:
			crashOffset += len(line)
		}
	}
	if text != "" && s.OnLines != nil {
		s.OnLines(text, text[:crashOffset])
	}
}

// IsOutOfMemory reports whether the crash was a failed allocation.
func (s *OutputScanner) IsOutOfMemory() bool {
	return strings.HasPrefix(s.CrashMessage, "fatal error: ") &&
		(strings.Contains(s.CrashMessage, "out of memory") || strings.Contains(s.CrashMessage, "cannot allocate memory"))
}
