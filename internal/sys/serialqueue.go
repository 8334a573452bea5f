package sys

import "sync"

// A SerialQueue runs functions one at a time, in order, on a goroutine that exists only while the
// queue is not empty. The zero value is empty, and safe for concurrent use.
type SerialQueue struct {
	mu      sync.Mutex
	queue   []func()      // the running function, then the pending ones
	drained chan struct{} // closed when the latest goroutine exits
}

// Add queues f. It never blocks.
func (q *SerialQueue) Add(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queue = append(q.queue, f); len(q.queue) == 1 {
		q.drained = make(chan struct{})
		go q.runQueued()
	}
}

func (q *SerialQueue) runQueued() {
	q.mu.Lock()
	for len(q.queue) > 0 {
		f := q.queue[0]
		q.mu.Unlock()
		f()
		q.mu.Lock()
		q.queue[0], q.queue = nil, q.queue[1:]
	}
	close(q.drained)
	q.mu.Unlock()
}

// Len returns the number of functions that have not returned.
func (q *SerialQueue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.queue)
}

// DropPending discards the functions that have not started.
func (q *SerialQueue) DropPending() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue = q.queue[:min(1, len(q.queue))]
}

// Wait blocks until the queue has been empty.
func (q *SerialQueue) Wait() {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained != nil {
		<-drained
	}
}
