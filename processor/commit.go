package processor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/store"
)

// writes is a sealed batch: everything to make durable, as bytes.
type writes struct {
	documents, messages, rows []*kgo.Record
	handover                  bool
	next                      [inputs]int64
}

// commit writes the open batch: outputs, then the changelog, then the local
// store, then the offsets. A crash between any two leaves the input to be read
// again, and a row that is stored has had all its outputs written. After an
// error nothing more may be written; the caller ends the session.
func (p *partition) commit() error {
	started := time.Now()
	w, err := p.seal()
	if w == nil {
		return err
	}
	steps := [][]*kgo.Record{append(w.documents, w.messages...), w.rows}
	if w.handover {
		steps = [][]*kgo.Record{w.documents, w.messages, w.rows}
	}
	for _, records := range steps {
		if err := topics.ProduceAll(p.ctx, p.writer, records); err != nil {
			return fmt.Errorf("writing a batch of partition %d: %w", p.id, err)
		}
	}
	if err := p.keep(w.rows); err != nil {
		return err
	}
	offsets := map[string]int64{}
	for input, topic := range p.topics() {
		if w.next[input] > 0 {
			offsets[topic] = w.next[input]
		}
	}
	err = p.lease.commit(p.ctx, p.id, offsets)
	p.metrics.commits.Observe(time.Since(started).Seconds())
	return err
}

// forward sends the messages that the open batch has led to so far.
func (p *partition) forward() error {
	p.mu.Lock()
	var records []*kgo.Record
	for _, row := range p.open.fresh {
		records = p.appendMessages(records, row.Route())
	}
	p.open.fresh = p.open.fresh[:0]
	p.mu.Unlock()
	return topics.ProduceAll(p.ctx, p.writer, records)
}

func (p *partition) appendMessages(records []*kgo.Record, messages []ledger.Message) []*kgo.Record {
	for i := range messages {
		m := &messages[i]
		m.Table = p.table
		records = append(records, &kgo.Record{Topic: p.cluster.Loop, Key: []byte(m.To), Value: m.Encode()})
	}
	return records
}

// seal closes the open batch. It returns nil if that is empty.
func (p *partition) seal() (*writes, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil || p.open.records == 0 {
		return nil, context.Cause(p.ctx)
	}
	c, w := p.cluster, &writes{next: p.open.next}
	document := func(topic, key string, value any) {
		data, err := json.Marshal(value)
		if err != nil {
			p.fault(faultDerivation, err, "key", key)
			return
		}
		w.documents = append(w.documents, &kgo.Record{Topic: topic, Key: []byte(key), Value: data})
	}
	p.sealed = make(map[string][]byte, len(p.open.order))
	for i, row := range p.open.order {
		if i%32 == 0 {
			runtime.Gosched() // webhooks must not wait out the scheduler's time slice
		}
		out, key := row.Seal(p.rules.Derive), row.Key()
		if out.Fault != nil {
			p.fault(faultDerivation, out.Fault)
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
			p.sealed[key] = out.Row
			w.rows = append(w.rows, &kgo.Record{Topic: c.Table, Key: []byte(key), Value: out.Row})
		}
		w.handover = w.handover || out.Handover
	}
	p.open = batch{rows: make(map[string]*ledger.Row, len(p.open.rows))}
	p.room.Broadcast()
	return w, nil
}

// keep puts rows that the changelog has acknowledged in the local store.
func (p *partition) keep(rows []*kgo.Record) error {
	if len(rows) == 0 {
		return nil
	}
	// If others' records lie before ours, the stored offset stays behind them.
	// The next recovery then reads them, and a reprocess can mend what they did.
	last := rows[len(rows)-1].Offset
	if p.stored != lostTrack && last != p.stored+int64(len(rows)) {
		p.fault(faultWriter, errors.New("the changelog holds records that this processor did not expect"), "partition", p.id)
		p.stored = lostTrack
	}
	return p.store.Write(func(set func(string, []byte)) {
		for _, row := range rows {
			set(string(row.Key), row.Value)
		}
		if p.stored != lostTrack {
			p.stored = last
			set(store.OffsetKey(p.id), store.OffsetValue(last))
		}
	})
}

const lostTrack = -2
