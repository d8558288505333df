package mail

import (
	"sync"
	"sync/atomic"
)

// Signal lets any number of goroutines wait for a condition that others change.
// The zero value is ready to use.
type Signal struct {
	waiting atomic.Bool
	mu      sync.Mutex
	waiters []chan struct{}
	spare   []chan struct{}
}

// Wait blocks until ready reports true, which it then returns, or until cancel
// is closed. Whoever makes ready true calls Broadcast afterwards.
func (s *Signal) Wait(cancel <-chan struct{}, ready func() bool) bool {
	for {
		wake := s.enlist()
		if ready() {
			s.retire(wake)
			return true
		}
		select {
		case <-wake:
		case <-cancel:
			s.retire(wake)
			return ready()
		}
		s.retire(wake)
		if ready() {
			return true
		}
	}
}

func (s *Signal) enlist() (wake chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.spare) - 1; last >= 0 {
		wake, s.spare = s.spare[last], s.spare[:last]
	} else {
		wake = make(chan struct{}, 1)
	}
	s.waiters = append(s.waiters, wake)
	s.waiting.Store(true)
	return wake
}

func (s *Signal) retire(wake chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, waiter := range s.waiters {
		if last := len(s.waiters) - 1; waiter == wake {
			s.waiters[i], s.waiters = s.waiters[last], s.waiters[:last]
			break
		}
	}
	if len(wake) > 0 {
		<-wake
	}
	s.spare = append(s.spare, wake)
}

// Broadcast makes every waiter test its condition again, and reports whether
// there was any.
func (s *Signal) Broadcast() bool {
	if !s.waiting.Load() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	woke := len(s.waiters) > 0
	for _, wake := range s.waiters {
		wake <- struct{}{}
	}
	s.waiters = s.waiters[:0]
	s.waiting.Store(false)
	return woke
}
