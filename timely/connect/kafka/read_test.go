package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/window"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestReadsEveryPartitionOnAnyWorkers(t *testing.T) {
	b := newBench(t)
	topic := b.topic(5)
	var want []string
	for partition := range int32(4) {
		from := len(want)
		for range 3000 * partition {
			want = append(want, strconv.Itoa(len(want)))
		}
		b.produce(topic, partition, want[from:]...)
	}
	for _, workers := range []int{1, 2, 7} {
		got, err := b.readAll(topic, timely.Config{Workers: workers})
		must(t, err)
		expect(t, got, want...)
	}
}

func TestReadsOnlyWhatIsCommitted(t *testing.T) {
	b := newBench(t)
	topic := b.topic(1)
	producer := b.producer(kgo.TransactionalID(topic))
	for _, value := range []string{"kept", "aborted", "kept", "aborted", "open"} {
		must(t, producer.BeginTransaction())
		if b.produceWith(producer, topic, 0, value); value != "open" {
			must(t, producer.EndTransaction(b.ctx, value == "kept"))
		}
	}
	got, err := b.readAll(topic, timely.Config{})
	must(t, err)
	expect(t, got, "kept", "kept")
}

func TestSince(t *testing.T) {
	b := newBench(t)
	topic, now := b.topic(2), time.Now()
	for i := range 4 {
		must(t, b.client.ProduceSync(b.ctx, &kgo.Record{
			Topic: topic, Partition: int32(min(i, 1)), Value: fmt.Append(nil, i), Timestamp: now.Add(time.Duration(i) * time.Second),
		}).FirstErr())
	}
	got, err := gather(b, timely.Config{}, func(g *timely.Graph) timely.Stream[string] {
		return Read(g, b.Cluster, topic, text, ReadOptions{StopAtEnd: true, Since: now.Add(2 * time.Second)})
	})
	must(t, err)
	expect(t, got, "2", "3")
}

func TestBadMessages(t *testing.T) {
	type reading struct{ Value float64 }
	b := newBench(t)
	topic := b.topic(2)
	b.produce(topic, 1, `{"value":1.5}`, `{"value":"x"}`, `{"Value":2}`)
	_, err := gather(b, timely.Config{}, func(g *timely.Graph) timely.Stream[reading] {
		return Read(g, b.Cluster, topic, DecodeJSON[reading](connect.ReadOptions{}), ReadOptions{StopAtEnd: true})
	})
	expectError(t, err, "topic "+topic+`: partition 1: offset 1: Value: "x" is not a number`)

	got, err := gather(b, timely.Config{}, func(g *timely.Graph) (all timely.Stream[string]) {
		good := Read(g, b.Cluster, topic, DecodeJSON[reading](connect.ReadOptions{}), ReadOptions{StopAtEnd: true, Rejects: func(bad timely.Stream[connect.BadRecord]) {
			all = timely.Map(bad, func(r connect.BadRecord) string { return fmt.Sprint(r.Partition, r.Position, r.Text) })
		}})
		return all.Concat(timely.Map(good, func(r reading) string { return fmt.Sprint(r) }))
	})
	must(t, err)
	expect(t, got, "{1.5}", "{2}", `1 1{"value":"x"}`)

	_, err = gather(b, timely.Config{}, func(g *timely.Graph) timely.Stream[int] {
		return Read(g, b.Cluster, topic, DecodeJSON[int](connect.ReadOptions{}), ReadOptions{StopAtEnd: true, Rejects: func(timely.Stream[connect.BadRecord]) {}})
	})
	expectError(t, err, "must be structs")
}

func TestNewPartitionsArePickedUp(t *testing.T) {
	b := newBench(t)
	topic := b.topic(1)
	next := tap(b, 2, func(g *timely.Graph) timely.Stream[string] {
		return Read(g, b.Cluster, topic, text, ReadOptions{EpochEvery: quickly, RefreshEvery: 4 * quickly})
	})
	b.produce(topic, 0, "a")
	got, err := next(1)
	must(t, err)
	_, err = b.admin.CreatePartitions(b.ctx, 2, topic)
	must(t, err)
	producer := b.producer()
	b.produceWith(producer, topic, 1, "b")
	b.produceWith(producer, topic, 2, "c")
	more, err := next(2)
	must(t, err)
	expect(t, append(got, more...), "a", "b", "c")
}

func TestAnIdlePartitionDoesNotHoldWindowsOpen(t *testing.T) {
	b := newBench(t)
	topic := b.topic(3)
	b.produce(topic, 0, "1", "2", "11", "25")
	next := tap(b, 2, func(g *timely.Graph) timely.Stream[int64] {
		seconds := ReadSplits(g, b.Cluster, topic, func(m Message) (int64, error) { return strconv.ParseInt(string(m.Value), 10, 64) },
			ReadOptions{EpochEvery: quickly, IdleAfter: 10 * quickly})
		events, _ := window.FromSplits(seconds, func(s int64) time.Time { return time.Unix(s, 0) }, 0)
		keyed := window.KeyBy(events, func(s int64) (bool, int64) { return true, s })
		counts := window.Aggregate(keyed, window.Tumbling(10*time.Second), window.Count[int64]())
		return timely.Map(counts.Values(), func(r window.Result[bool, int64]) int64 { return r.Value })
	})
	got, err := next(2)
	must(t, err)
	expect(t, got, "2", "1")
}

