package shape

import (
	"math"
	"testing"
	"time"
)

func digest[T any](records ...T) uint64 { return RecordOf[T]().Digest(Erase(records)) }

func TestDigestFollowsContentAndNotOrder(t *testing.T) {
	type record struct {
		Small  uint8
		Number float64
		Text   string
		At     time.Time
		Raw    []byte
		List   []int
		Tags   map[string]int
		Pair   [2]int32
		Next   *record
	}
	base := func() record {
		return record{1, 0, "a", time.Unix(5, 6), []byte("xy"), []int{1, 2}, map[string]int{"a": 1, "b": 2}, [2]int32{1, 2}, &record{}}
	}
	same := base()
	same.Number, same.At, same.List = math.Copysign(0, -1), same.At.UTC(), []int{2, 1}
	if digest(base(), record{}) != digest(record{})+digest(same) {
		t.Error("equal records differ")
	}
	seen := map[uint64]bool{digest(base()): true}
	for i, edit := range []func(*record){
		func(r *record) { r.Small = 2 }, func(r *record) { r.Number = 1e-300 }, func(r *record) { r.Text = "b" },
		func(r *record) { r.At = r.At.Add(1) }, func(r *record) { r.Raw = []byte("yx") }, func(r *record) { r.List = []int{0, 3} },
		func(r *record) { r.Tags = map[string]int{"a": 2, "b": 1} }, func(r *record) { r.Pair = [2]int32{2, 1} },
		func(r *record) { r.Next = nil }, func(r *record) { r.Next.Text = "a" }, func(r *record) { r.Next = r },
	} {
		r := base()
		edit(&r)
		if seen[digest(r)] {
			t.Errorf("edit %d went unnoticed", i)
		}
		seen[digest(r)] = true
	}
}
