package dataset

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/twister2go/twister2/dataset/internal/delimited"
)

// textFormat reads delimited text.
type textFormat struct {
	lineFormat
	layout  delimited.Layout
	options delimited.Options
	columns *selection
	numeric []bool
	slots   []int
	// mayEndInTotals is false where "total" is an ordinary value of a text column.
	mayEndInTotals bool
	// assumesDecimalComma means that the sampled rows had no decimal separator.
	assumesDecimalComma bool
	firstLabels         []delimited.Row // the sampled rows of a label file
}

func openDelimited(text delimited.File, options TableOptions, sizes surveySizes) (format, *selection, error) {
	f := &textFormat{lineFormat: newLineFormat(sizes)}
	var err error
	if f.options, err = options.validate(); err != nil {
		return nil, nil, err
	}
	f.layout, err = delimited.DetectLayout(text, f.options)
	if options.labelsOnly && f.layout.Dialect.Delimiter == delimited.Space { // labels may be several words
		f.options.Delimiter = ','
		f.layout, err = delimited.DetectLayout(text, f.options)
	}
	if err != nil || len(f.layout.Rows) == 0 {
		return nil, nil, err
	}
	if f.columns, err = selectColumns(f.layout.Names, f.layout.Width, options, nil); err != nil {
		return nil, nil, pathError(text.Name, err)
	}
	if err := f.columns.checkFeatures(text.Name, f.layout.Rows); err != nil {
		return nil, nil, err
	}
	f.columns.formatName = describeDelimiter(f.layout.Dialect.Delimiter)
	f.numeric = f.columns.getFeatureMask()
	if f.assumesDecimalComma, err = f.layout.DetectNotation(f.numeric); err != nil {
		return nil, nil, err
	}
	f.mayEndInTotals = !slices.ContainsFunc(f.layout.Rows[:len(f.layout.Rows)-1], func(row delimited.Row) bool { return isTotalsRow(row.Cells) })
	if options.labelsOnly {
		f.firstLabels = f.layout.Rows
	}
	f.layout.Rows, f.layout.Comments = slices.Clone(f.layout.Rows[:1]), nil
	f.slots = f.columns.getFeatureSlots(f.layout.Width, delimited.Ignore)
	if f.columns.id >= 0 {
		f.slots[f.columns.id] = delimited.ID
	}
	if f.columns.label >= 0 {
		f.slots[f.columns.label] = delimited.Label
	}
	return f, f.columns, nil
}

func (f *textFormat) open(ctx context.Context, file File, data *os.File) (tableFile, error) {
	text, err := openMatchingContent(ctx, file, data, plainText, f.layout.File)
	if err != nil {
		return nil, err
	}
	t := &textFile{f, f.newLineFile(file, text, f.layout.Dialect, f.layout.Start)}
	t.lines.dialect.BareRows = true
	if file.Path != f.layout.File {
		t.lines.start, err = f.layout.FindDataStart(text.toTextFile(file), f.options, f.numeric)
	}
	return t, err
}

func (f *textFormat) join(file File, surveys [][]byte) (seekTable, error) {
	summaries, err := decodeSurveys[delimited.Summary](file, surveys)
	if err != nil {
		return seekTable{}, err
	}
	result, err := delimited.JoinSummaries(file.Path, summaries)
	if err == nil && file.Path == f.layout.File {
		err = f.layout.CheckRowCount(result.UsedRows)
	}
	return result, err
}

// describeDelimiter returns the name of a text format for an Interpretation.
func describeDelimiter(delimiter byte) string {
	names := map[byte]string{',': "comma", '\t': "tab", ';': "semicolon", delimited.Space: "whitespace"}
	return cmp.Or(names[delimiter], fmt.Sprintf("%q", delimiter)) + "-separated text"
}

type textFile struct {
	*textFormat
	lines *lineFile
}

