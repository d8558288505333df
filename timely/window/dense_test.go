package window

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/gyre/gyre/exchange"
)

func TestDenseAgreesWithAMap(t *testing.T) {
	key, err := exchange.NewKey[float64]()
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	spell := func(k float64) string { return strconv.FormatFloat(math.Abs(k), 'g', -1, 64) }
	var d dense[float64, int]
	var s scratch[float64]
	for _, keys := range []int{1, 20_000, 7, 300} { // each reuses or drops the last one's memory
		rows, want := make([]row[float64, int], 3*keys+3), map[string]int{}
		for i := range rows {
			rows[i].key = float64(random.IntN(keys))
		}
		rows[0].key, rows[1].key, rows[2].key = math.NaN(), math.Copysign(0, -1), -math.NaN()
		match(&d, key, rows, func(rows []row[float64, int], numbers []int32) {
			for i, number := range numbers {
				d.rows[number].value++
				want[spell(rows[i].key)]++
			}
		}, &s)
		if len(d.rows) != len(want) || d.find(key, key.Hash(-1), -1) != nil {
			t.Fatalf("%d rows for %d keys, or one that was never put", len(d.rows), len(want))
		}
		for _, r := range rows {
			if got := d.find(key, key.Hash(r.key), r.key); got == nil || *got != want[spell(r.key)] {
				t.Fatalf("the count of %v is missing or wrong", r.key)
			}
		}
		d.clear()
	}
}
