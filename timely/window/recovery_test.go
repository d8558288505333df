package window_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/window"
)

func described[T any](name string, in timely.Stream[T]) timely.Stream[string] {
	return timely.Map(in, func(record T) string { return fmt.Sprint(name, record) })
}

// A job is a host that can be started again on its checkpoints.
type job struct {
	*timely.Computation
	t        *testing.T
	store    checkpoint.Store
	lateness time.Duration
	program  func(stream) timely.Stream[string]
	input    *timely.Input[event]
	late     window.Late[pair]
	result   *timely.Result[string]
}

// start crashes the job, if it is running, and starts it.
func (j *job) start(workers int) {
	if j.Computation != nil {
		must(j.t, j.Close())
	}
	g := timely.NewGraph()
	input, events := timely.NewInput[event](g, "events")
	in, late := window.FromEvents(events, j.lateness)
	j.input, j.late, j.result = input, late, timely.Collect(j.program(in))
	c, err := timely.Start(deadline(j.t), g, timely.Config{Workers: workers, Checkpoints: timely.Checkpoints{Store: j.store, Every: time.Hour}})
	must(j.t, err)
	j.t.Cleanup(func() { _ = c.Close() })
	j.Computation = c
	c.Epoch() // a restored job insists on being asked
}

func (j *job) step(events []event) []string {
	must(j.t, j.input.Send(deadline(j.t), events...))
	records, err := j.result.At(deadline(j.t), j.Advance())
	must(j.t, err)
	return records
}

func (j *job) finish() []string {
	last := j.Epoch()
	must(j.t, j.Finish(deadline(j.t)))
	records, err := j.result.At(deadline(j.t), last)
	must(j.t, err)
	return records
}

func TestCrashesAndRescalesChangeNothing(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, r *rand.Rand) {
		s, ttl := randomScript(r), time.Duration(r.IntN(2)*15)
		s.epochs = append(s.epochs, []event{ev("last", 0, 0)})
		kinds := []window.Kind{window.Tumbling(12), window.Sliding(20, 3), window.Sliding(9, 3).Early(), window.Session(6), window.Session(4).Early(), window.Counted(3)}
		program := func(in stream) timely.Stream[string] {
			other, _ := window.FromEvents(in.Events(), 30)
			all := window.Process(in, reminders(ttl)).Values().Concat(
				described("recent", window.Recent(in, 25).Changes()),
				described("table", window.Table(in, func(value int) bool { return value < 30 }).Changes()),
				window.IntervalJoin(in, other, -1, 2, func(key string, a, b window.Event[int]) string { return fmt.Sprint(key, a, b) }).Values(),
			)
			for i, kind := range kinds {
				all = all.Concat(described(fmt.Sprint("kind ", i), window.Aggregate(in, kind, sortedList()).Values()))
			}
			return all
		}
		calm := &job{t: t, lateness: s.lateness, program: program}
		calm.start(1)
		var want [][]string
		for _, events := range s.epochs {
			want = append(want, calm.step(events))
		}

		j := &job{t: t, lateness: s.lateness, program: program, store: checkpoint.Memory()}
		for j.start(2); int(j.Epoch()) < len(s.epochs); {
			epoch := j.Epoch()
			sameRecords(t, fmt.Sprint("epoch ", epoch), j.step(s.epochs[epoch]), want[epoch])
			if r.IntN(3) > 0 {
				must(t, j.Checkpoint(deadline(t)))
			}
			switch r.IntN(6) {
			case 0, 1:
				j.start(1 + r.IntN(3))
			case 2:
				must(t, j.Rescale(deadline(t), timely.Shape{Workers: 1 + r.IntN(3)}))
			}
		}
		sameRecords(t, "the end", j.finish(), calm.finish())
		if _, _, late := s.judge(); j.late.Count() != int64(len(late)) {
			t.Fatalf("counted %d of %d late events", j.late.Count(), len(late))
		}
	})
}

