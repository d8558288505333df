package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	sweepEvery = 256      // commits between searches for what fenced attempts have left
	settled    = 4        // commits that a segment must outlast before it is merged: many die young
	mergeAt    = 16       // segments of about one size that are merged
	slack      = 64 << 10 // dead bytes that are never worth a compaction
	roundBytes = 4 * segmentBytes
)

// Tidy deletes what the last checkpoint does not need. It also copies live chunks out
// of segments that are small or mostly dead, so the store stays within about twice the
// checkpoint's size, and nobody need ever write unchanged state again.
//
// Call it after each commit, once whoever waits for the commit has been told. An error
// does no harm to the checkpoint.
func (l *Log) Tidy(ctx context.Context) error {
	if l.err != nil {
		return l.err
	} else if len(l.kept) > 0 {
		return errors.New("snapshot: Tidy was called between Drop and Commit")
	}
	if l.chain.number >= l.swept+sweepEvery {
		objects, err := list(ctx, l.store)
		if err != nil {
			return err
		}
		l.sweep(objects)
	}
	for {
		if err := l.collect(ctx); err != nil {
			return err
		}
		victims := l.victims()
		if len(victims) == 0 {
			return nil
		}
		if err := l.compact(ctx, victims); err != nil {
			return err
		}
	}
}

// sweep finds what earlier attempts have left. Whatever a later attempt needs is either
// needed by this one too or has a higher number, so this is safe even when fenced.
func (l *Log) sweep(objects listing) {
	needed := map[string]bool{}
	for _, link := range l.chain.links {
		needed[manifestName(link.seq)] = true
	}
	for s := range l.usage {
		needed[s.name()] = true
	}
	for name := range objects {
		var old bool
		switch o := parseName(name); o.kind {
		case "manifest":
			old = o.number <= l.chain.seq()
		case "segment", "finished":
			old = o.number < l.Attempt().Number
		case "attempt":
			old = o.partial && o.number <= l.Attempt().Number
		}
		if old && !needed[name] {
			l.garbage = append(l.garbage, name)
		}
	}
	l.swept = l.chain.number
}

func (l *Log) collect(ctx context.Context) error {
	slices.Sort(l.garbage)
	l.garbage = slices.Compact(l.garbage)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requests)
	for _, name := range l.garbage {
		group.Go(func() error { return l.store.Delete(ctx, name) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("deleting an old checkpoint: %w", err)
	}
	l.garbage = nil
	return nil
}

// victims chooses segments to compact. Copying a mostly dead one costs less than was
// paid to write its dead bytes, and each merge moves a byte to a larger size class, so
// all copying is within a small factor of what the workers write.
func (l *Log) victims() map[segment]bool {
	var live, dead int64
	var sparse []segment
	var classes [8][]segment // by powers of 8, up to 2 MiB
	for s, u := range l.usage {
		unused := s.size - int64(len(segmentMagic)) - u.live
		live, dead = live+u.live, dead+unused
		if unused > u.live {
			sparse = append(sparse, s)
		}
		if class := (bits.Len64(uint64(u.live)) + 2) / 3; class < len(classes) && l.chain.number >= u.born+settled {
			classes[class] = append(classes[class], s)
		}
	}
	var chosen []segment
	if dead > live+slack {
		chosen = sparse
		slices.SortFunc(chosen, func(a, b segment) int {
			return cmp.Compare(float64(l.usage[a].live)/float64(a.size), float64(l.usage[b].live)/float64(b.size))
		})
	} else if i := slices.IndexFunc(classes[:], func(class []segment) bool { return len(class) >= mergeAt }); i >= 0 {
		// The smaller ones come too. They cost little, and would keep apart extents that can be joined.
		chosen = slices.Concat(classes[:i+1]...)
	}
	victims, bytes := map[segment]bool{}, int64(0)
	for _, s := range chosen {
		if bytes < roundBytes {
			victims[s], bytes = true, bytes+l.usage[s].live
		}
	}
	return victims
}

// compact copies the victims' extents to new segments, joining those that follow one
// another in a part, and commits the same checkpoint with the new addresses.
func (l *Log) compact(ctx context.Context, victims map[segment]bool) error {
	moves := func(x extent) bool { return victims[x.segment] }
	var edits []edit
	var moving []extent
	for _, key := range slices.SortedFunc(maps.Keys(l.chain.parts), Key.compare) {
		extents := l.chain.parts[key]
		if keep := slices.IndexFunc(extents, moves); keep >= 0 {
			edits = append(edits, edit{key: key, keep: keep})
			for _, x := range extents[keep:] {
				if moves(x) {
					moving = append(moving, x)
				}
			}
		}
	}
	contents, err := fetch(ctx, l.store, moving)
	if err != nil {
		return l.Attempt().explain(ctx, l.store, err)
	}

	var runs []run
	var slots []int // where each run's extent goes in its edit
	for i := range edits {
		ed, joining := &edits[i], false
		for _, x := range l.chain.parts[ed.key][ed.keep:] {
			if !moves(x) {
				ed.add, joining = append(ed.add, x), false
				continue
			}
			if !joining || runs[len(runs)-1].bytes >= segmentBytes {
				runs, slots = append(runs, run{edit: i, framed: true}), append(slots, len(ed.add))
				ed.add, joining = append(ed.add, extent{}), true
			}
			runs[len(runs)-1].add(contents[0])
			contents = contents[1:]
		}
	}
	if err := writeRuns(ctx, l.store, l.Attempt(), runs); err != nil {
		return err
	}
	for i, r := range runs {
		edits[r.edit].add[slots[i]] = r.extent
	}
	for _, ed := range edits {
		l.apply(ed)
	}
	return l.publish(ctx)
}
