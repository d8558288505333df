package collection

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gyre/gyre/exchange"
)

// A history is driven through runs, hubs, wide stamps and every kind of tidying, beside a map.
func TestHistoryAgreesWithAMap(t *testing.T) {
	type fact struct {
		value int
		tick  tick
	}
	key, err := exchange.NewKey[int]()
	if err != nil {
		t.Fatal(err)
	}
	seeds := uint64(60)
	if testing.Short() {
		seeds = 6
	}
	for seed := range seeds {
		r := rand.New(rand.NewPCG(seed, 7))
		keys, values, ticks := 1+r.IntN(40), 1+r.IntN(400), []tick{0, 1, 2, markTicks + 5}[:1+seed%4]
		m := &storage[int]{merger: merger[int]{is: identity[int]{Key: key}}}
		h, want := m.of(0), make([]map[fact]int64, keys)
		for id := range want {
			want[id] = map[fact]int64{}
		}
		for step := range 150 {
			list, b, now := keyList{bulk: step == 0 || r.IntN(2) == 0}, batch[int]{}, ticks[r.IntN(len(ticks))]
			for id := range keys {
				if step > 0 && r.IntN(1+id) > 1 {
					continue
				}
				from := len(b.entries)
				for range 1 + r.IntN(1+60/(1+id)) {
					e := entry[int]{r.IntN(values), now, []int64{1, 1, 1, -1, 3, 1 << 40}[r.IntN(2+int(seed%5))]}
					f := fact{e.value, now}
					if had := want[id][f]; had != 0 && r.IntN(150) < step {
						e.weight = -had
					}
					if want[id][f] += e.weight; want[id][f] == 0 {
						delete(want[id], f)
					}
					b.entries = append(b.entries, e)
				}
				list.hashes, list.ids = append(list.hashes, 0), append(list.ids, number(id))
				b.spans = append(b.spans, span{int32(from), int32(len(b.entries))})
			}
			if step == 0 && seed%3 > 0 {
				h.adoptBatch(m, &b, now)
			} else {
				m.insert(&list, &b)
			}
			if h.untidy() || r.IntN(30) == 0 {
				h.tidy(m)
			}
			live, removed := 0, int64(0)
			for id := range number(keys) {
				got := map[fact]int64{}
				for _, e := range h.gather(nil, id) {
					got[fact{e.value, e.tick}] += e.weight
				}
				if maps.DeleteFunc(got, func(_ fact, weight int64) bool { return weight == 0 }); !maps.Equal(got, want[id]) {
					t.Fatalf("seed %d, step %d: key %d has %v, want %v", seed, step, id, got, want[id])
				}
				for _, c := range h.cellsOf(id) {
					live, removed = live+1, removed+removal(h.stamp(c.Mark).Weight)
				}
				if len(ticks) > 1 {
					continue
				}
				present, positive := map[int]bool{}, map[int]bool{}
				for _, value := range h.present(&m.merger, id, new(reading[int])) {
					present[value] = true
				}
				for f, weight := range want[id] {
					if weight > 0 {
						positive[f.value] = true
					}
				}
				probe := r.IntN(values)
				if !maps.Equal(present, positive) || h.occupied(&m.merger, id, new(reading[int])) != (len(positive) > 0) || h.holds(m.is, id, probe) != positive[probe] {
					t.Fatalf("seed %d, step %d: key %d shows %v, want %v", seed, step, id, present, positive)
				}
			}
			if live != h.live || removed != h.removed {
				t.Fatalf("seed %d, step %d: counted %d cells and %d removals, not %d and %d", seed, step, h.live, h.removed, live, removed)
			}
		}
	}
}

// Two hubs that grow by turns must not take each other's room, and repack at every step.
func TestHubsGrowInPlace(t *testing.T) {
	m, store := oneGroup[int](t)
	h, repacks := m.of(0), 0
	for i := range 100_000 {
		before := cap(h.cells)
		store(number(i%3), entry[int]{i, 0, 1})
		if cap(h.cells) != before {
			repacks++
		}
	}
	if repacks > 200 {
		t.Fatalf("%d repacks", repacks)
	}
}

// oneGroup returns an empty storage, and what stores changes to a key of its first group.
func oneGroup[V comparable](t *testing.T) (*storage[V], func(id number, entries ...entry[V])) {
	key, err := exchange.NewKey[V]()
	if err != nil {
		t.Fatal(err)
	}
	m := &storage[V]{merger: merger[V]{is: identity[V]{Key: key, irregular: !key.Regular()}}}
	return m, func(id number, entries ...entry[V]) {
		m.insert(&keyList{hashes: []uint64{0}, ids: []number{id}}, &batch[V]{entries, []span{{0, int32(len(entries))}}})
	}
}

// Nothing merges a short segment later, so what a removal does not cancel at once stays for good.
func TestRemovalsLeaveNothing(t *testing.T) {
	for name, added := range map[string][]entry[float64]{
		"NaN":                       {{math.NaN(), 0, 2}, {7, 0, 1}},
		"repeats that came in bulk": {{5, 0, 1}, {7, 0, 1}, {5, 0, 1}},
	} {
		m, store := oneGroup[float64](t)
		h := m.of(0)
		store(0, added...)
		if store(0, entry[float64]{added[0].value, 0, -2}, entry[float64]{7, 0, -1}); h.live != 0 || h.removed != 0 {
			t.Errorf("%s: %v is left", name, h.gather(nil, 0))
		}
	}
}

// What has cancelled in a busy key must be merged away at a rate that its own size sets,
// however large its group is and however often smaller keys there are merged.
func TestBusyKeyStaysShort(t *testing.T) {
	const busy, other = 100, 20
	m, store := oneGroup[int](t)
	for i := range 200_000 {
		store(number(2+i/4), entry[int]{i, 0, 1})
	}
	longest := 0
	for i := range 20_000 {
		for id, window := range []int{busy, other} {
			if store(number(id), entry[int]{i, 0, 1}); i >= window {
				store(number(id), entry[int]{i - window, 0, -1})
			}
		}
		longest = max(longest, len(m.of(0).cellsOf(0)))
	}
	if longest > 5*busy {
		t.Fatalf("a key with %d values had %d cells", busy, longest)
	}
}

// Tidying rewrites the run, so changes that come and go beside a large one must seldom cause it.
func TestChurnBesideARunSeldomTidies(t *testing.T) {
	const loaded, changed = 100_000, 40_000
	for _, churn := range []struct{ values, weight int }{{200, 1}, {1, 1000}} {
		m, store := oneGroup[int](t)
		h, tidied := m.of(0), 0
		h.adopt(m, []span{{0, loaded}}, rand.New(rand.NewPCG(1, 2)).Perm(loaded), 0)
		for step := range changed / churn.values {
			entries := make([]entry[int], churn.values)
			for i := range entries {
				entries[i] = entry[int]{-1 - i, 0, int64(churn.weight * (1 - step%2*2))}
			}
			if store(0, entries...); h.untidy() {
				h.tidy(m)
				tidied++
			}
		}
		if tidied > 10*changed/loaded {
			t.Errorf("%+v: tidied %d times", churn, tidied)
		}
	}
}
