// Package kafka reads and writes Kafka topics, exactly once.
//
// A source shares a topic's partitions among the workers and keeps their offsets in
// the checkpoint; it joins no consumer group. A sink writes each checkpoint's
// records in one transaction, which consumers must read with
// isolation.level=read_committed.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/gyre/gyre/timely/connect"
)

// A Cluster says how to reach Kafka.
type Cluster struct {
	// Brokers holds the host:port of one or more brokers.
	Brokers []string
	// TLS, if set, encrypts connections. An empty one trusts the system's authorities.
	TLS *tls.Config
	// SASL, if set, logs in.
	SASL SASL
	// Timeout is how long the cluster may be out of reach before that is an error:
	// a minute by default.
	Timeout time.Duration
	// Client holds further options for franz-go, such as other SASL mechanisms or
	// compression. Those that exactly-once delivery rests on cannot be overridden.
	Client []kgo.Opt
}

// SASL is a login.
type SASL struct {
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
	Mechanism      string
	User, Password string
}

func (c *Cluster) timeout() time.Duration { return cmp.Or(c.Timeout, time.Minute) }

func (c *Cluster) options() ([]kgo.Opt, error) {
	if len(c.Brokers) == 0 || slices.Contains(c.Brokers, "") {
		return nil, errors.New("a Kafka cluster needs the address of a broker")
	}
	opts := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.ClientID("gyre"), kgo.DisableClientMetrics()}
	if c.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(c.TLS))
	}
	login := scram.Auth{User: c.SASL.User, Pass: c.SASL.Password}
	switch strings.ToUpper(c.SASL.Mechanism) {
	case "PLAIN":
		opts = append(opts, kgo.SASL(plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism()))
	case "SCRAM-SHA-256":
		opts = append(opts, kgo.SASL(login.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		opts = append(opts, kgo.SASL(login.AsSha512Mechanism()))
	default:
		if c.SASL != (SASL{}) {
			return nil, fmt.Errorf("the SASL mechanism %q is not PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", c.SASL.Mechanism)
		}
	}
	return append(opts, c.Client...), nil
}

func (c *Cluster) check(topic string) error {
	if topic == "" {
		return errors.New("a Kafka topic needs a name")
	}
	_, err := c.options()
	return err
}

func (c *Cluster) connect(own ...kgo.Opt) (*kgo.Client, error) {
	opts, err := c.options()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(opts, own...)...)
}

// patiently calls request until it succeeds, fails for good, or the timeout passes.
func (c *Cluster) patiently(ctx context.Context, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	var cause error
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := request(limited)
		if err == nil || limited.Err() == nil && !mayPass(err) {
			return err
		}
		if cause == nil || limited.Err() == nil {
			cause = err
		}
		select {
		case <-time.After(pause):
		case <-limited.Done():
			return cmp.Or(ctx.Err(), fmt.Errorf("no answer from %s in %v (check the address, TLS and SASL): %w",
				strings.Join(c.Brokers, ", "), c.timeout(), cause))
		}
	}
}

// mayPass reports whether an error is the network's, or one that Kafka asks to be retried.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable || errors.Is(refusal, kerr.ConcurrentTransactions)
	}
	op, failed := errors.AsType[*net.OpError](err)
	return failed && op.Op != "remote error" || kgo.IsRetryableBrokerErr(err)
}

var errNoTopic = errors.New("the topic does not exist")

func describe(ctx context.Context, client *kgo.Client, topic string) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	} else if len(response.Topics) != 1 || response.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return kmsg.MetadataResponseTopic{}, errNoTopic
	}
	return response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// A Message is a Kafka record. A sink ignores its Partition and Offset, picks the
// partition by Key as the Java client does, and takes a zero Time for the present.
type Message struct {
	Key, Value []byte
	Headers    []Header
	Time       time.Time
	Partition  int32
	Offset     int64
}

// A Header is a key and a value that travel with a message.
type Header = kgo.RecordHeader

// A Decoder turns a message into a record. Many workers call it at once. Its error
// makes the message a bad record, unless that is [ErrSkip].
type Decoder[T any] func(m Message) (T, error)

// ErrSkip is what a [Decoder] returns for a message that is of no interest.
var ErrSkip = errors.New("skip this message")

// An Encoder turns a record into a message, which keeps the slices that it is given.
type Encoder[T any] func(record T) (Message, error)

// mistake is a decoder's error that is the program's fault, and not the message's.
type mistake struct{ error }

// DecodeJSON reads each message's value as [connect.ReadJSONLines] reads a line.
func DecodeJSON[T any](opts connect.ReadOptions) Decoder[T] {
	var decoders sync.Pool
	return func(m Message) (record T, err error) {
		decode, ok := decoders.Get().(func([]byte) (T, error))
		if !ok {
			if decode, err = connect.NewJSONDecoder[T](opts); err != nil {
				return record, mistake{err}
			}
		}
		record, err = decode(m.Value)
		decoders.Put(decode)
		return record, err
	}
}

// EncodeJSON writes each record as [connect.WriteJSONLines] writes a line. The
// message's key is what key returns, or none if key is nil.
func EncodeJSON[T any](key func(T) string) Encoder[T] {
	var mu sync.Mutex
	var text []byte
	encode, unfit := connect.NewJSONEncoder[T](connect.WriteOptions{})
	return func(record T) (m Message, err error) {
		if unfit != nil {
			return m, unfit
		}
		if key != nil {
			m.Key = []byte(key(record))
		}
		mu.Lock()
		defer mu.Unlock()
		text, err = encode(text[:0], record)
		m.Value = slices.Clone(text)
		return m, err
	}
}
