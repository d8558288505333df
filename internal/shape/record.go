package shape

import (
	"reflect"
	"sync"
	"unsafe"
)

// A Record is the plan for encoding, copying and measuring one type. The
// Slices that its methods take must be of that type.
type Record struct {
	// Err says why the type cannot be encoded. It can still be copied and measured.
	Err error
	// Signature describes the type's structure.
	Signature string
	// Flat is set when the type holds no pointer.
	Flat bool
	// Deep is set when the type holds a slice, map or pointer.
	Deep bool

	root      *node
	recursive bool
	assign    func(dst, src Slice)
}

var records sync.Map

// RecordOf returns the plan for T.
func RecordOf[T any]() *Record { return recordOf(reflect.TypeFor[T](), assign[T]) }

func recordOf(t reflect.Type, assign func(dst, src Slice)) *Record {
	return derived(&records, t, func(root *node) *Record {
		return &Record{
			Err:       root.refuse("be sent between processes or saved", objectWire),
			Signature: signature(root),
			Flat:      root.flat,
			Deep:      root.deep,
			root:      root,
			assign:    assign,
			recursive: root.has((*node).recursive),
		}
	})
}

func objectWire(n *node) string {
	if n.kind == kindMap && n.key.deep {
		return "is a map whose keys compare by address"
	}
	return objectOpaque(n)
}

// Poison overwrites records with a pattern, or with zeros if they hold pointers.
func (r *Record) Poison(records Slice) {
	if !r.Flat || records.Len == 0 {
		r.Release(records)
		return
	}
	all := r.root.bytes(records.data, records.Len)
	for i := range r.Size() {
		all[i] = 0xdb
	}
	eachBool(r.root, records.data, 1, func(b *byte) { *b = 1 })
	for done := r.Size(); done < len(all); done *= 2 {
		copy(all[done:], all[:done])
	}
}

// eachBool visits every bool in count flat values.
func eachBool(n *node, p unsafe.Pointer, count int, visit func(*byte)) {
	if n.bools {
		eachBoolStrided(n, p, count, n.size, visit)
	}
}

func eachBoolStrided(n *node, p unsafe.Pointer, count int, stride uintptr, visit func(*byte)) {
	for _, f := range n.fields {
		if f.bools && count > 0 {
			eachBoolStrided(f.node, unsafe.Add(p, f.offset), count, stride, visit)
		}
	}
	if n.kind == kindStruct {
		return
	}
	for i := range uintptr(count) {
		if q := unsafe.Add(p, i*stride); n.kind == kindBool {
			visit((*byte)(q))
		} else {
			eachBool(n.elem, q, n.length, visit)
		}
	}
}
