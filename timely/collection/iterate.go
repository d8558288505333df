package collection

import (
	"fmt"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/timely"
)

// Enter makes the collection available in every iteration of a loop. Joins inside use
// its index outside.
func (c Collection[K, V]) Enter(l *loop.Context) Collection[K, V] {
	return Collection[K, V]{&node[K, V]{
		scope: l.Scope(), traits: c.traits, outer: c.node, loop: l,
		build: func() timely.Stream[Change[K, V]] { return loop.Enter(l, c.Stream()) },
	}}
}

// EnterAt adds each record to a loop only from an iteration of its own. Letting the
// likely winners in first, such as small labels, can save most of a loop's work.
func (c Collection[K, V]) EnterAt(l *loop.Context, iteration func(K, V) int) Collection[K, V] {
	return of(loop.EnterAt(l, c.Stream(), func(change Change[K, V]) int { return iteration(change.Key, change.Value) }), c.traits)
}

// Leave gives, outside a loop, what the collection settles on inside.
func (c Collection[K, V]) Leave(l *loop.Context) Collection[K, V] {
	return of(loop.Leave(l, c.Stream()), c.traits)
}

// NewVariable adds to a loop a collection that is defined in terms of itself. It is empty in
// iteration 0, and in each later one is what the collection given to set was in the one before.
// Call set once. Several variables in one loop make mutually recursive rules, and the loop ends
// when none changes any more.
func NewVariable[K, V comparable](l *loop.Context) (variable Collection[K, V], set func(next Collection[K, V])) {
	feedback := loop.NewFeedback[Change[K, V]](l)
	return of(feedback.Stream(), traits{circulating: true, changing: true}), func(next Collection[K, V]) {
		if next.traits.circulating {
			next = next.Consolidate()
		}
		feedback.Connect(next.Stream())
	}
}

// Iterate applies body to a collection, and again to the result, until that no longer
// changes. Other collections come in with [Collection.Enter]. Loops may nest. One
// that passes its [loop.Context.Limit] is an error.
func Iterate[K, V comparable](initial Collection[K, V], body func(l *loop.Context, current Collection[K, V]) Collection[K, V]) Collection[K, V] {
	return iterate(loop.New(initial.scope, "iterate"), initial, body, func(c Collection[K, V]) Collection[K, V] { return c })
}

// Repeat applies body to a collection a set number of times.
func Repeat[K, V comparable](initial Collection[K, V], rounds int, body func(l *loop.Context, current Collection[K, V]) Collection[K, V]) Collection[K, V] {
	if rounds < 0 {
		initial.scope.Refuse(fmt.Errorf("collection.Repeat cannot run %d rounds", rounds))
	}
	if rounds <= 0 {
		return initial
	}
	before := func(end int) func(Collection[K, V]) Collection[K, V] {
		return func(c Collection[K, V]) Collection[K, V] {
			return linear(c, "rounds", func(t timely.Time, batch []Change[K, V], out *timely.Output[Change[K, V]]) {
				if t.Iteration() < end {
					out.Forward(batch)
				}
			})
		}
	}
	// Records that enter late could make changes after the last round.
	bounded := func(l *loop.Context, current Collection[K, V]) Collection[K, V] {
		return before(rounds)(body(l, current))
	}
	return iterate(loop.New(initial.scope, "repeat").Limit(progress.MaxIteration), initial, bounded, before(rounds-1))
}

func iterate[K, V comparable](l *loop.Context, initial Collection[K, V],
	body func(*loop.Context, Collection[K, V]) Collection[K, V], again func(Collection[K, V]) Collection[K, V],
) Collection[K, V] {
	entered := initial.Enter(l)
	difference, set := NewVariable[K, V](l)
	next := body(l, entered.Concat(difference))
	set(again(next.Concat(entered.Negate())))
	return next.Leave(l)
}
