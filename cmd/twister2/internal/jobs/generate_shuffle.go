package jobs

import (
	"cmp"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

const (
	maxGeneratedItems = 1e12 // words, records or edges
	wordsPerLine      = 12
)

// A textGenerator writes lines of synthetic words with Zipf-distributed frequencies.
// Its exported fields are the job's result.
type textGenerator struct {
	Words      int `json:"words"`
	Vocabulary int `json:"vocabulary"`

	path string
}

func newTextGenerator(flags *flag.FlagSet) *textGenerator {
	g := new(textGenerator)
	flags.IntVar(&g.Words, "words", 100_000, "text: write `N` words")
	flags.IntVar(&g.Vocabulary, "vocabulary", 10_000, "text: use a vocabulary of `N` distinct words")
	return g
}

func (*textGenerator) flagNames() []string { return []string{"words", "vocabulary"} }

func (g *textGenerator) check() error {
	if min(g.Words, g.Vocabulary) < 1 || max(g.Words, g.Vocabulary) > maxGeneratedItems {
		return fmt.Errorf("--words and --vocabulary are %d and %d, but each must be from 1 to %g", g.Words, g.Vocabulary, maxGeneratedItems)
	}
	return nil
}

func (g *textGenerator) String() string {
	return fmt.Sprintf("Wrote %s words to %s", formatCount(g.Words), g.path)
}

func (g *textGenerator) write(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, seed uint64) error {
	result := *g
	result.path = outputDir.Path()
	w.SetResult(&result)
	logRange := math.Log(float64(g.Vocabulary + 1))
	return generateParts(ctx, w, outputDir, ".txt", g.Words, 8<<20, seed, func(buf []byte, rng *rand.Rand, remaining int) []byte {
		// A log-uniform rank follows Zipf's law. The word is the rank in bijective base 26.
		for rank := min(int(math.Exp(rng.Float64()*logRange)), g.Vocabulary); rank > 0; rank = (rank - 1) / 26 {
			buf = append(buf, "etaoinshrdlcumwfgypbvkjxqz"[(rank-1)%26])
		}
		if remaining%wordsPerLine == 1 {
			return append(buf, '\n')
		}
		return append(buf, ' ')
	})
}

// A recordsGenerator writes terasort's records: 99 random printable bytes and a newline.
type recordsGenerator struct {
	Records int `json:"records"`

	path string
}

func newRecordsGenerator(flags *flag.FlagSet) *recordsGenerator {
	g := new(recordsGenerator)
	flags.IntVar(&g.Records, "records", 10_000, "records: write `N` records of 100 bytes")
	return g
}

func (*recordsGenerator) flagNames() []string { return []string{"records"} }

func (g *recordsGenerator) check() error {
	if g.Records < 1 || g.Records > maxGeneratedItems {
		return fmt.Errorf("--records is %d, but must be from 1 to %g", g.Records, maxGeneratedItems)
	}
	return nil
}

func (g *recordsGenerator) String() string {
	return fmt.Sprintf("Wrote %s records to %s", formatCount(g.Records), g.path)
}

func (g *recordsGenerator) write(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, seed uint64) error {
	result := *g
	result.path = outputDir.Path()
	w.SetResult(&result)
	return generateParts(ctx, w, outputDir, "", g.Records, 1<<20, seed, func(buf []byte, rng *rand.Rand, _ int) []byte {
		for range (recordSize + 7) / 8 { // Eight bytes at a time, each from '0' to 'o'.
			buf = binary.LittleEndian.AppendUint64(buf, rng.Uint64()&0x3f3f3f3f3f3f3f3f+0x3030303030303030)
		}
		return append(buf[:len(buf)-5], '\n')
	})
}

// generateParts writes itemCount items to part files of at most maxPerPart items each. appendItem appends
// one item to buf; remaining is the number of items still to write to the file, including that one.
func generateParts(ctx context.Context, w *executor.Worker, outputDir *executor.OutputFolder, extension string, itemCount, maxPerPart int, seed uint64,
	appendItem func(buf []byte, rng *rand.Rand, remaining int) []byte,
) error {
	b := taskgraph.NewBuilder("generate")
	b.AddSource("write", (itemCount-1)/maxPerPart+1, func(ctx context.Context, t *taskgraph.Task) error {
		return writePart(w, outputDir, t, extension, func(out io.Writer) (err error) {
			rng := rand.New(rand.NewPCG(seed, uint64(t.Index())))
			start, end := t.Span(itemCount)
			var buf []byte
			for remaining := end - start; remaining > 0 && err == nil; remaining-- {
				if buf = appendItem(buf, rng, remaining); remaining == 1 || len(buf) >= 256<<10 {
					_, err = out.Write(buf)
					buf, err = buf[:0], cmp.Or(err, ctx.Err())
				}
			}
			return err
		})
	})
	return executor.Writing(w, func() error {
		_, err := executor.Run(ctx, w, b)
		return err
	})
}
