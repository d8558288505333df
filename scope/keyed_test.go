package scope_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

func ExamplePutLeading() {
	g := timely.NewGraph()
	words := timely.Generate(g, "words", func(_ *timely.Vertex, out *timely.Output[string]) error {
		out.SendAll([]string{"to", "be", "to"})
		return nil
	})
	timely.Sink(words, "count", exchange.ByValue[string](), func(v *timely.Vertex) timely.Recv[string] {
		counts := scope.NewKeyed[string, int](v, "counts")
		return func(_ timely.Time, batch []string) error {
			for i, count := range scope.PutLeading(counts, batch) {
				*count++
				fmt.Println(batch[i], *count)
			}
			return nil
		}
	})
	if err := timely.Run(context.Background(), g, timely.Config{Workers: 1}); err != nil {
		fmt.Println(err)
	}
	// Output:
	// to 1
	// be 1
	// to 2
}

func TestPutLeadingAgreesWithAMap(t *testing.T) {
	g := scope.NewGraph()
	scope.NewStage(g.Root(), "keyed").Build(func(v *scope.Vertex) {
		sums, want, random := scope.NewKeyed[string, int](v, "sums"), map[string]int{}, rand.New(rand.NewPCG(1, 2))
		for round := range 40 {
			batch := make([]timely.Pair[string, int], random.IntN(2000))
			for i := range batch {
				batch[i] = timely.Pair[string, int]{Key: fmt.Sprintf("%0*d", random.IntN(20), random.IntN(500)), Value: i}
			}
			for i, sum := range scope.PutLeading(sums, batch) {
				*sum += batch[i].Value
				want[batch[i].Key] += batch[i].Value
			}
			got := map[string]int{}
			for k, sum := range sums.All() {
				if got[k] += *sum; *sum%2 == 0 || round == 20 {
					sums.Delete(k)
				}
			}
			if !maps.Equal(got, want) {
				v.Fail(fmt.Errorf("round %d has %d keys, want %d, or other sums", round, len(got), len(want)))
			}
			maps.DeleteFunc(want, func(_ string, sum int) bool { return sum%2 == 0 || round == 20 })
		}
	})
	if err := timely.Run(t.Context(), g, timely.Config{Workers: 1}); err != nil {
		t.Error(err)
	}
}
