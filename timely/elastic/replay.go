package elastic

import (
	"cmp"
	"math"
	"slices"

	"github.com/gyre/gyre/timely"
)

const (
	// A replay runs for about this many batches, but for at least minEpochs epochs,
	// unless that takes maxBatches.
	enoughBatches, maxBatches = 100_000, 1_000_000
	minEpochs, maxEpochs      = 10, 20_000
	// maxPieces is how many sends stand for input that trickles in.
	maxPieces = 32
)

// replay runs random epochs through the network, served as the engine serves them.
// A worker takes all the batches that wait for it and runs the stages in order. Only
// then do other workers get what it sent, and learn what it has finished.
type replay struct {
	network
	dice
	servers   []server
	ended     []float64 // by epoch: when
	open      []int     // by epoch: its batches that are not finished
	complete  int       // epochs
	latencies []float64 // of the epochs that the first worker has delivered
	held      []batch   // input that is too far ahead
	ahead     []int     // the epochs that input has run ahead into
	batches   int
	now       float64
}

type batch struct{ worker, stage, epoch, records int }

type server struct {
	waiting, taken, sent []batch
	done                 float64 // when its step ends, or +Inf if it is idle
	delivers             int     // the epochs that were complete when the step began
}

// replay returns the latency of each epoch in seconds, or nothing if they are too large.
func (n network) replay() []float64 {
	r := replay{network: n, dice: newDice(), servers: make([]server, n.peers)}
	for w := range r.servers {
		r.servers[w].done = math.Inf(1)
	}
	for epoch := 0; epoch < minEpochs || epoch < maxEpochs && r.batches < enoughBatches; epoch++ {
		gap := r.draw(n.gap, 1)
		end, records := r.now+gap, r.round(r.draw(n.size, 1))
		r.open = append(r.open, 1)
		// Records that come well before the epoch's end are served before it too.
		span, pieces := min(n.span, gap), 1
		if span > n.gap.mean/maxPieces {
			pieces = min(records, maxPieces)
		} else {
			span = 0
		}
		for left := pieces; left > 0; left-- {
			r.runUntil(end - span)
			r.offer(epoch, records/left)
			records -= records / left
			span *= math.Pow(r.Float64(), 1/float64(max(left-1, 1)))
		}
		r.runUntil(end)
		if r.batches > maxBatches {
			return nil
		}
		r.ended = append(r.ended, end)
		r.servers[0].waiting = append(r.servers[0].waiting, batch{epoch: epoch})
	}
	if r.runUntil(math.MaxFloat64); r.batches > maxBatches {
		return nil
	}
	return r.latencies
}

func (r *replay) offer(epoch, records int) {
	if records > 0 {
		r.open[epoch]++
		if r.held = append(r.held, batch{epoch: epoch, records: records}); len(r.held) == 1 {
			r.release()
		}
	}
}

// release admits input until it is too far ahead.
func (r *replay) release() {
	for len(r.ahead) > 0 && r.ahead[0] <= r.complete {
		r.ahead = r.ahead[1:]
	}
	for ; len(r.held) > 0 && len(r.ahead) < timely.MaxEpochsAhead; r.held = r.held[1:] {
		b := r.held[0]
		if len(r.ahead) == 0 || r.ahead[len(r.ahead)-1] < b.epoch {
			r.ahead = append(r.ahead, b.epoch)
		}
		r.admit(b.epoch, b.records)
		r.open[b.epoch]--
	}
}

// admit divides input among the places where it enters.
func (r *replay) admit(epoch, records int) {
	left := 1.0
	r.sources(func(stage, worker int, part float64) {
		if n := r.binomial(records, part/max(left, part)); n > 0 {
			r.open[epoch]++
			r.servers[worker].waiting = append(r.servers[worker].waiting, batch{worker, stage, epoch, n})
			records -= n
		}
		left -= part
	})
}

func (r *replay) runUntil(t float64) {
	for t > r.now && r.batches <= maxBatches {
		first := 0
		for w := range r.servers {
			s := &r.servers[w]
			if math.IsInf(s.done, 1) && (len(s.waiting) > 0 || w == 0 && len(r.latencies) < r.complete) {
				r.begin(w)
			}
			if s.done < r.servers[first].done {
				first = w
			}
		}
		if r.now = min(t, r.servers[first].done); r.now < t {
			r.finish(first)
		}
	}
}

func byStage(a, b batch) int { return cmp.Or(a.stage-b.stage, a.epoch-b.epoch) }

// begin works out a worker's whole step.
func (r *replay) begin(w int) {
	if w == 0 {
		r.release()
	}
	s := &r.servers[w]
	s.taken, s.waiting = s.waiting, s.taken[:0]
	s.done, s.delivers = r.now, r.complete
	slices.SortFunc(s.taken, byStage)
	for i := 0; i < len(s.taken); i++ {
		b := s.taken[i]
		for ; i+1 < len(s.taken) && byStage(b, s.taken[i+1]) == 0; i++ {
			b.records += s.taken[i+1].records
		}
		if r.batches++; b.records == 0 {
			continue
		}
		st := &r.stations[b.stage]
		s.done += r.draw(st.service, b.records)
		for _, route := range st.routes {
			r.scatter(route, w, r.thin(b.records, route.gain), func(to, records int) {
				next := batch{to, route.to, b.epoch, records}
				r.open[b.epoch]++
				if to != w || route.to <= b.stage {
					s.sent = append(s.sent, next)
					r.batches++
					return
				}
				at, _ := slices.BinarySearchFunc(s.taken, next, byStage)
				s.taken = slices.Insert(s.taken, at, next)
			})
		}
	}
}

func (r *replay) scatter(route route, from, records int, send func(to, records int)) {
	s, width := r.split(route, from, float64(records)), r.widths[route.to]
	if n := r.binomial(records, s.part); n > 0 {
		send(s.worker, n)
		records -= n
	}
	for left, w := width, r.IntN(width); left > 0 && records > 0; left, w = left-1, (w+1)%width {
		n := records
		if s.even {
			n = (records + left - 1) / left
		} else if !s.copied {
			n = r.binomial(records, 1/float64(left))
		}
		if n > 0 {
			send(w, n)
		}
		if !s.copied {
			records -= n
		}
	}
}

func (r *replay) finish(w int) {
	s := &r.servers[w]
	for _, b := range s.sent {
		r.servers[b.worker].waiting = append(r.servers[b.worker].waiting, b)
	}
	for _, b := range s.taken {
		r.open[b.epoch]--
	}
	for w == 0 && len(r.latencies) < s.delivers {
		r.latencies = append(r.latencies, r.now-r.ended[len(r.latencies)])
	}
	for r.complete < len(r.ended) && r.open[r.complete] == 0 {
		r.complete++
	}
	s.sent, s.done = s.sent[:0], math.Inf(1)
}
