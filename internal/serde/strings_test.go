package serde

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"unsafe"
)

func TestStringRunsMatchOneByOneEncoding(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c, _ := For(reflect.TypeFor[string]())
	for _, count := range []int{0, 1, 2, 7, 100, 30_000} {
		texts := make([]string, count)
		for i := range texts {
			text := make([]byte, random.IntN([]int{18, 18, 18, 200}[i%4]))
			for j := range text {
				text[j] = byte(random.Uint32())
			}
			texts[i] = string(text)
		}
		encodeOneByOne := func(limit, stride int) (buf []byte, count int) {
			for ; count*stride < len(texts) && len(buf) < limit; count++ {
				text := texts[count*stride]
				buf = append(binary.AppendUvarint(buf, uint64(len(text))), text...)
			}
			return buf, count
		}
		for range 50 {
			limit, stride, memory := random.IntN(300), 1+random.IntN(3), make([]byte, 400)
			capacity := random.IntN(300)
			expected, expectedCount := encodeOneByOne(limit, stride)
			actual, actualCount := c.Fill(memory[:0:capacity], limit, unsafe.Pointer(unsafe.SliceData(texts)), count, stride)
			if !bytes.Equal(actual, expected) || actualCount != expectedCount || slices.Max(memory[capacity:]) != 0 {
				t.Fatalf("with limit %d, stride %d and capacity %d, %d strings gave %q, expected %d and %q", limit, stride, capacity, actualCount, actual, expectedCount, expected)
			}
		}
		expected, _ := encodeOneByOne(1<<30, 1)
		encoded, decoded := c.AppendAll(nil, unsafe.Pointer(unsafe.SliceData(texts)), count), make([]string, count)
		destination := unsafe.Pointer(unsafe.SliceData(decoded))
		if err := c.DecodeAll(encoded, destination, count); err != nil || !bytes.Equal(encoded, expected) || !slices.Equal(decoded, texts) {
			t.Errorf("%d strings do not survive encoding: %v", count, err)
		}
		if count > 0 && c.DecodeAll(encoded[:len(encoded)-1], destination, count) == nil {
			t.Errorf("a truncated encoding of %d strings was accepted", count)
		}
	}
}

func BenchmarkShortStrings(b *testing.B) {
	c, _ := For(reflect.TypeFor[[]string]())
	texts := make([]string, 1000)
	for i := range texts {
		texts[i] = fmt.Sprint("msg-", 3*i)
	}
	encoded := c.Append(nil, unsafe.Pointer(&texts))
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			encoded = c.Append(encoded[:0], unsafe.Pointer(&texts))
		}
	})
	b.Run("decode", func(b *testing.B) {
		var decoded []string
		for b.Loop() {
			if err := c.DecodeAll(encoded, unsafe.Pointer(&decoded), 1); err != nil {
				b.Fatal(err)
			}
		}
	})
}
