package topics

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
)

// MaxBodyBytes is the largest body that the ledger takes.
const MaxBodyBytes = 1 << 20

// Event is one record of the events topic: one delivery of a provider's event.
type Event struct {
	Provider string
	// Object is the subscription, or other object, that it is filed under.
	Object string
	// Delivery's Offset is set only in an event that was read from the topic.
	ledger.Delivery
	// Live is false if the provider's account was configured as a sandbox.
	Live bool
	Body []byte
}

// NewDelivery describes an arrival that is happening now. Its ID need only
// differ from those of the same event, and each byte of it is kept for ever.
func NewDelivery(eventID string, source ledger.Source) ledger.Delivery {
	return ledger.Delivery{EventID: eventID, ID: rand.Uint64N(1<<48-1) + 1, ReceivedAt: ledger.TimeOf(time.Now()), Source: source}
}

// Key returns the record's key.
func (e *Event) Key() string { return ledger.Key(e.Provider, e.Object) }

// The headers of an event record. All values are text.
const (
	headerFormat   = "format"
	headerProvider = "provider"
	headerEvent    = "event-id"
	headerDelivery = "delivery-id" // hexadecimal
	headerReceived = "received-at" // RFC 3339
	headerSource   = "source"
	headerMode     = "mode" // live or test

	format = "1"
)

func (e *Event) record(topic string) *kgo.Record {
	mode := "test"
	if e.Live {
		mode = "live"
	}
	// All values share one allocation.
	buffer := make([]byte, 0, 80+2*len(e.Provider)+len(e.Object)+len(e.EventID))
	cut := func(grown []byte) []byte {
		buffer = grown[len(grown):]
		return grown[:len(grown):len(grown)]
	}
	received := e.ReceivedAt.Std()
	return &kgo.Record{
		Topic: topic, Value: e.Body, Timestamp: received,
		Key: cut(append(append(append(buffer, e.Provider...), '/'), e.Object...)),
		Headers: []kgo.RecordHeader{
			{Key: headerFormat, Value: cut(append(buffer, format...))},
			{Key: headerProvider, Value: cut(append(buffer, e.Provider...))},
			{Key: headerEvent, Value: cut(append(buffer, e.EventID...))},
			{Key: headerDelivery, Value: cut(strconv.AppendUint(buffer, e.ID, 16))},
			{Key: headerReceived, Value: cut(received.AppendFormat(buffer, time.RFC3339Nano))},
			{Key: headerSource, Value: cut(append(buffer, e.Source.String()...))},
			{Key: headerMode, Value: cut(append(buffer, mode...))},
		},
	}
}

// ErrForeign marks a record in the events topic that pledger did not write.
var ErrForeign = errors.New("it lacks the key or the headers of a pledger event")

// DecodeEvent reads a record of the events topic, given a way to look up its
// headers. It fails with ErrForeign or ledger.ErrNewerFormat.
func DecodeEvent(key string, body []byte, offset int64, header func(string) []byte) (Event, error) {
	e := Event{Body: body, Live: string(header(headerMode)) != "test"}
	if version := header(headerFormat); string(version) != format {
		if _, err := strconv.Atoi(string(version)); err == nil {
			return e, fmt.Errorf("event format %s is %w", version, ledger.ErrNewerFormat)
		}
		return e, ErrForeign
	}
	e.Provider, e.Object = ledger.SplitKey(key)
	e.EventID, e.Offset = string(header(headerEvent)), offset
	var received time.Time
	var err error
	e.ID, err = strconv.ParseUint(string(header(headerDelivery)), 16, 64)
	if err != nil || e.EventID == "" || e.Object == "" ||
		received.UnmarshalText(header(headerReceived)) != nil || e.Source.UnmarshalText(header(headerSource)) != nil {
		return e, ErrForeign
	}
	e.ReceivedAt = ledger.TimeOf(received)
	return e, nil
}

// EventOf is DecodeEvent for a franz-go record.
func EventOf(r *kgo.Record) (Event, error) {
	return DecodeEvent(string(r.Key), r.Value, r.Offset, func(name string) []byte { return Header(r, name) })
}

// Header returns the value of a record's header, or nil.
func Header(r *kgo.Record, name string) []byte {
	for _, h := range r.Headers {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

// Fetch reads back the event at an offset of a key's partition. An entry's
// key is Row.HomeKey.
func (c *Cluster) Fetch(ctx context.Context, key string, offset int64) (Event, error) {
	at := map[string]map[int32]kgo.Offset{c.Events: {c.PartitionOf(key): kgo.NewOffset().At(offset)}}
	client, err := c.NewClient(kgo.ConsumePartitions(at), kgo.FetchMaxPartitionBytes(1), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	if err != nil {
		return Event{}, err
	}
	defer client.Close()
	fetches := client.PollRecords(ctx, 1)
	if err := fetches.Err(); err != nil {
		return Event{}, fmt.Errorf("reading offset %d of %s: %w", offset, c.Events, err)
	}
	if records := fetches.Records(); len(records) == 1 && records[0].Offset == offset && string(records[0].Key) == key {
		return EventOf(records[0])
	}
	return Event{}, fmt.Errorf("offset %d of %s holds no event of %s", offset, c.Events, key)
}
