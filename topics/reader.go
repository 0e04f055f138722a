package topics

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Reader reads one topic outside any consumer group. It is not safe for
// concurrent use, and must be closed after any error but its context's.
type Reader struct {
	// Next is the offset after the last record handed out, by partition.
	Next Offsets

	cluster *Cluster
	topic   string
	client  *kgo.Client
}

// NewReader starts at the given offsets, or at the start if they are nil.
func (c *Cluster) NewReader(topic string, from Offsets) (*Reader, error) {
	r := &Reader{Next: make(Offsets, c.partitionsOf(topic)), cluster: c, topic: topic}
	copy(r.Next, from)
	at := map[int32]kgo.Offset{}
	for partition, offset := range r.Next {
		at[int32(partition)] = kgo.NewOffset().At(offset)
	}
	var err error
	r.client, err = c.NewClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: at}))
	return r, err
}

// Close releases the reader's connections.
func (r *Reader) Close() { r.client.Close() }

// Poll waits for records and hands each to see, stopping at its first error.
func (r *Reader) Poll(ctx context.Context, see func(*kgo.Record) error) error {
	fetches := r.client.PollFetches(ctx)
	for record := range fetches.RecordsAll() {
		if err := see(record); err != nil {
			return err
		}
		r.Next[record.Partition] = record.Offset + 1
	}
	if err := fetches.Err(); err != nil {
		return fmt.Errorf("reading %s: %w", r.topic, err)
	}
	return nil
}

// ReadTo polls until every record before ends has been seen. Some later ones
// may be seen too.
func (r *Reader) ReadTo(ctx context.Context, ends Offsets, see func(*kgo.Record) error) error {
	for r.Next.Behind(ends) > 0 {
		if err := r.Poll(ctx, see); err != nil {
			return err
		}
	}
	return nil
}

// CatchUp reads every record that the topic holds now.
func (r *Reader) CatchUp(ctx context.Context, see func(*kgo.Record) error) error {
	ends, err := r.cluster.Ends(ctx, r.topic)
	if err != nil {
		return err
	}
	return r.ReadTo(ctx, ends, see)
}

// Scan reads a topic once, from its start to its present end.
func (c *Cluster) Scan(ctx context.Context, topic string, see func(*kgo.Record) error) error {
	r, err := c.NewReader(topic, nil)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.CatchUp(ctx, see)
}

// Progress hears how far a long job has come in its present stage. A total of
// zero is unknown.
type Progress func(stage string, done, total int64)
