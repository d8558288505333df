// Nexmark runs queries of the Nexmark benchmark over a generated auction site.
//
//	go run ./examples/nexmark [--events N] [--workers N] [--print] [QUERY...]
//
// The queries are 0 to 5, 7, 8 and 11, and all run by default. The generator is
// not the benchmark's own, so rates do not compare with published ones.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gyre/gyre/timely"
)

type query struct {
	number, about string
	// build adds the query to a graph, and has its rows counted and, unless w is nil, written.
	build func(g *timely.Graph, s site, rows *int, w io.Writer)
}

var queries = []query{
	{"0", "pass through", report(passThrough)},
	{"1", "currency conversion", report(inEuros)},
	{"2", "selection", report(selection)},
	{"3", "local item suggestion", report(localOffers)},
	{"4", "average price for a category", report(averagePrices)},
	{"5", "hot items", report(hotItems)},
	{"7", "highest bid", report(highestBids)},
	{"8", "monitor new users", report(newSellers)},
	{"11", "user sessions", report(sessions)},
}

func report[T any](build func(*timely.Graph, site) timely.Stream[T]) func(*timely.Graph, site, *int, io.Writer) {
	return func(g *timely.Graph, s site, rows *int, w io.Writer) {
		timely.Subscribe(build(g, s), func(_ uint64, records []T) (err error) {
			*rows += len(records)
			for i := 0; w != nil && i < len(records) && err == nil; i++ {
				_, err = fmt.Fprintf(w, "%+v\n", records[i])
			}
			return err
		})
	}
}

func main() {
	events := flag.Int("events", 5_000_000, "how many events to generate, at 10,000 a second of event time")
	workers := flag.Int("workers", 0, "how many workers to use (default: one a core)")
	show := flag.Bool("print", false, "print the rows")
	flag.Parse()
	var w io.Writer
	if *show {
		w = os.Stdout
	}
	if err := run(flag.Args(), site{max(*events, 0), 100 * time.Microsecond}, timely.Config{Workers: *workers}, w); err != nil {
		fmt.Fprintln(os.Stderr, "nexmark:", err)
		os.Exit(1)
	}
}

func run(numbers []string, s site, config timely.Config, w io.Writer) error {
	var chosen []query
	for _, number := range numbers {
		i := slices.IndexFunc(queries, func(q query) bool { return q.number == number })
		if i < 0 {
			return fmt.Errorf("there is no query %q: choose from 0 to 5, 7, 8 and 11", number)
		}
		chosen = append(chosen, queries[i])
	}
	if chosen == nil {
		chosen = queries
	}
	for _, q := range chosen {
		g, rows, start := timely.NewGraph(), 0, time.Now()
		q.build(g, s, &rows, w)
		if err := timely.Run(context.Background(), g, config); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "q%-2s %-28s %9d rows in %v\n", q.number, q.about, rows, time.Since(start).Round(time.Millisecond))
	}
	return nil
}
