package snapshot

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// A link is one manifest of a chain.
type link struct {
	seq     uint64
	sum     uint32
	setting string
	kept    map[Key]int // for each part that it edits, how many of the parent's extents remain
	weight  int         // its edits plus their extents
}

// A chain is the newest manifest with its ancestors, and what they add up to.
type chain struct {
	links   []link // oldest first; each weighs more than twice the next
	attempt Attempt
	stamp
	setting string
	parts   parts
}

func (c *chain) seq() uint64 {
	if len(c.links) == 0 {
		return 0
	}
	return c.links[len(c.links)-1].seq
}

// loadChain reads the chain that ends in the newest manifest listed. It never tries an
// older one: sinks may have committed the output of the newest.
func loadChain(ctx context.Context, store Store, objects listing) (*chain, error) {
	var manifests []*manifest
	c := &chain{parts: parts{}}
	for seq := objects.highest("manifest"); seq != 0; {
		name := manifestName(seq)
		size, ok := objects[name]
		if !ok {
			return nil, damaged(name, "is missing")
		} else if size > maxManifest {
			return nil, damaged(name, "is too long")
		}
		data := make([]byte, size)
		if err := readNeeded(ctx, store, name, data, 0); err != nil {
			return nil, err
		}
		m, sum, err := decodeManifest(seq, data)
		if err != nil {
			return nil, err
		}
		if n := len(manifests); n > 0 && manifests[n-1].parentSum != sum {
			return nil, damaged(name, "belongs to another checkpoint")
		}
		manifests, c.links = append(manifests, m), append(c.links, link{seq: seq, sum: sum, kept: map[Key]int{}})
		seq = m.parent
	}
	slices.Reverse(manifests)
	slices.Reverse(c.links)
	for i, m := range manifests {
		c.attempt, c.stamp = m.attempt, m.stamp
		if m.setting != "" {
			c.setting = m.setting
		}
		l := &c.links[i]
		l.setting = c.setting
		for _, ed := range m.edits {
			if ed.keep > len(c.parts[ed.key]) {
				return nil, damaged(manifestName(m.seq), errMalformed.Error())
			}
			c.parts.apply(ed)
			l.kept[ed.key] = ed.keep
			l.weight += 1 + len(ed.add)
		}
	}
	return c, nil
}

// withNewest calls use with the newest chain. A running attempt may delete what a reader
// is about to read, so damage is believed only when the same is found again, or when
// the store has not moved on.
func withNewest(ctx context.Context, store Store, use func(*chain, listing) error) error {
	suspected, failed := map[string]bool{}, uint64(0)
	for range 10 {
		objects, err := list(ctx, store)
		if err != nil {
			return err
		}
		c, err := loadChain(ctx, store, objects)
		if err == nil {
			err = use(c, objects)
		}
		if !errors.Is(err, ErrDamaged) || suspected[err.Error()] || objects.highest("manifest") == failed {
			return err
		}
		suspected[err.Error()], failed = true, objects.highest("manifest")
	}
	return errors.New("a running job replaces the checkpoint faster than it can be read")
}

// extend adds a link for edits that have been applied to c.parts, and returns its
// object and the links that it makes unnecessary. It absorbs ancestors that are not
// much heavier, so a chain's length, and the number of times that an edit is written,
// are logarithmic in the number of extents.
func (c *chain) extend(kept map[Key]int) (data []byte, absorbed []link) {
	weigh := func() (weight int) {
		for key, keep := range kept {
			weight += 1 + len(c.parts[key]) - keep
		}
		return weight
	}
	m := manifest{seq: c.seq() + 1, attempt: c.attempt, stamp: c.stamp, setting: c.setting}
	n := len(c.links)
	for ; n > 0 && c.links[n-1].weight <= 2*weigh(); n-- {
		for key, keep := range c.links[n-1].kept {
			lower(kept, key, keep)
		}
	}
	if n > 0 {
		parent := c.links[n-1]
		m.parent, m.parentSum = parent.seq, parent.sum
		if parent.setting == c.setting {
			m.setting = ""
		}
	} else {
		maps.DeleteFunc(kept, func(key Key, _ int) bool { return c.parts[key] == nil })
	}
	for _, key := range slices.SortedFunc(maps.Keys(kept), Key.compare) {
		m.edits = append(m.edits, edit{key, kept[key], c.parts[key][kept[key]:]})
	}
	data, sum := m.encode()
	absorbed = slices.Clone(c.links[n:])
	c.links = append(c.links[:n], link{seq: m.seq, sum: sum, setting: c.setting, kept: kept, weight: weigh()})
	return data, absorbed
}

func lower(kept map[Key]int, key Key, keep int) {
	if old, ok := kept[key]; !ok || keep < old {
		kept[key] = keep
	}
}

// checkpoint returns what the chain describes, or nil if nothing has been committed.
func (c *chain) checkpoint(store Store) (*Checkpoint, error) {
	if c.number == 0 {
		return nil, nil
	}
	d := Description{Epoch: c.epoch, Time: time.UnixMilli(c.millis).UTC()}
	if c.extra != "" {
		d.Extra = []byte(c.extra)
	}
	if err := d.decodeSetting(c.setting); err != nil {
		return nil, damaged(manifestName(c.seq()), err.Error())
	}
	return &Checkpoint{Description: d, Number: c.number, Attempt: c.attempt, store: store, parts: maps.Clone(c.parts)}, nil
}
