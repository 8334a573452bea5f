package comms_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/twister2go/twister2/comms"
)

func TestListenerRefusesClientThatIsNotAPeer(t *testing.T) {
	endpoint, w := startListener(t, time.Minute)
	for _, name := range []string{"", "1.1.0", "0.1.1", "0.0.0", "0.2.0", "0.-1.0"} {
		c := dialRaw(t, endpoint)
		c.send(strings.Replace(connectLine, clientName, name, 1) + "PING\r\n")
		c.expectRefusal(t, "Authorization Violation")
	}
	first, second := dialRaw(t, endpoint), dialRaw(t, endpoint)
	first.send(connectLine + "PING\r\n")
	first.expectPong(t)
	second.send(connectLine + "PING\r\n")
	second.expectRefusal(t, "Duplicate Link")
	mustSucceed(t, w.Err())
}

func TestListenerRefusesMalformedFrame(t *testing.T) {
	endpoint, w := startListener(t, time.Minute)
	c := dialRaw(t, endpoint)
	c.send(fmt.Sprintf("%sPUB f %d\r\n%s\r\n", connectLine, comms.HeaderSize, strings.Repeat("x", comms.HeaderSize)))
	c.expectRefusal(t, "Malformed Frame")
	if err := <-w.failed; !strings.Contains(err.Error(), "worker 0 lost its link to worker 1: Malformed Frame") {
		t.Errorf("the Mesh failed with %v", err)
	}
}

func TestUnauthenticatedConnectionsAreEvictedAndExcludeNoPeer(t *testing.T) {
	runOnEachHost(t, func(t *testing.T, host string) {
		const excessCount = 50
		workers := startWorkers(t, host, 1024, 1024)
		endpoint, _, _ := strings.Cut(workers[1].transport.Address(), "#")
		var idle []net.Conn
		for range len(workers) + comms.SpareHandshakes + excessCount {
			conn := must(net.Dial("tcp", endpoint))
			t.Cleanup(func() { _ = conn.Close() })
			idle = append(idle, conn)
		}
		for _, conn := range idle[:excessCount] {
			if text, _ := io.ReadAll(conn); strings.Contains(string(text), "Timeout") {
				t.Fatal("a connection beyond the limit was kept until its handshake timed out")
			}
		}
		workers[1].Enter(firstStep, workers[1])
		mustSucceed(t, workers[0].send(firstStep, 1, []byte("admitted")))
		expectMessages(t, workers[1].awaitMessage, []byte("admitted"))
	})
}

func TestListenerLimitsTheSizeOfATLSHandshake(t *testing.T) {
	endpoint, _, _ := strings.Cut(startWorkers(t, tlsHost, 1024, 1024)[0].transport.Address(), "#")
	conn := must(net.Dial("tcp", endpoint))
	defer func() { _ = conn.Close() }()
	// Three records hold most of a ClientHello of 65,535 bytes, which crypto/tls would wait for.
	record := append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xff, 0xff}, make([]byte, 0x4000-4)...)
	for range 3 {
		_, _ = conn.Write(record)
	}
	mustSucceed(t, conn.SetReadDeadline(time.Now().Add(20*time.Second))) // It precedes the listener's own timeout.
	if _, err := io.ReadAll(conn); strings.Contains(fmt.Sprint(err), "timeout") {
		t.Error("the listener kept the connection open")
	}
}

// sendTo sends a message from a new worker 1 to the worker 0 at address.
func sendTo(t *testing.T, address string, credentials comms.Credentials) error {
	d := listenDirect(t, tlsHost, credentials)
	d.SetPeers([]string{address, ""})
	return startWorker(t, comms.MeshConfig{Self: 1, Workers: 2, Transport: d}).send(firstStep, 0, []byte("message"))
}

func TestDirectLinkRequiresTheRunsKeyAndTheListenersName(t *testing.T) {
	credentials := comms.NewCredentials()
	start := func() (*testWorker, string) {
		d := listenDirect(t, tlsHost, credentials)
		d.SetPeers(make([]string, 2))
		return startWorker(t, comms.MeshConfig{Workers: 2, Transport: d}), d.Address()
	}
	w, address := start()
	_, siblingAddress := start()
	endpoint, name, _ := strings.Cut(address, "#")
	sibling, _, _ := strings.Cut(siblingAddress, "#")

	if err := sendTo(t, sibling+"#"+name, credentials); !strings.Contains(fmt.Sprint(err), sibling+" (Authorization Violation)") {
		t.Errorf("another listener of the run returned %v", err)
	}
	if err := sendTo(t, address, comms.NewCredentials()); !strings.Contains(fmt.Sprint(err), "does not hold this run's key") {
		t.Errorf("another run's credentials returned %v", err)
	}
	noCertificate := &tls.Config{InsecureSkipVerify: true} //nolint:gosec // The test is of the listener's check of the client.
	if client, err := nats.Connect(endpoint, nats.Token(credentials.Token+name), nats.Name(clientName), nats.TLSHandshakeFirst(), nats.Secure(noCertificate)); err == nil {
		client.Close()
		t.Error("a client without a certificate was accepted")
	}

	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = silent.Close() }()
	w.Enter(firstStep, w)
	mustSucceed(t, sendTo(t, silent.Addr().String()+","+sibling+","+address, credentials))
	expectMessages(t, w.awaitMessage, []byte("message"))
}

// A new version of nats.go may need another way to stop its flusher; see unflushedConn.
func TestNATSFlusherExits(t *testing.T) {
	a, b := startPair(t, 1024)
	mustSucceed(t, a.send(firstStep, 1, []byte("dialed")), b.send(firstStep, 0, []byte("accepted")))
	for deadline := time.Now().Add(time.Minute); ; {
		var stacks strings.Builder
		mustSucceed(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		if !strings.Contains(stacks.String(), "(*Conn).flusher") && strings.Contains(stacks.String(), "(*Conn).readLoop") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("a flusher is running, or no client is:\n%s", &stacks)
		}
	}
}

func TestListenDirectTLSRequiresTLSOnLoopback(t *testing.T) {
	credentials := comms.NewCredentials()
	d := must(comms.ListenDirectTLS(comms.Loopback, credentials, discardLogger))
	t.Cleanup(d.Close)
	d.SetPeers(make([]string, 2))
	w := startWorker(t, comms.MeshConfig{Workers: 2, Transport: d})
	if err := sendTo(t, d.Address(), comms.NewCredentials()); !strings.Contains(fmt.Sprint(err), "does not hold this run's key") {
		t.Errorf("another run's credentials returned %v", err)
	}
	w.Enter(firstStep, w)
	mustSucceed(t, sendTo(t, d.Address(), credentials))
	expectMessages(t, w.awaitMessage, []byte("message"))
}

func TestEvictedPeerDialsAgain(t *testing.T) {
	endpoint, w := startListener(t, time.Minute)
	proxy := must(net.Listen("tcp", "127.0.0.1:0"))
	var group sync.WaitGroup
	t.Cleanup(group.Wait)
	defer func() { _ = proxy.Close() }()
	group.Go(func() {
		for evictedCount := 0; ; evictedCount++ {
			client, err := proxy.Accept()
			if err != nil {
				return
			}
			if evictedCount == 3 {
				server := must(net.Dial("tcp", endpoint))
				group.Go(func() { _, _ = io.Copy(client, server) })
				_, _ = io.Copy(server, client)
				_ = server.Close()
			}
			_ = client.Close()
		}
	})
	mustSucceed(t, sendTo(t, proxy.Addr().String(), comms.Credentials{Token: testToken}))
	expectMessages(t, w.awaitMessage, []byte("message"))
}
