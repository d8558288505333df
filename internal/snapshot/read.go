package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	batchBytes = 4 << 20  // how much is fetched and decoded as a unit
	maxGap     = 32 << 10 // unwanted bytes that are read rather than make another request
)

// A Checkpoint is a committed checkpoint. It is safe for concurrent use, and can be
// read until a later one has been committed and tidied.
type Checkpoint struct {
	Description
	Number  uint64  // counts the commits to the store, from 1
	Attempt Attempt // the newest attempt when this was read

	store Store
	parts parts
}

// Latest returns a store's newest checkpoint, or nil if it has none. It writes nothing.
func Latest(ctx context.Context, store Store) (latest *Checkpoint, err error) {
	err = withNewest(ctx, store, func(c *chain, _ listing) (err error) {
		latest, err = c.checkpoint(store)
		return err
	})
	return latest, err
}

// Verify is [Latest], but also reads and decodes every chunk.
func Verify(ctx context.Context, store Store) (latest *Checkpoint, err error) {
	err = withNewest(ctx, store, func(c *chain, _ listing) (err error) {
		if latest, err = c.checkpoint(store); latest == nil {
			return err
		}
		return latest.read(ctx, latest.Keys(), func(Key, []byte) error { return nil })
	})
	if err != nil {
		return nil, err
	}
	return latest, nil
}

// Keys returns the keys of all parts, ordered by stage, state and part.
func (c *Checkpoint) Keys() []Key { return slices.SortedFunc(maps.Keys(c.parts), Key.compare) }

// Size returns the bytes that a part takes in the store.
func (c *Checkpoint) Size(key Key) int64 { return stored(c.parts[key]) }

// Read calls load with every chunk of the parts that want accepts, in the order of
// [Checkpoint.Keys] and oldest first, on the caller's goroutine. Load may keep and change
// a chunk. Read fetches ahead, so one call for all of a worker's parts is the fastest.
func (c *Checkpoint) Read(ctx context.Context, want func(Key) bool, load func(key Key, chunk []byte) error) error {
	var keys []Key
	for key := range c.parts {
		if want(key) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, Key.compare)
	return c.Attempt.explain(ctx, c.store, c.read(ctx, keys, load))
}

// A batch is some extents in the order in which they are loaded.
type batch struct {
	keys    []Key
	extents []extent
	chunks  [][][]byte // for each extent
	done    chan error
}

func (c *Checkpoint) read(ctx context.Context, keys []Key, load func(Key, []byte) error) error {
	var batches []*batch
	bytes := int64(batchBytes)
	for _, key := range keys {
		for _, x := range c.parts[key] {
			if bytes >= batchBytes {
				batches, bytes = append(batches, &batch{done: make(chan error, 1)}), 0
			}
			b := batches[len(batches)-1]
			b.keys, b.extents, bytes = append(b.keys, key), append(b.extents, x), bytes+x.length
		}
	}

	var fetchers sync.WaitGroup
	defer fetchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	started := 0
	for i, b := range batches {
		for ; started < min(i+requests, len(batches)); started++ {
			next := batches[started]
			fetchers.Go(func() { next.done <- next.decode(ctx, c.store) })
		}
		if err := <-b.done; err != nil {
			return err
		}
		for j, chunks := range b.chunks {
			for _, chunk := range chunks {
				if err := load(b.keys[j], chunk); err != nil {
					return err
				}
			}
		}
		batches[i] = nil
	}
	return nil
}

func (b *batch) decode(ctx context.Context, store Store) error {
	contents, err := fetch(ctx, store, b.extents)
	if err != nil {
		return err
	}
	b.chunks = make([][][]byte, len(contents))
	for i, frames := range contents {
		d := decoder{rest: frames}
		for len(d.rest) > 0 {
			b.chunks[i] = append(b.chunks[i], d.frame())
		}
		if err := d.end(); err != nil {
			return damaged(b.extents[i].name(), err.Error())
		}
	}
	return nil
}

// fetch returns the checked contents of extents, reading neighbours in one request.
func fetch(ctx context.Context, store Store, extents []extent) ([][]byte, error) {
	order := make([]int, len(extents))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		return cmp.Or(cmp.Compare(extents[i].id, extents[j].id), cmp.Compare(extents[i].offset, extents[j].offset))
	})
	contents := make([][]byte, len(extents))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requests)
	for len(order) > 0 {
		first := extents[order[0]]
		n, end := 0, first.offset
		for ; n < len(order); n++ {
			x := extents[order[n]]
			if x.segment != first.segment || x.offset > end+maxGap {
				break
			}
			end = max(end, x.offset+x.length)
		}
		near := order[:n]
		order = order[n:]
		group.Go(func() error {
			span := make([]byte, end-first.offset)
			if err := readNeeded(ctx, store, first.name(), span, first.offset); err != nil {
				return err
			}
			for _, i := range near {
				x := extents[i]
				if contents[i] = span[x.offset-first.offset:][:x.length]; checksum(contents[i]) != x.sum {
					return damaged(x.name(), fmt.Sprintf("fails its checksum in the %d bytes from offset %d", x.length, x.offset))
				}
			}
			return nil
		})
	}
	return contents, group.Wait()
}
