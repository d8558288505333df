package collection

import (
	"errors"
	"math/bits"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// Keys are looked up in runs of at most this many, a step at a time. No step branches on
// what it loads, so the cache misses of a run overlap.
const runKeys = 256

// number is a key's number in its group. Lookups give absent for a key that has none.
type number = uint32

const (
	numberBits        = 24
	absent     number = 1 << numberBits
)

var errTooManyKeys = errors.New("a collection has too many keys: the limit is about 4 billion")

// directory maps hashes to key numbers, by group. A group's slots are at most half full,
// and each holds 8 bits of the hash over the number plus one.
type directory [exchange.Groups][]uint32

func tagOf(hash uint64) uint32 { return uint32(hash>>24) &^ (absent - 1) }

// A bucket is the slots where some hashes' probing starts. They fill from the first.
type bucket [4]uint32

func (b *bucket) likely(tag uint32) number {
	return min(min(b[0]^tag-1, b[1]^tag-1), min(b[2]^tag-1, b[3]^tag-1))
}

// vacancy returns the first free slot, which there must be.
func (b *bucket) vacancy() int { return int(min(b[0], 1) + min(b[1], 1) + min(b[2], 1)) }

// likely sets each hash's likely number, or one that is at least absent. It is right for all
// but a few keys in a hundred: those that lie beyond their bucket.
//
//go:noinline
func (d *directory) likely(hashes []uint64, ids []number) {
	ids = ids[:len(hashes)]
	for i, hash := range hashes {
		slots := d[exchange.Group(hash)]
		if len(slots) == 0 {
			ids[i] = absent
			continue
		}
		ids[i] = (*bucket)(slots[int(hash)&(len(slots)-4):]).likely(tagOf(hash))
	}
}

// warm loads some hashes' buckets. Little waits on each load, so far more of them overlap than
// in likely.
//
//go:noinline
func (d *directory) warm(hashes []uint64) (sum uint32) {
	for _, hash := range hashes {
		if slots := d[exchange.Group(hash)]; len(slots) > 0 {
			sum += slots[int(hash)&(len(slots)-1)]
		}
	}
	return sum
}

// enter lists keys that are not there yet, under consecutive numbers.
func (d *directory) enter(hashes []uint64, first number) {
	slots := d[exchange.Group(hashes[0])]
	for n, hash := range hashes {
		i := int(hash) & (len(slots) - 4)
		for slots[i+3] != 0 {
			i = (i + 4) & (len(slots) - 1)
		}
		slots[i+(*bucket)(slots[i:]).vacancy()] = tagOf(hash) | (first + number(n) + 1)
	}
}

// dictionary numbers the keys of each key group from 0, and keeps a P beside each.
type dictionary[K comparable, P any] struct {
	identity[K]
	slots   directory
	items   [exchange.Groups][]item[K, P]
	words   arena.Of[uint32]
	arrays  arena.Of[item[K, P]]
	touched K // what a warming load read, so that the compiler keeps it
}

// With the payload first, a Unit takes no room.
type item[K, P any] struct {
	Payload P
	Key     K
}

func (d *dictionary[K, P]) open(v *timely.Vertex, is identity[K]) {
	d.identity, d.words, d.arrays = is, arraysOf[uint32](v), arraysOf[item[K, P]](v)
}

// sweep is as table.sweep.
func (d *dictionary[K, P]) sweep(group, lookups int) bool {
	return arena.Sweep(d.slots[group], lookups) && arena.Sweep(d.items[group], lookups)
}

// guess sets the likely numbers of a run of keys, and loads their items into the cache.
func (d *dictionary[K, P]) guess(hashes []uint64, ids []number) {
	d.slots.warm(hashes)
	d.slots.likely(hashes, ids)
	for i, hash := range hashes {
		if items, id := d.items[exchange.Group(hash)], int(ids[i]); id < len(items) {
			d.touched = items[id].Key
		}
	}
}

// locate sets the numbers of a run of keys.
func (d *dictionary[K, P]) locate(hashes []uint64, keys []K, ids []number) {
	d.guess(hashes, ids)
	for i, hash := range hashes {
		if items, id := d.items[exchange.Group(hash)], int(ids[i]); id >= len(items) || items[id].Key != keys[i] {
			ids[i], _ = d.find(hash, keys[i])
		}
	}
}

// internAll turns guesses into numbers, giving some to the keys that are new.
func (d *dictionary[K, P]) internAll(hashes []uint64, keys []K, ids []number) {
	for i, hash := range hashes {
		if items, id := d.items[exchange.Group(hash)], int(ids[i]); id >= len(items) || items[id].Key != keys[i] {
			ids[i] = d.intern(hash, keys[i])
		}
	}
}

// find returns a key's number, or absent and the slot where it would go.
func (d *dictionary[K, P]) find(hash uint64, k K) (id number, slot int) {
	slots, items := d.slots[exchange.Group(hash)], d.items[exchange.Group(hash)]
	if len(slots) == 0 {
		return absent, 0
	}
	tag, first := tagOf(hash), int(hash)&(len(slots)-4)
	if b := (*bucket)(slots[first:]); b.likely(tag) >= absent && b[3] == 0 {
		return absent, first + b.vacancy()
	}
	for i := first; ; i = (i + 1) & (len(slots) - 1) {
		if slots[i] == 0 {
			return absent, i
		}
		if id := slots[i] ^ tag - 1; id < absent && (items[id].Key == k || d.irregular && d.Equal(items[id].Key, k)) {
			return id, i
		}
	}
}

// intern returns a key's number, giving it the next if it had none.
func (d *dictionary[K, P]) intern(hash uint64, k K) number {
	id, slot := d.find(hash, k)
	if id != absent {
		return id
	}
	group := exchange.Group(hash)
	n := len(d.items[group])
	if n == cap(d.items[group]) || 2*n >= len(d.slots[group]) {
		d.grow(group)
		_, slot = d.find(hash, k)
	}
	d.items[group] = append(d.items[group], item[K, P]{Key: k})
	d.slots[group][slot] = tagOf(hash) | number(n+1)
	return number(n)
}

// grow makes room for another key. Hashing makes all groups alike, and bulk work takes them
// in order, so one can grow straight to the size of the one before.
func (d *dictionary[K, P]) grow(group int) {
	n, usual := len(d.items[group]), len(d.items[max(group-1, 0)])
	if n >= int(absent)-1 {
		scope.Fail(errTooManyKeys)
	}
	if n == cap(d.items[group]) {
		d.items[group] = d.arrays.Move(d.items[group], min(max(n+n/4+4, usual+usual/16), int(absent)-1))
	}
	if 2*n >= len(d.slots[group]) {
		d.reindex(group, max(n+1, usual))
	}
}

// fill numbers the distinct keys of a group that has none, in order.
func (d *dictionary[K, P]) fill(group int, hashes []uint64, keys []K) {
	if len(keys) >= int(absent) {
		scope.Fail(errTooManyKeys)
	}
	d.arrays.Free(d.items[group])
	d.items[group] = nil
	d.reindex(group, len(keys))
	items := d.arrays.Make(min(len(keys)+len(keys)/32, int(absent)-1))[:len(keys)]
	for i, k := range keys {
		items[i] = item[K, P]{Key: k}
	}
	d.items[group] = items
	d.slots.enter(hashes, 0)
}

// reindex makes fresh slots for a group's keys, with room for n in all.
func (d *dictionary[K, P]) reindex(group, n int) {
	d.slots[group] = d.words.Zeros(d.slots[group], max(8, 2<<bits.Len(uint(max(n, 1)-1))))
	var hashes [runKeys]uint64
	for items, from := d.items[group], 0; from < len(items); from += runKeys {
		run := items[from:min(from+runKeys, len(items))]
		for i := range run {
			hashes[i] = d.Hash(run[i].Key)
		}
		d.slots.enter(hashes[:len(run)], number(from))
	}
}

// shrink keeps only a group's first n keys, in no more memory than they need.
func (d *dictionary[K, P]) shrink(group, n int) {
	d.items[group] = d.arrays.Move(d.items[group][:n], n)
	d.reindex(group, n)
}

func (d *dictionary[K, P]) len() (n int) {
	for group := range d.items {
		n += len(d.items[group])
	}
	return n
}

func (d *dictionary[K, P]) bytes() (n int) {
	for group := range d.items {
		n += held(d.slots[group]) + held(d.items[group])
	}
	return n
}

// lookup is scratch space for a run of keys.
type lookup[K comparable] struct {
	keys   [runKeys]K
	hashes [runKeys]uint64
	ids    [runKeys]number
}

// hash hashes the first n keys, and returns them with room for their numbers.
func (l *lookup[K]) hash(is identity[K], n int) (hashes []uint64, keys []K, ids []number) {
	exchange.HashLeading(is.Key, l.keys[:n], l.hashes[:n])
	return l.hashes[:n], l.keys[:n], l.ids[:n]
}

// leading is hash for the keys with which a run of records start.
func leading[T any, K comparable](l *lookup[K], is identity[K], run []T) (hashes []uint64, keys []K, ids []number) {
	exchange.HashLeading(is.Key, run, l.hashes[:]) // which panics unless they do
	for i := range run {
		l.keys[i] = arena.Leading[K](&run[i])
	}
	return l.hashes[:len(run)], l.keys[:len(run)], l.ids[:len(run)]
}
