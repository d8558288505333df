package index_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/index"
	"github.com/gyre/gyre/internal/shape"
)

// agreeWithAMap grows and empties an index at random, beside a list and a map.
func agreeWithAMap[K comparable](t *testing.T, nth func(int) K) {
	t.Helper()
	type record struct {
		key K
		_   byte
	}
	var x index.Index[K]
	var list []K
	numbers, random := map[K]int{}, rand.New(rand.NewPCG(1, 2))
	put := func(k K, got int) {
		if _, known := numbers[k]; !known {
			numbers[k], list = len(list), append(list, k)
		}
		if got != numbers[k] {
			t.Fatalf("%T %v has number %d, want %d", k, k, got, numbers[k])
		}
	}
	remove := func(k K) {
		want, known := numbers[k]
		if known {
			last := list[len(list)-1]
			list[want], numbers[last] = last, want
			list = list[:len(list)-1]
			delete(numbers, k)
		} else {
			want = -1
		}
		if found, deleted := x.Find(k), x.Delete(k); found != want || deleted != want {
			t.Fatalf("%T %v: Find gave %d and Delete %d, want %d", k, k, found, deleted, want)
		}
	}
	for round, keys := range []int{5, 300, 30_000, 10, 3000, 3} {
		for range 20 {
			batch := make([]record, random.IntN(keys/4+3))
			for i := range batch {
				batch[i].key = nth(random.IntN(keys))
			}
			for i, number := range index.Number(&x, batch) {
				put(batch[i].key, int(number))
			}
			for range len(batch) / 8 {
				k := nth(random.IntN(keys))
				put(k, x.Put(k))
				remove(nth(random.IntN(keys)))
			}
		}
		for number, k := range list {
			if len(x.Keys) != len(list) || x.Keys[number] != k {
				t.Fatalf("%T: key %d of %d is not %v, of %d", k, number, len(x.Keys), k, len(list))
			}
		}
		if round%2 == 1 {
			x.Clear()
			clear(numbers)
			list = nil
			continue
		}
		for len(list) > 2 {
			remove(list[random.IntN(len(list))])
		}
		if x.Bytes() > 64<<10 {
			t.Errorf("%T: two keys still take %d bytes", list, x.Bytes())
		}
	}
}

func TestIndexAgreesWithAMap(t *testing.T) {
	type padded struct {
		A int8
		B int64
	}
	agreeWithAMap(t, func(i int) uint32 { return uint32(i) })
	agreeWithAMap(t, func(i int) int64 { return int64(-i) << 40 })
	agreeWithAMap(t, func(i int) uint16 { return uint16(i) })
	agreeWithAMap(t, func(i int) [3]int32 { return [3]int32{int32(i / 5), 0, int32(i%5 - 2)} })
	agreeWithAMap(t, func(i int) padded { return padded{int8(i), int64(i >> 8)} })
	agreeWithAMap(t, func(int) struct{} { return struct{}{} })
	agreeWithAMap(t, func(i int) string { return fmt.Sprint(i/16) + strings.Repeat("\x00", i%16) })
}

func TestStringsThatDifferInOneByteOrInLength(t *testing.T) {
	var words []string
	for length := range 20 {
		words = append(words, strings.Repeat("\x00", length))
		for at := range length {
			words = append(words, strings.Repeat("\x00", at)+"x"+strings.Repeat("\x00", length-at-1))
		}
	}
	var x index.Index[string]
	for range 2 {
		for i, number := range index.Number(&x, words) {
			if int(number) != i {
				t.Fatalf("%q has the number of %q", words[i], words[number])
			}
		}
	}
}

func TestKeysWithOneHash(t *testing.T) {
	// A key's hash mixes in a word at a time, so the second can cancel the first.
	first := func(i uint64) uint64 { return shape.Hash(shape.KeyOf[uint64](), i) }
	var keys [][2]uint64
	for i := range uint64(20) {
		keys = append(keys, [2]uint64{i, first(i)})
		if key := shape.KeyOf[[2]uint64](); shape.Hash(key, keys[i]) != shape.Hash(key, keys[0]) {
			t.Fatal("the hashes differ")
		}
	}
	var x index.Index[[2]uint64]
	for range 2 {
		for i, number := range index.Number(&x, keys) {
			if int(number) != i {
				t.Fatalf("key %d has number %d", i, number)
			}
		}
	}
}

func TestEqualFloatsShareANumber(t *testing.T) {
	var x index.Index[float64]
	numbers := index.Number(&x, []float64{math.Copysign(0, -1), math.NaN(), 0, math.Float64frombits(0xfff0000000000123)})
	if fmt.Sprint(numbers, x.Keys) != "[0 1 0 1] [0 NaN]" {
		t.Errorf("got numbers %v and keys %v", numbers, x.Keys)
	}
}

func benchmarkCount[K comparable](b *testing.B, nth func(int) K) {
	b.Helper()
	for _, keys := range []int{1000, 100_000, 2_000_000} {
		records, random := make([]K, 1<<22), rand.New(rand.NewPCG(1, 2))
		for i := range records {
			records[i] = nth(random.IntN(keys))
		}
		var x index.Index[K]
		index.Number(&x, records)
		counts := make([]int, len(x.Keys))
		b.Run(fmt.Sprintf("%T/%d", records[0], keys), func(b *testing.B) {
			for i := 0; i < b.N; i += 1024 {
				for _, number := range index.Number(&x, records[i%len(records):][:1024]) {
					counts[number]++
				}
			}
		})
	}
}

func BenchmarkCount(b *testing.B) {
	benchmarkCount(b, func(i int) int { return i })
	benchmarkCount(b, func(i int) string { return fmt.Sprint("w", i) })
}
