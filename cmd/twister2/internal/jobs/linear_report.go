package jobs

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/twister2go/twister2/ml/linear"
)

// A linearReport is the result of the logreg and svm jobs.
type linearReport struct {
	tableReport
	Classes    []string    `json:"classes"`
	Iterations int         `json:"iterations"`
	Stop       linear.Stop `json:"stop"`
	Objective  float64     `json:"objective"`
	Accuracy   float64     `json:"accuracy"`
	Warning    string      `json:"warning,omitempty"`

	output string
}

func newLinearReport(t *table, result *linear.Result, options linear.Options, output string) linearReport {
	r := linearReport{
		tableReport: t.report(), Classes: result.Classes, Iterations: result.Iterations, Stop: result.Stop,
		Objective: result.Objective, Accuracy: result.Accuracy, output: output,
	}
	remedy := "lower --c"
	if t.standard == nil {
		remedy = "add --standardize or lower --c"
	}
	switch {
	case r.Stop == linear.Stalled:
		r.Warning = "the model may not be optimal: rounding error stalled the solver, which happens with large, nearly collinear columns; " + remedy
	case r.Stop == linear.MaxIterations && !options.NoEarlyStop:
		r.Warning = "the optimum was not reached; raise --max-iterations, or " + remedy
	default:
		r.Warning = checkSimilarLabels(r.Classes)
	}
	return r
}

// checkSimilarLabels returns a warning if two classes differ only by case, Unicode normalization, surrounding
// white space or trailing periods, and "" otherwise. Single-character labels are exempt.
func checkSimilarLabels(classes []string) string {
	seen := map[string]string{}
	for _, class := range classes {
		normalized := strings.TrimRight(strings.ToLower(norm.NFKC.String(strings.TrimSpace(class))), ".\x00")
		if other, found := seen[normalized]; found && utf8.RuneCountInString(normalized) > 1 {
			return fmt.Sprintf("the labels %q and %q count as two classes; if they are the same class, use one spelling", other, class)
		}
		seen[normalized] = class
	}
	return ""
}

func (r linearReport) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v\nClasses:  %s (%s)\n", r.tableReport, formatCount(len(r.Classes)), formatList(r.Classes, len(r.Classes)))
	fmt.Fprintf(&text, "Stop:     %s, objective %v\n", formatStopReason(string(r.Stop), r.Iterations), r.Objective)
	fmt.Fprintf(&text, "Accuracy: %.2f%% (%s training rows correct)\n", 100*r.Accuracy, formatCount(int(math.Round(r.Accuracy*float64(r.Rows)))))
	text.WriteString(formatOutput(r.output, "the model", modelFile, curveFile))
	return text.String()
}
