package shape

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// Checkpoints store state by hash, so this definition must never change.
//
// A key that is one string hashes to its XXH3. Any other is laid out as its
// canonical leaves, little-endian and without padding: an int takes 8 bytes, a
// string is its XXH3, a time is 8 bytes of Unix seconds and 4 of nanoseconds.
// The bytes are cut into 64-bit words, the last filled with zeros, and from
// h = seed each word gives h = mix(h ^ word).
const seed = 0x9e3779b97f4a7c15

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// mix is Pelle Evensen's Moremur, a bijection in which every bit moves every other.
func mix(x uint64) uint64 {
	x = (x ^ x>>27) * 0x3c79ac492ba7b653
	x = (x ^ x>>33) * 0x1c69b3f74ac4ae35
	return x ^ x>>27
}

// inline returns f(). The compiler charges little for a call to a parameter
// and has a large budget for a literal that is called once, so a function that
// wraps its body in inline is inlined whole. The tests on sizes in such a body
// then fold away, though the ordinary budget would have counted every branch.
func inline(f func() uint64) uint64 { return f() }

// inlineSize is the size of the largest dense key that is hashed without a call.
const inlineSize = 32

// Hash returns the hash of k.
func Hash[K comparable](key *Key, k K) uint64 {
	return inline(func() uint64 {
		size, align := unsafe.Sizeof(k), unsafe.Alignof(k)
		if size > inlineSize || !key.dense {
			spilled := k // so that k itself can stay in registers
			return key.hash(unsafe.Pointer(&spilled))
		}
		words := k
		p := unsafe.Pointer(&words)
		h := mix(seed ^ loadWord(p, size, align))
		if size > 8 {
			h = mix(h ^ loadWord(unsafe.Add(p, 8), size-8, align))
		}
		if size > 16 {
			h = mix(h ^ loadWord(unsafe.Add(p, 16), size-16, align))
		}
		if size > 24 {
			h = mix(h ^ loadWord(unsafe.Add(p, 24), size-24, align))
		}
		return h
	})
}

// loadWord reads the first 8 of size bytes, or all if there are fewer.
func loadWord(p unsafe.Pointer, size, align uintptr) uint64 {
	return inline(func() (word uint64) {
		if size >= 8 && align != 4 {
			return binary.LittleEndian.Uint64((*[8]byte)(p)[:])
		}
		if size >= 8 {
			// The halves were probably just stored apart, and one load of both would
			// stall until they retire. A sum keeps the compiler from joining the loads.
			return uint64(*(*uint32)(p)) + uint64(*(*uint32)(unsafe.Add(p, 4)))<<32
		}
		if size&4 != 0 {
			word = uint64(binary.LittleEndian.Uint32((*[4]byte)(p)[:]))
		}
		if size&2 != 0 {
			word += uint64(binary.LittleEndian.Uint16((*[2]byte)(unsafe.Add(p, size&4))[:])) << (8 * (size & 4))
		}
		if size&1 != 0 {
			word += uint64(*(*byte)(unsafe.Add(p, size&6))) << (8 * (size & 6))
		}
		return word
	})
}

func (key *Key) hash(p unsafe.Pointer) uint64 {
	switch {
	case key.text:
		return xxh3.HashString(*(*string)(unsafe.Add(p, key.leaves[0].offset)))
	case key.dense:
		return hashDense(p, key.root.size)
	}
	return key.hashLeaves(p)
}

func hashDense(p unsafe.Pointer, size uintptr) uint64 {
	h := uint64(seed)
	for done := uintptr(0); done < size; done += 8 {
		h = mix(h ^ loadWord(unsafe.Add(p, done), size-done, 1))
	}
	return h
}

// A hasher packs values into words.
type hasher struct {
	hash, word uint64
	used       uint8
}

func (h hasher) add(value uint64, bits uint8) hasher {
	h.word |= value << (h.used & 63)
	if h.used+bits < 64 {
		return hasher{h.hash, h.word, h.used + bits}
	}
	return hasher{mix(h.hash ^ h.word), value >> (64 - h.used), h.used + bits - 64}
}

func (key *Key) hashLeaves(start unsafe.Pointer) uint64 {
	h := hasher{hash: seed}
	for _, l := range key.leaves {
		p, size := unsafe.Add(start, l.offset), uintptr(l.size)
		var value uint64
		bits := l.bits
		switch l.kind {
		case kindInt:
			value = uint64(loadInt(p, size)) & (^uint64(0) >> ((64 - bits) & 63))
		case kindFloat:
			value = floatBits(p, size)
		case kindString:
			value = xxh3.HashString(*(*string)(p))
		case kindTime:
			t := (*time.Time)(p)
			h = h.add(uint64(t.Unix()), 64)
			value, bits = uint64(t.Nanosecond()), 32
		case kindAddr:
			addr := loadAddr(p)
			b := addr.As16()
			h = h.add(binary.LittleEndian.Uint64(b[:8]), 64).add(binary.LittleEndian.Uint64(b[8:]), 64)
			value = xxh3.HashString(addr.Zone()) + uint64(addr.BitLen())
		default:
			value = loadUint(p, size)
		}
		h = h.add(value, bits)
	}
	if h.used > 0 {
		return mix(h.hash ^ h.word)
	}
	return h.hash
}

// HashLeading sets hashes[i] to the hash of the K with which records[i] starts.
func HashLeading[T any, K comparable](key *Key, records []T, hashes []uint64) {
	key.checkLeads(reflect.TypeFor[T]())
	hashes = hashes[:len(records)]
	var k K
	switch size := unsafe.Sizeof(k); {
	case key.dense && size <= inlineSize:
		for i := range records {
			hashes[i] = Hash(key, *(*K)(unsafe.Pointer(&records[i])))
		}
	case key.text && size == unsafe.Sizeof(""):
		for i := range records {
			hashes[i] = xxh3.HashString(*(*string)(unsafe.Pointer(&records[i])))
		}
	default:
		for i := range records {
			hashes[i] = key.hash(unsafe.Pointer(&records[i]))
		}
	}
}

// checkLeads panics unless record is the key or starts with it.
func (key *Key) checkLeads(record reflect.Type) {
	var known []reflect.Type
	if p := key.leads.Load(); p != nil {
		known = *p
	}
	if slices.Contains(known, record) {
		return
	}
	for t := record; t != key.root.typ; t = t.Field(0).Type {
		if t.Kind() != reflect.Struct || t.NumField() == 0 || t.Field(0).Offset != 0 {
			panic(fmt.Sprintf("exchange: key type %v is neither %v nor its first field", key.root.typ, record))
		}
	}
	// An entry lost to a concurrent store is only checked again.
	key.leads.Store(new(append(slices.Clip(known), record)))
}
