package shape

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"
)

// A batch is a count and then its values. Counts and lengths are uvarints.
//
//	flat value     its memory
//	string         length, bytes
//	time           Unix seconds, nanoseconds and zone offset, as varints
//	address        length, netip's binary form
//	struct, array  each part in turn
//	slice, map     0 if nil; else count+1, then each element or entry
//	pointer        0 if nil; else 2 and the target, like a slice of one
//
// Elements that would take no bytes take one each, so that the length of the
// input bounds every count.
const (
	// maxDepth bounds the nesting of slices, maps and pointers.
	maxDepth = 10_000
	// maxBatch stops values that share their parts from expanding without end.
	maxBatch = math.MaxInt32
)

var (
	errDepth = fmt.Errorf("a value is cyclic or nested more than %d deep", maxDepth)
	errSize  = fmt.Errorf("a batch takes more than %d bytes", maxBatch)
)

// Append appends the encoding of records to dst, or returns dst and an error.
func (r *Record) Append(dst []byte, records Slice) ([]byte, error) {
	if r.Err != nil {
		return dst, r.Err
	}
	out := binary.AppendUvarint(dst, uint64(records.Len))
	if r.Flat && r.root.size > 0 {
		return append(out, r.root.bytes(records.data, records.Len)...), nil
	}
	e := encoder{start: len(dst)}
	out = e.elements(out, r.root, records.data, records.Len)
	if e.err != nil {
		return dst, fmt.Errorf("encode %v: %w", r.root.typ, e.err)
	}
	return out, nil
}

type encoder struct {
	start, depth int
	err          error
}

func (e *encoder) elements(out []byte, n *node, p unsafe.Pointer, count int) []byte {
	switch {
	case n.minWire == 0:
		return append(out, make([]byte, count)...)
	case n.flat:
		return append(out, n.bytes(p, count)...)
	case n.kind == kindString:
		return appendStrings(out, unsafe.Slice((*string)(p), count))
	}
	for i := 0; i < count && e.err == nil; i++ {
		out = e.value(out, n, n.at(p, i))
	}
	return out
}

func appendString(out []byte, s string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(s))), s...)
}

func appendStrings(out []byte, texts []string) []byte {
	for _, s := range texts {
		if at := len(out); uint(len(s)-4) <= shortText-4 && cap(out)-at > shortText {
			// For the length of a word, a call would cost more than the copy.
			n, room := uint(len(s)), (*[1 + shortText]byte)(out[at:cap(out)])
			room[0] = byte(n)
			binary.LittleEndian.PutUint32(room[1:], four(s, 0))
			binary.LittleEndian.PutUint32(room[1+n/8*4:], four(s, n/8*4))
			binary.LittleEndian.PutUint32(room[n-3:], four(s, n-4))
			out = out[:at+1+len(s)]
		} else {
			out = appendString(out, s)
		}
	}
	return out
}

// value encodes a value that is not flat.
func (e *encoder) value(out []byte, n *node, p unsafe.Pointer) []byte {
	switch n.kind {
	case kindString:
		return appendString(out, *(*string)(p))
	case kindTime:
		t := (*time.Time)(p)
		_, offset := t.Zone()
		out = binary.AppendVarint(out, t.Unix())
		out = binary.AppendUvarint(out, uint64(t.Nanosecond()))
		return binary.AppendVarint(out, int64(offset))
	case kindAddr:
		var space [32]byte
		b, _ := loadAddr(p).AppendBinary(space[:0]) // never fails
		return append(binary.AppendUvarint(out, uint64(len(b))), b...)
	case kindStruct:
		for i := range n.fields {
			f := &n.fields[i]
			switch q := unsafe.Add(p, f.offset); {
			case f.flat:
				out = append(out, f.bytes(q, 1)...)
			case f.kind == kindString:
				out = appendString(out, *(*string)(q))
			default:
				out = e.value(out, f.node, q)
			}
		}
		return out
	case kindArray:
		return e.elements(out, n.elem, p, n.length)
	default:
		return e.reference(out, n, p)
	}
}

func (e *encoder) reference(out []byte, n *node, p unsafe.Pointer) []byte {
	ref, ok := follow(n, p)
	switch {
	case !ok:
		return append(out, 0)
	case e.depth == maxDepth:
		e.err = errDepth
	case len(out)-e.start > maxBatch:
		e.err = errSize
	}
	if e.err != nil {
		return out
	}
	e.depth++
	if n.kind == kindMap {
		out = e.entries(out, n, ref.target)
	} else {
		out = e.elements(binary.AppendUvarint(out, uint64(ref.count)+1), n.elem, ref.target, ref.count)
	}
	e.depth--
	return out
}

func (e *encoder) entries(out []byte, n *node, m unsafe.Pointer) []byte {
	out = binary.AppendUvarint(out, uint64(n.asMap(m).Len())+1)
	n.entries(m, func(key, elem reflect.Value) {
		out = e.elements(out, n.key, address(key), 1)
		if n.elem.minWire > 0 {
			out = e.elements(out, n.elem, address(elem), 1)
		}
	})
	return out
}
