package pregel

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// parcelLength is the most messages, or ids, in a parcel.
const parcelLength = 4096

// A parcel goes from one worker to another. A sender tells a target's owner its id
// once, and from then on calls it by its ordinal among the ids told to that worker.
type parcel[ID comparable, M any] struct {
	From, To int
	First    int // the ordinal of IDs[0]
	IDs      []ID
	Letters  []letter[M]
}

type letter[M any] struct {
	Message M
	To      uint32 // a target, then its ordinal in a parcel, then the receiver's number
}

type address struct{ worker, ordinal uint32 }

// A slot holds the combined message for one vertex.
type slot[M any] struct {
	message M
	count   uint8 // 0 or 1
}

// A post carries one worker's messages to the owners of their targets.
type post[ID comparable, M any] struct {
	worker    int
	out       *timely.Output[parcel[ID, M]]
	key       *exchange.Key[ID]
	targets   numbering[ID]
	addresses []address       // by target
	open      []parcel[ID, M] // by worker
	spare     [][]letter[M]   // from parcels that were received
	closed    bool            // in the last superstep, whose messages nobody would read
	queue     []letter[M]     // addressed by target
	touched   uint32          // keeps the reads that prefetch from being compiled away

	combine func(a, b M) M
	slots   []slot[M] // by target
	filled  []uint32
}

// number returns the numbers of targets, and tells the owners of new ones.
func (p *post[ID, M]) number(ids []ID) []uint32 {
	numbers := p.targets.number(ids)
	for _, id := range p.targets.ids[len(p.addresses):] {
		worker := exchange.Owner(exchange.Group(p.key.Hash(id)), len(p.open))
		open := &p.open[worker]
		p.addresses = append(roomy(p.addresses), address{uint32(worker), uint32(open.First + len(open.IDs))})
		if open.IDs = append(open.IDs, id); len(open.IDs) == parcelLength {
			p.dispatch(worker)
		}
	}
	if p.combine != nil {
		p.slots = extend(p.slots, len(p.addresses))
	}
	return numbers
}

// sortRun is how many letters are sorted together, so that their cache misses overlap.
const sortRun = 256

func (p *post[ID, M]) send(targets []uint32, message M) {
	queue := p.queue
	for _, target := range targets {
		if queue = append(queue, letter[M]{message, target}); len(queue) == sortRun {
			p.sort(queue)
			queue = queue[:0]
		}
	}
	p.queue = queue
}

// sort combines or packs a run of messages. It first reads what each will need,
// in a loop with no branch, so that the cache misses overlap.
func (p *post[ID, M]) sort(run []letter[M]) {
	slots, combine, touched := p.slots, p.combine, uint32(0)
	if combine == nil {
		for i := range run {
			touched += p.addresses[run[i].To].worker
		}
		for _, l := range run {
			p.pack(l.To, l.Message)
		}
	} else {
		for i := range run {
			touched += uint32(slots[run[i].To].count)
		}
		for _, l := range run {
			if s := &slots[l.To]; s.count > 0 {
				s.message = combine(s.message, l.Message)
			} else {
				*s, p.filled = slot[M]{l.Message, 1}, append(roomy(p.filled), l.To)
			}
		}
	}
	p.touched = touched
}

func (p *post[ID, M]) pack(target uint32, message M) {
	to := p.addresses[target]
	open := &p.open[to.worker]
	if last := len(p.spare) - 1; open.Letters == nil && last >= 0 {
		open.Letters, p.spare = p.spare[last], p.spare[:last]
	}
	if open.Letters = append(open.Letters, letter[M]{message, to.ordinal}); len(open.Letters) == parcelLength {
		p.dispatch(int(to.worker))
		if len(p.spare) == 0 {
			open.Letters = slices.Grow(open.Letters, parcelLength)
		}
	}
}

func (p *post[ID, M]) dispatch(worker int) {
	full := p.open[worker]
	p.open[worker] = parcel[ID, M]{First: full.First + len(full.IDs)}
	if full.From, full.To = p.worker, worker; !p.closed {
		p.out.Send(full)
	}
}

// flush sends whatever is waiting.
func (p *post[ID, M]) flush() {
	p.sort(p.queue)
	p.queue = p.queue[:0]
	if dense(len(p.filled), len(p.slots)) {
		p.filled = p.filled[:0]
		for target := range p.slots {
			if p.slots[target].count > 0 {
				p.filled = append(p.filled, uint32(target))
			}
		}
	}
	for _, target := range p.filled {
		p.pack(target, p.slots[target].message)
		p.slots[target] = slot[M]{}
	}
	p.filled = p.filled[:0]
	for worker := range p.open {
		if open := &p.open[worker]; len(open.IDs)+len(open.Letters) > 0 {
			p.dispatch(worker)
		}
	}
	clear(p.spare)
	p.spare = p.spare[:0]
}
