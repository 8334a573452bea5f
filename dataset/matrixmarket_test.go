package dataset

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/twister2go/twister2/dataset/matrixmarket"
	"github.com/twister2go/twister2/internal/testenv"
)

const matrixBanner = "%%MatrixMarket matrix "

func encodeMatrixArray(block Block) string {
	text := fmt.Appendf(nil, "%sarray real general\n%d %d\n", matrixBanner, block.Rows, block.Cols)
	for column := range block.Cols {
		for row := range block.Rows {
			text = fmt.Appendln(text, block.Row(row)[column])
		}
	}
	return string(text)
}

const generalMatrix = "coordinate real general\n% note\n3 3 5\n3 1 7\n1 3 2.5\n\n1 1 1\n% note\n1 3 0.5\n3 2 0"

var matrixCases = []struct{ text, flags, expected string }{
	{generalMatrix, "", "x0 x1 x2 | 1 0 3 | 0 0 0 | 7 0 0"},
	{generalMatrix, "--sparse", "x0 x1 x2 | [0 2] [1 3] | [] [] | [0] [7]"},
	{generalMatrix, "--sparse --columns 2,0", "x2 x0 | [0 1] [3 1] | [] [] | [1] [7]"},
	{generalMatrix, "--id 0 --label 2", "x1 | 1: 0 = 3 | 0: 0 = 0 | 7: 0 = 0"},
	{"coordinate pattern symmetric\r\n2 2 2\r\n2 1\r\n2 2\r\n", "", "x0 x1 | 0 1 | 1 1"},
	{"coordinate integer skew-symmetric\n2 2 1\n2 1 4\n", "", "x0 x1 | 0 -4 | 4 0"},
	{"array real general\n3 2\n1\n2\n3\n4\n5\n6\n", "--sparse", "x0 x1 | 1 4 | 2 5 | 3 6"},
	{"array integer symmetric\n3 3\n1\n2\n3\n4\n5\n6\n", "", "x0 x1 x2 | 1 2 3 | 2 4 5 | 3 5 6"},
	{"array real skew-symmetric\n3 3\n1\n2\n3\n", "", "x0 x1 x2 | 0 -1 -2 | 1 0 -3 | 2 3 0"},
	{"coordinate complex general\n1 1 1\n1 1 1 2\n", "", "t: line 1: complex Matrix Market matrices are not supported..."},
	{"coordinate real general\n2 2 2\n1 1 1\n", "", "t:2: the size line declares 2 entries, but the file has 1..."},
	{"coordinate real general\n2 2 1\n1 1 1\n2 2 1\n", "", "t:4: the file has more than the 1 entries..."},
	{"coordinate real symmetric\n2 2 2\n2 1 5\n1 2 5\n", "", "t: the matrix is symmetric, but has entries both below..."},
	{"coordinate real general\n2 2 1\n0 1 1\n", "--skip-bad-rows", `t:3: the entry "0 1 1" is outside...`},
	{"coordinate real general\n1 1 2\n1 1 1e308\n1 1 1e308\n", "", "t: the sum of the entries at row 1, column 1 overflows float64"},
	{"coordinate real general\n90000 9000 1\n1 1 1\n", "", "DIRECTORY: this job needs dense rows..."},
	{"array real general\n90000 9000\n1\n", "", "t:2: the size line declares 810000000 entries, but the file has only..."},
	{generalMatrix, "--skip-lines 1", "t: the file is a Matrix Market matrix..."},
}

func TestMatrixMarketTable(t *testing.T) {
	for i, c := range matrixCases {
		readCase{fmt.Sprint(i), c.flags, c.expected, []string{"t", matrixBanner + c.text}}.check(t)
	}
	matrix := matrixBanner + "array real general\n1 2\n1\n2\n"
	for _, r := range []readCase{
		{"two files", "", "x0 x1 | 1 2 | 1 2", []string{"1", matrix, "2", compressGzip(matrix)}},
		{"other width", "", "2: the file has 3 columns, but 1 has 2...", []string{"1", matrix, "2", matrixBanner + generalMatrix}},
		{"text first", "", "2: the file is Matrix Market, but 1 is not...", []string{"1", "1 2\n", "2", matrix}},
		{"text last", "", "2: the file is text, but 1 is not...", []string{"1", matrix, "2", "1 2\n"}},
		{"no banner", "", "t.mtx: the file starts with a Matrix Market size line, but has no banner...", []string{"t.mtx", "2 2 1\n1 1 5\n"}},
	} {
		r.check(t)
	}
}

func TestMatrixMarketGivesSameBlocksAsNpy(t *testing.T) {
	block := newRandomBlock(1100, 600) // buckets have two rows and spill
	lines := make([]string, len(block.Data))
	for i, index := range rand.New(rand.NewPCG(1, 2)).Perm(len(lines)) {
		block.Data[index] = float64(index)
		lines[i] = fmt.Sprintln(index/block.Cols+1, index%block.Cols+1, index)
	}
	text := fmt.Sprintln(matrixBanner+"coordinate integer general\n", block.Rows, block.Cols, len(lines)) + strings.Join(lines, "")
	_, expected, npyErr := loadTable(writeFiles(t, "t", encodeNpy(block)), "", 0)
	_, actual, err := loadTable(writeFiles(t, "t", text), "", 0)
	if err != nil || npyErr != nil || len(actual) < 2 || !reflect.DeepEqual(actual, expected) {
		t.Errorf("the %d blocks differ; errors %v, %v", len(actual), err, npyErr)
	}
}

// FuzzMatrixMarketTable checks that the outcome does not depend on the partitioning.
func FuzzMatrixMarketTable(f *testing.F) {
	for _, c := range matrixCases[3:9] {
		testenv.AddMutatedSeeds(f, 25, matrixBanner+c.text)
	}
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		if header, err := matrixmarket.ReadHeader(strings.NewReader(string(text))); err == nil && max(header.Rows, header.Cols) > 100 {
			t.Skip("the dense matrix is too large")
		}
		if err := os.WriteFile(filepath.Join(directory, "t"), text, 0o600); err != nil {
			t.Fatal(err)
		}
		if whole, split := describeTable(directory, "--partitions 1", 0), describeTable(directory, "--partitions 3", 0); whole != split {
			t.Errorf("one partition: %s\nthree partitions: %s", whole, split)
		}
	})
}
