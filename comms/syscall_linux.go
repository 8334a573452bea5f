//go:build !race

package comms

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These system calls never block, so they bypass the scheduler, which would hand
// the thread's other goroutines to a new thread while the kernel copies a large frame.

// readSocket reads into first and then second, which must not be empty.
func readSocket(fd int, first, second []byte) (int, error) {
	return transfer(unix.SYS_RECVFROM, unix.SYS_RECVMSG, fd, first, second, 0)
}

// writeSocket writes first and then second.
func writeSocket(fd int, first, second []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, unix.SYS_SENDMSG, fd, first, second, unix.MSG_NOSIGNAL)
}

// transfer makes the system call scalarCall if first is empty, and otherwise vectorCall.
func transfer(scalarCall, vectorCall uintptr, fd int, first, second []byte, flags uintptr) (int, error) {
	var n uintptr
	var errno unix.Errno
	if len(first) == 0 {
		n, _, errno = unix.RawSyscall6(scalarCall, uintptr(fd), uintptr(unsafe.Pointer(&second[0])), uintptr(len(second)), flags, 0, 0)
	} else {
		vectors := [2]unix.Iovec{{Base: &first[0]}, {Base: unsafe.SliceData(second)}}
		vectors[0].SetLen(len(first))
		vectors[1].SetLen(len(second))
		message := unix.Msghdr{Iov: &vectors[0], Iovlen: 2}
		n, _, errno = unix.RawSyscall(vectorCall, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	}
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
