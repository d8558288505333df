package collection_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	ints   = collection.Collection[int, int]
	change = collection.Change[int, int]
	// bag is the oracle's collection. It shares no code with the engine.
	bag map[[2]int]int64
)

func (b bag) add(k, v int, weight int64) {
	if b[[2]int{k, v}] += weight; b[[2]int{k, v}] == 0 {
		delete(b, [2]int{k, v})
	}
}

func (b bag) changes() (sorted []change) {
	for r, weight := range b {
		sorted = append(sorted, change{r[0], r[1], weight})
	}
	slices.SortFunc(sorted, func(x, y change) int { return cmp.Or(x.Key-y.Key, x.Value-y.Value) })
	return sorted
}

// groups returns each key's values of positive weight, ascending.
func (b bag) groups() map[int][]change {
	groups := map[int][]change{}
	for _, c := range b.changes() {
		if c.Weight > 0 {
			groups[c.Key] = append(groups[c.Key], c)
		}
	}
	return groups
}

func (b bag) totals() map[int]int64 {
	totals := map[int]int64{}
	for r, weight := range b {
		totals[r[0]] += weight
	}
	return totals
}

func (b bag) flatMap(f func(k, v int, emit func(k, v int))) bag {
	out := bag{}
	for r, weight := range b {
		f(r[0], r[1], func(k, v int) { out.add(k, v, weight) })
	}
	return out
}

func (b bag) plus(other bag, sign int64) bag {
	out := maps.Clone(b)
	for r, weight := range other {
		out.add(r[0], r[1], sign*weight)
	}
	return out
}

func (b bag) distinct() bag {
	out := bag{}
	for r, weight := range b {
		if weight > 0 {
			out[r] = 1
		}
	}
	return out
}

func (b bag) join(other bag, f func(k, a, b int) (int, int)) bag {
	out := bag{}
	for r, w := range b {
		for s, x := range other {
			if r[0] == s[0] {
				k, v := f(r[0], r[1], s[1])
				out.add(k, v, w*x)
			}
		}
	}
	return out
}

func (b bag) where(keys bag, present bool) bag {
	totals := keys.totals()
	return b.flatMap(func(k, v int, emit func(k, v int)) {
		if totals[k] > 0 == present {
			emit(k, v)
		}
	})
}

func (b bag) first(n int64, descending bool) bag {
	out := bag{}
	for k, values := range b.groups() {
		if descending {
			slices.Reverse(values)
		}
		left := n
		for _, c := range values {
			out.add(k, c.Value, min(left, c.Weight))
			left -= min(left, c.Weight)
		}
	}
	return out
}

const domain = 7

func wrap[N int | int64](n N) int { return int((n%domain + domain) % domain) }

// step is one operator, as the engine and the oracle each compute it. Both get all the
// collections so far.
type step struct {
	name   string
	engine func([]ints) ints
	oracle func([]bag) bag
}

type binary struct {
	name   string
	engine func(a, b ints) ints
	oracle func(a, b bag) bag
}

func shuffle(k, v int) (int, int)    { return v, wrap(k + 2*v) }
func compose(_, a, b int) (int, int) { return a, b }
func spread(k, v int, emit func(k, v int)) {
	for i := range v % 3 {
		emit(wrap(k+i), v)
	}
}

func digest[T any](values []T, parts func(T) (int, int64)) (hash int) {
	for _, x := range values {
		value, weight := parts(x)
		hash = wrap(hash*3 + value + wrap(weight))
	}
	return hash
}

func ofWeighted(w collection.Weighted[int]) (int, int64) { return w.Value, w.Weight }
func ofChange(c change) (int, int64)                     { return c.Value, c.Weight }

