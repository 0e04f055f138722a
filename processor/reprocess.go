package processor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/topics"
)

// Reprocessed is the outcome of Reprocess.
type Reprocessed struct {
	// Deliveries counts the records that were read again.
	Deliveries int64 `json:"deliveries"`
	// Withdrawn counts the documents that no event accounts for, now deleted.
	Withdrawn int `json:"withdrawn"`
	// Pending is true if the offsets were reset but no processor runs in this
	// process. The next one to start does the work.
	Pending bool `json:"pending"`
}

// Reprocess pauses the processor, rewinds the group to the events received at
// or after since (all of them, if it is zero), resumes, and waits until they
// have been read again. Once the offsets are reset the work goes on whatever
// becomes of ctx.
func (p *Processor) Reprocess(ctx context.Context, since time.Time, progress topics.Progress) (result Reprocessed, err error) {
	if !p.reprocessing.TryLock() {
		return result, errors.New("a reprocess is already running")
	}
	defer p.reprocessing.Unlock()
	c := p.cluster
	if err := p.alone(ctx); err != nil {
		return result, err
	}
	ends, err := c.Ends(ctx, c.Events)
	if err != nil {
		return result, err
	}
	resume := p.pause()
	from, before, err := p.rewind(ctx, since)
	resume()
	if result.Deliveries, result.Pending = from.Behind(ends), !p.started.Load(); err != nil || result.Pending {
		return result, err
	}
	for left := result.Deliveries; left > 0; {
		if err := topics.Pause(ctx, 50*time.Millisecond); err != nil {
			return result, err
		}
		committed, err := c.Committed(ctx)
		if err != nil {
			return result, err
		}
		left = committed[c.Events].Behind(ends)
		progress("reading events again", result.Deliveries-left, result.Deliveries)
	}
	if _, err := c.Barrier(ctx); err != nil || from.Sum() > 0 {
		return result, err
	}
	for topic, ends := range before {
		withdrawn, err := p.sweep(ctx, topic, ends)
		if result.Withdrawn += withdrawn; err != nil {
			return result, err
		}
	}
	return result, nil
}

// alone fails, naming them, if processors run in other processes.
func (p *Processor) alone(ctx context.Context) error {
	groups, err := p.cluster.Admin.DescribeGroups(ctx, p.cluster.Group)
	if err == nil {
		err = groups.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("listing the processors: %w", err)
	}
	var others []string
	for _, m := range groups[p.cluster.Group].Members {
		if m.ClientID != p.clientID {
			others = append(others, m.ClientID+" at "+strings.TrimPrefix(m.ClientHost, "/"))
		}
	}
	if len(others) > 0 {
		return fmt.Errorf("processors run in other processes: %s; stop them, reprocess, and start them again", strings.Join(others, ", "))
	}
	return nil
}

// rewind resets the offsets of the empty group. It returns them, and the ends
// of the derived topics at that moment.
func (p *Processor) rewind(ctx context.Context, since time.Time) (topics.Offsets, map[string]topics.Offsets, error) {
	c := p.cluster
	from := make(topics.Offsets, c.Partitions)
	committed, err := c.Committed(ctx)
	if err != nil {
		return from, nil, err
	}
	before := map[string]topics.Offsets{}
	for _, topic := range []string{c.Subscriptions, c.Contributions} {
		if before[topic], err = c.Ends(ctx, topic); err != nil {
			return from, nil, err
		}
	}
	if !since.IsZero() {
		first, err := c.Since(ctx, since)
		if err != nil {
			return from, nil, err
		}
		for partition := range from { // moving an offset forward would skip events
			from[partition] = min(first[partition], committed[c.Events][partition])
		}
	}
	var offsets kadm.Offsets
	for partition, at := range from {
		offsets.Add(kadm.Offset{Topic: c.Events, Partition: int32(partition), At: at, LeaderEpoch: -1, Metadata: c.OutputMark()})
	}
	if err := c.Admin.CommitAllOffsets(ctx, c.Group, offsets); err != nil {
		return from, nil, errors.Join(p.alone(ctx), fmt.Errorf("resetting the offsets: %w", err))
	}
	return from, before, nil
}

// sweep deletes the documents that a full reprocess, begun when the topic
// ended at before, did not write again. No row knows of those.
func (p *Processor) sweep(ctx context.Context, topic string, before topics.Offsets) (int, error) {
	if before.Sum() == 0 {
		return 0, nil
	}
	c := p.cluster
	newer, err := c.NewReader(topic, before)
	if err != nil {
		return 0, err
	}
	defer newer.Close()
	older, err := c.NewReader(topic, nil)
	if err != nil {
		return 0, err
	}
	defer older.Close()
	written, strays := map[uint64]struct{}{}, map[string]*kgo.Record{}
	rewritten := func(r *kgo.Record) error {
		written[xxhash.Sum64(r.Key)] = struct{}{}
		delete(strays, string(r.Key))
		return nil
	}
	if err := newer.CatchUp(ctx, rewritten); err != nil {
		return 0, err
	}
	err = older.ReadTo(ctx, before, func(r *kgo.Record) error {
		if _, ok := written[xxhash.Sum64(r.Key)]; ok || r.Value == nil || r.Offset >= before[r.Partition] {
			delete(strays, string(r.Key))
		} else {
			strays[string(r.Key)] = &kgo.Record{Topic: topic, Key: bytes.Clone(r.Key)}
		}
		return nil
	})
	if err != nil || len(strays) == 0 {
		return 0, err
	}
	// While it is paused, no stray can turn into a document that must stay.
	defer p.pause()()
	if err := errors.Join(p.alone(ctx), newer.CatchUp(ctx, rewritten)); err != nil {
		return 0, err
	}
	return len(strays), c.Produce(ctx, slices.Collect(maps.Values(strays))...)
}

func (p *Processor) requestRepair() {
	select {
	case p.damaged <- struct{}{}:
	default:
	}
}

// repair reprocesses after a damaged row was started afresh, or a stale one may
// have been written, since its totals are too low until then.
func (p *Processor) repair(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.damaged:
		}
		if _, err := p.Reprocess(ctx, time.Time{}, func(string, int64, int64) {}); err != nil && ctx.Err() == nil {
			p.cluster.Log.Warn("did not reprocess to mend a damaged or stale row", "error", err)
		}
	}
}
