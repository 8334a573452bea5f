package sys

import "sync"

// shortMutexAttempts is enough for a lock that is held for a few cache misses.
const shortMutexAttempts = 400

// A ShortMutex is a sync.Mutex for critical sections of well under a microsecond. When it is contended, sync.Mutex
// pauses for about that long before it even tries again.
type ShortMutex struct{ sync.Mutex }

// Lock locks m.
func (m *ShortMutex) Lock() {
	for range shortMutexAttempts {
		if m.TryLock() {
			return
		}
	}
	m.Mutex.Lock()
}
