package shape

import (
	"math"
	"net/netip"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// A Key is the plan for hashing and comparing one type. The generic functions
// that take one must be instantiated with the type that it was derived from.
type Key struct {
	// Err says why the type cannot be a key. If it is set, nothing else is.
	Err error
	// Regular is set when no part of the type needs a canonical form.
	Regular bool

	dense  bool // the key's memory is the very bytes to hash
	text   bool // the key is a single string
	root   *node
	leaves []leaf
	leads  atomic.Pointer[[]reflect.Type] // record types known to start with the key
}

// A leaf is a part of a key that has no parts.
type leaf struct {
	offset uintptr
	kind   kind
	size   uint8 // bytes in memory
	bits   uint8 // bits hashed, the same on every platform
	part   uint8 // of a time or an address, each of which has several leaves
}

var keys sync.Map

// KeyOf returns the plan for K.
func KeyOf[K comparable]() *Key { return derived(&keys, reflect.TypeFor[K](), deriveKey) }

func deriveKey(root *node) *Key {
	if err := root.refuse("be a key", objectKey); err != nil {
		return &Key{Err: err}
	}
	key := &Key{root: root, Regular: true}
	key.flatten(root, 0)
	var hashed uintptr
	key.dense = littleEndian && (unalignedLoads || root.typ.Align() >= 4)
	for _, l := range key.leaves {
		key.Regular = key.Regular && l.kind != kindFloat && l.kind != kindTime
		key.dense = key.dense && l.kind <= kindUint && l.bits == 8*l.size
		hashed += uintptr(l.size)
	}
	key.dense = key.dense && hashed == root.size && hashed > 0
	key.text = len(key.leaves) == 1 && key.leaves[0].kind == kindString
	return key
}

func objectKey(n *node) string {
	if n.kind == kindPointer {
		return "is a pointer, which compares by address; use the value it points to"
	}
	return objectOpaque(n)
}

func (key *Key) flatten(n *node, offset uintptr) {
	switch n.kind {
	case kindStruct:
		for _, f := range n.fields {
			if f.name != "_" {
				key.flatten(f.node, offset+f.offset)
			}
		}
	case kindArray:
		for i := range uintptr(n.length) {
			key.flatten(n.elem, offset+i*n.elem.size)
		}
	case kindTime:
		key.leaves = append(key.leaves, leaf{offset, kindTime, 0, 64, 0}, leaf{offset, kindTime, 0, 32, 1})
	case kindAddr:
		for part := range uint8(3) {
			key.leaves = append(key.leaves, leaf{offset, kindAddr, 0, 64, part})
		}
	default:
		l := leaf{offset: offset, kind: n.kind, size: uint8(n.size), bits: 64}
		if k := n.typ.Kind(); n.flat && k != reflect.Int && k != reflect.Uint && k != reflect.Uintptr {
			l.bits = 8 * l.size
		}
		key.leaves = append(key.leaves, l)
	}
}

// Equal reports whether a and b have the same canonical form.
func Equal[K comparable](key *Key, a, b K) bool {
	return inline(func() bool {
		if same := a == b; same || key.Regular {
			return same
		}
		x, y := a, b // so that a and b can stay in registers
		return compare(key.root, unsafe.Pointer(&x), unsafe.Pointer(&y)) == 0
	})
}

// Canonical returns k with one NaN, one zero, and times in UTC.
func Canonical[K comparable](key *Key, k K) K {
	for _, l := range key.leaves {
		p := unsafe.Add(unsafe.Pointer(&k), l.offset)
		switch {
		case l.kind == kindTime && l.part == 0:
			t := (*time.Time)(p)
			*t = time.Unix(t.Unix(), int64(t.Nanosecond())).UTC()
		case l.kind == kindFloat && l.size == 4:
			*(*uint32)(p) = uint32(floatBits(p, 4))
		case l.kind == kindFloat:
			*(*uint64)(p) = floatBits(p, 8)
		}
	}
	return k
}

// floatBits returns the canonical bits of the float at p.
func floatBits(p unsafe.Pointer, size uintptr) uint64 {
	switch f := loadFloat(p, size); {
	case f == 0:
		return 0
	case !math.IsNaN(f):
		return loadUint(p, size)
	case size == 4:
		return 0x7fc00000
	default:
		return 0x7ff8000000000000
	}
}

func loadFloat(p unsafe.Pointer, size uintptr) float64 {
	if size == 4 {
		return float64(*(*float32)(p))
	}
	return *(*float64)(p)
}

func loadUint(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	}
	return uint64(*(*uint8)(p))
}

func loadInt(p unsafe.Pointer, size uintptr) int64 {
	spare := (64 - 8*size) & 63
	return int64(loadUint(p, size)<<spare) >> spare
}

func loadAddr(p unsafe.Pointer) netip.Addr { return *(*netip.Addr)(p) }
