package exchange

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A hashTable's keys are their own hashes.
type hashTable = Table[uint64, struct{}]

func fillTable(table *hashTable, r *rand.Rand, n int) {
	for range n {
		k := r.Uint64() >> 8 // all in one group
		table.Put(k, k)
	}
}

func meanDisplacement(table *hashTable) float64 {
	total := 0
	for i, s := range table.slots {
		if s.tag != 0 {
			total += (i - table.home(s.tag)) & (len(table.slots) - 1)
		}
	}
	return float64(total) / float64(table.len)
}

func TestTableFilledInSlotOrderStaysSpread(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var source, fresh, half hashTable
	fillTable(&source, r, 48_000)
	fillTable(&half, r, 32_000)
	var first []uint64
	for k := range source.All() {
		if first = append(first, k); len(first) == 16_000 {
			break
		}
	}
	source.Clear()
	fillTable(&source, r, 32_000)
	for name, table := range map[string]*hashTable{"fresh": &fresh, "half full": &half, "cleared": &source} {
		table.Prefetch(first)
		for _, k := range first {
			table.Put(k, k)
		}
		// Random keys give about 3 at the highest load; piled-up ones give hundreds.
		if d := meanDisplacement(table); d > 10 {
			t.Errorf("%s table: entries lie %.1f slots from home", name, d)
		}
	}
}

func TestTableMemoryFollowsUse(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var table hashTable
	fillTable(&table, r, 50_000)
	memory := &table.slots[0]
	if allocs := testing.AllocsPerRun(2, func() { table.Clear(); fillTable(&table, r, 50_000) }); allocs != 0 {
		t.Errorf("refilling allocates %v times", allocs)
	}
	for range 2 {
		table.Clear()
		fillTable(&table, r, 10)
	}
	if len(table.slots) > smallSlots {
		t.Errorf("Clear would sweep %d slots for 10 entries", len(table.slots))
	}
	if fillTable(&table, r, 50_000); &table.slots[0] != memory {
		t.Error("the memory that Clear kept was not used again")
	}
	for k := range table.All() {
		table.Delete(k, k)
	}
	if held := len(table.slots) + len(table.spare); held > smallSlots {
		t.Errorf("an emptied table holds %d slots", held)
	}
	table.Reserve(3000)
	memory = &table.slots[0]
	if fillTable(&table, r, 3000); &table.slots[0] != memory {
		t.Error("the table grew within what was reserved")
	}
}

func TestTablesWithOneHistoryAgreeAndStillMergeWell(t *testing.T) {
	var a, b hashTable
	fillTable(&a, rand.New(rand.NewPCG(5, 6)), 10)
	fillTable(&b, rand.New(rand.NewPCG(5, 6)), 10)
	if !slices.Equal(a.slots, b.slots) {
		t.Fatal("one history gave two layouts")
	}
	r := rand.New(rand.NewPCG(7, 8))
	fillTable(&a, r, 48_000)
	fillTable(&b, r, 32_000)
	for k := range a.All() {
		if b.Put(k, k); b.Len() == 48_000 {
			break
		}
	}
	if d := meanDisplacement(&b); d > 10 {
		t.Errorf("entries lie %.1f slots from home", d)
	}
}
