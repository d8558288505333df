package snapshot

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	segmentMagic = "GYRESEG1"
	segmentBytes = 16 << 20 // a segment ends with the extent that takes it past this
	maxChunk     = 4 << 30
)

// Changes is what one worker or process has changed since the last checkpoint. The zero
// value is empty. It keeps the chunks that it is given, which must not change until
// Write returns. It is not safe for concurrent use.
type Changes struct{ parts map[Key]*change }

type change struct {
	keep   int
	chunks [][]byte
}

// Replace makes chunk the whole of a part. An empty chunk removes the part.
func (c *Changes) Replace(key Key, chunk []byte) {
	p := c.part(key)
	*p = change{}
	if len(chunk) > 0 {
		p.chunks = [][]byte{chunk}
	}
}

// Append adds a chunk to a part.
func (c *Changes) Append(key Key, chunk []byte) {
	p := c.part(key)
	p.chunks = append(p.chunks, chunk)
}

func (c *Changes) part(key Key) *change {
	if c.parts == nil {
		c.parts = map[Key]*change{}
	}
	if c.parts[key] == nil {
		c.parts[key] = &change{keep: keepAll}
	}
	return c.parts[key]
}

// A Receipt says where some [Changes] were written, in about 15 bytes a part. It may be
// sent to another process as it is. An empty one stands for no changes.
type Receipt []byte

func (r Receipt) decode(want Attempt) ([]edit, error) {
	if len(r) == 0 {
		return nil, nil
	}
	d := decoder{rest: r}
	from, edits := d.attempt(), d.edits()
	if err := d.end(); err != nil {
		return nil, fmt.Errorf("a checkpoint receipt %w", err)
	} else if from != want {
		return nil, fmt.Errorf("attempt %d was given a checkpoint receipt from another, numbered %d", want.Number, from.Number)
	}
	return edits, nil
}

// Write compresses the changes and stores them durably. They are part of no checkpoint
// until the receipt is committed. Any number of writes may run at once, also during
// [Log.Commit] and [Log.Tidy].
func (c *Changes) Write(ctx context.Context, store Store, a Attempt) (Receipt, error) {
	if len(c.parts) == 0 {
		return nil, nil
	}
	var edits []edit
	var runs []run
	for i, key := range slices.SortedFunc(maps.Keys(c.parts), Key.compare) {
		p := c.parts[key]
		edits = append(edits, edit{key: key, keep: p.keep})
		for j, chunk := range p.chunks {
			if int64(len(chunk)) > maxChunk {
				return nil, fmt.Errorf("part %d of state %q of stage %s has a chunk of %d bytes, and the limit is 4 GiB",
					key.Part, key.State, key.Stage, len(chunk))
			}
			if j == 0 || runs[len(runs)-1].bytes >= segmentBytes {
				runs = append(runs, run{edit: i})
			}
			runs[len(runs)-1].add(chunk)
		}
	}
	if err := writeRuns(ctx, store, a, runs); err != nil {
		return nil, err
	}
	for _, r := range runs {
		edits[r.edit].add = append(edits[r.edit].add, r.extent)
	}
	var e encoder
	e.attempt(a)
	e.edits(edits)
	return Receipt(e), nil
}

// A run is consecutive chunks of a part, on their way to becoming one extent.
type run struct {
	edit   int // the index of the edit that it belongs to
	pieces [][]byte
	framed bool // the pieces are frames already
	bytes  int64
	extent extent // set by writeRuns
}

func (r *run) add(piece []byte) {
	r.pieces = append(r.pieces, piece)
	r.bytes += int64(len(piece))
}

// writeRuns writes several segments at once, so that compressing one overlaps with
// syncing or uploading another.
func writeRuns(ctx context.Context, store Store, a Attempt, runs []run) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(requests / 2)
	for len(runs) > 0 {
		n := 0
		for bytes := int64(0); n < len(runs) && bytes < segmentBytes; n++ {
			bytes += runs[n].bytes
		}
		some := runs[:n]
		group.Go(func() error { return writeSegment(groupCtx, store, a, some) })
		runs = runs[n:]
	}
	return a.explain(ctx, store, group.Wait())
}

func writeSegment(ctx context.Context, store Store, a Attempt, runs []run) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s := segment{attempt: a.Number, id: rand.Uint64(), size: int64(len(segmentMagic))}
	data := [][]byte{[]byte(segmentMagic)}
	var p packer
	for i := range runs {
		r, start := &runs[i], len(data)
		for _, piece := range r.pieces {
			if r.framed {
				data = append(data, piece)
			} else {
				head, body := p.frame(piece)
				data = append(data, head, body)
			}
		}
		r.extent.offset = s.size
		for _, piece := range data[start:] {
			r.extent.sum = crc32.Update(r.extent.sum, castagnoli, piece)
			s.size += int64(len(piece))
		}
		r.extent.length = s.size - r.extent.offset
	}
	for i := range runs {
		runs[i].extent.segment = s
	}
	// The name is random, so if it exists, this request was sent twice.
	if err := store.Create(ctx, s.name(), data...); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("writing the checkpoint: %w", err)
	}
	return nil
}
