package taskgraph

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twister2go/twister2/internal/ir"
	"github.com/twister2go/twister2/internal/taskruntime"
)

// A Case is an event that Select waits for, with its handler. An edge's On method returns one, and so do OnWatermark, OnTime
// and Every.
type Case struct {
	open      func(t *Task) (taskruntime.StreamReader, poller)
	watermark func(time.Time) error
	deadline  func() time.Time
	onTimer   func(now time.Time) error
}

// A poller handles input that has arrived on an edge, without blocking.
type poller func() (pollResult, error)

type pollResult uint8

const (
	pollIdle pollResult = iota
	pollHandled
	pollClosed
)

// ErrBreak is returned by the handler of a Case to make Select discard the rest of its edges' input and return nil.
var ErrBreak = errors.New("break out of Select")

// Select reads several edges of a streaming task at once. It polls the edges round robin, and calls the handler of each Case
// on the task's goroutine. It returns when all edges have ended, or with the first error. Slices that it passes are reused
// for the next call, but the task owns the values in them.
func Select(t *Task, cases ...Case) error {
	s := selection{stream: t.requireStream("Select"), cases: cases, watermark: ir.EarliestTime}
	for _, c := range cases {
		if c.open != nil {
			reader, poll := c.open(t)
			s.readers, s.pollers = append(s.readers, reader), append(s.pollers, poll)
		}
	}
	if s.pollers == nil {
		return fmt.Errorf("%v: Select needs an edge to read; give it the result of an edge's On", ir.Caller(0))
	}
	err := s.run()
	for _, reader := range s.readers {
		reader.Close()
	}
	if errors.Is(err, ErrBreak) {
		return nil
	}
	return err
}

type selection struct {
	stream    taskruntime.Stream
	cases     []Case
	readers   []taskruntime.StreamReader
	pollers   []poller // of the edges that have not ended
	watermark int64
}

func (s *selection) run() error {
	for {
		busy, err := s.pollAll()
		if err == nil {
			err = s.handleWatermark()
		}
		if err != nil || len(s.pollers) == 0 {
			return err
		}
		next, err := s.fireTimers()
		if err != nil {
			return err
		}
		if !busy {
			s.stream.Await(next)
		}
	}
}

func (s *selection) pollAll() (busy bool, err error) {
	s.pollers = slices.DeleteFunc(s.pollers, func(poll poller) bool {
		if err != nil {
			return false
		}
		var p pollResult
		p, err = poll()
		busy = busy || p == pollHandled
		return p == pollClosed
	})
	return busy, err
}

// handleWatermark calls the watermark handlers before it forwards the watermark, so that the values which they write precede
// it.
func (s *selection) handleWatermark() error {
	if now := s.stream.Watermark(); now > s.watermark {
		s.watermark = now
		for _, c := range s.cases {
			if c.watermark == nil {
				continue
			}
			if err := c.watermark(watermarkTime(now)); err != nil {
				return err
			}
		}
	}
	s.stream.ForwardWatermark()
	return nil
}

// fireTimers calls the handlers of the timers that are due, and returns the earliest remaining deadline, or zero.
func (s *selection) fireTimers() (next time.Time, err error) {
	for _, c := range s.cases {
		if c.deadline == nil {
			continue
		}
		if at, now := c.deadline(), time.Now(); !at.IsZero() && !now.Before(at) {
			if err := c.onTimer(now); err != nil {
				return next, err
			}
		}
	}
	for _, c := range s.cases {
		if c.deadline == nil {
			continue
		}
		if at := c.deadline(); !at.IsZero() && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next, nil
}

// OnWatermark returns the Case that calls f when Task.Watermark advances.
func OnWatermark(f func(watermark time.Time) error) Case { return Case{watermark: f} }

// OnTime returns the Case that calls f when the clock reaches the time that due returns; zero means never. Select calls due
// again after each handler.
func OnTime(due func() time.Time, f func(now time.Time) error) Case {
	return Case{deadline: due, onTimer: f}
}

// Every returns the Case that calls f when period has passed since the Case was created, or since its last call of f.
func Every(period time.Duration, f func(now time.Time) error) Case {
	at := time.Now().Add(period)
	return OnTime(func() time.Time { return at }, func(now time.Time) error {
		at = now.Add(period)
		return f(now)
	})
}

// onBatch returns the Case of the edge's batches, in arrival order. Select calls handle
// whenever the reader holds a new batch.
func (e edge) onBatch(handle func(*batchReader) error) Case {
	return Case{open: func(t *Task) (taskruntime.StreamReader, poller) {
		input, reader := t.runtime().Stream().OpenReader(e.spec), &batchReader{edge: e, task: t}
		canRecycle := e.canRecycle()
		return input, func() (pollResult, error) {
			batch, open := input.Poll(taskruntime.AnySender)
			switch {
			case !open:
				return pollClosed, nil
			case batch.Count == 0:
				return pollIdle, nil
			case canRecycle:
				defer input.Recycle(batch)
			}
			reader.decode(batch)
			return pollHandled, handle(reader)
		}
	}}
}

// onValues is not inlined, because each inlined call would compile its closure again.
//
//go:noinline
func onValues[T any](e edge, f func(values []T) error) Case {
	return e.onBatch(func(r *batchReader) error { return f(asSlice[T](r.values)) })
}
