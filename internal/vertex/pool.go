package vertex

import (
	"reflect"
	"sync"

	"github.com/gyre/gyre/exchange"
)

const (
	// cacheSize is how many free batches of a type a worker keeps to itself.
	cacheSize = 32
	// maxIndirect bounds a batch of records that point at more memory.
	maxIndirect = 512
)

// Batch is a recycled buffer. Its capacity never changes.
type Batch[T any] struct{ records []T }

// Pools holds a process's free batches, by type.
type Pools struct {
	mu     sync.Mutex
	byType map[reflect.Type]any
}

// pool evens out free batches between workers that mostly send and workers that
// mostly receive.
type pool[T any] struct {
	codec *exchange.Codec[T]
	flat  bool
	size  int // records in a batch
	limit int
	mu    sync.Mutex
	free  []*Batch[T]
}

// BatchSize returns the number of records in a full batch.
func BatchSize[T any](layout Layout) int {
	size := max(1, layout.BatchBytes/max(4, int(reflect.TypeFor[T]().Size())))
	if !exchange.CodecFor[T]().Flat() {
		size = min(size, maxIndirect)
	}
	return size
}

func poolOf[T any](pools *Pools, layout Layout) *pool[T] {
	pools.mu.Lock()
	defer pools.mu.Unlock()
	if p, ok := pools.byType[reflect.TypeFor[T]()]; ok {
		return p.(*pool[T])
	}
	codec := exchange.CodecFor[T]()
	p := &pool[T]{codec: codec, flat: codec.Flat(), size: BatchSize[T](layout)}
	p.limit = cacheSize + 4*layout.Workers*layout.QueueBytes/layout.BatchBytes
	if pools.byType == nil {
		pools.byType = map[reflect.Type]any{}
	}
	pools.byType[reflect.TypeFor[T]()] = p
	return p
}

// take appends between one and n free batches to dst.
func (p *pool[T]) take(dst []*Batch[T], n int) []*Batch[T] {
	p.mu.Lock()
	keep := max(0, len(p.free)-n)
	taken := p.free[keep:]
	dst = append(dst, taken...)
	clear(taken)
	p.free = p.free[:keep]
	p.mu.Unlock()
	if len(taken) == 0 {
		dst = append(dst, &Batch[T]{make([]T, 0, p.size)})
	}
	return dst
}

func (p *pool[T]) give(batches []*Batch[T]) {
	p.mu.Lock()
	p.free = append(p.free, batches[:min(len(batches), p.limit-len(p.free))]...)
	p.mu.Unlock()
	clear(batches)
}

// cache is one worker's free batches of a type.
type cache[T any] struct {
	*pool[T]
	free []*Batch[T]
}

func cacheOf[T any](h *Host) *cache[T] {
	return Local(h, reflect.TypeFor[T](), func() *cache[T] { return &cache[T]{pool: poolOf[T](h.Pools, h.Layout)} })
}

func (c *cache[T]) get() *Batch[T] {
	if len(c.free) == 0 {
		c.free = c.take(c.free, cacheSize/2)
	}
	b := c.free[len(c.free)-1]
	c.free = c.free[:len(c.free)-1]
	return b
}

func (c *cache[T]) put(b *Batch[T]) {
	c.wipe(b.records)
	b.records = b.records[:0]
	if len(c.free) == cacheSize {
		c.give(c.free[cacheSize/2:])
		c.free = c.free[:cacheSize/2]
	}
	c.free = append(c.free, b)
}

// wipe drops the references of records that have been passed on.
func (c *cache[T]) wipe(records []T) {
	if poison {
		c.codec.Poison(records)
	} else if !c.flat {
		clear(records)
	}
}
