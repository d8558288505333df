package exact

import (
	"encoding/binary"
	"math"
	"math/big"
)

// A spill holds any sum. It never changes once a Sum points to it, and nor do
// the digits of its numbers, so copies of a Sum can share them.
type spill struct {
	finite                 big.Int // times 2^-unit
	nan, plusInf, minusInf big.Int // how many of each
}

// plus returns the sum of p and w.
func (p *spill) plus(w *window) *spill {
	var digits [32]byte
	for i, limb := range w.magnitude().limbs {
		binary.BigEndian.PutUint64(digits[24-8*i:], limb)
	}
	sum := *p
	sum.finite = big.Int{}
	n := &sum.finite
	n.Lsh(n.SetBytes(digits[:]), uint(64*w.base))
	if w.negative() {
		n.Neg(n)
	}
	n.Add(n, &p.finite)
	return &sum
}

// count adds n of an infinity or a NaN.
func (s *Sum) count(x float64, n int64) {
	var p spill
	switch {
	case x > 0:
		p.plusInf.SetInt64(n)
	case x < 0:
		p.minusInf.SetInt64(n)
	default:
		p.nan.SetInt64(n)
	}
	s.absorb(&p)
}

// absorb adds p. It leaves the window empty, for the next term to place, or
// else puts the whole sum there if that fits.
func (s *Sum) absorb(p *spill) {
	total := p.plus(&s.near)
	if old := s.rest; old != nil {
		total.finite.Add(&total.finite, &old.finite)
		total.nan = *new(big.Int).Add(&p.nan, &old.nan)
		total.plusInf = *new(big.Int).Add(&p.plusInf, &old.plusInf)
		total.minusInf = *new(big.Int).Add(&p.minusInf, &old.minusInf)
	}
	s.near, s.rest = window{}, total
	if total.nan.Sign() != 0 || total.plusInf.Sign() != 0 || total.minusInf.Sign() != 0 {
		return
	}
	if near, fits := windowOf(&total.finite); fits {
		s.near, s.rest = near, nil
	}
}

// windowOf places n as a term of its size would be placed, with room to grow.
func windowOf(n *big.Int) (w window, fits bool) {
	w.base = max((n.BitLen()-53)>>6-1, 0)
	if n.TrailingZeroBits() < uint(64*w.base) {
		return window{}, false
	}
	var digits [32]byte
	new(big.Int).Rsh(n, uint(64*w.base)).FillBytes(digits[:])
	for i := range w.limbs {
		w.limbs[i] = binary.BigEndian.Uint64(digits[24-8*i:])
	}
	if n.Sign() < 0 {
		w.negate()
	}
	return w, true
}

func (p *spill) float64() float64 {
	up := p.plusInf.Sign() > 0 || p.minusInf.Sign() < 0
	down := p.minusInf.Sign() > 0 || p.plusInf.Sign() < 0
	switch {
	case p.nan.Sign() != 0 || up && down:
		return math.NaN()
	case up:
		return math.Inf(1)
	case down:
		return math.Inf(-1)
	}
	f := new(big.Float).SetInt(&p.finite)
	x, _ := f.SetMantExp(f, -unit).Float64()
	return x
}
