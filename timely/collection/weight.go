package collection

import (
	"errors"
	"math"

	"github.com/gyre/gyre/scope"
)

var errOverflow = errors.New("a weight or sum overflows 64 bits")

func plus(a, b int64) int64 {
	sum := a + b
	if (a^sum)&(b^sum) < 0 {
		scope.Fail(errOverflow)
	}
	return sum
}

func minus(a, b int64) int64 { return plus(a, times(b, -1)) }

func times(a, b int64) int64 {
	product := a * b
	if uint64(a+math.MaxInt32)|uint64(b+math.MaxInt32) > math.MaxUint32 && a != 0 && (product/a != b || a == -1 && b == math.MinInt64) {
		scope.Fail(errOverflow)
	}
	return product
}
