package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/connect/textfile"
)

type order struct {
	Time     time.Time
	Customer int64
	Product  string
	Price    float64
}

var products = func() (names [500]string) {
	for i := range names {
		names[i] = "product " + strconv.Itoa(i)
	}
	return names
}()

func orderAt(i int) order {
	h := draw(i)
	return order{time.Unix(1.7e9+int64(h>>40), 0).UTC(), int64(h % 1e7), products[h>>24%500], float64(h>>8%1e5) / 100}
}

func init() {
	orders := func(write func(timely.Stream[order], string, connect.WriteOptions) *timely.Probe) func(*timely.Graph, int, string) {
		return func(g *timely.Graph, n int, path string) {
			write(generate(g, n, orderAt), path, connect.WriteOptions{})
		}
	}
	readOrders := func(t *Trial, g *timely.Graph, path string) {
		tallyRecords(t, "rows", connect.Read[order](g, path, connect.ReadOptions{}))
	}
	lines := func(g *timely.Graph, n int, path string) {
		connect.WriteLines(generate(g, n, func(i int) string { return strconv.FormatUint(draw(i), 10) }), path)
	}
	readLines := func(t *Trial, g *timely.Graph, path string) {
		tallyRecords(t, "rows", connect.ReadLines(g, path, connect.ReadOptions{}))
	}
	for _, f := range []fileCase{
		{"csv", 1, orders(connect.WriteCSV[order]), readOrders},
		{"csv.gz", 1, orders(connect.WriteCSV[order]), readOrders},
		{"csv.zst", 1, orders(connect.WriteCSV[order]), readOrders},
		{"jsonl", 0, orders(connect.WriteJSONLines[order]), readOrders},
		{"txt", 0, lines, readLines},
	} {
		register(Case{Name: "file-" + f.suffix, Peer: "-", About: "write 2M records to a ." + f.suffix + " file, sorted, and read them back", Run: f.run})
	}
	register(Case{Name: "channel", Peer: "-", About: "5M records from a Go channel to another", Run: channels})
}

type fileCase struct {
	suffix  string
	headers int64
	write   func(g *timely.Graph, n int, path string)
	read    func(t *Trial, g *timely.Graph, path string)
}

func (c fileCase) run(ctx context.Context, t *Trial) error {
	n := t.Size("records", 2_000_000, 1000)
	t.Expect(func() Answer { return Answer{"rows": int64(n), "lines": int64(n) + c.headers} })
	dir, err := os.MkdirTemp("", "gyre-bench") // only process 0 uses its own
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "records."+c.suffix)
	writing, err := t.Time(ctx, func(g *timely.Graph) { c.write(g, n, path) })
	if err != nil {
		return err
	}
	reading, err := t.Time(ctx, func(g *timely.Graph) { c.read(t, g, path) })
	t.Report("written_per_s", float64(n)/writing.Seconds())
	t.Report("read_per_s", float64(n)/reading.Seconds())
	if err != nil || !t.First() {
		return err
	}
	return countLines(ctx, path, t.Tally("lines"))
}

func countLines(ctx context.Context, path string, count *int64) error {
	text, err := textfile.OpenText(ctx, path)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		*count++
	}
	return errors.Join(lines.Err(), text.Close())
}

func channels(ctx context.Context, t *Trial) error {
	n := t.Size("records", 5_000_000, 1000)
	t.Expect(func() Answer { return Answer{"rows": int64(n)} })
	// A failure ends the process, and these goroutines with it.
	in, out, received := make(chan order, 1024), make(chan order, 1024), make(chan int64)
	go func() {
		for i := 0; i < n && t.First(); i++ {
			in <- orderAt(i)
		}
		close(in)
	}()
	go func() {
		var rows int64
		for range out {
			rows++
		}
		received <- rows
	}()
	elapsed, err := t.Time(ctx, func(g *timely.Graph) { connect.ToChannel(connect.FromChannel(g, in, timely.Cadence{}), out) })
	if err == nil && t.First() {
		*t.Tally("rows") = <-received
	}
	t.Report("records_per_s", float64(n)/elapsed.Seconds())
	return err
}
