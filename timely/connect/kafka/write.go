package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/gyre/gyre/timely"
)

// WriteOptions adjust a sink. The zero value works.
type WriteOptions struct {
	// Name starts the sink's transactional id and consumer group, NAME-TOPIC-JOB,
	// which access rules may need to know: "gyre" by default. Two sinks of one job to
	// one topic need different names.
	Name string
	// TransactionTimeout is how long a commit may take, and how long one that a crash
	// left open holds up consumers if the job does not restart: 5 minutes by default.
	TransactionTimeout time.Duration
}

// Write sends a stream to a topic, in order of epoch. With checkpoints on, each
// one's records are one transaction, and a read-committed consumer sees each record
// once whatever crashes. The topic must exist.
func Write[T any](in timely.Stream[T], cluster Cluster, topic string, encode Encoder[T], opts WriteOptions) *timely.Probe {
	in.Scope().Refuse(cluster.check(topic))
	if encode == nil {
		in.Scope().Refuse(errors.New("a Kafka sink needs an encoder"))
	}
	return timely.Deliver(in, "write "+topic, newSink(cluster, topic, encode, opts))
}

// sink keeps its position as a consumer group's offset, which Kafka commits in the
// same transaction as the records. The transactional id fences earlier attempts.
type sink[T any] struct {
	cluster Cluster
	topic   string
	encode  Encoder[T]
	name    string
	timeout time.Duration

	attempt  timely.Attempt
	id       string
	client   *kgo.Client
	producer int64 // with epoch, as of Open: if the client renews them, it has lost records
	epoch    int16
	position uint64
	broken   error
}

func newSink[T any](cluster Cluster, topic string, encode Encoder[T], opts WriteOptions) *sink[T] {
	return &sink[T]{
		cluster: cluster, topic: topic, encode: encode,
		name: cmp.Or(opts.Name, "gyre"), timeout: cmp.Or(opts.TransactionTimeout, 5*time.Minute),
	}
}

// claims holds the open sinks of this process. Two with one id would share a position.
var claims sync.Map

type claim struct {
	id      string
	attempt uint64
}

var errFenced = errors.New("a later run of the job has taken over")

func (s *sink[T]) describe(err error) error {
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) {
		err = fmt.Errorf("%w, or the transaction timed out: %w", errFenced, err)
	}
	if err != nil {
		return fmt.Errorf("writing to topic %s: %w", s.topic, err)
	}
	return nil
}

func (s *sink[T]) Open(ctx context.Context, attempt timely.Attempt) (_ uint64, err error) {
	s.attempt, s.id, s.broken = attempt, s.name+"-"+s.topic+"-"+cmp.Or(attempt.Job, rand.Text()), nil
	if _, taken := claims.LoadOrStore(claim{s.id, attempt.Number}, nil); taken {
		return 0, s.describe(errors.New("another sink writes to it under the same WriteOptions.Name"))
	}
	// These versions select the first transaction protocol, which every broker has.
	s.client, err = s.cluster.connect(kgo.TransactionalID(s.id), kgo.TransactionTimeout(s.timeout), kgo.MaxVersions(kversion.V3_7_0()),
		kgo.RecordDeliveryTimeout(max(s.cluster.timeout(), time.Second)))
	if err == nil {
		err = s.cluster.patiently(ctx, s.takeOver)
	}
	if err != nil {
		return 0, errors.Join(s.describe(err), s.Close(false))
	}
	return s.position, nil
}

// takeOver reads the position twice: first so as not to fence a later attempt, and
// again once taking the id has settled any transaction that was under way.
func (s *sink[T]) takeOver(ctx context.Context) (err error) {
	if _, err := describe(ctx, s.client, s.topic); err != nil {
		return err
	}
	if err := s.fetchPosition(ctx, false); err != nil {
		return err
	}
	if s.producer, s.epoch, err = s.client.ProducerID(ctx); err != nil {
		return err
	}
	return s.fetchPosition(ctx, true)
}

func (s *sink[T]) fetchPosition(ctx context.Context, settled bool) error {
	if s.attempt.Job == "" {
		return nil
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = s.id, settled
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: s.topic, Partitions: []int32{0}}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	if s.position = 0; response.ErrorCode == kerr.GroupIDNotFound.Code {
		return nil
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
			if s.position = uint64(max(p.Offset, 0)); p.Metadata != nil {
				if last, err := strconv.ParseUint(*p.Metadata, 10, 64); err == nil && last > s.attempt.Number {
					return errFenced
				}
			}
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func (s *sink[T]) Commit(ctx context.Context, epochs []timely.Epoch[T], next uint64) error {
	// After a failure the client could win the id back, so it is not used again.
	if s.broken == nil {
		ctx, cancel := context.WithTimeout(ctx, s.timeout)
		defer cancel()
		s.broken = s.describe(s.commit(ctx, epochs, next))
	}
	return s.broken
}

func (s *sink[T]) commit(ctx context.Context, epochs []timely.Epoch[T], next uint64) error {
	if err := s.client.BeginTransaction(); err != nil {
		return err
	}
	if err := s.produce(ctx, epochs); err != nil {
		return err
	}
	if s.attempt.Job != "" {
		if err := s.cluster.patiently(ctx, func(ctx context.Context) error { return s.addPosition(ctx, next) }); err != nil {
			return err
		}
	}
	if err := s.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return err
	}
	s.position = next
	return nil
}

func (s *sink[T]) produce(ctx context.Context, epochs []timely.Epoch[T]) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	done := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	for _, epoch := range epochs {
		for _, record := range epoch.Records {
			m, err := s.encode(record)
			if err != nil || ctx.Err() != nil {
				return cmp.Or(err, context.Cause(ctx))
			}
			s.client.Produce(ctx, &kgo.Record{Topic: s.topic, Key: m.Key, Value: m.Value, Headers: m.Headers, Timestamp: m.Time}, done)
		}
	}
	err := s.client.Flush(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

// addPosition puts the position in the open transaction. The client does that only
// for a group that it is a member of.
func (s *sink[T]) addPosition(ctx context.Context, position uint64) error {
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = s.id, s.id, s.producer, s.epoch
	added, err := add.RequestWith(ctx, s.client)
	if err == nil {
		err = kerr.ErrorForCode(added.ErrorCode)
	}
	if err != nil {
		return err
	}
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset, offset.Metadata = int64(position), new(strconv.FormatUint(s.attempt.Number, 10))
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = s.id, s.id, s.producer, s.epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	committed, err := commit.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	if len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1 {
		return errors.New("the broker did not acknowledge the sink's position")
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}

// abortTimeout bounds an abort that only spares consumers a wait.
const abortTimeout = time.Second

func (s *sink[T]) Close(bool) error {
	claims.Delete(claim{s.id, s.attempt.Number})
	if s.client == nil {
		return nil
	}
	if s.broken != nil && !errors.Is(s.broken, errFenced) {
		ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
		defer cancel()
		if s.client.AbortBufferedRecords(ctx) == nil {
			_ = s.client.EndTransaction(ctx, kgo.TryAbort) // else the next Open or the timeout aborts it
		}
	}
	s.client.Close()
	s.client = nil
	return nil
}
