package index

import (
	"math/rand/v2"
	"runtime"

	"github.com/gyre/gyre/internal/shape"
)

const (
	// A table of up to cachedBuckets is likely to be in the cache already.
	cachedBuckets = 1 << 12
	// A table of more than smallBuckets gives memory back when it has under one entry
	// for sparseRatio buckets.
	smallBuckets = 256
	sparseRatio  = 8
)

// A slot has a key's scrambled print. The low half of rest is one more than the key's
// number, and the high half is the print's More. An empty slot is all zeros.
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

// scramble returns a hash from which, with More, the word could be worked out again.
func scramble(p shape.Print, seed uint64) uint64 {
	x := (p.Word + uint64(p.More)*seed) * seed
	return (x ^ x>>32) * 0x94d049bb133111eb
}

func home(hash uint64, buckets int) int { return int(hash>>32) & (buckets - 1) }

// at returns a slot by its place among all, going round past the end.
func (t *table) at(i int) *slot { return &t.buckets[i>>2&(len(t.buckets)-1)][i&3] }

// A run is keys that are looked up together. A byte indexes it with no bounds check.
type run struct {
	prints  [256]shape.Print
	numbers [256]uint64 // unknown or more where there is none
	todo    [256]uint8
}

// unknown is above every key's number.
const unknown = 1 << 31

// lookUp scrambles a run's first n prints, and finds their numbers. Nothing here branches
// on what the table holds: nobody could predict that, and this way cache misses overlap.
func (t *table) lookUp(r *run, n int) {
	r.list(t.buckets, t.seed, n)
	for step := 0; n > 0; step++ {
		n = r.match(t.buckets, step, n)
	}
}

// list scrambles and lists the prints, and starts to load their buckets.
func (r *run) list(buckets []bucket, seed uint64, n int) {
	if len(buckets) <= cachedBuckets {
		buckets = buckets[:1]
	}
	var touched uint64
	for i := range r.prints[:n] {
		hash := scramble(r.prints[i], seed)
		r.prints[i].Word, r.todo[i] = hash, uint8(i)
		touched |= buckets[home(hash, len(buckets))][0].rest
	}
	runtime.KeepAlive(touched)
}

// match looks for each of n listed prints some steps from its home. It moves those that
// may lie further on to the front of the list, and counts them.
func (r *run) match(buckets []bucket, step, n int) (left int) {
	if len(buckets) == 0 {
		return 0
	}
	for _, i := range r.todo[:n] {
		hash := r.prints[i].Word
		b := &buckets[home(hash+uint64(step)<<32, len(buckets))]
		rest := pick(&b[0], hash, 0)
		rest = pick(&b[1], hash, rest)
		rest = pick(&b[2], hash, rest)
		rest = pick(&b[3], hash, rest)
		r.numbers[i], r.todo[uint8(left)] = rest-uint64(r.prints[i].More)<<32-1, i
		left += one(rest == 0) & one(b[3].rest != 0)
	}
	return left
}

// pick compiles to a conditional move.
func pick(s *slot, hash, otherwise uint64) uint64 {
	if rest := s.rest; s.hash == hash {
		otherwise = rest
	}
	return otherwise
}

// seek returns the first slot from i on that has a scrambled print, or else is empty.
func (t *table) seek(i int, p shape.Print) int {
	for ; ; i++ {
		if s := t.at(i); s.rest == 0 || s.hash == p.Word && uint32(s.rest>>32) == p.More {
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
	for i := home(p.Word, len(t.buckets)); ; i = (i + 1) & (len(t.buckets) - 1) {
		b := &t.buckets[i]
		past0 := one(b[0].rest != 0) & one(b[0].hash != p.Word)
		past1 := one(b[1].rest != 0) & one(b[1].hash != p.Word) & past0
		past2 := one(b[2].rest != 0) & one(b[2].hash != p.Word) & past1
		if one(b[3].rest != 0)&one(b[3].hash != p.Word)&past2 == 0 {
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
func capacity(buckets int) int { return 13 * buckets / 4 }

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
