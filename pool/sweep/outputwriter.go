package sweep

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twister2go/twister2/internal/storage/atomicfile"
	"github.com/twister2go/twister2/internal/sys"
)

const resultsName = "results.csv"

// An outputWriter writes the output directory of a running sweep. If the process is killed, every entry
// that was passed to record survives. If the host crashes, about the last second's entries are lost.
type outputWriter struct {
	dir         string
	entries     map[int]entry // by line number
	journal     *os.File
	results     *os.File
	rows        *csv.Writer     // writes to results
	streams     [2]*os.File     // indexed like streamNames
	streamSizes [2]atomic.Int64 // including space that storeChunk has reserved
	buf         []byte

	dirty       atomic.Bool // an entry was recorded since the last sync
	stopSyncing func()
}

// openOutputWriter continues a sweep whose journal has entries. It omits from results.csv those for which willRerun is true.
func openOutputWriter(dir string, entries map[int]entry, willRerun func(entry) bool) (w *outputWriter, err error) {
	w = &outputWriter{dir: dir, entries: entries}
	openFile := func(name string, flag int) *os.File {
		file, openErr := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|flag, 0o666) //nolint:gosec // The user's umask decides who reads results.
		err = cmp.Or(err, openErr)
		return file
	}
	// Rewriting the journal removes any torn last line, which would corrupt the next appended entry.
	err = installJournal(dir, w.sortedEntries())
	if err = cmp.Or(err, w.writeResults(willRerun)); err != nil {
		return nil, err
	}
	w.journal, w.results = openFile(journalName, os.O_APPEND), openFile(resultsName, os.O_APPEND)
	w.rows = csv.NewWriter(w.results)
	for i, name := range streamNames {
		var end int64
		for _, e := range entries {
			end = max(end, e.output[i].Offset+e.output[i].Size)
		}
		w.streamSizes[i].Store(end)
		if w.streams[i] = openFile(name, 0); err == nil {
			err = w.streams[i].Truncate(end) // Data past the last entry belongs to commands that will run again.
		}
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, markerName), nil, 0o666) //nolint:gosec // It is empty.
	}
	if err != nil {
		_ = w.forEachFile((*os.File).Close) // Nothing was written to them.
		return nil, err
	}
	w.stopSyncing = sys.StartPeriodic(time.Second, w.syncIfDirty)
	return w, nil
}

func (w *outputWriter) sortedEntries() []entry {
	return slices.SortedFunc(maps.Values(w.entries), func(a, b entry) int { return cmp.Compare(a.line, b.line) })
}

func (e entry) csvRow() []string {
	return []string{strconv.Itoa(e.line), strconv.Itoa(e.exit), strconv.FormatFloat(e.seconds, 'f', -1, 64), e.host}
}

func (w *outputWriter) writeResults(omit func(entry) bool) error {
	return atomicfile.WriteFile(filepath.Join(w.dir, resultsName), 0o666, func(out io.Writer) error {
		rows := csv.NewWriter(out)
		_ = rows.Write([]string{"line", "exit", "seconds", "host"}) // rows.Error reports failures.
		for _, e := range w.sortedEntries() {
			if !omit(e) {
				_ = rows.Write(e.csvRow()) // rows.Error reports failures.
			}
		}
		rows.Flush()
		return rows.Error()
	})
}

// A chunk is part of one command's output to one stream.
type chunk struct {
	Stream int
	// Total is set in the first chunk, which reserves space for the entire output. Offset is set in later chunks.
	Total, Offset int64
	Data          []byte
}

// storeChunk writes c to its stream, and returns its offset. It is safe for concurrent use.
func (w *outputWriter) storeChunk(c chunk) (int64, error) {
	if c.Total > 0 {
		c.Offset = w.streamSizes[c.Stream].Add(c.Total) - c.Total
	}
	_, err := w.streams[c.Stream].WriteAt(c.Data, c.Offset)
	return c.Offset, err
}

// record appends the entry of a finished command, whose output must already be stored.
func (w *outputWriter) record(e entry) error {
	w.buf = e.appendTo(w.buf[:0])
	if _, err := w.journal.Write(w.buf); err != nil {
		return err
	}
	w.entries[e.line] = e
	w.dirty.Store(true)
	_ = w.rows.Write(e.csvRow()) // rows.Error reports failures.
	w.rows.Flush()
	return w.rows.Error()
}

func (w *outputWriter) syncIfDirty() {
	if w.dirty.Swap(false) {
		_ = w.forEachFile((*os.File).Sync) // A file system without fsync must not fail the sweep.
	}
}

// forEachFile applies action to the streams first, so that they are synced before the journal that refers to them.
func (w *outputWriter) forEachFile(action func(*os.File) error) error {
	return errors.Join(action(w.streams[0]), action(w.streams[1]), action(w.journal), action(w.results))
}

// close closes the files, and rewrites results.csv in line order.
func (w *outputWriter) close() error {
	w.stopSyncing()
	_ = w.forEachFile((*os.File).Sync) // See syncIfDirty.
	return errors.Join(checkNotReplaced(w.journal), checkNotReplaced(w.streams[0]), checkNotReplaced(w.streams[1]), w.forEachFile((*os.File).Close), w.writeResults(func(entry) bool { return false }))
}
