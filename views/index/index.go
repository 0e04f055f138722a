// Package index answers lists, searches and totals at a cost that does not
// grow with the number of gifts. It keeps its entries in the table's store.
//
// Each row has a summary: the entries that it put in the store and what it
// added to the totals. When the row changes, only the difference between its
// old summary and its new one is written, so a repeated update changes nothing.
package index

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"pledger/ledger"
	"pledger/topics/store"
	"pledger/topics/table"
)

// format numbers the layout of the entries and the rules that make them. A
// store of another version is filled again from the changelog.
const format = 2

// The first byte of each kind of key. The table has 0.
// The parts after it end with sep, which sorts before any text.
const (
	summaries  = "\x01" // row → its summary
	documents  = "\x02" // row → the subscription's JSON
	byStatus   = "\x03" // mode and status, row
	byDue      = "\x04" // facet, when it is expected, row
	byDonor    = "\x05" // ID or e-mail, row → facet
	byName     = "\x06" // word, row → facet and all the name's words
	byEvent    = "\x07" // hash of the event's ID, row
	unlinked   = "\x08" // mode and provider, receipt, row, event → the Stray's JSON
	unreadable = "\x09" // as unlinked
	cells      = "\x0a" // cell → its sum
	webhooks   = "\x0b" // provider → its last webhook's receipt

	sep = "\x00"
)

// Index is safe for concurrent use. Its fields change only while the table
// saves, and are read only inside Table.Read.
type Index struct {
	table *table.Table
	log   *slog.Logger

	totals      map[cell]sum
	lastWebhook map[string]ledger.Time

	mu sync.Mutex // for summarised, which Holds reads at any time
	// summarised holds the hashes of the rows that may have a summary. Most rows
	// are linked payments, which have none, and this saves looking for it.
	summarised map[uint64]struct{}
}

// New returns the index of a table that is not running yet.
func New(t *table.Table, log *slog.Logger) *Index {
	x := &Index{table: t, log: log}
	t.SetIndex(x)
	return x
}

// Version implements table.Index.
func (*Index) Version() string { return fmt.Sprintf("index %d, rules %d", format, ledger.Revision) }

// Load implements table.Index.
func (x *Index) Load(s *store.Store) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.totals, x.lastWebhook, x.summarised = map[cell]sum{}, map[string]ledger.Time{}, map[uint64]struct{}{}
	for prefix, load := range map[string]func(key string, value *decoder){
		summaries: func(key string, _ *decoder) { x.summarised[xxhash.Sum64String(key)] = struct{}{} },
		cells:     func(key string, value *decoder) { x.totals[(&decoder{key}).cell()] = value.sum() },
		webhooks:  func(provider string, value *decoder) { x.lastWebhook[provider] = ledger.Time(value.int()) },
	} {
		if err := s.Range(prefix, store.After(prefix), func(key string, value []byte) bool {
			load(key[len(prefix):], &decoder{string(value)})
			return true
		}); err != nil {
			return err
		}
	}
	return nil
}

// Holds implements table.Index.
func (x *Index) Holds(key string) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	_, held := x.summarised[xxhash.Sum64String(key)]
	return held
}

// Update implements table.Index.
func (x *Index) Update(s *store.Store, changes table.Changes, set func(string, []byte)) error {
	cursor := s.NewCursor()
	defer cursor.Close()
	u := update{Index: x, store: cursor, set: set, moved: map[cell]sum{}}
	for row, damage := range changes {
		if err := u.row(row, damage); err != nil {
			return err
		}
	}
	for c, by := range u.moved {
		if by == (sum{}) {
			continue
		}
		c.label = strings.Clone(c.label)
		key := string(c.append([]byte(cells)))
		if total := x.totals[c].plus(by, 1); total == (sum{}) {
			delete(x.totals, c)
			set(key, nil)
		} else {
			x.totals[c] = total
			set(key, total.append(nil))
		}
	}
	for provider, at := range x.lastWebhook {
		set(webhooks+provider, appendInt(nil, int64(at)))
	}
	return nil
}

