package linalg_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/twister2go/twister2/dataset"
	"github.com/twister2go/twister2/executor"
	"github.com/twister2go/twister2/linalg"
)

const banner = "%%MatrixMarket matrix "

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "a.mtx")
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func compress(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	must(writer.Write([]byte(text)))
	check(writer.Close())
	return compressed.String()
}

func TestReadMatrixAcceptsEveryVariant(t *testing.T) {
	const general = banner + "coordinate real general\n% note\n2 2 4\n2 1 7\n1 2 2.5\n\n% note\n1 2 0.5\n2 2 0"
	expected := map[string][]float64{}
	for text, values := range map[string][]float64{
		general:            {0, 3, 7, 0},
		"\ufeff" + general: {0, 3, 7, 0},
		compress(general):  {0, 3, 7, 0},
		banner + "coordinate pattern symmetric\r\n2 2 2\r\n2 1\r\n2 2\r\n": {0, 1, 1, 1},
		banner + "coordinate integer skew-symmetric\n2 2 1\n2 1 4\n":       {0, -4, 4, 0},
		banner + "coordinate real general\n2 2 0\n":                        {0, 0, 0, 0},
		banner + "array real general\n2 2\n1\n2\n3\n4\n":                   {1, 3, 2, 4},
		banner + "array real symmetric\n2 2\n1\n2\n3\n":                    {1, 2, 2, 3},
		banner + "array real skew-symmetric\n2 2\n5\n":                     {0, -5, 5, 0},
	} {
		expected[writeFile(t, text)] = values
	}
	paths := slices.Sorted(maps.Keys(expected))
	run(t, func(e env) {
		for _, path := range paths {
			if actual := must(must(linalg.ReadMatrix(e.ctx, e.w, path, 2)).Gather(e.ctx, e.w)); !mat.Equal(actual, mat.NewDense(2, 2, expected[path])) {
				t.Errorf("%q gives %v, expected %v", must(os.ReadFile(path)), actual.RawMatrix().Data, expected[path])
			}
		}
	})
}

func TestReadMatrixJoinsPartitionsOfLargeFile(t *testing.T) {
	const length = 401
	expected, random := mat.NewSymDense(length, nil), rand.New(rand.NewPCG(4, 4))
	array := fmt.Appendln(nil, banner+"array real symmetric\n", length, length)
	coordinate := fmt.Appendln(nil, banner+"coordinate real symmetric\n", length, length, length*(length+1)/2)
	for col := range length {
		for row := col; row < length; row++ {
			expected.SetSym(row, col, random.NormFloat64())
			array, coordinate = fmt.Appendln(array, expected.At(row, col)), fmt.Appendln(coordinate, row+1, col+1, expected.At(row, col))
		}
	}
	paths := []string{writeFile(t, string(array)), writeFile(t, string(coordinate))}
	run(t, func(e env) {
		for _, path := range paths {
			if count := must(dataset.OpenText(path, dataset.TextOptions{})).Partitions(); count < 2 {
				t.Errorf("%s has %d partitions, expected several", path, count)
			}
			if !mat.Equal(must(must(linalg.ReadMatrix(e.ctx, e.w, path, 3)).Gather(e.ctx, e.w)), expected) {
				t.Errorf("%s: the matrix differs from the one written", path)
			}
		}
	})
}

func TestMalformedMatrixFileIsRejected(t *testing.T) {
	const coordinate = banner + "coordinate real general\n"
	cases := [][2]string{
		{coordinate + "2 3 1\n1 1 1\n", "a.mtx:2: the matrix is 2 by 3"},
		{coordinate + "0 0 0\n", "a.mtx:2: the matrix is 0 by 0"},
		{coordinate + "2 2 2\n1 1 1\n", "a.mtx:2: the size line declares 2 entries, but the file has 1"},
		{coordinate + "2 2 1\n1 1 1\n2 2 1\n", "declares 1 entries, but the file has 2"},
		{coordinate + "2 2 2\n1 1 1\n% note\n3 1 1\n", `a.mtx:5: the entry "3 1 1" is outside`},
		{coordinate + "2 2 1\n1 1 nan\n", `a.mtx:3: `},
		{coordinate + "2 2 1\n1 1\n", `a.mtx:3: `},
		{coordinate + "900000000000 900000000000 1\n1 1 1\n", "declares 900000000000 rows, but only 1 entries"},
		{coordinate + "900000000000 900000000000 900000000000\n1 1 1\n", "declares 900000000000 entries, but the file has 1"},
		{coordinate + "1 1 1\n1 1 1\n", "the block count is 2, but must be from 1 to the length 1"},
		{banner + "coordinate real symmetric\n2 2 2\n2 1 5\n1 2 5\n", "a.mtx: the matrix is symmetric, but has entries both below"},
		{coordinate, "truncated before its size line"},
		{banner + "coordinate complex general\n2 2 1\n1 1 1 2\n", "complex"},
		{"1,2\n3,4\n", "a.mtx: line 1: "},
	}
	for i := range cases {
		cases[i][0] = writeFile(t, cases[i][0])
	}
	run(t, func(e env) {
		for _, c := range cases {
			expectError(t, getError(linalg.ReadMatrix(e.ctx, e.w, c[0], 2)), c[1])
		}
	})
}

func TestVectorFilesRoundTrip(t *testing.T) {
	expected, output := mat.NewVecDense(3, []float64{1.5, 0, -1e-300}), filepath.Join(t.TempDir(), "output")
	paths := []string{
		filepath.Join(output, "x.npy"),
		writeFile(t, banner+"array real general\n3 1\n1.5\n0\n-1e-300\n"),
		writeFile(t, banner+"coordinate real general\n3 1 2\n3 1 -1e-300\n1 1 1.5\n"),
	}
	run(t, func(e env) {
		check(e.distribute(newLayout(3, 3), expected).WriteNpy(e.ctx, e.w, must(executor.CreateOutput(e.ctx, e.w, output, false)), "x.npy"))
	})
	run(t, func(e env) {
		for _, path := range paths {
			if actual := e.gather(must(linalg.ReadVector(e.ctx, e.w, path, newLayout(3, 2)))); !mat.Equal(actual, expected) {
				t.Errorf("%s gives %v", path, actual.RawVector().Data)
			}
		}
		expectError(t, getError(linalg.ReadVector(e.ctx, e.w, paths[0], newLayout(4, 2))), "x.npy: the table is 3 by 1, but the layout needs 4 by 1")
	})
}
