package dataset

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twister2go/twister2/dataset/internal/decimal"
	"github.com/twister2go/twister2/dataset/internal/npy"
)

// A CSV builds rows of comma-separated text in memory. The zero value is ready to use. To format in parallel, use one
// CSV per partition and concatenate the bytes in order.
type CSV struct {
	text      []byte
	cellCount int // in the row being built
}

// Bytes returns the rows that have been added. The slice is valid until the next modification.
func (c *CSV) Bytes() []byte { return c.text }

// Reset discards the rows and keeps the buffer.
func (c *CSV) Reset() { c.text, c.cellCount = c.text[:0], 0 }

// EndRowTo is EndRow for output that need not fit in memory: once the buffer has 64 KiB, it writes the buffer to out
// and resets it. The caller must write the remaining Bytes.
func (c *CSV) EndRowTo(out io.Writer) error {
	const flushBytes = 64 << 10
	if c.EndRow(); len(c.text) < flushBytes {
		return nil
	}
	defer c.Reset()
	_, err := out.Write(c.text)
	return err
}

// Header adds a row of column names. Numeric names are quoted, to distinguish them from data.
func (c *CSV) Header(names ...string) {
	for _, name := range names {
		if isNumber(name) {
			c.separate()
			c.quote(name)
		} else {
			c.Text(name)
		}
	}
	c.EndRow()
}

// Block adds a row for each of the block's input rows: its id if it has one, then
// its values, which are blank if the row was skipped.
func (c *CSV) Block(block Block) {
	c.text = slices.Grow(c.text, 20*len(block.Data))
	for input, row := range block.InputRows() {
		if block.IDs != nil {
			c.Text(block.IDs[input])
		}
		for column := range block.Cols {
			if row < 0 {
				c.Text("")
			} else {
				c.Float(block.Data[row*block.Cols+column])
			}
		}
		c.EndRow()
	}
}

// Float adds a cell with the shortest representation that parses to the same float64.
func (c *CSV) Float(value float64) {
	c.separate()
	format := byte('f')
	if magnitude := math.Abs(value); magnitude != 0 && (magnitude < 1e-4 || magnitude >= 1e16) {
		format = 'e'
	}
	c.text = strconv.AppendFloat(c.text, value, format, -1, 64)
}

// Int adds a cell with an integer.
func (c *CSV) Int(value int) {
	c.separate()
	c.text = strconv.AppendInt(c.text, int64(value), 10)
}

// Text adds a cell, quoted if necessary; "" is a blank cell. Text for which IsFormula is true is prefixed with an
// apostrophe.
func (c *CSV) Text(text string) {
	c.separate()
	switch {
	case IsFormula(text):
		c.quote("'" + text)
	case text == notAvailable, // quoted, it is not a missing value
		strings.TrimSpace(text) != text, strings.ContainsAny(text, ",\"\r\n;\t#"): // some readers split at ; and tab, or treat # as a comment
		c.quote(text)
	default:
		c.text = append(c.text, text...)
	}
}

// IsFormula reports whether a spreadsheet would evaluate text as a formula: it starts with =, +, - or @, and is neither
// a number nor a single sign.
func IsFormula(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && strings.IndexByte("=+-@", text[0]) >= 0 && text != "+" && text != "-" && !isNumber(text)
}

// EndRow ends the row.
func (c *CSV) EndRow() {
	if c.cellCount == 1 && (len(c.text) == 0 || c.text[len(c.text)-1] == '\n') {
		c.quote("") // readers skip an empty line, which would misalign the later rows
	}
	c.text, c.cellCount = append(c.text, '\n'), 0
}

func (c *CSV) separate() {
	if c.cellCount > 0 {
		c.text = append(c.text, ',')
	}
	c.cellCount++
}

