// Package npy reads rows and boxes from NumPy's .npy files, and encodes their headers and values.
package npy

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Magic is the prefix of every npy file.
const Magic = "\x93NUMPY"

const maxHeaderBytes = 1 << 20

// MaxDataOffset is the longest prefix of a file that ReadHeader reads.
const MaxDataOffset = int64(len(Magic)) + 6 + maxHeaderBytes

// A Header describes an array.
type Header struct {
	Shape []int
	// Rows and Cols are set by AsMatrix. An array of one dimension has one column.
	Rows, Cols int

	valueType
	descr     string
	bigEndian bool
	fortran   bool
	offset    int64 // of the first value
}

var (
	descrField = regexp.MustCompile(`['"]descr['"]\s*:\s*(\[|['"][^'"]*['"])`)
	orderField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeField = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)

	errTruncated = errors.New("the file is truncated within its npy header")
	errDamaged   = errors.New("the npy header is damaged")
)

// ReadHeader reads the header of a file of format version 1, 2 or 3, and verifies that the file's size matches the
// declared shape.
func ReadHeader(file io.ReaderAt, fileSize int64) (Header, error) {
	var prefix [len(Magic) + 6]byte
	if fileSize < int64(len(prefix)) {
		return Header{}, errTruncated
	}
	if err := readAt(file, prefix[:], 0); err != nil {
		return Header{}, err
	}
	start, length := int64(len(prefix)), int64(binary.LittleEndian.Uint32(prefix[8:]))
	switch version := prefix[len(Magic)]; {
	case version == 1:
		start, length = start-2, length&0xffff
	case version != 2 && version != 3:
		return Header{}, fmt.Errorf("npy format version %d is unknown; versions 1 to 3 can be read", version)
	}
	if length > maxHeaderBytes {
		return Header{}, errDamaged
	}
	if start+length > fileSize {
		return Header{}, errTruncated
	}
	text := make([]byte, length)
	if err := readAt(file, text, start); err != nil {
		return Header{}, err
	}
	descr, order, shape := descrField.FindSubmatch(text), orderField.FindSubmatch(text), shapeField.FindSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return Header{}, errDamaged
	}
	h := Header{fortran: string(order[1]) == "True", offset: start + length}
	if err := h.setType(strings.Trim(string(descr[1]), `'"`)); err != nil {
		return Header{}, err
	}
	if err := h.setShape(string(shape[1])); err != nil {
		return Header{}, err
	}
	return h, h.checkSize(fileSize - h.offset)
}

const advice = `save it with array.astype("float64")`

func (h *Header) setType(descr string) error {
	h.descr = descr
	code := strings.TrimLeft(descr, "<>|=")
	switch chars, err := strconv.ParseUint(strings.TrimPrefix(descr, "<U"), 10, 16); {
	case err == nil && chars > 0 && descr[0] == '<':
		h.kind, h.size = 'U', 4*int(chars)
		return nil
	case code == "O":
		return errors.New(`the array holds pickled objects; save it with array.astype("float64"), or labels with array.astype("str")`)
	case descr == "[":
		return errors.New("the array has named fields; save a plain matrix of numbers")
	case slices.Contains([]string{"f12", "f16", "c24", "c32"}, code):
		return errors.New("the array holds long doubles, whose layout the file does not record; " + advice)
	case !slices.Contains([]string{"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1", "c8", "c16"}, code):
		return h.newTypeError()
	}
	h.size, _ = strconv.Atoi(code[1:]) // The list above has only valid numbers.
	h.kind, h.bigEndian = code[0], descr[0] == '>'
	return nil
}

func (h *Header) newTypeError() error {
	return fmt.Errorf("the array's type %.20q is neither float nor integer; %s", h.descr, advice)
}

// AsMatrix sets Rows and Cols, or returns the reason why the array is not a real matrix.
func (h *Header) AsMatrix() error {
	if h.kind == 'c' {
		return h.newTypeError()
	}
	if len(h.Shape) != 1 && len(h.Shape) != 2 {
		return fmt.Errorf("the array has %d dimensions, but a table has 1 or 2; reshape it to (rows, columns)", len(h.Shape))
	}
	if h.Rows, h.Cols = h.Shape[0], 1; len(h.Shape) == 2 {
		h.Cols = h.Shape[1]
	}
	return nil
}

// HoldsText reports whether the values are strings, which only Reader.AppendText can read.
func (h Header) HoldsText() bool { return h.kind == 'U' }

// HoldsBools reports whether the values are booleans, which are read as 0 and 1.
func (h Header) HoldsBools() bool { return h.kind == 'b' }

// HoldsFloats reports whether the values are floating-point numbers.
func (h Header) HoldsFloats() bool { return h.kind == 'f' }

func (h *Header) setShape(shape string) error {
	for field := range strings.FieldsSeq(strings.NewReplacer(",", " ", "L", "").Replace(shape)) { // Python 2 wrote 150L
		extent, err := strconv.Atoi(field)
		if err != nil || extent < 0 {
			return errDamaged
		}
		h.Shape = append(h.Shape, extent)
	}
	return nil
}

func (h *Header) checkSize(dataBytes int64) error {
	values := uint64(1) // saturates
	for _, extent := range h.Shape {
		var overflow uint64
		if overflow, values = bits.Mul64(values, uint64(extent)); overflow != 0 {
			values = math.MaxUint64
		}
	}
	switch size, shape := uint64(h.size), cmp.Or(joinShape(h.Shape, " x "), "1"); {
	case values > uint64(dataBytes)/size:
		return fmt.Errorf("the file is truncated: it holds %d of its %s values", uint64(dataBytes)/size, shape)
	case values*size < uint64(dataBytes):
		return fmt.Errorf("%d bytes follow the array's %s values; save one array per file", uint64(dataBytes)-values*size, shape)
	}
	return nil
}

func joinShape(shape []int, separator string) string {
	extents := make([]string, len(shape))
	for axis, extent := range shape {
		extents[axis] = strconv.Itoa(extent)
	}
	return strings.Join(extents, separator)
}

// AppendHeader appends the header of a row-major array. descr is in NumPy's notation, such as "<f8".
func AppendHeader(dst []byte, descr string, shape ...int) []byte {
	const alignment, prefix = 64, len(Magic) + 4
	tuple := joinShape(shape, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, tuple)
	text += strings.Repeat(" ", alignment-1-(prefix+len(text))%alignment) + "\n"
	dst = append(dst, Magic+"\x01\x00"...)
	return append(binary.LittleEndian.AppendUint16(dst, uint16(len(text))), text...)
}

func readAt(file io.ReaderAt, dst []byte, offset int64) error {
	if n, err := file.ReadAt(dst, offset); n < len(dst) {
		return err
	}
	return nil
}
