package vertex

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/progress"
)

const (
	// A worker earns one reading of the clock for each perReading that passes, and
	// may save up maxSaved.
	perReading = 40 * time.Microsecond
	maxSaved   = 400 * time.Millisecond
	// A worker in debt times burst switches, then passes over at most maxSkip.
	burst   = 32
	maxSkip = 1 << 13
	// bulk is how many records make a vertex's next notification worth timing.
	bulk = 4096
	// recentEpochs is how many epochs a feedback remembers the rounds of.
	recentEpochs = 64
)

// Meter divides a worker's time among its vertices, the engine and idleness.
//
// It reads the clock at each switch between them while that is rare enough to cost
// nothing. Otherwise it times short bursts of switches, and divides the time up to
// the next burst in the same proportions. Sampling from another goroutine would be
// simpler, but with a worker on every core that one runs just when they go idle.
type Meter struct {
	skip int // switches to pass over
	idle bool

	// Clock is the computation's.
	Clock *EpochClock
	// Delivers is set on the worker where probes and results see epochs complete.
	Delivers bool
	// Report is called at the next reading of the clock once Wanted is set, so that
	// a long callback which sends does not keep statistics waiting.
	Report func()

	planned      int // what skip started from
	skips        int // how often it did
	last, saved  time.Duration
	open         *account
	engine, rest account
	recent       [burst]charge
	readings     int // since the last skip

	Wanted atomic.Bool
	// Suspect is one more than a stage that was seen to stay in a callback, or 0.
	// It is charged with time that the last burst does not explain.
	Suspect atomic.Int32
}

type charge struct {
	to   *account
	time time.Duration
}

// account is what is measured of one vertex.
type account struct {
	vertex *Vertex
	busy   time.Duration
	served uint64 // records, as of the last charge
	bulkAt uint64 // records, as of the last notification that had to be timed
	visit  visit
	visits Visits
	sizes  []func() int
	rounds *[recentEpochs]Rounds
}

// visit is where a run of callbacks in one epoch began.
type visit struct {
	epoch, served uint64
	busy          time.Duration
	skips         int
}

// Visits has sums over a vertex's runs of callbacks in one epoch, each with n
// records and t seconds, from which the variance of its service time follows.
type Visits struct{ N, T, NN, NT, TT float64 }

// Rounds is how often an epoch has gone round a loop.
type Rounds struct {
	Epoch uint64
	Count int
}

// switched must follow each change of the current vertex.
func (h *Host) switched() {
	if h.Meter.skip--; h.Meter.skip < 0 {
		h.readClock()
	}
}

// SetIdle marks the start or the end of a wait for work or credit.
func (h *Host) SetIdle(idle bool) {
	h.Meter.idle = idle
	h.switched()
}

// Passed notes that every vertex has had its turn since the epochs before oldest
// were known to be complete.
func (m *Meter) Passed(oldest uint64) {
	if m.Delivers {
		m.Clock.Reached(oldest)
	}
}

// notifying makes sure that a notification is timed if it may have much to do.
func (v *Vertex) notifying() {
	if v.RecordsIn-v.account.bulkAt >= bulk {
		v.account.bulkAt = v.RecordsIn
		v.Host.Meter.stopSkipping()
	}
}

func (m *Meter) stopSkipping() { m.planned, m.skip = m.planned-m.skip, 0 }

func (h *Host) readClock() {
	m := &h.Meter
	h.settle()
	if m.saved < 0 && m.readings >= burst {
		// The jitter keeps bursts out of step with a loop.
		m.planned = int(min(-m.saved*burst/max(m.burstTime(), 1), maxSkip)) + 1 + rand.IntN(burst)
		m.skip, m.readings = m.planned, 0
		m.skips++
	}
	if m.Wanted.Load() {
		m.Report()
	}
}

func (m *Meter) burstTime() (total time.Duration) {
	for _, c := range m.recent {
		total += c.time
	}
	return total
}

