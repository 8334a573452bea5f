package jobs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twister2go/twister2/ml/kmeans"
)

// A kmeansReport is the result of the kmeans job.
type kmeansReport struct {
	tableReport
	Iterations int         `json:"iterations"`
	Stop       kmeans.Stop `json:"stop"`
	Inertia    float64     `json:"inertia"`
	Sizes      []int       `json:"sizes"`
	Warning    string      `json:"warning,omitempty"`

	output string
}

func newKMeansReport(t *table, result *kmeans.Result, output string) kmeansReport {
	r := kmeansReport{
		tableReport: t.report(), Iterations: result.Iterations, Stop: result.Stop,
		Inertia: result.Inertia, Sizes: result.Sizes, output: output,
	}
	switch k := len(result.Sizes); {
	case result.Distinct > 0:
		r.Warning = fmt.Sprintf("too few distinct points: the input has %d and k is %d, so some clusters stay empty; lower --k", result.Distinct, k)
	case slices.Contains(result.Sizes, 0):
		r.Warning = "some clusters are empty; raise --max-iterations, or rescale values whose squares underflow to 0"
	}
	return r
}

func (r kmeansReport) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v\nStop:     %s\n", r.tableReport, formatStopReason(string(r.Stop), r.Iterations))
	fmt.Fprintf(&text, "Inertia:  %v\n", r.Inertia)
	if len(r.Sizes) > maxListedItems {
		fmt.Fprintf(&text, "Sizes:    %s clusters, of %s to %s rows\n", formatCount(len(r.Sizes)), formatCount(slices.Min(r.Sizes)), formatCount(slices.Max(r.Sizes)))
	} else {
		fmt.Fprintf(&text, "Sizes:    %s\n", strings.Trim(fmt.Sprint(r.Sizes), "[]"))
	}
	text.WriteString(r.output)
	return text.String()
}
