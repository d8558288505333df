package engine

import (
	"runtime"
	"time"

	"github.com/gyre/gyre/internal/mail"
)

const (
	// selfishFor is how long a worker spins without offering its core to others.
	selfishFor = 20 * time.Microsecond
	// looksPerCheck is how often a spinning worker reads the clock and its nudges.
	looksPerCheck = 512
)

// news reports whether another goroutine has given the worker something to do.
func (w *worker) news() bool {
	for _, queue := range w.inbox {
		if queue.Ready() > 0 {
			return true
		}
	}
	return w.host.Woken() || w.asked.Load() || w.host.Stopped.Load()
}

func (w *worker) poll() bool {
	n := w.process.network
	return n != nil && n.transport.Poll()
}

// idle waits for news: it spins briefly if it has a core to itself, then parks.
func (w *worker) idle() {
	p, h := w.process, &w.host
	if p.sim == nil && p.spare >= 0 && w.spin() {
		return
	}
	if p.network != nil {
		p.network.transport.Park()
	}
	// Progress does not wake a worker that has no use for it. The first of each
	// process follows it all, and wakes the others at the end.
	depth := mail.Deep
	if w.local == 0 || h.Listening() || !w.unsent.Empty() || p.ending.Load() {
		depth = mail.Light
	}
	asleep := h.Bell.Doze(depth, func() bool { return w.news() || h.Nudged() || depth == mail.Deep && p.ending.Load() })
	if w.pause != nil {
		w.pause(asleep)
	}
	if asleep {
		<-h.Bell.Rung()
		h.Nudged()
	}
}

func (w *worker) spin() bool {
	p, h := w.process, &w.host
	if h.Roused && p.spare == 0 {
		// The goroutine that was woken is next in line for this core.
		runtime.Gosched()
	}
	h.Roused = false
	looks := looksPerCheck
	if p.network != nil {
		looks /= 64
	}
	return w.spinner.Spin(looks, func() bool { return w.news() || w.poll() }, func(spent time.Duration) bool {
		if spent > selfishFor {
			runtime.Gosched()
		}
		return h.Nudged()
	})
}
