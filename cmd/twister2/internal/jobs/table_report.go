package jobs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
)

// maxListedItems is the maximum length of a list in a text report.
const maxListedItems = 12

// A tableReport is the part of a job's result that describes the input table.
type tableReport struct {
	Rows    int `json:"rows"`
	Columns int `json:"columns"`
	Skipped int `json:"skipped,omitempty"`

	Input dataset.Interpretation `json:"input"`

	standardized bool
}

func (t *table) report() tableReport {
	return tableReport{Rows: t.rows, Columns: t.source.Width(), Skipped: t.skipped, Input: t.source.Interpretation(), standardized: t.standard != nil}
}

func (r tableReport) String() string {
	rows, columns := formatCount(r.Rows), formatCount(r.Columns)
	if r.Skipped > 0 {
		rows += fmt.Sprintf(", and %s bad rows skipped", formatCount(r.Skipped))
	}
	if r.standardized {
		columns += ", standardized"
	}
	input := r.Input
	input.Columns = nil // Printed on the Columns line instead.
	return fmt.Sprintf("Input:    %v\nRows:     %s\nColumns:  %s (%s)", input, rows, columns, formatList(r.Input.Columns, r.Columns))
}

// formatList joins up to maxListedItems items of a list of totalCount, of which prefix holds at least that many.
// It quotes items that contain control characters.
func formatList(prefix []string, totalCount int) string {
	items := slices.Clone(prefix[:min(totalCount, maxListedItems)])
	for i, item := range items {
		if strings.ContainsFunc(item, unicode.IsControl) {
			items[i] = strconv.Quote(item)
		}
	}
	if totalCount > maxListedItems {
		items = append(items, "...")
	}
	return strings.Join(items, ", ")
}

// formatStopReason describes why training stopped.
func formatStopReason(stop string, iterations int) string {
	if stop == "max-iterations" {
		stop = "reached --max-iterations"
	}
	return stop + " after " + english.Plural(iterations, "iteration", "")
}

// formatOutput returns the report's Output line. If dir is "", it suggests --output to save contents.
func formatOutput(dir, contents string, files ...string) string {
	if dir == "" {
		return "Output:   none; add --output DIR to save " + contents
	}
	return fmt.Sprintf("Output:   %s (%s)", dir, strings.Join(files, ", "))
}

// logWarning logs warning on worker 0, unless it is empty.
func logWarning(w *executor.Worker, warning string) {
	if w.Index() == 0 && warning != "" {
		w.Logger().Warn(warning)
	}
}

// formatCount formats n with thousands separators.
func formatCount(n int) string { return humanize.Comma(int64(n)) }
