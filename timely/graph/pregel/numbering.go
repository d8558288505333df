package pregel

import (
	"slices"

	"github.com/gyre/gyre/exchange"
)

// A numbering gives ids dense numbers in order of first sight, so that supersteps
// index arrays and hash nothing.
type numbering[ID comparable] struct {
	table exchange.Table[ID, struct{}]
	ids   []ID
}

// number returns the number of each id, valid until the next call.
func (n *numbering[ID]) number(ids []ID) []uint32 {
	numbers := exchange.NumberLeading(&n.table, ids)
	n.ids = n.table.Keys()
	return numbers
}

// roomy has room for one more. Append would grow a long slice by only a quarter, and
// so copy it five times over.
func roomy[T any](s []T) []T {
	if len(s) < cap(s) {
		return s
	}
	return slices.Grow(s, len(s))
}

// extend adds zero values to s until it has n.
func extend[T any](s []T, n int) []T {
	if n > cap(s) {
		s = slices.Grow(s, max(n-len(s), len(s)))
	}
	return append(s, make([]T, n-len(s))...)
}

// dense reports whether visiting all of a set in order beats visiting some at random.
func dense(some, all int) bool { return some > all/16 }
