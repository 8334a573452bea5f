package e2e

import (
	"fmt"
	"testing"
)

// A worker with one thread that always finds data when it polls never sleeps, so the Go runtime must preempt it
// to send heartbeats and to receive the coordinator's. A late one in either direction would restart the run.
func TestPollingWorkerIsNotLost(t *testing.T) {
	const minSeconds = 3      // Exceeds the lease.
	u := newSerialTestUser(t) // Not parallel, because it saturates the CPUs.
	for _, test := range []struct {
		usesTLS bool
		bytes   string
	}{{false, "8"}, {true, "8MiB"}} {
		for iterations, seconds := 20, 0.0; seconds < minSeconds; iterations = int(float64(iterations) * min(30, 1.3*minSeconds/seconds)) {
			line := fmt.Sprintf("%s--workers 2 --threads 1 --set network.loopback-tls=%t --json collectives --in-task --bytes %s --iterations %d",
				submitShortLease, test.usesTLS, test.bytes, iterations)
			seconds = u.run(0, line).expectOutput(`"verified":true`, `"restarts":0`).summary().Seconds["compute"]
		}
	}
}
