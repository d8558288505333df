package engine_test

import (
	"fmt"
	"slices"

	"github.com/gyre/gyre/timely"
)

// stamp is the oracle's own form of a time.
type stamp struct {
	epoch    uint64
	depth    int
	counters [4]int
}

func stampOf(t timely.Time) stamp {
	s := stamp{epoch: t.Epoch, depth: t.Depth()}
	for level := range s.depth {
		s.counters[level] = t.Counter(level)
	}
	return s
}

func (s stamp) loopsBefore(u stamp) bool { return slices.Compare(s.counters[:], u.counters[:]) < 0 }

type crossing uint8

const (
	enters crossing = iota
	entersSerially
	leaves
	goesRound
)

// edge leads from an output of one node to another node, across loop boundaries.
type edge struct {
	output, to int
	copies     int
	crossings  []crossing
}

func (e edge) carry(s stamp) stamp {
	for _, c := range e.crossings {
		switch c {
		case enters, entersSerially:
			s.depth++
		case leaves:
			s.depth--
			s.counters[s.depth] = 0
		case goesRound:
			s.counters[s.depth-1]++
		}
	}
	return s
}

// work is records on their way to a node, or the node's right to send.
type work struct {
	node  int
	time  stamp
	right bool
}

type delivery struct {
	work
	id uint32
}

// oracle knows all outstanding work at every moment, because the vertices tell it
// what they do, and judges the engine by searching the graph.
type oracle struct {
	edges       [][]edge // by the node that they leave
	outstanding map[work]int
	expected    map[delivery]int
	faults      []string
	early       int
}

func (o *oracle) faultf(format string, args ...any) {
	o.faults = append(o.faults, fmt.Sprintf(format, args...))
}

func add[K comparable](counts map[K]int, k K, n int) {
	if counts[k] += n; counts[k] == 0 {
		delete(counts, k)
	}
}

func (o *oracle) right(node int, s stamp, n int) { add(o.outstanding, work{node, s, true}, n) }

func (o *oracle) sent(node, output int, s stamp, id uint32) {
	for _, e := range o.edges[node] {
		if e.output == output {
			w := work{node: e.to, time: e.carry(s)}
			add(o.outstanding, w, e.copies)
			add(o.expected, delivery{w, id}, e.copies)
		}
	}
}

func (o *oracle) consumed(node int, s stamp, id uint32) {
	d := delivery{work{node: node, time: s}, id}
	if o.expected[d] == 0 {
		o.faultf("node %d got record %d at %v, which was not sent to it", node, id, s)
		return
	}
	add(o.expected, d, -1)
	add(o.outstanding, d.work, -1)
}

// earliest returns the least counters at which work of this epoch or before could
// still reach a node.
func (o *oracle) earliest(node int, epoch uint64) (stamp, bool) {
	best := map[int]stamp{}
	var reach func(int, stamp)
	leave := func(n int, s stamp) {
		for _, e := range o.edges[n] {
			reach(e.to, e.carry(s))
		}
	}
	reach = func(n int, s stamp) {
		if known, ok := best[n]; !ok || s.loopsBefore(known) {
			best[n] = s
			leave(n, s)
		}
	}
	for w := range o.outstanding {
		if w.time.epoch <= epoch && w.right {
			leave(w.node, w.time)
		} else if w.time.epoch <= epoch {
			reach(w.node, w.time)
		}
	}
	s, ok := best[node]
	return s, ok
}

func (o *oracle) notified(node int, s stamp) {
	if least, ok := o.earliest(node, s.epoch); ok && !s.loopsBefore(least) {
		o.early++
		o.faultf("node %d was notified of %v while %v could still arrive", node, s, least)
	}
}

func (o *oracle) epochsPassed(node int, open uint64) {
	if least, ok := o.earliest(node, open-1); ok {
		o.early++
		o.faultf("node %d was told that epochs before %d are complete while %v could still arrive", node, open, least)
	}
}

func (o *oracle) finishedBefore(node int, epoch uint64) {
	for w := range o.outstanding {
		if w.time.epoch < epoch {
			o.faultf("node %d took all before epoch %d as finished while %+v was outstanding", node, epoch, w)
			return
		}
	}
}
