package table

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/store"
)

// Index keeps entries of its own in the table's store. A row may be shown to it
// again, as after a crash, and that must change nothing.
type Index interface {
	// Version changes with the entries' format and with the rules behind them.
	Version() string
	// Load reads what the index keeps in memory, and forgets what it held before.
	Load(s *store.Store) error
	// Holds reports whether the index may have entries for a row. A forwarded row
	// is shown to it only if so. It can be called during the other methods.
	Holds(key string) bool
	// Update sets the entries that differ because of the changed rows. It reads
	// the store as it stood before them. If a save fails, what it set is thrown
	// away and Load is called again.
	Update(s *store.Store, changes Changes, set func(key string, value []byte)) error
}

// Changes yields changed rows, each valid until the next. A deleted row is
// empty, and so is one that cannot be decoded, which comes with the reason.
type Changes func(yield func(row *ledger.Row, damage error) bool)

type noIndex struct{}

func (noIndex) Version() string         { return "none" }
func (noIndex) Load(*store.Store) error { return nil }
func (noIndex) Holds(string) bool       { return false }

func (noIndex) Update(_ *store.Store, changes Changes, _ func(string, []byte)) error {
	changes(func(*ledger.Row, error) bool { return true })
	return nil
}

// SetIndex gives the table an index. Call it before Run.
func (t *Table) SetIndex(index Index) { t.index = index }

// mark says what the store reflects. It is written with every change.
type mark struct {
	// Index is the version of the index.
	Index string
	// Every change before Next is indexed, and none from Bound on. Between them,
	// the replica was ahead of the view.
	Next, Bound topics.Offsets
}

const markKey = "\x00mark"

// load takes the view back to what its store holds. It empties a store that was
// filled with another index or none, or from a changelog longer than the present
// one, as after a broker is restored from a backup.
func (t *Table) load(ctx context.Context) error {
	t.saving.Lock()
	defer t.saving.Unlock()
	t.failure = ErrLoading
	ends, err := t.cluster.Ends(ctx, t.cluster.Table)
	if err != nil {
		return err
	}
	var stored mark
	data, err := t.store.Get(markKey)
	if data != nil {
		err = json.Unmarshal(data, &stored)
	}
	if err == nil && (stored.Index != t.index.Version() || ends.Behind(stored.Bound) > 0) {
		stored, err = mark{t.index.Version(), make(topics.Offsets, len(ends)), make(topics.Offsets, len(ends))}, t.store.Clear()
	}
	if err == nil {
		err = t.index.Load(t.store)
	}
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting, t.leaving = map[string]int32{}, nil
	t.next, t.saved, t.failure = slices.Clone(stored.Next), stored, nil
	return nil
}

// save indexes the waiting rows. After a failure the view answers
// nothing until load has taken it back to what the store holds.
func (t *Table) save() error {
	t.saving.RLock()
	failure, current := t.failure, slices.Equal(t.saved.Next, t.Position())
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
	keys, next := t.waiting, slices.Clone(t.next)
	t.leaving, t.waiting = keys, map[string]int32{}
	t.mu.Unlock()

	if err := t.writeAll(keys, next); err != nil {
		t.failure = err
		t.ready.Store(false)
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leaving = nil
	return nil
}

type changed struct {
	partition int32
	key       string
}

// rowsPerWrite bounds the memory that a save takes for its entries.
const rowsPerWrite = 1000

func (t *Table) writeAll(keys map[string]int32, next topics.Offsets) error {
	rows := make([]changed, 0, len(keys))
	for key, partition := range keys {
		rows = append(rows, changed{partition, key})
	}
	slices.SortFunc(rows, func(a, b changed) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), strings.Compare(a.key, b.key))
	})
	for ; len(rows) > rowsPerWrite; rows = rows[rowsPerWrite:] {
		if err := t.write(rows[:rowsPerWrite], t.saved.Next); err != nil {
			return err
		}
	}
	return t.write(rows, next)
}

// write stores all that follows from some rows as one change, and tells the watches.
func (t *Table) write(rows []changed, next topics.Offsets) error {
	type entry struct {
		key   string
		value []byte
	}
	entries := make([]entry, 0, 4*len(rows)+1)
	add := func(key string, value []byte) { entries = append(entries, entry{key, value}) }
	cursor, arena := t.rows.NewCursor(), ledger.NewArena()
	defer arena.Release()
	var gifts []gift
	var stopped error
	changes := func(yield func(*ledger.Row, error) bool) {
		for _, c := range rows {
			arena.Reset()
			data, err := cursor.Get(c.partition, c.key)
			row, damage := arena.DecodeRow(c.key, data)
			// A row of a newer format must stop the view: to skip it would be a false 404.
			if err != nil || errors.Is(damage, ledger.ErrNewerFormat) {
				stopped = cmp.Or(err, damage)
				return
			} else if damage != nil {
				row = ledger.NewRow(c.key)
			}
			if g, ok := giftOf(c.key, row); ok {
				gifts = append(gifts, g)
				add(g.entry())
			}
			if !yield(row, damage) {
				return
			}
		}
	}
	if err := errors.Join(t.index.Update(t.store, changes, add), stopped, cursor.Close()); err != nil {
		return err
	}
	t.saved.Next = next
	for partition, offset := range t.rows.Position() {
		t.saved.Bound[partition] = max(t.saved.Bound[partition], offset)
	}
	data, _ := json.Marshal(t.saved) // a string and numbers always can be
	add(markKey, data)
	err := t.store.Write(func(set func(string, []byte)) {
		for _, e := range entries {
			set(e.key, e.value)
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.watches {
		w.gather(gifts)
	}
	return err
}
