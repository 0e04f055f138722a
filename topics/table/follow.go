package table

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lovoo/goka"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/replica"
)

// The longer rows wait for the index, the more of their rewrites cost nothing.
// So while changes keep coming, a save is put off by restPerRow for each row
// that it would cover, within bounds.
const (
	restPerRow                = time.Millisecond
	shortestRest, longestRest = time.Second, 30 * time.Second
	maxWaiting                = 1 << 18
)

// Run follows the changelog until ctx ends.
func (t *Table) Run(ctx context.Context) { t.cluster.Supervise(ctx, "view", t.follow) }

func (t *Table) follow(ctx context.Context) error {
	c := t.cluster
	if err := t.rows.Check(ctx); err != nil {
		return err
	}
	if err := t.load(ctx); err != nil {
		return err
	}
	feed := t.rows.NewFeed(t.Position, t.apply)
	view, err := goka.NewView(c.Seeds(), goka.Table(c.Table), topics.Bytes{},
		goka.WithViewLogger(topics.GokaLog{Logger: c.Log}), goka.WithViewClientID("pledger-view"),
		goka.WithViewConsumerSaramaBuilder(goka.SaramaConsumerBuilderWithConfig(c.Sarama(""))),
		goka.WithViewTopicManagerBuilder(c.TopicManager(ctx)),
		goka.WithViewStorageBuilder(feed.Storage), goka.WithViewCallback(feed.Update))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var saver sync.WaitGroup
	var failure error
	saver.Go(func() {
		defer cancel()
		select {
		case <-view.WaitRunning():
			failure = t.serve(ctx)
		case <-ctx.Done():
		}
	})
	err = view.Run(ctx)
	cancel()
	saver.Wait()
	if failure != nil {
		return failure
	}
	return err
}

// serve keeps the view ready, and saves it at intervals, until ctx ends.
func (t *Table) serve(ctx context.Context) error {
	defer t.ready.Store(false)
	for ctx.Err() == nil {
		if err := t.save(); err != nil {
			return err
		}
		t.ready.Store(true)
		t.rest(ctx)
	}
	return nil
}

// rest waits until the next save is due, or ctx ends.
func (t *Table) rest(ctx context.Context) {
	for began, before := time.Now(), t.Position(); topics.Pause(ctx, shortestRest) == nil; {
		t.mu.Lock()
		moving, due := !slices.Equal(t.next, before), min(time.Duration(len(t.waiting))*restPerRow, longestRest)
		copy(before, t.next)
		t.mu.Unlock()
		if !moving || time.Since(began) >= due {
			return
		}
	}
}

// apply takes one record of the changelog. It runs for every rewrite of every
// row, so it only remembers the key, and only if the index may need it.
func (t *Table) apply(partition int32, record replica.Record) error {
	forwarded := isForwarded(record)
	t.mu.Lock()
	if _, leaving := t.leaving[record.Key]; forwarded && !leaving && !t.index.Holds(record.Key) {
		delete(t.waiting, record.Key)
	} else {
		t.waiting[record.Key] = partition
	}
	t.next[partition] = record.Offset + 1
	full := len(t.waiting) > maxWaiting
	t.mu.Unlock()
	if full {
		return t.save()
	}
	return nil
}

// isForwarded reports whether a row is known to be forwarded. It does not look
// into large ones, which are nearly all subscriptions.
func isForwarded(record replica.Record) bool {
	if len(record.Row) > 1<<10 {
		return false
	}
	arena := ledger.NewArena()
	defer arena.Release()
	row, err := arena.DecodeRow(record.Key, record.Row)
	return err == nil && row.Forwarded()
}
