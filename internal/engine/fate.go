package engine

import (
	"sync"
	"sync/atomic"
)

// A fate keeps the first failure of a job or an attempt. It is safe for concurrent use.
type fate struct {
	failed atomic.Bool // err is set, and will not change
	mu     sync.Mutex
	err    error
	ended  bool
}

// fail reports whether err is the first failure, and came before the end.
func (f *fate) fail(err error) (first bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.ended && f.keepLocked(err)
}

// end shuts out later calls of fail, and returns the first failure, which may be err.
func (f *fate) end(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	f.keepLocked(err)
	return f.err
}

func (f *fate) keepLocked(err error) bool {
	if f.err != nil || err == nil {
		return false
	}
	f.err = err
	f.failed.Store(true)
	return true
}

func (f *fate) hasEnded() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ended
}

func (f *fate) failure() error {
	if !f.failed.Load() {
		return nil
	}
	return f.err
}
