package dataset

import (
	"bytes"
	"context"
	"errors"

	"github.com/twister2go/twister2/dataset/internal/delimited"
)

type (
	// A Syntax splits lines with the tokenizer that tables use. Its fields are Delimiter (' ' for any sequence of spaces
	// and tabs), Quote and Escape (0 for none), and Comments, the characters that start a comment.
	// Its method SplitLine(fields []Field, line []byte) ([]Field, error) appends the fields of a line, and
	// SplitCells(line []byte) ([]string, error) returns them as strings.
	Syntax = delimited.Syntax
	// A Field is the trimmed and unescaped Text of one value, and whether it was Quoted.
	// Its method IsMissing reports whether it is unquoted and a missing value, and IsDictionary whether it is an
	// unquoted Python dictionary. FindThousandsMark returns the ambiguous separator of a number such as 1.250, or 0.
	Field = delimited.Field
	// A SampleRow is the Text of a line, its Line number from 1, and its Cells.
	// Its method Cell(column) returns "" for a column that the row lacks.
	SampleRow = delimited.Row
)

// IsMissing reports whether unquoted text is a missing value, such as NA, NULL or \N, in every text format.
func IsMissing(text string) bool { return delimited.IsMissing(text) }

// IsRowIndex reports whether a column counts at least ten rows from 0 or 1.
func IsRowIndex(rows []SampleRow, column int) bool { return delimited.IsRowIndex(rows, column) }

// DifferInDigits reports whether two words are equal apart from their digits, as protein1 and protein2 are.
func DifferInDigits(a, b string) bool { return delimited.DifferInDigits(a, b) }

// A TextSample is the first lines of a Text, from the first file that has more than comments.
// If that file has only one such line, the lines of the next file follow it.
type TextSample struct {
	Chunk
	// Complete is true if no text follows the sample.
	Complete bool
	// Compression is the codec of the file, or "".
	Compression string
}

// ReadSample returns at least 200 lines that are not comments, or 1 MiB, unless the first file ends earlier.
// By default both # and % start a comment.
func (t *Text) ReadSample(ctx context.Context, options LayoutOptions) (sample TextSample, err error) {
	const minLines, minBytes = 200, 1 << 20
	dialect, err := options.parseForText()
	if err != nil {
		return sample, err
	}
	errSampleComplete, lineCount := errors.New("the sample is complete"), 0
	for partition := 0; partition < t.Partitions() && err == nil; partition++ {
		err = t.Scan(ctx, partition, func(chunk Chunk) error {
			size := len(sample.Data)
			if lineCount >= minLines || lineCount > 2 && size > minBytes || lineCount > 1 && chunk.AtStart || size > 2*MaxLineBytes {
				return errSampleComplete
			}
			if lineCount == 0 && chunk.AtStart {
				sample.Chunk = Chunk{File: chunk.File, AtStart: true, Offset: chunk.Offset}
			}
			sample.Data = append(sample.Data, chunk.Data...)
			for line := range bytes.Lines(chunk.Data) {
				if !dialect.IsEmpty(bytes.TrimSpace(line)) {
					lineCount++
				}
			}
			return nil
		})
	}
	if sample.Complete = err == nil; !sample.Complete && !errors.Is(err, errSampleComplete) {
		return sample, err
	}
	err = sample.File.withContent(ctx, func(text content) error { sample.Compression = text.compression; return nil })
	return sample, err
}

func (o LayoutOptions) parseForText() (delimited.Options, error) {
	options, err := o.parse()
	if options.TextValues = true; !options.ExplicitComments {
		options.Comments = "#%"
	}
	return options, err
}

// A TextLayout is the syntax and header of delimited text whose rows are single lines and whose values may be words.
type TextLayout struct {
	Syntax Syntax
	// Format names the delimiter, as in "comma-separated text".
	Format string
	// Header has no Cells if there is no header. It may come from one of the Comments.
	Header SampleRow
	// Comments precede the first row, and have no Cells.
	Comments []SampleRow
	// Rows are the first rows after the header, without malformed ones and repetitions of the first.
	Rows []SampleRow
	// DataOffset is the Chunk.Offset in the sample's file after the header or the leading comments.
	DataOffset int64
	// Unconfirmed means that Rows[0] may be a header, and is data only if another row has one of its values.
	Unconfirmed bool
	// DeclaredRows, unless it is 0, means that Rows[0] is a size line such as "5 4" if exactly so many rows follow it.
	DeclaredRows int
}

// DetectLayout detects the delimiter and the header, as OpenTable does. isHeader recognises the
// column names of the caller's domain. An ambiguous first line is an error that names the deciding flag.
func (s TextSample) DetectLayout(options LayoutOptions, isHeader func(cells []string) bool) (TextLayout, error) {
	parsed, err := options.parseForText()
	if err != nil {
		return TextLayout{}, err
	}
	parsed.IsHeader = isHeader
	layout, err := delimited.DetectLayout(delimited.File{Name: s.File.Path, Data: bytes.NewReader(s.Data), Size: int64(len(s.Data))}, parsed)
	return TextLayout{
		Syntax: layout.Dialect.Syntax, Format: describeDelimiter(layout.Dialect.Delimiter),
		Header: layout.Header, Comments: layout.Comments, Rows: layout.Rows, DataOffset: s.Offset + layout.Start.Offset,
		Unconfirmed: layout.Unconfirmed, DeclaredRows: layout.DeclaredRows,
	}, err
}
