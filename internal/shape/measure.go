package shape

import (
	"reflect"
	"unsafe"
)

// mapOverhead is about what an empty map takes.
const mapOverhead = 48

// Bytes estimates the memory that records hold.
func (r *Record) Bytes(records Slice) int {
	own := records.Len * int(r.root.size)
	if r.Flat {
		return own
	}
	m := measurer{r.walk(), own}
	m.referred(r.root, records.data, records.Len)
	for v, ok := m.next(); ok; v, ok = m.next() {
		m.target(v.reference)
	}
	return m.total
}

type measurer struct {
	walk
	total int
}

// referred adds what count values refer to, without the values themselves.
func (m *measurer) referred(n *node, start unsafe.Pointer, count int) {
	if !n.flat {
		m.strided(n, start, count, n.size)
	}
}

// strided works a field at a time, so that a batch costs one call a field.
func (m *measurer) strided(n *node, start unsafe.Pointer, count int, stride uintptr) {
	if count == 0 {
		return
	}
	switch n.kind {
	case kindStruct:
		for _, f := range n.fields {
			if !f.flat {
				m.strided(f.node, unsafe.Add(start, f.offset), count, stride)
			}
		}
	case kindString:
		total := 0
		for i := range uintptr(count) {
			total += len(*(*string)(unsafe.Add(start, i*stride)))
		}
		m.total += total
	case kindArray:
		for i := range uintptr(count) {
			m.referred(n.elem, unsafe.Add(start, i*stride), n.length)
		}
	case kindSlice, kindMap, kindPointer:
		for i := range uintptr(count) {
			ref, ok := follow(n, unsafe.Add(start, i*stride))
			if _, seen := m.seen[ref]; ok && !seen && !m.postpone(visit{reference: ref}) {
				m.target(ref)
			}
		}
	default:
	}
}

func (m *measurer) target(ref reference) {
	n := ref.node
	if n.kind != kindMap {
		m.total += ref.count * int(n.elem.size)
		m.referred(n.elem, ref.target, ref.count)
		return
	}
	m.total += mapOverhead + n.asMap(ref.target).Len()*int(n.key.size+n.elem.size+1)*3/2
	if !n.key.flat || !n.elem.flat {
		n.entries(ref.target, func(key, elem reflect.Value) {
			m.referred(n.key, address(key), 1)
			m.referred(n.elem, address(elem), 1)
		})
	}
}
