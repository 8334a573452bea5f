package dataset

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
)

// A Chunk is a sequence of complete lines from one file of a Text.
type Chunk struct {
	// Data is not empty, and each line in it ends with "\n" or "\r\n": a lone CR is converted to "\n", and a missing
	// final newline is added. With AnySpace it consists of complete words instead, and ends with whitespace. The
	// callback may modify it, but must not retain it.
	Data []byte
	// File is the file that contains the lines.
	File File
	// AtStart is true if Data starts with the file's first line.
	AtStart bool
	// Offset is the byte offset of Data in the file's decompressed text.
	Offset int64
}

// Where returns "file:line" for the byte at Data[i], with one-based line numbers. It rereads the file up to that byte,
// so use it only for errors. It needs only File and Offset, so it remains valid after Scan's callback returns.
func (c Chunk) Where(i int) string {
	end, line := c.Offset+int64(i), 1
	err := c.File.withContent(context.Background(), func(text content) (err error) {
		buffer := make([]byte, chunkBytes+1) // the byte after a CR is needed too
		var next []byte
		for offset := int64(0); offset < end && err == nil; {
			kept := copy(buffer, next)
			var n int
			n, err = text.ReadAt(buffer[kept:], offset+int64(kept))
			read := buffer[:kept+n]
			counted := int(min(int64(min(len(read), chunkBytes)), end-offset))
			convertLoneCRs(read)
			line += bytes.Count(read[:counted], []byte("\n"))
			offset, next = offset+int64(counted), read[counted:]
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Sprintf("%s (at byte %d)", c.File.Path, end)
	}
	return fmt.Sprintf("%s:%d", c.File.Path, line)
}

// convertLoneCRs replaces each CR that is followed by a byte other than LF with LF.
func convertLoneCRs(text []byte) {
	for {
		i := bytes.IndexByte(text, '\r')
		if i < 0 || i+1 == len(text) {
			return
		}
		if text[i+1] != '\n' {
			text[i] = '\n'
		}
		text = text[i+1:]
	}
}

// A chunker splits one file's text into chunks.
type chunker struct {
	file        File
	text        content
	startOffset int64 // the offset of the first line
	anySpace    bool
	buffer      []byte
}

// boundaries returns the bytes at which a chunk may end.
func (c *chunker) boundaries() string {
	if c.anySpace {
		return asciiSpace
	}
	return "\n"
}

// findFirstBoundary returns the index of the first byte at which a chunk may end, or -1.
func (c *chunker) findFirstBoundary(text []byte) int { return bytes.IndexAny(text, c.boundaries()) }

const asciiSpace = " \t\n\v\f\r"

// scan calls visit with the lines that start at offsets in [from, to).
func (c *chunker) scan(ctx context.Context, from, to int64, visit func(Chunk) error) error {
	// The line that contains the byte before from belongs to an earlier partition.
	base, skipping := max(from-1, c.startOffset), from > c.startOffset
	buffered := 0 // buffer[:buffered] is the text at offset base
	for ended := false; !ended && base < to; {
		if err := ctx.Err(); err != nil {
			return err
		}
		searched := max(buffered-1, 0) // the buffered text has no line ending, except possibly a final CR
		text, err := c.fill(base, buffered, to)
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return err
		}
		if ended && len(text) > 0 && c.findFirstBoundary(text[len(text)-1:]) < 0 {
			text = append(text, '\n')
		}
		if !c.anySpace {
			convertLoneCRs(text[searched:])
		}
		if first := c.findFirstBoundary(text[searched:]); skipping {
			skip := max(len(text)-1, 0)
			if first >= 0 {
				skip, skipping = searched+first+1, false
			}
			text, base = text[skip:], base+int64(skip)
		} else if first < 0 && len(text) > MaxLineBytes+1 || searched+first > MaxLineBytes+1 {
			return c.errTooLong(base)
		}
		if size := c.getChunkSize(text, to-base); size > 0 && !skipping {
			if err := visit(Chunk{Data: text[:size:size], File: c.file, AtStart: base == c.startOffset, Offset: base}); err != nil {
				return err
			}
			text, base = text[size:], base+int64(size)
		}
		buffered = copy(c.buffer, text)
	}
	return nil
}

// fill appends to the buffered bytes, reading at most a little past offset to. It leaves capacity for one more byte.
func (c *chunker) fill(base int64, buffered int, to int64) ([]byte, error) {
	if buffered > len(c.buffer)/2 && len(c.buffer) < MaxLineBytes+chunkBytes {
		larger := make([]byte, min(4*len(c.buffer), MaxLineBytes+chunkBytes))
		copy(larger, c.buffer[:buffered])
		c.buffer = larger
	}
	end := len(c.buffer) - 1
	if to-base < int64(end) {
		end = min(end, max(int(to-base), 2*buffered)+4096)
	}
	n, err := c.text.ReadAt(c.buffer[buffered:end], base+int64(buffered))
	if err != nil && !errors.Is(err, io.EOF) {
		err = pathError(c.file.Path, err)
	}
	return c.buffer[:buffered+n], err
}

// getChunkSize returns the total length of the complete lines in text that start before index limit.
func (c *chunker) getChunkSize(text []byte, limit int64) int {
	if limit <= 0 {
		return 0
	}
	if limit <= int64(len(text)) {
		if i := c.findFirstBoundary(text[limit-1:]); i >= 0 {
			return int(limit) + i
		}
	}
	return bytes.LastIndexAny(text, c.boundaries()) + 1
}

func (c *chunker) errTooLong(offset int64) error {
	subject := "the line"
	if c.anySpace {
		subject = "a word"
	}
	return fmt.Errorf("%s: %s is longer than the limit of %d MiB; is this a text file?", Chunk{File: c.file, Offset: offset}.Where(0), subject, MaxLineBytes>>20)
}
