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
	return func(a, b T) int { return compare(root, unsafe.Pointer(&a), unsafe.Pointer(&b)) }, nil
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
