package processor

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
)

// openBytes bounds the rows that all batches hold open, by their stored size.
const openBytes = 4 << 20

// batch is input that is not committed yet.
type batch struct {
	open  map[string]*ledger.Row // rows that have had some of it, in memory only
	arena ledger.Arena           // their memory
	bytes int                    // their stored size
	later queue                  // what there was no room to apply yet
	next  [inputs]int64          // the offsets after it
}

func (b *batch) reset() {
	clear(b.open)
	b.arena.Reset()
	b.bytes, b.later = 0, queue{}
}

// forward applies the waiting records and sends the messages that they lead
// to, leaving their rows open for the effects of those.
func (p *partition) forward() error {
	b, q := &p.batch, p.take(false)
	var messages []*kgo.Record
	for key, records := range q.drain() {
		if p.crowded() {
			b.later.addAll(key, records)
			continue
		}
		row, err := p.update(&b.arena, key, records)
		if err != nil {
			return err
		}
		if b.open[key] == nil {
			b.open[key], b.bytes = row, b.bytes+row.Size()+100
		}
		messages = p.appendMessages(messages, row.Route())
	}
	return topics.ProduceAll(p.ctx, p.writer, messages)
}

// crowded reports whether the batch may open no more rows, and must be committed.
func (p *partition) crowded() bool { return p.batch.bytes >= openBytes/p.siblings }

// update applies a key's records to its row.
func (p *partition) update(arena *ledger.Arena, key string, records []record) (*ledger.Row, error) {
	row, err := p.row(arena, key)
	for i := 0; i < len(records) && err == nil; i++ {
		err = p.apply(arena, key, row, &records[i])
	}
	return row, err
}

// row returns a key's row: the open one, or else the stored one.
func (p *partition) row(arena *ledger.Arena, key string) (*ledger.Row, error) {
	if row := p.batch.open[key]; row != nil {
		return row, nil
	}
	data, err := p.cursor.Get(p.id, key)
	if err != nil {
		return nil, err
	}
	row, err := arena.DecodeRow(key, data)
	if !errors.Is(err, ledger.ErrDamaged) {
		return row, err
	}
	p.fault(faultRow, err)
	p.requestRepair()
	row = ledger.NewRow(key)
	row.Doubt()
	return row, nil
}

func (p *partition) apply(arena *ledger.Arena, key string, row *ledger.Row, r *record) error {
	var fresh bool
	if r.input == eventsInput {
		arrival := row.ReceiveRead(r.delivery, p.rules.Revision, r.data)
		p.metrics.arrived(row, arrival)
		fresh = arrival != ledger.Replay
	} else if message, err := arena.DecodeMessage(key, r.data); err != nil {
		return p.skip(r, err)
	} else if message.Table == p.table {
		fresh = row.Handle(message, ledger.Position{Topic: p.loop, Next: r.delivery.Offset + 1})
	}
	if fresh && r.delivery.Offset < p.doubtful[r.input] {
		row.Doubt()
	}
	return nil
}

// skip goes past a record that cannot be decoded, unless a newer release could.
func (p *partition) skip(r *record, why error) error {
	if errors.Is(why, ledger.ErrNewerFormat) {
		return why
	}
	p.fault(faultRecord, why, "topic", p.topics()[r.input], "partition", p.id, "offset", r.delivery.Offset)
	return nil
}

func (p *partition) appendMessages(records []*kgo.Record, messages []ledger.Message) []*kgo.Record {
	for i := range messages {
		m := &messages[i]
		m.Table = p.table
		records = append(records, &kgo.Record{Topic: p.cluster.Loop, Key: []byte(m.To), Value: m.Encode()})
	}
	return records
}
