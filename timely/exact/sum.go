// Package exact adds floating-point numbers without rounding, so that a sum
// depends neither on the order of its terms nor on how they were divided among
// workers, and a term can be removed again without leaving a trace.
package exact

import (
	"math"
	"math/bits"
)

// A Sum is the exact sum of any number of float64 values. The zero Sum is 0.
//
// A Sum is a value of 48 bytes: a copy is independent of the original, and it
// can be part of a record or of saved state. It cannot be compared with ==.
//
// Finite terms within a factor of about 2^64 of the first are added in place.
// Terms further apart, infinities and NaNs are as exact, but allocate and are slower.
type Sum struct {
	_    [0][]byte // equal sums may differ in representation
	near window
	rest *spill // what near could not hold, or nil
}

// A finite float64 is a 53-bit integer times 2^(position-unit). The position is
// its biased exponent plus offset, which puts 1.0 in the middle of a limb and
// every number above the window of a zero Sum, so that the first term places it.
const (
	offset  = 225
	unit    = 1075 + offset
	special = 0x7ff // the biased exponent of infinities and NaNs
)

// Add adds x.
func (s *Sum) Add(x float64) {
	b := math.Float64bits(x)
	exponent := int(b>>52) & special
	at := uint(exponent + offset - 64*s.near.base)
	if at >= 3*64 || uint(exponent-1) >= special-1 {
		s.AddTimes(x, 1)
		return
	}
	sign := int64(b) >> 63
	m := (int64(b&(1<<52-1)|1<<52) ^ sign) - sign
	lo, hi, fill := uint64(m)<<(at&63), uint64(m>>1>>(^at&63)), uint64(sign)
	var fits bool
	switch at / 64 {
	case 1:
		fits = s.near.addLimbs(0, lo, hi, fill)
	case 0:
		fits = s.near.addLimbs(lo, hi, fill, fill)
	default:
		fits = s.near.addLimbs(0, 0, lo, hi)
	}
	if !fits {
		s.AddTimes(x, 1)
	}
}

// AddTimes adds x n times. A negative n removes x, even an infinity or a NaN,
// which Add(-x) would not. Removing an infinity that was never added counts as
// adding the opposite one.
func (s *Sum) AddTimes(x float64, n int64) {
	if x == 0 || n == 0 {
		return
	}
	b := math.Float64bits(x)
	exponent, m := int(b>>52)&special, b&(1<<52-1)
	switch exponent {
	case special:
		s.count(x, n)
		return
	case 0:
		exponent = 1
	default:
		m |= 1 << 52
	}
	position := exponent + offset
	shift := uint(position) & 63
	hi, lo := bits.Mul64(m, uint64((n^n>>63)-n>>63))
	term := window{
		limbs: [4]uint64{0, lo << shift, hi<<shift | lo>>1>>(^shift&63), hi >> 1 >> (^shift & 63)},
		base:  position>>6 - 1,
	}
	if int64(b)^n < 0 {
		term.negate()
	}
	s.add(&term)
}

// Merge adds every term of other, which may be s itself.
func (s *Sum) Merge(other *Sum) {
	near, rest := other.near, other.rest
	s.add(&near)
	if rest != nil {
		s.absorb(rest)
	}
}

// Float64 returns the sum rounded to the nearest float64, ties to even. It is
// NaN if the terms include a NaN or both infinities, and otherwise infinite if
// they include one or the sum is too large. A zero is positive.
func (s *Sum) Float64() float64 {
	if s.rest != nil {
		return s.rest.plus(&s.near).float64()
	}
	return s.near.float64()
}

// IsZero reports whether the terms cancel exactly, so that s is as good as new.
func (s *Sum) IsZero() bool { return s.Float64() == 0 }

// add may change term.
func (s *Sum) add(term *window) {
	if term.base == s.near.base && s.near.addLimbs(term.limbs[0], term.limbs[1], term.limbs[2], term.limbs[3]) {
		return
	}
	if s.near.isZero() {
		s.near = *term
		return
	}
	aligned := term.rebase(s.near.base) || s.near.rebase(term.base)
	if !aligned || !s.near.addLimbs(term.limbs[0], term.limbs[1], term.limbs[2], term.limbs[3]) {
		s.absorb(new(spill).plus(term))
	}
}
