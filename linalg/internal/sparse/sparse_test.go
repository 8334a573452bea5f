package sparse

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/internal/kernel"
)

// generateEntries returns rows [first, first+rowCount) of a matrix with uniform, varying and interrupted diagonals,
// scattered entries, duplicates, empty rows and one long row.
func generateEntries(random *rand.Rand, first, rowCount, columnCount int) (entries []Entry) {
	add := func(row, col int, value float64) {
		if col >= 0 && col < columnCount {
			entries = append(entries, Entry{row, col, value})
		}
	}
	for i := range rowCount {
		if random.IntN(50) == 0 {
			continue
		}
		add(i, first+i, random.NormFloat64())
		add(i, first+i-3, -1)
		add(i, first+i+17, float64(i/20+1))
		for range random.IntN(4) {
			add(i, random.IntN(columnCount), random.NormFloat64())
		}
	}
	for range 3 * maxSegmentLength {
		add(rowCount/2, random.IntN(min(columnCount, 2000)), random.NormFloat64())
	}
	random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	return entries
}

func generateVector(random *rand.Rand, length int) []float64 {
	x := make([]float64, length)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	return x
}

func selectGhosts(x []float64, ghostColumns []int) (ghosts []float64) {
	for _, column := range ghostColumns {
		ghosts = append(ghosts, x[column])
	}
	return ghosts
}

func TestBlockMatchesSerialLoopOnEveryInstructionSet(t *testing.T) {
	t.Log("instruction sets:", kernel.Supported())
	random := rand.New(rand.NewPCG(3, 4))
	for _, shape := range [][3]int{{0, 1, 1}, {0, 7, 7}, {3, 8, 11}, {5, 9, 40}, {0, 301, 301}, {1000, tileRows + 3, 20001}, {90001, maxPanelColumns + 11, 400003}} {
		first, rowCount, columnCount := shape[0], shape[1], shape[2]
		entries, x := generateEntries(random, first, rowCount, columnCount), generateVector(random, columnCount)
		expected := make([]float64, rowCount)
		for _, entry := range entries {
			expected[entry.Row] += entry.Value * x[entry.Col]
		}
		block, ghostColumns := NewBlock(NewCSR(rowCount, entries), first)
		var portable []float64
		for _, set := range kernel.Supported() {
			y, ghosts := slices.Repeat([]float64{math.NaN()}, rowCount), make([]float64, len(ghostColumns))
			restore := kernel.Force(set)
			dot := block.Multiply(y, x[first:][:rowCount], ghosts, func() { copy(ghosts, selectGhosts(x, ghostColumns)) }, true)
			restore()
			if !floats.EqualApprox(y, expected, 1e-11) || math.Abs(dot-floats.Dot(expected, x[first:][:rowCount])) > 1e-12*float64(100+rowCount*rowCount) {
				t.Errorf("shape %v, %v: the product or its dot product %v differs from the serial loop", shape, set, dot)
			}
			if y = append(y, dot); set == kernel.Portable {
				portable = y
			} else if !slices.Equal(y, portable) {
				t.Errorf("shape %v: %v differs from the portable kernels", shape, set)
			}
		}
	}
}

func TestBlockYieldsItsEntries(t *testing.T) {
	const first, rowCount = 700, tileRows + 101
	entries := generateEntries(rand.New(rand.NewPCG(5, 6)), first, rowCount, 90000)
	rows := NewCSR(rowCount, entries)
	var expected, actual []Entry
	for i := range rowCount {
		for _, element := range rows.Row(i) {
			expected = append(expected, Entry{i, element.Col, element.Value})
		}
	}
	block, ghostColumns := NewBlock(rows, first)
	for entry := range block.LocalEntries() {
		actual = append(actual, Entry{entry.Row, first + entry.Col, entry.Value})
	}
	for entry := range block.GhostEntries() {
		actual = append(actual, Entry{entry.Row, ghostColumns[entry.Col], entry.Value})
	}
	slices.SortFunc(actual, func(a, b Entry) int { return cmp.Or(a.Row-b.Row, a.Col-b.Col) })
	if !slices.Equal(actual, expected) {
		t.Errorf("the block yields %d entries, which differ from the %d that it was built from", len(actual), len(expected))
	}
}

func TestPaddingDoesNotSpreadNaN(t *testing.T) {
	const rowCount, nanColumn = 203, 100
	entries := generateEntries(rand.New(rand.NewPCG(7, 8)), 0, rowCount, rowCount)
	block, _ := NewBlock(NewCSR(rowCount, entries), 0)
	x, y := make([]float64, rowCount), make([]float64, rowCount)
	x[nanColumn] = math.NaN()
	block.Multiply(y, x, nil, func() {}, false)
	for i, value := range y {
		if expected := slices.ContainsFunc(entries, func(e Entry) bool { return e.Row == i && e.Col == nanColumn }); math.IsNaN(value) != expected {
			t.Errorf("row %d is %v; it has an entry in the NaN's column: %v", i, value, expected)
		}
	}
}

func TestCSRSumsDuplicatesFromLeftToRight(t *testing.T) {
	rows := NewCSR(3, []Entry{{2, 1, 1e16}, {0, 4, 2}, {2, 1, 1}, {2, 0, 5}}, []Entry{{2, 1, -1e16}, {0, 4, -2}, {2, 1, 0.5}})
	if expected := []Element{{0, 5}, {1, 0.5}}; !slices.Equal(rows.Starts, []int{0, 0, 0, 2}) || !slices.Equal(rows.Elements, expected) {
		t.Errorf("%v, expected only row 2 with %v", rows, expected)
	}
}

// The product of the factors of ILU(0) equals the matrix wherever that has an entry.
func TestILUReproducesMatrixOnItsPattern(t *testing.T) {
	const rowCount = 41
	random := rand.New(rand.NewPCG(9, 10))
	var entries []Entry
	for i := range rowCount {
		entries = append(entries, Entry{i, i, 8})
		for range 5 {
			entries = append(entries, Entry{i, random.IntN(rowCount), random.Float64()})
		}
	}
	factors, err := FactorILU(NewCSR(rowCount, entries), 0)
	if err != nil {
		t.Fatal(err)
	}
	transposed := mat.NewDense(rowCount, rowCount, nil)
	for j := range rowCount {
		unit := make([]float64, rowCount)
		unit[j] = 1
		factors.Solve(transposed.RawRowView(j), unit)
	}
	if err := transposed.Inverse(transposed); err != nil {
		t.Fatal(err)
	}
	rows := NewCSR(rowCount, entries)
	for i := range rowCount {
		for _, element := range rows.Row(i) {
			if actual := transposed.At(element.Col, i); math.Abs(actual-element.Value) > 1e-12 {
				t.Errorf("the factors give %v at row %d, column %d, expected %v", actual, i, element.Col, element.Value)
			}
		}
	}
}
