package comms

import (
	"cmp"
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	isPollingSupported = true

	// maxScannedConns is the number of connections up to which reading each is faster than asking epoll first.
	maxScannedConns = 3
	// pollingCheckInterval is the period at which a poller checks that poll is still being called.
	pollingCheckInterval = time.Millisecond

	armedEvents    = unix.EPOLLIN | unix.EPOLLONESHOT
	disarmedEvents = unix.EPOLLONESHOT
)

// The values of poller.state.
const (
	notPolling   = iota
	polledLately // since the last check
	polledBefore // before the last check, but not since
)

// A poller decides who reads each connection: the goroutines that call poll, or its background reader.
//
// Every socket is in two epoll instances. poll asks readySet for the readable ones. The runtime's network poller waits
// for wakeSet, whose one-shot events wake the background readers. When poll receives from a connection it claims it,
// which disarms it in wakeSet, so that later frames wake no thread. Claims end when polling does.
type poller struct {
	conns atomic.Pointer[[]*peerConn] // append-only, indexed by watch.index
	state atomic.Int32                // changes to or from notPolling only under mu

	closeMu     sync.RWMutex // read-locked while using the descriptors, and write-locked only by close
	isClosed    bool
	readySet    int
	wakeSet     int
	wakeSetFile *os.File
	dispatcher  sync.WaitGroup

	mu      sync.Mutex // taken only when polling starts or stops, and by the first poll that receives from a connection
	claimed []*peerConn
	timer   *time.Timer // calls checkPolling unless state is notPolling
}

// A watch is a poller's state for one connection.
type watch struct {
	index     int32
	isClaimed atomic.Bool
	wakeup    chan struct{}
}

func (w *watch) wakeReader() {
	select {
	case w.wakeup <- struct{}{}:
	default:
	}
}

func newPoller() (*poller, error) {
	p := new(poller)
	p.conns.Store(new([]*peerConn))
	var err error
	if p.readySet, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if p.wakeSet, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		_ = unix.Close(p.readySet)
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	nonblockErr := unix.SetNonblock(p.wakeSet, true) // NewFile then registers it with the runtime's network poller.
	p.wakeSetFile = os.NewFile(uintptr(p.wakeSet), "epoll")
	p.timer = time.AfterFunc(time.Hour, p.checkPolling)
	p.timer.Stop()
	raw, err := p.wakeSetFile.SyscallConn()
	if err = cmp.Or(nonblockErr, err, p.wakeSetFile.SetReadDeadline(time.Time{})); err != nil {
		p.close()
		return nil, err
	}
	p.dispatcher.Go(func() { _ = raw.Read(p.wakeReaders) }) // It fails once the file is closed.
	return p, nil
}

type eventBuffer [16]unix.EpollEvent

// collect returns the events of an epoll instance, without waiting for any.
func (b *eventBuffer) collect(epoll int) []unix.EpollEvent {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(b)), uintptr(len(b)), 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return b[:n]
}

// wakeReaders wakes the background readers of the connections that wakeSet reports.
func (p *poller) wakeReaders(uintptr) (isDone bool) {
	var buffer eventBuffer
	for {
		events := buffer.collect(p.wakeSet)
		for _, event := range events {
			(*p.conns.Load())[event.Fd].watch.wakeReader()
		}
		if len(events) < len(buffer) {
			return false
		}
	}
}

// control calls epoll_ctl for c, unless the poller is closed.
func (p *poller) control(epoll, operation int, c *peerConn, events uint32) error {
	p.closeMu.RLock()
	defer p.closeMu.RUnlock()
	if p.isClosed {
		return net.ErrClosed
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(epoll, operation, c.socket.fd, &unix.EpollEvent{Events: events, Fd: c.watch.index}))
}

// setWakeEvents arms or disarms c. That fails only if c has been removed or the poller closed.
func (p *poller) setWakeEvents(c *peerConn, events uint32) {
	_ = p.control(p.wakeSet, unix.EPOLL_CTL_MOD, c, events)
}

// add makes poll read c. The caller must then call readInBackground.
func (p *poller) add(c *peerConn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := *p.conns.Load()
	c.watch.index, c.watch.wakeup = int32(len(conns)), make(chan struct{}, 1)
	p.conns.Store(new(append(conns, c)))
	return cmp.Or(p.control(p.readySet, unix.EPOLL_CTL_ADD, c, unix.EPOLLIN), p.control(p.wakeSet, unix.EPOLL_CTL_ADD, c, disarmedEvents))
}

// remove stops the events of a broken connection.
func (p *poller) remove(c *peerConn) {
	_ = p.control(p.readySet, unix.EPOLL_CTL_DEL, c, 0)
	_ = p.control(p.wakeSet, unix.EPOLL_CTL_DEL, c, 0)
}

// readInBackground reads c whenever it is readable and not claimed, until it breaks or ctx is cancelled.
func (p *poller) readInBackground(ctx context.Context, c *peerConn) {
	shouldStop := func() bool { return c.watch.isClaimed.Load() || ctx.Err() != nil }
	defer context.AfterFunc(ctx, c.watch.wakeReader)()
	for c.receiveAll(shouldStop) && ctx.Err() == nil {
		if !c.watch.isClaimed.Load() {
			p.setWakeEvents(c, armedEvents)
		}
		<-c.watch.wakeup
	}
}

// poll reads each readable connection once, and claims those from which it receives.
func (p *poller) poll() (progress bool) {
	if p.state.Load() != polledLately && !p.state.CompareAndSwap(polledBefore, polledLately) {
		p.startPolling()
	}
	return p.receiveReady(true)
}

// drain is poll without any effect on the background readers.
func (p *poller) drain() (progress bool) { return p.receiveReady(false) }

func (p *poller) receiveReady(shouldClaim bool) (progress bool) {
	receive := func(c *peerConn) {
		if c.tryReceive() {
			if progress = true; shouldClaim && !c.watch.isClaimed.Load() {
				p.claim(c)
			}
		}
	}
	if conns := *p.conns.Load(); len(conns) <= maxScannedConns {
		for _, c := range conns {
			receive(c)
		}
		return progress
	}
	var buffer eventBuffer
	var events []unix.EpollEvent
	if p.closeMu.RLock(); !p.isClosed {
		events = buffer.collect(p.readySet)
	}
	p.closeMu.RUnlock()
	for _, event := range events {
		receive((*p.conns.Load())[event.Fd])
	}
	return progress
}

func (p *poller) claim(c *peerConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state.Load() != notPolling && !c.watch.isClaimed.Swap(true) {
		p.claimed = append(p.claimed, c)
		p.setWakeEvents(c, disarmedEvents)
	}
}

func (p *poller) startPolling() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state.Swap(polledLately) == notPolling {
		p.timer.Reset(pollingCheckInterval)
	}
}

func (p *poller) checkPolling() {
	if p.state.CompareAndSwap(polledLately, polledBefore) {
		p.timer.Reset(pollingCheckInterval)
	} else {
		p.stopPolling()
	}
}

// stopPolling returns the claimed connections to their background readers.
func (p *poller) stopPolling() {
	if p.state.Load() == notPolling {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer.Stop()
	p.state.Store(notPolling)
	for _, c := range p.claimed {
		c.watch.isClaimed.Store(false)
		p.setWakeEvents(c, armedEvents)
	}
	p.claimed = p.claimed[:0]
}

func (p *poller) close() {
	p.stopPolling()
	p.closeMu.Lock()
	p.isClosed = true
	p.closeMu.Unlock()
	_ = p.wakeSetFile.Close()
	p.dispatcher.Wait()
	_ = unix.Close(p.readySet)
}
