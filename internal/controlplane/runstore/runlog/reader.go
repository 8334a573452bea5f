package runlog

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Scan calls visit with each line of source from p on, or with all lines if source is empty. Each ends in a newline.
// At the end of the log it calls waitForMore, and continues for as long as that returns true. If segments are
// deleted before it reads them, it passes a warning instead. An error from visit ends the scan.
func (p Position) Scan(path, source string, visit func(line string) error, waitForMore func() bool) error {
	f := follower{path: path, source: source, visit: visit, position: p}
	defer func() { _ = f.file.Close() }()
	for last := false; ; last = !waitForMore() { // One last pass reads what was written during the wait.
		if err := f.scanAvailable(); err != nil {
			return err
		}
		if last {
			return f.flushPartialLine()
		}
	}
}

// Copy writes the lines that Scan finds to out. If transform is not nil, it is applied to each.
func (p Position) Copy(out io.Writer, path, source string, transform func(line string) string, waitForMore func() bool) error {
	buffer := bufio.NewWriter(out)
	err := p.Scan(path, source, func(line string) error {
		if transform != nil {
			line = transform(line)
		}
		_, err := buffer.WriteString(line)
		return err
	}, func() bool { return buffer.Flush() == nil && waitForMore() })
	return cmp.Or(err, buffer.Flush())
}

// A follower reads a log's segments in order while they are written and rotated.
type follower struct {
	path, source string
	visit        func(line string) error
	position     Position // where reading of file started
	file         *os.File
	partialLine  string // the text read since the last newline
	missedLines  bool   // the current segment was deleted before it was fully read
}

func (f *follower) scanAvailable() error {
	for {
		segments, err := listSegments(f.path) // List before reading: a segment is complete once a later one exists.
		if err == nil {
			err = f.scanSegment()
		}
		if err != nil || segments[len(segments)-1] <= f.position.segment {
			return err
		}
		for segments[0] <= f.position.segment {
			segments = segments[1:]
		}
		err = f.flushPartialLine()
		if headHasSummary := f.position.segment == 0 && f.source == ""; f.missedLines || segments[0] > f.position.segment+1 && !headHasSummary { // The head summarizes the deleted segments itself.
			err = cmp.Or(err, f.visit(string(Entry(Coordinator, "WARN", `the log is too long, so lines were dropped here; "twister2 logs" says which`))))
		}
		if err != nil {
			return err
		}
		_ = f.file.Close()
		f.position, f.file, f.missedLines = Position{segment: segments[0]}, nil, false
	}
}

// scanSegment reads the current segment up to its current end.
func (f *follower) scanSegment() (err error) {
	if f.file == nil {
		if f.file, err = os.Open(segmentPath(f.path, f.position.segment)); err == nil {
			_, err = f.file.Seek(f.position.offset, io.SeekStart)
		}
	}
	for reader := bufio.NewReader(f.file); err == nil; {
		var chunk string
		chunk, err = reader.ReadString('\n')
		if f.partialLine += chunk; err == nil {
			err = f.visitLine()
		}
	}
	if isDropped(err) {
		f.missedLines = f.position.segment > 0
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// isDropped reports whether err means that the segment was deleted. On NFS, that also breaks an open file.
func isDropped(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE)
}

func (f *follower) visitLine() (err error) {
	if source, _, _, _ := Parse(f.partialLine); f.source == "" || source == f.source {
		err = f.visit(f.partialLine)
	}
	f.partialLine = ""
	return err
}

// flushPartialLine completes a segment's last line if it has no newline.
func (f *follower) flushPartialLine() error {
	if f.partialLine == "" {
		return nil
	}
	f.partialLine += "\n"
	return f.visitLine()
}

// A Snapshot is the concatenation of a log's segments at the time it was opened. It is empty if the log does not exist.
type Snapshot struct {
	files []*os.File
	sizes []int64
	Size  int64
}

// OpenSnapshot opens the log at path.
func OpenSnapshot(path string) (*Snapshot, error) {
	s := new(Snapshot)
	segments, err := listSegments(path)
	for i := 0; err == nil && i < len(segments); i++ {
		if err = s.addSegment(segmentPath(path, segments[i])); isDropped(err) {
			err = nil
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) addSegment(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	s.files, s.sizes, s.Size = append(s.files, file), append(s.sizes, size), s.Size+size
	return err
}

// ReadAt implements io.ReaderAt.
func (s *Snapshot) ReadAt(p []byte, offset int64) (n int, err error) {
	for i, size := range s.sizes {
		if offset >= size {
			offset -= size
			continue
		}
		read, err := s.files[i].ReadAt(p[n:][:min(int64(len(p)-n), size-offset)], offset)
		if n, offset = n+read, 0; err != nil {
			return n, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Close closes the segments.
func (s *Snapshot) Close() {
	for _, file := range s.files {
		_ = file.Close() // It was only read.
	}
}
