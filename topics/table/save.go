package table

import (
	"errors"
	"maps"
	"slices"
	"time"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/store"
)

// Index keeps entries of its own in the table's store. They are written in one
// change with the rows that they follow from, so no crash can part the two.
type Index interface {
	// Version changes with the entries' format and with the rules behind them.
	Version() string
	// Load reads what the index keeps in memory, and forgets what it held before.
	Load(s *store.Store) error
	// Update sets the entries that differ because of the changed rows. It reads
	// the store as it stood before them. If a save fails, what it set is thrown
	// away and Load is called again.
	Update(s *store.Store, changes Changes, set func(key string, value []byte)) error
}

// Changes yields changed rows in the order of their keys. A deleted row is
// empty, and so is one that cannot be decoded, which comes with the reason.
type Changes func(yield func(row *ledger.Row, damage error) bool)

type noIndex struct{}

func (noIndex) Version() string         { return "none" }
func (noIndex) Load(*store.Store) error { return nil }

func (noIndex) Update(_ *store.Store, changes Changes, _ func(string, []byte)) error {
	changes(func(*ledger.Row, error) bool { return true })
	return nil
}

// SetIndex gives the table an index. Call it before Run.
func (t *Table) SetIndex(index Index) { t.index = index }

// indexKey holds the version of the index that the store was filled with.
const indexKey = "\x00index"

// load reads the store's offsets. It empties a store that was filled with
// another index or none, or from a changelog longer than the present one, as
// after a broker is restored from a backup.
func (t *Table) load(ends topics.Offsets) error {
	t.saving.Lock()
	defer t.saving.Unlock()
	if t.failure == nil && ends.Behind(t.Position()) == 0 {
		return nil
	}
	t.failure = ErrLoading
	version, err := t.store.Get(indexKey)
	next := make(topics.Offsets, len(ends))
	for partition := 0; partition < len(next) && err == nil; partition++ {
		next[partition], err = t.store.Offset(int32(partition))
		next[partition]++
	}
	if err == nil && (string(version) != t.index.Version() || ends.Behind(next) > 0) {
		clear(next)
		if err = t.store.Clear(); err == nil {
			err = t.store.Set(indexKey, []byte(t.index.Version()))
		}
	}
	if err == nil {
		err = t.index.Load(t.store)
	}
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting, t.leaving, t.size = map[string][]byte{}, nil, 0
	t.next, t.saved, t.failure = next, slices.Clone(next), nil
	return nil
}

// save moves the waiting rows to the store. After a failure the view answers
// nothing until load has taken it back to what the store holds.
func (t *Table) save() error {
	t.saving.RLock()
	failure, current := t.failure, slices.Equal(t.saved, t.Position())
	t.saving.RUnlock()
	if failure != nil || current {
		return failure
	}
	t.savingSince.CompareAndSwap(nil, new(time.Now())) // a reader too can be stuck in the store
	t.saving.Lock()
	defer t.saving.Unlock()
	t.savingSince.Store(new(time.Now()))
	defer t.savingSince.Store(nil)
	if t.failure != nil {
		return t.failure
	}
	t.mu.Lock()
	rows, next := t.waiting, slices.Clone(t.next)
	t.leaving, t.waiting, t.size = rows, make(map[string][]byte, len(rows)), 0
	t.mu.Unlock()

	gifts, err := t.write(rows, next)
	if err != nil {
		t.failure = err
		t.ready.Store(false)
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leaving, t.saved = nil, next
	for _, w := range t.watches {
		w.gather(gifts)
	}
	return nil
}

// write stores rows with all that follows from them, and returns the
// subscriptions among them.
func (t *Table) write(rows map[string][]byte, next topics.Offsets) (gifts []gift, err error) {
	type entry struct {
		key   string
		value []byte
	}
	entries := make([]entry, 0, 4*len(rows))
	add := func(key string, value []byte) { entries = append(entries, entry{key, value}) }
	// A row of a newer format must stop the view: to skip it would be a false 404.
	var newer error
	changes := func(yield func(*ledger.Row, error) bool) {
		for _, key := range slices.Sorted(maps.Keys(rows)) {
			row, damage := ledger.DecodeRow(key, rows[key])
			if damage != nil {
				row = ledger.NewRow(key)
			}
			if errors.Is(damage, ledger.ErrNewerFormat) {
				newer = damage
			}
			add(key, rows[key])
			if g, ok := giftOf(key, row); ok {
				gifts = append(gifts, g)
				add(g.entry())
			}
			if !yield(row, damage) {
				return
			}
		}
	}
	if err := errors.Join(t.index.Update(t.store, changes, add), newer); err != nil {
		return nil, err
	}
	return gifts, t.store.Write(func(set func(string, []byte)) {
		for _, e := range entries {
			set(e.key, e.value)
		}
		for partition, offset := range next {
			set(store.OffsetKey(int32(partition)), store.OffsetValue(offset-1))
		}
	})
}
