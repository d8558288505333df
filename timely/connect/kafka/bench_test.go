package kafka

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

// BenchmarkWriteAndRead puts JSON through a topic, beside a plain consumer that decodes nothing.
func BenchmarkWriteAndRead(b *testing.B) {
	const records = 500_000
	type order struct {
		Customer int
		Product  string
	}
	for _, workers := range []int{1, 2} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			cluster, took := newBench(b), map[string]time.Duration{}
			timed := func(name string, build func(*timely.Graph)) {
				g, start := timely.NewGraph(), time.Now()
				build(g)
				must(b, timely.Run(b.Context(), g, timely.Config{Workers: workers}))
				took[name] += time.Since(start)
			}
			for b.Loop() {
				topic := cluster.topic(4)
				timed("written/s", func(g *timely.Graph) {
					Write(timely.Generate(g, "orders", func(_ *timely.Vertex, out *timely.Output[order]) error {
						for i := range records / workers {
							out.Send(order{i, "tea"})
						}
						return nil
					}), cluster.Cluster, topic, EncodeJSON(func(o order) string { return strconv.Itoa(o.Customer) }), WriteOptions{})
				})
				timed("read/s", func(g *timely.Graph) {
					timely.NewProbe(Read(g, cluster.Cluster, topic, DecodeJSON[order](connect.ReadOptions{}), ReadOptions{StopAtEnd: true}))
				})
				start := time.Now()
				consumer, err := cluster.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
				must(b, err)
				for n := 0; n < records && cluster.ctx.Err() == nil; {
					n += consumer.PollFetches(cluster.ctx).NumRecords()
				}
				took["plain-read/s"] += time.Since(start)
				consumer.Close()
			}
			for name, elapsed := range took {
				b.ReportMetric(float64(records*b.N)/elapsed.Seconds(), name)
			}
		})
	}
}
