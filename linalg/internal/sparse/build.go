package sparse

import (
	"cmp"
	"slices"
)

// NewBlock returns the Block of m, whose first row has index firstRow in the whole matrix, and its ghost columns. m must
// have at most MaxRows rows. Its elements are overwritten.
func NewBlock(m CSR, firstRow int) (block Block, ghostColumns []int) {
	rowCount := m.RowCount()
	ghosts := newGhostIndex(m.Elements, firstRow, firstRow+rowCount)
	block = Block{rowCount: rowCount, ghostCount: len(ghosts.columns)}
	builder := tileBuilder{
		local: newPanelBuilder(rowCount), ghost: newPanelBuilder(block.ghostCount), sharedValues: map[float64]int{},
	}
	localRows := make([][]Element, 0, min(tileRows, rowCount))
	for first := 0; first < rowCount; first += tileRows {
		localRows = localRows[:0]
		for i := first; i < min(first+tileRows, rowCount); i++ {
			// Move the local elements to the front of the row, and renumber all columns.
			row := m.Row(i)
			localStart, _ := FindColumn(row, firstRow)
			localEnd, _ := FindColumn(row, firstRow+rowCount)
			slices.Reverse(row[:localStart])
			slices.Reverse(row[localStart:localEnd])
			slices.Reverse(row[:localEnd])
			local, ghost := row[:localEnd-localStart], row[localEnd-localStart:]
			for j := range local {
				local[j].Col -= firstRow
			}
			for j := range ghost {
				ghost[j].Col = ghosts.find(ghost[j].Col)
			}
			localRows = append(localRows, local)
			builder.ghost.addRow(i-first, ghost)
		}
		block.tiles = append(block.tiles, builder.build(localRows))
	}
	return block, ghosts.columns
}

// A tileBuilder holds the buffers that the tiles of a block reuse.
type tileBuilder struct {
	local, ghost panelBuilder
	runs         []uint64
	runValues    []float64
	sharedValues map[float64]int // the index in runValues of sliceRows copies of a value
}

// build returns the tile with the given local elements, which it overwrites, and the rows that were added to b.ghost.
func (b *tileBuilder) build(rows [][]Element) tile {
	b.runs, b.runValues = b.runs[:0], b.runValues[:0]
	clear(b.sharedValues)
	runCounts := make([]uint32, len(rows)/sliceRows)
	for slice := range runCounts {
		previousCount := len(b.runs)
		b.extractRuns((*[sliceRows][]Element)(rows[slice*sliceRows:]))
		runCounts[slice] = uint32(len(b.runs) - previousCount)
	}
	for i, row := range rows {
		b.local.addRow(i, row)
	}
	return tile{runCounts, slices.Clone(b.runs), slices.Clone(b.runValues), b.local.build(), b.ghost.build()}
}

// extractRuns moves each diagonal on which all rows have an element from rows to b.runs.
func (b *tileBuilder) extractRuns(rows *[sliceRows][]Element) {
	var positions [sliceRows]int
	// isComplete advances positions to the diagonal that starts at column.
	isComplete := func(column int) bool {
		for lane, row := range rows {
			for positions[lane] < len(row) && row[positions[lane]].Col < column+lane {
				positions[lane]++
			}
			if positions[lane] == len(row) || row[positions[lane]].Col != column+lane {
				return false
			}
		}
		return true
	}
	for _, element := range rows[0] {
		if len(b.runValues) < maxRunValues && isComplete(element.Col) {
			var values [sliceRows]float64
			for lane, row := range rows {
				values[lane], row[positions[lane]].Value = row[positions[lane]].Value, 0
			}
			b.runs = append(b.runs, uint64(element.Col)|uint64(b.storeValues(values))<<32)
		}
	}
	for lane, row := range rows {
		rows[lane] = slices.DeleteFunc(row, func(element Element) bool { return element.Value == 0 })
	}
}

// maxRunValues keeps the value index of a run within 32 bits.
const maxRunValues = 1 << 30

// storeValues returns the index of values in b.runValues.
func (b *tileBuilder) storeValues(values [sliceRows]float64) int {
	index := len(b.runValues)
	if isUniform := !slices.ContainsFunc(values[1:], func(value float64) bool { return value != values[0] }); isUniform {
		if shared, ok := b.sharedValues[values[0]]; ok {
			return shared
		}
		b.sharedValues[values[0]] = index
	}
	b.runValues = append(b.runValues, values[:]...)
	return index
}

type segment struct {
	row      int
	elements []Element
}

// A panelBuilder collects the segments of one tile at a time.
type panelBuilder struct {
	panelColumns int
	segments     [][]segment // by panel
}

// newPanelBuilder divides columnCount columns into as few panels as possible, of equal width.
func newPanelBuilder(columnCount int) panelBuilder {
	panelCount := max(divideRoundingUp(columnCount, maxPanelColumns), 1)
	return panelBuilder{divideRoundingUp(columnCount, panelCount), make([][]segment, panelCount)}
}

func divideRoundingUp(a, b int) int { return (a + b - 1) / b }

// addRow adds the elements of a row, which must not change until build has returned.
func (b *panelBuilder) addRow(row int, elements []Element) {
	for len(elements) > 0 {
		index := elements[0].Col / b.panelColumns
		length, _ := FindColumn(elements[:min(len(elements), maxSegmentLength)], (index+1)*b.panelColumns)
		b.segments[index] = append(b.segments[index], segment{row, elements[:length]})
		elements = elements[length:]
	}
}

// build returns the panels that have segments, and resets b.
func (b *panelBuilder) build() (panels []panel) {
	for index, segments := range b.segments {
		if len(segments) > 0 {
			panels = append(panels, newPanel(index*b.panelColumns, segments))
			b.segments[index] = segments[:0]
		}
	}
	return panels
}

func newPanel(firstColumn int, segments []segment) panel {
	// The order alternates between windows, so that a slice that spans two has segments of similar length.
	slices.SortFunc(segments, func(a, b segment) int {
		window, longer := a.row/sortWindowRows, len(a.elements)-len(b.elements)
		switch {
		case window != b.row/sortWindowRows:
			return a.row - b.row
		case longer == 0:
			return cmp.Or(a.row-b.row, a.elements[0].Col-b.elements[0].Col)
		case window%2 == 0:
			return -longer
		default:
			return longer
		}
	})
	sliceCount, valueCount := divideRoundingUp(len(segments), sliceRows), 0
	widths := make([]uint16, sliceCount)
	for i, s := range segments {
		widths[i/sliceRows] = max(widths[i/sliceRows], uint16(len(s.elements)))
	}
	for _, width := range widths {
		valueCount += int(width) * sliceRows
	}
	p := panel{
		firstColumn: firstColumn, widths: widths, rows: make([]uint16, 0, sliceCount*sliceRows),
		columns: make([]uint16, valueCount), values: make([]float64, valueCount),
	}
	offset := 0
	for slice := range slices.Chunk(segments, sliceRows) {
		width := int(widths[len(p.rows)/sliceRows])
		for lane := range sliceRows {
			s := slice[min(lane, len(slice)-1)]
			p.rows = append(p.rows, uint16(s.row))
			for j := range width {
				index, element := offset+j*sliceRows+lane, s.elements[min(j, len(s.elements)-1)]
				if p.columns[index] = uint16(element.Col - firstColumn); lane < len(slice) && j < len(s.elements) {
					p.values[index] = element.Value
				}
			}
		}
		offset += width * sliceRows
	}
	return p
}
