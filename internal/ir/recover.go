package ir

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// A UsageError is a panic value that Recover converts to Err, without a stack trace.
type UsageError struct{ Err error }

// Error is what Go prints if the panic happens on a goroutine that a task has started, where nothing recovers it.
func (e UsageError) Error() string { return e.Err.Error() }

// A PanicError is a recovered panic in user code.
type PanicError struct {
	Stack   string
	message string
	err     error
}

func (p *PanicError) Error() string { return "panic: " + p.message }
func (p *PanicError) Unwrap() error { return p.err }

// Recover calls f and returns its error. If f panics with a UsageError, it returns that value's Err; for any other
// panic it returns a *PanicError.
func Recover(f func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case UsageError:
			err = value.Err
		default:
			cause, _ := value.(error)
			err = &PanicError{string(debug.Stack()), fmt.Sprint(value), cause}
		}
	}()
	return f()
}

// RecoverInGoroutine calls Recover(f) on a new goroutine and waits for it. If f calls runtime.Goexit, it returns an
// error that refers to f as description.
func RecoverInGoroutine(description string, f func() error) error {
	err := fmt.Errorf("%s called runtime.Goexit", description)
	var wg sync.WaitGroup
	wg.Go(func() { err = Recover(f) })
	wg.Wait()
	return err
}
