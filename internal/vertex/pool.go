package vertex

import (
	"sync"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/shape"
)

const (
	// cacheSize is how many free batches of a type a worker keeps to itself.
	cacheSize = 32
	// maxIndirect bounds a batch of records that point at more memory.
	maxIndirect = 512
)

// Pools holds a process's free batches, by type.
type Pools struct {
	mu     sync.Mutex
	byType map[*shape.Record]*pool
}

// pool evens out free batches between workers that mostly send and workers that
// mostly receive.
type pool struct {
	record *shape.Record
	size   int // records in a batch
	limit  int
	mu     sync.Mutex
	free   []shape.Slice
}

// BatchSize returns the number of records in a full batch.
func (l Layout) BatchSize(record *shape.Record) int {
	size := max(1, l.BatchBytes/max(4, record.Size()))
	if !record.Flat {
		size = min(size, maxIndirect)
	}
	return size
}

func poolOf(pools *Pools, layout Layout, record *shape.Record) *pool {
	pools.mu.Lock()
	defer pools.mu.Unlock()
	if p, ok := pools.byType[record]; ok {
		return p
	}
	p := &pool{record: record, size: layout.BatchSize(record)}
	p.limit = cacheSize + 4*layout.Workers*layout.QueueBytes/layout.BatchBytes
	if pools.byType == nil {
		pools.byType = map[*shape.Record]*pool{}
	}
	pools.byType[record] = p
	return p
}

// take appends between one and n free batches to dst.
func (p *pool) take(dst []shape.Slice, n int) []shape.Slice {
	p.mu.Lock()
	keep := max(0, len(p.free)-n)
	taken := p.free[keep:]
	dst = append(dst, taken...)
	clear(taken)
	p.free = p.free[:keep]
	p.mu.Unlock()
	if len(taken) == 0 {
		dst = append(dst, p.record.Make(p.size))
	}
	return dst
}

func (p *pool) give(batches []shape.Slice) {
	p.mu.Lock()
	p.free = append(p.free, batches[:min(len(batches), p.limit-len(p.free))]...)
	p.mu.Unlock()
	clear(batches)
}

// cache is one worker's free batches of a type.
type cache struct {
	*pool
	free []shape.Slice
}

func cacheOf(h *Host, record *shape.Record) *cache {
	return Local(h, record, func() *cache {
		return apart.New(cache{pool: poolOf(h.Pools, h.Layout, record), free: apart.Make[shape.Slice](0)})
	})
}

// get returns an empty batch.
func (c *cache) get() shape.Slice {
	if len(c.free) == 0 {
		c.free = c.take(c.free, cacheSize/2)
	}
	b := c.free[len(c.free)-1]
	c.free = c.free[:len(c.free)-1]
	return b
}

func (c *cache) put(b shape.Slice) {
	c.wipe(&b)
	if len(c.free) == cacheSize {
		c.give(c.free[cacheSize/2:])
		c.free = c.free[:cacheSize/2]
	}
	c.free = append(c.free, b)
}

// wipe empties a batch whose records have been passed on.
func (c *cache) wipe(b *shape.Slice) {
	if poison {
		c.record.Poison(*b)
	} else {
		c.record.Release(*b)
	}
	b.Len = 0
}

// clone returns a batch with a deep copy of at most a batch of records.
func (c *cache) clone(records shape.Slice) shape.Slice {
	b := c.get()
	c.record.Extend(&b, records)
	c.record.Unshare(b)
	return b
}
