package static

import (
	"context"
	"slices"

	"github.com/gyre/gyre/timely/graph/graphio"
)

// A team is a worker's view of all those that run a program. Each must call sync,
// and whatever is built on it, the same number of times.
type team struct {
	ctx           context.Context
	me, size      int
	local         int    // workers in each process
	pause         func() // until the next iteration, whose parcels are then in inbox
	inbox, outbox []parcel
	tallies       []uint64 // each worker's argument to the last sync
	rounds        int
}

func newTeam(ctx context.Context, me, size, local int) *team {
	return &team{ctx: ctx, me: me, size: size, local: local, tallies: make([]uint64, size)}
}

// An item is what workers send each other.
type item = graphio.ID

// A parcel holds items [At, At+len) of a list of Of items, or else a tally. Within
// a process they are handed over, not copied.
type parcel struct {
	To, From, At, Of int
	Tally            uint64
	Narrow           []uint32
	Wide             []uint64
	Names            []graphio.Name
}

func contents[T item](p *parcel) *[]T {
	if items, ok := any(&p.Narrow).(*[]T); ok {
		return items
	}
	if items, ok := any(&p.Wide).(*[]T); ok {
		return items
	}
	return any(&p.Names).(*[]T)
}

// parcelBytes bounds a parcel for another process, but for one long name.
const parcelBytes = 256 << 10

// post gives a list away. It is in the other worker's inbox after the next sync.
func post[T item](t *team, to int, items []T) {
	for at := 0; at < len(items); {
		n := len(items) - at
		if to/t.local != t.me/t.local {
			n = fitting(items[at:])
		}
		t.outbox = append(t.outbox, parcel{To: to, From: t.me, At: at, Of: len(items)})
		*contents[T](&t.outbox[len(t.outbox)-1]) = items[at : at+n]
		at += n
	}
}

func fitting[T item](items []T) int {
	items = items[:min(len(items), parcelBytes/8)]
	if names, ok := any(&items).(*[]graphio.Name); ok {
		bytes := 0
		for i, name := range *names {
			if bytes += len(name); bytes > parcelBytes {
				return i + 1
			}
		}
	}
	return len(items)
}

// sync ends a round, and returns the sum of every worker's tally.
func (t *team) sync(tally uint64) (sum uint64) {
	t.check()
	t.rounds++
	if t.size == 1 {
		t.inbox, t.outbox, t.tallies[0] = t.outbox, emptied(t.inbox), tally
		return tally
	}
	for to := range t.size {
		t.outbox = append(t.outbox, parcel{To: to, From: t.me, Tally: tally})
	}
	t.pause()
	for i := range t.inbox {
		if p := &t.inbox[i]; p.Of == 0 {
			t.tallies[p.From] = p.Tally
			sum += p.Tally
		}
	}
	return sum
}

// check ends the program if the computation has stopped.
func (t *team) check() { must(t.ctx.Err()) }

// swap is a round that sends boxes[w] to each worker w, and replaces it with what w
// sent here. Refilling those boxes for the next round saves allocating.
func swap[T item](t *team, boxes [][]T, tally uint64) (sum uint64) {
	for to, box := range boxes {
		if to != t.me && len(box) > 0 {
			post(t, to, box)
			boxes[to] = nil
		}
	}
	sum = t.sync(tally)
	for i := range t.inbox {
		p := &t.inbox[i]
		switch items := *contents[T](p); {
		case p.Of == 0:
		case p.Of == len(items):
			boxes[p.From] = items
		default:
			boxes[p.From] = slices.Grow(boxes[p.From][:0], p.Of)[:p.Of]
			copy(boxes[p.From][p.At:], items)
		}
	}
	return sum
}

// gather gives items away, and returns everyone's in order at worker 0.
func gather[T item](t *team, items []T) []T {
	boxes := make([][]T, t.size)
	boxes[0] = items
	swap(t, boxes, 0)
	return slices.Concat(boxes...)
}

// mergeAll replaces each worker's list with all of theirs, merged into zeros. The lists
// must be of one length. Each worker merges one part.
func mergeAll[T item](t *team, list []T, merge func(into, part []T)) {
	part := func(w int) []T { return list[w*len(list)/t.size : (w+1)*len(list)/t.size] }
	boxes := make([][]T, t.size)
	for w := range boxes {
		boxes[w] = part(w)
	}
	swap(t, boxes, 0) // lent: no part is written here until its worker has answered
	merged := make([]T, len(part(t.me)))
	for w, box := range boxes {
		merge(merged, box)
		boxes[w] = merged
	}
	swap(t, boxes, 0)
	for w, box := range boxes {
		copy(part(w), box)
	}
}
