package arena

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestArraysNeverOverlapAndAllMemoryReturns(t *testing.T) {
	type item [3]byte
	r, a := rand.New(rand.NewPCG(1, 2)), new(Arena)
	items, live, most := For[item](a), map[item][]item{}, 0
	free := func(id item) {
		if slices.ContainsFunc(live[id], func(x item) bool { return x != id }) {
			t.Fatalf("array %v was overwritten", id)
		}
		items.Free(live[id])
		delete(live, id)
	}
	for range 1000 {
		id := item{byte(r.IntN(256)), 1, 2}
		free(id)
		n := r.IntN(1 << r.IntN(21))
		if live[id] = items.Make(n); cap(live[id]) != n {
			t.Fatalf("room for %d items, want %d", cap(live[id]), n)
		}
		for range n {
			live[id] = append(live[id], id)
		}
		most = max(most, len(a.segments))
	}
	for id := range live {
		free(id)
	}
	if most < 2 || len(a.segments)+len(a.free) > 0 {
		t.Fatalf("%d segments at most; %d segments and %d extents left", most, len(a.segments), len(a.free))
	}
}

func TestPointersStayOutOfTheArena(t *testing.T) {
	a := new(Arena)
	if For[string](a).Make(10_000); len(a.segments) > 0 {
		t.Fatal("strings were put where the collector does not look")
	}
}

func TestWordIsTheValuesBits(t *testing.T) {
	type id uint32
	got := []uint64{Word(new(int8(-1))), Word(new(uint16(515))), Word(new(id(1 << 31))), Word(new(int64(-2)))}
	if want := []uint64{255, 515, 1 << 31, 1<<64 - 2}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	if !IsInteger[id]() || IsInteger[bool]() || IsInteger[float32]() || IsInteger[[1]int]() {
		t.Fatal("a type is misjudged")
	}
	type padded struct {
		A uint8
		B uint32
	}
	type blank struct{ A, _ uint32 }
	if !IsWord[id]() || !IsWord[struct{ A, B id }]() || !IsWord[[2]int16]() {
		t.Fatal("a word is missed")
	}
	if IsWord[padded]() || IsWord[blank]() || IsWord[[3]byte]() || IsWord[[2]int64]() || IsWord[float64]() || IsWord[struct{}]() {
		t.Fatal("a type is taken for a word")
	}
}

func TestSweepDeclinesWhenLookupsAreFew(t *testing.T) {
	s := make([]uint32, 1<<16)
	if Sweep(s, 10) || !Sweep(s, 1000) || !Sweep([]struct{}(nil), 0) {
		t.Fatal("swept the wrong arrays")
	}
}
