package soak

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const (
	callsInEpoch = 12
	people       = 150
	linkEpochs   = 25 // for which a call is a link
)

// An epoch is some input, and the changes to the answers that it must cause.
type epoch struct {
	calls      []call
	links      []link
	want       map[fact]int64
	components int64
}

// An oracle makes epochs, and works their answers out from scratch. The ids in use keep
// rising, so that whatever the engine remembers of a key that has gone shows as growth.
type oracle struct {
	random   *rand.Rand
	epoch    int64
	latest   int64
	linked   []call
	recent   []call
	sessions map[uint32][]int64 // the times of calls in open ones
	slides   map[fact]int64     // the counts of open ones
	facts    map[fact]bool
}

func newOracle() *oracle {
	return &oracle{random: rand.New(rand.NewPCG(1, 2)), sessions: map[uint32][]int64{}, slides: map[fact]int64{}}
}

func (o *oracle) next() epoch {
	e := epoch{want: map[fact]int64{}}
	for range callsInEpoch {
		first := uint32(2 * o.epoch)
		c := call{first + o.random.Uint32N(people), first + o.random.Uint32N(people), slideSize + 1000*o.epoch + o.random.Int64N(lateness)}
		e.calls, e.links = append(e.calls, c), append(e.links, link{Key: c.From, Value: c.To, Weight: 1})
		o.latest = max(o.latest, c.At)
	}
	o.epoch++
	for o.linked = append(o.linked, e.calls...); len(o.linked) > linkEpochs*callsInEpoch; o.linked = o.linked[1:] {
		e.links = append(e.links, link{Key: o.linked[0].From, Value: o.linked[0].To, Weight: -1})
	}
	watermark := o.latest - lateness
	o.closeWindows(e, watermark)

	facts := map[fact]bool{}
	e.components = graphFacts(o.linked, facts)
	o.recent = slices.DeleteFunc(append(o.recent, e.calls...), func(c call) bool { return c.At+recentSpan <= watermark })
	counts := map[uint32]int64{}
	for _, c := range o.recent {
		counts[c.From]++
	}
	for id, count := range counts {
		facts[fact{Answer: "recent", Key: id, Value: count}] = true
	}
	for f := range facts {
		e.want[f]++
	}
	for f := range o.facts {
		e.want[f]--
	}
	maps.DeleteFunc(e.want, func(_ fact, weight int64) bool { return weight == 0 })
	o.facts = facts
	return e
}

func (o *oracle) closeWindows(e epoch, watermark int64) {
	for _, c := range e.calls {
		o.sessions[c.From] = append(o.sessions[c.From], c.At)
		for start := c.At - c.At%slideStep; start+slideSize > c.At; start -= slideStep {
			o.slides[fact{"slide", c.From, 0, start, start + slideSize}]++
		}
	}
	for f, count := range o.slides {
		if f.End <= watermark {
			delete(o.slides, f)
			f.Value = count
			e.want[f] = 1
		}
	}
	for id, times := range o.sessions {
		slices.Sort(times)
		for n := 1; n <= len(times); n++ {
			if end := times[n-1] + sessionGap; end <= watermark && (n == len(times) || times[n] >= end) {
				e.want[fact{"session", id, int64(n), times[0], end}] = 1
				times, n = times[n:], 0
			}
		}
		if o.sessions[id] = times; len(times) == 0 {
			delete(o.sessions, id)
		}
	}
}

func graphFacts(edges []call, facts map[fact]bool) (components int64) {
	out, in, both := map[uint32][]uint32{}, map[uint32][]uint32{}, map[uint32][]uint32{}
	for _, e := range edges {
		out[e.From], in[e.To] = append(out[e.From], e.To), append(in[e.To], e.From)
		both[e.From], both[e.To] = append(both[e.From], e.To), append(both[e.To], e.From)
	}
	add := func(answer string, id uint32, value int64) { facts[fact{Answer: answer, Key: id, Value: value}] = true }
	weak, strong := map[uint32]bool{}, map[uint32]bool{}
	var sources []uint32
	for _, least := range slices.Sorted(maps.Keys(both)) {
		if !weak[least] {
			components++
			for id := range search(both, least) {
				weak[id] = true
				add("wcc", id, int64(least))
			}
		}
		if !strong[least] {
			ancestors := search(in, least)
			for id := range search(out, least) {
				if _, ok := ancestors[id]; ok {
					strong[id] = true
					add("scc", id, int64(least))
				}
			}
		}
		if least%sourceEvery == 0 {
			sources = append(sources, least)
			for id := range search(out, least) {
				add("reach", id, int64(least))
			}
		}
	}
	for id, hops := range search(out, sources...) {
		add("bfs", id, hops)
	}
	return components
}

// search returns the hops to each vertex that the sources reach.
func search(next map[uint32][]uint32, sources ...uint32) map[uint32]int64 {
	hops := map[uint32]int64{}
	for _, id := range sources {
		hops[id] = 0
	}
	for queue := slices.Clone(sources); len(queue) > 0; queue = queue[1:] {
		for _, to := range next[queue[0]] {
			if _, seen := hops[to]; !seen {
				hops[to], queue = hops[queue[0]]+1, append(queue, to)
			}
		}
	}
	return hops
}
