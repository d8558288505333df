package track_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/internal/timetest"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

type plain = timetest.Plain

// antichain returns the least of some times, in order.
func antichain(times []plain) (f track.Frontier) {
	for _, t := range times {
		if !slices.ContainsFunc(times, func(u plain) bool { return u.LessEqual(t) && !slices.Equal(u, t) }) {
			f = append(f, t.Time())
		}
	}
	slices.SortFunc(f, progress.Time.Compare)
	return slices.Compact(f)
}

func TestFirstCompleteAgreesWithAScan(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		var m progress.TimeMap[plain]
		span := 2 + r.IntN(12)
		least := []plain{timetest.Random(r, 1, span), timetest.Random(r, 1, span), {0, r.IntN(span)}}[r.IntN(4):]
		var want plain
		for range r.IntN(20) {
			p := timetest.Random(r, 1, span)
			value, _ := m.Put(p.Time())
			*value = p
			open := slices.ContainsFunc(least, func(q plain) bool { return q.LessEqual(p) })
			if !open && (want == nil || slices.Compare(p, want) < 0) {
				want = p
			}
		}
		got, value := track.FirstComplete(&m, antichain(least))
		if (value == nil) != (want == nil) || want != nil && (got != want.Time() || !slices.Equal(*value, want)) {
			t.Fatalf("under %v it gave %v, want %v", least, got, want)
		}
	}
}

func TestBatchKeepsNetCounts(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var b track.Batch
	want := map[track.Pointstamp]int64{}
	for range 3000 {
		p, delta := track.Pointstamp{Location: track.Location(r.IntN(10)), Time: progress.At(r.Uint64N(10))}, 1-2*r.Int64N(2)
		b.Add(p, delta)
		want[p] += delta
		left := maps.Clone(want)
		for _, u := range b.Updates() {
			left[u.Pointstamp] -= u.Delta
		}
		if maps.DeleteFunc(left, func(_ track.Pointstamp, n int64) bool { return n == 0 }); len(left) > 0 || len(b.Updates()) > 300 {
			t.Fatalf("%d updates leave %v", len(b.Updates()), left)
		}
	}
}

func FuzzReadUpdates(f *testing.F) {
	f.Add([]byte{0, 0, 5, 0})
	f.Add(track.AppendUpdates(nil, []track.Update{
		{Pointstamp: track.Pointstamp{Location: 3, Time: progress.At(progress.Never-1, 0, 1, progress.MaxIteration, 7)}, Delta: -1 << 63},
		{Delta: 1},
	}))
	f.Fuzz(func(t *testing.T, src []byte) {
		updates, err := track.ReadUpdates(nil, src)
		if err != nil {
			return
		}
		again, err := track.ReadUpdates(nil, track.AppendUpdates(nil, updates))
		if err != nil || !slices.Equal(again, updates) || len(updates) > len(src)/4 {
			t.Fatalf("%v came back as %v, %v", updates, again, err)
		}
		for _, u := range updates {
			if u.Location < 0 || u.Time.Epoch == progress.Never || u.Time.Iteration() > progress.MaxIteration {
				t.Fatalf("%v is out of range", u)
			}
		}
	})
}
