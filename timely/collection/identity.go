package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// identity hashes and compares one type.
type identity[T comparable] struct {
	*exchange.Key[T]
	irregular bool // == fails on NaN
	integer   bool
	word      bool // as arena.IsWord
}

func identityOf[T comparable](s *scope.Scope) identity[T] {
	key, err := exchange.NewKey[T]()
	s.Refuse(err)
	return identity[T]{key, err == nil && !key.Regular(), arena.IsInteger[T](), arena.IsWord[T]()}
}

func orderOf[T any](s *scope.Scope) func(a, b T) int {
	order, err := exchange.NewOrder[T]()
	s.Refuse(err)
	return order
}
