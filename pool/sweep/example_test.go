package sweep_test

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/pool"
	"github.com/twister2go/twister2/pool/sweep"
)

func ExampleSweeper() {
	commands := []sweep.Command{{Line: 1, Text: "echo $((6 * 7))"}, {Line: 2, Text: "exit 3"}}
	sweeper := sweep.New()
	job := twister2.Job{Name: "sweep", Funcs: sweeper.Funcs(), Master: func(ctx context.Context, p *pool.Pool) error {
		dir, err := p.OpenOutput("", false)
		if err != nil {
			return err
		}
		tally, err := sweeper.Run(ctx, p, commands, dir, sweep.Options{})
		if err != nil {
			return err
		}
		fmt.Printf("%+v\n", tally)
		return sweep.CopyOutput(os.Stdout, os.Stderr, dir, 1)
	}}

	home, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(home) }()
	if _, err := twister2.Run(context.Background(), job, twister2.Options{Workers: 2, Home: home, Stderr: io.Discard}); err != nil {
		fmt.Println(err)
	}
	// Output:
	// {Succeeded:1 Failed:1 FirstLine:2 FirstExit:3}
	// 42
}
