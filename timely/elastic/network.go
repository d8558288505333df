package elastic

import (
	"math"
	"slices"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// Unbounded is the latency of a computation that cannot keep up with its input.
const Unbounded = time.Duration(math.MaxInt64)

const (
	// sweeps bounds the refinement of the traffic equations, which starts from the
	// measured rates and so close to the solution.
	sweeps = 200
	// trickle is about where a local-first connector starts to spread a batch.
	trickle = 256
)

// A Prediction is what a model expects of some number of workers.
type Prediction struct {
	// Utilisation is the part of the time for which the busiest worker is busy. At 1
	// or more its queue grows without end, and all the times are [Unbounded].
	Utilisation float64
	// Jackson is the mean time that the workers take over one input record, waits
	// included, by Jackson's formula. It holds if records come one by one at random,
	// take exponential times, and pass on as soon as they are served.
	Jackson time.Duration
	// Mean is the mean latency of an epoch. It allows for what breaks the formula:
	// records that come together and are served in batches, and an epoch's wait for
	// its slowest worker and for earlier epochs.
	Mean time.Duration

	latencies []float64 // sorted
}

// Quantile returns the latency that a fraction q of the epochs stay within.
func (p Prediction) Quantile(q float64) time.Duration {
	if len(p.latencies) == 0 {
		return p.Mean
	}
	return duration(p.latencies[int(min(max(q, 0), 1)*float64(len(p.latencies)-1))])
}

func duration(seconds float64) time.Duration {
	if seconds < Unbounded.Seconds()/2 {
		return time.Duration(seconds * float64(time.Second))
	}
	return Unbounded
}

// Predict returns what the model expects of a shape, if each worker has a core of its
// own. The same model and shape give the same prediction.
func (m *Model) Predict(shape timely.Shape) Prediction {
	n := m.place(min(max(shape.Workers, 1), exchange.Groups), shape.Stages)
	loads := make([]float64, n.peers)
	for i, rates := range n.traffic() {
		for w, rate := range rates {
			loads[w] += rate * m.stations[i].service.mean
		}
	}
	p := Prediction{Utilisation: slices.Max(loads), Jackson: Unbounded, Mean: Unbounded}
	if math.IsNaN(p.Utilisation) {
		p.Utilisation = math.Inf(1)
	}
	if p.Utilisation >= 1 {
		return p
	}
	// Each worker holds load/(1-load) records on average. Little's law does the rest.
	var held float64
	for _, load := range loads {
		held += load / (1 - load)
	}
	if p.Jackson = 0; m.Rate() > 0 {
		p.Jackson = duration(held / m.Rate())
	}
	if p.latencies = n.replay(); len(p.latencies) == 0 {
		// Epochs too large to replay vary little, and last as long as the busiest worker.
		p.Mean = duration(p.Utilisation * m.gap.mean * (1 + m.gap.variation*p.Utilisation/(2*(1-p.Utilisation))))
		return p
	}
	var sum float64
	for _, latency := range p.latencies {
		sum += latency
	}
	slices.Sort(p.latencies)
	p.Mean = duration(sum / float64(len(p.latencies)))
	return p
}

// network is a model on a number of workers.
type network struct {
	*Model
	each, peers int
	widths      []int // by stage: it runs on so many of the first workers
}

func (m *Model) place(workers int, shares map[string]int) network {
	n := network{Model: m, each: workers, peers: workers * m.processes}
	for _, st := range m.stations {
		width := n.peers
		for _, most := range []int{st.limit, shares[st.id]} {
			if most > 0 {
				width = min(width, most)
			}
		}
		n.widths = append(n.widths, width)
	}
	return n
}

// A split says how records are divided: a part to one worker, and the rest among all.
type split struct {
	worker int
	part   float64
	// The rest is dealt out evenly, or copied to all, or else falls at random.
	even, copied bool
}

// split returns how a route divides a batch from a worker.
func (n network) split(r route, from int, records float64) split {
	width, to := n.widths[r.to], &n.stations[r.to]
	switch r.partition {
	case "by key", "custom":
		return split{worker: int(to.position * float64(width)), part: to.hot}
	case "round-robin":
		return split{even: true}
	case "broadcast":
		return split{copied: true}
	case "direct":
		return split{part: 1}
	case "gather locally":
		return split{worker: from / n.each * n.each % width, part: 1}
	case "local-first":
		if records >= trickle {
			return split{even: true}
		}
	}
	return split{worker: from % width, part: 1}
}

// sources calls each with the part of all input that enters at a stage on a worker.
func (n network) sources(each func(stage, worker int, part float64)) {
	for i, st := range n.stations {
		for _, sender := range st.senders {
			each(i, sender.process*n.each%n.widths[i], st.supply*sender.part)
		}
		if st.supply > 0 && st.senders == nil {
			for w := range n.widths[i] {
				each(i, w, st.supply/float64(n.widths[i]))
			}
		}
	}
}

// traffic solves the traffic equations, by which a stage's rate on a worker is what
// enters there plus what its routes bring. It returns rates by stage and worker.
func (n network) traffic() [][]float64 {
	rates, next := make([][]float64, len(n.stations)), make([][]float64, len(n.stations))
	for i := range n.stations {
		rates[i], next[i] = make([]float64, n.widths[i]), make([]float64, n.widths[i])
	}
	flow := func(from int, r route) {
		var spread float64
		for w, rate := range rates[from] {
			s := n.split(r, w, rate*r.gain*n.gap.mean)
			next[r.to][s.worker] += rate * r.gain * s.part
			if rest := rate * r.gain * (1 - s.part); s.copied {
				spread += rest
			} else {
				spread += rest / float64(n.widths[r.to])
			}
		}
		for w := range next[r.to] {
			next[r.to][w] += spread
		}
	}
	for i, st := range n.stations {
		for w := range rates[i] {
			rates[i][w] = st.rate / float64(n.widths[i])
		}
		for _, r := range st.routes {
			if r.to <= i {
				flow(i, r)
			}
		}
	}
	for range sweeps {
		settled := true
		n.sources(func(stage, worker int, part float64) { next[stage][worker] += part * n.Rate() })
		for i, st := range n.stations {
			settled = settled && slices.EqualFunc(rates[i], next[i], func(a, b float64) bool { return math.Abs(a-b) <= 1e-6*a })
			rates[i], next[i] = next[i], rates[i]
			clear(next[i])
			for _, r := range st.routes {
				flow(i, r)
			}
		}
		if settled {
			break
		}
	}
	return rates
}
