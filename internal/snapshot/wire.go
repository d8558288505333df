package snapshot

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"github.com/klauspost/compress/s2"
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errMalformed = errors.New("is malformed")
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

type encoder []byte

func (e *encoder) uint(v uint64)   { *e = binary.AppendUvarint(*e, v) }
func (e *encoder) int(v int64)     { *e = binary.AppendVarint(*e, v) }
func (e *encoder) count(n int)     { e.uint(uint64(n)) }
func (e *encoder) sum(v uint32)    { *e = binary.LittleEndian.AppendUint32(*e, v) }
func (e *encoder) string(s string) { e.count(len(s)); *e = append(*e, s...) }

// A decoder returns zeros once it has met something malformed; end reports that.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) fail() { d.rest, d.bad = nil, true }

func (d *decoder) end() error {
	if d.bad || len(d.rest) > 0 {
		return errMalformed
	}
	return nil
}

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) int() int64 {
	v := d.uint()
	return int64(v>>1) ^ -int64(v&1)
}

// upTo reads a number that may not exceed limit.
func (d *decoder) upTo(limit int64) int64 {
	v := d.uint()
	if v > uint64(limit) {
		d.fail()
		return 0
	}
	return int64(v)
}

func (d *decoder) small() int { return int(d.upTo(math.MaxInt32)) }

// count reads the length of a list, whose items take at least a byte each.
func (d *decoder) count() int { return int(d.upTo(int64(len(d.rest)))) }

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) string() string { return string(d.take(d.uint())) }

func (d *decoder) sum() uint32 {
	if b := d.take(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

const (
	minPacked = 128      // shorter chunks are stored as they are
	maxPacked = 1 << 30  // and so are longer ones, which bounds what decoding allocates
	sample    = 16 << 10 // how much of a long chunk is tried first
)

// A packer turns chunks into frames. The zero value is ready.
type packer struct{ scratch []byte }

// frame returns the two pieces of a chunk's frame. The body is the chunk itself
// unless compression saves a quarter of it.
func (p *packer) frame(chunk []byte) (head, body []byte) {
	n := len(chunk)
	if n >= minPacked && n <= maxPacked && (n < 4*sample || p.pack(chunk[n/2:][:sample]) != nil) {
		if packed := p.pack(chunk); packed != nil {
			return binary.AppendUvarint(nil, uint64(len(packed))<<1|1), append([]byte(nil), packed...)
		}
	}
	return binary.AppendUvarint(nil, uint64(n)<<1), chunk
}

// pack compresses b into the scratch space, or returns nil if that does not pay.
func (p *packer) pack(b []byte) []byte {
	p.scratch = s2.Encode(p.scratch[:cap(p.scratch)], b)
	if len(p.scratch) > len(b)-len(b)/4 {
		return nil
	}
	return p.scratch
}

// frame reads one frame and returns its chunk, which may be part of the input.
func (d *decoder) frame() []byte {
	head := d.uint()
	body := d.take(head >> 1)
	if head&1 == 0 {
		return body
	}
	if n, err := s2.DecodedLen(body); err == nil && n <= maxPacked {
		if chunk, err := s2.Decode(nil, body); err == nil {
			return chunk
		}
	}
	d.fail()
	return nil
}
