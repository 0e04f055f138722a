// Package ledgertest lets the providers' tests take events through the real
// ledger in memory, and checks what must hold for every gift.
package ledgertest

import (
	"encoding/json"
	"net/http"
	"testing"

	"pledger/ledger"
	"pledger/provider"
)

// Table is a group table in memory, with the documents that it has published.
type Table struct {
	// Rows holds the encoded rows.
	Rows ledger.Memory
	// Subscriptions and Contributions hold the newest JSON of each document, by key.
	Subscriptions, Contributions map[string][]byte

	t          testing.TB
	fold       ledger.Fold
	deliveries int64
}

// NewTable returns an empty table.
func NewTable(t testing.TB) *Table {
	table := &Table{t: t, Rows: ledger.Memory{}, Subscriptions: map[string][]byte{}, Contributions: map[string][]byte{}}
	table.fold = ledger.Fold{Rows: table.Rows, Sealed: table.publish}
	return table
}

func (m *Table) publish(row *ledger.Row, out ledger.Output) {
	if out.Subscription != nil {
		m.Subscriptions[row.Key()] = JSON(m.t, out.Subscription)
	}
	if out.Unlisted {
		delete(m.Subscriptions, row.Key())
	}
	for _, c := range out.Contributions {
		m.Contributions[ledger.Key(c.Provider, c.ID)] = JSON(m.t, c)
	}
	for _, id := range out.Removed {
		delete(m.Contributions, ledger.Key(row.Provider, id))
	}
}

// Header returns the headers that carry an event's ID, where a provider has such.
func Header(id string) http.Header { return http.Header{"X-Razorpay-Event-Id": {id}} }

// Deliver gives an event to its row, as ingest and the processor would.
func (m *Table) Deliver(r provider.Reader, id string, body []byte, live bool) {
	m.t.Helper()
	identity, err := r.Identify(Header(id), body)
	if err != nil {
		m.t.Fatalf("%v: %s", err, body)
	}
	row, err := m.fold.Row(ledger.Key(r.Name(), identity.Object))
	if err != nil {
		m.t.Fatal(err)
	}
	id = identity.EventID
	m.deliveries++
	n := m.deliveries
	// The ID is as large as a random one, and the receipt as far from the event as a late one.
	d := ledger.Delivery{EventID: id, ID: uint64(n) * 0x9e3779b97f4a7c15, ReceivedAt: ledger.Unix(Start) + ledger.Time(n), Offset: n * 1000}
	row.Receive(d, ledger.Revision, func() (ledger.Facts, error) { return r.Read(provider.Event{ID: id, Body: body, Live: live}) })
}

// Settle works off all that the deliveries so far have caused.
func (m *Table) Settle() {
	if err := m.fold.Settle(ledger.Derive); err != nil {
		m.t.Fatal(err)
	}
}

// Row returns a key's stored row.
func (m *Table) Row(key string) *ledger.Row {
	row, err := ledger.DecodeRow(key, m.Rows[key])
	if err != nil {
		m.t.Fatal(err)
	}
	return row
}

// Unreadable returns the type of and reason for each unreadable event.
func (m *Table) Unreadable() (reasons []string) {
	for key := range m.Rows {
		for _, e := range m.Row(key).Entries {
			if e.Unreadable != "" {
				reasons = append(reasons, e.Type+": "+e.Unreadable)
			}
		}
	}
	return reasons
}

// JSON encodes a value, or fails the test.
func JSON(t testing.TB, value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
