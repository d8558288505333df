// Package shape derives hashing, equality, order, copying and a wire format
// from the structure of a Go type. Reflection runs once a type and yields a
// tree of nodes; the per-record code walks that tree over raw memory.
package shape

import (
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"
)

type kind uint8

const (
	kindBool kind = iota
	kindInt
	kindUint
	kindFloat
	kindString
	kindTime
	kindAddr
	kindStruct
	kindArray // complex numbers too, as two floats
	kindSlice
	kindMap
	kindPointer
	kindOpaque // meaningful only inside this process
)

// A node describes one type. Its flags speak of the value's own memory, not of
// what that refers to.
type node struct {
	typ       reflect.Type
	kind      kind
	size      uintptr
	fields    []field
	key, elem *node
	length    int // of an array
	minWire   int // bytes that every encoding of the value takes

	flat     bool // holds no pointer
	bools    bool // holds a bool
	deep     bool // holds a slice, map or pointer
	resource bool // holds a lock, channel or the like, so a copy is not the same thing
}

type field struct {
	*node
	name   string
	offset uintptr
}

// sliceHeader is the memory of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// at returns the address of element i of an array of n that starts at p.
func (n *node) at(p unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(p, uintptr(i)*n.size)
}

func (n *node) value(p unsafe.Pointer) reflect.Value { return reflect.NewAt(n.typ, p).Elem() }

// alloc returns zeroed memory for count values.
func (n *node) alloc(count int) unsafe.Pointer {
	switch {
	case n.flat:
		return unsafe.Pointer(unsafe.SliceData(make([]uint64, (uintptr(count)*n.size+7)/8)))
	case n.kind == kindString:
		return unsafe.Pointer(unsafe.SliceData(make([]string, count)))
	case count == 1:
		return reflect.New(n.typ).UnsafePointer()
	}
	return reflect.MakeSlice(reflect.SliceOf(n.typ), count, count).UnsafePointer()
}

// bytes returns the memory of count flat values.
func (n *node) bytes(p unsafe.Pointer, count int) []byte {
	return unsafe.Slice((*byte)(p), uintptr(count)*n.size)
}

// derived returns what derive makes of t, remembering it in cache.
func derived[P any](cache *sync.Map, t reflect.Type, derive func(*node) *P) *P {
	p, ok := cache.Load(t)
	if !ok {
		p, _ = cache.LoadOrStore(t, derive(describe(t)))
	}
	return p.(*P)
}

func describe(t reflect.Type) *node {
	b := builder{nodes: map[reflect.Type]*node{}}
	root := b.node(t)
	for i := 0; i < len(b.references); i++ {
		n := b.references[i]
		n.elem = b.node(n.typ.Elem())
		if n.kind == kindMap {
			n.key = b.node(n.typ.Key())
		}
	}
	return root
}

// A builder leaves the targets of references for later, so that a recursive
// type never meets a half-built node.
type builder struct {
	nodes      map[reflect.Type]*node
	references []*node
}

func (b *builder) node(t reflect.Type) *node {
	if n := b.nodes[t]; n != nil {
		return n
	}
	n := &node{typ: t, kind: kindOf(t), size: t.Size(), minWire: 1}
	b.nodes[t] = n
	switch n.kind {
	case kindBool, kindInt, kindUint, kindFloat:
		n.flat, n.bools = true, n.kind == kindBool
	case kindStruct:
		n.flat, n.minWire = true, 0
		for f := range t.Fields() {
			part := b.node(f.Type)
			n.fields = append(n.fields, field{part, f.Name, f.Offset})
			n.include(part, 1)
		}
	case kindArray:
		n.flat, n.minWire = true, 0
		switch t.Kind() {
		case reflect.Complex64:
			n.elem, n.length = b.node(reflect.TypeFor[float32]()), 2
		case reflect.Complex128:
			n.elem, n.length = b.node(reflect.TypeFor[float64]()), 2
		default:
			n.elem, n.length = b.node(t.Elem()), t.Len()
		}
		if n.length > 0 {
			n.include(n.elem, n.length)
		}
	case kindSlice, kindMap, kindPointer:
		n.deep = true
		b.references = append(b.references, n)
	case kindOpaque:
		n.resource = t.Kind() != reflect.Interface
	case kindString, kindTime, kindAddr:
	}
	if n.flat {
		n.minWire = int(n.size)
	}
	return n
}

func (n *node) include(part *node, count int) {
	n.minWire += count * part.minWire
	n.flat = n.flat && part.flat
	n.bools = n.bools || part.bools
	n.deep = n.deep || part.deep
	n.resource = n.resource || part.resource
}

func kindOf(t reflect.Type) kind {
	switch t.Kind() {
	case reflect.Bool:
		return kindBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return kindInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return kindUint
	case reflect.Float32, reflect.Float64:
		return kindFloat
	case reflect.String:
		return kindString
	case reflect.Array, reflect.Complex64, reflect.Complex128:
		return kindArray
	case reflect.Slice:
		return kindSlice
	case reflect.Map:
		return kindMap
	case reflect.Pointer:
		return kindPointer
	case reflect.Struct:
		return kindOfStruct(t)
	default:
		return kindOpaque
	}
}

