package topics

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
)

// Bytes is the goka codec of every topic. A codec's error would stop a
// processor at the same record for ever, so decoding happens in the callback.
type Bytes struct{}

// Encode implements goka.Codec.
func (Bytes) Encode(value any) ([]byte, error) { return value.([]byte), nil }

// Decode implements goka.Codec.
func (Bytes) Decode(data []byte) (any, error) { return data, nil }

// GokaLog passes goka's chatter on at debug level. Its errors reach the caller anyway.
type GokaLog struct{ *slog.Logger }

// Print implements goka.Logger.
func (l GokaLog) Print(args ...any) { l.Debug(fmt.Sprint(args...)) }

// Println implements goka.Logger.
func (l GokaLog) Println(args ...any) { l.Print(args...) }

// Printf implements goka.Logger.
func (l GokaLog) Printf(format string, args ...any) { l.Debug(fmt.Sprintf(format, args...)) }

// TopicManager tells goka about the topics and never lets it create one: its
// own would give the loop topic an hour's retention.
func (c *Cluster) TopicManager(ctx context.Context) goka.TopicManagerBuilder {
	return func([]string) (goka.TopicManager, error) { return topicManager{ctx, c}, nil }
}

type topicManager struct {
	ctx context.Context
	c   *Cluster
}

func (topicManager) EnsureTableExists(string, int) error                         { return nil }
func (topicManager) EnsureStreamExists(string, int) error                        { return nil }
func (topicManager) EnsureTopicExists(string, int, int, map[string]string) error { return nil }
func (topicManager) Close() error                                                { return nil }

func (m topicManager) Partitions(string) ([]int32, error) {
	partitions := make([]int32, m.c.Partitions)
	for i := range partitions {
		partitions[i] = int32(i)
	}
	return partitions, nil
}

func (m topicManager) GetOffset(topic string, partition int32, at int64) (int64, error) {
	list := m.c.Admin.ListEndOffsets
	if at == sarama.OffsetOldest {
		list = m.c.Admin.ListStartOffsets
	}
	listed, err := list(m.ctx, topic)
	offsets, err := m.c.offsetsOf(topic, listed, err)
	if err != nil {
		return 0, err
	}
	return offsets[partition], nil
}
