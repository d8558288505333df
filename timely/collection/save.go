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
	in       []logged[K, V]
	out      []logged[K, O]
	appended int  // entries in the chunks of changes
	chunks   int  // of changes
	stale    bool // too much has happened: save the whole shard
}

type logged[K, V any] struct {
	Key   K
	Value V
	Stamp stamp
}

// maxChunks bounds the chain that a restore must read for one shard.
const maxChunks = 256

// note journals a batch, in one of the shard's two logs.
func note[K, V, O, X comparable](s *shard[K, V, O], log *[]logged[K, X], keys []K, b *batch[X]) {
	j := &s.journal
	if j.stale || len(s.in.values) == 0 || j.appended+len(j.in)+len(j.out)+len(b.entries) > (len(s.in.values)+len(s.out.values))/4 {
		*j = journal[K, V, O]{stale: true}
		return
	}
	for i, k := range keys {
		for _, e := range b.of(i) {
			*log = append(*log, logged[K, X]{k, e.value, stamp{e.tick, e.weight}})
		}
	}
}

// Save implements scope.State.
func (t *table[K, V, O]) Save(w scope.StateWriter) error {
	for group, s := range t.shards {
		if s == nil {
			continue
		}
		var c chunkWriter
		switch j := &s.journal; {
		case j.stale || !t.saved || w.Full() || j.chunks >= maxChunks:
			t.compact(s)
			ticks := map[tick]bool{}
			s.in.addTicks(ticks)
			s.out.addTicks(ticks)
			c.begin(wholeChunk, &t.clock, ticks)
			write(&c, s.keys)
			s.in.write(&c)
			s.out.write(&c)
			w.Replace(group, c.bytes)
			*j = journal[K, V, O]{}
		case len(j.in)+len(j.out) > 0:
			ticks := map[tick]bool{}
			addLoggedTicks(ticks, j.in)
			addLoggedTicks(ticks, j.out)
			c.begin(changesChunk, &t.clock, ticks)
			write(&c, j.in)
			write(&c, j.out)
			w.Append(group, c.bytes)
			*j = journal[K, V, O]{appended: j.appended + len(j.in) + len(j.out), chunks: j.chunks + 1}
		}
		if c.err != nil {
			return c.err
		}
	}
	t.saved = true
	return nil
}

// Load implements scope.State.
func (t *table[K, V, O]) Load(group int, chunk []byte) error {
	if len(chunk) == 0 || group >= exchange.Groups {
		return errChunk
	}
	t.saved = true
	s, c := t.shard(group), chunkReader{bytes: chunk[1:]}
	ticks := c.ticks(&t.clock)
	if chunk[0] == wholeChunk {
		s.keys = read[K](&c)
		s.reindex(&t.keys, len(s.keys))
		s.in.read(&c, len(s.keys), ticks)
		s.out.read(&c, len(s.keys), ticks)
		return c.err
	}
	s.journal.appended += replay(&c, &s.dictionary, &t.keys, &s.in, &t.values, ticks)
	s.journal.appended += replay(&c, &s.dictionary, &t.keys, &s.out, &t.results, ticks)
	s.journal.chunks++
	return c.err
}

func replay[K, V comparable](c *chunkReader, d *dictionary[K], is *keying[K], h *history[V], m *storage[V], ticks map[tick]tick) int {
	log := read[logged[K, V]](c)
	for _, l := range log {
		h.add(m, d.intern(is, is.Hash(l.Key), l.Key), entry[V]{l.Value, ticks[l.Stamp.Tick], l.Stamp.Weight})
	}
	return len(log)
}

func addLoggedTicks[K, V any](ticks map[tick]bool, log []logged[K, V]) {
	for _, l := range log {
		ticks[l.Stamp.Tick] = true
	}
}

// allMarks returns the marks that the run stores: one, if it is shared.
func (r *run[V]) allMarks() []mark {
	if r.marks == nil && len(r.values) > 0 {
		return []mark{r.shared}
	}
	return r.marks
}

func (r *run[V]) addTicks(ticks map[tick]bool) {
	var recent [64]tick // spares the map most entries; tick 0 needs no listing
	for _, m := range r.allMarks() {
		if t := r.stamp(m).Tick; recent[t%64] != t {
			recent[t%64], ticks[t] = t, true
		}
	}
}

func (r *run[V]) write(c *chunkWriter) {
	write(c, r.starts)
	write(c, r.values)
	write(c, r.allMarks())
	write(c, r.wide)
}

func (h *history[V]) read(c *chunkReader, keys int, ticks map[tick]tick) {
	r := &h.run
	*r = run[V]{starts: read[uint32](c), values: read[V](c)}
	marks, saved := read[mark](c), run[V]{wide: read[stamp](c)}
	if len(r.values) == 0 {
		*r = run[V]{}
		return
	}
	if len(r.starts) != keys+1 || int(r.starts[keys]) != len(r.values) || len(marks) != 1 && len(marks) != len(r.values) {
		c.fail(errChunk)
		return
	}
	var from, to [64]tick
	for i, m := range marks {
		s := saved.stamp(m)
		if from[s.Tick%64] != s.Tick {
			from[s.Tick%64], to[s.Tick%64] = s.Tick, ticks[s.Tick]
		}
		marks[i] = r.mark(stamp{to[s.Tick%64], s.Weight})
		h.removed += removal(s.Weight) * int64(len(r.values)/len(marks))
	}
	if r.shared = marks[0]; len(marks) > 1 {
		r.marks = marks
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
