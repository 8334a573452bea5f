package coordinator

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twister2go/twister2/cluster"
	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/internal/controlplane/coordinator/machine"
	"github.com/twister2go/twister2/internal/protocol"
	"github.com/twister2go/twister2/internal/storage/filecache"
	"github.com/twister2go/twister2/internal/sys"
)

// connect opens the control connection, closing any previous one, and stores its address in c.bootstrap.
func (c *coordinator) connect() error {
	c.disconnect()
	c.bootstrap.Networks, c.bootstrap.LoopbackTLS = c.Settings.Networks, c.Settings.LoopbackTLS
	open := c.startEmbeddedServer
	if c.Settings.NATS.URL != "" {
		open = c.dialExternalServer
	}
	conn, disconnect, err := open()
	if err != nil {
		return err
	}
	controlConn := &protocol.Conn{Conn: conn}
	c.conn.Store(controlConn)
	c.disconnect, c.disconnected = sync.OnceFunc(disconnect), false
	if c.Pool == nil { // A pool has no vertices that declare files, and must not serve files to external workers.
		c.fileKey = rand.Text()
		if err := filecache.Serve(conn, c.run.WorkDir, filecache.Key(c.fileKey), c.closed); err != nil {
			return err
		}
	}
	return controlConn.OnWorkerMessage(func(id protocol.WorkerID, message protocol.WorkerMessage) {
		if message.History == nil {
			c.postEvent(machine.Received{WorkerID: id, WorkerMessage: message})
			return
		}
		message.History.Attempt = id.Attempt
		c.history.Record(*message.History)
	})
}

func (c *coordinator) dialExternalServer() (conn *comms.Conn, disconnect func(), err error) {
	n := c.Settings.NATS
	server := comms.ExternalServer{URL: n.URL, CredentialsFile: n.Credentials, CAFile: n.CA, CertFile: n.Cert, KeyFile: n.Key}
	c.bootstrap.ExternalServer = server
	conn, err = comms.DialExternal(server, c.bootstrap.Credentials, func(err error) {
		c.postEvent(machine.Disconnected{Cause: fmt.Sprintf("the coordinator lost its connection to the NATS server at %v: %v", server, err)})
	})
	return conn, conn.Close, err
}

func (c *coordinator) startEmbeddedServer() (conn *comms.Conn, disconnect func(), err error) {
	listen, advertised := comms.Loopback, []string{comms.Loopback}
	layout := c.Engine.Layout()
	remote := layout.Remote
	if remote || c.acceptsRemoteWorkers(layout) {
		// A login node may not be on the workers' network, so a failed lookup falls back to all interfaces.
		if listen, err = sys.FindAddress(c.Settings.Networks); err == nil {
			advertised = []string{listen}
		} else if layout.Confined { // A misspelled network.interface must not expose every interface.
			return nil, nil, err
		} else if advertised, err = sys.ListAddresses(); err != nil {
			return nil, nil, err
		} else {
			listen = comms.AllInterfaces
		}
	}
	server, err := comms.Listen(listen, c.bootstrap.Credentials, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, nil, err
	}
	if c.bootstrap.Coordinator = server.AddressOn(advertised...); !remote && listen == comms.AllInterfaces {
		c.bootstrap.Coordinator, c.externalAddress = server.AddressOn(comms.Loopback), c.bootstrap.Coordinator
	}
	if conn, err = server.Connect(func(err error) {
		c.postEvent(machine.CoordinatorFailed{Cause: "the coordinator's server failed: " + err.Error()})
	}); err != nil {
		server.Close()
		return nil, nil, err
	}
	return conn, func() { conn.Close(); server.Close() }, nil
}

// acceptsRemoteWorkers reports whether external workers on other hosts may join this pool. A pool
// that is confined to this host listens only on loopback, unless network.interface is set.
func (c *coordinator) acceptsRemoteWorkers(layout cluster.Layout) bool {
	return c.Pool != nil && !c.Type.IsLocal() && (!layout.Confined || len(c.Settings.Networks) > 0)
}

// getNetworkScope returns the network that the links between layout's workers need.
func getNetworkScope(layout cluster.Layout) protocol.NetworkScope {
	switch {
	case layout.Workers == 1:
		return protocol.SingleWorker
	case !layout.Remote || len(slices.Compact(slices.Clone(layout.Hosts))) == 1:
		return protocol.OneHost
	}
	return protocol.ManyHosts
}

// openControlPlane opens the control connection and starts the background goroutines. The
// returned function kills the workers, closes the connection and waits for the goroutines.
func (c *coordinator) openControlPlane() (closeControlPlane func(), err error) {
	c.bootstrap.Credentials, c.disconnect = comms.NewCredentials(), func() {}
	closeControlPlane = func() {
		close(c.closed)
		c.attempt.Load().kill()
		c.disconnect()
		c.background.Wait()
	}
	c.attempt.Store(&attempt{kill: func() {}})
	if err := c.connect(); err != nil {
		closeControlPlane()
		return nil, err
	}
	// Empty messages renew the workers' leases. They have their own goroutine, because a slow disk can block the event loop.
	c.background.Go(func() {
		sys.RunPeriodically(c.closed, time.Second, func() { c.broadcast(protocol.CoordinatorMessage{}) })
	})
	c.background.Go(func() {
		select {
		case <-time.After(2 * time.Second): // A run that succeeds sooner needs no copy of its binary.
			c.saveProgramOnce()
		case <-c.closed:
		}
	})
	return closeControlPlane, nil
}

// send ignores errors: a worker that misses a message is detected by a timeout or its exit.
func (c *coordinator) send(id protocol.WorkerID, message protocol.CoordinatorMessage) {
	_ = c.conn.Load().SendToWorker(id, message)
}

func (c *coordinator) broadcast(message protocol.CoordinatorMessage) {
	for _, id := range c.attempt.Load().workerIDs {
		c.send(id, message)
	}
}

// drainEvents passes the workers' remaining messages, such as logs and profiles, to handle. It
// sends itself a sentinel with the zero WorkerID, which the server delivers after all of them.
func (c *coordinator) drainEvents(handle func(machine.Event)) {
	if c.conn.Load().SendToCoordinator(protocol.WorkerID{}, protocol.WorkerMessage{}) != nil {
		return
	}
	for {
		switch e := (<-c.events).(type) {
		case machine.CoordinatorFailed, machine.Disconnected:
			return
		case machine.Received:
			if e.WorkerID == (protocol.WorkerID{}) {
				return
			}
			handle(e)
		}
	}
}
