package dataset

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/twister2go/twister2/dataset/internal/npy"
)

// ArrayElement is a type that an npy file can hold.
type ArrayElement interface {
	~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | ~complex64 | ~complex128
}

// An Array is an npy file with any number of dimensions, whose values are read as T. It is safe for concurrent use.
type Array[T ArrayElement] struct{ file arrayFile }

// An arrayFile is an Array without its type parameter.
type arrayFile struct {
	File
	header      npy.Header
	elementType reflect.Type
}

// OpenArray reads the header of the npy file at path, which may have any memory and byte order. Any real type is
// converted to a float or complex T, and a complex one to a complex T. Any other T must be the file's type.
func OpenArray[T ArrayElement](path string) (*Array[T], error) {
	file, err := openArrayFile(path, reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return &Array[T]{file}, nil
}

func openArrayFile(path string, elementType reflect.Type) (arrayFile, error) {
	files, err := Files(path)
	if err != nil {
		return arrayFile{}, err
	}
	if len(files) > 1 {
		return arrayFile{}, fmt.Errorf("%s: the path names %d files, but an array must be one npy file", path, len(files))
	}
	f := arrayFile{File: files[0], elementType: elementType}
	err = f.withData(func(data *os.File) (err error) {
		prefix := make([]byte, len(npy.Magic))
		if n, _ := data.ReadAt(prefix, 0); !bytes.HasPrefix([]byte(npy.Magic), prefix[:n]) { // ReadHeader reports a failed read.
			return fmt.Errorf("the file starts with %q, and is not in npy format; save it with numpy.save", prefix[:n])
		}
		if f.header, err = npy.ReadHeader(data, f.Size); err != nil {
			return err
		}
		return f.header.CheckConversion(elementType)
	})
	return f, err
}

// withData calls use with the open file, and adds the path to any error.
func (f *arrayFile) withData(use func(data *os.File) error) error {
	data, err := os.Open(f.Path)
	if err == nil {
		defer data.Close() //nolint:errcheck // The file is only read.
		err = use(data)
	}
	if err != nil {
		return pathError(f.Path, err)
	}
	return nil
}

// File returns the file's metadata, for a Source that reads the array.
func (a *Array[T]) File() File { return a.file.File }

// Shape returns the array's extent on each axis.
func (a *Array[T]) Shape() []int { return slices.Clone(a.file.header.Shape) }

// Read reads the values with indexes from low up to, but excluding, high. It stores the value with the indexes i as
// element (i-low)·strides of dst, and changes no other element. low, high and strides have an entry for each axis.
func (a *Array[T]) Read(ctx context.Context, dst []T, low, high, strides []int) error {
	return a.file.read(ctx, npy.AsBytes(dst), len(dst), low, high, strides)
}

func (f *arrayFile) read(ctx context.Context, dst []byte, dstLength int, low, high, strides []int) error {
	shape := f.header.Shape
	if len(low) != len(shape) || len(high) != len(shape) || len(strides) != len(shape) {
		return fmt.Errorf("%s: low %v, high %v and strides %v must each have an entry for each axis of the shape %v", f.Path, low, high, strides, shape)
	}
	lastElement, isEmpty := 0, false
	for axis, extent := range shape {
		if low[axis] < 0 || low[axis] > high[axis] || high[axis] > extent {
			return fmt.Errorf("%s: the range from %v to %v is not within the shape %v", f.Path, low, high, shape)
		}
		lastElement += (high[axis] - low[axis] - 1) * strides[axis]
		isEmpty = isEmpty || low[axis] == high[axis]
	}
	if isEmpty {
		return nil
	}
	if lastElement >= dstLength || slices.ContainsFunc(strides, func(stride int) bool { return stride < 0 }) {
		return fmt.Errorf("%s: the range from %v to %v with the strides %v does not fit in the %d elements of dst", f.Path, low, high, strides, dstLength)
	}
	return f.withData(func(data *os.File) error {
		reader := npy.Reader{Header: f.header, File: data}
		return reader.ReadBox(ctx, dst, f.elementType, low, high, strides)
	})
}

// AppendArrayHeader appends the header of an npy file that holds a row-major array of T. AppendArrayValues must then
// append all of its values.
func AppendArrayHeader[T ArrayElement](dst []byte, shape []int) []byte {
	return npy.AppendHeader(dst, npy.FormatDescr(reflect.TypeFor[T]()), shape...)
}

// AppendArrayValues appends values to an npy file that AppendArrayHeader has begun.
func AppendArrayValues[T ArrayElement](dst []byte, values []T) []byte {
	return npy.AppendValues(dst, values)
}
