package grid

import (
	"math/bits"
	"sync"
)

// spareBuffers holds the second buffers of Iterate, by the bit length of their capacity. A block needs one only while it
// computes, so a worker has about one per thread instead of one per block.
var spareBuffers [bits.UintSize]sync.Pool

// borrowBuffer returns wordCount words with undefined content. The caller may replace them with other storage of a
// block before it calls releaseBuffer.
func borrowBuffer(wordCount int) *[]uint64 {
	for class := bits.Len(uint(wordCount)); class <= bits.Len(uint(addSpareCapacity(wordCount))); class++ {
		if buffer, ok := spareBuffers[class].Get().(*[]uint64); ok && cap(*buffer) >= wordCount {
			*buffer = (*buffer)[:wordCount]
			return buffer
		}
	}
	return new(allocateWords(wordCount, true))
}

func releaseBuffer(buffer *[]uint64) { spareBuffers[bits.Len(uint(cap(*buffer)))].Put(buffer) }

// addSpareCapacity returns a capacity with which the storage of a block can later serve a slightly larger one, or one
// with wider padding. That saves page faults, which cost as much as dozens of steps.
func addSpareCapacity(wordCount int) int {
	return wordCount + roundUp(wordCount/8, cacheLineSize/wordSize)
}

// allocateWords returns wordCount zeros.
func allocateWords(wordCount int, hasSpareCapacity bool) []uint64 {
	capacity := wordCount
	if hasSpareCapacity {
		capacity = addSpareCapacity(wordCount)
	}
	words := make([]uint64, wordCount, capacity)
	adviseHugePages(viewWords[byte](words))
	return words
}