// update is one run of Update. Its summaries are reused from row to row.
type update struct {
	*Index
	store    *store.Cursor
	set      func(string, []byte)
	moved    map[cell]sum
	old, new summary
}

func (u *update) row(row *ledger.Row, damage error) error {
	u.noteWebhooks(row)
	if damage == nil {
		damage = u.new.fill(row)
	}
	if damage != nil {
		u.log.Error("the view cannot read a row; run pledger verify", "row", row.Key(), "error", damage)
		u.new.fillDamaged(row, damage)
	}
	key := row.Key()
	var stored []byte
	if u.Holds(key) {
		var err error
		if stored, err = u.store.Get(summaries + key); err != nil {
			return err
		}
	}
	if stored == nil && u.new.empty() {
		return nil
	}
	u.old.decode(stored)
	u.writeEntries()
	u.writeEvents(key, row)
	u.moveTotals()
	if u.new.empty() {
		u.set(summaries+key, nil)
	} else if encoded := u.new.encode(len(stored)); string(encoded) != string(stored) {
		u.mu.Lock()
		u.summarised[xxhash.Sum64String(key)] = struct{}{}
		u.mu.Unlock()
		u.set(summaries+key, encoded)
	}
	return nil
}

func (u *update) noteWebhooks(row *ledger.Row) {
	var newest ledger.Time
	for _, e := range row.Entries {
		if e.Source == ledger.Webhook {
			newest = max(newest, e.ReceivedAt)
		}
	}
	if newest > u.lastWebhook[row.Provider] {
		u.lastWebhook[row.Provider] = newest
	}
}

// writeEntries walks the two summaries' entries, which are sorted by key.
func (u *update) writeEntries() {
	old := u.old.entries
	for _, e := range u.new.entries {
		for ; len(old) > 0 && old[0].key < e.key; old = old[1:] {
			u.set(old[0].key, nil)
		}
		same := false
		if len(old) > 0 && old[0].key == e.key {
			same, old = old[0].hash == e.hash, old[1:]
		}
		if !same {
			u.set(e.key, e.value)
		}
	}
	for _, e := range old {
		u.set(e.key, nil)
	}
}

// writeEvents indexes a gift's event IDs. They are too many to list in the
// summary, but a row only grows at its end, so a count and a hash tell which
// are new. In the rare case that one leaves, its entry stays, and Find checks
// each against the row.
func (u *update) writeEvents(key string, row *ledger.Row) {
	if !u.new.gift {
		return
	}
	known := 0
	for i, e := range row.Entries {
		u.new.eventHash = u.new.eventHash*31 + xxhash.Sum64String(e.ID)
		if i+1 == u.old.events && u.new.eventHash == u.old.eventHash {
			known = i + 1
		}
	}
	u.new.events = len(row.Entries)
	for _, e := range row.Entries[known:] {
		u.set(eventKey(e.ID, key), present)
	}
}

// present is the value of an entry whose key says everything.
var present = []byte{}

func eventKey(eventID, row string) string {
	h := xxhash.Sum64String(eventID)
	// Seven bits to a byte keeps the key below the end of its range.
	return byEvent + string([]byte{byte(h) & 127, byte(h>>8) & 127, byte(h>>16) & 127, byte(h>>24) & 127, byte(h>>32) & 127}) + row
}

func (u *update) moveTotals() {
	old, fresh := u.old.tallies, u.new.tallies
	for i := range max(len(old), len(fresh)) {
		if i < len(old) && i < len(fresh) && old[i] == fresh[i] {
			continue // most of a gift's past
		}
		if i < len(old) {
			u.moved[old[i].cell] = u.moved[old[i].cell].plus(old[i].sum, -1)
		}
		if i < len(fresh) {
			u.moved[fresh[i].cell] = u.moved[fresh[i].cell].plus(fresh[i].sum, 1)
		}
	}
}
