package exchange

import (
	"iter"
	"math/bits"
	"reflect"
	"runtime"

	"github.com/gyre/gyre/internal/shape"
)

// A Table is a hash map for callers that already have each key's hash, usually
// from [Key.Hash]. Equal keys must come with equal hashes. Keys are compared as
// by [Key.Equal] and stored in canonical form; a K that [NewKey] refuses is
// compared by ==.
//
// The zero Table is empty and ready to use. It must not be copied once used, and
// is not safe for concurrent use. Values lie in the table itself, so a pointer
// to one is valid only until the next Put, Delete, Reserve or Clear.
type Table[K comparable, V any] struct {
	slots []slot[K, V] // probed linearly from the start of a bucket; a power of two, at most 3/4 full
	// scatter maps tags to slots. Keys that arrive in slot order would pile up, so
	// it is drawn anew for a first key and when a table empties, shrinks or does pile
	// up. It follows from the table's history alone, so that runs can be replayed.
	scatter   uint64
	shift     uint8
	spreadAt  uint8 // the shift at which a pile was last spread
	ranging   int32 // loops over All in progress
	len       int
	irregular *shape.Key   // nil if == is right for K
	spare     []slot[K, V] // zeroed memory that Clear set aside
}

// With the tag in the middle, it fills the padding of a 4-byte key or value.
type slot[K comparable, V any] struct {
	value V
	tag   uint32 // odd, or 0 if the slot is empty
	key   K
}

const (
	bucketSlots = 4
	minSlots    = 8
	// A table of more than smallSlots is sparse when under one slot in sparseRatio is used.
	smallSlots  = 64
	sparseRatio = 16
	// A table of up to cachedSlots is likely to be in the cache already.
	cachedSlots = 1 << 14
	// A table grows straight into its spare memory once it needs 1/spareRatio of it.
	spareRatio = 4
	// Chance alone all but never puts an entry pileSlots from its home.
	pileSlots = 512
)

// tag is a method because generic code is inlined even where this package is
// imported only indirectly.
func (*Table[K, V]) tag(hash uint64) uint32 { return uint32(hash^hash>>32) | 1 }

func slotsFor(entries int) int {
	return max(minSlots, 1<<bits.Len(uint(entries+(entries-1)/3)))
}

// home returns the first slot of a tag's bucket.
func (t *Table[K, V]) home(tag uint32) int {
	return int(uint64(tag)*t.scatter>>(t.shift&63)) &^ (bucketSlots - 1)
}

// A bucket is the slots that share a home. Searching them all by arithmetic is
// faster than stopping at the right one, which is a branch nobody can predict.
type bucket[K comparable, V any] [bucketSlots]slot[K, V]

// match returns the sum of the indexes of the slots that have the tag.
func (b *bucket[K, V]) match(tag uint32) int {
	return one(b[1].tag == tag) + 2*one(b[2].tag == tag) + 3*one(b[3].tag == tag)
}

// vacancy returns the first empty slot of a bucket whose last is empty.
func (b *bucket[K, V]) vacancy() *slot[K, V] {
	return &b[(b[0].tag&1+b[1].tag&1+b[2].tag&1)&3]
}

func one[B ~bool](b B) int {
	if b {
		return 1
	}
	return 0
}

// Prefetch starts loading the slots of the given hashes, so that their cache
// misses overlap. Before looking up a run of a few hundred keys in a table too
// large for the cache, it saves much of the wait.
func (t *Table[K, V]) Prefetch(hashes []uint64) {
	if len(t.slots) <= cachedSlots {
		return
	}
	var tags uint32
	for _, hash := range hashes {
		i := t.home(t.tag(hash))
		tags |= t.slots[i].tag | t.slots[i+bucketSlots-1].tag
	}
	runtime.KeepAlive(tags)
}

// Len returns the number of entries.
func (t *Table[K, V]) Len() int { return t.len }

