package comms_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/twister2go/twister2/comms"
)

var firstStep = comms.Step{Number: 1}

type delivery struct {
	from    int
	message []byte // the head, followed by the body
	receipt comms.Receipt
}

// A testWorker is a Mesh that forwards the callbacks that it receives to channels.
type testWorker struct {
	*comms.Mesh
	transport *comms.Direct
	messages  chan delivery
	aborted   chan struct{}
	paused    chan struct{}
	failed    chan error
}

func (*testWorker) Allocate(_ int, _ []byte, length int) ([]byte, any) {
	return make([]byte, length), nil
}

func (w *testWorker) Receive(from int, head, body []byte, _ any, r comms.Receipt) {
	w.messages <- delivery{from, append(bytes.Clone(head), body...), r}
}

func (w *testWorker) Aborted() { signal(w.aborted) }
func (w *testWorker) Pause()   { signal(w.paused) }
func (*testWorker) Resume()    {}

func signal(events chan struct{}) {
	select {
	case events <- struct{}{}:
	default:
	}
}

// send sends messages to peer, each with its first third as the head, and flushes them.
func (w *testWorker) send(step comms.Step, peer int, messages ...[]byte) (err error) {
	for _, m := range messages {
		err = errors.Join(err, w.Send(w, step, peer, m[:min(len(m)/3, 255)], m[min(len(m)/3, 255):]))
	}
	return errors.Join(err, w.Flush(w, step, peer))
}

// pollMessage returns the next message, and polls until it has arrived.
func (w *testWorker) pollMessage() delivery {
	for w.CanPoll() && len(w.messages) == 0 {
		w.Poll()
	}
	return <-w.messages
}

// startWorker starts a Mesh with config, whose OnFailure it sets.
func startWorker(t *testing.T, config comms.MeshConfig) *testWorker {
	w := &testWorker{messages: make(chan delivery, 1000), aborted: make(chan struct{}, 1), paused: make(chan struct{}, 1), failed: make(chan error, 1)}
	w.transport, _ = config.Transport.(*comms.Direct)
	config.OnFailure = func(err error) { w.failed <- err }
	w.Mesh = comms.NewMesh(config)
	t.Cleanup(w.Close)
	return w
}

func listenDirect(t *testing.T, host string, credentials comms.Credentials) *comms.Direct {
	d := must(comms.ListenDirect(host, credentials, discardLogger))
	t.Cleanup(d.Close)
	return d
}

// startWorkers starts one worker on host for each value of MeshConfig.TotalCredit.
func startWorkers(t *testing.T, host string, totalCredits ...int) (workers []*testWorker) {
	credentials := comms.NewCredentials()
	var transports []*comms.Direct
	var addresses []string
	for range totalCredits {
		d := listenDirect(t, host, credentials)
		transports, addresses = append(transports, d), append(addresses, d.Address())
	}
	for i, d := range transports {
		d.SetPeers(addresses)
		workers = append(workers, startWorker(t, comms.MeshConfig{Self: i, Workers: len(transports), Transport: d, TotalCredit: totalCredits[i]}))
	}
	return workers
}

func startPair(t *testing.T, totalCredit int) (a, b *testWorker) {
	workers := startWorkers(t, comms.Loopback, totalCredit, totalCredit)
	return workers[0], workers[1]
}

// runOnEachHost runs test without and with TLS.
func runOnEachHost(t *testing.T, test func(t *testing.T, host string)) {
	t.Run("plain", func(t *testing.T) { test(t, comms.Loopback) })
	t.Run("tls", func(t *testing.T) { test(t, tlsHost) })
}

// A manualTransport discards what is sent, and lets the test deliver frames.
type manualTransport struct{ comms.Receiver }

func (m *manualTransport) Start(receiver comms.Receiver) { m.Receiver = receiver }
func (*manualTransport) Send(int, []byte, []byte) error  { return nil }
func (*manualTransport) MaxFrame() int                   { return comms.MaxPublishSize }
func (*manualTransport) Interrupt()                      {}

// startManualWorker starts worker 0 of two.
func startManualWorker(t *testing.T) (*testWorker, *manualTransport) {
	transport := new(manualTransport)
	return startWorker(t, comms.MeshConfig{Workers: 2, Transport: transport}), transport
}

// A hookHandler is a testWorker whose Allocate is replaced.
type hookHandler struct {
	*testWorker
	allocate func(from, length int) []byte
}

func (h hookHandler) Allocate(from int, _ []byte, length int) ([]byte, any) {
	return h.allocate(from, length), nil
}

// enterWithBlockingHandler enters firstStep, and returns a channel that is signalled when a message from
// peer starts to arrive. Its delivery then blocks until the test ends.
func (w *testWorker) enterWithBlockingHandler(t *testing.T, peer int) (blocked chan struct{}) {
	blocked = make(chan struct{}, 1)
	w.Enter(firstStep, hookHandler{w, func(from, length int) []byte {
		if from == peer {
			signal(blocked)
			<-t.Context().Done()
		}
		return make([]byte, length)
	}})
	return blocked
}
