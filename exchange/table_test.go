package exchange_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
)

func ExampleTable() {
	var counts exchange.Table[string, int]
	for _, number := range exchange.NumberLeading(&counts, strings.Fields("to be or not to be")) {
		counts.Values()[number]++
	}
	fmt.Println(counts.Keys(), counts.Values(), *counts.Find("be"))
	// Output: [to be or not] [2 2 1 1] 2
}

func TestTableAgreesWithMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var table exchange.Table[int, int]
	want := map[int]int{}
	for range 400 {
		keys, puts := 1<<r.IntN(12), r.IntN(11)
		for range r.IntN(2 * keys) {
			k := r.IntN(keys)
			old, had := want[k]
			if v := table.Find(k); (v != nil) != had || had && *v != old {
				t.Fatalf("Find(%d) = %v, want %d, %v", k, v, old, had)
			}
			if r.IntN(10) < puts {
				v, added := table.Put(k)
				if added == had || *v != old {
					t.Fatalf("Put(%d) = %d, %v, want %d, %v", k, *v, added, old, !had)
				}
				*v++
				want[k]++
			} else if delete(want, k); table.Delete(k) != had {
				t.Fatalf("Delete(%d) is not %v", k, had)
			}
		}
		batch := make([]int, r.IntN(keys))
		for i := range batch {
			batch[i] = r.IntN(keys)
			want[batch[i]]++
		}
		for _, number := range exchange.NumberLeading(&table, batch) {
			table.Values()[number]++
		}
		switch every := r.IntN(8); every {
		case 0:
			table.Clear()
			clear(want)
		case 1, 2, 3:
			order := slices.DeleteFunc(slices.Clone(table.Keys()), func(k int) bool { return want[k]%every == 0 })
			table.DeleteFunc(func(_ int, v *int) bool { return *v%every == 0 })
			maps.DeleteFunc(want, func(_, v int) bool { return v%every == 0 })
			if !slices.Equal(table.Keys(), order) {
				t.Fatalf("DeleteFunc left %v, want %v", table.Keys(), order)
			}
		}
		got := map[int]int{}
		for number, k := range table.Keys() {
			got[k] = table.Values()[number]
		}
		if !maps.Equal(got, want) || table.Len() != len(want) {
			t.Fatalf("%d entries are %v, want %v", table.Len(), got, want)
		}
	}
}

func TestTableWithIrregularKeys(t *testing.T) {
	type reading struct {
		x  float64
		at time.Time
	}
	now := time.Now()
	var table exchange.Table[reading, int]
	for _, k := range []reading{{math.NaN(), now}, {-math.NaN(), now.UTC()}, {math.Copysign(0, -1), now}, {0, now.Round(0)}} {
		v, _ := table.Put(k)
		*v++
	}
	for number, k := range table.Keys() {
		if v := table.Values()[number]; v != 2 || math.Signbit(k.x) || k.at.Location() != time.UTC {
			t.Errorf("entry %v: %d, want a canonical key and 2", k, v)
		}
	}
	k := reading{math.NaN(), now}
	if table.Find(k) == nil || !table.Delete(k) || table.Len() != 1 {
		t.Error("a NaN key cannot be found and deleted")
	}
}

func TestTableGivesMemoryBack(t *testing.T) {
	var table exchange.Table[int, int]
	for k := range 100_000 {
		table.Put(k)
	}
	if table.DeleteFunc(func(k int, _ *int) bool { return k != 7 }); table.Bytes() > 1024 || table.Find(7) == nil {
		t.Errorf("keys %v take %d bytes", table.Keys(), table.Bytes())
	}
}

func TestTableRefusesWhatCannotBeAKey(t *testing.T) {
	var table exchange.Table[*int, int]
	if got := panicOf(func() { table.Put(nil) }); !strings.Contains(got, "cannot be a key") {
		t.Errorf("panic is %q", got)
	}
}

// benchmarkTable times filling an empty table, and counting keys that it holds.
func benchmarkTable[K comparable](b *testing.B, nth func(uint64) K) {
	b.Helper()
	for _, n := range []int{100_000, 10_000_000} {
		b.Run(fmt.Sprintf("%T/%d", nth(0), n), func(b *testing.B) {
			keys := make([]K, n)
			for i := range keys {
				keys[i] = nth(rand.Uint64())
			}
			measure := func(name string, reset, pass func()) {
				b.Run(name, func(b *testing.B) {
					var fill, hit time.Duration
					for b.Loop() {
						reset()
						start := time.Now()
						pass()
						fill += time.Since(start)
						runtime.GC() // or the collection that filling began would slow the hits
						start = time.Now()
						pass()
						hit += time.Since(start)
					}
					b.ReportMetric(float64(fill)/float64(b.N*n), "ns/fill")
					b.ReportMetric(float64(hit)/float64(b.N*n), "ns/hit")
					reset()
				})
			}
			var table *exchange.Table[K, uint32]
			measure("table", func() { table = new(exchange.Table[K, uint32]) }, func() {
				for _, k := range keys {
					v, _ := table.Put(k)
					*v++
				}
			})
			measure("batched", func() { table = new(exchange.Table[K, uint32]) }, func() {
				for run := range slices.Chunk(keys, 512) {
					for _, number := range exchange.NumberLeading(table, run) {
						table.Values()[number]++
					}
				}
			})
			var m map[K]uint32
			measure("map", func() { m = map[K]uint32{} }, func() {
				for _, k := range keys {
					m[k]++
				}
			})
		})
	}
}

func BenchmarkTable(b *testing.B) {
	benchmarkTable(b, func(x uint64) uint32 { return uint32(x) })
	benchmarkTable(b, func(x uint64) uint64 { return x })
	benchmarkTable(b, func(x uint64) edgeKey { return edgeKey{uint32(x), uint32(x >> 32)} })
	benchmarkTable(b, func(x uint64) string { return strconv.FormatUint(x>>16, 36) })
}
