package topics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"pledger/ledger"
)

// Offsets holds one offset for each partition of a topic.
type Offsets []int64

// Behind counts the offsets between o and ends.
func (o Offsets) Behind(ends Offsets) (n int64) {
	for partition, end := range ends {
		n += max(end-o[partition], 0)
	}
	return n
}

// Sum adds the offsets up. Of the events topic's ends, it counts its records.
func (o Offsets) Sum() int64 { return make(Offsets, len(o)).Behind(o) }

// Ends returns the offsets that a topic's next records will get.
func (c *Cluster) Ends(ctx context.Context, topic string) (Offsets, error) {
	listed, err := c.Admin.ListEndOffsets(ctx, topic)
	return c.offsetsOf(topic, listed, err)
}

// Since returns the offsets of the first events received at or after a time.
func (c *Cluster) Since(ctx context.Context, t time.Time) (Offsets, error) {
	listed, err := c.Admin.ListOffsetsAfterMilli(ctx, max(t.UnixMilli(), 0), c.Events)
	return c.offsetsOf(c.Events, listed, err)
}

func (c *Cluster) offsetsOf(topic string, listed kadm.ListedOffsets, err error) (Offsets, error) {
	if err == nil {
		err = listed.Error()
	}
	offsets := make(Offsets, c.partitionsOf(topic))
	if err == nil && len(listed[topic]) != len(offsets) {
		err = ErrChanged
	}
	if err != nil {
		return nil, fmt.Errorf("listing the offsets of %s: %w", topic, err)
	}
	for partition := range offsets {
		offsets[partition] = listed[topic][int32(partition)].Offset
	}
	return offsets, nil
}

// Committed returns how far the processor has come, for the events and the
// loop topic. Everything before these offsets is in the derived topics and in
// the changelog.
func (c *Cluster) Committed(ctx context.Context) (map[string]Offsets, error) {
	fetched, err := c.Admin.FetchOffsets(ctx, c.Group)
	if err == nil {
		err = fetched.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", c.Group, err)
	}
	mark, committed := c.OutputMark(), map[string]Offsets{}
	for _, topic := range []string{c.Events, c.Loop} {
		committed[topic] = make(Offsets, c.Partitions)
		for partition := range c.Partitions {
			// Kafka's own tools leave no mark when they reset an offset.
			if o, ok := fetched.Lookup(topic, int32(partition)); ok && (o.Metadata == mark || !strings.HasPrefix(o.Metadata, markPrefix)) {
				committed[topic][partition] = max(o.At, 0)
			}
		}
	}
	return committed, nil
}

// Lag counts the records of the events and the loop topic that the processor
// has yet to commit. Only Barrier can tell that it is done with an event.
func (c *Cluster) Lag(ctx context.Context) (events, loop int64, err error) {
	committed, err := c.Committed(ctx)
	if err != nil {
		return 0, 0, err
	}
	eventEnds, err := c.Ends(ctx, c.Events)
	if err != nil {
		return 0, 0, err
	}
	loopEnds, err := c.Ends(ctx, c.Loop)
	if err != nil {
		return 0, 0, err
	}
	return committed[c.Events].Behind(eventEnds), committed[c.Loop].Behind(loopEnds), nil
}

// Barrier waits until every event acknowledged before the call, and all that
// follows from it, is in the derived topics and the changelog. It returns the
// changelog's ends, which a view must then reach.
func (c *Cluster) Barrier(ctx context.Context) (Offsets, error) {
	if _, err := c.drain(ctx, c.Events, nil); err != nil {
		return nil, err
	}
	var before Offsets
	for range ledger.MaxHops {
		ends, err := c.drain(ctx, c.Loop, before)
		if err != nil {
			return nil, err
		}
		if slices.Equal(ends, before) {
			break
		}
		before = ends
	}
	if err := c.Unchanged(ctx); err != nil {
		return nil, err
	}
	return c.Ends(ctx, c.Table)
}

// drain waits for the group to commit a topic's present ends, unless they are
// those that it is known to have committed.
func (c *Cluster) drain(ctx context.Context, topic string, known Offsets) (Offsets, error) {
	ends, err := c.Ends(ctx, topic)
	if err != nil || slices.Equal(ends, known) {
		return ends, err
	}
	for wait := time.Millisecond; ; wait = min(wait+wait/2, 25*time.Millisecond) {
		committed, err := c.Committed(ctx)
		if err != nil || committed[topic].Behind(ends) == 0 {
			return ends, err
		}
		if err := Pause(ctx, wait); err != nil {
			return nil, err
		}
	}
}
