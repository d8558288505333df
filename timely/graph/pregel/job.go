package pregel

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// yieldEvery is how many vertices compute between checks that the computation goes on.
const yieldEvery = 1 << 14

// A job is one worker's share of one graph. Its arrays are by the numbers in own.
type job[ID comparable, V, E, M any] struct {
	program *Program[ID, V, E, M]
	host    *timely.Vertex
	post    post[ID, M]
	vertex  Vertex[ID, V, E, M]

	own    numbering[ID]
	values []V
	given  []bool // whether RunFrom has given the value
	loaded []edgeRun[E]
	ids    []ID // scratch

	// Vertex n's edges are those from offsets[n] up to offsets[n+1].
	offsets    []int
	targets    []uint32
	edgeValues []E

	// waiting holds parcels by the parity of their iteration: no worker can be two ahead.
	waiting  [2][]parcel[ID, M]
	ordinals [][]uint32 // each sender's, as numbers
	inboxes  []inbox
	messages []M
	active   []uint32
}

type edgeRun[E any] struct {
	from, to []uint32
	values   []E
}

// An inbox is a vertex's part of the superstep's messages.
type inbox struct {
	end    int
	count  uint32
	active bool
}

func newJob[ID comparable, V, E, M any](program *Program[ID, V, E, M], key *exchange.Key[ID], v *timely.Vertex,
	out *timely.Output[parcel[ID, M]], channels []channel,
) *job[ID, V, E, M] {
	j := &job[ID, V, E, M]{program: program, host: v, ordinals: make([][]uint32, v.Workers()), offsets: []int{0}}
	j.post = post[ID, M]{worker: v.Worker(), out: out, open: make([]parcel[ID, M], v.Workers()), combine: program.Combine}
	j.post.key = key
	j.vertex.post, j.vertex.shared = &j.post, channels
	return j
}

func (j *job[ID, V, E, M]) addEdges(batch []Edge[ID, E]) {
	run := edgeRun[E]{values: make([]E, len(batch))}
	j.ids = slices.Grow(j.ids[:0], 2*len(batch))[:2*len(batch)]
	from, to := j.ids[:len(batch)], j.ids[len(batch):]
	for i, e := range batch {
		from[i], to[i], run.values[i] = e.From, e.To, e.Value
	}
	run.from, run.to = slices.Clone(j.own.number(from)), slices.Clone(j.post.number(to))
	j.loaded = append(j.loaded, run)
}

func (j *job[ID, V, E, M]) addValues(batch []timely.Pair[ID, V]) error {
	j.ids = j.ids[:0]
	for _, p := range batch {
		j.ids = append(j.ids, p.Key)
	}
	numbers := j.own.number(j.ids)
	j.values, j.given = extend(j.values, len(j.own.ids)), extend(j.given, len(j.own.ids))
	for i, n := range numbers {
		if j.given[n] {
			return fmt.Errorf("vertex %v was given two values", batch[i].Key)
		}
		j.values[n], j.given[n] = batch[i].Value, true
	}
	return nil
}

// index sorts the loaded edges by source, by counting.
func (j *job[ID, V, E, M]) index() {
	offsets := make([]int, len(j.own.ids)+2)
	for _, run := range j.loaded {
		for _, from := range run.from {
			offsets[int(from)+2]++
		}
	}
	for i := 1; i < len(offsets); i++ {
		offsets[i] += offsets[i-1]
	}
	edges := offsets[len(offsets)-1]
	targets, values := make([]uint32, edges), make([]E, edges)
	for _, run := range j.loaded {
		for i, from := range run.from {
			at := &offsets[from+1]
			targets[*at], values[*at] = run.to[i], run.values[i]
			*at++
		}
	}
	j.offsets, j.targets, j.edgeValues, j.loaded, j.given = offsets[:len(offsets)-1], targets, values, nil, nil
}

