// Package table is a read-only view of the group table, kept up to date from
// the changelog by a goka view. A process has one, which its roles share.
package table

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lovoo/goka"
	"github.com/lovoo/goka/storage"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/store"
)

// ErrLoading is returned until the view has caught up with the changelog.
var ErrLoading = errors.New("the view is still loading")

// Table is the view. It is safe for concurrent use.
type Table struct {
	cluster *topics.Cluster
	store   *store.Store
	ready   atomic.Bool

	mu      sync.Mutex
	watches []*Watch
}

// Open opens the view's local store. Run fills it.
func Open(cluster *topics.Cluster) (*Table, error) {
	s, err := store.Open(filepath.Join(cluster.Config.CacheDir, "view"), fmt.Sprintf("1-%x", [16]byte(cluster.TopicID(cluster.Table))))
	return &Table{cluster: cluster, store: s}, err
}

// Close closes the local store, after Run has returned.
func (t *Table) Close() error { return t.store.Close() }

// Run follows the changelog until ctx ends.
func (t *Table) Run(ctx context.Context) { t.cluster.Supervise(ctx, "view", t.follow) }

func (t *Table) follow(ctx context.Context) error {
	c := t.cluster
	view, err := goka.NewView(c.Seeds(), goka.Table(c.Table), topics.Bytes{},
		goka.WithViewLogger(topics.GokaLog{Logger: c.Log}), goka.WithViewClientID("pledger-view"),
		goka.WithViewConsumerSaramaBuilder(goka.SaramaConsumerBuilderWithConfig(c.Sarama(""))),
		goka.WithViewTopicManagerBuilder(c.TopicManager(ctx)),
		goka.WithViewStorageBuilder(func(_ string, id int32) (storage.Storage, error) {
			return store.Partition{Store: t.store, ID: id}, nil
		}),
		goka.WithViewCallback(t.update))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		select {
		case <-view.WaitRunning():
			t.ready.Store(true)
		case <-ctx.Done():
		}
	})
	err = view.Run(ctx)
	cancel()
	waiting.Wait()
	t.ready.Store(false)
	return err
}

func (t *Table) update(ctx goka.UpdateContext, s storage.Storage, key string, value []byte) error {
	err := goka.DefaultUpdate(ctx, s, key, value)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.watches {
		w.keys[key] = struct{}{}
	}
	return err
}

// Ready reports whether the view has loaded.
func (t *Table) Ready() bool { return t.ready.Load() }

// Row returns a key's row, which is empty if the table has none.
func (t *Table) Row(key string) (*ledger.Row, error) {
	if !t.Ready() {
		return nil, ErrLoading
	}
	data, err := t.store.Get(key)
	if err != nil {
		return nil, err
	}
	return ledger.DecodeRow(key, data)
}

// Each calls see for the rows whose keys begin with prefix, in order, with the
// error of a row that cannot be decoded. It stops at see's first error.
func (t *Table) Each(prefix string, see func(key string, row *ledger.Row, damage error) error) error {
	if !t.Ready() {
		return ErrLoading
	}
	var stopped error
	err := t.store.Range(max(prefix, " "), store.After(prefix), func(key string, data []byte) bool {
		row, damage := ledger.DecodeRow(key, data)
		stopped = see(key, row, damage)
		return stopped == nil
	})
	return errors.Join(stopped, err)
}

// Settle is the barrier: it waits until every event acknowledged before the
// call shows in this view and in the derived topics.
func (t *Table) Settle(ctx context.Context) error {
	ends, err := t.cluster.Barrier(ctx)
	if err != nil {
		return err
	}
	return t.Reach(ctx, ends)
}

// Reach waits until the view is ready and has read the changelog up to ends.
func (t *Table) Reach(ctx context.Context, ends topics.Offsets) error {
	for partition := 0; partition < len(ends); {
		last, err := t.store.Offset(int32(partition))
		if err == nil && t.Ready() && last+1 >= ends[partition] {
			partition++
		} else if err = errors.Join(err, topics.Pause(ctx, 2*time.Millisecond)); err != nil {
			return err
		}
	}
	return nil
}

// Watch gathers the keys of the rows that change.
type Watch struct {
	table *Table
	keys  map[string]struct{}
}

// Watch starts gathering. Close the result when done with it.
func (t *Table) Watch() *Watch {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := &Watch{table: t, keys: map[string]struct{}{}}
	t.watches = append(t.watches, w)
	return w
}

// Take returns the keys gathered since the last call.
func (w *Watch) Take() []string {
	w.table.mu.Lock()
	keys := w.keys
	w.keys = map[string]struct{}{}
	w.table.mu.Unlock()
	return slices.Collect(maps.Keys(keys))
}

// Close stops gathering.
func (w *Watch) Close() {
	w.table.mu.Lock()
	defer w.table.mu.Unlock()
	w.table.watches = slices.DeleteFunc(w.table.watches, func(other *Watch) bool { return other == w })
}
