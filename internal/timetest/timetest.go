// Package timetest holds the plain model of a time against which tests check the packed one.
package timetest

import (
	"math/rand/v2"
	"slices"

	"github.com/gyre/gyre/progress"
)

// Plain is a time as an epoch followed by its counters.
type Plain []int

// Time packs p.
func (p Plain) Time() progress.Time { return progress.At(uint64(p[0]), p[1:]...) }

// LessEqual is the order of progress.
func (p Plain) LessEqual(q Plain) bool { return p[0] <= q[0] && slices.Compare(p[1:], q[1:]) <= 0 }

// Random returns a time whose epoch and counters are below span.
func Random(r *rand.Rand, depth, span int) Plain {
	p := make(Plain, 1+depth)
	for i := range p {
		p[i] = r.IntN(span)
	}
	return p
}
