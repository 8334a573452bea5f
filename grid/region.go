package grid

// A region is the memory of a box: planeCount planes of rowCount rows of rowSize bytes.
type region struct {
	memory []byte
	regionGeometry
}

// A regionGeometry locates a region in its memory. Its fields count bytes.
type regionGeometry struct {
	start, planeStride, rowStride int
	planeCount, rowCount, rowSize int
}

// locate returns the geometry of box, which must be within the block's padding.
func (b *block) locate(box Box) regionGeometry {
	if box.cellCount() == 0 {
		return regionGeometry{}
	}
	last := b.layout.lastAxis()
	g := regionGeometry{start: b.offset(box.Low) * b.cellSize, planeCount: 1, rowCount: 1, rowSize: box.extent(last) * b.cellSize}
	if last >= 1 {
		g.rowCount, g.rowStride = box.extent(last-1), b.strides[last-1]*b.cellSize
	}
	if last == 2 {
		g.planeCount, g.planeStride = box.extent(0), b.strides[0]*b.cellSize
	}
	return g
}

func (b *block) region(box Box) region { return b.locate(box).in(viewWords[byte](b.words)) }

func (g regionGeometry) in(memory []byte) region { return region{memory, g} }

func (g regionGeometry) size() int { return g.planeCount * g.rowCount * g.rowSize }

// span returns the distance from the first byte to the end of the last.
func (g regionGeometry) span() int {
	return (g.planeCount-1)*g.planeStride + (g.rowCount-1)*g.rowStride + g.rowSize
}

func (g regionGeometry) isContiguous() bool { return g.span() == g.size() }

// packed returns the geometry of the same rows without gaps, starting at 0.
func (g regionGeometry) packed() regionGeometry {
	g.start, g.planeStride, g.rowStride = 0, g.rowCount*g.rowSize, g.rowSize
	return g
}

// copyCells copies src to dst, which must have the same counts.
func copyCells(dst, src region) {
	for plane := range src.planeCount {
		to, from := dst.start+plane*dst.planeStride, src.start+plane*src.planeStride
		for range src.rowCount {
			if src.rowSize == wordSize { // A face of the last axis has one cell per row, for which a call is slow.
				*(*[wordSize]byte)(dst.memory[to:]) = [wordSize]byte(src.memory[from:])
			} else {
				copy(dst.memory[to:to+src.rowSize], src.memory[from:])
			}
			to, from = to+dst.rowStride, from+src.rowStride
		}
	}
}

// pack returns the cells of r without gaps: its own memory if it is contiguous, and otherwise a copy in *buffer.
func (r region) pack(buffer *[]byte) []byte {
	if r.isContiguous() {
		return r.memory[r.start:][:r.size()]
	}
	copyCells(r.packed().in(resize(buffer, r.size())), r)
	return *buffer
}

// unpack is the inverse of pack.
func (r region) unpack(packed []byte) { copyCells(r, r.packed().in(packed)) }

// resize sets the length of *buffer, whose content is then undefined, and returns it.
func resize[T any](buffer *[]T, length int) []T {
	if cap(*buffer) < length {
		*buffer = make([]T, length)
	}
	*buffer = (*buffer)[:length]
	return *buffer
}
