package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// A Log commits the checkpoints of one attempt. It is not safe for concurrent use, and
// needs no closing.
type Log struct {
	store   Store
	chain   *chain
	kept    map[Key]int // the edits since the last manifest
	usage   map[segment]*usage
	garbage []string // objects that the last manifest does not need
	swept   uint64   // the checkpoint's number at the last sweep
	err     error    // once set, the chain may be ahead of the store
}

type usage struct {
	live int64  // bytes in extents
	born uint64 // the number of the checkpoint before it was written
}

// Open begins an attempt, which fences all earlier ones, and returns the checkpoint to
// resume from, or nil if there is none. To refuse an unsuitable checkpoint without
// disturbing a run that is using it, look at [Latest] first.
func Open(ctx context.Context, store Store) (*Log, *Checkpoint, error) {
	// Read before writing, to leave a damaged store or a later format as it is.
	var last uint64
	err := withNewest(ctx, store, func(c *chain, objects listing) error {
		last = max(c.attempt.Number, objects.highest("attempt"))
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	attempt, err := claim(ctx, store, last)
	if err != nil {
		return nil, nil, err
	}
	// Each earlier attempt can still write one manifest. Repeating the newest
	// checkpoint under the next sequence number takes the only name that it could use.
	var l *Log
	var objects listing
	var taken uint64
	for err = fs.ErrExist; errors.Is(err, fs.ErrExist); {
		err = withNewest(ctx, store, func(c *chain, found listing) error {
			if c.attempt.Number > attempt.Number {
				return attempt.fenced()
			}
			attempt.Job = cmp.Or(c.attempt.Job, attempt.ID)
			c.attempt = attempt
			l, objects = newLog(store, c), found
			return l.publish(ctx)
		})
		if errors.Is(err, fs.ErrExist) && l.chain.seq() == taken {
			return nil, nil, fmt.Errorf("%s is in the way, but the checkpoint store does not list it", manifestName(taken))
		} else if l != nil {
			taken = l.chain.seq()
		}
	}
	if err != nil {
		return nil, nil, err
	}
	l.sweep(objects)
	if err := l.collect(ctx); err != nil {
		return nil, nil, err
	}
	if err := attempt.dropClaims(ctx, store, objects); err != nil {
		return nil, nil, err
	}
	c, err := l.chain.checkpoint(store)
	return l, c, err
}

func newLog(store Store, c *chain) *Log {
	l := &Log{store: store, chain: c, kept: map[Key]int{}, usage: map[segment]*usage{}}
	for _, extents := range c.parts {
		l.account(extents, +1)
	}
	for _, u := range l.usage {
		u.born = 0 // or a series of short attempts would never merge anything
	}
	return l
}

// Attempt returns what the other processes need to join and write, and sinks to fence by.
func (l *Log) Attempt() Attempt { return l.chain.attempt }

// StartOver discards the checkpoint and makes this attempt the first of another job, durably:
// destinations are about to discard the old job's output, so it must never be resumed.
func (l *Log) StartOver(ctx context.Context) error {
	l.Drop(func(Key) bool { return true })
	l.chain.attempt.Job, l.chain.stamp, l.swept = l.chain.attempt.ID, stamp{}, 0
	return l.publish(ctx)
}

// Drop leaves the parts that match out of the next commit, unless its receipts write
// them anew. Use it for stages that are gone, and before a commit of full state.
func (l *Log) Drop(match func(Key) bool) {
	for key := range l.chain.parts {
		if match(key) {
			l.apply(edit{key: key})
		}
	}
}

// Commit makes a checkpoint from the one before and the receipts, atomically. When it
// returns nil, the checkpoint is durable and the next attempt will resume from it or a
// later one. After an error it is unknown whether that is so, and the log is unusable.
//
// Several receipts may append to a part, and do so in order. One may also replace it,
// which happens first.
func (l *Log) Commit(ctx context.Context, d Description, receipts ...Receipt) error {
	if l.err == nil {
		l.err = l.redeem(receipts)
	}
	if l.err != nil {
		return l.err
	}
	c := l.chain
	c.stamp = stamp{number: c.number + 1, epoch: d.Epoch, millis: d.Time.UnixMilli(), extra: string(d.Extra)}
	c.setting = d.setting()
	return l.publish(ctx)
}

func (l *Log) redeem(receipts []Receipt) error {
	var appends []edit
	replaced := map[Key]bool{}
	for _, r := range receipts {
		edits, err := r.decode(l.Attempt())
		if err != nil {
			return err
		}
		for _, ed := range edits {
			switch {
			case ed.keep == keepAll:
				appends = append(appends, ed)
			case replaced[ed.key]:
				return fmt.Errorf("two workers replaced part %d of state %q of stage %s", ed.key.Part, ed.key.State, ed.key.Stage)
			default:
				replaced[ed.key] = true
				l.apply(ed)
			}
		}
	}
	for _, ed := range appends {
		l.apply(ed)
	}
	return nil
}

func (l *Log) apply(ed edit) {
	old := l.chain.parts[ed.key]
	if len(old) == 0 && len(ed.add) == 0 {
		return
	}
	ed.keep = min(ed.keep, len(old))
	l.account(old[ed.keep:], -1)
	l.account(ed.add, +1)
	l.chain.parts.apply(ed)
	lower(l.kept, ed.key, ed.keep)
}

func (l *Log) account(extents []extent, sign int64) {
	for _, x := range extents {
		u := l.usage[x.segment]
		if u == nil {
			u = &usage{born: l.chain.number}
			l.usage[x.segment] = u
		}
		u.live += sign * x.length
	}
}

// publish writes the next manifest. It counts only if no later attempt had been claimed
// by the time that it was written: any that is claimed afterwards is sure to list it.
func (l *Log) publish(ctx context.Context) error {
	data, absorbed := l.chain.extend(l.kept)
	l.kept = map[Key]int{}
	if len(data) > maxManifest {
		l.err = fmt.Errorf("the checkpoint's manifest would take %d bytes, and the limit is %d", len(data), maxManifest)
	} else if err := create(ctx, l.store, manifestName(l.chain.seq()), data); err != nil {
		l.err = l.Attempt().explain(ctx, l.store, fmt.Errorf("committing the checkpoint: %w", err))
	} else {
		l.err = l.Attempt().Check(ctx, l.store)
	}
	if l.err != nil {
		return l.err
	}
	for _, old := range absorbed {
		l.garbage = append(l.garbage, manifestName(old.seq))
	}
	for s, u := range l.usage {
		if u.live == 0 {
			l.garbage = append(l.garbage, s.name())
			delete(l.usage, s)
		}
	}
	return nil
}
