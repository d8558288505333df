package collection_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
)

// survivor is a program on real workers that is crashed, rescaled and rebuilt. After
// each epoch its view must equal the oracle's answer.
type survivor struct {
	*testing.T
	ctx     context.Context
	config  timely.Config
	program program

	input       collection.Input[int, int]
	view        *collection.View[int, int]
	computation *timely.Computation
	epochs      [][]change // all that have been sent
}

func newSurvivor(t *testing.T, config timely.Config, p program) *survivor {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s := &survivor{T: t, ctx: ctx, config: config, program: p}
	s.start()
	t.Cleanup(func() { s.computation.Close(); cancel() })
	return s
}

func onRequest() timely.Checkpoints { return timely.Checkpoints{Store: checkpoint.Memory(), Every: -1} }

// start resumes from the newest checkpoint, and sends again what that does not cover.
func (s *survivor) start() {
	g := timely.NewGraph()
	input, records := collection.NewInput[int, int](g, "records")
	s.input, s.view = input, collection.NewView(s.program.build(records))
	var err error
	s.computation, err = timely.Start(s.ctx, g, s.config)
	must(s, err)
	for _, changes := range s.epochs[s.computation.Epoch():] {
		must(s, s.input.Send(s.ctx, changes...))
		s.computation.Advance()
	}
}

func (s *survivor) send(changes []change) {
	s.epochs = append(s.epochs, changes)
	must(s, s.input.Send(s.ctx, changes...))
	s.computation.Advance()
	s.check()
}

