package coordinator

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// catchBrokenPipe returns a channel that receives SIGPIPE, the only evidence that an in-process worker
// wrote to a closed standard output. A process that is not Dedicated keeps its own handling of it.
func (c *coordinator) catchBrokenPipe() chan os.Signal {
	broken := make(chan os.Signal, 1)
	if c.Dedicated {
		signal.Notify(broken, syscall.SIGPIPE)
	}
	return broken
}

// isStdoutClosed reports whether c.Stdout has no reader. A SIGPIPE may have been for another descriptor.
func (c *coordinator) isStdoutClosed() bool {
	file, ok := c.Stdout.(*os.File)
	if !ok {
		return false
	}
	state := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLOUT}} //nolint:gosec // A descriptor fits in an int32.
	_, err := unix.Poll(state, 0)
	return err == nil && state[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
