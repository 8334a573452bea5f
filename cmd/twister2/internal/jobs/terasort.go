package jobs

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

const (
	recordSize      = 100
	recordKeySize   = 10
	samplesPerPart  = 256
	recordsPerBatch = 128 // records per WriteAll call
)

type (
	recordKey   = [recordKeySize]byte
	recordValue = [recordSize - recordKeySize]byte
)

type terasortResult struct {
	Records int `json:"records"`

	output string
}

func (r terasortResult) String() string {
	if r.output == "" {
		return fmt.Sprintf("Sorted %s records. Add --output to save them.", formatCount(r.Records))
	}
	return fmt.Sprintf("Sorted %s records into %s", formatCount(r.Records), filepath.Join(r.output, "part-*"))
}

func terasortJob() twister2.Job {
	f, flags := new(shuffleFlags), flag.NewFlagSet("terasort", flag.ContinueOnError)
	f.add(flags, "records of 100 bytes")
	return twister2.Job{
		Name: "terasort", Summary: "sort 100-byte records by their first 10 bytes", Flags: flags, Check: f.check,
		Run: func(ctx context.Context, w *executor.Worker) error { return runTerasort(ctx, w, f) },
	}
}

// runTerasort range-partitions the records by sampled keys, and writes one sorted part file per range.
func runTerasort(ctx context.Context, w *executor.Worker, f *shuffleFlags) error {
	sizes, err := f.computeSizes(64<<20, 8<<20)
	if err != nil {
		return err
	}
	partCount, willSpill := sizes.partCount, sizes.inputBytes/int64(w.Workers()) > w.Memory()
	input, err := dataset.OpenRecords(f.input, recordSize, dataset.RecordsOptions{PartitionBytes: sizes.splitBytes, Uncached: willSpill})
	if err != nil {
		return err
	}
	outputDir, err := f.output.create(ctx, w)
	if err != nil {
		return err
	}
	var sample []recordKey
	if err := executor.Loading(w, func() (err error) { sample, err = sampleKeys(ctx, w, input, partCount); return err }); err != nil {
		return err
	}

	sorted, b := taskgraph.Sort[recordKey, recordValue]("records", sample), taskgraph.NewBuilder("terasort")
	b.AddSource("read", input.Partitions(), func(ctx context.Context, t *taskgraph.Task) error {
		out, keys, values := sorted.Writer(t), make([]recordKey, recordsPerBatch), make([]recordValue, recordsPerBatch)
		recordIndex, _ := input.Range(t.Index())
		return input.Scan(ctx, t.Index(), func(records []byte) error {
			for batch := range slices.Chunk(records, recordsPerBatch*recordSize) {
				n := len(batch) / recordSize
				for i := range n {
					record := (*[recordSize]byte)(batch[i*recordSize:])
					if record[recordSize-1] != '\n' && spansTextLines(record[:]) {
						return fmt.Errorf("%s: record %d is text with a line end inside it, but none at its end; each line must have %d bytes with its line end, "+
							"so look for CRLF line ends or added spaces at or before it", f.input, recordIndex+i+1, recordSize)
					}
					keys[i], values[i] = recordKey(record[:]), recordValue(record[recordKeySize:])
				}
				recordIndex += n
				out.WriteAll(keys[:n], values[:n])
			}
			return nil
		})
	}).To(sorted)
	b.AddSink("write", partCount, func(_ context.Context, t *taskgraph.Task) error {
		return writePart(w, outputDir, t, "", func(out io.Writer) (err error) {
			var buf []byte
			for keys, values := range sorted.Batches(t) {
				for i := range keys {
					buf = append(append(buf, keys[i][:]...), values[i][:]...)
				}
				if len(buf) >= 256<<10 {
					if _, err := out.Write(buf); err != nil {
						return err
					}
					buf = buf[:0]
				}
			}
			_, err = out.Write(buf)
			return err
		})
	}).From(sorted)
	w.SetResult(terasortResult{input.Count(), f.output.path})
	_, err = executor.Run(ctx, w, b)
	return err
}

// spansTextLines reports whether record is UTF-8 text that contains a newline, which indicates misaligned input.
func spansTextLines(record []byte) bool {
	return bytes.IndexByte(record, '\n') >= 0 && !slices.ContainsFunc(record, func(c byte) bool { return c < '\t' || c > '\r' && c < ' ' }) && utf8.Valid(record)
}

// sampleKeys returns about samplesPerPart*partCount keys of input. All workers get the same keys.
func sampleKeys(ctx context.Context, w *executor.Worker, input *dataset.Records, partCount int) ([]recordKey, error) {
	splitCount, err := executor.Split(ctx, w, input)
	if err != nil {
		return nil, err
	}
	// The keys are exchanged as strings because that instantiation of Make and AllGather is already compiled.
	samples, err := executor.Make(ctx, w, splitCount, func(t *taskgraph.Task) (keys []string, err error) {
		records, err := input.Sample(t.Context(), t.Index(), samplesPerPart*partCount/splitCount+1)
		for record := range slices.Chunk(records, recordSize) {
			keys = append(keys, string(record[:recordKeySize]))
		}
		return keys, err
	})
	if err != nil {
		return nil, err
	}
	gathered, err := executor.AllGather(ctx, w, samples)
	var keys []recordKey
	for _, key := range slices.Concat(gathered...) {
		keys = append(keys, recordKey([]byte(key)))
	}
	return keys, err
}
