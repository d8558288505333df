package window_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/window"
	"github.com/gyre/gyre/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	pair   = timely.Pair[string, int]
	event  = window.Event[pair]
	stream = window.Keyed[string, int]
)

func ev(key string, value int, at window.Instant) event {
	return event{Value: pair{Key: key, Value: value}, Time: at}
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A script is epochs of events, some of them out of order by more than its lateness.
type script struct {
	epochs   [][]event
	lateness time.Duration
}

func randomScript(r *rand.Rand) script {
	s := script{lateness: []time.Duration{0, 3, 20, window.Unbounded}[r.IntN(4)]}
	now, keys, disorder := window.Instant(r.IntN(100)-80), 1+r.IntN(9), 1+r.IntN(40)
	for range 1 + r.IntN(12) {
		var epoch []event
		for range r.IntN(40) {
			if now += window.Instant(r.IntN(2)); r.IntN(50) == 0 {
				now += 60
			}
			epoch = append(epoch, ev(fmt.Sprint("k", r.IntN(keys)), r.IntN(100), now-window.Instant(r.IntN(disorder))))
		}
		s.epochs = append(s.epochs, epoch)
	}
	return s
}

// judge returns each epoch's events that are on time, its watermark, and the late events.
func (s script) judge() (punctual [][]event, watermarks []window.Instant, late []event) {
	watermark := window.Beginning
	for _, epoch := range s.epochs {
		var kept []event
		next := watermark
		for _, e := range epoch {
			if e.Time < watermark {
				late = append(late, e)
			} else {
				kept = append(kept, e)
			}
			if s.lateness != window.Unbounded {
				next = max(next, e.Time-window.Instant(s.lateness))
			}
		}
		watermark = next
		punctual, watermarks = append(punctual, kept), append(watermarks, watermark)
	}
	return punctual, watermarks, late
}

// onTime returns the events that are not late, in order of time and value.
func (s script) onTime() []event {
	punctual, _, _ := s.judge()
	return sorted(slices.Concat(punctual...))
}

func sorted(events []event) []event {
	return slices.SortedFunc(slices.Values(events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Value.Value, b.Value.Value))
	})
}

func byKey(events []event) map[string][]event {
	keys := map[string][]event{}
	for _, e := range events {
		keys[e.Value.Key] = append(keys[e.Value.Key], e)
	}
	return keys
}

// replay deals each epoch's records out to the workers.
func replay[T any](g *timely.Graph, epochs [][]T) timely.Stream[T] {
	return timely.Source(g, "script", func(v *timely.Vertex, out *timely.Output[T]) timely.Pull {
		v.Stateless()
		return func(epoch uint64) (timely.Status, error) {
			if int(epoch) >= len(epochs) {
				return timely.Done, nil
			}
			for i := v.Worker(); i < len(epochs[epoch]); i += v.Workers() {
				out.Send(epochs[epoch][i])
			}
			return timely.EndOfEpoch, nil
		}
	})
}

func (s script) stream(g *timely.Graph) stream {
	events, _ := window.FromEvents(replay(g, s.epochs), s.lateness)
	return events
}

// run returns a graph's records by epoch, on a cluster and schedule that r chooses.
func run[T any](t *testing.T, r *rand.Rand, build func(*timely.Graph) timely.Stream[T]) map[uint64][]T {
	t.Helper()
	ctx, got := deadline(t), map[uint64][]T{}
	config := timely.Config{Workers: 1 + r.IntN(4), BatchBytes: 64 << r.IntN(6)}
	if r.IntN(5) > 0 {
		config.Simulation = worker.NewSimulation(r.Uint64())
		if r.IntN(3) == 0 {
			config.Cluster.Hosts = []string{"a:1", "b:1"}
		}
	}
	var processes []*timely.Computation
	for config.Cluster.Process = range config.Cluster.Processes() {
		g := timely.NewGraph()
		timely.Subscribe(build(g), func(epoch uint64, records []T) error {
			got[epoch] = records
			return nil
		})
		c, err := timely.Start(ctx, g, config)
		must(t, err)
		defer c.Close()
		processes = append(processes, c)
	}
	for _, c := range processes {
		must(t, c.Wait(ctx))
	}
	return got
}

func flatten[T any](epochs map[uint64][]T) (all []T) {
	for _, records := range epochs {
		all = append(all, records...)
	}
	return all
}

// sameRecords compares two multisets by how they print.
func sameRecords[T any](t *testing.T, what string, got, want []T) {
	t.Helper()
	surplus := map[string]int{}
	for _, record := range got {
		surplus[fmt.Sprintf("%+v", record)]++
	}
	for _, record := range want {
		surplus[fmt.Sprintf("%+v", record)]--
	}
	for record, n := range surplus {
		if n != 0 {
			t.Fatalf("%s: got %d records, want %d; %+d of %s", what, len(got), len(want), n, record)
		}
	}
}

// forSeeds runs a property with some random sources.
func forSeeds(t *testing.T, seeds int, property func(t *testing.T, r *rand.Rand)) {
	for seed := range uint64(seeds) {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { property(t, rand.New(rand.NewPCG(seed, 1))) }) {
			return
		}
	}
}

// A shape is a kind of window, and a plain way to find one key's windows from its sorted events.
type shape struct {
	kind    window.Kind
	windows func([]event) map[window.Window][]int
}

func sliding(size, step window.Instant) shape {
	return shape{window.Sliding(time.Duration(size), time.Duration(step)), func(events []event) map[window.Window][]int {
		windows := map[window.Window][]int{}
		for _, e := range events {
			for start := (e.Time/step + 1) * step; start+size > e.Time; start -= step {
				if w := (window.Window{Start: start, End: start + size}); start <= e.Time {
					windows[w] = append(windows[w], e.Value.Value)
				}
			}
		}
		return windows
	}}
}

func session(gap window.Instant) shape {
	return shape{window.Session(time.Duration(gap)), func(events []event) map[window.Window][]int {
		windows := map[window.Window][]int{}
		for first, i := 0, 0; i < len(events); i++ {
			if end := events[i].Time + gap; i+1 == len(events) || events[i+1].Time >= end {
				windows[window.Window{Start: events[first].Time, End: end}] = values(events[first : i+1])
				first = i + 1
			}
		}
		return windows
	}}
}

func values(events []event) (all []int) {
	for _, e := range events {
		all = append(all, e.Value.Value)
	}
	return all
}

func randomShape(r *rand.Rand) shape {
	size := window.Instant(1 + r.IntN(25))
	switch r.IntN(4) {
	case 0:
		return sliding(size, size)
	case 1:
		return session(1 + size/2)
	}
	return sliding(size, 1+window.Instant(r.IntN(int(size))))
}

type result = window.Result[string, []int]

// results returns the values of each key's windows, in order.
func (s shape) results(events []event) (all []result) {
	for key, events := range byKey(sorted(events)) {
		for w, values := range s.windows(events) {
			all = append(all, result{Key: key, Window: w, Value: slices.Sorted(slices.Values(values))})
		}
	}
	return all
}

// sortedList shows any value that is lost, repeated or shared between totals.
func sortedList() window.Aggregator[int, []int, []int] {
	list := window.List[int]()
	list.Result = func(total *[]int) []int { return slices.Sorted(slices.Values(*total)) }
	return list
}