// step does an iteration's work, and reports whether the next has some even if no message comes.
func (j *job[ID, V, E, M]) step(t timely.Time) bool {
	if t.Iteration() == 0 {
		j.index()
		j.post.flush()
		return true
	}
	parcels := j.waiting[t.Iteration()%2]
	j.admit(parcels)
	j.deliver(parcels)
	clear(parcels)
	j.waiting[t.Iteration()%2] = parcels[:0]

	j.post.closed = t.Iteration() == j.program.MaxSupersteps
	for _, c := range j.vertex.shared {
		c.begin(t)
	}
	j.compute(t.Iteration() - 1)
	if j.post.closed {
		return false
	}
	j.post.flush()
	for _, c := range j.vertex.shared {
		c.end()
	}
	return len(j.active) > 0
}

// admit learns the ids that other workers have begun to use, and activates new vertices.
func (j *job[ID, V, E, M]) admit(parcels []parcel[ID, M]) {
	for _, p := range parcels {
		if len(p.IDs) > 0 {
			known := &j.ordinals[p.From]
			*known = extend(*known, max(len(*known), p.First+len(p.IDs)))
			copy((*known)[p.First:], j.own.number(p.IDs))
		}
	}
	j.values = extend(j.values, len(j.own.ids))
	first := len(j.inboxes)
	j.inboxes = extend(j.inboxes, len(j.own.ids))
	for n := first; n < len(j.inboxes); n++ {
		j.inboxes[n].active, j.active = true, append(roomy(j.active), uint32(n))
	}
	for len(j.offsets) <= len(j.own.ids) {
		j.offsets = append(roomy(j.offsets), len(j.targets))
	}
}

// deliver fills the inboxes, at a cost that follows the messages and not the graph.
func (j *job[ID, V, E, M]) deliver(parcels []parcel[ID, M]) {
	inboxes, total := j.inboxes, 0
	for _, p := range parcels {
		numbers := j.ordinals[p.From]
		total += len(p.Letters)
		for i := range p.Letters {
			n := numbers[p.Letters[i].To]
			p.Letters[i].To = n
			box := &inboxes[n]
			if box.count++; !box.active {
				box.active, j.active = true, append(j.active, n)
			}
		}
	}
	if dense(len(j.active), len(inboxes)) {
		j.active = j.active[:0]
		for n := range inboxes {
			if inboxes[n].active {
				j.active = append(j.active, uint32(n))
			}
		}
	}
	start := 0
	for _, n := range j.active {
		inboxes[n].end, start = start, start+int(inboxes[n].count)
	}
	j.messages = slices.Grow(j.messages[:0], total)[:total]
	for _, p := range parcels {
		for _, l := range p.Letters {
			j.messages[inboxes[l.To].end] = l.Message
			inboxes[l.To].end++
		}
		if cap(p.Letters) > 0 {
			j.post.spare = append(j.post.spare, p.Letters[:0])
		}
	}
}

func (j *job[ID, V, E, M]) compute(superstep int) {
	v, compute, combine := &j.vertex, j.program.Compute, j.program.Combine
	v.superstep = superstep
	awake := j.active[:0]
	for i, n := range j.active {
		box := &j.inboxes[n]
		messages := j.messages[box.end-int(box.count) : box.end : box.end]
		if combine != nil && len(messages) > 1 { // one from each worker
			for _, message := range messages[1:] {
				messages[0] = combine(messages[0], message)
			}
			messages = messages[:1]
		}
		first, end := j.offsets[n], j.offsets[n+1]
		v.ID, v.Value, v.halted = j.own.ids[n], j.values[n], false
		v.targets, v.edgeValues = j.targets[first:end:end], j.edgeValues[first:end:end]
		compute(v, messages)
		if j.values[n], *box = v.Value, (inbox{active: !v.halted}); !v.halted {
			awake = append(awake, n)
		}
		if (i+1)%yieldEvery == 0 {
			j.host.Yield()
		}
	}
	j.active = awake
}

// bytes estimates the job's largest parts, without what their elements point to.
func (j *job[ID, V, E, M]) bytes() int {
	return j.own.table.Bytes() + j.post.targets.table.Bytes() + size(j.values) +
		size(j.offsets) + size(j.targets) + size(j.edgeValues) + size(j.inboxes) + size(j.messages) + size(j.post.addresses) + size(j.post.slots)
}

func size[T any](s []T) int { return cap(s) * int(reflect.TypeFor[T]().Size()) }
