package mail

import (
	"sync/atomic"
	"time"
)

const (
	// spinFor is how long to watch before parking: about what parking and waking cost.
	spinFor = 100 * time.Microsecond
	// After this many failures in a row, only one spin in retryEvery is made in full.
	patience   = 4
	retryEvery = 32
)

// Spinner watches for a condition instead of parking, for as long as that pays. On a busy
// machine the goroutine that it waits for may need this very core, and then it does not.
// The zero value is ready for concurrent use.
type Spinner struct{ failures atomic.Uint32 }

// Spin reports whether over became true. After every so many looks it calls between, if
// that is set, which can also end the spin.
func (s *Spinner) Spin(looks int, over func() bool, between func(spent time.Duration) bool) bool {
	failures := s.failures.Load()
	var start time.Time
	for spent := time.Duration(0); spent < spinFor; spent = time.Since(start) {
		for range looks {
			if over() {
				if failures > 0 {
					s.failures.Store(0)
				}
				return true
			}
		}
		if between != nil && between(spent) {
			return true
		}
		if failures >= patience && failures%retryEvery != 0 {
			break
		}
		if start.IsZero() {
			start = time.Now()
		}
	}
	s.failures.Add(1)
	return false
}
