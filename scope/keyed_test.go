package scope_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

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
