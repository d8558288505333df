package graphio

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/gyre/gyre/internal/texttest"
)

func allEdges(g Generator) []Edge[uint32] {
	edges := make([]Edge[uint32], g.Edges()+1)
	return edges[:g.Fill(edges, 0)]
}

func TestUniformIsSplitMix64(t *testing.T) {
	// The reference generator's first outputs for seed 0 are e220a8397b1dcdaf and 6e789e6aa1b965f4.
	want := []Edge[uint32]{{0x7b1dcdaf, 0xe220a839}, {0xa1b965f4, 0x6e789e6a}}
	if got := allEdges(texttest.Must(Uniform(1<<32, 2, 0))); !slices.Equal(got, want) {
		t.Errorf("got %x", got)
	}
	for _, nodes := range []uint64{0, 1<<32 + 1} {
		if _, err := Uniform(nodes, 1, 0); err == nil {
			t.Errorf("%d nodes are accepted", nodes)
		}
	}
}

func TestAnyRangeCanBeMade(t *testing.T) {
	for _, nodes := range []uint64{1, 2, 3, 33, 1025} {
		for _, g := range []Generator{texttest.Must(Uniform(nodes, 500, 7)), texttest.Must(RMAT(nodes, 500, 7)), texttest.Must(Grid(nodes)).Shuffled(7)} {
			for i, want := range allEdges(g) {
				var got [1]Edge[uint32]
				if g.Fill(got[:], uint64(i)); got[0] != want || uint64(max(want.From, want.To)) >= nodes {
					t.Fatalf("%d nodes: edge %d is %v alone and %v with the rest", nodes, i, got[0], want)
				}
			}
		}
	}
}

func TestRMATQuadrants(t *testing.T) {
	edges := allEdges(texttest.Must(RMAT(1<<23, 100_000, 1)))
	for bit := range 23 {
		var share [4]float64
		for _, e := range edges {
			share[e.From>>bit&1*2+e.To>>bit&1] += 1 / float64(len(edges))
		}
		for q, want := range []float64{.57, .19, .19, .05} {
			if math.Abs(share[q]-want) > .007 {
				t.Errorf("bit %d: shares %.3f", bit, share)
			}
		}
	}
}

func TestGrid(t *testing.T) {
	g := texttest.Must(Grid(8))
	want := []Edge[uint32]{{0, 1}, {1, 2}, {3, 4}, {4, 5}, {6, 7}, {0, 3}, {1, 4}, {2, 5}, {3, 6}, {4, 7}}
	if got := allEdges(g); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	g = texttest.Must(Grid(1000))
	plain, shuffled, renamed := allEdges(g), allEdges(g.Shuffled(1)), map[uint32]uint32{}
	for i, e := range plain {
		renamed[e.From], renamed[e.To] = shuffled[i].From, shuffled[i].To
	}
	if ids := slices.Compact(slices.Sorted(maps.Values(renamed))); len(ids) != 1000 || slices.Equal(plain, shuffled) {
		t.Errorf("shuffling leaves %d vertices", len(ids))
	}
}

func BenchmarkGenerate(b *testing.B) {
	for name, g := range map[string]Generator{"uniform": texttest.Must(Uniform(1e6, 1e7, 1)), "rmat": texttest.Must(RMAT(1<<20, 1e7, 1)), "grid": texttest.Must(Grid(1e6))} {
		b.Run(name, func(b *testing.B) {
			edges := make([]Edge[uint32], 1000)
			for i := 0; i < b.N; i += len(edges) {
				g.Fill(edges, uint64(i%1e6))
			}
		})
	}
}
