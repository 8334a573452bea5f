package comms

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// connectTimeout replaces the 2 s defaults of NATS for connecting, authenticating and flushing,
// which are too short when hundreds of workers start concurrently.
const connectTimeout = 30 * time.Second

// embeddedServer is the part of *server.Server that Server uses. A field of the concrete
// type would make every importer of this package compile nats-server's generic types again.
type embeddedServer interface {
	nats.InProcessConnProvider
	Addr() net.Addr
	Shutdown()
	WaitForShutdown()
}

// A Server is an embedded, unclustered NATS server that accepts only the processes of one run.
type Server struct {
	nats        embeddedServer
	credentials Credentials
	// name is empty if the server does not use TLS. Otherwise it is appended to the authentication token,
	// so that a client which reaches another server of the same run is rejected.
	name string
}

// Listen starts a server on host, at a port that the operating system chooses.
// Unless host is a loopback IP address, the server requires mutual TLS.
func Listen(host string, credentials Credentials, logger *slog.Logger) (*Server, error) {
	return startServer(host, server.RANDOM_PORT, newServerName(!isLoopback(host)), credentials, logger)
}

// fixedServerName replaces the random Server.name where clients compute the address in advance, with AddressAt.
const fixedServerName = "known"

// ListenAt starts a server that requires mutual TLS. Port 0 selects a free port. No other server that ListenAt
// starts may use the same credentials, because clients could not distinguish the two.
func ListenAt(host string, port int, credentials Credentials, logger *slog.Logger) (*Server, error) {
	return startServer(host, cmp.Or(port, server.RANDOM_PORT), fixedServerName, credentials, logger)
}

// AddressAt returns the address of a server that ListenAt starts.
func AddressAt(host string, port int) string {
	return address{[]string{net.JoinHostPort(host, strconv.Itoa(port))}, fixedServerName}.String()
}

// startServer starts a NATS server, which requires mutual TLS if name is not empty. See Server.name.
func startServer(host string, port int, name string, credentials Credentials, logger *slog.Logger) (*Server, error) {
	if host == "" || credentials.Token == "" {
		return nil, fmt.Errorf("a NATS server needs a host and credentials")
	}
	options := &server.Options{
		Host:            host,
		Port:            port,
		Authorization:   credentials.Token,
		AuthTimeout:     connectTimeout.Seconds(),
		MaxPayload:      8 << 20,
		NoSigs:          true,
		NoSystemAccount: true,
		// Credit-based flow control bounds the data in flight, and heartbeat timeouts detect dead
		// peers, so the server must never disconnect a client as slow or unresponsive.
		MaxPending:            1 << 30,
		WriteDeadline:         24 * time.Hour,
		PingInterval:          24 * time.Hour,
		DisableShortFirstPing: true,
	}
	var err error
	if name != "" {
		options.Authorization += name
		options.TLSHandshakeFirst, options.TLSTimeout = true, connectTimeout.Seconds()
		if options.TLSConfig, err = credentials.newTLSConfig(); err != nil {
			return nil, err
		}
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("start NATS server: %w", err)
	}
	log := &serverLog{logger: logger}
	s.SetLogger(log, false, false)
	s.Start()
	log.started.Store(true)
	if fatal := log.fatal.Load(); fatal != nil {
		s.Shutdown()
		return nil, fmt.Errorf("start NATS server on %s: %s", host, *fatal)
	}
	return &Server{nats: s, credentials: credentials, name: name}, nil
}

// Address returns the server's address for Dial. For a server that listens on all interfaces, use AddressOn.
func (s *Server) Address() string { return s.AddressOn(hostOf(s.nats.Addr().String())) }

// AddressOn returns the server's address for the given names or IP addresses of its host, in order of preference.
func (s *Server) AddressOn(hosts ...string) string {
	return formatAddress(hosts, s.nats.Addr(), s.name)
}

// Connect returns an in-process connection, which uses no socket. If the connection ends other than by
// Close, onLost is called once; it must not call Close.
func (s *Server) Connect(onLost func(error)) (*Conn, error) {
	c := newConn()
	if err := c.open("nats://in-process", onLost, nats.InProcessServer(s.nats), nats.Token(s.credentials.Token+s.name), disablePings); err != nil {
		return nil, fmt.Errorf("connect to this process's NATS server: %w", err)
	}
	return c, nil
}

// Close closes every connection and waits for the server's goroutines.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog forwards the NATS server's warnings and errors to logger at debug level, and records a fatal error.
type serverLog struct {
	logger  *slog.Logger
	fatal   atomic.Pointer[string]
	started atomic.Bool // Earlier warnings are only about the options set in startServer.
}

func (l *serverLog) Fatalf(format string, v ...any) { l.fatal.Store(new(fmt.Sprintf(format, v...))) }
func (l *serverLog) Errorf(format string, v ...any) { l.Warnf(format, v...) }
func (l *serverLog) Warnf(format string, v ...any) {
	if l.started.Load() {
		l.logger.Debug("NATS server: " + fmt.Sprintf(format, v...))
	}
}
func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}
