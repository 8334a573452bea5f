package sys

import "golang.org/x/sys/unix"

// yield calls sched_yield.
func yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
