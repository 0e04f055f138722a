package ledger

import "slices"

// MaxLinkDepth is the longest chain of links below a subscription: invoice,
// payment intent, charge.
const MaxLinkDepth = 3

// MaxHops is the most loop messages that one event can cause in sequence: its
// links, then a drop from a former subscription, the answer, and the put.
const MaxHops = MaxLinkDepth + 3

// Link is one row's word on which subscription an object belongs to.
type Link struct {
	// Parent is the ID of the row that says so.
	Parent string
	// Subscription is empty when the parent takes its word back.
	Subscription string
	// Depth counts the links from the event that named the subscription.
	Depth int
	// Revision is the lowest among the events that the link rests on.
	Revision int
}

// Kind says what a Message asks for.
type Kind uint8

// The kinds of message. Their numbers are stored in the loop topic.
const (
	// KindLink tells an object's row about its subscription.
	KindLink Kind = iota + 1
	// KindPut gives a subscription an event, or the event's latest state.
	KindPut
	// KindDrop takes an event away from a subscription.
	KindDrop
	// KindDropped tells the event's home that it is gone from there.
	KindDropped
)

// Publish says which documents a row must write even if they look unchanged.
type Publish uint8

// The extents of publishing.
const (
	publishNothing Publish = iota
	publishEvent           // the subscription and the event's contribution
	publishAll
)

// Message goes from one row to another of the same provider, through the loop
// topic. Each states how things stand, so a repeat of one is harmless.
type Message struct {
	// To is the receiving row's key. It travels as the record's key.
	To string
	// Table identifies the group table of the sender. A table that was rebuilt
	// must not obey its predecessor's messages: nobody would take them back.
	Table uint32

	Kind    Kind
	From    string
	Link    Link
	Entry   *Entry
	EventID string
	Publish Publish
}

// Position is a place in the loop topic.
type Position struct {
	// Topic changes when the loop topic is made anew and its offsets restart.
	Topic uint32
	// Next is the offset after the message.
	Next int64
}

// Encode returns the message's stored form.
func (m *Message) Encode() []byte {
	var room [flatRoom]byte
	return slices.Clone(appendFlat(append(room[:0], format), m))
}

// DecodeMessage reads a record of the loop topic into the arena. Its strings
// share data, which must never change afterwards.
func (a *Arena) DecodeMessage(key string, data []byte) (*Message, error) {
	c := &a.coder
	if err := c.open(data); err != nil {
		return nil, err
	}
	m := &Message{To: key}
	c.record(m)
	c.broken = c.broken || m.Kind == KindPut && (m.Entry == nil || m.Entry.Home == "")
	return m, c.finish()
}

func (m *Message) walk(c *coder) {
	number(c, &m.Table)
	number(c, &m.Kind)
	c.unique(&m.From)
	if c.has(m.Kind == KindLink) {
		c.record(&m.Link)
	}
	part(c, &m.Entry, &c.entries)
	c.unique(&m.EventID)
	number(c, &m.Publish)
}

func (l *Link) walk(c *coder) {
	c.unique(&l.Parent)
	c.unique(&l.Subscription)
	number(c, &l.Depth)
	number(c, &l.Revision)
}
