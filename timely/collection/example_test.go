package collection_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// fixed returns a collection of some pairs.
func fixed[K, V comparable](g *timely.Graph, name string, pairs ...timely.Pair[K, V]) collection.Collection[K, V] {
	return collection.Fixed(timely.Generate(g, name, func(v *timely.Vertex, out *timely.Output[collection.Change[K, V]]) error {
		for i := v.Worker(); i < len(pairs); i += v.Workers() {
			out.Send(collection.Change[K, V]{Key: pairs[i].Key, Value: pairs[i].Value, Weight: 1})
		}
		return nil
	}), name)
}

func pair[K, V any](key K, value V) timely.Pair[K, V] {
	return timely.Pair[K, V]{Key: key, Value: value}
}

// show runs a graph, and prints a collection's records in order.
func show[K, V comparable](g *timely.Graph, c collection.Collection[K, V]) {
	ctx, view := context.Background(), collection.NewView(c)
	orExit(timely.Run(ctx, g, timely.Config{}))
	snapshot, err := view.Latest(ctx)
	orExit(err)
	for record := range snapshot.All() {
		fmt.Println(record.Key, record.Value)
	}
}

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A result changes by the removal of its old record and the insertion of a new one.
func Example() {
	ctx, g := context.Background(), timely.NewGraph()
	input, orders := collection.NewInput[string, int](g, "orders")
	totals := collection.Watch(collection.Sum(orders))
	c, err := timely.Start(ctx, g, timely.Config{})
	orExit(err)
	defer c.Close()

	orExit(input.Insert(ctx, "ada", 30))
	orExit(input.Insert(ctx, "ada", 12))
	first := c.Advance()
	orExit(input.Remove(ctx, "ada", 30))
	second := c.Advance()

	for _, epoch := range []uint64{first, second} {
		changes, err := totals.At(ctx, epoch)
		orExit(err)
		for _, change := range changes {
			fmt.Printf("epoch %d: %s %d %+d\n", epoch, change.Key, change.Value, change.Weight)
		}
	}
	// Unordered output:
	// epoch 0: ada 42 +1
	// epoch 1: ada 42 -1
	// epoch 1: ada 12 +1
}

func ExampleNewView() {
	ctx, g := context.Background(), timely.NewGraph()
	input, bids := collection.NewInput[string, int](g, "bids")
	highest := collection.NewView(collection.Max(bids))
	c, err := timely.Start(ctx, g, timely.Config{})
	orExit(err)
	defer c.Close()

	orExit(input.Insert(ctx, "lamp", 10))
	before := c.Advance()
	orExit(input.Insert(ctx, "lamp", 25))
	after := c.Advance()

	for _, epoch := range []uint64{after, before} { // earlier epochs stay readable
		snapshot, err := highest.At(ctx, epoch)
		orExit(err)
		fmt.Println(snapshot.Get("lamp"))
	}
	// Output:
	// 25 true
	// 10 true
}

func ExampleJoin() {
	g := timely.NewGraph()
	cities := fixed(g, "cities", pair("ada", "London"), pair("grace", "New York"))
	orders := fixed(g, "orders", pair("ada", 30), pair("ada", 12), pair("grace", 5), pair("alan", 7))
	show(g, collection.Sum(collection.Join(cities, orders, func(_, city string, amount int) (string, int) { return city, amount })))
	// Output:
	// London 42
	// New York 5
}

func ExampleReduce() {
	g := timely.NewGraph()
	delays := fixed(g, "delays", pair("bus", 1), pair("bus", 9), pair("bus", 4), pair("tram", 2))
	show(g, collection.Reduce(delays, func(_ string, ascending []collection.Weighted[int], emit func(int)) {
		emit(ascending[len(ascending)-1].Value - ascending[0].Value)
	}))
	// Output:
	// bus 8
	// tram 0
}

func ExampleTopK() {
	type score struct {
		Points int // first, since structs compare field by field
		Player string
	}
	g := timely.NewGraph()
	scores := fixed(g, "scores", pair("chess", score{7, "ada"}), pair("chess", score{9, "alan"}), pair("chess", score{3, "grace"}))
	show(g, collection.TopK(scores, 2))
	// Output:
	// chess {7 ada}
	// chess {9 alan}
}

// Each package is given everything that it depends on, at any depth.
func ExampleIterate() {
	type relation = collection.Collection[string, string]
	g := timely.NewGraph()
	imports := fixed(g, "imports", pair("app", "http"), pair("http", "net"))
	show(g, collection.Iterate(imports, func(l *loop.Context, needs relation) relation {
		further := collection.Join(collection.Transpose(needs), imports.Enter(l), func(_, user, used string) (string, string) { return user, used })
		return collection.Distinct(needs.Concat(further))
	}))
	// Output:
	// app http
	// app net
	// http net
}

// Two rules define each other: what is an even, and an odd, number of steps from a start.
func ExampleNewVariable() {
	g := timely.NewGraph()
	edges := fixed(g, "edges", pair("a", "b"), pair("b", "c"), pair("c", "d"))
	starts := fixed(g, "starts", pair("a", "from a"))

	l := loop.New(edges.Scope(), "parity")
	step := func(c collection.Collection[string, string]) collection.Collection[string, string] {
		return collection.Join(c, edges.Enter(l), func(_, origin, to string) (string, string) { return to, origin })
	}
	even, setEven := collection.NewVariable[string, string](l)
	odd, setOdd := collection.NewVariable[string, string](l)
	setEven(collection.Distinct(starts.Enter(l).Concat(step(odd))))
	setOdd(collection.Distinct(step(even)))
	show(g, odd.Leave(l))
	// Output:
	// b from a
	// d from a
}

// Each town gets its nearest depot.
func ExamplePropagate() {
	type route struct {
		Hops  int
		Depot string
	}
	g := timely.NewGraph()
	roads := collection.Symmetric(fixed(g, "roads", pair("a", "b"), pair("b", "c"), pair("c", "d")))
	depots := fixed(g, "depots", pair("a", route{0, "west"}), pair("d", route{0, "east"}))
	show(g, collection.Propagate(depots, roads, func(r route) route { return route{r.Hops + 1, r.Depot} }))
	// Output:
	// a {0 west}
	// b {1 west}
	// c {1 east}
	// d {0 east}
}

// One new score can move every rank, so ranks are computed afresh.
func ExampleRecompute() {
	type entry = timely.Pair[string, int]
	g := timely.NewGraph()
	scores := fixed(g, "scores", pair("ada", 7), pair("alan", 9), pair("grace", 3))
	show(g, collection.Recompute(scores, func(all timely.Stream[entry]) timely.Stream[entry] {
		together := timely.Map(all, func(e entry) timely.Pair[bool, entry] { return pair(true, e) })
		return timely.GroupBy(together, func(_ bool, entries []entry, emit func(entry)) {
			slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(b.Value-a.Value, cmp.Compare(a.Key, b.Key)) })
			for i, e := range entries {
				emit(pair(e.Key, i+1))
			}
		})
	}))
	// Output:
	// ada 2
	// alan 1
	// grace 3
}
