package exchange_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/shape"
)

func ExampleKey() {
	type visit struct {
		Page string
		Day  time.Time
	}
	key, err := exchange.NewKey[visit]()
	if err != nil {
		panic(err)
	}
	day := time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC)
	here, there := visit{"/", day}, visit{"/", day.In(time.FixedZone("CEST", 7200))}
	fmt.Println(key.Equal(here, there), key.Hash(here) == key.Hash(there))

	_, err = exchange.NewKey[struct{ User *string }]()
	fmt.Println(err)
	// Output:
	// true true
	// type struct { User *string } cannot be a key: field User (*string) is a pointer, which compares by address; use the value it points to
}

func keyFor[K comparable](tb testing.TB) *exchange.Key[K] {
	tb.Helper()
	key, err := exchange.NewKey[K]()
	if err != nil {
		tb.Fatal(err)
	}
	return key
}

// hashByDefinition hashes fixed-size parts as the format is defined.
func hashByDefinition(t *testing.T, parts ...any) uint64 {
	t.Helper()
	var b []byte
	for _, part := range parts {
		var err error
		if b, err = binary.Append(b, binary.LittleEndian, part); err != nil {
			t.Fatal(err)
		}
	}
	var h uint64
	for b = append(b, make([]byte, -len(b)&7)...); len(b) > 0; b = b[8:] {
		h ^= binary.LittleEndian.Uint64(b)
		group := h * 0x4c38a37cd3516c2f >> 56
		h = (h ^ h>>27 ^ 0x7f4a7c15) * 0x3c79ac492ba7b653
		h = (h ^ h>>33) * 0x1c69b3f74ac4ae35
		h = group<<56 | (h^h>>27)>>8
	}
	return h
}

func hashOfText(t *testing.T, s string) uint64 {
	t.Helper()
	var b [12]byte
	switch n := len(s); {
	case n > 11:
		return xxh3.HashString(s)
	case n >= 8:
		copy(b[:], s[:8]+s[n-3:])
	case n >= 4:
		copy(b[:], s[:4]+s[:4]+s[n-3:])
	case n > 0:
		b[0], b[1], b[2] = s[0], s[n/2], s[n-1]
	}
	b[11] = byte(len(s))
	x := (binary.LittleEndian.Uint64(b[:]) + uint64(binary.LittleEndian.Uint32(b[8:]))*0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	return hashByDefinition(t, x^x>>32)
}

func TestWordsSpreadOverGroups(t *testing.T) {
	key := keyFor[string](t)
	for _, format := range []string{"%d", "w%d", "%08d", "%011d", "%x", "%d.example", "id-%07d"} {
		var sizes [exchange.Groups]int
		seen := map[uint64]bool{}
		for i := range 100 * exchange.Groups {
			hash := key.Hash(fmt.Sprintf(format, i))
			sizes[exchange.Group(hash)]++
			seen[hash] = true
		}
		if least, most := slices.Min(sizes[:]), slices.Max(sizes[:]); least < 55 || most > 145 || len(seen) < 100*exchange.Groups {
			t.Errorf("%s: groups have from %d to %d words, with %d hashes", format, least, most, len(seen))
		}
	}
}

// checkHash checks every way of hashing k, and that none allocates.
func checkHash[K comparable](t *testing.T, k K, want uint64) {
	t.Helper()
	type record struct {
		key  K
		rest string
	}
	key, records, keys := keyFor[K](t), []record{{}, {k, "x"}}, []K{k}
	var got [4]uint64
	var groups [2]uint8
	allocs := testing.AllocsPerRun(10, func() {
		exchange.HashLeading(key, records, got[:2])
		exchange.HashLeading(key, keys, got[2:])
		if exchange.GroupLeading(key, records, groups[:]); int(groups[1]) != exchange.Group(want) {
			t.Errorf("%T %v is in group %d, want %d", k, k, groups[1], exchange.Group(want))
		}
		got[0], got[3] = key.Hash(k), key.Hash(key.Canonical(k))
		if !key.Equal(key.Canonical(k), k) {
			t.Errorf("%T %v differs from its canonical form", k, k)
		}
	})
	if got != [4]uint64{want, want, want, want} || allocs != 0 {
		t.Errorf("%T %v hashes to %#x with %v allocations, want %#x with none", k, k, got, allocs, want)
	}
}

func checkRandomHashes[K comparable](t *testing.T) {
	t.Helper()
	source := rand.NewChaCha8([32]byte{})
	for range 10 {
		var k K
		if err := binary.Read(source, binary.LittleEndian, &k); err != nil {
			t.Fatal(err)
		}
		checkHash(t, k, hashByDefinition(t, k))
	}
}

type paddedKey struct {
	A int8
	B int64
	C int16
	D uint32
	E bool
}

func TestHashFollowsItsDefinition(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkRandomHashes[struct{}], checkRandomHashes[bool], checkRandomHashes[int8], checkRandomHashes[int16],
		checkRandomHashes[int32], checkRandomHashes[uint64], checkRandomHashes[[3]byte], checkRandomHashes[[5]byte],
		checkRandomHashes[[3]int16], checkRandomHashes[[7]byte], checkRandomHashes[struct{ A, B int32 }],
		checkRandomHashes[[3]uint32], checkRandomHashes[[2]int64], checkRandomHashes[[21]byte], checkRandomHashes[[7]int32],
		checkRandomHashes[[4]uint64], checkRandomHashes[[39]byte], checkRandomHashes[paddedKey], checkRandomHashes[[3]paddedKey],
	} {
		check(t)
	}
	checkHash(t, -7, hashByDefinition(t, int64(-7)))
	checkHash(t, complex64(1+2i), hashByDefinition(t, float32(1), float32(2)))
	for n := range 20 {
		text := "abcdefghijklmnopqrst"[:n]
		checkHash(t, text, hashOfText(t, text))
	}
	checkHash(t, [2]string{"a", "bc"}, hashByDefinition(t, hashOfText(t, "a"), hashOfText(t, "bc")))
	checkHash(t, time.Unix(-5, 9), hashByDefinition(t, int64(-5), int32(9)))
}

