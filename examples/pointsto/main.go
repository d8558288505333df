// Pointsto finds what each variable of a program may point to, and keeps that current as
// the program is edited. It is Andersen's analysis, written as mutually recursive rules.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// Kind is the form of a statement about p and q.
type Kind uint8

// Any statement about pointers can be broken down into these.
const (
	Address Kind = iota // p = &q
	Assign              // p = q
	Load                // p = *q
	Store               // *p = q
)

// A Statement is a record's key, and its kind is the value.
type Statement struct{ P, Q string }

type (
	program  = collection.Collection[Statement, Kind]
	relation = collection.Collection[string, string]
	edit     = collection.Change[Statement, Kind]
)

// pointsTo gives (p, x) if p may point to x. Flows(q, p) says that p may take q's value.
func pointsTo(statements program) relation {
	ofKind := func(want Kind) relation { // as (p, q)
		chosen := collection.Filter(statements, func(_ Statement, kind Kind) bool { return kind == want })
		return collection.Map(chosen, func(s Statement, _ Kind) (string, string) { return s.P, s.Q })
	}
	addresses, stores := ofKind(Address), ofKind(Store)
	assigns, loads := collection.Transpose(ofKind(Assign)), collection.Transpose(ofKind(Load))
	pair := func(_, a, b string) (string, string) { return a, b }

	l := loop.New(statements.Scope(), "rules")
	points, setPoints := collection.NewVariable[string, string](l)
	flows, setFlows := collection.NewVariable[string, string](l)
	setPoints(collection.Distinct(addresses.Enter(l).Concat( // points(p, q) :- p = &q.
		collection.Join(flows, points, pair), // points(p, x) :- flows(q, p), points(q, x).
	)))
	setFlows(collection.Distinct(assigns.Enter(l).Concat( // flows(q, p) :- p = q.
		collection.Join(points, loads.Enter(l), pair),  // flows(x, p) :- points(q, x), p = *q.
		collection.Join(stores.Enter(l), points, pair), // flows(q, x) :- *p = q, points(p, x).
	)))
	return points.Leave(l)
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	g := timely.NewGraph()
	input, statements := collection.NewInput[Statement, Kind](g, "statements")
	view := collection.NewView(pointsTo(statements))
	c, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		return err
	}
	defer c.Close()

	add := func(kind Kind, p, q string) edit { return edit{Key: Statement{p, q}, Value: kind, Weight: 1} }
	remove := func(kind Kind, p, q string) edit { return edit{Key: Statement{p, q}, Value: kind, Weight: -1} }
	for _, step := range []struct {
		text  string
		edits []edit
	}{
		{"a = &x; b = &y; p = &a; c = *p", []edit{add(Address, "a", "x"), add(Address, "b", "y"), add(Address, "p", "a"), add(Load, "c", "p")}},
		{"add *p = b", []edit{add(Store, "p", "b")}},
		{"remove a = &x", []edit{remove(Address, "a", "x")}},
	} {
		if err := input.Send(ctx, step.edits...); err != nil {
			return err
		}
		answer, err := view.At(ctx, c.Advance())
		if err != nil {
			return err
		}
		fmt.Print(step.text, ":")
		for fact := range answer.All() {
			fmt.Printf(" %s->%s", fact.Key, fact.Value)
		}
		fmt.Println()
	}
	return c.Finish(ctx)
}
