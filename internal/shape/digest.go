package shape

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// Digest sums the hashes of records, so that it depends on neither their order nor their
// batches. Values count in their canonical form. The order of a slice's elements, unless
// they are bytes, does not count, since operators gather values in no fixed order. Nor does
// what cannot be encoded.
func (r *Record) Digest(records Slice) uint64 {
	d := digester{budget: maxBatch}
	return d.sum(r.root, records.data, records.Len)
}

// digestSeed makes even an element with no fields count.
const digestSeed = 0x9e3779b97f4a7c15

// A digester stops where an encoder would fail.
type digester struct {
	depth  int
	budget int // of references to follow
}

func (d *digester) sum(n *node, p unsafe.Pointer, count int) (sum uint64) {
	for i := range count {
		sum += d.add(digestSeed, n, n.at(p, i))
	}
	return sum
}

// add returns h with a value mixed in.
func (d *digester) add(h uint64, n *node, p unsafe.Pointer) uint64 {
	switch n.kind {
	case kindBool, kindInt, kindUint:
		return mix(h ^ loadUint(p, n.size))
	case kindFloat:
		return mix(h ^ floatBits(p, n.size))
	case kindString:
		return mix(h ^ xxh3.HashString(*(*string)(p)))
	case kindTime:
		return mix(h ^ uint64((*time.Time)(p).UnixNano()))
	case kindAddr:
		address := loadAddr(p).As16()
		return mix(h ^ xxh3.Hash(address[:]))
	case kindStruct:
		for _, f := range n.fields {
			h = d.add(h, f.node, unsafe.Add(p, f.offset))
		}
	case kindArray:
		for i := range n.length {
			h = d.add(h, n.elem, n.elem.at(p, i))
		}
	case kindSlice, kindMap, kindPointer:
		return mix(h ^ d.referred(n, p))
	case kindOpaque:
	}
	return h
}

func (d *digester) referred(n *node, p unsafe.Pointer) (sum uint64) {
	ref, ok := follow(n, p)
	if d.depth == maxDepth {
		d.budget = 0
	}
	if !ok || d.budget == 0 {
		return 0
	}
	d.depth, d.budget = d.depth+1, d.budget-1
	switch {
	case n.kind == kindMap:
		n.entries(ref.target, func(key, elem reflect.Value) {
			sum += d.add(d.add(digestSeed, n.key, address(key)), n.elem, address(elem))
		})
	case n.elem.kind == kindUint && n.elem.size == 1:
		sum = xxh3.Hash(n.elem.bytes(ref.target, ref.count))
	default:
		sum = d.sum(n.elem, ref.target, ref.count)
	}
	d.depth--
	return sum
}
