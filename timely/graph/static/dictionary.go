package static

import (
	"runtime"
	"slices"
	"strings"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// runLength is how many ids are looked up together, so that cache misses overlap.
const runLength = 512

// A dictionary gives the ids that one worker meets the slots 0, 1, 2 and so on.
type dictionary[N graphio.ID] struct {
	ids []N // by slot
	key *exchange.Key[N]

	integers exchange.Table[N, uint32]
	hashed   exchange.Table[uint64, uint32] // the slot of the first name with each hash
	collided map[N]uint32                   // and of the others
	text     strings.Builder                // holds the newest names

	// Scratch for one run.
	run    [runLength]N
	slots  [runLength]uint32
	hashes [runLength]uint64
}

// add gives slots to ids, and passes each run of them to use.
func (d *dictionary[N]) add(ids []N, use func(slots []uint32)) error {
	if d.key == nil {
		d.key, _ = exchange.NewKey[N]() // every id type is a key
	}
	for run := range slices.Chunk(ids, runLength) {
		exchange.HashLeading(d.key, run, d.hashes[:len(run)])
		if names, ok := any(d).(*dictionary[graphio.Name]); ok {
			findNames(names, any(run).([]graphio.Name))
		} else {
			d.findIntegers(run)
		}
		if len(d.ids) > MaxVertices {
			return errTooManyVertices
		}
		use(d.slots[:len(run)])
	}
	return nil
}

// addEdges is add for the two ends of each edge.
func (d *dictionary[N]) addEdges(edges []graphio.Edge[N], use func(ends []uint32)) error {
	for run := range slices.Chunk(edges, runLength/2) {
		for i, e := range run {
			d.run[2*i], d.run[2*i+1] = e.From, e.To
		}
		if err := d.add(d.run[:2*len(run)], use); err != nil {
			return err
		}
	}
	return nil
}

func (d *dictionary[N]) newSlot(id N) uint32 {
	d.ids = append(doubled(d.ids, 1), id)
	return uint32(len(d.ids) - 1)
}

// doubled makes room for n more. Append would grow a long slice by only a quarter,
// and so copy it five times over.
func doubled[T any](items []T, n int) []T {
	if len(items)+n <= cap(items) {
		return items
	}
	return append(make([]T, 0, 2*len(items)+n), items...)
}

func (d *dictionary[N]) findIntegers(ids []N) {
	d.integers.Prefetch(d.hashes[:len(ids)])
	for i, id := range ids {
		slot, added := d.integers.Put(d.hashes[i], id)
		if added {
			*slot = d.newSlot(id)
		}
		d.slots[i] = *slot
	}
}

// findNames goes by hash and compares the names afterwards, so that no lookup waits
// for the text of another.
func findNames(d *dictionary[graphio.Name], names []graphio.Name) {
	d.hashed.Prefetch(d.hashes[:len(names)])
	for i, hash := range d.hashes[:len(names)] {
		slot, added := d.hashed.Put(hash, hash)
		if added {
			*slot = d.newSlot(d.keep(names[i]))
		}
		d.slots[i] = *slot
	}
	var known [runLength]graphio.Name
	for i, slot := range d.slots[:len(names)] {
		known[i] = d.ids[slot]
	}
	var loaded byte
	for _, name := range known[:len(names)] {
		if name != "" {
			loaded |= name[0] | name[len(name)-1]
		}
	}
	runtime.KeepAlive(loaded)
	for i, name := range names {
		if name == known[i] {
			continue
		}
		if d.collided == nil {
			d.collided = map[graphio.Name]uint32{}
		}
		if _, ok := d.collided[name]; !ok {
			d.collided[name] = d.newSlot(name)
		}
		d.slots[i] = d.collided[name]
	}
}

// keep copies a name, which would otherwise keep its neighbours in the file alive.
func (d *dictionary[N]) keep(name graphio.Name) graphio.Name {
	if size := d.text.Cap(); size-d.text.Len() < len(name) {
		d.text.Reset()
		d.text.Grow(max(min(2*size, 64<<10), len(name)))
	}
	d.text.WriteString(string(name))
	return graphio.Name(d.text.String()[d.text.Len()-len(name):])
}
