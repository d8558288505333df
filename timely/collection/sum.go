package collection

import (
	"math"

	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/exact"
)

// Number is a type that [Sum] can add up.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// A number is written as digits, whose values travel as the weights of their places.
// Weights add up by themselves, so a key's state is a few entries whatever its size.
type place int16

const (
	digitBits     = 24
	leastExponent = -1074 // of a float64's last bit
)

// Places from 0 up are a float's digits.
const (
	countPlace place = -1 - iota
	integerPlace
	infinityPlace
	negativeInfinityPlace
	nanPlace
)

// Sum gives the sum of each key's values. A key with no records has no result.
//
// Floats are added exactly and rounded once, so a sum neither varies with the number
// of workers nor drifts as values come and go. An integer sum that does not fit V, or
// an int64, is an error.
func Sum[K comparable, V Number](c Collection[K, V]) Collection[K, V] {
	isFloat := V(1)/2 != 0
	digits := linear(c, "digits", func(_ timely.Time, batch []Change[K, V], out *timely.Output[Change[K, place]]) {
		for _, change := range batch {
			emit := func(p place, digit int64) {
				if digit != 0 {
					out.Send(Change[K, place]{change.Key, p, times(digit, change.Weight)})
				}
			}
			switch emit(countPlace, 1); {
			case isFloat:
				floatDigits(float64(change.Value), emit)
			case change.Value > 0 != (int64(change.Value) > 0):
				scope.Fail(errOverflow)
			default:
				emit(integerPlace, int64(change.Value))
			}
		}
	})
	return reduce(digits, "sum", nil, func() logic[K, place, V] {
		return func(results []entry[V], _ K, digits []entry[place]) []entry[V] {
			if isFloat {
				return append(results, entry[V]{value: V(floatOf(digits)), weight: 1})
			}
			var sum V
			for _, d := range digits {
				if d.value == integerPlace {
					if sum = V(d.weight); int64(sum) != d.weight || sum < 0 != (d.weight < 0) {
						scope.Fail(errOverflow)
					}
				}
			}
			return append(results, entry[V]{value: sum, weight: 1})
		}
	})
}

func floatDigits(x float64, emit func(place, int64)) {
	switch {
	case math.IsNaN(x):
		emit(nanPlace, 1)
	case math.IsInf(x, 1):
		emit(infinityPlace, 1)
	case math.IsInf(x, -1):
		emit(negativeInfinityPlace, 1)
	default:
		const fractionBits, mask = 52, 1<<digitBits - 1
		bits := math.Float64bits(x)
		sign, mantissa, shift := 1-2*int64(bits>>63), bits&(1<<fractionBits-1), int(bits<<1>>(fractionBits+1))
		if shift > 0 {
			mantissa, shift = mantissa|1<<fractionBits, shift-1
		}
		p, offset := place(shift/digitBits), shift%digitBits
		emit(p, sign*int64(mantissa<<offset&mask))
		for mantissa >>= digitBits - offset; mantissa != 0; mantissa >>= digitBits {
			p++
			emit(p, sign*int64(mantissa&mask))
		}
	}
}

func floatOf(digits []entry[place]) float64 {
	var sum exact.Sum
	for _, d := range digits {
		switch d.value {
		case countPlace:
		case nanPlace:
			sum.AddTimes(math.NaN(), d.weight)
		case infinityPlace:
			sum.AddTimes(math.Inf(1), d.weight)
		case negativeInfinityPlace:
			sum.AddTimes(math.Inf(-1), d.weight)
		default:
			sum.AddTimes(math.Ldexp(1, int(d.value)*digitBits+leastExponent), d.weight)
		}
	}
	return sum.Float64()
}