// Bytes returns the size of the table's memory, without what its entries point to.
func (t *Table[K, V]) Bytes() int {
	return (cap(t.slots) + cap(t.spare)) * int(reflect.TypeFor[slot[K, V]]().Size())
}

// Find returns the value for k, or nil.
func (t *Table[K, V]) Find(hash uint64, k K) *V {
	if t.len == 0 {
		return nil
	}
	tag := t.tag(hash)
	b := (*bucket[K, V])(t.slots[t.home(tag):])
	at := b.match(tag)
	if s := &b[at&3]; s.tag == tag {
		if s.key == k {
			return &s.value
		}
	} else if at == 0 && b[3].tag == 0 {
		return nil
	}
	if i, found := t.probe(tag, k); found {
		return &t.slots[i].value
	}
	return nil
}

// Put returns the value for k, first adding a zero value if there is none.
func (t *Table[K, V]) Put(hash uint64, k K) (v *V, added bool) {
	tag := t.tag(hash)
	if len(t.slots) == 0 {
		return t.put(tag, k)
	}
	b := (*bucket[K, V])(t.slots[t.home(tag):])
	at := b.match(tag)
	if s := &b[at&3]; s.tag == tag {
		if s.key == k {
			return &s.value, false
		}
	} else if at == 0 && b[3].tag == 0 && !t.full() && t.irregular == nil && t.ranging == 0 {
		s = b.vacancy()
		s.tag, s.key = tag, k
		t.len++
		return &s.value, true
	}
	return t.put(tag, k)
}

// put is Put for every case, not only those that the home bucket settles.
func (t *Table[K, V]) put(tag uint32, k K) (v *V, added bool) {
	i, found := t.probe(tag, k)
	if found {
		return &t.slots[i].value, false
	}
	t.checkNotRanging()
	if t.full() {
		if t.Reserve(t.len + 1); t.len == 0 {
			t.redraw(tag)
		}
		i, _ = t.probe(tag, k)
	} else if (i-t.home(tag))&(len(t.slots)-1) > pileSlots && t.spreadAt != t.shift {
		// Once for each size, since keys with equal hashes cannot be spread.
		t.spreadAt = t.shift
		t.redraw(tag)
		t.moveTo(t.alloc(len(t.slots)))
		i, _ = t.probe(tag, k)
	}
	if t.irregular != nil {
		k = shape.Canonical(t.irregular, k)
	}
	s := &t.slots[i]
	s.tag, s.key = tag, k
	t.len++
	return &s.value, true
}

// redraw derives a new scatter from the old one and a salt, by SplitMix64.
func (t *Table[K, V]) redraw(salt uint32) {
	x := t.scatter + uint64(salt)<<1 + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	t.scatter = x ^ x>>31 | 1
}

// probe returns the slot that holds k, or else the one that would.
func (t *Table[K, V]) probe(tag uint32, k K) (i int, found bool) {
	slots := t.slots
	if len(slots) == 0 {
		return 0, false
	}
	for i = t.home(tag); slots[i].tag != 0; i = (i + 1) & (len(slots) - 1) {
		s := &slots[i]
		if s.tag == tag && (s.key == k || t.irregular != nil && shape.Equal(t.irregular, s.key, k)) {
			return i, true
		}
	}
	return i, false
}

// Delete removes k and reports whether it was there. A table gives its memory
// back as it empties.
func (t *Table[K, V]) Delete(hash uint64, k K) bool {
	hole, found := t.probe(t.tag(hash), k)
	if !found {
		return false
	}
	// Move back each later entry of the run that the hole would cut off from its home.
	slots, mask := t.slots, len(t.slots)-1
	for i := (hole + 1) & mask; slots[i].tag != 0; i = (i + 1) & mask {
		if (i-t.home(slots[i].tag))&mask >= (i-hole)&mask {
			slots[hole], hole = slots[i], i
		}
	}
	slots[hole] = slot[K, V]{}
	t.len--
	t.shrink()
	return true
}

