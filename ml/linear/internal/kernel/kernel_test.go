package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/mat"
)

// sampleNormal returns n normal values at a random alignment, followed by NaNs that expose an out-of-bounds read.
func sampleNormal(rng *rand.Rand, n int, deviation float64) []float64 {
	values := slices.Repeat([]float64{math.NaN()}, n+2*maxStripWidth)[rng.IntN(maxLanes):][:n]
	for i := range values {
		values[i] = deviation * rng.NormFloat64()
	}
	return values
}

func TestProductsAgreeWithGonum(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		rows, columns, outputs := 1+rng.IntN(21), 1+rng.IntN(75), 1+rng.IntN(10)
		width := columns + 1
		dense, sparse := Dense{Columns: columns, Values: sampleNormal(rng, rows*columns, 1)}, Sparse{Columns: columns, Starts: []int{0}}
		x := mat.NewDense(rows, width, nil)
		for i := range rows {
			for j, v := range dense.Row(i) {
				if rng.IntN(3) == 0 {
					dense.Row(i)[j] = 0
				} else {
					sparse.Indexes, sparse.Values = append(sparse.Indexes, int32(j)), append(sparse.Values, v)
				}
			}
			sparse.Starts = append(sparse.Starts, len(sparse.Values))
			x.SetRow(i, append(slices.Clone(dense.Row(i)), 1))
		}
		w, factors := sampleNormal(rng, outputs*width, 1), sampleNormal(rng, outputs*rows, 1)
		var margins, sums, squares, gram mat.Dense
		margins.Mul(mat.NewDense(outputs, width, w), x.T())
		squares.MulElem(x, x)
		sums.Mul(mat.NewDense(outputs, rows, factors), &squares)
		sums.Add(&sums, mat.NewDense(outputs, width, w))
		gram.Mul(x.T(), x)
		for _, backend := range supportedBackends() {
			check := func(name string, actual []float64, expected *mat.Dense) {
				if !floats.EqualApprox(actual, expected.RawMatrix().Data, 1e-12) {
					t.Fatalf("%s of %d x %d for %d outputs in %d lanes: got %v, expected %v", name, rows, columns, outputs, backend.lanes, actual, expected.RawMatrix().Data)
				}
			}
			for layout, r := range map[int]Rows{1: dense, -outputs: sparse} {
				forwardRows, inverseRows := max(-layout, 1), width
				if layout > 0 {
					inverseRows = 1
				}
				z, total := make([]float64, outputs*rows), Transpose(make([]float64, len(w)), w, forwardRows)
				r.Margins(backend, z, total)
				check("margins", z, &margins)
				r.Squares(new([]float64)).AddTo(backend, total, factors)
				check("sums", Transpose(make([]float64, len(total)), total, inverseRows), &sums)
			}
			actual := make([]float64, width*width)
			backend.AddGram(actual, x.RawMatrix().Data, width)
			check("gram", mat.DenseCopyOf(mat.NewSymDense(width, actual)).RawMatrix().Data, &gram)
		}
	}
}

func TestLossesKeepTheirRelativePrecision(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	isClose := func(a, b float64) bool { return scalar.EqualWithinAbsOrRel(a, b, 1e-120, 1e-13) }
	for round := range 200 {
		rows, classes := 1+rng.IntN(MaxTile), 2+rng.IntN(6)
		z, labels := sampleNormal(rng, rows*classes, math.Pow(10, float64(round%4-1))), make([]int32, rows)
		for i := range labels {
			labels[i] = rng.Int32N(int32(classes))
			if round%3 == 0 { // separated classes
				for k := range classes {
					z[k*rows+i] = -30 - math.Abs(z[k*rows+i])
				}
				z[int(labels[i])*rows+i] *= -1
			}
		}
		// Each slice holds the loss, the first derivatives, and the second derivatives if there are any.
		logistic, hinge, softmax := make([]float64, 1+2*rows), make([]float64, 1+2*rows), make([]float64, 1+len(z))
		for i, label := range labels {
			y := map[bool]float64{true: 1, false: -1}[label == 0]
			m := y * z[i]
			logistic[0] += math.Log1p(math.Exp(-m))
			logistic[1+i], logistic[1+rows+i] = -y/(1+math.Exp(m)), 1/(2+2*math.Cosh(m))
			if m < 1 {
				hinge[0] += (1 - m) * (1 - m)
				hinge[1+i], hinge[1+rows+i] = -2*y*(1-m), 2
			}
			trueIndex, others := int(label)*rows+i, 0.0
			for index := i; index < len(z); index += rows {
				if index != trueIndex {
					softmax[1+index] = math.Exp(z[index] - z[trueIndex])
					others += softmax[1+index]
				}
			}
			softmax[0], softmax[1+trueIndex] = softmax[0]+math.Log1p(others), -others
			for index := i; index < len(z); index += rows {
				softmax[1+index] /= 1 + others
			}
		}
		for _, backend := range supportedBackends() {
			for name, c := range map[string]struct {
				expected []float64
				loss     func(out []float64) float64
			}{
				"logistic": {logistic, func(out []float64) float64 { return backend.Logistic(out[:rows], out[rows:], labels, 0) }},
				"hinge":    {hinge, func(out []float64) float64 { return backend.Hinge(out[:rows], out[rows:], labels, 0) }},
				"softmax":  {softmax, func(out []float64) float64 { return backend.Softmax(out, make([]float64, rows), labels) }},
			} {
				actual := make([]float64, len(c.expected))
				copy(actual[1:], z)
				actual[0] = c.loss(actual[1:])
				for i := range actual {
					if !isClose(actual[i], c.expected[i]) {
						t.Fatalf("%s in %d lanes, round %d: value %d is %v, expected %v", name, backend.lanes, round, i, actual[i], c.expected[i])
					}
				}
			}
		}
	}
}

func TestLargestTileDoesNotOverflow(t *testing.T) {
	for _, backend := range supportedBackends() {
		actual := backend.Softmax(make([]float64, MaxTile*MaxClasses), make([]float64, MaxTile), make([]int32, MaxTile))
		if expected := MaxTile * math.Log(MaxClasses); !scalar.EqualWithinRel(actual, expected, 1e-12) {
			t.Errorf("%d lanes: got %v, expected %v", backend.lanes, actual, expected)
		}
	}
}
