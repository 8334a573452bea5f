package linear_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2"
	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/ml/linear"
)

func ExampleFitMatrix() {
	hours := mat.NewDense(6, 1, []float64{1, 2, 3, 4, 5, 6})
	grades := []string{"fail", "fail", "pass", "fail", "pass", "pass"}

	job := twister2.Job{Name: "exam", Run: func(ctx context.Context, w *executor.Worker) error {
		result, err := linear.FitMatrix(ctx, w, hours, grades, linear.Options{Kind: linear.LogReg})
		if err != nil {
			return err
		}
		labels, err := result.Model(dataset.Schema{Width: 1}, nil).Predict(mat.NewDense(2, 1, []float64{0.5, 8}))
		fmt.Println(result.Stop, labels)
		return err
	}}

	home, err := os.MkdirTemp("", "runs")
	if err == nil {
		_, err = twister2.Run(context.Background(), job, twister2.Options{Home: home, Stderr: io.Discard})
	}
	if err := errors.Join(err, os.RemoveAll(home)); err != nil {
		log.Fatal(err)
	}
	// Output: converged [fail pass]
}
