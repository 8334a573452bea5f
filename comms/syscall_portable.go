//go:build !linux || race

package comms

import "golang.org/x/sys/unix"

// The race detector sees the memory that these wrappers access, and orders a read after the write that it receives.

// readSocket reads into first and then second, which must not be empty.
func readSocket(fd int, first, second []byte) (int, error) {
	return unix.Readv(fd, [][]byte{first, second})
}

// writeSocket writes first and then second.
func writeSocket(fd int, first, second []byte) (int, error) {
	return unix.Writev(fd, [][]byte{first, second})
}
