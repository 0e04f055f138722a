package table

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/lovoo/goka"
	"github.com/lovoo/goka/storage"

	"pledger/topics"
	"pledger/topics/store"
)

// The longer rows wait, the more of their rewrites cost nothing. So the pause
// between two saves is restFactor times as long as the last one took, within
// bounds, unless too much is waiting.
const (
	restFactor                = 30
	shortestRest, longestRest = time.Second, 10 * time.Second
	waitingRows, waitingBytes = 24_000, 16 << 20
)

// Run follows the changelog until ctx ends.
func (t *Table) Run(ctx context.Context) { t.cluster.Supervise(ctx, "view", t.follow) }

func (t *Table) follow(ctx context.Context) error {
	c := t.cluster
	ends, err := c.Ends(ctx, c.Table)
	if err != nil {
		return err
	}
	if err := t.load(ends); err != nil {
		return err
	}
	view, err := goka.NewView(c.Seeds(), goka.Table(c.Table), topics.Bytes{},
		goka.WithViewLogger(topics.GokaLog{Logger: c.Log}), goka.WithViewClientID("pledger-view"),
		goka.WithViewConsumerSaramaBuilder(goka.SaramaConsumerBuilderWithConfig(c.Sarama(""))),
		goka.WithViewTopicManagerBuilder(c.TopicManager(ctx)),
		goka.WithViewStorageBuilder(func(_ string, id int32) (storage.Storage, error) {
			return partition{store.Partition{Store: t.store, ID: id}, t}, nil
		}),
		goka.WithViewCallback(func(u goka.UpdateContext, _ storage.Storage, key string, row []byte) error {
			return t.apply(u.Partition(), u.Offset(), key, row)
		}))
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
	for {
		began := time.Now()
		if err := t.save(); err != nil {
			return err
		}
		t.ready.Store(true)
		if topics.Pause(ctx, min(max(restFactor*time.Since(began), shortestRest), longestRest)) != nil {
			return nil
		}
	}
}

// apply takes one record of the changelog. It runs for every rewrite of every
// row, so it only remembers the bytes.
func (t *Table) apply(partition int32, offset int64, key string, row []byte) error {
	row = bytes.Clone(row) // or it keeps the whole of a fetched batch in memory
	t.mu.Lock()
	if isRowKey(key) {
		t.size += len(row) - len(t.waiting[key])
		t.waiting[key] = row
	}
	t.next[partition] = offset + 1
	full := t.size > waitingBytes || len(t.waiting) > waitingRows
	t.mu.Unlock()
	if full {
		return t.save()
	}
	return nil
}

// partition tells goka where to resume. apply keeps the offset, and save stores it.
type partition struct {
	store.Partition
	table *Table
}

func (p partition) GetOffset(fallback int64) (int64, error) {
	if next := p.table.Position()[p.ID]; next > 0 {
		return next - 1, nil
	}
	return fallback, nil
}

func (partition) SetOffset(int64) error { return nil }
