package grid

import "golang.org/x/sys/unix"

// minHugeSize is the size from which memory is certain to contain an aligned huge page of 2 MiB.
const minHugeSize = 4 << 20

// adviseHugePages makes the first write to new memory, and strided access to it, several times faster.
func adviseHugePages(memory []byte) {
	if len(memory) >= minHugeSize {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // A failure only costs speed.
	}
}
