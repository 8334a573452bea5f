package dataset_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twister2go/twister2/dataset"
)

func saveArrayFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "array.npy")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// encodeCube returns an npy file whose value at (i, j, k) is convert of its row-major position.
func encodeCube[T dataset.ArrayElement](shape [3]int, isFortran, isBigEndian bool, convert func(position int) T) []byte {
	header, order := dataset.AppendArrayHeader[T](nil, shape[:]), binary.ByteOrder(binary.LittleEndian)
	values := make([]T, shape[0]*shape[1]*shape[2])
	for i := range values {
		if values[i] = convert(i); isFortran {
			values[i] = convert((i%shape[0]*shape[1]+i/shape[0]%shape[1])*shape[2] + i/shape[0]/shape[1])
		}
	}
	if isFortran {
		header = bytes.Replace(header, []byte("False"), []byte("True "), 1)
	}
	if isBigEndian {
		header, order = bytes.Replace(header, []byte("'<"), []byte("'>"), 1), binary.BigEndian
	}
	file, _ := binary.Append(header, order, values) // The values have a fixed size.
	return file
}

// checkRandomBoxes reads boxes of files of type Stored as T, in every memory and byte order.
func checkRandomBoxes[Stored, T dataset.ArrayElement](t *testing.T, store func(int) Stored, expect func(int) T) {
	random := rand.New(rand.NewPCG(1, 0))
	// The shapes give short and long gaps between runs, and runs that exceed one batch.
	for _, shape := range [][3]int{{5, 7, 3}, {700, 3, 2}, {2, 250, 140}, {1, 1, 33001}} {
		for variant := range 4 {
			array, err := dataset.OpenArray[T](saveArrayFile(t, encodeCube(shape, variant&1 != 0, variant&2 != 0, store)))
			if err != nil || !slices.Equal(array.Shape(), shape[:]) {
				t.Fatalf("shape %v: opened %v with the error %v", shape, array, err)
			}
			for trial := range 4 {
				low, high := [3]int{}, shape
				for axis, extent := range shape {
					if trial > 0 && random.IntN(3) > 0 {
						low[axis] = random.IntN(extent)
						high[axis] = low[axis] + 1 + random.IntN(extent-low[axis])
					}
				}
				rowLength := high[2] - low[2] + 1 // has one element of padding
				strides := []int{(high[1] - low[1]) * rowLength, rowLength, 1}
				actual := make([]T, (high[0]-low[0])*strides[0])
				if err := array.Read(t.Context(), actual, low[:], high[:], strides); err != nil {
					t.Fatal(err)
				}
				for n, value := range actual {
					var expected T
					if k := low[2] + n%rowLength; k < high[2] {
						expected = expect(((low[0]+n/strides[0])*shape[1]+low[1]+n%strides[0]/rowLength)*shape[2] + k)
					}
					if value != expected {
						t.Fatalf("shape %v, variant %d, box %v to %v: element %d is %v, expected %v", shape, variant, low, high, n, value, expected)
					}
				}
			}
		}
	}
}

func TestArrayReadsBoxesInAnyOrderAndType(t *testing.T) {
	toFloat64, toComplex128 := func(i int) float64 { return float64(i) }, func(i int) complex128 { return complex(float64(i), -1) }
	toLargeInt64 := func(i int) int64 { return 1<<60 + int64(i) }
	checkRandomBoxes(t, toFloat64, toFloat64)
	checkRandomBoxes(t, toLargeInt64, toLargeInt64)
	checkRandomBoxes(t, func(i int) int32 { return int32(i) }, func(i int) float32 { return float32(i) })
	checkRandomBoxes(t, func(i int) complex64 { return complex(float32(i), -1) }, toComplex128)
	checkRandomBoxes(t, toFloat64, func(i int) complex64 { return complex(float32(i), 0) })
}

func TestArrayErrorsNameTheValues(t *testing.T) {
	complexFile := encodeCube([3]int{2, 3, 4}, false, false, func(int) complex128 { return 1i })
	path := saveArrayFile(t, complexFile)
	array, err := dataset.OpenArray[complex128](path)
	if err != nil {
		t.Fatal(err)
	}
	open := func(path string) error {
		_, err := dataset.OpenArray[float64](path)
		return err
	}
	_, integerErr := dataset.OpenArray[int32](saveArrayFile(t, dataset.AppendArrayHeader[int64](nil, []int{0})))
	_, tableErr := dataset.OpenTable(saveArrayFile(t, dataset.AppendArrayHeader[complex64](nil, []int{0, 2})), dataset.TableOptions{})
	dst, origin, strides := make([]complex128, 23), []int{0, 0, 0}, []int{12, 4, 1}
	for expected, err := range map[string]error{
		`array.npy: the array's type "<c16" cannot be read as float64`:      open(path),
		`the array's type "<i8" cannot be read as int32`:                    integerErr,
		`the array's type "<c8" is neither float nor integer`:               tableErr,
		`the file starts with "1,2\n", and is not in npy format`:            open(saveArrayFile(t, []byte("1,2\n"))),
		"it holds 23 of its 2 x 3 x 4 values":                               open(saveArrayFile(t, complexFile[:len(complexFile)-1])),
		"no such file":                                                      open(path + ".missing"),
		"the range from [0 0 0] to [2 4 4] is not within the shape [2 3 4]": array.Read(t.Context(), dst, origin, []int{2, 4, 4}, strides),
		"does not fit in the 23 elements of dst":                            array.Read(t.Context(), dst, origin, []int{2, 3, 4}, strides),
		"must each have an entry for each axis":                             array.Read(t.Context(), dst, origin, []int{2, 3}, strides),
	} {
		if !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("the error is %v, expected %q", err, expected)
		}
	}
}
