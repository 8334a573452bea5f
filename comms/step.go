package comms

// A Step identifies an operation that all workers perform together. They enter the same steps in the same
// order, and none leaves a step before all have entered it. Every message belongs to a step. A message that arrives
// early is buffered until its step is entered, a late one is dropped, and one with a different Hash is never delivered.
type Step struct {
	Number uint64 // increases with each step
	Hash   uint64 // identifies the operation, to detect workers that have diverged
}

// A phase orders the intervals within and between steps: it is 2n within step n, and 2n+1 after it.
type phase uint64

const initialPhase phase = 1

func phaseWithin(step Step) phase { return phase(2 * step.Number) }

func (p phase) isWithinStep() bool { return p%2 == 0 }

// Enter starts a step, and delivers the messages that arrived for it early. Step numbers start at 1.
// Calls of Enter and Leave must alternate, and must not overlap.
func (m *Mesh) Enter(step Step, handler Handler) {
	m.step, m.handler = step, handler
	m.setPhase(phaseWithin(step))
}

// Leave ends the step. Once it returns, the handler is not called and no memory from its Allocate is written.
func (m *Mesh) Leave() {
	m.setPhase(phaseWithin(m.step) + 1)
	m.handler = nil
}

// setPhase publishes p, and applies it to the links that have received data in the previous phase or hold early frames.
// The other links apply it when they next receive data.
func (m *Mesh) setPhase(p phase) {
	m.phase.Store(uint64(p))
	for in := m.activeInbounds.Swap(nil); in != nil; {
		in = in.deactivate()
	}
}
