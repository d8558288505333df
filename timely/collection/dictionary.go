package collection

import (
	"errors"
	"math/bits"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// identity hashes and compares one type.
type identity[T comparable] struct {
	*exchange.Key[T]
	irregular bool // == fails on NaN
}

func identityOf[T comparable](s *scope.Scope) identity[T] {
	key, err := exchange.NewKey[T]()
	s.Refuse(err)
	return identity[T]{key, err == nil && !key.Regular()}
}

// keying is what the dictionaries of one vertex share.
type keying[K comparable] struct {
	identity[K]
	keys  arena.Of[K]
	words arena.Of[uint32]
	// usual is the size of the dictionary that was filled last. Hashing makes all alike, so
	// the next can grow straight to it.
	usual int
}

func keyingOf[K comparable](v *timely.Vertex, is identity[K]) keying[K] {
	return keying[K]{identity: is, keys: arraysOf[K](v), words: arraysOf[uint32](v)}
}

const idBits = 24

var errTooManyKeys = errors.New("a collection has too many keys: the limit is about 4 billion")

// dictionary numbers the keys of one key group from 0. It is at most half full, and
// a slot holds 8 bits of the hash over the number plus one.
type dictionary[K comparable] struct {
	slots []uint32
	keys  []K
}

func (*dictionary[K]) tag(hash uint64) uint32 { return uint32(hash>>24) &^ (1<<idBits - 1) }

// home returns the slot where probing for a hash starts: the first of four.
func (d *dictionary[K]) home(hash uint64) int { return int(hash) & (len(d.slots) - 4) }

// first returns the likely number for a hash, or else a number that no key has. It finds
// all but a few keys in a hundred, without a branch that depends on where they are.
func (d *dictionary[K]) first(hash uint64) uint {
	if len(d.slots) == 0 {
		return 1 << idBits
	}
	four, tag := (*[4]uint32)(d.slots[d.home(hash):]), d.tag(hash)
	return uint(min(four[0]^tag-1, four[1]^tag-1, four[2]^tag-1, four[3]^tag-1))
}

// find returns a key's number or else, complemented, the slot where it would go.
func (d *dictionary[K]) find(is *keying[K], hash uint64, k K) int {
	if len(d.slots) == 0 {
		return -1
	}
	tag, mask := d.tag(hash), len(d.slots)-1
	for i := d.home(hash); ; i = (i + 1) & mask {
		slot := d.slots[i]
		if slot == 0 {
			return ^i
		}
		if id := slot ^ tag - 1; id < 1<<idBits && (d.keys[id] == k || is.irregular && is.Equal(d.keys[id], k)) {
			return int(id)
		}
	}
}

// intern returns a key's number, giving it the next if it had none.
func (d *dictionary[K]) intern(is *keying[K], hash uint64, k K) int {
	id := d.find(is, hash, k)
	if id >= 0 {
		return id
	}
	n := len(d.keys)
	if n == 1<<idBits-1 {
		panic(errTooManyKeys)
	}
	if 2*n >= len(d.slots) {
		d.reindex(is, max(n+1, is.usual))
		id = d.find(is, hash, k)
	}
	if n == cap(d.keys) {
		d.keys = is.keys.Move(d.keys, max(n+n/4+4, is.usual+is.usual/16))
	}
	d.keys = append(d.keys, k)
	d.slots[^id] = d.tag(hash) | uint32(n+1)
	return n
}

// reindex makes fresh slots for the keys, with room for n in all.
func (d *dictionary[K]) reindex(is *keying[K], n int) {
	d.slots = is.words.Zeros(d.slots, max(8, 2<<bits.Len(uint(max(n, 1)-1))))
	mask := len(d.slots) - 1
	for id, k := range d.keys {
		hash := is.Hash(k)
		i := d.home(hash)
		for d.slots[i] != 0 {
			i = (i + 1) & mask
		}
		d.slots[i] = d.tag(hash) | uint32(id+1)
	}
}

// shrink keeps only the first n keys, in no more memory than they need.
func (d *dictionary[K]) shrink(is *keying[K], n int) {
	d.keys, is.usual = is.keys.Move(d.keys[:n], n), 0
	d.reindex(is, n)
}

// reset empties a scratch dictionary, keeping its memory if that is small.
func (d *dictionary[K]) reset(is *keying[K]) {
	if is.usual = len(d.keys); len(d.slots) > 64 {
		is.keys.Free(d.keys)
		is.words.Free(d.slots)
		*d = dictionary[K]{}
	}
	clear(d.slots)
	d.keys = emptied(d.keys)
}
