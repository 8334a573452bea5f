package engine

import (
	"container/heap"
	"slices"
)

// A reader that is blocked on an inbox can resume when a batch arrives, or when senders end. In the second case only
// the affected inboxes are visited, so that an edge with N senders and N blocked readers does not cost N² checks.

// blockedInboxes is a min-heap, by resumeAt, of the awaited inboxes of an edge without Peers. It may also
// hold inboxes that are no longer awaited. edgeState.mu guards it.
type blockedInboxes []*inbox

func (h blockedInboxes) Len() int { return len(h) }

func (h blockedInboxes) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.resumeAt < b.resumeAt || a.resumeAt == b.resumeAt && a.reader.index < b.reader.index
}

func (h blockedInboxes) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapPosition, h[j].heapPosition = i+1, j+1
}

func (h *blockedInboxes) Push(item any) {
	in := item.(*inbox)
	*h = append(*h, in)
	in.heapPosition = len(*h)
}

func (h *blockedInboxes) Pop() any {
	last := len(*h) - 1
	in := (*h)[last]
	*h, in.heapPosition = (*h)[:last], 0
	return in
}

// registerBlocked ensures that the reader of an awaited inbox is notified once enough senders have ended. The caller
// holds in.mu.
func (in *inbox) registerBlocked() {
	edge := in.edge
	if edge.Peers != nil {
		return
	}
	resumeAt := len(edge.owners)
	if first := in.queue.first(); in.isReading && first != nil {
		resumeAt = first.Sender
	}
	if in.resumeAt <= resumeAt && in.resumeAt > in.firstOpenSender() {
		return // The inbox is still in the heap, with a key that is early enough.
	}
	edge.mu.Lock()
	defer edge.mu.Unlock()
	if in.resumeAt = resumeAt; in.heapPosition == 0 {
		heap.Push(&edge.transfer.blocked, in)
	} else {
		heap.Fix(&edge.transfer.blocked, in.heapPosition-1)
	}
	edge.wakeBlockedReaders() // Senders may have ended since the caller's check.
}

// wakeAndUnlock releases in.mu, and wakes the reader if it waits for the inbox and can resume.
func (in *inbox) wakeAndUnlock() {
	shouldWake := in.isAwaited && in.canResume()
	if in.isAwaited && !shouldWake {
		in.registerBlocked()
	}
	if in.mu.Unlock(); shouldWake {
		in.reader.notify()
	}
}

// wakeBlockedReaders advances the firstOpenSender of an edge without Peers, and wakes the readers that can resume. The
// caller holds edge.mu.
func (edge *edgeState) wakeBlockedReaders() {
	transfer := &edge.transfer
	firstOpen := int(transfer.firstOpenSender.Load())
	for firstOpen < len(edge.owners) && edge.hasEnded(firstOpen) {
		firstOpen++
	}
	transfer.firstOpenSender.Store(int64(firstOpen))
	for len(transfer.blocked) > 0 && transfer.blocked[0].resumeAt <= firstOpen {
		heap.Pop(&transfer.blocked).(*inbox).reader.notify()
	}
}

// wakeReaders wakes the readers that can resume now that the given senders have ended. An edge without Peers ignores
// endedSenders.
func (x *execution) wakeReaders(edge *edgeState, endedSenders ...int) {
	if edge.Peers == nil && slices.ContainsFunc(edge.routes, func(r *route) bool { return r.reader.localCount > 0 }) {
		edge.mu.Lock()
		defer edge.mu.Unlock()
		edge.wakeBlockedReaders()
		return
	}
	for _, r := range edge.routes {
		if r.reader.localCount == 0 {
			continue
		}
		for _, sender := range endedSenders {
			for _, receiver := range edge.PeerIndexes[sender%r.reader.Parallelism] {
				if r.reader.owners[receiver] == edge.self {
					in := x.buffers.inbox(r, receiver)
					in.mu.Lock()
					in.wakeAndUnlock()
				}
			}
		}
	}
}

// inboundSenders returns the senders in [start, end) that run on worker and can reach a task of this worker.
// It returns none for an edge without Peers.
func (edge *edgeLayout) inboundSenders(worker, start, end int) []int {
	senders := edge.inbound[worker]
	first, _ := slices.BinarySearch(senders, start)
	count, _ := slices.BinarySearch(senders[first:], end)
	return senders[first : first+count]
}