func (t *textFile) survey(ctx context.Context, data *os.File, piece int) ([]byte, error) {
	summary, err := t.lines.surveyPiece(ctx, data, piece, nil)
	if err != nil {
		return nil, err
	}
	return encodeSurvey(summary)
}

func (t *textFile) read(ctx context.Context, data *os.File, rows rowRange, builder *blockBuilder) error {
	dialect, skip := t.layout.Dialect, t.columns.options.SkipBadRows
	return t.lines.scan(ctx, data, rows, func(row []byte, n, line int) error {
		status, column := dialect.Parse(row, t.slots, builder.getNextRows(1), &builder.texts)
		labelled := t.columns.label < 0 || t.addLabel(row, builder)
		totals := n == rows.usedRows-1 && t.mayEndInTotals && isTotalsRow(dialect.Cells(row))
		good := status == delimited.Valid && labelled && !totals
		switch {
		case builder.texts.Multiline && status != delimited.MisplacedQuote && t.columns.options.Quote == "" && dialect.JoinsRows(row, t.slots):
			return t.lines.errorf(line, `quotes join several lines that are also valid rows; if quotes are ordinary characters, pass --quote none; otherwise pass --quote '"'`)
		case good && t.assumesDecimalComma:
			if err := dialect.CheckThousands(row, t.numeric); err != nil {
				return t.lines.errorf(line, "%w", err)
			}
		case good, skip && status < delimited.EscapedQuote, dialect.IsEmpty(row):
		case status != delimited.Valid:
			return t.lines.errorf(line, "%s", t.explainRow(dialect.Cells(row), n, status, column))
		case totals:
			return t.lines.errorf(line, "the last row is labelled as a total, not as data; delete it, or drop it with --skip-bad-rows")
		default:
			return t.lines.errorf(line, "%w", t.columns.errNoLabel(string(builder.texts.Label)))
		}
		builder.endRow(good)
		return nil
	})
}

func (t *textFile) addLabel(row []byte, builder *blockBuilder) bool {
	if string(builder.texts.Label) == notAvailable && t.layout.Dialect.IsQuotedAsString(row, t.columns.label) {
		return builder.labels.addString(builder.texts.Label)
	}
	return builder.labels.addText(builder.texts.Label, t.layout.Dialect.Decimal)
}

// explainRow returns the cause and the remedy for the file's bad row n.
func (t *textFile) explainRow(cells []string, n int, status delimited.RowStatus, column int) string {
	switch {
	case status == delimited.MisplacedQuote:
		return `a quote opens in this row and closes in the middle of a cell on a later line; ` + delimited.QuoteAdvice
	case status == delimited.EscapedQuote:
		return `the row has a backslash before a quote; ` + delimited.QuoteAdvice
	case status == delimited.Ragged, column >= len(cells):
		return fmt.Sprintf("the row %s has %s, but the table has %s (drop such rows with --skip-bad-rows)",
			delimited.QuoteCell(formatList(cells, func(cell string) string { return cell }, string(t.layout.Dialect.Delimiter))),
			delimited.FormatCount(len(cells), "cell"), delimited.FormatCount(t.layout.Width, "column"))
	}
	reason, advice := t.layout.Dialect.Explain(cells[column])
	has := func(kind delimited.Kind) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return delimited.Classify(cell) == kind })
	}
	switch {
	case advice != "":
	case t.columns.hasHeader && cells[column] == t.columns.names[column]:
		advice = "the header is repeated here; delete it, or drop it with --skip-bad-rows"
	case n == 0 && t.columns.hasHeader && !has(delimited.Number) && (has(delimited.Word) || cells[column] == "-"):
		advice = "if this row holds units, delete it or use --skip-bad-rows; if it is the header, skip the lines above it with --skip-lines"
	default:
		advice = t.columns.formatDropAdvice(column)
	}
	return fmt.Sprintf("%s: %s (%s)", t.columns.describe(column), reason, advice)
}
