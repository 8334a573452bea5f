package comms_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/twister2go/twister2/comms"
)

const (
	testToken = "the-token"
	// clientName is that of worker 1 of attempt 0, when it dials worker 0.
	clientName  = "0.1.0"
	connectLine = `CONNECT {"verbose":false,"name":"` + clientName + `","auth_token":"` + testToken + `"}` + "\r\n"
)

// A startServerFunc starts a server that passes the payloads of subject "f" to worker 0 of two, which is in firstStep.
type startServerFunc func(t *testing.T, handshakeTimeout time.Duration) (endpoint string, w *testWorker)

func startListener(t *testing.T, handshakeTimeout time.Duration) (string, *testWorker) {
	d := listenDirect(t, comms.Loopback, comms.Credentials{Token: testToken})
	d.SetHandshakeTimeout(handshakeTimeout)
	d.SetPeers(make([]string, 2))
	w := startWorker(t, comms.MeshConfig{Workers: 2, Transport: d})
	w.Enter(firstStep, w)
	return d.Address(), w
}

func startNATSServer(t *testing.T, handshakeTimeout time.Duration) (string, *testWorker) {
	s := must(server.NewServer(&server.Options{
		Host: comms.Loopback, Port: server.RANDOM_PORT, NoSigs: true, Authorization: testToken, AuthTimeout: handshakeTimeout.Seconds(),
	}))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	w, transport := startManualWorker(t)
	w.Enter(firstStep, w)
	if handshakeTimeout == time.Minute { // With a shorter one, the subscriber's own handshake might time out.
		subscriber := must(nats.Connect(s.ClientURL(), nats.Token(testToken)))
		t.Cleanup(subscriber.Close)
		must(subscriber.Subscribe("f", func(m *nats.Msg) { transport.Deliver(m.Data) }))
		mustSucceed(t, subscriber.Flush())
	}
	return s.Addr().String(), w
}

// A rawClient writes and reads the protocol's lines itself.
type rawClient struct {
	net.Conn
	reader *bufio.Reader
	info   string
}

func dialRaw(t *testing.T, endpoint string) *rawClient {
	conn := must(net.Dial("tcp", endpoint))
	t.Cleanup(func() { _ = conn.Close() })
	c := &rawClient{Conn: conn, reader: bufio.NewReader(conn)}
	c.info = must(c.reader.ReadString('\n'))
	return c
}

// send ignores errors, because a server may close the connection before it has read everything.
func (c *rawClient) send(text string) { _, _ = io.WriteString(c, text) }

// readReply returns the next line, or "" once the connection is closed. It skips the INFO and PING that a server may send at any time.
func (c *rawClient) readReply() string {
	for {
		if line, _ := c.reader.ReadString('\n'); !strings.HasPrefix(line, "INFO ") && line != "PING\r\n" {
			return line
		}
	}
}

func (c *rawClient) expectPong(t *testing.T) {
	t.Helper()
	if reply := c.readReply(); reply != "PONG\r\n" {
		t.Fatalf("the reply is %q, expected PONG", reply)
	}
}

// expectRefusal checks that the server sends -ERR with reason and closes the connection. If reason is anyReason, -ERR is optional.
func (c *rawClient) expectRefusal(t *testing.T, reason string) {
	t.Helper()
	reply := c.readReply()
	if reason != anyReason && reply != "-ERR '"+reason+"'\r\n" || reply != "" && !strings.HasPrefix(reply, "-ERR ") {
		t.Fatalf("the reply is %q, expected -ERR with reason %q", reply, reason)
	}
	if reply := c.readReply(); reply != "" {
		t.Errorf("the server sent %q instead of closing the connection", reply)
	}
}

const anyReason = "any"

// formatPublish returns the line that format makes of the frame's size, followed by the frame.
func formatPublish(format string, sequence int, body string) string {
	frame := comms.EncodeFrame(sequence, body)
	return fmt.Sprintf(format, len(frame)) + string(frame) + "\r\n"
}

type protocolTest struct {
	name             string
	handshakeTimeout time.Duration
	run              func(t *testing.T, endpoint string)
	expectedMessages []string
}

func newRefusedHandshakeTest(name, input, reason string) protocolTest {
	return protocolTest{name, time.Minute, func(t *testing.T, endpoint string) {
		c := dialRaw(t, endpoint)
		c.send(input)
		c.expectRefusal(t, reason)
	}, nil}
}

// newAuthenticatedTests returns tests that send input directly after CONNECT, and after the first PONG.
// The server must refuse it with reason, or accept it if reason is empty.
func newAuthenticatedTests(name, input, reason string, expectedMessages ...string) (tests []protocolTest) {
	for _, predecessor := range []string{"CONNECT", "PONG"} {
		tests = append(tests, protocolTest{name + " after " + predecessor, time.Minute, func(t *testing.T, endpoint string) {
			c := dialRaw(t, endpoint)
			if c.send(connectLine); predecessor == "PONG" {
				c.send("PING\r\n")
				c.expectPong(t)
			}
			if c.send(input); reason != "" {
				c.expectRefusal(t, reason)
				return
			}
			c.send("PING\r\nping\r\nPING\n")
			for range 3 {
				c.expectPong(t)
			}
		}, expectedMessages})
	}
	return tests
}

