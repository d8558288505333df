package static

import (
	"slices"
	"strings"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// runLength is how many ids are looked up together, so that cache misses overlap.
const runLength = 512

// A dictionary gives the ids that one worker meets the slots 0, 1, 2 and so on.
type dictionary[N graphio.ID] struct {
	ids   []N // by slot
	table exchange.Table[N, struct{}]
	text  strings.Builder // holds the newest names
	run   [runLength]N    // scratch
}

// add gives slots to ids, and passes each run of them to use.
func (d *dictionary[N]) add(ids []N, use func(slots []uint32)) {
	for run := range slices.Chunk(ids, runLength) {
		had, slots := len(d.ids), exchange.NumberLeading(&d.table, run)
		d.ids = d.table.Keys()
		if names, ok := any(&d.ids).(*[]graphio.Name); ok {
			for slot := had; slot < len(*names); slot++ {
				(*names)[slot] = d.keep((*names)[slot])
			}
		}
		use(slots)
	}
}

// addEdges is add for the two ends of each edge.
func (d *dictionary[N]) addEdges(edges []graphio.Edge[N], use func(ends []uint32)) {
	for run := range slices.Chunk(edges, runLength/2) {
		for i, e := range run {
			d.run[2*i], d.run[2*i+1] = e.From, e.To
		}
		d.add(d.run[:2*len(run)], use)
	}
}

// doubled makes room for n more. Append would grow a long slice by only a quarter,
// and so copy it five times over.
func doubled[T any](items []T, n int) []T {
	if len(items)+n <= cap(items) {
		return items
	}
	return append(make([]T, 0, 2*len(items)+n), items...)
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
