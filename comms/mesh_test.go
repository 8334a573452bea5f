package comms_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twister2go/twister2/comms"
)

// largeSize exceeds what the kernel buffers for a connection whose receiver does not read.
const largeSize = 24 << 20

func makeRandomMessages(sizes ...int) (messages [][]byte) {
	random := rand.NewChaCha8([32]byte{})
	for _, size := range sizes {
		m := make([]byte, size)
		_, _ = random.Read(m)
		messages = append(messages, m)
	}
	return messages
}

// expectMessages checks and releases the next results of receive.
func expectMessages(t *testing.T, receive func() delivery, messages ...[]byte) {
	t.Helper()
	for i, expected := range messages {
		d := receive()
		if d.receipt.Release(); !bytes.Equal(d.message, expected) {
			t.Errorf("message %d has %d bytes, which differ from the %d sent", i, len(d.message), len(expected))
		}
	}
}

func (w *testWorker) awaitMessage() delivery { return <-w.messages }

// sendInBackground calls w.send on a goroutine, and returns a channel for its result.
func sendInBackground(w *testWorker, peer int, messages ...[]byte) <-chan error {
	done := make(chan error, 1)
	go func() { done <- w.send(firstStep, peer, messages...) }()
	return done
}

func mustSucceed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestMessagesOfEverySizeArriveInOrderThroughATinyWindow(t *testing.T) {
	// Workers of different groups may have different windows.
	for _, receiverCredit := range []int{1024, 1 << 20} {
		workers := startWorkers(t, comms.Loopback, 1024, receiverCredit)
		a, b := workers[0], workers[1]
		messages := makeRandomMessages(0, 1, 503, 504, 505, 512, 513, 1024, 3, 100_000, 0, 250, 250, 250)
		done := sendInBackground(a, 1, messages...)
		<-a.paused // No credit is released until the receiver enters the step.
		b.Enter(firstStep, b)
		expectMessages(t, b.awaitMessage, messages...)
		mustSucceed(t, <-done)
	}
}

// With more than a few peers, Poll asks epoll which sockets to read.
func TestAllWorkersDialAndSendAtOnce(t *testing.T) {
	messages := makeRandomMessages(8, 0, 16<<10, 65<<10, 3, 257<<10, 1<<20, 70_000, 1)
	runOnEachHost(t, func(t *testing.T, host string) {
		for _, workerCount := range []int{2, 6} {
			workers := startWorkers(t, host, slices.Repeat([]int{16 << 20}, workerCount)...)
			var group sync.WaitGroup
			for self, w := range workers {
				for peer := range workers {
					if peer != self {
						group.Go(func() { _ = w.send(firstStep, peer, messages...) })
					}
				}
				group.Go(func() {
					w.Enter(firstStep, w)
					receive, counts := w.awaitMessage, make([]int, workerCount)
					if self%3 == 0 {
						receive = w.pollMessage
					}
					for range (workerCount - 1) * len(messages) {
						d := receive()
						expectMessages(t, func() delivery { return d }, messages[counts[d.from]])
						counts[d.from]++
					}
				})
			}
			group.Wait()
			for _, w := range workers {
				mustSucceed(t, w.Err())
			}
		}
	})
}

func TestMessagesOfPastStepAreDropped(t *testing.T) {
	a, b := startPair(t, 1024)
	secondStep := comms.Step{Number: 2}
	b.Enter(secondStep, b)
	mustSucceed(t, a.send(firstStep, 1, make([]byte, 10_000)), a.send(secondStep, 1, []byte("current")))
	expectMessages(t, b.awaitMessage, []byte("current"))
}

func TestMessageWithAnotherHashIsNotDelivered(t *testing.T) {
	w, transport := startManualWorker(t)
	w.Enter(comms.Step{Number: 1, Hash: 7}, w)
	if transport.Deliver(comms.EncodeFrame(1, "diverged")); len(w.messages) > 0 || w.Err() != nil {
		t.Errorf("%d messages were delivered, with error %v", len(w.messages), w.Err())
	}
}

func TestStepMayStartOrEndAtAnyByteOfAFrame(t *testing.T) {
	const body = "0123456789"
	frame := comms.EncodeFrame(1, body)
	for offset := range frame {
		w, transport := startManualWorker(t)
		mustSucceed(t, transport.DeliverPiece(frame[:offset]))
		w.Enter(firstStep, w)
		mustSucceed(t, transport.DeliverPiece(frame[offset:]))
		expectMessages(t, w.awaitMessage, []byte(body))

		w, transport = startManualWorker(t)
		destination := make([]byte, len(body))
		w.Enter(firstStep, hookHandler{w, func(int, int) []byte { return destination }})
		mustSucceed(t, transport.DeliverPiece(frame[:offset]))
		w.Leave()
		before := string(destination)
		mustSucceed(t, transport.DeliverPiece(frame[offset:]))
		if len(w.messages) > 0 || string(destination) != before {
			t.Errorf("after Leave at offset %d, %d messages were delivered and %q became %q", offset, len(w.messages), before, destination)
		}
	}
}

