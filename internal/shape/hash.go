package shape

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// Checkpoints store state by hash, so this definition must never change.
//
// A string of over 11 bytes hashes to its XXH3, and a shorter one as in hashText. Any
// other key is laid out as its canonical leaves, little-endian and without padding: an
// int takes 8 bytes, a string is its hash, a time is 8 bytes of Unix seconds and 4 of
// nanoseconds. The bytes are cut into 64-bit words, the last filled with zeros, and from
// h = 0 each word gives h = mix(h ^ word).

// spread is the multiplier that picks a key group. It was searched for, so that keys a
// round number apart (a power of 2 or 10, a minute, an hour, a day) spread evenly: none
// of its products with those is close to a fraction with a small denominator.
const spread = 0x4c38a37cd3516c2f

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// unalignedLoads is set where a word can be read at any address.
const unalignedLoads = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"

// The helpers of Hash are generic so that they are inlined wherever it is
// instantiated: the compiler may lack the bodies of plain functions in a
// package that it imports only indirectly.

// mix takes its top byte, the key group, from one multiplication, so that routing need
// compute no more. The other seven are from Pelle Evensen's Moremur, in which every bit
// moves every other.
func mix[W uint64](x W) W {
	group := x * spread >> 56
	x = (x ^ x>>27 ^ 0x7f4a7c15) * 0x3c79ac492ba7b653
	x = (x ^ x>>33) * 0x1c69b3f74ac4ae35
	return group<<56 | (x^x>>27)>>8
}

func load[W uint8 | uint16 | uint32 | uint64](p unsafe.Pointer, offset uintptr) uint64 {
	return uint64(*(*W)(unsafe.Add(p, offset)))
}

// loadWord reads 8 bytes of a K. If its fields are 4 bytes wide they were
// probably just stored apart, and one load of both would stall until the stores
// retire. A sum keeps the compiler from joining the two loads.
func loadWord[K any](k *K, offset uintptr) uint64 {
	p := unsafe.Add(unsafe.Pointer(k), offset)
	if unsafe.Alignof(*k) == 4 {
		return uint64(*(*uint32)(p)) + uint64(*(*uint32)(unsafe.Add(p, 4)))<<32
	}
	return *(*uint64)(p)
}

// inline returns f(). The compiler charges little for a call to a parameter
// and has a large budget for a literal that is called once, so a function that
// wraps its body in inline is inlined whole. The tests on sizes in such a body
// then fold away, though the ordinary budget would have counted every branch.
func inline[R any](f func() R) R { return f() }

// inlineSize is the size of the largest dense key that is hashed without a call.
const inlineSize = 32

// Hash returns the hash of k.
func Hash[K comparable](key *Key, k K) uint64 {
	return inline(func() uint64 {
		size := unsafe.Sizeof(k)
		if size > inlineSize || !key.dense {
			spilled := k // so that k itself can stay in registers
			return key.hash(unsafe.Pointer(&spilled))
		}
		words, h := k, uint64(0)
		if size >= 8 {
			h = mix(h ^ loadWord(&words, 0))
		}
		if size >= 16 {
			h = mix(h ^ loadWord(&words, 8))
		}
		if size >= 24 {
			h = mix(h ^ loadWord(&words, 16))
		}
		if size == 32 {
			h = mix(h ^ loadWord(&words, 24))
		}
		if size&7 == 0 {
			return h
		}
		p := unsafe.Pointer(&words)
		if size&4 != 0 {
			h ^= load[uint32](p, size&^7)
		}
		if size&2 != 0 {
			h ^= load[uint16](p, size&^3) << (8 * (size & 4))
		}
		if size&1 != 0 {
			h ^= load[uint8](p, size&^1) << (8 * (size & 6))
		}
		return mix(h)
	})
}

func (key *Key) hash(p unsafe.Pointer) uint64 {
	switch {
	case key.text:
		return hashText(*(*string)(unsafe.Add(p, key.leaves[0].offset)))
	case key.dense:
		return hashBytes(key.root.bytes(p, 1))
	}
	return key.hashLeaves(p)
}

func hashBytes(b []byte) uint64 {
	h := uint64(0)
	for ; len(b) >= 8; b = b[8:] {
		h = mix(h ^ binary.LittleEndian.Uint64(b))
	}
	if len(b) == 0 {
		return h
	}
	for i, c := range b {
		h ^= uint64(c) << (8 * i & 63)
	}
	return mix(h)
}

