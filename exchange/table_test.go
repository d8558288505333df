package exchange_test

import (
	"fmt"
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
	key, err := exchange.NewKey[string]()
	if err != nil {
		panic(err)
	}
	var counts exchange.Table[string, int]
	for word := range strings.FieldsSeq("to be or not to be") {
		count, _ := counts.Put(key.Hash(word), word)
		*count++
	}
	fmt.Println(counts.Len(), *counts.Find(key.Hash("be"), "be"))
	// Output: 4 2
}

func TestTableAgreesWithMap(t *testing.T) {
	for name, hash := range map[string]func(int) uint64{
		"mixed":     keyFor[int](t).Hash,
		"colliding": func(k int) uint64 { return uint64(k / 8 * 2) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			var table exchange.Table[int, int]
			want := map[int]int{}
			for range 400 {
				keys, puts := 1<<r.IntN(12), r.IntN(11)
				for range r.IntN(2 * keys) {
					k := r.IntN(keys)
					old, had := want[k]
					if v := table.Find(hash(k), k); (v != nil) != had || had && *v != old {
						t.Fatalf("Find(%d) = %v, want %d, %v", k, v, old, had)
					}
					if r.IntN(10) < puts {
						v, added := table.Put(hash(k), k)
						if added == had || *v != old {
							t.Fatalf("Put(%d) = %d, %v, want %d, %v", k, *v, added, old, !had)
						}
						*v++
						want[k]++
					} else if delete(want, k); table.Delete(hash(k), k) != had {
						t.Fatalf("Delete(%d) is not %v", k, had)
					}
				}
				seen, before, drop := map[int]bool{}, len(want), r.IntN(8)-3
				for k, v := range table.All() {
					if seen[k] || *v != want[k] {
						t.Fatalf("All gave %d: %d (again: %v), want %d", k, *v, seen[k], want[k])
					}
					if seen[k] = true; r.IntN(4) < drop {
						table.Delete(hash(k), k)
						delete(want, k)
					}
				}
				if len(seen) != before || table.Len() != len(want) {
					t.Fatalf("All gave %d of %d and left %d of %d", len(seen), before, table.Len(), len(want))
				}
				switch r.IntN(5) {
				case 0, 1:
					table.Clear()
					clear(want)
				case 2:
					table.Reserve(r.IntN(4 * keys))
				}
			}
		})
	}
}

func TestTableWithIrregularKeys(t *testing.T) {
	type reading struct {
		x  float64
		at time.Time
	}
	key, now := keyFor[reading](t), time.Now()
	var table exchange.Table[reading, int]
	for _, k := range []reading{{math.NaN(), now}, {-math.NaN(), now.UTC()}, {math.Copysign(0, -1), now}, {0, now.Round(0)}} {
		v, _ := table.Put(key.Hash(k), k)
		*v++
	}
	for k, v := range table.All() {
		if *v != 2 || math.Signbit(k.x) || k.at.Location() != time.UTC {
			t.Errorf("entry %v: %d, want a canonical key and 2", k, *v)
		}
	}
	k := reading{math.NaN(), now}
	if table.Find(key.Hash(k), k) == nil || !table.Delete(key.Hash(k), k) || table.Len() != 1 {
		t.Error("a NaN key cannot be found and deleted")
	}
}

func TestTableRefusesGrowthWhileRanging(t *testing.T) {
	var table exchange.Table[int, int]
	table.Put(1, 1)
	for _, change := range []func(){func() { table.Put(2, 2) }, table.Clear, func() { table.Reserve(99) }} {
		got := panicOf(func() {
			for range table.All() {
				change()
			}
		})
		if !strings.Contains(got, "inside a loop over All") {
			t.Errorf("panic is %q", got)
		}
	}
	if _, added := table.Put(2, 2); !added {
		t.Error("the table is unusable after a loop panicked")
	}
}

// benchmarkTable times filling an empty table, and counting keys that it holds.
func benchmarkTable[K comparable](b *testing.B, nth func(uint64) K) {
	b.Helper()
	key := keyFor[K](b)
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
					v, _ := table.Put(key.Hash(k), k)
					*v++
				}
			})
			measure("batched", func() { table = new(exchange.Table[K, uint32]) }, func() {
				var hashes [256]uint64
				for run := range slices.Chunk(keys, len(hashes)) {
					exchange.HashLeading(key, run, hashes[:])
					table.Prefetch(hashes[:len(run)])
					for i, k := range run {
						v, _ := table.Put(hashes[i], k)
						*v++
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
