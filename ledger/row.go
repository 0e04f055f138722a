package ledger

import "slices"

// MaxRowBytes caps an encoded row. A row is written whole, and one write that
// the broker refuses would stop its partition for good.
const MaxRowBytes = 4 << 20

// Row is one key's value in the group table: the events filed under that key
// and, in a subscription's row, the events that other rows have sent to it.
//
// The strings of a decoded row share its bytes. Clone one before keeping it
// for long, or it keeps the whole row in memory.
type Row struct {
	// Provider and ID are the two halves of the row's key.
	Provider, ID string
	// Entries is both the seen-ID table and the event list, in arrival order.
	Entries []*Entry

	parents []Link   // what other rows say this object's subscription is
	former  []string // subscriptions that events from here may once have reached
	stamps  []stamp  // the contributions that were published last
	listed  bool     // whether the subscription document is published
	loop    Position // the last loop message that changed the row
	twins   bool     // whether two entries have ever shared an event ID

	arena *Arena // nil if the row has its memory to itself
	words words
	size  int // bytes when last encoded
	grown int // at least as many bytes as were added since
	work  work
}

// Entry is one event in a row.
type Entry struct {
	// ID is the provider's event ID.
	ID string
	Facts
	// Unreadable says why the event could not be interpreted, if it could not.
	Unreadable string
	// Revision is that of the rules which read it.
	Revision int
	// ReceivedAt, Source and Offset are those of its earliest delivery. The raw
	// body is at Offset in the events topic, under Row.HomeKey.
	ReceivedAt Time
	Source     Source
	Offset     int64
	// Repeats counts its deliveries after the first.
	Repeats int
	// Home is the ID of the row that it was filed under, if that is another row.
	Home string

	// These are kept at home only.
	delivery uint64   // the ID of the earliest delivery
	repeats  []uint64 // the IDs of the others
	sent     string   // the subscription whose history holds it

	encoded string // its bytes in the row, or empty after a change
	due     due
}

// NewRow returns the empty row of a key.
func NewRow(key string) *Row {
	provider, id := SplitKey(key)
	return &Row{Provider: provider, ID: id}
}

// Key returns the row's key.
func (r *Row) Key() string { return Key(r.Provider, r.ID) }

// HomeKey returns the key under which the events topic holds the entry.
func (r *Row) HomeKey(e *Entry) string {
	if e.Home == "" {
		return r.Key()
	}
	return Key(r.Provider, e.Home)
}

// Subscription returns the ID of the subscription that this row's invoice,
// payment, refund or dispute belongs to, or "" while that is not known.
func (r *Row) Subscription() string { return r.parent().Subscription }

// Unlinked reports whether the entry is a payment event with no known subscription.
func (e *Entry) Unlinked() bool { return e.Home == "" && e.sent == "" && e.usable() }

// Forwarded reports whether all the row's events, if it has any, are in another
// row's history. Most rows are such: those of linked invoices and payments.
func (r *Row) Forwarded() bool {
	return !slices.ContainsFunc(r.Entries, func(e *Entry) bool { return e.sent == "" || e.sent == r.ID || !e.usable() })
}

func (e *Entry) usable() bool { return e.Unreadable == "" && !e.Ignored }

func (r *Row) counts(e *Entry) bool { return e.usable() && (e.Home != "" || e.sent == r.ID) }

// HasDelivery reports whether the row has noted that delivery of an event.
func (r *Row) HasDelivery(eventID string, delivery uint64) bool {
	e := r.find("", eventID)
	return e != nil && (e.delivery == delivery || slices.Contains(e.repeats, delivery))
}

func (r *Row) find(home, eventID string) *Entry {
	for _, e := range slices.Backward(r.Entries) {
		if e.ID == eventID && e.Home == home {
			return e
		}
	}
	return nil
}

// Events returns the events in this subscription's history, each once and in
// no particular order, in a slice that the caller may sort.
func (r *Row) Events() []*Entry { return r.events(make([]*Entry, 0, len(r.Entries))) }

func (r *Row) events(events []*Entry) []*Entry {
	for _, e := range r.Entries {
		if r.counts(e) {
			events = append(events, e)
		}
	}
	if r.twins {
		return mergeTwins(events)
	}
	return events
}

// mergeTwins joins the copies of an event that was filed under two keys, as
// happens when a provider shows one event in two shapes. The earliest stays.
func mergeTwins(events []*Entry) []*Entry {
	places := make(map[string]int, len(events))
	merged := events[:0]
	for _, e := range events {
		i, seen := places[e.ID]
		if !seen {
			places[e.ID] = len(merged)
			merged = append(merged, e)
			continue
		}
		first, other := *merged[i], *e
		if other.ReceivedAt < first.ReceivedAt || other.ReceivedAt == first.ReceivedAt && other.Home < first.Home {
			first, other = other, first
		}
		first.Repeats += 1 + other.Repeats
		first.Revision = min(first.Revision, other.Revision)
		merged[i] = &first
	}
	return merged
}
