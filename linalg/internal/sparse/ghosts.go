package sparse

import (
	"math/bits"
	"slices"
)

// A ghostIndex numbers the ghost columns of a block. It is a bitmap with ranks, in pages that are allocated only for
// ranges that have a ghost column.
type ghostIndex struct {
	pages   []*ghostPage
	columns []int // in ascending order
}

const pageWords, pageColumns = 64, 64 * 64

type ghostPage [pageWords]struct {
	bitmap    uint64
	firstRank int // the number of ghost columns before those in bitmap
}

// newGhostIndex indexes the columns of elements that are outside [firstLocal, endLocal).
func newGhostIndex(elements []Element, firstLocal, endLocal int) (index ghostIndex) {
	for _, element := range elements {
		if element.Col >= firstLocal && element.Col < endLocal {
			continue
		}
		page := element.Col / pageColumns
		if page >= len(index.pages) {
			index.pages = slices.Grow(index.pages, page+1-len(index.pages))[:page+1]
		}
		if index.pages[page] == nil {
			index.pages[page] = new(ghostPage)
		}
		index.pages[page][element.Col/64%pageWords].bitmap |= 1 << (element.Col % 64)
	}
	for i, page := range index.pages {
		for j := 0; page != nil && j < pageWords; j++ {
			page[j].firstRank = len(index.columns)
			for bitmap := page[j].bitmap; bitmap != 0; bitmap &= bitmap - 1 {
				index.columns = append(index.columns, i*pageColumns+j*64+bits.TrailingZeros64(bitmap))
			}
		}
	}
	return index
}

// find returns the index of a ghost column in g.columns.
func (g *ghostIndex) find(column int) int {
	word := g.pages[column/pageColumns][column/64%pageWords]
	return word.firstRank + bits.OnesCount64(word.bitmap&(1<<(column%64)-1))
}
