package processor

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
)

// batch is input that is not committed yet.
type batch struct {
	open  map[string]*ledger.Row // rows that have had some of it, in memory only
	bytes int                    // their stored size
	later []record               // what there was no room to apply yet
	next  [inputs]int64          // the offsets to commit, or zero
}

// forward applies the waiting records and sends the messages that they lead
// to, leaving their rows open for the effects of those.
func (p *partition) forward() error {
	b := &p.batch
	if b.open == nil {
		b.open = map[string]*ledger.Row{}
	}
	var messages []*kgo.Record
	records := p.take(false)
	for i := range records {
		if p.crowded() {
			records, b.later = records[:i], records[i:]
			break
		}
		row, err := p.row(records[i].key)
		if err == nil {
			err = p.apply(row, &records[i])
		}
		if err != nil {
			return err
		}
		if b.open[records[i].key] == nil {
			b.open[records[i].key], b.bytes = row, b.bytes+row.Size()+100
		}
	}
	for i := range records {
		messages = p.appendMessages(messages, b.open[records[i].key].Route())
	}
	return topics.ProduceAll(p.ctx, p.writer, messages)
}

// crowded reports whether the batch may open no more rows, and must be committed.
func (p *partition) crowded() bool { return p.batch.bytes >= openBytes/p.siblings }

// row returns a key's row: the open one, or else the stored one.
func (p *partition) row(key string) (*ledger.Row, error) {
	if row := p.batch.open[key]; row != nil {
		return row, nil
	}
	data, err := p.store.Get(key)
	if err != nil {
		return nil, err
	}
	row, err := ledger.DecodeRow(key, data)
	if !errors.Is(err, ledger.ErrDamaged) {
		return row, err
	}
	p.fault(faultRow, err)
	p.requestRepair()
	row = ledger.NewRow(key)
	row.Doubt()
	return row, nil
}

func (p *partition) apply(row *ledger.Row, r *record) error {
	var fresh bool
	if r.input == eventsInput {
		arrival := row.ReceiveRead(r.delivery, p.rules.Revision, r.data)
		p.metrics.arrived(row, arrival)
		fresh = arrival != ledger.Replay
	} else if message, err := ledger.DecodeMessage(r.key, r.data); err != nil {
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
