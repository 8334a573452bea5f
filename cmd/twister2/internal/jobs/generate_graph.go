package jobs

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml/graph"
)

// A graphGenerator writes random edges with power-law degree distributions. Its exported fields are the job's result.
type graphGenerator struct {
	Vertices int `json:"vertices"`
	Edges    int `json:"edges"`

	weights bool
	path    string
}

func newGraphGenerator(flags *flag.FlagSet) *graphGenerator {
	g := new(graphGenerator)
	flags.IntVar(&g.Vertices, "vertices", 1000, "graph: draw from `N` vertices, numbered from 0")
	flags.IntVar(&g.Edges, "edges", 10_000, "graph: write `N` edges")
	flags.BoolVar(&g.weights, "weights", false, "graph: give each edge a weight from 1 to 100")
	return g
}

func (*graphGenerator) flagNames() []string { return []string{"vertices", "edges", "weights"} }

func (g *graphGenerator) check() error {
	switch {
	case g.Vertices < 1 || g.Vertices > graph.MaxVertices:
		return fmt.Errorf("--vertices is %d, but must be from 1 to %d", g.Vertices, graph.MaxVertices)
	case g.Edges < 1 || g.Edges > maxGeneratedItems:
		return fmt.Errorf("--edges is %d, but must be from 1 to %g", g.Edges, maxGeneratedItems)
	}
	return nil
}

func (g *graphGenerator) String() string {
	return fmt.Sprintf("Wrote %s edges among at most %s vertices to %s", formatCount(g.Edges), formatCount(g.Vertices), g.path)
}

func (g *graphGenerator) write(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, seed uint64) error {
	result := *g
	result.path = outputDir.Path()
	w.SetResult(&result)
	return generateParts(ctx, w, outputDir, ".txt", g.Edges, 4<<20, seed, g.appendEdge)
}

// appendEdge appends one random "source target [weight]" line.
func (g *graphGenerator) appendEdge(line []byte, rng *rand.Rand, _ int) []byte {
	// Both primes exceed graph.MaxVertices, so multiplication modulo n permutes the vertex IDs.
	// This spreads the high-degree vertices over the ID range.
	const sourcePrime, targetPrime = 4294967311, 7640891593
	n := uint64(g.Vertices)
	sampleVertex := func(exponent float64, prime, offset uint64) uint64 {
		rank := uint64(float64(n) * math.Pow(rng.Float64(), 1/(1-exponent)))
		return (rank*(prime%n) + offset) % n
	}
	line = append(strconv.AppendUint(line, sampleVertex(0.5, sourcePrime, 0), 10), ' ')
	line = strconv.AppendUint(line, sampleVertex(0.6, targetPrime, 1), 10)
	if g.weights {
		line = strconv.AppendInt(append(line, ' '), 1+rng.Int64N(100), 10)
	}
	return append(line, '\n')
}
