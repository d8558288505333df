package kafka_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/connect/kafka"
)

func Example() {
	type Click struct{ User, Page string }
	broker := kfake.MustCluster(kfake.SeedTopics(3, "clicks"))
	cluster := kafka.Cluster{Brokers: broker.ListenAddrs()}

	writer := timely.NewGraph()
	clicks := connect.FromSeq(writer, slices.Values([]Click{{"ann", "/"}, {"bob", "/help"}}), timely.Cadence{})
	kafka.Write(clicks, cluster, "clicks", kafka.EncodeJSON(func(c Click) string { return c.User }), kafka.WriteOptions{})

	reader := timely.NewGraph()
	clicks = kafka.Read(reader, cluster, "clicks", kafka.DecodeJSON[Click](connect.ReadOptions{}), kafka.ReadOptions{StopAtEnd: true})
	timely.Inspect(clicks, func(_ timely.Time, c Click) { fmt.Println(c.User, c.Page) })

	for _, g := range []*timely.Graph{writer, reader} {
		if err := timely.Run(context.Background(), g, timely.Config{}); err != nil {
			log.Fatal(err)
		}
	}
	broker.Close()
	// Unordered output:
	// ann /
	// bob /help
}
