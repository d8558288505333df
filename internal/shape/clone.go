package shape

import (
	"reflect"
	"unsafe"
)

// A walk follows the references in a batch. Values of a recursive type may be
// cyclic or very deep, so for them it visits each target once, from a work
// list instead of the stack.
type walk struct {
	seen map[reference]unsafe.Pointer // nil unless the type is recursive
	work []visit
}

// A reference is a slice, map or pointer that is not nil.
type reference struct {
	node   *node
	target unsafe.Pointer
	count  int
}

type visit struct {
	reference
	copy unsafe.Pointer // of the target, when cloning
}

func (r *Record) walk() walk {
	if r.recursive {
		return walk{seen: map[reference]unsafe.Pointer{}}
	}
	return walk{}
}

func (w *walk) postpone(v visit) bool {
	if w.seen == nil {
		return false
	}
	w.seen[v.reference] = v.copy
	w.work = append(w.work, v)
	return true
}

func (w *walk) next() (v visit, ok bool) {
	if len(w.work) == 0 {
		return visit{}, false
	}
	v, w.work = w.work[len(w.work)-1], w.work[:len(w.work)-1]
	return v, true
}

// follow returns the reference at p, unless it is nil or points to a resource,
// which the record does not own. The first word of a slice, map or pointer is
// the address of its target.
func follow(n *node, p unsafe.Pointer) (reference, bool) {
	ref := reference{n, *(*unsafe.Pointer)(p), 1}
	if n.kind == kindSlice {
		ref.count = (*sliceHeader)(p).len
	}
	return ref, ref.target != nil && (n.kind != kindPointer || !n.elem.resource)
}

// asMap returns the map of type n whose word is target.
func (n *node) asMap(target unsafe.Pointer) reflect.Value { return n.value(unsafe.Pointer(&target)) }

// entries calls f with copies of each key and value of the map m, reusing their memory.
func (n *node) entries(m unsafe.Pointer, f func(key, elem reflect.Value)) {
	key, elem := reflect.New(n.key.typ).Elem(), reflect.New(n.elem.typ).Elem()
	for it := n.asMap(m).MapRange(); it.Next(); {
		key.SetIterKey(it)
		elem.SetIterValue(it)
		f(key, elem)
	}
}

func address(v reflect.Value) unsafe.Pointer { return unsafe.Pointer(v.UnsafeAddr()) }

// Unshare replaces every slice, map and pointer in records with a deep copy.
func (r *Record) Unshare(records Slice) {
	if !r.Deep {
		return
	}
	c := cloner{r.walk()}
	c.unshare(r.root, records.data, records.Len)
	for v, ok := c.next(); ok; v, ok = c.next() {
		c.fill(v)
	}
}

type cloner struct{ walk }

func (c *cloner) unshare(n *node, start unsafe.Pointer, count int) {
	if !n.deep {
		return
	}
	for i := range count {
		switch p := n.at(start, i); n.kind {
		case kindStruct:
			for _, f := range n.fields {
				if f.deep {
					c.unshare(f.node, unsafe.Add(p, f.offset), 1)
				}
			}
		case kindArray:
			c.unshare(n.elem, p, n.length)
		default:
			if ref, ok := follow(n, p); ok {
				*(*unsafe.Pointer)(p) = c.clone(ref)
				if n.kind == kindSlice {
					(*sliceHeader)(p).cap = ref.count
				}
			}
		}
	}
}

func (c *cloner) clone(ref reference) unsafe.Pointer {
	if known, ok := c.seen[ref]; ok {
		return known
	}
	v := visit{reference: ref}
	if n := ref.node; n.kind == kindMap {
		v.copy = reflect.MakeMapWithSize(n.typ, n.asMap(ref.target).Len()).UnsafePointer()
	} else {
		v.copy = n.elem.alloc(ref.count)
	}
	if !c.postpone(v) {
		c.fill(v)
	}
	return v.copy
}

func (c *cloner) fill(v visit) {
	switch elem := v.node.elem; {
	case v.node.kind == kindMap:
		m := v.node.asMap(v.copy)
		v.node.entries(v.target, func(key, value reflect.Value) {
			c.unshare(elem, address(value), 1)
			m.SetMapIndex(key, value)
		})
	case elem.flat:
		copy(elem.bytes(v.copy, v.count), elem.bytes(v.target, v.count))
	case elem.kind == kindString:
		copy(unsafe.Slice((*string)(v.copy), v.count), unsafe.Slice((*string)(v.target), v.count))
	default:
		for i := range v.count {
			elem.value(elem.at(v.copy, i)).Set(elem.value(elem.at(v.target, i)))
		}
		c.unshare(elem, v.copy, v.count)
	}
}
