package linalg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twister2go/twister2/dataset"
)

// A Layout divides the indexes of a vector, or the rows of an operator, into consecutive blocks. Each block is one
// partition of a DataSet, and is processed by the task with its index. Results depend on the Layout, and not on the
// workers or threads. A Layout is immutable. Its zero value has no blocks, and is not a valid argument.
type Layout struct {
	ends []int // of each block
}

// typicalRowValues is the number of float64 values per row for which the default block count is chosen.
const typicalRowValues = 8

// NewLayout divides length indexes into blockCount blocks whose lengths differ by at most one. If blockCount is 0, it
// is a power of two that depends only on length, such as 16 for a million. At most blockCount threads can work on a
// vector.
func NewLayout(length, blockCount int) (Layout, error) {
	if length < 1 {
		return Layout{}, fmt.Errorf("linalg: the length is %d, but must be positive", length)
	}
	if blockCount < 0 || blockCount > length {
		return Layout{}, fmt.Errorf("linalg: the block count is %d, but must be from 1 to the length %d, or 0 for the default", blockCount, length)
	}
	partitioning := dataset.Partitioning{Rows: length, Count: blockCount}
	if blockCount == 0 {
		partitioning = dataset.PartitionRows(length, typicalRowValues)
	}
	ends := make([]int, partitioning.Count)
	for block := range ends {
		_, ends[block] = partitioning.Range(block)
	}
	return Layout{ends}, nil
}

// NewLayoutFromLengths returns the Layout whose blocks have the given lengths, which must be positive.
func NewLayoutFromLengths(blockLengths []int) (Layout, error) {
	if len(blockLengths) == 0 {
		return Layout{}, errors.New("linalg: blockLengths is empty")
	}
	ends, end := make([]int, len(blockLengths)), 0
	for block, length := range blockLengths {
		if length < 1 {
			return Layout{}, fmt.Errorf("linalg: block %d has length %d, but must have a positive length", block, length)
		}
		end += length
		ends[block] = end
	}
	return Layout{ends}, nil
}

// Len returns the number of indexes.
func (l Layout) Len() int {
	if len(l.ends) == 0 {
		return 0
	}
	return l.ends[len(l.ends)-1]
}

// BlockCount returns the number of blocks.
func (l Layout) BlockCount() int { return len(l.ends) }

// Range returns the first index of a block, and the index after its last.
func (l Layout) Range(block int) (first, end int) {
	if block > 0 {
		first = l.ends[block-1]
	}
	return first, l.ends[block]
}

// FindBlock returns the block that contains index, which must be from 0 to Len()-1.
func (l Layout) FindBlock(index int) int {
	block, _ := slices.BinarySearch(l.ends, index+1)
	return block
}

// Equal reports whether l and other have the same blocks.
func (l Layout) Equal(other Layout) bool { return slices.Equal(l.ends, other.ends) }

func (l Layout) String() string {
	if l.BlockCount() == 1 {
		return fmt.Sprintf("length %d in 1 block", l.Len())
	}
	return fmt.Sprintf("length %d in %d blocks", l.Len(), l.BlockCount())
}

func (l Layout) blockLength(block int) int {
	first, end := l.Range(block)
	return end - first
}

// checkInitialized returns an error if l, the layout of the argument called name, is the zero value.
func (l Layout) checkInitialized(name string) error {
	if l.BlockCount() == 0 {
		return fmt.Errorf("linalg: %s is uninitialized: it has no blocks", name)
	}
	return nil
}

// checkLayoutsMatch returns an error unless the layouts of two named arguments are initialized and equal.
func checkLayoutsMatch(nameA string, a Layout, nameB string, b Layout) error {
	if err := errors.Join(a.checkInitialized(nameA), b.checkInitialized(nameB)); err != nil {
		return err
	}
	if a.Len() != b.Len() || a.BlockCount() != b.BlockCount() {
		return fmt.Errorf("linalg: %s has %v, but %s has %v", nameA, a, nameB, b)
	}
	for block := range a.ends {
		if lengthA, lengthB := a.blockLength(block), b.blockLength(block); lengthA != lengthB {
			return fmt.Errorf("linalg: block %d has length %d in %s, but %d in %s", block, lengthA, nameA, lengthB, nameB)
		}
	}
	return nil
}