func (s *survivor) check() {
	s.Helper()
	input := bag{}
	for _, c := range slices.Concat(s.epochs...) {
		input.add(c.Key, c.Value, c.Weight)
	}
	snapshot, err := s.view.At(s.ctx, uint64(len(s.epochs)-1))
	must(s, err)
	if got, want := slices.Collect(snapshot.All()), s.program.evaluate(input).changes(); !slices.Equal(got, want) {
		s.Fatalf("epoch %d, %v:\ngot  %d %.400s\nwant %d %.400s", snapshot.Epoch, s.program, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func (s *survivor) checkpoint() { must(s, s.computation.Checkpoint(s.ctx)) }

func (s *survivor) crash(workers int) {
	must(s, s.computation.Close())
	s.config.Workers = workers
	s.start()
	s.check()
}

func (s *survivor) rescale(shape timely.Shape) {
	must(s, s.computation.Rescale(s.ctx, shape))
	s.check()
}

// rebuild goes on with another program, from the input that the checkpoint has.
func (s *survivor) rebuild(p program) {
	must(s, s.computation.Suspend(s.ctx))
	s.program, s.config.Checkpoints.Rebuild = p, true
	s.config.Checkpoints.Version += "+"
	s.start()
	s.send(nil)
}

func TestRandomProgramsSurvive(t *testing.T) {
	for _, schedule := range timelytest.Schedules(6) {
		t.Run(strconv.FormatUint(schedule.Seed, 10), func(t *testing.T) {
			r := rand.New(rand.NewPCG(schedule.Seed, 3))
			config := timely.Config{Workers: schedule.Workers, BatchBytes: schedule.BatchBytes, QueueBytes: r.IntN(2), Checkpoints: onRequest()}
			s := newSurvivor(t, config, randomProgram(r, 1, 0))
			for _, changes := range randomEpochs(r) {
				s.send(changes)
				switch r.IntN(7) {
				case 0, 1:
					s.checkpoint()
				case 2, 3:
					s.crash(1 + r.IntN(3))
				case 4, 5:
					s.rescale(timely.Shape{Workers: 1 + r.IntN(3)})
				default:
					s.rebuild(randomProgram(r, 1, 0))
				}
			}
		})
	}
}

// awkward stands for a number by fields that are hard to hash, order or save.
type awkward struct {
	Number int
	Text   string  // empty for 0
	Float  float64 // NaN for a third of the numbers
}

func disguise(n int) awkward {
	a := awkward{Number: n, Float: [...]float64{math.Copysign(0, -1), math.NaN(), 0.5}[n%3]}
	if n != 0 {
		a.Text = strconv.Itoa(n)
	}
	return a
}

type awkwards = collection.Collection[awkward, awkward]

// stateful has a use of each operator that keeps state, and its oracle.
var stateful = []struct {
	name   string
	engine func(awkwards) awkwards
	oracle func(bag) bag
}{
	{"distinct", collection.Distinct[awkward, awkward], bag.distinct},
	{"topk", func(c awkwards) awkwards { return collection.TopK(c, 300) }, func(b bag) bag { return b.first(300, true) }},
	{"join", func(c awkwards) awkwards {
		return collection.Join(collection.Transpose(c), collection.Min(c), func(_, a, b awkward) (awkward, awkward) { return a, b })
	}, func(b bag) bag { return operators[1].oracle(b, nil).join(b.first(1, false), compose) }},
	{"loop", func(c awkwards) awkwards {
		return collection.Repeat(c, 2, func(l *loop.Context, x awkwards) awkwards {
			return collection.Min(collection.Join(x, collection.Max(c).Enter(l), func(_, a, b awkward) (awkward, awkward) { return b, a }))
		})
	}, func(b bag) bag {
		x := b
		for range 2 {
			x = x.join(b.first(1, true), func(_, a, b int) (int, int) { return b, a }).first(1, false)
		}
		return x
	}},
	{"propagate", func(c awkwards) awkwards {
		return collection.Propagate(c, c, func(a awkward) awkward { return disguise(a.Number + 100) })
	}, func(b bag) bag {
		values, edges := b.first(1, false), b.distinct()
		for {
			heard := values.join(edges, func(_, v, to int) (int, int) { return to, v + 100 })
			before := values
			if values = values.plus(heard, 1).first(1, false); maps.Equal(values, before) {
				return values
			}
		}
	}},
	{"recompute", func(c awkwards) awkwards {
		type record = timely.Pair[awkward, awkward]
		return collection.Recompute(c, func(all timely.Stream[record]) timely.Stream[record] {
			return timely.Map(all, func(r record) record { return record{Key: r.Value, Value: r.Key} })
		})
	}, func(b bag) bag { return operators[1].oracle(b.distinct(), nil) }},
}

func statefulProgram(i int) program {
	op := stateful[i]
	return program{{op.name, func(all []ints) ints {
		result := op.engine(collection.Map(all[0], func(k, v int) (awkward, awkward) { return disguise(k), disguise(v) }))
		return collection.Map(result, func(k, v awkward) (int, int) { return k.Number, v.Number })
	}, func(all []bag) bag { return op.oracle(all[0]) }}}
}

// churn makes changes with weights of many sizes, a quarter of them to one hub.
type churn struct {
	*rand.Rand
	present []change
}

func (c *churn) epoch(insertions, removals int) (changes []change) {
	for range removals {
		i, last := c.IntN(len(c.present)), len(c.present)-1
		changes = append(changes, change{c.present[i].Key, c.present[i].Value, -c.present[i].Weight})
		c.present[i], c.present = c.present[last], c.present[:last]
	}
	for range insertions {
		weight := []int64{1, 1, 1, 1, 0, 2, 127, 128, 1 << 40}[c.IntN(9)]
		c.present = append(c.present, change{min(1, c.IntN(4)) * c.IntN(1000), c.IntN(1000), weight})
	}
	return append(changes, c.present[len(c.present)-insertions:]...)
}

// Small changes to a large state are saved as chunks of changes, which a restore replays.
func TestLargeStateSurvives(t *testing.T) {
	for i, op := range stateful {
		if testing.Short() && i > 0 {
			break
		}
		t.Run(op.name, func(t *testing.T) {
			c := churn{Rand: rand.New(rand.NewPCG(uint64(i), 4))}
			s := newSurvivor(t, timely.Config{Workers: 2, Checkpoints: onRequest()}, statefulProgram(i))
			c.epoch(18_000, 0) // enough for each worker to load in bulk
			for j := 0; j < len(c.present) && op.name == "propagate"; j++ {
				c.present[j].Weight = 1 // so that its indexes store the values just as they come
			}
			s.send(slices.Clone(c.present))
			for _, event := range []func(){
				func() {},
				func() { s.crash(3) },
				func() { s.rescale(timely.Shape{Workers: 2}) },
				func() { s.crash(1) },
				func() { s.rebuild(statefulProgram((i + 1) % len(stateful))) },
			} {
				s.checkpoint()
				s.send(c.epoch(20, 20))
				event()
			}
			s.send(c.epoch(0, len(c.present)))
			s.checkpoint()
			s.crash(2)
			s.send(c.epoch(20, 0))
		})
	}
}

// Stages that share state on a worker must stay together, whichever of them is narrowed.
func TestEachStageCanBeNarrowed(t *testing.T) {
	for i, op := range stateful {
		t.Run(op.name, func(t *testing.T) {
			c := churn{Rand: rand.New(rand.NewPCG(uint64(i), 5))}
			s := newSurvivor(t, timely.Config{Workers: 3, BatchBytes: 64, QueueBytes: 1}, statefulProgram(i))
			s.send(c.epoch(40, 0))
			for _, stage := range s.computation.Stats().Stages {
				s.rescale(timely.Shape{Stages: map[string]int{stage.ID: 1}})
				s.send(c.epoch(5, 5))
			}
		})
	}
}

func TestViewShowsNothingFromBeforeARebuild(t *testing.T) {
	s := newSurvivor(t, timely.Config{Workers: 2, Checkpoints: onRequest()}, nil)
	s.send([]change{{1, 2, 1}})
	s.rebuild(nil)
	if _, err := s.view.At(s.ctx, 0); !errors.Is(err, timely.ErrGone) {
		t.Fatalf("got %v, want ErrGone", err)
	}
}

// A rescale loads a view from a whole chunk and its later changes.
func TestViewIsWholeDuringARescale(t *testing.T) {
	s := newSurvivor(t, timely.Config{Workers: 2, Checkpoints: onRequest()}, nil)
	const size = 3000
	var records []change
	for i := range size {
		records = append(records, change{i, i, 1})
	}
	s.send(records)
	var stop atomic.Bool
	var reader sync.WaitGroup
	defer func() { stop.Store(true); reader.Wait() }()
	reader.Go(func() {
		for ; !stop.Load(); runtime.Gosched() {
			if now, err := s.view.Latest(s.ctx); err != nil || now.Len() != size+int(now.Epoch) {
				t.Errorf("epoch %d is not whole: %v", now.Epoch, err)
				return
			}
		}
	})
	for e := range 6 {
		s.send([]change{{-1, e, 1}})
		s.checkpoint()
		s.rescale(timely.Shape{Workers: 1 + e%2})
	}
}
