package ledger

import (
	"bytes"
	"slices"
	"strings"
)

// A row takes input in two moves. Receive and Handle apply one delivery or
// loop message and note what follows from it; Seal then works out, once for
// any number of inputs, the messages, documents and row to write.

// Delivery is one arrival of an event.
type Delivery struct {
	EventID string
	// ID is random, and the same whenever this arrival is read from the ledger.
	ID         uint64
	ReceivedAt Time
	Source     Source
	Offset     int64
}

// Arrival says what a delivery turned out to be.
type Arrival uint8

// The kinds of arrival.
const (
	// First is an event that the row had not seen.
	First Arrival = iota
	// Duplicate is a known event in a new delivery.
	Duplicate
	// Replay is a known delivery, read again after a crash or an offset reset.
	Replay
)

// work is what the input since the last Seal has left to do.
type work struct {
	changed  bool // the row must be written
	repack   bool // some shared strings may be unused now
	doubt    bool
	publish  Publish
	due      []*Entry
	touched  []string // events whose contributions must be published
	orphans  []string // objects that an entry named before it changed
	removed  []string // bills of entries that left the history or changed
	messages []Message
}

// due is what Seal must do for one entry.
type due struct {
	listed  bool
	link    bool // tell its objects about their subscription
	publish Publish
}

func (r *Row) note(e *Entry, publish Publish) {
	if !e.due.listed {
		r.work.due = append(r.work.due, e)
	}
	e.due.listed, e.due.publish = true, max(e.due.publish, publish)
}

func (r *Row) edit(e *Entry) { e.encoded, r.work.changed = "", true }

// Receive applies a delivery from the events topic. It calls read only if it
// needs the facts: for a new event, and when an event's earliest delivery is
// replayed, so that an offset reset brings today's rules to old events.
func (r *Row) Receive(d Delivery, revision int, read func() (Facts, error)) Arrival {
	d.EventID = strings.Clone(d.EventID) // a row must not keep a body in memory
	return r.receive(d, revision, func() Reading { return NewReading(read()) })
}

// ReceiveRead is Receive for an event that has been read already.
func (r *Row) ReceiveRead(d Delivery, revision int, reading Reading) Arrival {
	return r.receive(d, revision, func() Reading { return reading })
}

func (r *Row) receive(d Delivery, revision int, read func() Reading) Arrival {
	parse := func() *Entry {
		e := read().entry(r)
		e.ID, e.Revision, e.ReceivedAt, e.Source, e.Offset, e.delivery = d.EventID, revision, d.ReceivedAt, d.Source, d.Offset, d.ID
		return e
	}
	e := r.find("", d.EventID)
	switch {
	case e == nil:
		r.add(parse())
		return First
	case e.delivery == d.ID:
		if revision >= e.Revision {
			again := parse()
			again.Offset = min(e.Offset, d.Offset) // a producer's retry can store one delivery twice
			r.replace(e, again)
		}
		// Every document rests on an event that names its subscription or describes
		// its bill, so the replays of those are enough to publish them all again.
		if e.Subscription != "" || e.Bill != nil && e.Bill.State != BillNamed {
			r.note(e, publishEvent)
		}
		r.note(e, publishNothing)
		e.due.link = true
		return Replay
	case slices.Contains(e.repeats, d.ID):
		return Replay
	}
	repeat := d.ID
	if d.ReceivedAt < e.ReceivedAt {
		repeat = e.delivery
		r.replace(e, parse())
	}
	if r.fits(10) {
		e.repeats = append(e.repeats, repeat)
		e.Repeats = len(e.repeats)
		r.edit(e)
		r.note(e, publishNothing)
	}
	return Duplicate
}

// Handle applies a message from the loop topic. It skips those that the row
// already reflects, so a rewound loop topic cannot take it back in time.
func (r *Row) Handle(m *Message, at Position) (applied bool) {
	if at.Topic == r.loop.Topic && at.Next <= r.loop.Next {
		return false
	}
	r.loop = at
	switch m.Kind {
	case KindLink:
		r.relink(m.Link)
	case KindPut:
		r.put(m.Entry, m.Publish)
	case KindDrop:
		if e := r.find(m.From, m.EventID); e != nil && m.From != "" {
			r.leave(e)
			r.Entries = slices.DeleteFunc(r.Entries, func(other *Entry) bool { return other == e })
			r.work.changed, r.work.repack = true, true
		}
		r.send(m.From, Message{Kind: KindDropped, From: r.ID, EventID: m.EventID})
	case KindDropped:
		if e := r.find("", m.EventID); e != nil {
			if e.sent == m.From {
				e.sent = ""
				r.edit(e)
			}
			r.note(e, publishAll)
		}
	}
	return true
}