// All yields every entry, in an order that depends on the table's history. The
// loop may change values and Delete the key that it was just given, but no
// other. Adding a key, Reserve and Clear panic until it ends.
func (t *Table[K, V]) All() iter.Seq2[K, *V] {
	return func(yield func(K, *V) bool) {
		if t.len == 0 {
			return
		}
		t.ranging++
		defer t.endRange(t.len)
		// Going backwards from an empty slot, Delete moves only entries already seen.
		slots, i := t.slots, 0
		for slots[i].tag != 0 {
			i++
		}
		for left := t.len; left > 0; {
			i = (i - 1) & (len(slots) - 1)
			if s := &slots[i]; s.tag != 0 {
				if left--; !yield(s.key, &s.value) {
					return
				}
			}
		}
	}
}

func (t *Table[K, V]) endRange(lenBefore int) {
	t.ranging--
	if t.len < lenBefore {
		t.shrink()
	}
}

func (t *Table[K, V]) checkNotRanging() {
	if t.ranging != 0 {
		panic("exchange: Table grown or cleared inside a loop over All")
	}
}

// Clear removes every entry and keeps the memory for later ones. Its amortized
// cost follows the number of entries, not the most that the table ever held.
func (t *Table[K, V]) Clear() {
	t.checkNotRanging()
	if t.len == 0 {
		return
	}
	clear(t.slots)
	if t.sparse() {
		if len(t.slots) > len(t.spare) {
			t.spare = t.slots
		}
		t.slots = nil
	}
	t.redraw(uint32(t.len))
	t.len, t.spreadAt = 0, 0
}

// Reserve makes room for n entries in all.
func (t *Table[K, V]) Reserve(n int) {
	t.checkNotRanging()
	if n <= len(t.slots)/4*3 {
		return
	}
	if t.scatter == 0 {
		t.redraw(uint32(n))
		if plan := shape.KeyOf[K](); plan.Err == nil && !plan.Regular {
			t.irregular = plan
		}
	}
	size := slotsFor(n)
	if size*spareRatio >= len(t.spare) {
		spare := t.spare
		t.spare = nil
		if size <= len(spare) {
			t.moveTo(spare)
			return
		}
	}
	t.moveTo(t.alloc(size))
}

func (t *Table[K, V]) full() bool { return t.len >= len(t.slots)>>2*3 }

func (t *Table[K, V]) sparse() bool {
	return len(t.slots) > smallSlots && t.len*sparseRatio < len(t.slots)
}

func (t *Table[K, V]) shrink() {
	if t.len == 0 {
		t.spare = nil
	}
	if t.sparse() && t.ranging == 0 {
		t.redraw(uint32(t.len))
		t.spare, t.spreadAt = nil, 0
		t.moveTo(t.alloc(slotsFor(2*t.len + 1)))
	}
}

func (*Table[K, V]) alloc(size int) []slot[K, V] {
	slots := make([]slot[K, V], size)
	// A fresh page that is read before it is written faults twice.
	for i := 0; i < size; i += 64 {
		slots[i].tag = 0
	}
	return slots
}

// moveTo moves the entries into empty slots. Homes are the top bits of a
// product, so growing keeps their order and sweeps both arrays once.
func (t *Table[K, V]) moveTo(slots []slot[K, V]) {
	old, mask := t.slots, len(slots)-1
	t.slots, t.shift = slots, uint8(bits.LeadingZeros64(uint64(mask)))
	// Empty slots are moved too, onto empty slots: it is cheaper than a branch.
	for from := range old {
		s := &old[from]
		i := t.home(s.tag)
		for slots[i+bucketSlots-1].tag != 0 {
			i = (i + bucketSlots) & mask
		}
		*(*bucket[K, V])(slots[i:]).vacancy() = *s
	}
}