// Saved state is found by these values. They must never change.
func TestHashIsPinned(t *testing.T) {
	checkHash(t, uint32(1), 0x4c4f944fec1cf3f5)
	checkHash(t, -1, 0xb39a275dab7b6c4b)
	checkHash(t, "", 0x00a829c835d1c080)
	checkHash(t, "gyre", 0x0ce33b810efd3a20)
	checkHash(t, strings.Repeat("gyre", 300), 0xde0cd053cc836e62)
	checkHash(t, paddedKey{-1, 2, -3, 4, true}, 0xcb684d2c1e436518)
	checkHash(t, math.NaN(), 0x1eda7c2da8b24ef0)
	checkHash(t, time.Unix(1700000000, 5), 0x43bbc56ae420e7a9)
	checkHash(t, netip.MustParseAddrPort("[fe80::1%eth0]:80"), 0x204f998d2f420870)
}

func poison[T any](records []T) { shape.RecordOf[T]().Poison(shape.Erase(records)) }

func TestHashIgnoresPadding(t *testing.T) {
	dirty := make([]paddedKey, 1)
	poison(dirty)
	k := &dirty[0]
	k.A, k.B, k.C, k.D, k.E = 1, 2, 3, 4, false
	if (*[2]byte)(unsafe.Pointer(k))[1] == 0 {
		t.Fatal("the padding is clean")
	}
	key, got := keyFor[paddedKey](t), make([]uint64, 1)
	exchange.HashLeading(key, dirty, got)
	if want := key.Hash(paddedKey{1, 2, 3, 4, false}); got[0] != want {
		t.Errorf("hash is %#x, want %#x", got[0], want)
	}
}

func TestEqualKeysMeet(t *testing.T) {
	type stamp time.Time
	type mixed struct {
		x  float64
		y  [1]float32
		at stamp
	}
	key, now, minusZero := keyFor[mixed](t), time.Now(), math.Copysign(0, -1)
	if key.Regular() || !keyFor[paddedKey](t).Regular() || !keyFor[netip.Prefix](t).Regular() {
		t.Error("only keys with floats or times are irregular")
	}
	classes := [][]mixed{
		{{}, {x: minusZero}, {y: [1]float32{float32(minusZero)}}, {at: stamp(time.Time{}.Local())}},
		{{x: math.NaN()}, {x: math.Float64frombits(0xfff0000000000123)}},
		{{y: [1]float32{float32(math.NaN())}}, {y: [1]float32{math.Float32frombits(0xff800001)}}},
		{{at: stamp(now)}, {at: stamp(now.Round(0))}, {at: stamp(now.In(time.FixedZone("", 60)))}},
		{{at: stamp(now.Add(1))}},
		{{x: math.Inf(-1)}},
	}
	form := func(k mixed) any {
		k = key.Canonical(k)
		return [3]any{math.Float64bits(k.x), math.Float32bits(k.y[0]), k.at}
	}
	for i, class := range classes {
		for j, other := range classes {
			for _, a := range class {
				b, same := other[0], i == j
				if key.Equal(a, b) != same || (key.Hash(a) == key.Hash(b)) != same || (form(a) == form(b)) != same {
					t.Errorf("%v and %v: want equality, hash and canonical form all to say %v", a, b, same)
				}
			}
		}
	}
}

