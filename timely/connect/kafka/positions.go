package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// A position is how far a partition has been read, as a checkpoint keeps it.
type position struct {
	TopicID [16]byte
	Next    int64
	// LeaderEpoch is that of the last message, or -1. It shows a log that was cut back.
	LeaderEpoch int32
}

type partition struct {
	position
	saved  position
	end    int64         // the last stable offset, as far as is known
	quiet  time.Duration // for how long it has been seen to have nothing new
	open   bool          // it is being fetched
	idle   bool
	ended  bool
	stored bool // saved is in a checkpoint
}

// partitions is a vertex's share of a topic, by number.
type partitions map[int32]*partition

func (ps partitions) Save(w scope.StateWriter) error {
	for number, p := range ps {
		if p.saved == p.position && !w.Full() && p.stored {
			continue
		}
		chunk, err := exchange.CodecFor[position]().Append(nil, []position{p.position})
		if err != nil {
			return err
		}
		p.saved, p.stored = p.position, true
		w.Replace(int(number), chunk)
	}
	return nil
}

func (ps partitions) Load(part int, chunk []byte) error {
	saved, _, err := exchange.CodecFor[position]().Decode(nil, chunk)
	if err != nil || len(saved) != 1 {
		return errors.Join(errors.New("the positions in the checkpoint are not a Kafka source's"), err)
	}
	ps[int32(part)] = &partition{position: saved[0]}
	return nil
}

// An extent is what a partition holds.
type extent struct {
	first, end int64
	since      int64 // the first offset at or after some time, or end
}

// A survey is the state of some of a topic's partitions.
type survey struct {
	topicID [16]byte
	extents map[int32]extent
}

func takeSurvey(ctx context.Context, client *kgo.Client, topic string, owns func(int32) bool, since time.Time) (survey, error) {
	metadata, err := describe(ctx, client, topic)
	s := survey{metadata.TopicID, map[int32]extent{}}
	var numbers []int32
	for _, p := range metadata.Partitions {
		if owns(p.Partition) {
			numbers = append(numbers, p.Partition)
		}
	}
	if err != nil || len(numbers) == 0 {
		return s, err
	}
	const latest, earliest = -1, -2
	stamps := []int64{latest, earliest}
	if !since.IsZero() {
		stamps = append(stamps, max(since.UnixMilli(), 0))
	}
	for _, stamp := range stamps {
		offsets, err := listOffsets(ctx, client, topic, numbers, stamp)
		if err != nil {
			return s, err
		}
		for number, offset := range offsets {
			e := s.extents[number]
			switch {
			case stamp == latest:
				e.end = offset
			case stamp == earliest:
				e.first, e.since = offset, offset
			case offset < 0:
				e.since = max(e.first, e.end)
			default:
				e.since = offset
			}
			s.extents[number] = e
		}
	}
	return s, nil
}

func listOffsets(ctx context.Context, client *kgo.Client, topic string, numbers []int32, stamp int64) (map[int32]int64, error) {
	const readCommitted = 1
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for _, number := range numbers {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = number, stamp
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				client.ForceMetadataRefresh()
				return nil, fmt.Errorf("partition %d: %w", p.Partition, err)
			}
			offsets[p.Partition] = p.Offset
		}
	}
	return offsets, nil
}

func (p *position) lost(first int64) error {
	return fmt.Errorf("offsets %d to %d were deleted before they were read, as by the topic's retention", p.Next, first-1)
}
