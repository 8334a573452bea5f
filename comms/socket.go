package comms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxHandshakeSize limits the bytes that are read from a connection before it is authenticated, TLS records included.
const maxHandshakeSize = 32 << 10

var errHandshakeSize = fmt.Errorf("the handshake exceeds %d bytes", maxHandshakeSize)

// errWouldBlock is a temporary net.Error, so crypto/tls keeps its state and can be called again.
var errWouldBlock error = unix.EAGAIN

// A socket is a TCP connection. During the handshake it is an ordinary, blocking net.Conn. detach then removes it from
// the Go runtime's network poller, which would otherwise wake a thread for each frame that a polling thread reads anyway.
// From then on Read does not block, and Write only appends to a buffer, which flush sends.
type socket struct {
	net.Conn
	handshakeBytes int // read so far

	isDetached bool
	fd         int
	mayRead    bool // permits one system call in readParts
	hasRead    bool // that call has returned data

	outputMu sync.Mutex // crypto/tls also writes while it reads, for example an alert.
	output   []byte
}

func (s *socket) detach() error {
	raw, err := s.Conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	err = cmp.Or(err, os.NewSyscallError("dup", dupErr))
	s.isDetached = err == nil
	_ = s.Close() // The duplicate keeps the connection open.
	return err
}

func (s *socket) Read(p []byte) (int, error) {
	if s.isDetached {
		return s.readParts(nil, p)
	}
	if s.handshakeBytes == maxHandshakeSize {
		return 0, errHandshakeSize
	}
	n, err := s.Conn.Read(p[:min(len(p), maxHandshakeSize-s.handshakeBytes)])
	s.handshakeBytes += n
	return n, err
}

// readParts reads into first and then second, if mayRead is set. It returns errWouldBlock if it reads nothing.
func (s *socket) readParts(first, second []byte) (int, error) {
	if !s.mayRead {
		return 0, errWouldBlock
	}
	s.mayRead = false
	n, err := readSocket(s.fd, first, second)
	switch {
	case isRetryable(err):
		return 0, errWouldBlock
	case err != nil:
		return 0, os.NewSyscallError("read", err)
	case n == 0:
		return 0, io.EOF
	}
	s.hasRead = true
	return n, nil
}

func isRetryable(err error) bool {
	return err == unix.EAGAIN || err == unix.EINTR //nolint:errorlint // System calls do not wrap their errors.
}

func (s *socket) Write(p []byte) (int, error) {
	if !s.isDetached {
		return s.Conn.Write(p)
	}
	s.outputMu.Lock()
	defer s.outputMu.Unlock()
	s.output = append(s.output, p...)
	return len(p), nil
}

// flush sends the output that Write has buffered, followed by data. Whenever the kernel's buffer is full,
// it calls onFull, with whether it has sent anything since the previous call. Calls must not overlap.
func (s *socket) flush(data []byte, onFull func(hasSent bool) error) error {
	s.outputMu.Lock()
	buffered := s.output
	s.outputMu.Unlock()
	bufferedLength := len(buffered)
	for hasSent := true; len(buffered)+len(data) > 0; {
		n, err := writeSocket(s.fd, buffered, data)
		switch {
		case err == nil:
			fromBuffered := min(n, len(buffered))
			buffered, data, hasSent = buffered[fromBuffered:], data[n-fromBuffered:], true
		case isRetryable(err):
			if err := onFull(hasSent); err != nil {
				return err
			}
			hasSent = false
		default:
			return os.NewSyscallError("write", err)
		}
	}
	if bufferedLength > 0 {
		s.outputMu.Lock()
		defer s.outputMu.Unlock()
		s.output = s.output[:copy(s.output, s.output[bufferedLength:])]
	}
	return nil
}

// awaitEvents sleeps until the socket has one of events, which is unix.POLLIN or unix.POLLOUT, or has failed.
// It lends a duplicate of the descriptor to the runtime's network poller, so it blocks no thread.
func (s *socket) awaitEvents(ctx context.Context, events int16) error {
	fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("dup", err)
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer func() { _ = file.Close() }()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	await := raw.Read
	if events == unix.POLLOUT {
		await = raw.Write
	}
	err = await(func(fd uintptr) (isReady bool) {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, 0)
		return n > 0 || errors.Is(err, unix.EINTR)
	})
	return cmp.Or(context.Cause(ctx), err)
}

// shutdown ends the connection in both directions, but keeps the descriptor.
func (s *socket) shutdown() { _ = unix.Shutdown(s.fd, unix.SHUT_RDWR) } // It fails if the peer has reset the connection.