func (key *Key) hashLeaves(start unsafe.Pointer) uint64 {
	var hash, word uint64
	var used uint8
	for _, l := range key.leaves {
		p, size := unsafe.Add(start, l.offset), uintptr(l.size)
		var value uint64
		switch {
		case l.kind == kindString:
			value = hashText(*(*string)(p))
		case l.kind == kindInt && l.bits > 8*l.size:
			value = uint64(loadInt(p, size))
		case l.kind <= kindUint:
			value = loadUint(p, size)
		default:
			value = l.load(p)
		}
		word |= value << (used & 63)
		if used += l.bits; used >= 64 {
			used -= 64
			hash, word = mix(hash^word), value>>(l.bits-used)
		}
	}
	if used > 0 {
		return mix(hash ^ word)
	}
	return hash
}

// load returns the canonical bits of a float, or of a part of a time or an address.
func (l leaf) load(p unsafe.Pointer) uint64 {
	switch {
	case l.kind == kindFloat:
		return floatBits(p, uintptr(l.size))
	case l.kind == kindTime && l.part == 0:
		return uint64((*time.Time)(p).Unix())
	case l.kind == kindTime:
		return uint64((*time.Time)(p).Nanosecond())
	case l.part < 2:
		b := loadAddr(p).As16()
		return binary.LittleEndian.Uint64(b[8*l.part:])
	}
	return xxh3.HashString(loadAddr(p).Zone()) + uint64(loadAddr(p).BitLen())
}

// HashLeading sets hashes[i] to the hash of the K with which records[i] starts.
func HashLeading[T any, K comparable](key *Key, records []T, hashes []uint64) {
	key.checkLeads(reflect.TypeFor[T]())
	hashes = hashes[:len(records)]
	var k K
	if !key.dense || unsafe.Sizeof(k) > inlineSize {
		key.hashAll(unsafe.Pointer(unsafe.SliceData(records)), unsafe.Sizeof(records[0]), hashes)
		return
	}
	for i := range records {
		hashes[i] = Hash(key, *(*K)(unsafe.Pointer(&records[i])))
	}
}

// GroupLeading sets groups[i] to the top byte of what HashLeading would give.
func GroupLeading[T any](key *Key, records []T, groups []uint8) {
	key.checkLeads(reflect.TypeFor[T]())
	key.groups(unsafe.Pointer(unsafe.SliceData(records)), unsafe.Sizeof(records[0]), groups[:len(records)])
}

func (key *Key) groups(first unsafe.Pointer, stride uintptr, groups []uint8) {
	switch {
	case key.dense && key.root.size == 4:
		for i := range groups {
			groups[i] = uint8(load[uint32](first, uintptr(i)*stride) * spread >> 56)
		}
	case key.dense && key.root.size == 8:
		for i := range groups {
			groups[i] = uint8(load[uint64](first, uintptr(i)*stride) * spread >> 56)
		}
	default:
		var hashes [32]uint64
		for from := 0; from < len(groups); from += len(hashes) {
			run := hashes[:min(len(hashes), len(groups)-from)]
			key.routeAll(unsafe.Add(first, uintptr(from)*stride), stride, run)
			for i, hash := range run {
				groups[from+i] = uint8(hash >> 56)
			}
		}
	}
}

// RouteLeading is HashLeading for a caller that reads only the top byte of each hash.
func RouteLeading[T any, K comparable](key *Key, records []T, hashes []uint64) {
	if !key.text {
		HashLeading[T, K](key, records, hashes)
		return
	}
	key.checkLeads(reflect.TypeFor[T]())
	key.routeAll(unsafe.Pointer(unsafe.SliceData(records)), unsafe.Sizeof(records[0]), hashes[:len(records)])
}

// routeAll is hashAll for such a caller.
func (key *Key) routeAll(first unsafe.Pointer, stride uintptr, hashes []uint64) {
	if !key.text {
		key.hashAll(first, stride, hashes)
		return
	}
	key.touch(first, stride, len(hashes))
	groupTexts(unsafe.Add(first, key.leaves[0].offset), stride, hashes)
}

// hashAll hashes the keys with which some records start.
func (key *Key) hashAll(first unsafe.Pointer, stride uintptr, hashes []uint64) {
	const run = 128
	for from := 0; from < len(hashes); from += run {
		start, hashes := unsafe.Add(first, uintptr(from)*stride), hashes[from:min(from+run, len(hashes))]
		if key.touch(start, stride, len(hashes)); key.text && key.leaves[0].offset == 0 {
			for i := range hashes {
				hashes[i] = hashText(*(*string)(unsafe.Add(start, uintptr(i)*stride)))
			}
			continue
		}
		for i := range hashes {
			hashes[i] = key.hash(unsafe.Add(start, uintptr(i)*stride))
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
