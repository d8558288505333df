package timely

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// shardLength is fixed, so that no result depends on the number of workers.
const shardLength = 1024

// A shard is part of a vector of Length elements.
type shard[T any] struct {
	Index, Length int
	Values        []T
}

// AllReduce combines the vectors of each epoch, or of each iteration in a loop,
// element by element, and gives every worker its own copy of the result. Vectors
// of one time must be equally long. A time with no vector has no result.
//
// The workers each reduce a share of the elements and then swap their shares, so
// none handles much more than a vector's worth if each sends one. Send few: all of
// a time's vectors are kept until it is complete.
//
// Vectors are combined in an order that follows from their values. So even a
// floating-point sum is the same whichever workers sent them, and in whatever order.
func AllReduce[T any](vectors Stream[[]T], combine func(a, b T) T) Stream[[]T] {
	order, err := exchange.NewOrder[[]T]()
	vectors.Scope().Refuse(err)
	shards := FlatMap(vectors, func(vector []T, emit func(shard[T])) {
		for first := 0; first == 0 || first < len(vector); first += shardLength {
			end := min(first+shardLength, len(vector))
			emit(shard[T]{first / shardLength, len(vector), vector[first:end:end]})
		}
	})
	byIndex := exchange.Custom(func(s shard[T], workers int) int { return s.Index % workers })
	reduced := Unary(shards, "allreduce", byIndex, func(v *Vertex, out *Output[shard[T]]) Recv[shard[T]] {
		return holdShards(v, func(shards []shard[T]) {
			slices.SortFunc(shards, func(a, b shard[T]) int {
				if a.Index != b.Index {
					return cmp.Compare(a.Index, b.Index)
				}
				return order(a.Values, b.Values)
			})
			for len(shards) > 0 {
				total := shards[0]
				total.Values = slices.Clone(total.Values)
				for shards = shards[1:]; len(shards) > 0 && shards[0].Index == total.Index; shards = shards[1:] {
					for i, value := range shards[0].Values {
						total.Values[i] = combine(total.Values[i], value)
					}
				}
				out.Send(total)
			}
		})
	})
	return keepingTime(Unary(keepingTime(reduced), "allgather", exchange.Broadcast[shard[T]](), func(v *Vertex, out *Output[[]T]) Recv[shard[T]] {
		return holdShards(v, func(shards []shard[T]) {
			vector := make([]T, shards[0].Length)
			for _, s := range shards {
				copy(vector[s.Index*shardLength:], s.Values)
			}
			out.Send(vector)
		})
	}))
}

// holdShards makes a vertex that calls finish with all the shards of each time.
func holdShards[T any](v *Vertex, finish func([]shard[T])) Recv[shard[T]] {
	v.Stateless()
	held := scope.NewPerTime(v, func(_ Time, shards *[]shard[T]) error {
		finish(*shards)
		clear(*shards)
		*shards = (*shards)[:0]
		return nil
	})
	return func(t Time, batch []shard[T]) error {
		shards := held.At(t)
		*shards = append(*shards, batch...)
		for _, s := range batch {
			if a, b := s.Length, (*shards)[0].Length; a != b {
				return fmt.Errorf("AllReduce got vectors of %d and %d elements at %v", min(a, b), max(a, b), t)
			}
		}
		return nil
	}
}
