package twister2_test

import (
	"context"
	"flag"
	"fmt"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/taskgraph"
)

func ExampleRun() {
	flags := flag.NewFlagSet("squares", flag.ContinueOnError)
	n := flags.Int("n", 10, "sum the squares below `N`")
	job := twister2.Job{Name: "squares", Flags: flags, Run: func(ctx context.Context, w *executor.Worker) error {
		numbers, err := executor.Make(ctx, w, *n, func(t *taskgraph.Task) (int, error) { return t.Index(), nil })
		if err != nil {
			return err
		}
		sum, err := executor.MapReduce(ctx, w, numbers, func(_ *taskgraph.Task, i int) (int, error) { return i * i, nil }, executor.Add)
		w.SetResult(sum)
		return err
	}}

	result, err := twister2.Run(context.Background(), job, twister2.Options{Workers: 3, Args: []string{"--n", "4"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(result.Status, string(result.Value))
	// Output: succeeded 14
}
