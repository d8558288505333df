package snapshot

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A Key addresses one part of one state of one stage.
type Key struct {
	Stage, State string
	Part         int
}

func (k Key) compare(o Key) int {
	return cmp.Or(strings.Compare(k.Stage, o.Stage), strings.Compare(k.State, o.State), cmp.Compare(k.Part, o.Part))
}

// A segment is an object that holds chunks.
type segment struct {
	attempt, id uint64
	size        int64
}

// An extent is a range of a segment that holds consecutive chunks of one part, a frame each.
type extent struct {
	segment
	offset, length int64
	sum            uint32
}

// An edit keeps the first few extents of a part and adds others.
type edit struct {
	key  Key
	keep int
	add  []extent
}

const (
	keepAll    = math.MaxInt32 // in a receipt, whose writer does not know how many there are
	maxSegment = 5 << 30       // the most that S3 takes in one request
)

// edits writes a list that is sorted by key.
func (e *encoder) edits(edits []edit) {
	var table encoder
	index := map[segment]int{}
	for _, ed := range edits {
		for _, x := range ed.add {
			if _, ok := index[x.segment]; !ok {
				index[x.segment] = len(index)
				table.uint(x.attempt)
				table.uint(x.id)
				table.uint(uint64(x.size))
			}
		}
	}
	e.count(len(index))
	*e = append(*e, table...)
	for len(edits) > 0 {
		first := edits[0].key
		n := slices.IndexFunc(edits, func(ed edit) bool { return ed.key.Stage != first.Stage || ed.key.State != first.State })
		if n < 0 {
			n = len(edits)
		}
		e.count(n)
		e.string(first.Stage)
		e.string(first.State)
		for _, ed := range edits[:n] {
			e.int(int64(ed.key.Part))
			e.count(ed.keep)
			e.count(len(ed.add))
			for _, x := range ed.add {
				e.count(index[x.segment])
				e.uint(uint64(x.offset))
				e.uint(uint64(x.length))
				e.sum(x.sum)
			}
		}
		edits = edits[n:]
	}
	e.count(0)
}

func (d *decoder) edits() (edits []edit) {
	table := make([]segment, d.count())
	for i := range table {
		table[i] = segment{attempt: d.uint(), id: d.uint(), size: d.upTo(maxSegment)}
	}
	for n := d.count(); n > 0; n = d.count() {
		stage, state := d.string(), d.string()
		for range n {
			ed := edit{key: Key{stage, state, int(d.int())}, keep: d.small(), add: make([]extent, d.count())}
			for i := range ed.add {
				at := d.small()
				if at >= len(table) {
					d.fail()
					return nil
				}
				s := table[at]
				offset := d.upTo(s.size)
				ed.add[i] = extent{s, offset, d.upTo(s.size - offset), d.sum()}
			}
			edits = append(edits, ed)
		}
	}
	return edits
}

// parts holds the extents of every part that has any.
type parts map[Key][]extent

// apply never overwrites an extent, so a shallow copy of p stays as it was.
func (p parts) apply(ed edit) {
	extents := p[ed.key]
	if ed.keep < len(extents) {
		extents = slices.Clip(extents[:ed.keep])
	}
	if extents = append(extents, ed.add...); len(extents) > 0 {
		p[ed.key] = extents
	} else {
		delete(p, ed.key)
	}
}

func stored(extents []extent) (bytes int64) {
	for _, x := range extents {
		bytes += x.length
	}
	return bytes
}
