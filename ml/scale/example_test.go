package scale_test

import (
	"fmt"

	"github.com/twister2go/twister2/ml/scale"
)

func ExampleStandard() {
	moments := scale.Moments{Mean: []float64{40, 50000}, Variance: []float64{100, 4e8}} // as from scale.Measure
	rows := []float64{30, 90000, 45, 50000}
	moments.Standard().Apply(rows)
	fmt.Println(rows)
	// Output: [-1 2 0.5 0]
}
