package taskgraph_test

import (
	"fmt"
	"math"

	"github.com/twister2go/twister2/taskgraph"
)

func ExampleMin() {
	least := []float64{1, 5, 3}
	taskgraph.Min(least, []float64{2, 4, math.NaN()})
	fmt.Println(least)
	// Output: [1 4 NaN]
}
