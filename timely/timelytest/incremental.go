package timelytest

import (
	"slices"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// Contents feeds a program of collections its epochs of changes. It returns what the
// program's result holds after each: every record once, with its weight, sorted.
func Contents[K, V, K2, V2 comparable](tb testing.TB, s Schedule,
	program func(collection.Collection[K, V]) collection.Collection[K2, V2], epochs ...[]collection.Change[K, V],
) [][]collection.Change[K2, V2] {
	tb.Helper()
	outputs := Run(tb, s, onChanges(program), epochs...)
	for e := 1; e < len(outputs); e++ {
		outputs[e] = net(slices.Concat(outputs[e-1], outputs[e]))
	}
	return outputs
}

func onChanges[K, V, K2, V2 comparable](program func(collection.Collection[K, V]) collection.Collection[K2, V2],
) func(timely.Stream[collection.Change[K, V]]) timely.Stream[collection.Change[K2, V2]] {
	return func(changes timely.Stream[collection.Change[K, V]]) timely.Stream[collection.Change[K2, V2]] {
		return program(collection.From(changes, "script")).Changes()
	}
}

// AddCollection is [AddInput] for a collection and its changes.
func AddCollection[K, V comparable](in *scope.Scope, name string, epochs ...[]collection.Change[K, V]) collection.Collection[K, V] {
	return collection.From(addInput(in, name, epochs, net[K, V]), name)
}

// CheckIncremental fails the test unless, after each epoch, a program's result is what it
// gives when run from scratch, on one worker, on its inputs as they then stand.
func CheckIncremental[K, V, K2, V2 comparable](tb testing.TB, s Schedule,
	program func(collection.Collection[K, V]) collection.Collection[K2, V2], epochs ...[]collection.Change[K, V],
) {
	tb.Helper()
	order, _ := exchange.NewOrder[collection.Change[K2, V2]]() // Contents has sorted by it
	var input []collection.Change[K, V]
	for e, got := range Contents(tb, s, program, epochs...) {
		input = net(append(input, epochs[e]...))
		scratch := script[collection.Change[K, V], collection.Change[K2, V2]]{onChanges(program), [][]collection.Change[K, V]{input}, e + 1}
		if want := scratch.mustRun(tb, Schedule{})[0]; slices.CompareFunc(got, want, order) != 0 {
			tb.Fatalf("%v, epoch %d:\nincrementally %v\nfrom scratch  %v", s, e, got, want)
		}
	}
}

// net adds up the changes to each record.
func net[K, V comparable](changes []collection.Change[K, V]) (sums []collection.Change[K, V]) {
	order, _ := exchange.NewOrder[collection.Change[K, V]]() // Sorted refuses a type without one
	for _, c := range Sorted(changes) {
		if last := len(sums) - 1; last >= 0 && order(sums[last], collection.Change[K, V]{Key: c.Key, Value: c.Value, Weight: sums[last].Weight}) == 0 {
			sums[last].Weight += c.Weight
		} else {
			sums = append(sums, c)
		}
	}
	return slices.DeleteFunc(sums, func(c collection.Change[K, V]) bool { return c.Weight == 0 })
}
