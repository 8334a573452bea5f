package grid

import (
	"slices"
	"testing"
)

// The bits of users' sums depend on these defaults.
func TestDefaultBlocks(t *testing.T) {
	for _, c := range []struct{ shape, blocks, expected []int }{
		{[]int{100}, nil, []int{1}},
		{[]int{1e6}, nil, []int{8}},
		{[]int{128, 128}, nil, []int{2, 1}},
		{[]int{1000, 1000}, nil, []int{8, 1}},
		{[]int{4000, 4000}, nil, []int{16, 2}},
		{[]int{4000, 4000}, []int{0, 1}, []int{32, 1}},
		{[]int{4000, 4000}, []int{3, 0}, []int{3, 16}},
		{[]int{9, 1e6}, nil, []int{1, 32}},
		{[]int{256, 256, 256}, nil, []int{8, 8, 1}},
		{[]int{256, 256, 256}, []int{1, 0, 1}, []int{1, 32, 1}},
		{[]int{1e5, 1e5, 1e4}, nil, []int{64, 64, 1}},
	} {
		d, err := Layout{Shape: c.shape, Blocks: c.blocks}.resolve()
		if actual := d.toLayout().Blocks; err != nil || !slices.Equal(actual, c.expected) {
			t.Errorf("shape %v with Blocks %v has %v blocks and the error %v, expected %v", c.shape, c.blocks, actual, err, c.expected)
		}
	}
}
