package exchange

import "github.com/gyre/gyre/internal/shape"

// A Codec encodes, copies and measures batches of T. It needs no registration
// and is safe for concurrent use.
//
// Every field travels, exported or not, and nil stays distinct from empty. A
// [time.Time] keeps its instant and zone offset but not its zone's name or its
// monotonic reading. Two references to one value arrive as two values.
//
// Numbers travel as they lie in memory: little-endian on amd64 and arm64. A
// big-endian or 32-bit machine cannot join their cluster or load their
// checkpoints. Padding and the order of map
// entries vary, so equal records may encode to different bytes.
type Codec[T any] struct{ plan *shape.Record }

// CodecFor returns the Codec for any T. If T cannot be encoded, only Append and
// Decode fail.
func CodecFor[T any]() *Codec[T] { return &Codec[T]{shape.RecordOf[T]()} }

// Append appends a batch, with its count, to dst. It returns dst and an error
// if a record is cyclic or nests slices, maps and pointers more than 10,000
// deep, or if following them passes 2 GiB of output.
//
// It also fails, even with no records, and names the field, if T has one that cannot be
// encoded: an interface, channel, function, unsafe pointer, map keyed by pointers,
// [time.Location], [unique.Handle] or type of package sync.
func (c *Codec[T]) Append(dst []byte, records []T) ([]byte, error) {
	return c.plan.Append(dst, shape.Erase(records))
}

// Decode appends the batch at the start of src to dst, and returns the bytes
// that follow it. The records share no memory with src. Whatever src holds,
// time and memory are proportional to its length. On an error Decode returns
// dst and src.
func (c *Codec[T]) Decode(dst []T, src []byte) (records []T, rest []byte, err error) {
	decoded, rest, err := c.plan.Decode(shape.Erase(dst), src)
	return shape.Typed[T](decoded), rest, err
}

// Flat reports whether T holds no pointer, so that a batch travels as one copy
// of its memory.
func (c *Codec[T]) Flat() bool { return c.plan.Flat }

// Bytes estimates the memory that records hold, with their strings, slices,
// maps and pointers but not what lies behind an interface. It takes constant
// time if T is flat.
func (c *Codec[T]) Bytes(records []T) int { return c.plan.Bytes(shape.Erase(records)) }

// Clone appends a deep copy of src to dst, cycles included. The copy shares
// only strings, map keys, interfaces, channels, functions, and pointers to
// resources: values such as a client or a file that hold a lock, channel,
// function or unsafe pointer.
func (c *Codec[T]) Clone(dst, src []T) []T {
	n := len(dst)
	dst = append(dst, src...)
	c.plan.Unshare(shape.Erase(dst[n:]))
	return dst
}
