package shape

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"reflect"
	"time"
	"unsafe"
)

// Short strings share blocks of textBlock bytes. One block for a whole batch
// would be faster, but a single string kept as a key would then hold all of it.
const (
	textBlock  = 512
	textShared = textBlock / 4
)

var (
	errBool    = errors.New("a bool is neither 0 nor 1")
	errNumber  = errors.New("a number overflows")
	errPointer = errors.New("a pointer has other than one target")
	errTime    = errors.New("a time is out of range")
)

// Decode appends the batch at the start of src to dst and returns the bytes
// after it. On an error it returns dst and src.
func (r *Record) Decode(dst Slice, src []byte) (Slice, []byte, error) {
	if r.Err != nil {
		return dst, src, r.Err
	}
	d := decoder{src: src, unclaimed: len(src)}
	count := d.claim(d.uvarint(), max(r.root.minWire, 1))
	out := dst
	if out.Room() < count {
		out = r.Make(max(dst.Len+count, 2*dst.Len))
		r.Extend(&out, dst)
	}
	out.Len += count
	added := r.Sub(out, dst.Len, out.Len)
	r.Release(added)
	d.elements(r.root, added.data, count)
	if d.err != nil {
		r.Release(added)
		return dst, src, fmt.Errorf("decode %v: %w", r.root.typ, d.err)
	}
	return out, src[d.read:], nil
}

// A decoder fills zeroed memory. After its first error it reads only zeros.
type decoder struct {
	src  []byte
	read int
	// unclaimed counts the bytes that no count has yet spoken for. Checking
	// against the bytes left would let every level of nesting claim the same ones.
	unclaimed int
	depth     int
	text      []byte // the current block of strings
	textUsed  int
	zone      *time.Location // the last one made, and its offset
	offset    int
	err       error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.read, d.unclaimed = len(d.src), 0
}

// claim returns count if the input can hold that many values of the given size.
func (d *decoder) claim(count uint64, size int) int {
	if count > uint64(min(d.unclaimed, len(d.src)-d.read)/size) {
		d.fail(io.ErrUnexpectedEOF)
		return 0
	}
	d.unclaimed -= int(count) * size
	return int(count)
}

func (d *decoder) take(count uint64) []byte {
	if count > uint64(len(d.src)-d.read) {
		d.fail(io.ErrUnexpectedEOF)
		return nil
	}
	d.read += int(count)
	return d.src[d.read-int(count) : d.read]
}

func (d *decoder) uvarint() uint64 {
	x, size := binary.Uvarint(d.src[d.read:])
	switch {
	case size > 0:
		d.read += size
	case size == 0:
		d.fail(io.ErrUnexpectedEOF)
	default:
		d.fail(errNumber)
	}
	return x
}

func (d *decoder) varint() int64 {
	x := d.uvarint()
	return int64(x>>1) ^ -int64(x&1)
}

func (d *decoder) elements(n *node, p unsafe.Pointer, count int) {
	switch {
	case n.minWire == 0:
		d.take(uint64(count))
	case n.flat:
		d.flat(n, p, count)
	case n.kind == kindString:
		for texts := unsafe.Slice((*string)(p), count); len(texts) > 0; {
			if texts = texts[d.shortStrings(texts):]; len(texts) > 0 {
				texts[0], texts = d.string(), texts[1:]
			}
		}
	default:
		for i := 0; i < count && d.err == nil; i++ {
			d.value(n, n.at(p, i))
		}
	}
}

func (d *decoder) flat(n *node, p unsafe.Pointer, count int) {
	memory := n.bytes(p, count)
	copy(memory, d.take(uint64(len(memory))))
	if n.bools {
		var bits byte
		eachBool(n, p, count, func(b *byte) { bits |= *b })
		if bits > 1 {
			d.fail(errBool)
		}
	}
}

