package parquet_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/dataset/parquet"
)

func ExampleWrite() {
	file, err := os.CreateTemp("", "*.parquet")
	if err != nil {
		log.Fatal(err)
	}
	block := dataset.Block{Rows: 2}
	scores := []float64{0.25, 0.75}
	err = parquet.Write(file, block,
		parquet.Floats("score", func(row int) float64 { return scores[row] }),
		parquet.Labels("kind", dataset.Classes{"cat", "dog"}, []int32{1, 0}))

	read, columns, readErr := dataset.ReadTable(context.Background(), file.Name(), dataset.TableOptions{Label: "kind"})
	if err := errors.Join(err, readErr, file.Close(), os.Remove(file.Name())); err != nil {
		log.Fatal(err)
	}
	fmt.Println(columns, read.Data, read.Classes, read.Labels)
	// Output: [score] [0.25 0.75] [cat dog] [1 0]
}
