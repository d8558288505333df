package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

func TestMain(m *testing.M) {
	runJob()
	goleak.VerifyTestMain(m)
}

const quickly = 5 * time.Millisecond

var patience = 30*time.Second + time.Duration(kills)*time.Second

// kills is how often the crash test kills a process.
var kills, _ = strconv.Atoi(cmp.Or(os.Getenv("GYRE_KILLS"), "6"))

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func expect(t testing.TB, got []string, want ...string) {
	t.Helper()
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("got %d: %.400q\nwant %d: %.400q", len(got), strings.Join(got, " "), len(want), strings.Join(want, " "))
	}
}

func fake(t testing.TB, opts ...kfake.Opt) (*kfake.Cluster, Cluster) {
	f, err := kfake.NewCluster(opts...)
	must(t, err)
	t.Cleanup(f.Close)
	return f, Cluster{Brokers: f.ListenAddrs()}
}

// A bench is a cluster to test against: the brokers in GYRE_KAFKA, or else three
// fake ones on loopback.
type bench struct {
	Cluster
	t      testing.TB
	ctx    context.Context
	client *kgo.Client
	admin  *kadm.Client
}

func newBench(t testing.TB) *bench {
	if brokers := os.Getenv("GYRE_KAFKA"); brokers != "" {
		return benchOn(t, Cluster{Brokers: strings.Split(brokers, ",")})
	}
	_, cluster := fake(t)
	return benchOn(t, cluster)
}

func benchOn(t testing.TB, cluster Cluster) *bench {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	// Tests change topics faster than a client expects.
	cluster.Client = append(cluster.Client, kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond))
	b := &bench{Cluster: cluster, t: t, ctx: ctx}
	b.client = b.producer()
	b.admin = kadm.NewClient(b.client)
	return b
}

func (b *bench) producer(opts ...kgo.Opt) *kgo.Client {
	client, err := b.connect(append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	must(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *bench) topic(partitions int32) string {
	name := "gyre-test-" + rand.Text()[:8]
	b.create(name, partitions)
	b.t.Cleanup(func() { _, _ = b.admin.DeleteTopic(b.ctx, name) }) // the test may have stopped the cluster
	return name
}

func (b *bench) create(name string, partitions int32) {
	_, err := b.admin.CreateTopic(b.ctx, partitions, -1, nil, name)
	must(b.t, err)
	for { // real brokers hear of it a little later
		if _, err := takeSurvey(b.ctx, b.client, name, func(int32) bool { return true }, time.Time{}); err == nil {
			return
		}
		must(b.t, b.ctx.Err())
		time.Sleep(quickly)
	}
}

func (b *bench) produceWith(client *kgo.Client, topic string, partition int32, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	must(b.t, client.ProduceSync(b.ctx, records...).FirstErr())
}

func (b *bench) produce(topic string, partition int32, values ...string) {
	b.produceWith(b.client, topic, partition, values...)
}

// consume returns the values that a plain read-committed consumer sees, up to a last
// message that it adds to each partition.
func (b *bench) consume(topic string, partitions int32) (values []string) {
	last := "last " + rand.Text()
	for partition := range partitions {
		b.produce(topic, partition, last)
	}
	consumer, err := b.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	must(b.t, err)
	defer consumer.Close()
	for partitions > 0 {
		fetches := consumer.PollFetches(b.ctx)
		must(b.t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			if value := string(r.Value); value == last {
				partitions--
			} else if !strings.HasPrefix(value, "last ") {
				values = append(values, value)
			}
		})
	}
	return values
}

func text(m Message) (string, error) { return string(m.Value), nil }

func message(value string) (Message, error) { return Message{Value: []byte(value)}, nil }

// gather runs a graph and returns its records, printed.
func gather[T any](b *bench, config timely.Config, build func(*timely.Graph) timely.Stream[T]) (all []string, err error) {
	g := timely.NewGraph()
	timely.Subscribe(build(g), func(_ uint64, records []T) error {
		for _, record := range records {
			all = append(all, fmt.Sprint(record))
		}
		return nil
	})
	err = timely.Run(b.ctx, g, config)
	return all, err
}

func (b *bench) readAll(topic string, config timely.Config) ([]string, error) {
	return gather(b, config, func(g *timely.Graph) timely.Stream[string] {
		return Read(g, b.Cluster, topic, text, ReadOptions{StopAtEnd: true})
	})
}

// tap starts a graph, and returns a function that waits for its next n records.
func tap[T any](b *bench, workers int, build func(*timely.Graph) timely.Stream[T]) func(n int) ([]string, error) {
	g := timely.NewGraph()
	result := timely.Collect(build(g))
	run, err := timely.Start(b.ctx, g, timely.Config{Workers: workers})
	must(b.t, err)
	next, stop := iter.Pull2(connect.Values(b.ctx, result))
	b.t.Cleanup(func() {
		stop()
		_ = run.Close() // the test has seen any failure
	})
	return func(n int) (got []string, err error) {
		for range n {
			record, err, _ := next()
			if err != nil {
				return got, err
			}
			got = append(got, fmt.Sprint(record))
		}
		return got, nil
	}
}
