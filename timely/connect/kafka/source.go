package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/connect/internal/beat"
	"github.com/gyre/gyre/timely/window"
)

const (
	defaultRefresh = 10 * time.Second
	// pollRecords bounds one turn of the vertex.
	pollRecords = 8192
	// idleSurveys is how many surveys there are, at least, within IdleAfter.
	idleSurveys = 4
	// A survey that is later than outageAfter shows an outage.
	outageAfter = time.Second
)

// source is the vertex that reads one worker's partitions. Two goroutines wait for
// Kafka in its place; positions move only as it sends.
type source[T any] struct {
	*ReadOptions
	cluster *Cluster
	topic   string
	decode  Decoder[T]
	vertex  *timely.Vertex
	out     *timely.Output[item[T]]
	clock   *beat.Clock
	owns    func(partition int32) bool
	resumed bool

	client     *kgo.Client
	stop       func()
	news       chan news
	partitions partitions
	heard      time.Time // when a message last came
	surveyed   time.Time // when the cluster last answered
	sent       bool      // in this epoch
}

// news is one of the things that the goroutines wait for.
type news struct {
	fetches kgo.Fetches
	survey  *survey
	err     error
}

func newSource[T any](v *timely.Vertex, out *timely.Output[item[T]], cluster *Cluster, topic string, decode Decoder[T], opts *ReadOptions) *source[T] {
	s := &source[T]{
		ReadOptions: opts, cluster: cluster, topic: topic, decode: decode, vertex: v, out: out,
		clock: beat.New(v, opts.EpochEvery), news: make(chan news, 2), partitions: partitions{},
	}
	worker, workers := v.Worker(), v.Workers()
	s.owns = func(partition int32) bool { return int(partition)%workers == worker }
	s.resumed, s.stop = v.Now().Epoch > 0, func() {}
	v.OnClose(func() { s.stop() })
	v.KeepInput("offsets", scope.BySplit, s.partitions)
	return s
}

func (s *source[T]) pull(epoch uint64) (timely.Status, error) {
	if s.clock.Enter(epoch) {
		s.sent = false
	}
	more, err := s.step()
	switch {
	case err != nil:
		return 0, fmt.Errorf("topic %s: %w", s.topic, err)
	case s.StopAtEnd && s.finished():
		return timely.Done, nil
	case s.clock.Due():
		s.noteOutage()
		return s.clock.End(!s.sent), nil
	case more:
		return timely.More, nil
	}
	return s.clock.Wait(), nil
}

// step handles what has come from Kafka, and reports whether anything had.
func (s *source[T]) step() (bool, error) {
	if s.client == nil {
		return true, s.start()
	}
	select {
	case n := <-s.news:
		if n.survey != nil {
			err := s.adopt(n.survey)
			s.noteIdle()
			return true, err
		}
		for _, fetch := range n.fetches {
			for _, topic := range fetch.Topics {
				for i := range topic.Partitions {
					if err := s.send(&topic.Partitions[i]); err != nil {
						return true, fmt.Errorf("partition %d: %w", topic.Partitions[i].Partition, err)
					}
				}
			}
		}
		return true, n.err
	default:
	}
	if s.StopAtEnd && time.Since(s.heard) > s.cluster.timeout() {
		return false, fmt.Errorf("no message has come for %v, short of the end", s.cluster.timeout())
	}
	return false, nil
}

// start holds up its worker until it knows the partitions, since the first epoch
// must announce them all.
func (s *source[T]) start() (err error) {
	s.client, err = s.cluster.connect(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(), // so that positions pass the ends of transactions
	)
	if err != nil {
		return err
	}
	var waiters sync.WaitGroup
	ctx, cancel := context.WithCancel(s.vertex.Context())
	s.stop = func() {
		cancel()
		waiters.Wait()
		s.client.Close()
	}
	since := s.Since
	if s.resumed {
		since = time.Time{}
	}
	first, err := s.survey(ctx, since)
	if err != nil {
		return err
	}
	for number := range s.partitions {
		if _, ok := first.extents[number]; !ok {
			return fmt.Errorf("it has no partition %d, which the checkpoint has", number)
		}
	}
	if err := s.adopt(first); err != nil {
		return err
	}
	waiters.Go(func() {
		for s.tell(ctx, news{fetches: s.client.PollRecords(ctx, pollRecords)}) {
			continue
		}
	})
	if !s.StopAtEnd {
		waiters.Go(func() { s.refresh(ctx) })
	}
	return nil
}

