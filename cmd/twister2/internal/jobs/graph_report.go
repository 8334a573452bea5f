package jobs

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/ml/graph"
)

// A graphReport is the part of a graph job's result that describes the input graph.
type graphReport struct {
	graph.Summary
	Input  dataset.Interpretation `json:"input"`
	output string
}

// format returns the text report: the input summary, then jobLines, then the output location.
// valueName is the name of the per-vertex value, such as "rank".
func (r graphReport) format(jobLines, valueName string) string {
	output := fmt.Sprintf("%s (part-*.csv)", r.output)
	if r.output == "" {
		output = "none; add --output DIR to save each vertex's " + valueName
	}
	return fmt.Sprintf("Input:       %s\nVertices:    %s\nEdges:       %s\n%s\nOutput:      %s", r.Input, formatCount(r.Vertices), formatCount(r.Edges), jobLines, output)
}

type pagerankReport struct {
	graphReport
	Stop graph.Stop     `json:"stop"`
	Top  []graph.Ranked `json:"top"`
}

func (r pagerankReport) String() string {
	var text strings.Builder
	stop := "converged after"
	if r.Stop != graph.Converged {
		stop = "reached --max-iterations after"
	}
	fmt.Fprintf(&text, "Weights:     not used\nStop:        %s %s", stop, english.Plural(r.Iterations, "iteration", ""))
	heading := "Top:"
	for _, top := range r.Top {
		id := top.Vertex
		if quoted := strconv.QuoteToGraphic(id); quoted[1:len(quoted)-1] != id {
			id = quoted // Escapes control characters, which a terminal would interpret.
		}
		fmt.Fprintf(&text, "\n%-12s %-23v %s", heading, top.Rank, id)
		heading = ""
	}
	return r.format(text.String(), "rank")
}

type ssspReport struct {
	graphReport
	Reached  int  `json:"reached"`
	Weighted bool `json:"weighted"`
}

func (r ssspReport) String() string {
	weights := "none, so each edge counts as 1"
	if r.Weighted {
		weights = "used"
	}
	return r.format("Weights:     "+weights+"\nReached:     "+formatCount(r.Reached), "distance")
}

type componentsReport struct {
	graphReport
	Components int `json:"components"`
}

func (r componentsReport) String() string {
	return r.format("Components:  "+formatCount(r.Components), "component")
}