var operators = []binary{
	{"map", func(a, _ ints) ints { return collection.Map(a, shuffle) }, func(a, _ bag) bag {
		return a.flatMap(func(k, v int, emit func(k, v int)) { emit(shuffle(k, v)) })
	}},
	{"transpose", func(a, _ ints) ints { return collection.Transpose(a) }, func(a, _ bag) bag {
		return a.flatMap(func(k, v int, emit func(k, v int)) { emit(v, k) })
	}},
	{"flatmap", func(a, _ ints) ints { return collection.FlatMap(a, spread) }, func(a, _ bag) bag { return a.flatMap(spread) }},
	{"filter", func(a, _ ints) ints { return collection.Filter(a, func(k, v int) bool { return k <= v }) }, func(a, _ bag) bag {
		return a.flatMap(func(k, v int, emit func(k, v int)) {
			if k <= v {
				emit(k, v)
			}
		})
	}},
	{"concat", func(a, b ints) ints { return a.Concat(b) }, func(a, b bag) bag { return a.plus(b, 1) }},
	{"minus", func(a, b ints) ints { return a.Concat(b.Negate()).Consolidate() }, func(a, b bag) bag { return a.plus(b, -1) }},
	{"join", func(a, b ints) ints { return collection.Distinct(collection.Join(a, b, compose)) }, func(a, b bag) bag {
		return a.join(b, compose).distinct()
	}},
	{"semijoin", collection.Semijoin[int, int, int], func(a, b bag) bag { return a.where(b, true) }},
	{"antijoin", collection.Antijoin[int, int, int], func(a, b bag) bag { return a.where(b, false) }},
	{"leftjoin", func(a, b ints) ints {
		return collection.LeftJoin(a, collection.Distinct(b), func(k, a, b int, matched bool) (int, int) {
			if !matched {
				return k, b
			}
			return a, b
		})
	}, func(a, b bag) bag {
		unmatched := a.where(b.distinct(), false).flatMap(func(k, _ int, emit func(k, v int)) { emit(k, 0) })
		return a.join(b.distinct(), compose).plus(unmatched, 1)
	}},
	{"min", func(a, _ ints) ints { return collection.Min(a) }, func(a, _ bag) bag { return a.first(1, false) }},
	{"max", func(a, _ ints) ints { return collection.Max(a) }, func(a, _ bag) bag { return a.first(1, true) }},
	{"topk", func(a, _ ints) ints { return collection.TopK(a, 3) }, func(a, _ bag) bag { return a.first(3, true) }},
	{"count", func(a, _ ints) ints {
		return collection.Map(collection.Count(collection.Keys(a)), func(k int, n int64) (int, int) { return k, wrap(n) })
	}, func(a, _ bag) bag {
		out := bag{}
		for k, n := range a.totals() {
			if n != 0 {
				out.add(k, wrap(n), 1)
			}
		}
		return out
	}},
	{"sum", func(a, _ ints) ints {
		return collection.Map(collection.Sum(collection.Distinct(a)), func(k, sum int) (int, int) { return k, wrap(sum) })
	}, func(a, _ bag) bag {
		out := bag{}
		for k, values := range a.groups() {
			sum := 0
			for _, c := range values {
				sum += c.Value
			}
			out.add(k, wrap(sum), 1)
		}
		return out
	}},
	{"cogroup", func(a, b ints) ints {
		return collection.CoGroup(a, b, func(_ int, as, bs []collection.Weighted[int], emit func(int)) {
			emit(digest(as, ofWeighted))
			emit(digest(bs, ofWeighted))
		})
	}, func(a, b bag) bag {
		out, as, bs := bag{}, a.groups(), b.groups()
		for k := range domain {
			if len(as[k])+len(bs[k]) > 0 {
				out.add(k, digest(as[k], ofChange), 1)
				out.add(k, digest(bs[k], ofChange), 1)
			}
		}
		return out
	}},
}

var propagation = binary{"propagate", func(a, b ints) ints {
	return collection.Propagate(a, b, func(v int) int { return min(v+1, domain-1) })
}, func(a, b bag) bag {
	values := a.first(1, false)
	for range domain {
		heard := values.join(b.distinct(), func(_, v, to int) (int, int) { return to, min(v+1, domain-1) })
		values = values.plus(heard, 1).first(1, false)
	}
	return values
}}

type program []step

func (p program) String() (text string) {
	for _, s := range p {
		text += s.name + " "
	}
	return text
}

func (p program) build(all ...ints) ints {
	for _, s := range p {
		all = append(all, s.engine(all))
	}
	return all[len(all)-1]
}

func (p program) evaluate(all ...bag) bag {
	for _, s := range p {
		all = append(all, s.oracle(all))
	}
	return all[len(all)-1]
}

// randomProgram reads the latest collection and any earlier one at each step.
func randomProgram(r *rand.Rand, known, depth int) (p program) {
	for range 2 + r.IntN(3) {
		a, b, op := known-1, r.IntN(known), operators[r.IntN(len(operators))]
		if r.IntN(3) == 0 {
			a, b = b, a
		}
		if depth == 0 && r.IntN(8) == 0 {
			op = propagation
		}
		s := step{
			fmt.Sprint(op.name, "(", a, ",", b, ")"),
			func(all []ints) ints { return op.engine(all[a], all[b]) }, func(all []bag) bag { return op.oracle(all[a], all[b]) },
		}
		if depth < 3 && r.IntN(3+depth) == 0 {
			s = randomLoop(r, known, depth)
		}
		p, known = append(p, s), known+1
	}
	return p
}

