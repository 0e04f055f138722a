package processor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/replica"
)

// writeBytes is how much of a batch is written at a time.
const writeBytes = 512 << 10

// writes is what some sealed rows must make durable.
type writes struct {
	documents, messages, rows []*kgo.Record
	handover                  bool
	bytes                     int
}

// commit finishes the batch, given its last queue: it writes the rows, and then
// commits the offsets. After an error nothing more may be written; the caller
// ends the session.
func (p *partition) commit(q queue) error {
	started := time.Now()
	if later := &p.batch.later; later.records > 0 {
		for key, records := range q.drain() {
			later.addAll(key, records)
		}
		q = *later
	}
	defer p.batch.reset()
	defer p.cursor.Close()
	if p.ctx.Err() != nil || p.batch.next == p.committed {
		return context.Cause(p.ctx)
	}
	if err := p.writeRows(&q); err != nil {
		return err
	}
	offsets := map[string]int64{}
	for input, topic := range p.topics() {
		if next := p.batch.next[input]; next != p.committed[input] {
			offsets[topic] = next
		}
	}
	p.committed = p.batch.next
	err := p.lease.commit(p.ctx, p.id, offsets)
	p.metrics.commits.Observe(time.Since(started).Seconds())
	return err
}

// writeRows finishes the rows of the queue's keys and the open ones. One part
// of them is written while the next is sealed, and no row is in two.
func (p *partition) writeRows(q *queue) error {
	arena := ledger.NewArena()
	defer arena.Release()
	var writing errgroup.Group
	defer func() { _ = writing.Wait() }()
	w := &writes{}
	send := func() error {
		err, sealed := writing.Wait(), w
		if w = (&writes{}); err == nil {
			writing.Go(func() error { return p.write(sealed) })
		}
		return err
	}
	finish := func(key string, records []record) error {
		arena.Reset()
		row, err := p.update(arena, key, records)
		if err != nil {
			return err
		}
		delete(p.batch.open, key)
		if p.seal(key, row, w); w.bytes >= writeBytes {
			return send()
		}
		return nil
	}
	for key, records := range q.drain() {
		if err := finish(key, records); err != nil {
			return err
		}
	}
	for key := range p.batch.open {
		if err := finish(key, nil); err != nil {
			return err
		}
	}
	return cmp.Or(send(), writing.Wait())
}

// seal adds a row's output to w.
func (p *partition) seal(key string, row *ledger.Row, w *writes) {
	c, out := p.cluster, row.Seal(p.rules.Derive)
	if out.Fault != nil {
		p.fault(faultDerivation, out.Fault)
	}
	document := func(topic, key string, value any) {
		data, err := json.Marshal(value)
		if err != nil {
			p.fault(faultDerivation, err, "key", key)
			return
		}
		w.documents, w.bytes = append(w.documents, &kgo.Record{Topic: topic, Key: []byte(key), Value: data}), w.bytes+len(data)
	}
	if out.Subscription != nil {
		document(c.Subscriptions, key, out.Subscription)
	} else if out.Unlisted {
		w.documents = append(w.documents, &kgo.Record{Topic: c.Subscriptions, Key: []byte(key)})
	}
	for _, contribution := range out.Contributions {
		document(c.Contributions, ledger.Key(row.Provider, contribution.ID), contribution)
	}
	for _, id := range out.Removed {
		w.documents = append(w.documents, &kgo.Record{Topic: c.Contributions, Key: []byte(ledger.Key(row.Provider, id))})
	}
	w.messages = p.appendMessages(w.messages, out.Messages)
	if out.Row != nil {
		w.rows = append(w.rows, &kgo.Record{Topic: c.Table, Key: []byte(key), Value: out.Row})
	}
	w.handover, w.bytes = w.handover || out.Handover, w.bytes+len(out.Row)+200*len(out.Messages)
}

// write makes w durable: outputs, then the changelog, then the replica. A crash
// between any two leaves the input to be read again, and a row that is stored
// has had all its outputs written.
func (p *partition) write(w *writes) error {
	steps := [][]*kgo.Record{append(w.documents, w.messages...), w.rows}
	if w.handover {
		steps = [][]*kgo.Record{w.documents, w.messages, w.rows}
	}
	for _, records := range steps {
		if err := topics.ProduceAll(p.ctx, p.writer, records); err != nil {
			return fmt.Errorf("writing a batch of partition %d: %w", p.id, err)
		}
	}
	return p.keep(w.rows)
}

var errSecondWriter = errors.New("the changelog holds records that this processor did not expect")

// keep puts rows that the changelog has acknowledged in the replica.
func (p *partition) keep(rows []*kgo.Record) error {
	records := make([]replica.Record, len(rows))
	for i, row := range rows {
		records[i] = replica.Record{Offset: row.Offset, Key: string(row.Key), Row: row.Value}
		if row.Offset != p.stored+int64(i) {
			// The next recovery reads them. They may be stale, which a reprocess mends.
			p.fault(faultWriter, errSecondWriter, "partition", p.id)
			p.requestRepair()
			return errSecondWriter
		}
	}
	from := p.stored
	p.stored += int64(len(rows))
	return p.rows.Add(p.id, from, records...)
}