// The race detector reports any write to destination that Leave does not wait for.
func TestLeaveEndsAReadIntoTheDestination(t *testing.T) {
	runOnEachHost(t, func(t *testing.T, host string) {
		workers := startWorkers(t, host, 16<<20, 16<<20)
		a, b := workers[0], workers[1]
		allocated := make(chan []byte, 1)
		b.Enter(firstStep, hookHandler{b, func(_, length int) []byte {
			destination := make([]byte, length)
			allocated <- destination
			return destination
		}})
		done := sendInBackground(a, 1, bytes.Repeat([]byte{1}, largeSize))
		destination := <-allocated
		b.Leave()
		clear(destination)
		secondStep := comms.Step{Number: 2}
		b.messages = make(chan delivery, 1) // The first message may have been complete.
		b.Enter(secondStep, b)
		mustSucceed(t, <-done, a.send(secondStep, 1, []byte("next")))
		if expectMessages(t, b.awaitMessage, []byte("next")); bytes.IndexByte(destination, 1) >= 0 {
			t.Error("the destination was written after Leave")
		}
	})
}

func TestBlockedHandlerDelaysNoOtherLink(t *testing.T) {
	workers := startWorkers(t, comms.Loopback, 1024, 1024, 1024)
	blocked := workers[0].enterWithBlockingHandler(t, 1)
	mustSucceed(t, workers[1].send(firstStep, 0, []byte("slow")))
	<-blocked
	for _, receive := range []func() delivery{workers[0].awaitMessage, workers[0].pollMessage} {
		mustSucceed(t, workers[2].send(firstStep, 0, []byte("fast")))
		expectMessages(t, receive, []byte("fast"))
	}
}

func TestCountsAreWithheldDuringALongDelivery(t *testing.T) {
	a, b := startPair(t, 1024)
	blocked := b.enterWithBlockingHandler(t, 0)
	mustSucceed(t, a.send(firstStep, 1, []byte("slow")))
	<-blocked
	if first, second := b.Counts(), b.Counts(); !slices.Equal(first, []comms.LinkCount{{Peer: 0, Received: 1}}) || second != nil {
		t.Errorf("the counts are %v and then %v, expected one frame from worker 0 and then nil", first, second)
	}
}

func TestBackgroundReaderResumesAfterPolling(t *testing.T) {
	a, b := startPair(t, 1024)
	b.Enter(firstStep, b)
	for i := range 40 {
		message := fmt.Append(nil, i)
		done := sendInBackground(a, 1, message)
		expectMessages(t, b.pollMessage, message)
		if i%2 == 0 {
			b.StopPolling()
		}
		mustSucceed(t, <-done, a.send(firstStep, 1, message))
		expectMessages(t, b.awaitMessage, message)
	}
}

// A sender whose socket is full runs handlers, while it holds the link on which Abort sends.
func TestHandlerMayAbortDuringSend(t *testing.T) {
	runOnEachHost(t, func(t *testing.T, host string) {
		workers, message := startWorkers(t, host, 64<<20, 64<<20), make([]byte, largeSize)
		for _, w := range workers {
			w.Enter(firstStep, hookHandler{w, func(_, length int) []byte {
				w.Abort(firstStep)
				return make([]byte, length)
			}})
		}
		done := sendInBackground(workers[0], 1, message)
		mustSucceed(t, workers[1].send(firstStep, 0, message), <-done)
		for _, w := range workers {
			<-w.aborted
			expectMessages(t, w.awaitMessage, message)
		}
	})
}

func TestAbortPrecedesLaterMessages(t *testing.T) {
	a, b := startPair(t, 1024)
	a.Abort(firstStep)
	mustSucceed(t, a.send(firstStep, 1, []byte("later")))
	b.Enter(firstStep, b)
	if expectMessages(t, b.awaitMessage, []byte("later")); len(b.aborted) == 0 {
		t.Error("the message arrived before the abort")
	}
}

func TestBrokenLinkUnblocksSender(t *testing.T) {
	a, b := startPair(t, 1024)
	done := sendInBackground(a, 1, make([]byte, 10_000))
	<-a.paused
	b.transport.Close()
	if link, ok := errors.AsType[*comms.LinkError](<-done); !ok || link.Peer != 1 || !errors.Is(<-a.failed, link) {
		t.Errorf("the send ended with %v", link)
	}
}

func TestInterruptUnblocksSenderWhoseSocketIsFull(t *testing.T) {
	a, b := startPair(t, 64<<20)
	blocked := b.enterWithBlockingHandler(t, 0)
	done := sendInBackground(a, 1, make([]byte, 2*largeSize))
	<-blocked
	cause := errors.New("planted interruption")
	a.Interrupt(cause)
	if err := <-done; !errors.Is(err, cause) || b.Err() != nil {
		t.Errorf("the send ended with %v, and the receiver has error %v", err, b.Err())
	}
}

func TestMalformedFrameFailsTheLink(t *testing.T) {
	for expected, corruptedByte := range map[string]int{"its sender is worker 129": 0, "kind 128": 4, "a payload of 2147483660 bytes": 11, "in a window of": 15, "frame 129 arrived": 16} {
		w, transport := startManualWorker(t)
		w.Enter(firstStep, w)
		frame := comms.EncodeFrame(1, "body")
		frame[corruptedByte] |= 128
		if err := transport.DeliverPiece(frame); !strings.Contains(fmt.Sprint(err), expected) || len(w.messages) > 0 {
			t.Errorf("the error is %v after %d messages, expected %q", err, len(w.messages), expected)
		}
	}
}
