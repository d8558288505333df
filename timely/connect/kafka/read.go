package kafka

import (
	"errors"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/window"
)

// ReadOptions adjust a source. The zero value reads every committed message that
// the topic has, and waits for more.
type ReadOptions struct {
	// Since skips the messages stamped before it; time.Now() skips all that exist.
	// It does not apply to partitions that a checkpoint has, or that appear later.
	Since time.Time
	// StopAtEnd ends the source at the offsets that the topic had when it was opened.
	StopAtEnd bool
	// Rejects, if set, is called as the graph is built with the stream of messages
	// that could not be decoded. Otherwise such a message ends the computation.
	Rejects func(bad timely.Stream[connect.BadRecord])
	// EpochEvery is how long an epoch stays open: 100 ms by default.
	EpochEvery time.Duration
	// IdleAfter is how long a partition is quiet, with nothing left to read, before
	// [ReadSplits] stops it from holding the watermark back: 10 s by default. An outage
	// of the cluster does not count.
	IdleAfter time.Duration
	// RefreshEvery is how often to look for new partitions: 10 s by default.
	RefreshEvery time.Duration
}

// Read streams a topic's committed messages. Messages that retention removed before
// they were read are an error, and so is a topic that was deleted and made again.
func Read[T any](g *timely.Graph, cluster Cluster, topic string, decode Decoder[T], opts ReadOptions) timely.Stream[T] {
	return read(g, cluster, topic, decode, opts, func(out *timely.Output[T], r *window.SplitRecord[T]) {
		if r.Signal == window.Data {
			out.Send(r.Value)
		}
	})
}

// ReadSplits is [Read] for [window.FromSplits], which then keeps a watermark for
// each partition.
func ReadSplits[T any](g *timely.Graph, cluster Cluster, topic string, decode Decoder[T], opts ReadOptions) timely.Stream[window.SplitRecord[T]] {
	return read(g, cluster, topic, decode, opts, func(out *timely.Output[window.SplitRecord[T]], r *window.SplitRecord[T]) { out.Send(*r) })
}

// An item is what the source vertex sends: a record, a signal or a bad record.
type item[T any] struct {
	window.SplitRecord[T]
	Bad *connect.BadRecord
}

func read[T, U any](g *timely.Graph, cluster Cluster, topic string, decode Decoder[T], opts ReadOptions,
	send func(*timely.Output[U], *window.SplitRecord[T]),
) timely.Stream[U] {
	g.Root().Refuse(cluster.check(topic))
	if decode == nil || opts.EpochEvery < 0 || opts.IdleAfter < 0 || opts.RefreshEvery < 0 {
		g.Root().Refuse(errors.New("a Kafka source needs a decoder, and durations that are not negative"))
	}
	items := timely.Source(g, "read "+topic, func(v *timely.Vertex, out *timely.Output[item[T]]) timely.Pull {
		return newSource(v, out, &cluster, topic, decode, &opts).pull
	})
	stage := scope.NewStage(g.Root(), "sort out "+topic)
	inlet := scope.AddInput(stage, items, exchange.Pipeline[item[T]]())
	good, bad := scope.AddOutput[U](stage), scope.AddOutput[connect.BadRecord](stage)
	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		out, rejects := good.Open(v), bad.Open(v)
		inlet.OnRecv(v, func(_ timely.Time, batch []item[T]) error {
			for i := range batch {
				if batch[i].Bad != nil {
					rejects.Send(*batch[i].Bad)
				} else {
					send(out, &batch[i].SplitRecord)
				}
			}
			return nil
		})
	})
	if opts.Rejects != nil {
		opts.Rejects(bad.Stream())
	}
	return good.Stream()
}
