package index

import (
	"math/rand/v2"
	"runtime"

	"github.com/gyre/gyre/internal/shape"
)

const (
	// A table of up to cachedBuckets is likely to be in the cache already.
	cachedBuckets = 1 << 12
	// A table of up to roomyBuckets is kept half empty, so that nearly every key is in its
	// home bucket. In a larger one, fresh memory costs more than a second look.
	roomyBuckets = 1 << 16
	// A table of more than smallBuckets gives memory back when it has under one entry
	// for sparseRatio buckets.
	smallBuckets = 256
	sparseRatio  = 8
)

// A slot has a key's print: rest is its More, plus one more than the key's number. An
// empty slot is all zeros.
type slot struct{ hash, rest uint64 }

func (s *slot) number() int { return int(uint32(s.rest)) - 1 }

// A bucket fills a cache line. Its empty slots come last.
type bucket [4]slot

const bucketBytes = 64

// table is the part of an Index that needs no types. It holds no pointer, so the
// collector never scans it.
type table struct {
	buckets []bucket // probed linearly; a power of two
	// seed is random, so that no choice of short keys can pile up. No order depends on it.
	seed uint64
}

func home(hash uint64, buckets int) int { return int(hash>>32) & (buckets - 1) }

// at returns a slot by its place among all, going round past the end.
func (t *table) at(i int) *slot { return &t.buckets[i>>2&(len(t.buckets)-1)][i&3] }

// runLength is how many keys are looked up together.
const runLength = 256

// A run is scratch for them. A byte indexes it with no bounds check.
type run struct {
	prints  [runLength]shape.Print
	numbers [runLength]uint32
	todo    [runLength]uint8
	left    int // of todo
}

// unknown is above every key's number.
const unknown = 1 << 31

// lookUp finds the numbers of those of a run's first n prints that are in their home
// bucket, and lists the others.
func (t *table) lookUp(r *run, n int) {
	if len(t.buckets) <= cachedBuckets {
		r.match(t.buckets, n)
		return
	}
	touch(t.buckets, r.prints[:n])
	r.match(t.buckets, n)
	r.touchNext(t.buckets)
}

// touch starts to load the buckets of some prints. The less a loop does, the more of its
// loads are under way at once.
//
//go:noinline
func touch(buckets []bucket, prints []shape.Print) {
	if len(buckets) == 0 {
		return
	}
	var touched uint64
	for i := range prints {
		touched |= buckets[home(prints[i].Hash, len(buckets))][0].rest
	}
	runtime.KeepAlive(touched)
}

// touchNext starts to load the buckets after the full ones of the listed prints.
func (r *run) touchNext(buckets []bucket) {
	var touched uint64
	for _, i := range r.todo[:r.left] {
		at := home(r.prints[i].Hash, len(buckets))
		touched |= buckets[(at+one(buckets[at][3].rest != 0))&(len(buckets)-1)][0].rest
	}
	runtime.KeepAlive(touched)
}

// match does not branch on which slot has a print: nobody could predict that.
func (r *run) match(buckets []bucket, n int) {
	if r.left = 0; len(buckets) == 0 {
		return
	}
	for i := range r.prints[:n] {
		hash := r.prints[i].Hash
		b := &buckets[home(hash, len(buckets))]
		// The first slot has the last word, since an empty one matches a hash of 0.
		rest := pick(&b[0], hash, pick(&b[1], hash, pick(&b[2], hash, pick(&b[3], hash, 0))))
		number := rest - r.prints[i].More - 1
		if r.numbers[i] = uint32(number); number >= unknown {
			r.numbers[i], r.todo[uint8(r.left)] = unknown, uint8(i)
			r.left++
		}
	}
}

// pick compiles to a conditional move.
func pick(s *slot, hash, otherwise uint64) uint64 {
	if rest := s.rest; s.hash == hash {
		otherwise = rest
	}
	return otherwise
}

// seek returns the first slot from i on that has a print, or else is empty.
func (t *table) seek(i int, p shape.Print) int {
	for ; ; i++ {
		if s := t.at(i); s.rest == 0 || s.hash == p.Hash && s.rest&^(1<<32-1) == p.More {
			return i
		}
	}
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// first is seek from the print's home. It passes over slots by arithmetic, not by a branch on each.
func (t *table) first(p shape.Print) int {
	for i := home(p.Hash, len(t.buckets)); ; i = (i + 1) & (len(t.buckets) - 1) {
		b := &t.buckets[i]
		past0 := one(b[0].rest != 0) & one(b[0].hash != p.Hash)
		past1 := one(b[1].rest != 0) & one(b[1].hash != p.Hash) & past0
		past2 := one(b[2].rest != 0) & one(b[2].hash != p.Hash) & past1
		if one(b[3].rest != 0)&one(b[3].hash != p.Hash)&past2 == 0 {
			return t.seek(4*i+past0+past1+past2, p)
		}
	}
}

// remove empties a slot, and moves back each later one that the hole would cut off from its home.
func (t *table) remove(hole int) {
	mask := 4*len(t.buckets) - 1
	for i := hole + 1; t.at(i).rest != 0; i++ {
		if s := t.at(i); (i-4*home(s.hash, len(t.buckets)))&mask >= i-hole {
			*t.at(hole), hole = *s, i
		}
	}
	*t.at(hole) = slot{}
}

// capacity returns how many entries some buckets take.
func capacity(buckets int) int {
	if buckets <= roomyBuckets {
		return 2 * buckets
	}
	return 13 * buckets / 4
}

func (t *table) sparse(entries int) bool {
	return len(t.buckets) > smallBuckets && sparseRatio*entries < len(t.buckets)
}

// resize makes room for some entries, which are no fewer than there are. A bucket's
// entries go to few places, so it sweeps both arrays in order.
func (t *table) resize(entries int) {
	old, size := t.buckets, 2
	for capacity(size) < entries {
		size *= 2
	}
	if old == nil {
		t.seed = rand.Uint64() | 1
	}
	buckets := make([]bucket, size)
	// A fresh page that is read before it is written faults twice.
	for i := 0; i < size; i += 4096 / bucketBytes {
		buckets[i][0].rest = 0
	}
	for from := range old {
		for _, s := range &old[from] {
			if s.rest == 0 {
				break
			}
			i := home(s.hash, size)
			for buckets[i][3].rest != 0 {
				i = (i + 1) & (size - 1)
			}
			b := &buckets[i]
			b[(one(b[0].rest != 0)+one(b[1].rest != 0)+one(b[2].rest != 0))&3] = s
		}
	}
	t.buckets = buckets
}
