package processor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"pledger/ledger"
	"pledger/topics"
	"pledger/topics/store"
)

// writeBytes is how much of a batch is written at a time.
const writeBytes = 512 << 10

// writes is what some sealed rows must make durable.
type writes struct {
	documents, messages, rows []*kgo.Record
	handover                  bool
	bytes                     int
}

// commit finishes the batch: it takes the rows in turn, so that each is decoded
// once and not kept, writes them, and commits the offsets last. After an error
// nothing more may be written; the caller ends the session.
func (p *partition) commit() error {
	started := time.Now()
	records := p.take(true)
	if len(p.batch.later) > 0 {
		records = append(p.batch.later, records...)
	}
	defer func() { p.batch = batch{} }()
	if p.ctx.Err() != nil || p.batch.next == [inputs]int64{} {
		return context.Cause(p.ctx)
	}
	// One part is written while the next is sealed. No row is in two of them.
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
	for n, group := range byKey(records, p.batch.open) {
		row, err := p.row(group.key)
		for i := 0; i < len(group.records) && err == nil; i++ {
			err = p.apply(row, group.records[i])
			group.records[i].data = nil
		}
		if err != nil {
			return err
		}
		delete(p.batch.open, group.key)
		if p.seal(group.key, row, w); w.bytes >= writeBytes {
			if err := send(); err != nil {
				return err
			}
		} else if n%32 == 31 {
			runtime.Gosched() // webhooks must not wait out the scheduler's time slice
		}
	}
	if err := cmp.Or(send(), writing.Wait()); err != nil {
		return err
	}
	offsets := map[string]int64{}
	for input, topic := range p.topics() {
		if next := p.batch.next[input]; next > 0 {
			offsets[topic] = next
		}
	}
	err := p.lease.commit(p.ctx, p.id, offsets)
	p.metrics.commits.Observe(time.Since(started).Seconds())
	return err
}

// group is one key's records, in the order they came.
type group struct {
	key     string
	records []*record
}

// byKey groups records, with an empty group for each other open row. They are
// sorted because the store reads neighbouring keys together.
func byKey(records []record, open map[string]*ledger.Row) []group {
	groups, places := make([]group, 0, len(open)+len(records)/2), make(map[string]int, len(open)+len(records)/2)
	for key := range open {
		places[key], groups = len(groups), append(groups, group{key: key})
	}
	for i := range records {
		place, ok := places[records[i].key]
		if !ok {
			place, groups = len(groups), append(groups, group{key: records[i].key})
			places[records[i].key] = place
		}
		groups[place].records = append(groups[place].records, &records[i])
	}
	slices.SortFunc(groups, func(a, b group) int { return strings.Compare(a.key, b.key) })
	return groups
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

// write makes w durable: outputs, then the changelog, then the local store. A crash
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