// settle charges the time since the last reading, and opens the current account.
func (h *Host) settle() {
	m, now := &h.Meter, time.Since(origin)
	elapsed := now - m.last
	switch {
	case m.open == nil:
	case m.planned > 0:
		h.spread(elapsed)
	default:
		if m.open.busy += elapsed; m.open.vertex != nil {
			m.open.served = m.open.vertex.RecordsIn
		}
		m.recent[m.readings%burst] = charge{m.open, elapsed}
		m.readings++
	}
	m.last, m.skip, m.planned = now, 0, 0
	m.saved = max(min(m.saved+elapsed-perReading, maxSaved), -4*burst*perReading)
	if m.Suspect.Load() != 0 {
		m.Suspect.Store(0)
	}
	switch v := h.current; {
	case m.idle:
		m.open = &m.rest
	case v == nil:
		m.open = &m.engine
	default:
		m.open, v.account.vertex = &v.account, v
		if v.hasTime && v.now.Epoch != v.account.visit.epoch {
			v.account.beginVisit(v.now.Epoch, m.skips)
		}
	}
}

// spread charges time in which the clock was not read.
func (h *Host) spread(elapsed time.Duration) {
	m := &h.Meter
	total := max(m.burstTime(), 1)
	explained := min(elapsed, 4*total*time.Duration(m.planned+1)/burst)
	scale := float64(explained) / float64(total)
	for _, c := range m.recent {
		c.to.busy += time.Duration(scale * float64(c.time))
	}
	if stage := m.Suspect.Load(); stage > 0 {
		h.Vertices[stage-1].account.busy += elapsed - explained
	}
}

func (a *account) beginVisit(epoch uint64, skips int) {
	if n := float64(a.served - a.visit.served); n > 0 && a.visit.skips == skips {
		t, s := (a.busy - a.visit.busy).Seconds(), &a.visits
		*s = Visits{s.N + n, s.T + t, s.NN + n*n, s.NT + n*t, s.TT + t*t}
	}
	a.visit = visit{epoch, a.served, a.busy, skips}
}

// Overhead brings all accounts up to date, and returns the time that the worker has
// spent on messages and progress.
func (h *Host) Overhead() time.Duration {
	h.Meter.stopSkipping()
	h.settle()
	return h.Meter.engine.busy
}

// wentRound notes that a feedback has sent records at t.
func (v *Vertex) wentRound(t progress.Time) {
	if v.account.rounds == nil {
		v.account.rounds = new([recentEpochs]Rounds)
	}
	r, count := &v.account.rounds[t.Epoch%recentEpochs], t.Counter(v.Depth-1)+1
	if r.Epoch != t.Epoch || r.Count < count {
		*r = Rounds{t.Epoch, count}
	}
}

// ReportSize adds a part to the size of the vertex's state.
func (v *Vertex) ReportSize(bytes func() int) { v.account.sizes = append(v.account.sizes, bytes) }

// Reading is what has been measured of a vertex.
type Reading struct {
	Received                   []uint64 // by input
	Sent                       uint64
	Busy                       time.Duration
	QueuedRecords, QueuedBytes int
	StateBytes                 int
	Visits                     Visits
	Rounds                     []Rounds
}

// Read returns the vertex's measures, on its worker. With state, that includes the
// size of its state.
func (v *Vertex) Read(state bool) Reading {
	a := &v.account
	r := Reading{Sent: v.RecordsOut, Busy: a.busy, Visits: a.visits}
	for _, in := range v.Inlets {
		r.Received = append(r.Received, in.received)
	}
	r.QueuedRecords, r.QueuedBytes = v.Queued()
	for _, waiting := range v.later.All() {
		for _, m := range *waiting {
			r.QueuedRecords += m.Batch.Len
		}
	}
	if state {
		for _, bytes := range a.sizes {
			r.StateBytes += bytes()
		}
	}
	if a.rounds != nil {
		for _, rounds := range a.rounds {
			if rounds.Count > 0 {
				r.Rounds = append(r.Rounds, rounds)
			}
		}
	}
	return r
}
