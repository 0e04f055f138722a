package table

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"pledger/ledger"
	"pledger/topics/store"
)

// giftPrefix begins the keys that list the subscriptions among the rows, most
// of which are invoices and payments.
const giftPrefix = "\x00gift/"

// gift is a subscription's key and the time of its newest event.
type gift struct {
	key    string
	newest ledger.Time
}

func giftOf(key string, row *ledger.Row) (gift, bool) {
	g, events := gift{key: key}, row.Events()
	for _, e := range events {
		g.newest = max(g.newest, e.At)
	}
	return g, len(events) > 0
}

func (g gift) entry() (string, []byte) {
	return giftPrefix + g.key, binary.AppendVarint(nil, int64(g.newest))
}

// Gifts calls see for the subscriptions whose keys come after the given one, in
// order and until it returns false, with the time of each one's newest event.
// It decodes no row. A row that has since lost all its events is still listed.
func (t *Table) Gifts(after string, see func(key string, newest ledger.Time) bool) error {
	if err := t.Sync(); err != nil {
		return err
	}
	return t.store.Range(giftPrefix+after+"\x00", store.After(giftPrefix), func(key string, value []byte) bool {
		newest, _ := binary.Varint(value)
		return see(strings.TrimPrefix(key, giftPrefix), ledger.Time(newest))
	})
}

// Watch gathers the keys of the subscriptions that change. It learns of a
// change when its row is saved: within a second or, under load, half a minute,
// and before Sync, Reach or Settle returns.
type Watch struct {
	table *Table
	since ledger.Time
	keys  map[string]struct{}
}

// WatchGifts starts gathering the subscriptions with an event at or after a
// time. Close the result when done with it.
func (t *Table) WatchGifts(since ledger.Time) *Watch {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := &Watch{table: t, since: since, keys: map[string]struct{}{}}
	t.watches = append(t.watches, w)
	return w
}

func (w *Watch) gather(gifts []gift) {
	for _, g := range gifts {
		if g.newest >= w.since {
			w.keys[g.key] = struct{}{}
		}
	}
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