// kindOfStruct picks out the standard types whose fields are not their meaning.
func kindOfStruct(t reflect.Type) kind {
	switch {
	case t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return kindTime
	case t.ConvertibleTo(reflect.TypeFor[netip.Addr]()):
		return kindAddr
	case t.ConvertibleTo(reflect.TypeFor[time.Location]()):
		return kindOpaque
	}
	if from := declaredIn(t); from == "sync" || from == "unique" {
		return kindOpaque
	}
	return kindStruct
}

// declaredIn returns the package of a struct's last field if that is
// unexported. Unlike t.PkgPath, it sees through "type Mine sync.Mutex".
func declaredIn(t reflect.Type) string {
	if t.Kind() != reflect.Struct || t.NumField() == 0 {
		return ""
	}
	return t.Field(t.NumField() - 1).PkgPath
}

// parts lists the types directly within n, each named by its step in a path.
func (n *node) parts() []field {
	switch {
	case n.kind == kindStruct:
		parts := make([]field, len(n.fields))
		for i, f := range n.fields {
			parts[i] = field{node: f.node, name: "." + f.name}
		}
		return parts
	case n.kind == kindMap:
		return []field{{node: n.key, name: "[key]"}, {node: n.elem, name: "[]"}}
	case n.kind == kindPointer:
		return []field{{node: n.elem}}
	case n.kind == kindSlice, n.length > 0:
		return []field{{node: n.elem, name: "[]"}}
	}
	return nil
}

// find returns the first type within n that matches, and the path to it.
func (n *node) find(match func(*node) bool) (found *node, path string) {
	seen := map[*node]bool{}
	var visit func(*node, string) bool
	visit = func(n *node, at string) bool {
		if seen[n] {
			return false
		}
		seen[n] = true
		if match(n) {
			found, path = n, at
			return true
		}
		for _, part := range n.parts() {
			if visit(part.node, at+part.name) {
				return true
			}
		}
		return false
	}
	visit(n, "")
	return found, path
}

func (n *node) has(match func(*node) bool) bool {
	found, _ := n.find(match)
	return found != nil
}

// recursive reports whether a value of n can refer to another.
func (n *node) recursive() bool {
	for _, part := range n.parts() {
		if part.has(func(m *node) bool { return m == n }) {
			return true
		}
	}
	return false
}

// refuse names the first type within n against which objection gives a reason.
func (n *node) refuse(use string, objection func(*node) string) error {
	found, path := n.find(func(m *node) bool { return objection(m) != "" })
	if found == nil {
		return nil
	}
	subject := "it"
	if name, ok := strings.CutPrefix(path, "."); ok {
		subject = fmt.Sprintf("field %s (%v)", name, found.typ)
	} else if found != n {
		subject = fmt.Sprintf("the %v in it", found.typ)
	}
	return fmt.Errorf("type %v cannot %s: %s %s", n.typ, use, subject, objection(found))
}

// objectOpaque is the objection that every use shares.
func objectOpaque(n *node) string {
	if n.kind != kindOpaque {
		return ""
	}
	switch n.typ.Kind() {
	case reflect.Interface:
		return "is an interface; use a concrete type"
	case reflect.Chan:
		return "is a channel"
	case reflect.Func:
		return "is a function"
	case reflect.UnsafePointer:
		return "is an unsafe pointer"
	default:
		return "has meaning only inside one process"
	}
}

// signature describes root, and this platform's layout where it is not the usual one.
func signature(root *node) string {
	var out strings.Builder
	seen := map[*node]bool{}
	var write func(*node)
	write = func(n *node) {
		if n.typ.PkgPath() != "" {
			out.WriteString(n.typ.String())
			if seen[n] || n.kind == kindOpaque || n.typ.PkgPath() == "time" || n.typ.PkgPath() == "net/netip" {
				return
			}
			seen[n] = true
			out.WriteByte('=')
		}
		switch {
		case n.kind == kindTime:
			out.WriteString("time.Time")
		case n.kind == kindAddr:
			out.WriteString("netip.Addr")
		case n.kind == kindOpaque:
			out.WriteString(n.typ.String())
		case n.kind == kindStruct:
			out.WriteString("struct{")
			for i, f := range n.fields {
				if i > 0 {
					out.WriteString("; ")
				}
				out.WriteString(f.name + " ")
				write(f.node)
			}
			out.WriteByte('}')
		case n.kind == kindMap:
			out.WriteString("map[")
			write(n.key)
			out.WriteByte(']')
			write(n.elem)
		case n.kind == kindSlice:
			out.WriteString("[]")
			write(n.elem)
		case n.kind == kindPointer:
			out.WriteByte('*')
			write(n.elem)
		case n.typ.Kind() == reflect.Array:
			fmt.Fprintf(&out, "[%d]", n.length)
			write(n.elem)
		default:
			out.WriteString(n.typ.Kind().String())
		}
	}
	write(root)
	if !littleEndian {
		out.WriteString(" big-endian")
	}
	if strconv.IntSize != 64 {
		fmt.Fprintf(&out, " 32-bit align %d", unsafe.Alignof(uint64(0)))
	}
	return out.String()
}