// randomLoop either repeats its body, or adds what the body gives until nothing is new.
func randomLoop(r *rand.Rand, known, depth int) step {
	body, rounds := randomProgram(r, known+1, depth+1), r.IntN(8)-3
	apply := func(all []ints) func(*loop.Context, ints) ints {
		return func(l *loop.Context, x ints) ints {
			var inside []ints
			for _, c := range all {
				inside = append(inside, c.Enter(l))
			}
			if next := body.build(append(inside, x)...); rounds > 0 {
				return collection.Distinct(next)
			} else { //nolint:revive // next is scoped to the if
				return collection.Distinct(collection.Distinct(next).Concat(x))
			}
		}
	}
	return step{fmt.Sprint("loop", rounds, "[", body, "]"), func(all []ints) ints {
		if start := collection.Distinct(all[known-1]); rounds > 0 {
			return collection.Repeat(start, rounds, apply(all))
		}
		return collection.Iterate(collection.Distinct(all[known-1]), apply(all))
	}, func(all []bag) bag {
		x := all[known-1].distinct()
		for round := 1; ; round++ {
			next := body.evaluate(append(slices.Clone(all), x)...).distinct()
			if rounds <= 0 {
				next = next.plus(x, 1).distinct()
			}
			if round == rounds || rounds <= 0 && maps.Equal(next, x) {
				return next
			}
			x = next
		}
	}}
}

// randomEpochs sometimes removes what was never added.
func randomEpochs(r *rand.Rand) (epochs [][]change) {
	input := bag{}
	for range 10 {
		var epoch []change
		for range []int{0, 1, 1, 3, 12}[r.IntN(5)] {
			c := change{r.IntN(domain), r.IntN(domain), []int64{1, 1, 1, 1, 2, 200, -1}[r.IntN(7)]}
			if present := input.changes(); len(present) > 0 && r.IntN(5) < 2 {
				c = present[r.IntN(len(present))]
				c.Weight = -c.Weight
			}
			input.add(c.Key, c.Value, c.Weight)
			epoch = append(epoch, c)
		}
		epochs = append(epochs, epoch)
	}
	return epochs
}

func checkProgram(t *testing.T, s timelytest.Schedule, p program, epochs [][]change) (records int) {
	t.Helper()
	input := bag{}
	for e, got := range timelytest.Contents(t, s, func(c ints) ints { return p.build(c) }, epochs...) {
		for _, c := range epochs[e] {
			input.add(c.Key, c.Value, c.Weight)
		}
		if want := p.evaluate(input).changes(); !slices.Equal(got, want) {
			t.Fatalf("%v, epoch %d, %v:\ngot  %.500s\nwant %.500s", s, e, p, fmt.Sprint(got), fmt.Sprint(want))
		}
		records += len(got)
	}
	return records
}

func TestRandomProgramsEqualSequentialAnswers(t *testing.T) {
	records, programs := 0, 200
	if testing.Short() {
		programs = 20
	}
	for _, s := range timelytest.Schedules(programs) {
		r := rand.New(rand.NewPCG(s.Seed, 0))
		records += checkProgram(t, s, randomProgram(r, 1, 0), randomEpochs(r))
	}
	if records == 0 {
		t.Fatal("every result was empty")
	}
}

// Large, skewed and then small changes take the bulk, repacking, compaction and hub paths.
func TestOperatorsAtSizeEqualSequentialAnswers(t *testing.T) {
	for i, op := range operators {
		if !slices.Contains([]string{"minus", "antijoin", "min", "topk", "count", "sum"}, op.name) {
			continue
		}
		r := rand.New(rand.NewPCG(uint64(i), 0))
		var epochs [][]change
		var present []change
		for _, n := range slices.Concat([]int{9000}, slices.Repeat([]int{6}, 45), []int{9000, -9000, 20, -12000, 5}) {
			var epoch []change
			for range max(n, -n) {
				if len(present) > 0 && (n < 0 || r.IntN(3) == 0) {
					// The newest are often the least or greatest.
					j := len(present) - 1 - r.IntN(min(len(present), 20))
					epoch = append(epoch, change{present[j].Key, present[j].Value, -1})
					present = slices.Delete(present, j, j+1)
				} else if n > 0 {
					c := change{r.IntN(2) * r.IntN(2000), r.IntN(1500+100*len(epochs)) * (1 - 2*r.IntN(2)), 1}
					epoch, present = append(epoch, c), append(present, c)
				}
			}
			epochs = append(epochs, epoch)
		}
		checkProgram(t, timelytest.Schedule{Workers: 1 + i%2}, program{
			{"transpose", func(all []ints) ints { return operators[1].engine(all[0], all[0]) }, func(all []bag) bag { return operators[1].oracle(all[0], nil) }},
			{op.name, func(all []ints) ints { return op.engine(all[0], all[1]) }, func(all []bag) bag { return op.oracle(all[0], all[1]) }},
		}, epochs)
	}
}