func TestAnOutageIsNotIdleness(t *testing.T) {
	const idleAfter = 300 * time.Millisecond
	f, cluster := fake(t)
	b := benchOn(t, cluster)
	topic := b.topic(2)
	var down atomic.Bool
	f.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if key := kmsg.Key(request.Key()); down.Load() && (key == kmsg.Fetch || key == kmsg.ListOffsets) {
			f.KeepControl()
			return nil, errors.New("the broker is down"), true
		}
		return nil, nil, false
	})
	next := tap(b, 2, func(g *timely.Graph) timely.Stream[string] {
		return timely.Map(ReadSplits(g, b.Cluster, topic, text, ReadOptions{EpochEvery: quickly, IdleAfter: idleAfter}), func(r window.SplitRecord[string]) string {
			return fmt.Sprint(map[window.Signal]string{window.Opened: "opened", window.Idle: "idle"}[r.Signal], r.Value)
		})
	})
	expectNext := func(want ...string) {
		t.Helper()
		got, err := next(len(want))
		must(t, err)
		expect(t, got, want...)
	}
	expectNext("opened", "opened")
	down.Store(true)
	time.Sleep(2 * idleAfter)
	b.produce(topic, 0, "a")
	b.produce(topic, 1, "b")
	down.Store(false)
	expectNext("a", "b")
	expectNext("idle", "idle")
	down.Store(true)
	expectNext("opened", "opened")
}

// timesOutWith requires an error with some text from a run that ends by its timeout. A busy
// machine may reach that before the brokers have said anything, so it tries longer ones.
func timesOutWith(t *testing.T, part string, run func(timeout time.Duration) error) {
	t.Helper()
	var err error
	for timeout := 100 * time.Millisecond; timeout < patience/4; timeout *= 2 {
		if err = run(timeout); err == nil || strings.Contains(err.Error(), part) {
			break
		}
	}
	expectError(t, err, part)
}

func TestFaultsOfTheClusterAreErrors(t *testing.T) {
	b := newBench(t)
	timesOutWith(t, "topic absent: the topic does not exist", func(timeout time.Duration) error {
		b.Timeout = timeout
		_, err := b.readAll("absent", timely.Config{})
		return err
	})
	_, err := gather(b, timely.Config{}, func(g *timely.Graph) timely.Stream[string] { return Read(g, Cluster{}, "t", text, ReadOptions{}) })
	expectError(t, err, "needs the address of a broker")

	timesOutWith(t, "no answer from 127.0.0.1", func(timeout time.Duration) error {
		f, cluster := fake(t)
		b = benchOn(t, cluster)
		b.create("t", 1)
		b.produce("t", 0, "a")
		b.Timeout = timeout
		next := tap(b, 1, func(g *timely.Graph) timely.Stream[string] {
			return Read(g, b.Cluster, "t", text, ReadOptions{EpochEvery: quickly, RefreshEvery: quickly})
		})
		if _, err := next(1); err != nil {
			return errors.New("it failed while the brokers were up")
		}
		f.Close()
		_, err := next(1)
		return err
	})
	_, err = b.readAll("t", timely.Config{})
	expectError(t, err, "no answer from 127.0.0.1")
}

func TestTLSAndSASL(t *testing.T) {
	server := httptest.NewTLSServer(nil) // for its certificate
	server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		_, cluster := fake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.Superuser(mechanism, "ann", "secret"),
			kfake.TLS(&tls.Config{Certificates: server.TLS.Certificates}))
		cluster.TLS, cluster.SASL = &tls.Config{RootCAs: roots}, SASL{mechanism, "ann", "secret"}
		b, g := benchOn(t, cluster), timely.NewGraph()
		Write(timely.Generate(g, "one", func(_ *timely.Vertex, out *timely.Output[string]) error { out.Send("a"); return nil }), b.Cluster, "t", message, WriteOptions{})
		must(t, timely.Run(b.ctx, g, timely.Config{Workers: 1}))
		got, err := b.readAll("t", timely.Config{Workers: 1})
		must(t, err)
		expect(t, got, "a")

		b.SASL.Password, b.Timeout = "wrong", 100*time.Millisecond
		_, err = b.readAll("t", timely.Config{Workers: 1})
		expectError(t, err, "SASL")
		b.TLS, b.Timeout = &tls.Config{}, 0
		_, err = b.readAll("t", timely.Config{Workers: 1})
		expectError(t, err, "certificate")
	}
}
