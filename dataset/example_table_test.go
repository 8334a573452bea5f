package dataset_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twister2go/twister2/dataset"
)

func ExampleReadTable() {
	block, columns, err := dataset.ReadTable(context.Background(), "testdata/boxes.csv", dataset.TableOptions{ID: "box"})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(columns, block.IDs[1], block.Row(1))
	// Output: [width height] large [40 32.5]
}

func ExampleCSV() {
	var text dataset.CSV
	text.Header("name", "cluster", "distance")
	text.Text("Oslo, Norway")
	text.Int(2)
	text.Float(0.25)
	text.EndRow()
	fmt.Printf("%s", text.Bytes())
	// Output:
	// name,cluster,distance
	// "Oslo, Norway",2,0.25
}

func ExamplePartitionRows() {
	parts := dataset.PartitionRows(1_000_000, 32)
	first, end := parts.Range(1)
	fmt.Println(parts.Count, first, end)
	// Output: 64 15625 31250
}

func ExampleText_Scan() {
	text, err := dataset.OpenText("testdata/boxes.csv", dataset.TextOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for partition := range text.Partitions() {
		err := text.Scan(context.Background(), partition, func(chunk dataset.Chunk) error {
			fmt.Println("the chunk ends at", chunk.Where(len(chunk.Data)-1))
			return nil
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	// Output: the chunk ends at testdata/boxes.csv:3
}
