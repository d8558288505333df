package snapshot

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Format is the version of the format that this package reads and writes.
const Format = 1

const (
	manifestMagic = "GYREMANI"
	manifestHead  = len(manifestMagic) + 4
	maxManifest   = 1 << 30
)

// A Description says what a checkpoint is of. This package only stores it.
type Description struct {
	Epoch uint64
	Time  time.Time
	Extra []byte // anything else that changes with every checkpoint; keep it small

	// These are written again only when they change.
	Version            string
	Graph              []string
	Parameters         map[string]string
	Processes, Workers int // Workers is for each process
}

// setting encodes the fields that seldom change.
func (d *Description) setting() string {
	var e encoder
	e.string(d.Version)
	e.count(d.Processes)
	e.count(d.Workers)
	e.count(len(d.Graph))
	for _, line := range d.Graph {
		e.string(line)
	}
	e.count(len(d.Parameters))
	for _, name := range slices.Sorted(maps.Keys(d.Parameters)) {
		e.string(name)
		e.string(d.Parameters[name])
	}
	return string(e)
}

func (d *Description) decodeSetting(setting string) error {
	in := decoder{rest: []byte(setting)}
	d.Version, d.Processes, d.Workers = in.string(), in.small(), in.small()
	for range in.count() {
		d.Graph = append(d.Graph, in.string())
	}
	if n := in.count(); n > 0 {
		d.Parameters = map[string]string{}
		for range n {
			name := in.string()
			d.Parameters[name] = in.string()
		}
	}
	return in.end()
}

// A stamp is what a manifest says of its checkpoint, apart from the setting.
type stamp struct {
	number uint64 // counts commits; 0 until the first
	epoch  uint64
	millis int64
	extra  string
}

// A manifest is a checkpoint, given as edits to the one that its parent describes.
type manifest struct {
	seq       uint64
	attempt   Attempt
	parent    uint64 // 0 for none
	parentSum uint32
	stamp
	setting string // empty if it is the parent's
	edits   []edit
}

// encode returns the manifest's object and the checksum that ends it.
func (m *manifest) encode() ([]byte, uint32) {
	var body encoder
	body.uint(m.seq)
	body.attempt(m.attempt)
	body.uint(m.parent)
	body.sum(m.parentSum)
	body.uint(m.number)
	body.uint(m.epoch)
	body.int(m.millis)
	body.string(m.extra)
	body.string(m.setting)
	body.edits(m.edits)

	head, packed := new(packer).frame(body)
	out := encoder(slices.Concat(binary.LittleEndian.AppendUint32([]byte(manifestMagic), Format), head, packed))
	sum := checksum(out)
	out.sum(sum)
	return out, sum
}

func decodeManifest(seq uint64, data []byte) (*manifest, uint32, error) {
	name, end := manifestName(seq), len(data)-4
	if end < manifestHead {
		return nil, 0, damaged(name, "is cut short")
	}
	sum := binary.LittleEndian.Uint32(data[end:])
	if !bytes.HasPrefix(data, []byte(manifestMagic)) || checksum(data[:end]) != sum {
		return nil, 0, damaged(name, "fails its checksum")
	}
	if version := binary.LittleEndian.Uint32(data[len(manifestMagic):]); version != Format {
		return nil, 0, fmt.Errorf("%w: %s has version %d, and this release reads version %d", ErrFormat, name, version, Format)
	}
	outer := decoder{rest: data[manifestHead:end]}
	d := decoder{rest: outer.frame()}
	m := &manifest{
		seq: d.uint(), attempt: d.attempt(), parent: d.uint(), parentSum: d.sum(),
		stamp:   stamp{number: d.uint(), epoch: d.uint(), millis: d.int(), extra: d.string()},
		setting: d.string(), edits: d.edits(),
	}
	if outer.end() != nil || d.end() != nil || m.parent >= m.seq {
		return nil, 0, damaged(name, errMalformed.Error())
	}
	if m.seq != seq {
		return nil, 0, damaged(name, "is a copy of "+manifestName(m.seq))
	}
	return m, sum, nil
}
