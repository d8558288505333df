package main

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A Case is one benchmark.
type Case struct {
	Name, About string
	// Peer is what a --peer command calls the same work, with any flags, if that
	// is not Name. It is "-" for work that no peer does.
	Peer string
	// Run is called once in every process of a run.
	Run func(ctx context.Context, t *Trial) error
}

var registered []Case

func register(cases ...Case) {
	for _, c := range cases {
		if slices.ContainsFunc(registered, func(other Case) bool { return other.Name == c.Name }) {
			panic("bench: two cases are called " + c.Name)
		}
		registered = append(registered, c)
	}
}

// choose returns the cases that match some patterns, or all if there is none.
func choose(patterns []string) ([]Case, error) {
	if len(patterns) == 0 {
		return registered, nil
	}
	var chosen []Case
	for _, pattern := range patterns {
		known := false
		for _, c := range registered {
			if ok, _ := path.Match(pattern, c.Name); ok {
				if known = true; !slices.ContainsFunc(chosen, func(other Case) bool { return other.Name == c.Name }) {
					chosen = append(chosen, c)
				}
			}
		}
		if !known {
			return nil, fmt.Errorf("no case is called %q: see --list", pattern)
		}
	}
	return chosen, nil
}

// An Answer is a case's checksums, by name.
type Answer map[string]int64

// A Trial is one process's part in one run of a case. Its methods are safe for
// concurrent use.
type Trial struct {
	// Config is what to start computations with. A case may run several in turn.
	Config timely.Config

	request request
	mu      sync.Mutex
	sample  sample
	tallies []*tally
	oracle  func() Answer
}

type tally struct {
	name  string
	count int64
	_     [104]byte // no two workers' counts share a cache line
}

// First reports whether this is process 0.
func (t *Trial) First() bool { return t.Config.Cluster.Process == 0 }

// Workers returns the number of workers in all processes together.
func (t *Trial) Workers() int { return t.Config.Workers * t.Config.Cluster.Processes() }

// Size returns a size of the case: what --set gives, or else small under --small
// and in tests, or else full. A peer is given the same value by the same name.
func (t *Trial) Size(name string, full, small int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	n, set := t.request.Sizes[name]
	if !set {
		if n = full; t.request.Small {
			n = small
		}
	}
	t.sample.Sizes[name] = n
	return n
}

// Report records a metric; process 0's count. More is better if its name ends in
// "_per_s", and less otherwise. Every case also gets peak_mib.
func (t *Trial) Report(metric string, value float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sample.Metrics[metric] = value
}

// Tally returns a new counter for one vertex or goroutine. When the case has
// returned, the counters of a name in all processes add up to that checksum.
func (t *Trial) Tally(name string) *int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	counter := &tally{name: name}
	t.tallies = append(t.tallies, counter)
	return &counter.count
}

// Expect gives the right checksums, computed without the engine. Every case must
// call it. The oracle runs in process 0, once time and memory have been measured.
func (t *Trial) Expect(oracle func() Answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.oracle = oracle
}

// Time runs a graph that is fed by sources. The clock runs from before its first
// vertex is made, when the processes have met, to its end.
func (t *Trial) Time(ctx context.Context, build func(g *timely.Graph)) (time.Duration, error) {
	g, start := timely.NewGraph(), sync.OnceValue(time.Now)
	scope.NewStage(g.Root(), "clock").Build(func(v *scope.Vertex) {
		v.Stateless()
		start()
	})
	build(g)
	err := timely.Run(ctx, g, t.Config)
	return time.Since(start()), err
}

// share returns a worker's contiguous part of the numbers below n.
func share(v *timely.Vertex, n int) (first, end int) {
	return n * v.Worker() / v.Workers(), n * (v.Worker() + 1) / v.Workers()
}

// generate is a source of n records, of which each worker makes its share.
func generate[T any](g *timely.Graph, n int, record func(i int) T) timely.Stream[T] {
	return timely.Generate(g, "generate", func(v *timely.Vertex, out *timely.Output[T]) error {
		for i, end := share(v, n); i < end; i++ {
			out.Send(record(i))
		}
		return nil
	})
}

// tallyRecords counts a stream's records into the checksum of that name.
func tallyRecords[T any](t *Trial, name string, in timely.Stream[T]) {
	timely.Sink(in, "tally "+name, exchange.Pipeline[T](), func(v *timely.Vertex) timely.Recv[T] {
		v.Stateless()
		count := t.Tally(name)
		return func(_ timely.Time, batch []T) error {
			*count += int64(len(batch))
			return nil
		}
	})
}
