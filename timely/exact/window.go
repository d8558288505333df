package exact

import (
	"math"
	"math/bits"
)

// A window is a 256-bit two's complement integer, least limb first, times
// 2^(64*base-unit). Bases are whole limbs, so sums of like data share one and
// merge without shifting.
type window struct {
	limbs [4]uint64
	base  int
}

func (w *window) isZero() bool { return w.limbs[0]|w.limbs[1]|w.limbs[2]|w.limbs[3] == 0 }

func (w *window) negative() bool { return int64(w.limbs[3]) < 0 }

// addLimbs adds an integer with the same base, unless the result would overflow.
func (w *window) addLimbs(a, b, c, d uint64) bool {
	top := w.limbs[3]
	a, carry := bits.Add64(w.limbs[0], a, 0)
	b, carry = bits.Add64(w.limbs[1], b, carry)
	c, carry = bits.Add64(w.limbs[2], c, carry)
	sum, _ := bits.Add64(top, d, carry)
	if int64((sum^top)&(sum^d)) < 0 {
		return false
	}
	w.limbs[0], w.limbs[1], w.limbs[2], w.limbs[3] = a, b, c, sum
	return true
}

func (w *window) negate() {
	var borrow uint64
	for i := range w.limbs {
		w.limbs[i], borrow = bits.Sub64(0, w.limbs[i], borrow)
	}
}

// rebase moves towards base without changing the value, and reports whether it
// got there. It leaves w as it was if not.
func (w *window) rebase(base int) bool {
	if w.isZero() {
		w.base = base
		return true
	}
	a, b, c, d := w.limbs[0], w.limbs[1], w.limbs[2], w.limbs[3]
	at := w.base
	for ; at < base && a == 0; at++ {
		a, b, c, d = b, c, d, uint64(int64(d)>>63)
	}
	for ; at > base && int64(d) == int64(c)>>63; at-- {
		a, b, c, d = 0, a, b, c
	}
	if at == base {
		*w = window{[4]uint64{a, b, c, d}, base}
	}
	return at == base
}

// magnitude returns the absolute value, whose limbs are to be read as unsigned.
func (w *window) magnitude() window {
	m := *w
	if w.negative() {
		m.negate()
	}
	return m
}

func (w *window) float64() float64 {
	if w.isZero() {
		return 0
	}
	m := w.magnitude()
	a, b, c, d := m.limbs[0], m.limbs[1], m.limbs[2], m.limbs[3]
	exponent := 64*(w.base+3) - unit
	for ; d == 0; exponent -= 64 {
		a, b, c, d = 0, a, b, c
	}
	shift := bits.LeadingZeros64(d)
	top := d<<shift | c>>(64-shift)
	if a|b|c<<shift != 0 {
		top |= 1 // not a tie
	}
	// Only the conversion rounds: a sum is a multiple of the smallest float64,
	// so one that is subnormal is exact.
	x := math.Ldexp(float64(top), exponent-shift)
	if w.negative() {
		return -x
	}
	return x
}
