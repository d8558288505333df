package shape

import (
	"cmp"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

// Order returns the structural order of T.
func Order[T any]() (func(a, b T) int, error) {
	root := describe(reflect.TypeFor[T]())
	if err := root.refuse("be ordered", objectOrder); err != nil {
		return nil, err
	}
	switch k, size := root.kind, root.size; {
	case k == kindInt && size == 8:
		return orderAs[T, int64], nil
	case k == kindInt && size == 4:
		return orderAs[T, int32], nil
	case k == kindUint && size == 8:
		return orderAs[T, uint64], nil
	case k == kindUint && size == 4:
		return orderAs[T, uint32], nil
	case k == kindFloat && size == 8:
		return orderAs[T, float64], nil
	case k == kindString:
		return func(a, b T) int {
			return strings.Compare(*(*string)(unsafe.Pointer(&a)), *(*string)(unsafe.Pointer(&b)))
		}, nil
	}
	steps := steps(nil).flatten(root, 0)
	return func(a, b T) int { return steps.compare(unsafe.Pointer(&a), unsafe.Pointer(&b)) }, nil
}

// steps lists the parts of a type in the order that they are compared.
type steps []step

type step struct {
	offset uintptr
	width  uintptr // of an integer, or 0
	sign   uint64  // the bit that, flipped, lets a signed integer compare as unsigned
	node   *node
}

// shortArray is the length of the longest array that is flattened.
const shortArray = 4

func (s steps) flatten(n *node, offset uintptr) steps {
	switch {
	case n.kind == kindStruct:
		for _, f := range n.fields {
			if f.name != "_" {
				s = s.flatten(f.node, offset+f.offset)
			}
		}
		return s
	case n.kind == kindArray && n.length <= shortArray:
		for i := range uintptr(n.length) {
			s = s.flatten(n.elem, offset+i*n.elem.size)
		}
		return s
	case n.kind == kindInt:
		return append(s, step{offset, n.size, 1 << (8*n.size - 1), n})
	case n.kind == kindUint, n.kind == kindBool:
		return append(s, step{offset, n.size, 0, n})
	}
	return append(s, step{offset: offset, node: n})
}

func (s steps) compare(a, b unsafe.Pointer) int {
	for i := range s {
		step := &s[i]
		p, q := unsafe.Add(a, step.offset), unsafe.Add(b, step.offset)
		if step.width == 0 {
			if c := compare(step.node, p, q); c != 0 {
				return c
			}
		} else if x, y := loadUint(p, step.width)^step.sign, loadUint(q, step.width)^step.sign; x != y {
			if x < y {
				return -1
			}
			return 1
		}
	}
	return 0
}

func orderAs[T any, U cmp.Ordered](a, b T) int {
	return cmp.Compare(*(*U)(unsafe.Pointer(&a)), *(*U)(unsafe.Pointer(&b)))
}

func objectOrder(n *node) string {
	switch {
	case n.kind == kindMap:
		return "is a map"
	case declaredIn(n.typ) == "math/big":
		return "is a number whose fields do not sort by its value"
	case n.recursive():
		return "is recursive"
	}
	return objectOpaque(n)
}

func compare(n *node, a, b unsafe.Pointer) int {
	switch n.kind {
	case kindBool, kindUint:
		return cmp.Compare(loadUint(a, n.size), loadUint(b, n.size))
	case kindInt:
		return cmp.Compare(loadInt(a, n.size), loadInt(b, n.size))
	case kindFloat:
		return cmp.Compare(loadFloat(a, n.size), loadFloat(b, n.size))
	case kindString:
		return strings.Compare(*(*string)(a), *(*string)(b))
	case kindTime:
		// Time.Compare would prefer monotonic readings, which do not travel.
		s, t := (*time.Time)(a), (*time.Time)(b)
		return cmp.Or(cmp.Compare(s.Unix(), t.Unix()), cmp.Compare(s.Nanosecond(), t.Nanosecond()))
	case kindAddr:
		return loadAddr(a).Compare(loadAddr(b))
	case kindStruct:
		for i := range n.fields {
			if f := &n.fields[i]; f.name != "_" {
				if c := compare(f.node, unsafe.Add(a, f.offset), unsafe.Add(b, f.offset)); c != 0 {
					return c
				}
			}
		}
		return 0
	case kindArray:
		return compareEach(n.elem, a, b, n.length)
	case kindSlice:
		s, t := (*sliceHeader)(a), (*sliceHeader)(b)
		return cmp.Or(compareEach(n.elem, s.data, t.data, min(s.len, t.len)), cmp.Compare(s.len, t.len))
	default: // a pointer
		p, q := *(*unsafe.Pointer)(a), *(*unsafe.Pointer)(b)
		switch {
		case p == q:
			return 0
		case p == nil:
			return -1
		case q == nil:
			return 1
		}
		return compare(n.elem, p, q)
	}
}

func compareEach(n *node, a, b unsafe.Pointer, count int) int {
	for i := range count {
		if c := compare(n, n.at(a, i), n.at(b, i)); c != 0 {
			return c
		}
	}
	return 0
}
