// Package table is a read-only view of the group table, kept up to date from
// the changelog by a goka view. A process has one, which its roles share.
//
// A changed row is readable at once, from the process's replica. Its key then
// waits, so that one update of the index covers many rewrites. The index has a
// store of its own, which keeps the changelog offsets that it reflects.
package table

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/replica"
	"pledger/topics/store"
)

// format numbers the layout of the store. The table's own keys begin with a
// zero byte, and an Index has all others.
const format = 3

// ErrLoading is returned until the view has caught up with the changelog.
var ErrLoading = errors.New("the view is still loading")

// Table is the view. It is safe for concurrent use.
type Table struct {
	cluster *topics.Cluster
	rows    *replica.Replica
	store   *store.Store
	index   Index
	ready   atomic.Bool
	// savingSince is when the save that is under way began, if one is.
	savingSince atomic.Pointer[time.Time]

	// saving is held to write to the store, and for reading to see it hold still.
	saving  sync.RWMutex
	saved   mark
	failure error // why nothing may be saved until the store is loaded again

	mu      sync.Mutex
	next    topics.Offsets   // the offset after the last record read
	waiting map[string]int32 // the keys of changed rows, with their partitions
	leaving map[string]int32 // those being saved
	watches []*Watch
}

// Open opens the view's local store. Run fills it.
func Open(cluster *topics.Cluster, rows *replica.Replica) (*Table, error) {
	version := fmt.Sprintf("%d-%x", format, [16]byte(cluster.TopicID(cluster.Table)))
	s, err := store.Open(filepath.Join(cluster.Config.CacheDir, "view"), version)
	if err != nil {
		return nil, err
	}
	return &Table{
		cluster: cluster, rows: rows, store: s, index: noIndex{}, failure: ErrLoading,
		next: make(topics.Offsets, cluster.Partitions), waiting: map[string]int32{},
	}, nil
}

// Close saves what is waiting and closes the local store, after Run has returned.
func (t *Table) Close() error {
	_ = t.save() // what is not saved is read from the changelog again
	return t.store.Close()
}

// stuckAfter is how long a save may take, as on a full disk, before the view
// counts as loading. It follows no changes meanwhile, so its rows grow stale.
const stuckAfter = 30 * time.Second

// Ready reports whether the view has loaded and is following the changelog.
func (t *Table) Ready() bool {
	since := t.savingSince.Load()
	return t.ready.Load() && (since == nil || time.Since(*since) < stuckAfter)
}

// Position returns how far the view has read the changelog.
func (t *Table) Position() topics.Offsets {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.next)
}

// Row returns a key's newest row, which is empty if the table has none.
func (t *Table) Row(key string) (*ledger.Row, error) {
	data, err := t.Get(key)
	if err != nil {
		return nil, err
	}
	return ledger.DecodeRow(key, data)
}

// Get returns the stored form of a key's newest row, or nil. It must not be modified.
func (t *Table) Get(key string) ([]byte, error) {
	if !t.Ready() {
		return nil, ErrLoading
	}
	return t.rows.Get(key)
}

// Sync brings the store, its index and the watches up to the newest change.
func (t *Table) Sync() error {
	if !t.Ready() {
		return ErrLoading
	}
	return t.save()
}

// Read calls read while the store holds still, after a Sync. The view cannot
// save meanwhile, so read must be brief, and must use no method of t but Row.
func (t *Table) Read(read func(*store.Store) error) error {
	if err := t.Sync(); err != nil {
		return err
	}
	return t.ReadRecent(read)
}

// ReadRecent is Read without the Sync. What it sees is a second old or, under
// load, up to half a minute.
func (t *Table) ReadRecent(read func(*store.Store) error) error {
	if !t.Ready() {
		return ErrLoading
	}
	t.saving.RLock()
	defer t.saving.RUnlock()
	if t.failure != nil {
		return t.failure
	}
	return read(t.store)
}

// Each calls see for the rows whose keys begin with prefix, with the error of a
// row that cannot be decoded. It stops at see's first error.
func (t *Table) Each(prefix string, see func(key string, row *ledger.Row, damage error) error) error {
	if !t.Ready() {
		return ErrLoading
	}
	return t.rows.Each(prefix, func(key string, data []byte) error {
		row, damage := ledger.DecodeRow(key, data)
		return see(key, row, damage)
	})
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
	for wait := time.Millisecond; !t.Ready() || t.Position().Behind(ends) > 0; wait = min(wait+wait/2, 20*time.Millisecond) {
		if err := topics.Pause(ctx, wait); err != nil {
			return err
		}
	}
	return t.save()
}