func (c *CSV) quote(text string) {
	c.text = append(append(append(c.text, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

func isNumber(text string) bool {
	_, ok := decimal.Parse([]byte(text), '.')
	return ok
}

// AppendNpyHeader appends the header of an npy file that holds a float64 matrix. AppendNpyRows must then append exactly
// rows rows.
func AppendNpyHeader(dst []byte, rows, cols int) []byte {
	return npy.AppendHeader(dst, "<f8", rows, cols)
}

// AppendNpyRows appends a row for each of the block's input rows; a skipped row is all NaN.
func AppendNpyRows(dst []byte, block Block) []byte {
	if len(block.Skipped) == 0 {
		return npy.AppendValues(dst, block.Data)
	}
	missing := slices.Repeat([]float64{math.NaN()}, block.Cols)
	for _, row := range block.InputRows() {
		if row < 0 {
			dst = npy.AppendValues(dst, missing)
		} else {
			dst = npy.AppendValues(dst, block.Row(row))
		}
	}
	return dst
}

// NpyLabels formats labels as a one-dimensional npy array, in parts that are concatenated in order. Its dtype is the
// first of bool, int64, float64 and string that can represent all classes.
type NpyLabels struct {
	Classes Classes
	// Type is the declared type of the labels, or "". A text type gives strings, whatever the classes.
	Type ColumnType
	// Gaps must be set if any block has skipped rows. They become NaN or "", so booleans and integers become float64.
	Gaps bool
}

// encodeClasses returns the array's dtype, and the encodings of a skipped row and of each class, in that order.
func (l NpyLabels) encodeClasses() (descr string, cells [][]byte) {
	numbers, whole := l.Classes.Numbers()
	if inferred := l.Classes.InferType(); !l.Type.IsText() && inferred == Bool || l.Type == Bool && slices.Equal(numbers, []float64{0, 1}) {
		numbers, cells = nil, [][]byte{{0}}
		for _, class := range l.Classes {
			value := parseNumberOrBool(class)
			numbers, cells = append(numbers, value), append(cells, []byte{byte(value)})
		}
		if !l.Gaps {
			return "|b1", cells
		}
		cells = nil
	}
	if numbers == nil || l.Type.IsText() {
		longest := 1
		for _, class := range l.Classes {
			longest = max(longest, utf8.RuneCountInString(class))
		}
		for _, class := range slices.Concat(Classes{""}, l.Classes) {
			cell := make([]byte, 4*longest)
			for i, char := range []rune(class) {
				binary.LittleEndian.PutUint32(cell[4*i:], uint32(char))
			}
			cells = append(cells, cell)
		}
		return fmt.Sprint("<U", longest), cells
	}
	descr, bits := "<f8", math.Float64bits
	if whole && !l.Gaps {
		descr, bits = "<i8", func(value float64) uint64 { return uint64(int64(value)) }
	}
	for _, value := range slices.Concat([]float64{math.NaN()}, numbers) {
		cells = append(cells, binary.LittleEndian.AppendUint64(nil, bits(value)))
	}
	return descr, cells
}

// AppendHeader appends the npy header. AppendRows must then append exactly rows rows.
func (l NpyLabels) AppendHeader(dst []byte, rows int) []byte {
	descr, _ := l.encodeClasses()
	return npy.AppendHeader(dst, descr, rows)
}

// AppendRows appends a label for each of the block's input rows: Classes[labels[row]] unless it was skipped.
func (l NpyLabels) AppendRows(dst []byte, block Block, labels []int32) []byte {
	if len(block.Skipped) > 0 && !l.Gaps {
		panic("dataset: a block has skipped rows, but NpyLabels.Gaps is not set")
	}
	_, cells := l.encodeClasses()
	dst = slices.Grow(dst, len(cells[0])*(block.Rows+len(block.Skipped)))
	for _, row := range block.InputRows() {
		cell := cells[0]
		if row >= 0 {
			cell = cells[1+labels[row]]
		}
		dst = append(dst, cell...)
	}
	return dst
}
