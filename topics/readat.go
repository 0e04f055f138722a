package topics

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var decompressor = kgo.DefaultDecompressor()

// ReadAt returns some records of a partition from an offset before its end, and
// the offset that follows them. It keeps no state and opens no connection of
// its own, which suits a caller that is at another place each time.
func (c *Cluster) ReadAt(ctx context.Context, topic string, partition int32, offset int64) ([]*kgo.Record, int64, error) {
	metadata, err := c.Admin.Metadata(ctx, topic) // from the client's cache, if that is fresh
	if err != nil {
		return nil, 0, err
	}
	detail, known := metadata.Topics[topic].Partitions[partition]
	if !known {
		return nil, 0, ErrChanged
	}
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = partition, offset, fetchBytes/2
	request := kmsg.NewPtrFetchRequest()
	// Asking by ID keeps a topic that was made anew from passing for the old one.
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: c.ids[topic], Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	response, err := request.RequestWith(ctx, c.client.Broker(int(detail.Leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, 0, errors.New("the broker's answer lacks the partition")
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: topic, Partition: partition}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], decompressor, nil)
	if errors.Is(fetched.Err, kerr.OffsetOutOfRange) { // compaction can move a partition's start
		listed, err := c.Admin.ListStartOffsets(ctx, topic)
		if starts, err := c.offsetsOf(topic, listed, err); err == nil && starts[partition] > offset {
			return nil, starts[partition], nil
		}
	}
	if fetched.Err == nil && next == offset { // a new leader has yet to learn the end
		return nil, next, Pause(ctx, 50*time.Millisecond)
	}
	return fetched.Records, next, fetched.Err
}