func TestStridedKeysSpreadInEveryByte(t *testing.T) {
	const n = 1 << 14
	key := keyFor[uint64](t)
	for shift := range 64 - bits.Len(n) {
		var counts [8][exchange.Groups]float64
		for i := range uint64(n) {
			h := key.Hash(i << shift)
			for b := range counts {
				counts[b][exchange.Group(h<<(8*b))]++
			}
		}
		for b, bins := range counts {
			chi := 0.0
			for _, c := range bins {
				chi += (c - n/256) * (c - n/256) / (n / 256)
			}
			if chi > 370 { // five standard deviations above the mean of 255
				t.Errorf("stride 2^%d: byte %d has chi-squared %.0f", shift, b, chi)
			}
		}
	}
}

func TestKeysARoundNumberApartShareWorkersEvenly(t *testing.T) {
	const n = 2000
	key := keyFor[int64](t)
	for _, stride := range []int64{1, 2, 3, 10, 60, 1000, 1024, 3600, 86_400, 60_000, 1e6, 86_400_000, 1e9, 1 << 32, 1e12} {
		for _, workers := range []int{2, 3, 8} {
			counts := make([]int, workers)
			for i := range int64(n) {
				counts[exchange.Owner(exchange.Group(key.Hash(1_700_000_000+i*stride)), workers)]++
			}
			if most := slices.Max(counts); most*workers > n*11/10 {
				t.Errorf("stride %d: the shares of %d workers are %v", stride, workers, counts)
			}
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func checkRefusals(t *testing.T, cases map[string]error) {
	t.Helper()
	for want, err := range cases {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want one with %q", err, want)
		}
	}
}

func panicOf(f func()) (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestKeyRefusals(t *testing.T) {
	type inner struct{ P *int }
	checkRefusals(t, map[string]error{
		"field in[].P (*int) is a pointer": errorOf(exchange.NewKey[struct{ in [2]inner }]()),
		"it is an interface":               errorOf(exchange.NewKey[any]()),
		"field C (chan int) is a channel":  errorOf(exchange.NewKey[struct{ C chan int }]()),
		"is an unsafe pointer":             errorOf(exchange.NewKey[unsafe.Pointer]()),
	})
	got := panicOf(func() { exchange.HashLeading(keyFor[int64](t), []paddedKey{{}}, make([]uint64, 1)) })
	if !strings.Contains(got, "nor its first field") {
		t.Errorf("hashing by a later field: panic is %q", got)
	}
}

var hashSink uint64

func benchmarkHash[K comparable](b *testing.B, nth func(int) K) {
	b.Helper()
	key, keys, hashes := keyFor[K](b), make([]K, 1024), make([]uint64, 1024)
	for i := range keys {
		keys[i] = nth(i)
	}
	b.Run(fmt.Sprintf("%T/one", keys[0]), func(b *testing.B) {
		var sum uint64
		for i := range b.N {
			sum += key.Hash(keys[i&1023])
		}
		hashSink = sum
	})
	b.Run(fmt.Sprintf("%T/batch", keys[0]), func(b *testing.B) {
		for i := 0; i < b.N; i += len(keys) {
			exchange.HashLeading(key, keys, hashes)
		}
	})
}

type edgeKey struct{ from, to uint32 }

func BenchmarkHash(b *testing.B) {
	benchmarkHash(b, func(i int) uint32 { return uint32(i) })
	benchmarkHash(b, func(i int) uint64 { return uint64(i) })
	benchmarkHash(b, func(i int) edgeKey { return edgeKey{1, uint32(i)} })
	benchmarkHash(b, func(i int) [2]int { return [2]int{i} })
	benchmarkHash(b, func(i int) [4]int { return [4]int{i} })
	benchmarkHash(b, func(i int) string { return fmt.Sprint("word", i) })
	benchmarkHash(b, func(i int) float64 { return float64(i) })
	benchmarkHash(b, func(i int) paddedKey { return paddedKey{B: int64(i)} })
}
