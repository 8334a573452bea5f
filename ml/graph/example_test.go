package graph_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml/graph"
)

func ExamplePageRank() {
	home, err := os.MkdirTemp("", "example") // for the input and the run's record
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	input := graph.Input{Edges: filepath.Join(home, "links.csv")}
	if err := os.WriteFile(input.Edges, []byte("from,to\nhome,news\nnews,story\n"), 0o600); err != nil {
		panic(err)
	}

	job := twister2.Job{Name: "rank", Run: func(ctx context.Context, w *executor.Worker) error {
		ranks, err := graph.PageRank(ctx, w, input, graph.DefaultRankOptions())
		if err != nil {
			return err
		}
		top, err := ranks.Top(ctx, w, 3)
		for _, page := range top {
			fmt.Printf("%s %.6f\n", page.Vertex, page.Rank)
		}
		return err
	}}
	if _, err := twister2.Run(context.Background(), job, twister2.Options{Home: home}); err != nil {
		fmt.Println(err)
	}
	// Output:
	// story 0.474412
	// news 0.341171
	// home 0.184417
}