func listProtocolTests() []protocolTest {
	const unknown, unauthorized, longLine = "Unknown Protocol Operation", "Authorization Violation", "maximum control line exceeded"
	longBody, padding := strings.Repeat("long\r\n", 40_000), strings.Repeat("x", 2*comms.MaxControlLine)
	tests := []protocolTest{
		{"INFO", time.Minute, func(t *testing.T, endpoint string) {
			var info struct {
				MaxPayload   int  `json:"max_payload"`
				AuthRequired bool `json:"auth_required"`
			}
			line := dialRaw(t, endpoint).info
			text, isInfo := strings.CutPrefix(line, "INFO ")
			if !isInfo || json.Unmarshal([]byte(text), &info) != nil || info.MaxPayload != comms.MaxPublishSize || !info.AuthRequired {
				t.Errorf("the first line is %q", line)
			}
		}, nil},
		{"nats.go publishes", time.Minute, func(t *testing.T, endpoint string) {
			client := must(nats.Connect(endpoint, nats.Token(testToken), nats.Name(clientName)))
			defer client.Close()
			mustSucceed(t,
				client.Publish("f", comms.EncodeFrame(1, "short")), client.Publish("other", make([]byte, client.MaxPayload())), client.Flush(),
				client.PublishRequest("f", "reply", comms.EncodeFrame(2, longBody)), client.Flush())
			if err := client.Publish("f", make([]byte, comms.MaxPublishSize+1)); !errors.Is(err, nats.ErrMaxPayload) {
				t.Errorf("an oversized payload returned %v", err)
			}
		}, []string{"short", longBody}},
		{"nats.go with a wrong token", time.Minute, func(t *testing.T, endpoint string) {
			for _, token := range []string{"", testToken[1:], testToken + "x"} {
				if client, err := nats.Connect(endpoint, nats.Token(token), nats.Name(clientName)); !errors.Is(err, nats.ErrAuthorization) {
					client.Close()
					t.Errorf("token %q returned %v", token, err)
				}
			}
		}, nil},
		{"stalled handshake", 200 * time.Millisecond, func(t *testing.T, endpoint string) {
			silent, slow := dialRaw(t, endpoint), dialRaw(t, endpoint)
			slow.send(connectLine[:20])
			silent.expectRefusal(t, "Authentication Timeout")
			slow.expectRefusal(t, "Authentication Timeout")
		}, nil},
		newRefusedHandshakeTest("wrong token", strings.Replace(connectLine, testToken, "other", 1), unauthorized),
		newRefusedHandshakeTest("PING before CONNECT", "PING\r\n", unauthorized),
		newRefusedHandshakeTest("PUB before CONNECT", formatPublish("PUB f %d\r\n", 1, "body"), unauthorized),
		newRefusedHandshakeTest("HTTP request", "GET / HTTP/1.1\r\n\r\n", unauthorized),
		newRefusedHandshakeTest("CONNECT without JSON", "CONNECT {\r\n", anyReason),
		newRefusedHandshakeTest("endless CONNECT", "CONNECT "+strings.Repeat(padding, 16), anyReason),
	}
	add := func(name, input, reason string, expectedMessages ...string) {
		tests = append(tests, newAuthenticatedTests(name, input, reason, expectedMessages...)...)
	}
	add("pipelined PUB", formatPublish("PUB f %d\r\n", 1, "a\r\nPING\r\n")+formatPublish("PUB f %d\r\n", 2, longBody), "", "a\r\nPING\r\n", longBody)
	add("lower case and tabs", formatPublish("pub\t f \t%d \r\n", 1, "body"), "", "body")
	add("line without CR", formatPublish("PUB f %d\n", 1, "body"), "", "body")
	add("reply subject", formatPublish("PUB f reply %d\r\n", 1, "body"), "", "body")
	add("other subjects", "PUB g 0\r\n\r\nPUB f.g 1\r\nx\r\n"+formatPublish("PUB f %d\r\n", 1, "body"), "", "body")
	add("unsolicited PONG", "PONG\r\n", "")
	add("unknown operation", "GET f\r\n", unknown)
	add("empty line", "\r\n", unknown)
	add("leading space", " PING\r\n", unknown)
	add("payload longer than its size", "PUB g 1\r\nxy\r\n", unknown)
	add("payload without CR", "PUB g 1\r\nx\n", unknown)
	add("oversized payload", fmt.Sprintf("PUB f %d\r\n", comms.MaxPublishSize+1), "Maximum Payload Violation")
	add("long control line", "PUB "+padding+" 0\r\n\r\n", longLine)
	add("endless control line", "PUB "+padding, longLine)
	for _, arguments := range []string{"f", "f -1", "f +1", "f 1x", "f 18446744073709551617", "f a b 1"} {
		add("PUB "+arguments, "PUB "+arguments+"\r\n", anyReason)
	}
	return tests
}

func TestListenerAndNATSServerFollowTheSameProtocol(t *testing.T) {
	for serverName, start := range map[string]startServerFunc{"listener": startListener, "nats-server": startNATSServer} {
		for _, test := range listProtocolTests() {
			t.Run(serverName+"/"+test.name, func(t *testing.T) {
				endpoint, w := start(t, test.handshakeTimeout)
				test.run(t, endpoint)
				for _, expected := range test.expectedMessages {
					expectMessages(t, w.awaitMessage, []byte(expected))
				}
				if len(w.messages) > 0 {
					t.Errorf("%d unexpected messages were delivered", len(w.messages))
				}
			})
		}
	}
}
