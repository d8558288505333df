package connect_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

type order struct {
	Time     time.Time
	Customer int64
	Product  string
	Quantity int
	Price    float64
}

func orders(n int, format string) string {
	var text bytes.Buffer
	random, start := rand.New(rand.NewPCG(1, 2)), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range n {
		at := start.Add(time.Duration(i) * time.Second).Format(time.RFC3339)
		fmt.Fprintf(&text, format, at, random.IntN(1e7), fmt.Sprint("product ", random.IntN(500)), random.IntN(20), random.Float64()*1000)
	}
	return text.String()
}

func BenchmarkRead(b *testing.B) {
	const rows, header = 500_000, "time,customer,product,quantity,price\n"
	for _, c := range []struct{ name, header, format string }{
		{"csv", header, "%s,%d,%s,%d,%.2f\n"},
		{"quoted", header, `"%s","%d","%s","%d","%.2f"` + "\r\n"},
		{"gzip", header, "%s,%d,%s,%d,%.2f\n"},
		{"json", "", `{"time":"%s","customer":%d,"product":"%s","quantity":%d,"price":%.2f}` + "\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			text := c.header + orders(rows, c.format)
			size := len(text)
			if c.name == "gzip" {
				text = gzipped(b, text)
			}
			path := save(b, "orders", text)
			for _, workers := range []int{1, 2} {
				b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
					b.SetBytes(int64(size))
					b.ReportAllocs()
					for b.Loop() {
						g := timely.NewGraph()
						timely.NewProbe(connect.Read[order](g, path, connect.ReadOptions{}))
						must(b, timely.Run(b.Context(), g, timely.Config{Workers: workers}))
					}
					b.ReportMetric(rows*float64(b.N)/b.Elapsed().Seconds(), "records/s")
				})
			}
		})
	}
}

func BenchmarkCopyCSV(b *testing.B) {
	text := "time,customer,product,quantity,price\n" + orders(500_000, "%s,%d,%s,%d,%.2f\n")
	path := save(b, "orders", text)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		g := timely.NewGraph()
		connect.WriteCSV(connect.Read[order](g, path, connect.ReadOptions{}), filepath.Join(filepath.Dir(path), "copy"), connect.WriteOptions{})
		must(b, timely.Run(b.Context(), g, timely.Config{Workers: 2}))
	}
}