// value decodes a value that is not flat.
func (d *decoder) value(n *node, p unsafe.Pointer) {
	switch n.kind {
	case kindString:
		*(*string)(p) = d.string()
	case kindTime:
		*(*time.Time)(p) = d.time()
	case kindAddr:
		if err := (*netip.Addr)(p).UnmarshalBinary(d.take(d.uvarint())); err != nil {
			d.fail(err)
		}
	case kindStruct:
		for i := range n.fields {
			if f := &n.fields[i]; f.flat {
				d.flat(f.node, unsafe.Add(p, f.offset), 1)
			} else {
				d.value(f.node, unsafe.Add(p, f.offset))
			}
		}
	case kindArray:
		d.elements(n.elem, p, n.length)
	default:
		d.reference(n, p)
	}
}

// shortStrings decodes strings for as long as they fit the current block, and counts them.
// It copies a fixed number of bytes for each, of which the next overwrites the excess.
func (d *decoder) shortStrings(texts []string) (count int) {
	const most = 16
	src, text, read, used := d.src, d.text, d.read, d.textUsed
	for ; count < len(texts) && read+most < len(src) && used+most <= len(text); count++ {
		from, to := (*[1 + most]byte)(src[read:]), (*[most]byte)(text[used:])
		n := int(from[0])
		if n > most {
			break
		}
		*to = [most]byte(from[1:])
		texts[count], read, used = unsafe.String(&to[0], n), read+1+n, used+n
	}
	d.read, d.textUsed = read, used
	return count
}

func (d *decoder) string() string {
	b := d.src[d.read:]
	if len(b) > 0 && b[0] < 0x80 && int(b[0]) < len(b) { // the usual case, with no call
		b = b[1:][:b[0]]
		d.read += 1 + len(b)
	} else {
		b = d.take(d.uvarint())
	}
	if len(b) == 0 || len(b) > textShared {
		return string(b)
	}
	if len(b) > len(d.text)-d.textUsed {
		d.text, d.textUsed = make([]byte, min(textBlock, len(b)+len(d.src)-d.read)), 0
	}
	space := d.text[d.textUsed:]
	d.textUsed += copy(space, b)
	return unsafe.String(&space[0], len(b))
}

func (d *decoder) time() time.Time {
	seconds, nanos, offset := d.varint(), d.uvarint(), int(d.varint())
	if nanos >= uint64(time.Second) {
		d.fail(errTime)
	}
	t := time.Unix(seconds, int64(nanos))
	if offset == 0 {
		return t.UTC()
	}
	if offset != d.offset {
		d.zone, d.offset = time.FixedZone("", offset), offset
	}
	return t.In(d.zone)
}

func (d *decoder) reference(n *node, p unsafe.Pointer) {
	tag := d.uvarint()
	switch {
	case tag == 0:
		return
	case d.depth == maxDepth:
		d.fail(errDepth)
		return
	case n.kind == kindPointer && tag != 2:
		d.fail(errPointer)
		return
	}
	d.depth++
	if n.kind == kindMap {
		d.entries(n, p, d.claim(tag-1, max(n.key.minWire, 1)+n.elem.minWire))
	} else {
		count := d.claim(tag-1, max(n.elem.minWire, 1))
		if d.err == nil {
			target := n.elem.alloc(count)
			d.elements(n.elem, target, count)
			if n.kind == kindSlice {
				*(*sliceHeader)(p) = sliceHeader{target, count, count}
			} else {
				*(*unsafe.Pointer)(p) = target
			}
		}
	}
	d.depth--
}

func (d *decoder) entries(n *node, p unsafe.Pointer, count int) {
	m := reflect.MakeMapWithSize(n.typ, count)
	*(*unsafe.Pointer)(p) = m.UnsafePointer()
	if count == 0 {
		return
	}
	key, elem := reflect.New(n.key.typ).Elem(), reflect.New(n.elem.typ).Elem()
	for i := 0; i < count && d.err == nil; i++ {
		key.SetZero()
		elem.SetZero()
		d.elements(n.key, address(key), 1)
		if n.elem.minWire > 0 {
			d.elements(n.elem, address(elem), 1)
		}
		m.SetMapIndex(key, elem)
	}
}
