package npy

import (
	"bytes"
	"testing"
)

// FuzzRead checks that every file whose header is accepted can be read to its end.
func FuzzRead(f *testing.F) {
	file := AppendValues(AppendHeader(nil, "<f8", 2, 1), []float64{1, 2})
	f.Add(file)
	f.Add(file[:20])
	f.Add([]byte(Magic + "\x03\x00\x32\x00\x00\x00{'descr':'>i2','fortran_order':True,'shape':(2,2)}aabbccdd"))
	f.Fuzz(func(t *testing.T, file []byte) {
		header, err := ReadHeader(bytes.NewReader(file), int64(len(file)))
		if err != nil || header.AsMatrix() != nil || header.Rows == 0 || header.Cols == 0 {
			return
		}
		if header.Rows*header.Cols > len(file) {
			t.Fatalf("%d x %d values are promised in %d bytes", header.Rows, header.Cols, len(file))
		}
		reader := Reader{Header: header, File: bytes.NewReader(file)}
		if err := reader.Read(make([]float64, header.Rows*header.Cols), 0, header.Rows, nil); err != nil {
			t.Fatal(err)
		}
	})
}