func TestAPendingTimerFiresOnceAfterARestore(t *testing.T) {
	j := &job{t: t, store: checkpoint.Memory(), program: func(in stream) timely.Stream[string] { return window.Process(in, reminders(0)).Values() }}
	j.start(2)
	sameRecords(t, "before", j.step([]event{ev("quiet", 13, 0), ev("clock", 2, 5)}), nil)
	must(t, j.Checkpoint(deadline(t)))
	j.start(3)
	sameRecords(t, "too soon", j.step([]event{ev("clock", 2, 13)}), nil)
	must(t, j.Rescale(deadline(t), timely.Shape{Workers: 1}))
	sameRecords(t, "on time", j.step([]event{ev("clock", 2, 14)}), []string{"quiet timer 13 13"})
	must(t, j.Checkpoint(deadline(t)))
	j.start(2)
	sameRecords(t, "afterwards", j.finish(), []string{"quiet expired 13", "clock expired 6"})
}

func TestAFinishedJobTakesNoMoreEvents(t *testing.T) {
	j := &job{t: t, store: checkpoint.Memory(), lateness: window.Unbounded, program: func(in stream) timely.Stream[string] {
		return described("", window.Aggregate(in, window.Tumbling(10), sortedList()).Values())
	}}
	j.start(2)
	j.step([]event{ev("k", 1, 0)})
	j.finish()
	j.start(2)
	err := errors.Join(j.input.Send(deadline(t), ev("k", 2, 50)), j.Finish(deadline(t)))
	if err == nil || !strings.Contains(err.Error(), "already ended") {
		t.Fatalf("got %v", err)
	}
}

// With many keys, the state is also compacted as most of them go.
func TestACheckpointFollowsTheChange(t *testing.T) {
	const keys = 10_000
	for _, sh := range []shape{sliding(100, 100), session(100)} {
		j := &job{t: t, store: checkpoint.Memory(), program: func(in stream) timely.Stream[string] {
			return described("", window.Aggregate(in, sh.kind, sortedList()).Values())
		}}
		var sent []event
		var got, want []string
		save := func(events ...event) int64 {
			sent, got = append(sent, events...), append(got, j.step(events)...)
			must(t, j.Checkpoint(deadline(t)))
			return j.Recovery().Bytes
		}
		var many []event
		for key := range keys {
			many = append(many, ev(fmt.Sprint(key), key, 0))
		}
		j.start(2)
		if all, few := save(many...), save(ev("1", 1, 90), ev("2", 2, 90)); few == 0 || few > all/50 {
			t.Errorf("%d bytes for 2 changes, and %d for %d keys", few, all, keys)
		}
		save(ev("1", 1, 150))
		save(ev("3", 3, 151))
		j.start(3)
		save(ev("2", 2, 152))
		for _, r := range sh.results(sent) {
			want = append(want, fmt.Sprint(r))
		}
		sameRecords(t, "windows", append(got, j.finish()...), want)
	}
}

func TestACheckpointOfOtherWindowsIsRefused(t *testing.T) {
	var programs []func(stream)
	for _, n := range []time.Duration{10, 20} {
		for _, kind := range []window.Kind{window.Tumbling(n), window.Sliding(n, 5), window.Sliding(40, n), window.Session(n), window.Counted(int(n))} {
			programs = append(programs, func(in stream) { window.Aggregate(in, kind, sortedList()) })
		}
		programs = append(programs, func(in stream) { window.Recent(in, n) }, func(in stream) { window.Contents(in, window.Tumbling(n)) })
	}
	for i := range len(programs) / 2 {
		config := timely.Config{Workers: 1, Checkpoints: timely.Checkpoints{Store: checkpoint.Memory()}}
		run := func(program func(stream)) error {
			g := timely.NewGraph()
			in, _ := window.FromEvents(timely.Generate(g, "events", func(_ *timely.Vertex, out *timely.Output[event]) error {
				out.Send(ev("k", 1, 0))
				return nil
			}), 0)
			program(in)
			return timely.Run(deadline(t), g, config)
		}
		must(t, run(programs[i]))
		if err := run(programs[i+len(programs)/2]); !errors.Is(err, timely.ErrIncompatible) {
			t.Errorf("program %d: got %v", i, err)
		}
	}
}
