//go:build !linux

package comms

import (
	"context"

	"golang.org/x/sys/unix"
)

const isPollingSupported = false

// A poller leaves all reading to the background readers on systems without epoll.
type poller struct{}

type watch struct{}

func newPoller() (*poller, error) { return new(poller), nil }

// readInBackground reads c whenever it is readable, until it breaks or ctx is cancelled.
func (*poller) readInBackground(ctx context.Context, c *peerConn) {
	for c.receiveAll(func() bool { return ctx.Err() != nil }) {
		if err := c.socket.awaitEvents(ctx, unix.POLLIN); err != nil {
			if ctx.Err() == nil {
				c.direct.mesh.failLink(c.inbound.link.peer, err)
			}
			return
		}
	}
}

func (*poller) add(*peerConn) error    { return nil }
func (*poller) remove(*peerConn)       {}
func (*poller) poll() (progress bool)  { return false }
func (*poller) drain() (progress bool) { return false }
func (*poller) stopPolling()           {}
func (*poller) close()                 {}
