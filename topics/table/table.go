// Package table is a read-only view of the group table, kept up to date from
// the changelog by a goka view. A process has one, which its roles share.
//
// A changed row first waits in memory, where it is already readable and where
// the next change replaces it. Every few seconds the waiting rows are saved,
// together with their index entries and the changelog offsets they reflect.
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
	"pledger/topics/store"
)

// format numbers the layout of the store. Rows are under their own keys. The
// table's other keys begin with a zero byte, and an Index has the control
// characters from 1 on.
const format = 2

// ErrLoading is returned until the view has caught up with the changelog.
var ErrLoading = errors.New("the view is still loading")

// Table is the view. It is safe for concurrent use.
type Table struct {
	cluster *topics.Cluster
	store   *store.Store
	index   Index
	ready   atomic.Bool
	// savingSince is when the save that is under way began, if one is.
	savingSince atomic.Pointer[time.Time]

	// saving is held to write to the store, and for reading to see it hold still.
	saving  sync.RWMutex
	saved   topics.Offsets
	failure error // why nothing may be saved until the store is loaded again

	mu      sync.Mutex
	next    topics.Offsets    // the offset after the last record read
	waiting map[string][]byte // a nil row is a deletion
	leaving map[string][]byte // the rows being saved
	size    int
	watches []*Watch
}

// Open opens the view's local store. Run fills it.
func Open(cluster *topics.Cluster) (*Table, error) {
	version := fmt.Sprintf("%d-%x", format, [16]byte(cluster.TopicID(cluster.Table)))
	s, err := store.Open(filepath.Join(cluster.Config.CacheDir, "view"), version)
	if err != nil {
		return nil, err
	}
	return &Table{
		cluster: cluster, store: s, index: noIndex{}, failure: ErrLoading,
		next: make(topics.Offsets, cluster.Partitions), waiting: map[string][]byte{},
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
	if !isRowKey(key) {
		return nil, nil
	}
	t.mu.Lock()
	data, found := t.waiting[key]
	if !found {
		data, found = t.leaving[key]
	}
	t.mu.Unlock()
	if found {
		return data, nil
	}
	return t.store.Get(key)
}

const firstRowKey = " "

func isRowKey(key string) bool { return key >= firstRowKey }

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
	t.saving.RLock()
	defer t.saving.RUnlock()
	if t.failure != nil {
		return t.failure
	}
	return read(t.store)
}

// Each calls see for the rows whose keys begin with prefix, in order, with the
// error of a row that cannot be decoded. It stops at see's first error.
func (t *Table) Each(prefix string, see func(key string, row *ledger.Row, damage error) error) error {
	if err := t.Sync(); err != nil {
		return err
	}
	var stopped error
	err := t.store.Range(max(prefix, firstRowKey), store.After(prefix), func(key string, data []byte) bool {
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
	for wait := time.Millisecond; !t.Ready() || t.Position().Behind(ends) > 0; wait = min(wait+wait/2, 20*time.Millisecond) {
		if err := topics.Pause(ctx, wait); err != nil {
			return err
		}
	}
	return t.save()
}
