package collection

import (
	"errors"
	"math/bits"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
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

const idBits = 24

var errTooManyKeys = errors.New("a collection has too many keys: the limit is about 4 billion")

// dictionary numbers the keys of one key group from 0. It is at most half full, and
// a slot holds 8 bits of the hash over the number plus one.
type dictionary[K comparable] struct {
	slots []uint32
	keys  []K
}

func slotTag(hash uint64) uint32 { return uint32(hash>>24) &^ (1<<idBits - 1) }

// find returns a key's number or else, complemented, the slot where it would go.
func (d *dictionary[K]) find(is identity[K], hash uint64, k K) int {
	if len(d.slots) == 0 {
		return -1
	}
	tag, mask := slotTag(hash), len(d.slots)-1
	for i := int(hash) & mask; ; i = (i + 1) & mask {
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
func (d *dictionary[K]) intern(is identity[K], hash uint64, k K) int {
	id := d.find(is, hash, k)
	if id >= 0 {
		return id
	}
	if 2*len(d.keys) >= len(d.slots) {
		d.reindex(is, len(d.keys)+1)
		id = d.find(is, hash, k)
	}
	if len(d.keys) == 1<<idBits-1 {
		panic(errTooManyKeys)
	}
	d.keys = append(d.keys, k)
	d.slots[^id] = slotTag(hash) | uint32(len(d.keys))
	return len(d.keys) - 1
}

// reindex makes fresh slots for the keys, with room for n in all.
func (d *dictionary[K]) reindex(is identity[K], n int) {
	d.slots = make([]uint32, max(8, 2<<bits.Len(uint(max(n, 1)-1))))
	mask := len(d.slots) - 1
	for id, k := range d.keys {
		hash := is.Hash(k)
		i := int(hash) & mask
		for d.slots[i] != 0 {
			i = (i + 1) & mask
		}
		d.slots[i] = slotTag(hash) | uint32(id+1)
	}
}

// reset empties the dictionary, which is about to get at most n keys.
func (d *dictionary[K]) reset(n int) {
	d.keys, d.slots = d.keys[:0], sized(d.slots, max(8, 2<<bits.Len(uint(n))))
	clear(d.slots)
}
