package progress

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
)

const (
	// MaxDepth is how deeply loops may nest.
	MaxDepth = 4
	// MaxIteration is the largest loop counter. The room above it keeps a
	// path round loops from carrying into the neighbouring counter.
	MaxIteration = math.MaxInt32 - 1
	// Never is the epoch after all others. No record bears it.
	Never = math.MaxUint64
)

// Time is an epoch and one counter for each enclosing loop. The zero Time is
// epoch 0, outside every loop.
type Time struct {
	// Epoch numbers the batch of input that the time belongs to.
	Epoch uint64
	// Four 32-bit fields, outermost first, each a counter plus one or 0 if
	// absent, so that comparing the words compares counters lexicographically.
	// Package track relies on this layout.
	hi, lo uint64
}

// At returns the time with this epoch and these counters, outermost first. It
// panics beyond [MaxDepth] or [MaxIteration].
func At(epoch uint64, counters ...int) Time {
	if len(counters) > MaxDepth {
		panic(fmt.Sprintf("progress: %d loop counters, over the limit of %d", len(counters), MaxDepth))
	}
	t := Time{Epoch: epoch}
	for level, counter := range counters {
		t = t.with(level, counter)
	}
	return t
}

// place returns the words that hold value in one level's field.
func place(level int, value uint64) (hi, lo uint64) {
	value <<= 32 * (^uint(level) & 1)
	if level < 2 {
		return value, 0
	}
	return 0, value
}

func (t Time) with(level, counter int) Time {
	if counter < 0 || counter > MaxIteration {
		panic(fmt.Sprintf("progress: loop counter %d is outside 0 to %d", counter, MaxIteration))
	}
	maskHi, maskLo := place(level, math.MaxUint32)
	hi, lo := place(level, uint64(counter)+1)
	return Time{t.Epoch, t.hi&^maskHi | hi, t.lo&^maskLo | lo}
}

// Depth returns the number of loop counters.
func (t Time) Depth() int {
	switch {
	case t.hi == 0:
		return 0
	case uint32(t.hi) == 0:
		return 1
	case t.lo == 0:
		return 2
	case uint32(t.lo) == 0:
		return 3
	}
	return 4
}

// Counter returns the counter of the loop at a level, 0 being the outermost,
// or -1 if the time is not that deep.
func (t Time) Counter(level int) int {
	if uint(level) >= MaxDepth {
		return -1
	}
	word := t.hi
	if level >= 2 {
		word = t.lo
	}
	return int(uint32(word>>(32*(^uint(level)&1)))) - 1
}

// Iteration returns the innermost counter, or -1 outside every loop.
func (t Time) Iteration() int { return t.Counter(t.Depth() - 1) }

// WithIteration returns t with another innermost counter. It panics outside a
// loop and beyond [MaxIteration].
func (t Time) WithIteration(iteration int) Time {
	if t.hi == 0 {
		panic("progress: a time outside every loop has no iteration")
	}
	return t.with(t.Depth()-1, iteration)
}

// Next returns the next iteration or, outside every loop, the next epoch. It
// panics rather than wrap.
func (t Time) Next() Time {
	if t.hi != 0 {
		level := t.Depth() - 1
		return t.with(level, t.Counter(level)+1)
	}
	if t.Epoch >= Never-1 {
		panic("progress: the epoch overflows")
	}
	return Time{Epoch: t.Epoch + 1}
}

// LessEqual reports whether work at t could result in work at u in the same
// scope: the epochs are in order, and the counters in lexicographic order.
func (t Time) LessEqual(u Time) bool { return t.Epoch <= u.Epoch && !u.countersBefore(t) }

// ProductLessEqual reports whether the epoch and every counter of t are at
// most those of u. Collections add up their changes in this order.
func (t Time) ProductLessEqual(u Time) bool {
	return t.Epoch <= u.Epoch && t.hi>>32 <= u.hi>>32 && uint32(t.hi) <= uint32(u.hi) &&
		t.lo>>32 <= u.lo>>32 && uint32(t.lo) <= uint32(u.lo)
}

// Join returns the least time that both t and u precede in the product order.
func (t Time) Join(u Time) Time {
	return Time{max(t.Epoch, u.Epoch), joinWords(t.hi, u.hi), joinWords(t.lo, u.lo)}
}

func joinWords(a, b uint64) uint64 {
	return max(a>>32, b>>32)<<32 | uint64(max(uint32(a), uint32(b)))
}

// Compare orders times by epoch and then by counters. The order is total and
// agrees with both partial orders.
func (t Time) Compare(u Time) int {
	if t.Epoch != u.Epoch {
		return cmp.Compare(t.Epoch, u.Epoch)
	}
	if t.hi != u.hi {
		return cmp.Compare(t.hi, u.hi)
	}
	return cmp.Compare(t.lo, u.lo)
}

func (t Time) before(u Time) bool {
	return t.Epoch < u.Epoch || t.Epoch == u.Epoch && t.countersBefore(u)
}

func (t Time) countersBefore(u Time) bool { return t.hi < u.hi || t.hi == u.hi && t.lo < u.lo }

// String returns a form such as "epoch 3, iteration 1.4".
func (t Time) String() string {
	text := "epoch " + strconv.FormatUint(t.Epoch, 10)
	separator := ", iteration "
	for level := range t.Depth() {
		text += separator + strconv.Itoa(t.Counter(level))
		separator = "."
	}
	return text
}
