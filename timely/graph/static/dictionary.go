package static

import (
	"math/bits"
	"strings"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely/graph/graphio"
)

const (
	// runLength is how many ids are looked up together, so that cache misses overlap.
	runLength = 512
	// An integer id is small if under this many times the number of ids.
	smallRatio = 16
)

// A dictionary gives the ids that one worker meets the slots 0, 1, 2 and so on.
type dictionary[N graphio.ID] struct {
	ids    []N      // by slot
	direct []uint32 // 1 + the slot of a small integer, or 0
	table  exchange.Table[N, uint32]
	key    *exchange.Key[N]

	// Scratch for one run.
	run    [runLength]N
	slots  [runLength]uint32
	missed [runLength]uint16 // the positions that direct did not settle
	hashes [runLength]uint64
}

// slotsOf returns the slots of at most runLength ids, valid until the next call.
func (d *dictionary[N]) slotsOf(ids []N) []uint32 {
	if d.key == nil {
		d.key, _ = exchange.NewKey[N]() // every id type is a key
	}
	switch d := any(d).(type) {
	case *dictionary[uint32]:
		findIntegers(d, any(ids).([]uint32))
	case *dictionary[uint64]:
		findIntegers(d, any(ids).([]uint64))
	case *dictionary[graphio.Name]:
		findNames(d, any(ids).([]graphio.Name))
	}
	return d.slots[:len(ids)]
}

// add gives slots to any number of ids, and passes each run of them to use.
func (d *dictionary[N]) add(ids []N, use func(slots []uint32)) error {
	for ; len(ids) > 0; ids = ids[min(len(ids), runLength):] {
		if use(d.slotsOf(ids[:min(len(ids), runLength)])); len(d.ids) > MaxVertices {
			return errTooManyVertices
		}
	}
	return nil
}

// addEdges is add for the two ends of each edge.
func (d *dictionary[N]) addEdges(edges []graphio.Edge[N], use func(ends []uint32)) error {
	for len(edges) > 0 {
		n := min(len(edges), runLength/2)
		for i, e := range edges[:n] {
			d.run[2*i], d.run[2*i+1] = e.From, e.To
		}
		if err := d.add(d.run[:2*n], use); err != nil {
			return err
		}
		edges = edges[n:]
	}
	return nil
}

// newSlot doubles where append would grow by a quarter and copy five times as much.
func (d *dictionary[N]) newSlot(id N) uint32 {
	if len(d.ids) == cap(d.ids) {
		d.ids = append(make([]N, 0, 2*len(d.ids)+8), d.ids...)
	}
	d.ids = append(d.ids, id)
	return uint32(len(d.ids) - 1)
}

// An id that was put in the table before direct grew to cover it is found there
// once more, and then entered in direct.
func findIntegers[N uint32 | uint64](d *dictionary[N], ids []N) {
	direct, misses := d.direct, 0
	for i, id := range ids {
		var entry uint32
		if uint64(id) < uint64(len(direct)) {
			entry = direct[id]
		}
		d.slots[i%runLength], d.missed[misses%runLength] = entry-1, uint16(i)
		misses += int((uint64(entry) - 1) >> 63)
	}
	for j, i := range d.missed[:misses] {
		d.hashes[j] = d.key.Hash(ids[i])
	}
	d.table.Prefetch(d.hashes[:misses])
	for j, i := range d.missed[:misses] {
		id := ids[i]
		if uint64(id) >= uint64(len(d.direct)) {
			if uint64(id) >= smallRatio*uint64(len(d.ids)+runLength) {
				slot, added := d.table.Put(d.hashes[j], id)
				if added {
					*slot = d.newSlot(id)
				}
				d.slots[i] = *slot
				continue
			}
			grown := make([]uint32, 1<<bits.Len64(uint64(id)))
			copy(grown, d.direct)
			d.direct = grown
		}
		if d.direct[id] == 0 {
			if slot := d.table.Find(d.hashes[j], id); slot != nil {
				d.direct[id] = *slot + 1
			} else {
				d.direct[id] = d.newSlot(id) + 1
			}
		}
		d.slots[i] = d.direct[id] - 1
	}
}

func findNames(d *dictionary[graphio.Name], names []graphio.Name) {
	hashes := d.hashes[:len(names)]
	exchange.HashLeading(d.key, names, hashes)
	d.table.Prefetch(hashes)
	for i, name := range names {
		slot := d.table.Find(hashes[i], name)
		if slot == nil {
			name = graphio.Name(strings.Clone(string(name))) // or it keeps its neighbours in the file alive
			slot, _ = d.table.Put(hashes[i], name)
			*slot = d.newSlot(name)
		}
		d.slots[i] = *slot
	}
}