// Doubt tells the row that its input may have been applied before, by a
// process that published documents and died before it wrote the row. The next
// Seal then trusts nothing that it remembers about what is published.
func (r *Row) Doubt() { r.work.doubt = true }

func (r *Row) put(guest *Entry, publish Publish) {
	e := r.find(guest.Home, guest.ID)
	if e == nil {
		if r.add(guest) {
			r.note(guest, publish)
		}
		return
	}
	if guest.Repeats != e.Repeats {
		e.Repeats = guest.Repeats
		r.edit(e)
	}
	if guest.Revision >= e.Revision || guest.Offset != e.Offset {
		r.replace(e, guest)
	}
	r.note(e, publish)
}

// add appends an entry, and reports whether there was room.
func (r *Row) add(e *Entry) bool {
	var room [flatRoom]byte
	if !r.fits(len(appendFlat(room[:0], e))) {
		overflow := e.guest(r.ID, e.Revision)
		overflow.spoil(reasonFull)
		if len(r.Entries) > 0 { // else it would not fit there either
			r.send("overflow/"+e.ID, Message{Kind: KindPut, Entry: overflow})
		}
		return false
	}
	r.twins = r.twins || slices.ContainsFunc(r.Entries, func(other *Entry) bool { return other.ID == e.ID })
	r.Entries = append(r.Entries, e)
	r.work.changed = true
	r.note(e, publishEvent)
	e.due.link = true
	return true
}

const reasonFull = "its subscription or payment already holds 4 MiB of events"

// replace gives an entry another reading or another earliest delivery.
func (r *Row) replace(e, with *Entry) {
	with.Repeats, with.repeats, with.sent = e.Repeats, e.repeats, e.sent
	var room [2][flatRoom]byte
	before, after := appendFlat(room[0][:0], e), appendFlat(room[1][:0], with)
	if bytes.Equal(before, after) {
		return
	}
	if !r.fits(len(after) - len(before)) {
		with.spoil(reasonFull)
	}
	if e.Unreadable != with.Unreadable || !bytes.Equal(appendFlat(before[:0], &e.Facts), appendFlat(after[:0], &with.Facts)) {
		r.leave(e)
		r.work.repack = true
		if e.Home == "" {
			r.work.orphans = e.Objects(r.work.orphans)
			if e.Subscription != with.Subscription && e.sent == "" {
				r.remember(e.Subscription)
			}
		}
	}
	due := e.due
	*e = *with
	e.due = due
	r.edit(e)
	r.note(e, publishEvent)
	e.due.link = true
}

// leave notes that the history is about to lose what an entry says.
func (r *Row) leave(e *Entry) {
	if r.counts(e) || e.Subscription == r.ID {
		r.work.publish = publishAll
		if e.Bill != nil {
			r.work.removed = append(r.work.removed, e.Bill.ID)
		}
	}
}

// fits reserves room for more bytes, if the row has it.
func (r *Row) fits(more int) bool {
	if more > 0 && r.size+r.grown+more > MaxRowBytes {
		if r.grown > 0 { // an overestimate, which must not turn an event away
			r.work.repack = true
			r.Encode()
		}
		if r.size+more > MaxRowBytes {
			return false
		}
	}
	r.grown += max(more, 0)
	return true
}

// spoil makes the entry unreadable, keeping what a list of such events shows.
func (e *Entry) spoil(reason string) {
	e.Facts, e.Unreadable = Facts{Type: e.Type, At: e.At, Live: e.Live}, reason
}

// guest returns the entry as another row holds it.
func (e *Entry) guest(home string, revision int) *Entry {
	if e.Home != "" {
		home = e.Home
	}
	return &Entry{
		ID: e.ID, Facts: e.Facts, Unreadable: e.Unreadable, Revision: revision,
		ReceivedAt: e.ReceivedAt, Source: e.Source, Offset: e.Offset, Repeats: e.Repeats, Home: home,
	}
}

func (r *Row) send(to string, m Message) {
	m.To = Key(r.Provider, to)
	r.work.messages = append(r.work.messages, m)
}
