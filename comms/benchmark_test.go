package comms_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/twister2go/twister2/comms"
)

// benchmarkPeerVariable holds the exchangeConfig in the process that BenchmarkExchange starts.
const benchmarkPeerVariable = "TWISTER2_TEST_EXCHANGE_PEER"

type exchangeConfig struct {
	Host             string
	Credentials      comms.Credentials
	Size, Iterations int
	Threads          int
}

// An exchanger swaps a buffer with its peer, and polls while it waits.
type exchanger struct {
	destination   []byte
	receivedCount atomic.Int64
}

func (e *exchanger) Allocate(int, []byte, int) ([]byte, any) { return e.destination, nil }
func (e *exchanger) Receive(_ int, _, _ []byte, _ any, r comms.Receipt) {
	r.Release()
	e.receivedCount.Add(1)
}
func (*exchanger) Aborted() {}
func (*exchanger) Pause()   {}
func (*exchanger) Resume()  {}

// runExchange runs worker self, whose peer is at the other end of input and output. It calls
// onWarm after the first exchanges, and onDone after config.Iterations more.
func runExchange(config exchangeConfig, self int, input io.Reader, output io.Writer, onWarm, onDone func()) {
	const warmupCount = 10
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(config.Threads))
	transport := must(comms.ListenDirect(config.Host, config.Credentials, discardLogger))
	defer transport.Close()
	lines, addresses := bufio.NewScanner(input), make([]string, 2)
	fmt.Fprintln(output, transport.Address())
	lines.Scan()
	addresses[1-self] = lines.Text()
	transport.SetPeers(addresses)
	mesh := comms.NewMesh(comms.MeshConfig{Self: self, Workers: 2, Transport: transport, TotalCredit: 16 << 20, OnFailure: func(error) {}})
	defer mesh.Close()

	step, head, source := comms.Step{Number: 1}, make([]byte, 8), make([]byte, config.Size)
	for i := range source {
		source[i] = byte(i)
	}
	e := &exchanger{destination: make([]byte, config.Size)}
	mesh.Enter(step, e)
	defer mesh.Leave()
	for i := range int64(warmupCount + config.Iterations) {
		if i == warmupCount {
			onWarm()
		}
		_ = mesh.Send(e, step, 1-self, head, source)
		for err := mesh.Flush(e, step, 1-self); e.receivedCount.Load() <= i; err = mesh.Err() {
			if err != nil {
				panic(err)
			}
			if mesh.Poll(); !mesh.CanPoll() {
				runtime.Gosched()
			}
		}
	}
	onDone()
	fmt.Fprintln(output) // Neither worker closes its connection before the other has received everything.
	lines.Scan()
}

func runBenchmarkPeer(encodedConfig string) {
	var config exchangeConfig
	if err := json.Unmarshal([]byte(encodedConfig), &config); err != nil {
		panic(err)
	}
	runExchange(config, 1, os.Stdin, os.Stdout, func() {}, func() {})
}

// BenchmarkExchange times two processes that send a buffer to each other through a Mesh. -cpu sets the threads of each.
func BenchmarkExchange(b *testing.B) {
	for _, security := range []struct{ name, host string }{{"plain", comms.Loopback}, {"tls", tlsHost}} {
		for _, size := range []int{8, 8 << 10, 128 << 10, 8 << 20} {
			b.Run(fmt.Sprintf("%s/%d", security.name, size), func(b *testing.B) {
				config := exchangeConfig{security.host, comms.NewCredentials(), size, b.N, runtime.GOMAXPROCS(0)}
				peer := exec.CommandContext(b.Context(), must(os.Executable()))
				peer.Env, peer.Stderr = append(os.Environ(), benchmarkPeerVariable+"="+string(must(json.Marshal(config)))), os.Stderr
				input, output := must(peer.StdoutPipe()), must(peer.StdinPipe())
				if err := peer.Start(); err != nil {
					b.Fatal(err)
				}
				b.ReportAllocs()
				runExchange(config, 0, input, output, b.ResetTimer, b.StopTimer)
				if err := peer.Wait(); err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}
