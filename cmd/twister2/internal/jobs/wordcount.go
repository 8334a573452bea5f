package jobs

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

const topWordCount = 10

type wordcountResult struct {
	Words    int         `json:"words"`
	Distinct int         `json:"distinct"`
	Top      []wordCount `json:"top"`
}

type wordCount struct {
	Word  string `json:"word"`
	Count int    `json:"count"`
}

// updateTop inserts word into r.Top if it is among the topWordCount most frequent. Ties are ordered by word.
func (r *wordcountResult) updateTop(word wordCount) {
	if len(r.Top) == topWordCount && word.Count < r.Top[topWordCount-1].Count {
		return
	}
	i, _ := slices.BinarySearchFunc(r.Top, word, func(a, b wordCount) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Word, b.Word)) })
	r.Top = slices.Insert(r.Top, i, word)[:min(len(r.Top)+1, topWordCount)]
}

func mergeWordcounts(a, b wordcountResult) wordcountResult {
	a.Words, a.Distinct = a.Words+b.Words, a.Distinct+b.Distinct
	for _, word := range b.Top {
		a.updateTop(word)
	}
	return a
}

func (r wordcountResult) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s words, %s distinct. Most frequent:", formatCount(r.Words), formatCount(r.Distinct))
	for _, word := range r.Top {
		fmt.Fprintf(&text, "\n%14s  %.60q", formatCount(word.Count), word.Word)
	}
	return text.String()
}

func wordcountJob() twister2.Job {
	f, flags := new(shuffleFlags), flag.NewFlagSet("wordcount", flag.ContinueOnError)
	f.add(flags, "the text")
	return twister2.Job{
		Name: "wordcount", Summary: "count the occurrences of each word in text files", Flags: flags, Check: f.check,
		Run: func(ctx context.Context, w *executor.Worker) error { return runWordcount(ctx, w, f) },
	}
}

// runWordcount counts words, which are separated by ASCII white space, with a keyed reduce.
func runWordcount(ctx context.Context, w *executor.Worker, f *shuffleFlags) error {
	sizes, err := f.computeSizes(64<<20, 32<<20)
	if err != nil {
		return err
	}
	input, err := dataset.OpenText(f.input, dataset.TextOptions{PartitionBytes: sizes.splitBytes, AnySpace: true})
	if err != nil {
		return err
	}
	outputDir, err := f.output.create(ctx, w)
	if err != nil {
		return err
	}
	splitCount, err := executor.Split(ctx, w, input)
	if err != nil {
		return err
	}

	counts := taskgraph.KeyedReduce[string]("counts", executor.Add[int])
	total, b := taskgraph.AllReduce("total", mergeWordcounts), taskgraph.NewBuilder("wordcount")
	b.AddSource("split", splitCount, func(ctx context.Context, t *taskgraph.Task) error {
		out, ones := counts.Writer(t), slices.Repeat([]int{1}, dataset.MaxWordRun)
		return input.Scan(ctx, t.Index(), func(chunk dataset.Chunk) error {
			for words := range dataset.Words(chunk.Data) {
				taskgraph.WriteText(out, words, ones[:len(words)])
			}
			return nil
		})
	}).To(counts)
	b.AddCompute("count", sizes.partCount, func(_ context.Context, t *taskgraph.Task) error {
		return writePart(w, outputDir, t, ".csv", func(out io.Writer) error {
			var csv dataset.CSV
			var result wordcountResult
			csv.Header("word", "count")
			formulas := t.Counter("formulas")
			for word, n := range counts.Values(t) {
				result.Words, result.Distinct = result.Words+n, result.Distinct+1
				result.updateTop(wordCount{word, n})
				if csv.Text(word); dataset.IsFormula(word) {
					formulas.Add(1)
				}
				csv.Int(n)
				if err := csv.EndRowTo(out); err != nil {
					return err
				}
			}
			total.Writer(t).Give(result)
			_, err := out.Write(csv.Bytes())
			return err
		})
	}).From(counts).To(total)
	executed, err := executor.Run(ctx, w, b)
	if err != nil {
		return err
	}
	result, _ := executor.Reduced(executed, total)
	if result.Words == 0 {
		return fmt.Errorf("%s contains no words", f.input)
	}
	if n := executed.Counters()["formulas"]; n > 0 && outputDir != nil && w.Index() == 0 {
		w.Logger().Warn("words that start with =, +, - or @ are prefixed with an apostrophe so that spreadsheets do not evaluate them", "words", n)
	}
	w.SetResult(result)
	return nil
}
