package elastic

import (
	"math"
	"math/rand/v2"
)

// maxRecords keeps a loop that seems to multiply its records from overflowing.
const maxRecords = 1 << 30

// dice draws the random numbers of a replay, the same ones each time.
type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(1, 2))} }

// draw returns the sum of n values of a law.
func (d dice) draw(l law, n int) float64 {
	if l.variation < 1e-6 || l.mean == 0 {
		return l.mean * float64(n)
	}
	return l.mean * l.variation * d.gamma(float64(n)/l.variation)
}

// gamma follows Marsaglia and Tsang (2000).
func (d dice) gamma(shape float64) float64 {
	if shape < 1 {
		return d.gamma(shape+1) * math.Pow(d.Float64(), 1/shape)
	}
	for a := shape - 1.0/3; ; {
		x := d.NormFloat64()
		v := 1 + x/math.Sqrt(9*a)
		if v = v * v * v; v > 0 && -d.ExpFloat64() < x*x/2+a-a*v+a*math.Log(v) {
			return a * v
		}
	}
}

// round returns one of the two nearest whole numbers, with x as their mean.
func (d dice) round(x float64) int { return int(min(x+d.Float64(), maxRecords)) }

// thin returns the records that n become, at a mean of gain for each.
func (d dice) thin(n int, gain float64) int {
	whole, part := math.Modf(gain)
	return int(min(whole*float64(n), maxRecords)) + d.binomial(n, part)
}

func (d dice) binomial(n int, p float64) (hits int) {
	switch mean := float64(n) * p; {
	case p < 1e-9:
		return 0
	case p > 0.5:
		return n - d.binomial(n, 1-p)
	case mean > 20:
		return min(max(d.round(mean+d.NormFloat64()*math.Sqrt(mean*(1-p))), 0), n)
	}
	// The misses between two hits are geometric.
	for left, rate := float64(n), -math.Log1p(-p); ; hits++ {
		if left -= math.Floor(d.ExpFloat64()/rate) + 1; left < 0 {
			return hits
		}
	}
}
