package sparse

import (
	"fmt"
	"iter"
	"math"

	"github.com/twister2go/twister2/internal/kernel/vector"
)

const (
	// sliceRows is the number of rows that a kernel processes together.
	sliceRows = 8
	// tileRows is the number of rows of a tile. It is a multiple of sliceRows.
	tileRows = 1 << 14
	// sortWindowRows is the number of consecutive rows whose segments are sorted by length.
	sortWindowRows = 1024
	// maxPanelColumns is the number of elements of x that a panel reads, which should fit in the L2 cache.
	maxPanelColumns = 1 << 15
	// maxSegmentLength bounds the padding that one long row causes.
	maxSegmentLength = 256

	// MaxRows is the maximum number of rows of a Block.
	MaxRows = math.MaxInt32
)

// A Block is consecutive rows of a square matrix. Its local columns are those with the indexes of its rows. The other
// columns that have entries are its ghost columns, which are numbered in ascending order.
type Block struct {
	rowCount, ghostCount int
	tiles                []tile
}

type tile struct {
	runCounts []uint32 // for each complete group of sliceRows rows
	// runs has a run's first column in the low 32 bits, and the index of its first value in runValues in the high ones.
	runs      []uint64
	runValues []float64

	localPanels, ghostPanels []panel
}

// A panel holds the segments of one tile in one range of columns, in slices of sliceRows segments. Padding has the
// value 0, and repeats a row and column that have an entry.
type panel struct {
	firstColumn int
	widths      []uint16 // for each slice: the length of its segments
	rows        []uint16 // for each segment, relative to the tile
	// columns, which are relative to firstColumn, and values have element j of a slice's segment i at j*sliceRows + i.
	columns []uint16
	values  []float64
}

// Multiply sets y to the product of the block with x, for its local columns, and ghosts, for the others. It calls
// waitForGhosts once, between the two. If needsDot is true, it
// returns the dot product of x and y.
func (b *Block) Multiply(y, x, ghosts []float64, waitForGhosts func(), needsDot bool) (dot float64) {
	if len(y) != b.rowCount || len(x) != b.rowCount || len(ghosts) != b.ghostCount {
		panic(fmt.Sprintf("linalg: a block has %d rows and %d ghost columns, but y, x and ghosts have lengths %d, %d and %d",
			b.rowCount, b.ghostCount, len(y), len(x), len(ghosts)))
	}
	finishTile := func(i int) {
		if needsDot {
			dot += vector.Dot(sliceTile(x, i), sliceTile(y, i))
		}
	}
	for i := range b.tiles {
		t := &b.tiles[i]
		if t.multiplyLocal(sliceTile(y, i), x); len(t.ghostPanels) == 0 {
			finishTile(i)
		}
	}
	waitForGhosts()
	for i := range b.tiles {
		if panels := b.tiles[i].ghostPanels; len(panels) > 0 {
			addPanels(panels, sliceTile(y, i), ghosts)
			finishTile(i)
		}
	}
	return dot
}

// sliceTile returns the elements of v that belong to the rows of a tile.
func sliceTile(v []float64, tileIndex int) []float64 {
	return v[tileIndex*tileRows : min((tileIndex+1)*tileRows, len(v))]
}

func (t *tile) multiplyLocal(y, x []float64) {
	if len(t.runs) == 0 {
		clear(y)
	} else {
		t.multiplyRuns(y, x)
		clear(y[len(t.runCounts)*sliceRows:])
	}
	addPanels(t.localPanels, y, x)
}

func addPanels(panels []panel, y, x []float64) {
	for i := range panels {
		panels[i].addSegments(y, x)
	}
}

// LocalEntries yields the entries in local columns, with indexes relative to the block's first row.
func (b *Block) LocalEntries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for i := range b.tiles {
			if t := &b.tiles[i]; !t.yieldRuns(i*tileRows, yield) || !yieldPanels(t.localPanels, i*tileRows, yield) {
				return
			}
		}
	}
}

// GhostEntries yields the other entries. Their Col is the number of a ghost column.
func (b *Block) GhostEntries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for i := range b.tiles {
			if !yieldPanels(b.tiles[i].ghostPanels, i*tileRows, yield) {
				return
			}
		}
	}
}

func unpackRun(run uint64) (column, valueIndex int) { return int(uint32(run)), int(run >> 32) }

func (t *tile) yieldRuns(firstRow int, yield func(Entry) bool) bool {
	runs := t.runs
	for slice, count := range t.runCounts {
		for _, run := range runs[:count] {
			column, valueIndex := unpackRun(run)
			for lane := range sliceRows {
				if !yield(Entry{firstRow + slice*sliceRows + lane, column + lane, t.runValues[valueIndex+lane]}) {
					return false
				}
			}
		}
		runs = runs[count:]
	}
	return true
}

func yieldPanels(panels []panel, firstRow int, yield func(Entry) bool) bool {
	for _, p := range panels {
		index := 0
		for slice, width := range p.widths {
			for end := index + int(width)*sliceRows; index < end; index++ {
				row := firstRow + int(p.rows[slice*sliceRows+index%sliceRows])
				if p.values[index] != 0 && !yield(Entry{row, p.firstColumn + int(p.columns[index]), p.values[index]}) {
					return false
				}
			}
		}
	}
	return true
}
