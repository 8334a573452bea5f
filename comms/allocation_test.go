//go:build linux && !race

package comms_test

import (
	"runtime"
	"testing"

	"github.com/twister2go/twister2/comms"
)

func TestStepWithAMessageAllocatesNothing(t *testing.T) {
	runOnEachHost(t, func(t *testing.T, host string) {
		for _, size := range []int{8, 300 << 10} {
			workers := startWorkers(t, host, 16<<20, 16<<20)
			a, b := workers[0], workers[1]
			e, step, head, source := &exchanger{destination: make([]byte, size)}, comms.Step{}, make([]byte, 8), make([]byte, size)
			count := testing.AllocsPerRun(200, func() {
				step.Number++
				b.Enter(step, e)
				defer b.Leave()
				mustSucceed(t, a.Send(e, step, 1, head, source), a.Flush(e, step, 1))
				for uint64(e.receivedCount.Load()) < step.Number {
					b.Poll()
					runtime.Gosched()
				}
			})
			if count > 0 {
				t.Errorf("a step with a message of %d bytes makes %v allocations", size, count)
			}
		}
	})
}