func (s *source[T]) tell(ctx context.Context, n news) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case s.news <- n:
		s.vertex.Wake()
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *source[T]) survey(ctx context.Context, since time.Time) (*survey, error) {
	var found survey
	err := s.cluster.patiently(ctx, func(ctx context.Context) (err error) {
		found, err = takeSurvey(ctx, s.client, s.topic, s.owns, since)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &found, nil
}

func (s *source[T]) idleAfter() time.Duration { return cmp.Or(s.IdleAfter, beat.DefaultIdleAfter) }

func (s *source[T]) surveyEvery() time.Duration {
	return min(cmp.Or(s.RefreshEvery, defaultRefresh), max(s.idleAfter()/idleSurveys, time.Millisecond))
}

// refresh finds new and idle partitions. It is also what notices that the cluster is gone,
// since fetches are retried for ever.
func (s *source[T]) refresh(ctx context.Context) {
	for {
		select {
		case <-time.After(s.surveyEvery()):
			found, err := s.survey(ctx, time.Time{})
			s.tell(ctx, news{survey: found, err: err})
		case <-ctx.Done():
			return
		}
	}
}

// adopt starts to fetch the partitions that are new to this vertex.
func (s *source[T]) adopt(found *survey) error {
	s.surveyed = time.Now()
	offsets := map[int32]kgo.Offset{}
	for number, e := range found.extents {
		p := s.partitions[number]
		if p == nil {
			p = &partition{position: position{found.topicID, e.since, -1}}
			s.partitions[number] = p
		}
		switch p.end = max(p.end, e.end); {
		case p.TopicID != found.topicID && p.TopicID != [16]byte{}:
			return errors.New("it is not the topic that was read before: it was deleted and made again, or is in another cluster")
		case p.open:
			continue
		case p.Next < e.first:
			return fmt.Errorf("partition %d: %w", number, p.lost(e.first))
		case p.Next > max(e.end, e.since):
			return fmt.Errorf("partition %d ends at offset %d, but was read up to %d", number, e.end, p.Next)
		}
		p.open, s.heard = true, time.Now()
		if p.ended = s.StopAtEnd && p.Next >= p.end; p.ended {
			s.signal(number, window.Ended)
		} else {
			offsets[number] = kgo.NoResetOffset().At(p.Next).WithEpoch(p.LeaderEpoch)
			s.signal(number, window.Opened)
		}
	}
	if len(offsets) > 0 {
		s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: offsets})
	}
	return nil
}

func (s *source[T]) send(fetched *kgo.FetchPartition) error {
	p := s.partitions[fetched.Partition]
	switch {
	case p == nil:
		return fetched.Err
	case p.ended:
		return nil
	case fetched.LogStartOffset > p.Next && (len(fetched.Records) == 0 || fetched.Records[0].Offset >= fetched.LogStartOffset):
		return p.lost(fetched.LogStartOffset)
	case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
		return fmt.Errorf("offset %d was deleted before it was read, or the log was cut back: %w", p.Next, fetched.Err)
	case fetched.Err != nil:
		return fmt.Errorf("offset %d: %w", p.Next, fetched.Err)
	}
	if s.heard = time.Now(); !s.StopAtEnd {
		p.end = max(p.end, fetched.LastStableOffset)
	}
	for _, r := range fetched.Records {
		if s.StopAtEnd && r.Offset >= p.end {
			p.Next = p.end
			break
		}
		if p.Next, p.LeaderEpoch = r.Offset+1, r.LeaderEpoch; r.Attrs.IsControl() {
			continue
		}
		value, err := s.decode(Message{r.Key, r.Value, r.Headers, r.Timestamp, r.Partition, r.Offset})
		if err == nil {
			p.quiet, p.idle = 0, false
			s.out.Send(item[T]{SplitRecord: window.SplitRecord[T]{Value: value, Split: r.Partition}})
		} else if err = s.reject(r, err); err != nil {
			return fmt.Errorf("offset %d: %w", r.Offset, err)
		}
	}
	s.sent = true
	if p.ended = s.StopAtEnd && p.Next >= p.end; p.ended {
		s.client.PauseFetchPartitions(map[string][]int32{s.topic: {fetched.Partition}})
		s.signal(fetched.Partition, window.Ended)
	}
	return nil
}

func (s *source[T]) reject(r *kgo.Record, cause error) error {
	switch {
	case errors.Is(cause, ErrSkip):
	case s.Rejects == nil, errors.As(cause, new(mistake)), errors.As(cause, new(*connect.AmbiguityError)):
		return cause
	default:
		s.out.Send(item[T]{Bad: &connect.BadRecord{Source: s.topic, Partition: r.Partition, Position: r.Offset, Text: string(r.Value), Cause: cause.Error()}})
	}
	return nil
}

func (s *source[T]) signal(number int32, signal window.Signal) {
	s.sent = true
	s.out.Send(item[T]{SplitRecord: window.SplitRecord[T]{Split: number, Signal: signal}})
}

// noteIdle follows a survey. Quiet is counted in surveys and not by the clock, since
// during an outage nobody knows whether messages are waiting, and those would be late.
func (s *source[T]) noteIdle() {
	for number, p := range s.partitions {
		if p.idle || p.Next < p.end {
			continue
		}
		if p.quiet += s.surveyEvery(); p.quiet > s.idleAfter() {
			p.idle = true
			s.signal(number, window.Idle)
		}
	}
}

// noteOutage makes idle partitions hold the watermark again while the cluster does not answer.
func (s *source[T]) noteOutage() {
	if s.StopAtEnd || time.Since(s.surveyed) < s.surveyEvery()+outageAfter {
		return
	}
	for number, p := range s.partitions {
		if p.quiet = 0; p.idle {
			p.idle = false
			s.signal(number, window.Opened)
		}
	}
}

func (s *source[T]) finished() bool {
	for _, p := range s.partitions {
		if !p.ended {
			return false
		}
	}
	return true
}
