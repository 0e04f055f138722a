package notify

import (
	"context"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/ledger"
	"pledger/topics"
)

// batchNotices and batchBytes bound what is issued together, and so what a
// crash can repeat.
const (
	batchNotices = 1000
	batchBytes   = 8 << 20
)

// holder keeps notices until they are due, and issues those that are then true.
type holder struct {
	*Desk
	terms  terms
	gate   *gate
	poster *poster // nil without an endpoint
	agenda agenda
}

func (h *holder) run(ctx context.Context) error {
	defer h.metrics.held.Set(0)
	horizon := h.terms.horizon(now())
	watch := h.table.WatchGifts(horizon)
	defer watch.Close()
	if err := h.table.Reach(ctx, make(topics.Offsets, h.cluster.Partitions)); err != nil {
		return err
	}
	var changed []string
	err := h.table.Gifts("", func(key string, newest ledger.Time) bool {
		if newest >= horizon {
			changed = append(changed, key)
		}
		return true
	})
	for ; err == nil; changed = watch.Take() {
		for i := 0; i < len(changed) && err == nil && ctx.Err() == nil; i++ {
			err = h.consider(changed[i], 0, nil)
		}
		h.metrics.held.Set(float64(h.agenda.Len()))
		switch at := now(); {
		case err != nil:
		case h.agenda.due(at) && ctx.Err() == nil:
			err = h.issueDue(ctx, at)
		default:
			err = topics.Pause(ctx, tick)
		}
	}
	return err
}

// A batch is the notices that are issued together.
type batch struct {
	claims, records []*record
	bodies          [][]byte
	size            int
}

// issueDue issues a batch of the notices that were due at a time.
func (h *holder) issueDue(ctx context.Context, at ledger.Time) error {
	if err := h.gate.pass(ctx, at); err != nil {
		return err
	}
	var b batch
	for began := now(); h.agenda.due(at) && len(b.records) < batchNotices && b.size < batchBytes && now()-began < millis(stale); {
		if err := h.consider(h.agenda.take(), at, &b); err != nil {
			return err
		}
	}
	return h.issue(ctx, &b)
}

// consider adds a gift's notices that were due at a time to a batch, and puts
// the gift on the agenda for the others.
func (h *holder) consider(key string, at ledger.Time, b *batch) error {
	gift, err := h.gift(key)
	if err != nil {
		return err
	}
	var next ledger.Time
	looked := now()
	for _, v := range h.terms.judge(gift, h.journal, looked) {
		if v.due == 0 || v.due > at {
			next = sooner(next, v.due)
			continue
		}
		rec := h.draft(key, &v, looked)
		body, err := render(rec, gift, v.Earned)
		if err != nil {
			return err
		}
		if v.record == nil && v.Type != ledger.NoticePaid { // nothing can give that one another ID
			claim := *rec
			claim.State, claim.Next = claimed, 0
			b.claims = append(b.claims, &claim)
		}
		b.records, b.bodies, b.size = append(b.records, rec), append(b.bodies, body), b.size+len(body)
	}
	h.agenda.set(key, next)
	return nil
}

// draft returns the record that a notice will have once it is in the topic.
func (h *holder) draft(key string, v *verdict, at ledger.Time) *record {
	rec := &record{Issued: v.Issue(), Gift: key, State: sent, IssuedAt: at, UpdatedAt: at}
	if v.record != nil {
		rec.Issued = v.record.Issued
	}
	switch {
	case !h.terms.Posting:
		rec.Reason = "to the topic only: there was no --notify-url"
	case v.Entry.ReceivedAt < h.terms.PostFrom:
		rec.Reason = "to the topic only: it was received before --notify-url was added"
	default:
		rec.State, rec.Next = queued, at
	}
	return rec
}

func render(rec *record, gift *ledger.Gift, fact *ledger.Earned) ([]byte, error) {
	return json.Marshal(&ledger.Notice{
		ID: rec.ID, Type: rec.Type, OccurredAt: rec.At, Subscription: gift.Subscription, Contribution: fact.Contribution,
	})
}

// issue claims, publishes and records a batch, in that order. A crash between
// two steps can repeat a notice under its ID, and cannot lose one.
func (h *holder) issue(ctx context.Context, b *batch) error {
	ctx, done := outlive(ctx, grace)
	defer done()
	notices := make([]*kgo.Record, len(b.records))
	for i, rec := range b.records {
		notices[i] = &kgo.Record{Topic: h.cluster.Notices, Key: []byte(rec.ID), Value: b.bodies[i]}
	}
	if err := h.journal.write(ctx, b.claims); err != nil {
		return err
	}
	if err := produce(ctx, h.cluster, notices); err != nil {
		return err
	}
	if h.poster != nil {
		h.poster.keep(b.records, b.bodies)
	}
	if err := h.journal.write(ctx, b.records); err != nil {
		return err
	}
	for _, rec := range b.records {
		h.metrics.issued.WithLabelValues(string(rec.Type)).Inc()
	}
	if h.poster != nil {
		h.poster.add(b.records)
	}
	return nil
}
