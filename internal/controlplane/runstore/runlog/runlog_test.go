package runlog

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const testSegmentBytes = 8 << 10

func openWriter(t *testing.T, path string) *Writer {
	t.Helper()
	w := &Writer{segmentBytes: testSegmentBytes}
	if err := w.Open(path); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func printLines(w *Writer, from, to int) {
	for i := from; i < to; i++ {
		w.Add(Worker(0), "STDOUT", fmt.Sprint("row ", i))
	}
}

func readLog(t *testing.T, from Position, path, source string, waitForMore func() bool) string {
	t.Helper()
	var text strings.Builder
	if err := from.Copy(&text, path, source, nil, waitForMore); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func noFollow() bool { return false }

func sumMatches(pattern, text string) (sum int) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1])
		sum += n
	}
	return sum
}

func TestRotationKeepsHeadTailAndErrors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	for i := range 10 { // Each iteration simulates a resume.
		w := openWriter(t, path)
		printLines(w, i*200, i*200+100)
		w.Add(Worker(1), "ERROR", "task failed\nat main.go:3")
		w.Add(Coordinator, "INFO", "another attempt")
		printLines(w, i*200+100, i*200+200)
	}
	text := readLog(t, Position{}, path, "", noFollow)
	for substring, expected := range map[string]int{"row 0\n": 1, "row 1000\n": 0, "row 1800\n": 1, "row 1999\n": 1, "task failed\n": 10, "main.go:3\n": 10, "another attempt\n": 10} {
		if got := strings.Count(text, substring); got != expected {
			t.Errorf("%q occurs %d times, expected %d", substring, got, expected)
		}
	}
	if kept, dropped := strings.Count(text, " row "), sumMatches(`so (\d+) lines from \S+ to \S+ were dropped`, text); kept+dropped != 2000 || len(text) > 7*testSegmentBytes {
		t.Errorf("%d lines in %d bytes are kept, and %d are reported as dropped", kept, len(text), dropped)
	}
	if workerLog := readLog(t, Position{}, path, Worker(0), noFollow); strings.Count(workerLog, "dropped here") != 1 || strings.Contains(workerLog, "task failed") {
		t.Errorf("one worker's log is\n%s", workerLog)
	}

	snapshot, err := OpenSnapshot(path)
	if err != nil {
		t.Fatal(err)
	}
	defer snapshot.Close()
	for _, offset := range []int64{0, 1, 2 * testSegmentBytes, snapshot.Size} {
		if rest, err := io.ReadAll(io.NewSectionReader(snapshot, offset, 1<<20)); err != nil || string(rest) != text[offset:] {
			t.Errorf("from %d, the snapshot differs: %v", offset, err)
		}
	}
}

func TestRetainedErrorsAreBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	w := openWriter(t, path)
	for range 3000 {
		w.Add(Worker(0), "ERROR", "task failed")
	}
	text := readLog(t, Position{}, path, "", noFollow)
	if kept, dropped := strings.Count(text, "task failed"), sumMatches(`(\d+) of them were errors`, text); kept+dropped != 3000 || dropped == 0 {
		t.Errorf("%d errors are kept, and %d are reported as dropped", kept, dropped)
	}
}

func TestFollowerWarnsAboutDroppedLines(t *testing.T) {
	for _, initialLines := range []int{0, 1000} {
		for burst, missing := range map[int]bool{1: false, 150: false, 2000: true} {
			path := filepath.Join(t.TempDir(), "log")
			w := openWriter(t, path)
			printLines(w, -initialLines, 0)
			written := 0
			text := readLog(t, End(path), path, "", func() bool {
				printLines(w, written, written+burst)
				written += burst
				return written < 2000
			})
			rows := regexp.MustCompile(`row (-?\d+)\n`).FindAllStringSubmatch(text, -1)
			for i := 0; i < len(rows) && !missing; i++ {
				if rows[i][1] != strconv.Itoa(i) {
					t.Fatalf("bursts of %d: row %s is at index %d", burst, rows[i][1], i)
				}
			}
			if (len(rows) < written) != missing || strings.Contains(text, "dropped") != missing {
				t.Errorf("bursts of %d: %d of %d rows were read, in\n%s", burst, len(rows), written, text)
			}
		}
	}
}

func TestStoredLogsOpen(t *testing.T) {
	for name, expected := range map[string]string{"whole": "first last ", "parts": "first broken dropped recent last "} {
		var got string
		for line := range strings.Lines(readLog(t, Position{}, filepath.Join("testdata", name, "log"), "", noFollow)) {
			if _, _, text, ok := Parse(line); ok {
				got += strings.TrimSpace(text) + " "
			}
		}
		if got != expected {
			t.Errorf("%s: got %q, expected %q", name, got, expected)
		}
	}
}

func TestMissingLogAndUnterminatedLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if text := readLog(t, Position{}, path, "", noFollow); text != "" {
		t.Errorf("got %q", text)
	}
	text := readLog(t, Position{}, path, "", func() bool { return os.WriteFile(path, []byte("from the scheduler"), 0o600) != nil })
	if text != "from the scheduler\n" {
		t.Errorf("got %q", text)
	}
}
