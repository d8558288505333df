package progress_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/internal/timetest"
	"github.com/gyre/gyre/progress"
)

type plain = timetest.Plain

func TestTimeOrdersAgreeWithSlices(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		depth := r.IntN(progress.MaxDepth + 1)
		a, b, joined := timetest.Random(r, depth, 3), timetest.Random(r, depth, 3), plain{}
		for i := range a {
			a[i], b[i] = a[i]*(progress.MaxIteration/2), b[i]*(progress.MaxIteration/2)
			joined = append(joined, max(a[i], b[i]))
		}
		x, y := a.Time(), b.Time()
		if x.LessEqual(y) != a.LessEqual(b) || x.Compare(y) != slices.Compare(a, b) || x.Depth() != depth ||
			x.Join(y) != joined.Time() || x.ProductLessEqual(y) != slices.Equal(joined, b) || depth > 0 && x.Iteration() != a[depth] {
			t.Fatalf("%v and %v", x, y)
		}
	}
}

func TestTimesPanicRatherThanWrap(t *testing.T) {
	for name, f := range map[string]func() progress.Time{
		"the last iteration": progress.At(0, 1, progress.MaxIteration).Next,
		"the last epoch":     progress.At(progress.Never - 1).Next,
		"a negative counter": func() progress.Time { return progress.At(0, -1) },
		"five counters":      func() progress.Time { return progress.At(0, 1, 2, 3, 4, 5) },
		"no loop":            func() progress.Time { return progress.At(0).WithIteration(1) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() { _ = recover() }()
			t.Errorf("got %v", f())
		})
	}
}

func TestTimeMapAgreesWithAMap(t *testing.T) {
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 2))
		var m progress.TimeMap[int]
		want, span := map[progress.Time]int{}, 3+2*int(seed)
		for step := 1; step < 1500; step++ {
			at := timetest.Random(r, 1, span).Time()
			sorted := slices.SortedFunc(maps.Keys(want), progress.Time.Compare)
			agrees := func(call string, got progress.Time, value *int, wanted func(progress.Time) bool) {
				i := slices.IndexFunc(sorted, wanted)
				if i < 0 != (value == nil) || i >= 0 && (got != sorted[i] || *value != want[got]) {
					t.Fatalf("seed %d, step %d: %s gave %v", seed, step, call, got)
				}
			}
			found, value := m.Seek(at)
			agrees("Seek", found, value, func(u progress.Time) bool { return u.Compare(at) >= 0 })
			agrees("Find", at, m.Find(at), func(u progress.Time) bool { return u == at })
			var listed []progress.Time
			for u := range m.All() {
				listed = append(listed, u)
			}
			if !slices.Equal(listed, sorted) || m.Len() != len(sorted) {
				t.Fatalf("seed %d, step %d: it lists %v", seed, step, listed)
			}

			if growing := step/375%2 == 0; growing == (r.IntN(8) > 0) {
				value, added := m.Put(at)
				if *value != want[at] || added != (want[at] == 0) {
					t.Fatalf("seed %d, step %d: Put gave %d, %v", seed, step, *value, added)
				}
				*value, want[at] = step, step
				continue
			}
			if len(sorted) > 0 && r.IntN(4) > 0 {
				at = sorted[r.IntN(len(sorted))]
			}
			if got := m.Take(at); got != want[at] {
				t.Fatalf("seed %d, step %d: Take gave %d", seed, step, got)
			}
			delete(want, at)
		}
	}
}

func TestTimeEncodingIsFixed(t *testing.T) {
	at, encoded := progress.At(300, 0, 129), []byte{0xac, 2, 2, 0, 0x81, 1}
	got, rest, err := progress.ReadTime(append(encoded, 9))
	if !slices.Equal(progress.AppendTime(nil, at), encoded) || got != at || !slices.Equal(rest, []byte{9}) || err != nil {
		t.Errorf("got %v, %v, %v", got, rest, err)
	}
	for n := range encoded {
		if _, _, err := progress.ReadTime(encoded[:n]); err == nil {
			t.Errorf("%d bytes of %d were accepted", n, len(encoded))
		}
	}
}
