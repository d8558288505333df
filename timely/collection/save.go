package collection

import (
	"errors"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

// A saved shard is one whole chunk followed by any number of chunks of changes. Each
// starts with its kind and the times of the ticks that it uses.
const (
	wholeChunk byte = iota
	changesChunk
)

var errChunk = errors.New("a collection's saved state is malformed")

// journal is what has happened to a shard since it was saved.
type journal[K, V, O comparable] struct {
	scope.Journal
	in  []logged[K, V]
	out []logged[K, O]
}

type logged[K, V any] struct {
	Key   K
	Value V
	Stamp stamp
}

// note journals a workspace's changes, and those that it caused to the results.
func (t *table[K, V, O]) note(w *workspace[K, V], results *batch[O]) {
	for i := 0; t.journals != nil && i < len(w.keys); i++ {
		hash := w.hashes[i]
		j := &t.journals[exchange.Group(hash)]
		if !w.settled || !j.Note(len(w.of(i)), t.in.of(exchange.Group(hash)).size()/4) {
			*j = journal[K, V, O]{}
			continue
		}
		if j.in = appendLogged(j.in, w.keys[i], w.of(i)); results != nil {
			j.out = appendLogged(j.out, w.keys[i], results.of(i))
		}
	}
}

func appendLogged[K, V any](log []logged[K, V], k K, entries []entry[V]) []logged[K, V] {
	for _, e := range entries {
		log = append(log, logged[K, V]{k, e.value, stamp{e.tick, e.weight}})
	}
	return log
}

// Save implements scope.State.
func (t *table[K, V, O]) Save(w scope.StateWriter) error {
	if t.journals == nil {
		t.journals = new([exchange.Groups]journal[K, V, O])
	}
	for group, in := range t.in.groups {
		if in == nil {
			continue
		}
		var c chunkWriter
		j := &t.journals[group]
		switch {
		case j.Whole(w):
			t.compact(group)
			ticks, out := map[tick]bool{}, t.out.groups[group]
			in.addTicks(ticks)
			out.addTicks(ticks)
			c.begin(wholeChunk, &t.clock, ticks)
			write(&c, t.keys.items[group])
			in.save(&c)
			out.save(&c)
		case len(j.in)+len(j.out) > 0:
			ticks := map[tick]bool{}
			addLoggedTicks(ticks, j.in)
			addLoggedTicks(ticks, j.out)
			c.begin(changesChunk, &t.clock, ticks)
			write(&c, j.in)
			write(&c, j.out)
		}
		if c.err != nil {
			return c.err
		}
		j.Write(w, group, c.bytes)
		j.in, j.out = nil, nil
	}
	return nil
}

// Load implements scope.State.
func (t *table[K, V, O]) Load(group int, chunk []byte) error {
	if len(chunk) == 0 || group >= exchange.Groups {
		return errChunk
	}
	if t.journals == nil {
		t.journals = new([exchange.Groups]journal[K, V, O])
	}
	j, c := &t.journals[group], chunkReader{bytes: chunk[1:]}
	ticks := c.ticks(&t.clock)
	if chunk[0] == wholeChunk {
		items := read[item[K, Unit]](&c)
		t.keys.items[group] = items
		t.keys.reindex(group, len(items))
		t.in.of(group).load(&c, len(items), ticks)
		t.out.of(group).load(&c, len(items), ticks)
		j.Loaded(0)
		return c.err
	}
	j.Loaded(replay(&c, &t.keys, &t.in, ticks) + replay(&c, &t.keys, &t.out, ticks))
	return c.err
}

func replay[K, V comparable](c *chunkReader, d *dictionary[K, Unit], m *storage[V], ticks map[tick]tick) int {
	log, keys := read[logged[K, V]](c), &keyList{hashes: make([]uint64, 1), ids: make([]number, 1)}
	one := &batch[V]{make([]entry[V], 1), []span{{0, 1}}}
	for _, l := range log {
		hash := d.Hash(l.Key)
		one.entries[0] = entry[V]{l.Value, ticks[l.Stamp.Tick], l.Stamp.Weight}
		keys.hashes[0], keys.ids[0] = hash, d.intern(hash, l.Key)
		m.insert(keys, one)
	}
	return len(log)
}

func addLoggedTicks[K, V any](ticks map[tick]bool, log []logged[K, V]) {
	for _, l := range log {
		ticks[l.Stamp.Tick] = true
	}
}

func (h *history[V]) addTicks(ticks map[tick]bool) {
	var recent [64]tick // spares the map most entries; tick 0 needs no listing
	ticks[h.loaded] = true
	for _, c := range h.cells {
		if c.Mark == 0 {
			continue
		}
		if t := h.stamp(c.Mark).Tick; recent[t%64] != t {
			recent[t%64], ticks[t] = t, true
		}
	}
}

// save writes a history that has just been tidied.
func (h *history[V]) save(c *chunkWriter) {
	var sizes []uint32
	cells := make([]cell[V], 0, h.live)
	for id := 0; len(cells) < h.live; id++ {
		own := h.cellsOf(number(id))
		sizes, cells = append(sizes, uint32(len(own))), append(cells, own...)
	}
	write(c, []tick{h.loaded})
	write(c, h.starts)
	write(c, h.values)
	write(c, sizes)
	write(c, cells)
	write(c, h.wide)
}

func (h *history[V]) load(c *chunkReader, keys int, ticks map[tick]tick) {
	loaded := read[tick](c)
	*h = history[V]{starts: read[uint32](c), values: read[V](c)}
	sizes, cells, saved := read[uint32](c), read[cell[V]](c), history[V]{wide: read[stamp](c)}
	h.segments, h.cells = make([]segment, len(sizes)), cells
	for id, size := range sizes {
		h.segments[id], h.live = segment{uint32(h.live), size}, h.live+int(size)
	}
	if len(loaded) != 1 || len(h.starts) > keys+1 || len(sizes) > keys || h.live != len(cells) ||
		len(h.starts) > 0 && int(h.starts[len(h.starts)-1]) != len(h.values) {
		c.fail(errChunk)
		return
	}
	h.loaded = ticks[loaded[0]]
	var from, to [64]tick
	for i := range cells {
		s := saved.stamp(cells[i].Mark)
		if from[s.Tick%64] != s.Tick {
			from[s.Tick%64], to[s.Tick%64] = s.Tick, ticks[s.Tick]
		}
		cells[i].Mark = h.mark(stamp{to[s.Tick%64], s.Weight})
		h.removed += removal(s.Weight)
	}
}

// chunkWriter and chunkReader keep their first error, so that callers check once.
type (
	chunkWriter struct {
		bytes []byte
		err   error
	}
	chunkReader chunkWriter
)

func write[T any](c *chunkWriter, records []T) {
	if c.err == nil {
		c.bytes, c.err = exchange.CodecFor[T]().Append(c.bytes, records)
	}
}

func read[T any](c *chunkReader) (records []T) {
	if c.err == nil {
		records, c.bytes, c.err = exchange.CodecFor[T]().Decode(nil, c.bytes)
	}
	return records
}

func (c *chunkReader) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *chunkWriter) begin(kind byte, clock *clock, used map[tick]bool) {
	var ticks []tick
	for t := range used {
		ticks = append(ticks, t)
	}
	slices.Sort(ticks)
	c.bytes = append(c.bytes, kind)
	write(c, ticks)
	for _, t := range ticks {
		c.bytes = progress.AppendTime(c.bytes, clock.times[t])
	}
}

// ticks maps the chunk's ticks to this clock's.
func (c *chunkReader) ticks(clock *clock) map[tick]tick {
	ticks := map[tick]tick{}
	for _, saved := range read[tick](c) {
		t, rest, err := progress.ReadTime(c.bytes)
		c.fail(err)
		ticks[saved], c.bytes = clock.tick(t), rest
	}
	return ticks
}
