package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"pledger/ledger"
	"pledger/provider"
	"pledger/topics"
)

// read makes an event of a body, as ingest and the processor would.
func (r *run) read(body []byte) (e topics.Event, facts ledger.Facts, err error) {
	r.progress(func(t *topics.Tally) { t.Compared++ })
	r.skipped = 0
	identity, err := r.api.Identify(nil, body)
	if err != nil {
		return e, facts, err
	}
	e = topics.Event{Provider: r.api.Name(), Object: identity.Object, Delivery: topics.NewDelivery(identity.EventID, ledger.Reconciliation), Live: r.api.Live(), Body: body}
	facts, err = identity.Read(provider.Event{ID: e.EventID, Body: body, Live: e.Live, Source: ledger.Reconciliation})
	if len(body) > topics.MaxBodyBytes {
		err = errors.New("it is over 1 MiB")
	}
	return e, facts, err
}

// Event implements provider.Run.
func (r *run) Event(ctx context.Context, body []byte, expected bool) error {
	e, facts, unreadable := r.read(body)
	if e.EventID != "" {
		r.marks.set(e.EventID, seen|examined)
		if held, err := r.holds(&e, &facts); held || err != nil {
			return err
		}
	}
	if unreadable != nil {
		r.fault("event "+e.EventID, fmt.Errorf("%w: %w", provider.ErrMalformed, unreadable))
		return nil
	}
	if facts.Ignored || facts.Live != r.api.Live() {
		return nil
	}
	gifts, err := r.draft.try(&e, facts)
	if err != nil {
		return err
	}
	changes, err := r.changes(gifts)
	if err != nil || len(changes) == 0 && !expected {
		return err
	}
	missed := difference(provider.Object{Kind: provider.KindEvent, ID: e.EventID}, exists, false, true)
	for _, id := range slices.Sorted(maps.Keys(gifts)) {
		missed.Subscription, r.changed[id] = ledger.Text(id), true
	}
	return r.correct(ctx, e, gifts, append(changes, missed))
}

// holds reports whether the ledger has an event. Another shape of it may have
// been filed under another of the objects that it names.
func (r *run) holds(e *topics.Event, facts *ledger.Facts) (bool, error) {
	ids := facts.Objects([]string{e.Object, facts.Subscription})
	for i := 0; i < len(ids); i++ {
		if ids[i] == "" || slices.Index(ids, ids[i]) < i {
			continue
		}
		row, err := r.draft.row(ids[i])
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(row.Entries, func(held *ledger.Entry) bool { return held.ID == e.EventID }) {
			return true, nil
		}
		ids = append(ids, row.Subscription())
	}
	return false, nil
}

// Observe implements provider.Run.
func (r *run) Observe(ctx context.Context, s provider.Sighting) (differs bool, err error) {
	e, facts, unreadable := r.read(s.Body)
	if unreadable != nil {
		r.marks.set(s.ID, seen)
		r.fault(s.ID, fmt.Errorf("%w: %w", provider.ErrMalformed, unreadable))
		return false, nil
	}
	gifts, err := r.draft.try(&e, facts)
	if err != nil {
		return false, err
	}
	if r.draft.overflowed(e.EventID) {
		r.marks.set(s.ID, seen)
		r.fault(s.ID, errors.New("its subscription holds as many events as one can"))
		return false, nil
	}
	if len(gifts) == 0 { // a one-off payment, as far as anything tells
		return false, nil
	}
	r.marks.set(s.ID, seen|examined)
	r.marks.set(s.Alias, seen|examined)

	changes, err := r.changes(gifts)
	if err == nil && len(changes) == 0 {
		changes, err = r.newLinks(&facts)
	}
	if err != nil {
		return false, err
	}
	news := len(changes) > 0
	racing := r.racingSince(s.Asked)
	if stale, err := r.contests(ctx, &facts, changes, racing); stale || err != nil {
		return false, err
	}
	for _, gift := range gifts {
		if overtaken(gift.History, racing) {
			continue
		}
		for _, d := range contradictions(&facts, gift) {
			// The provider's word goes on record once, although it changes nothing.
			if d.Correction = onRecord(gift, e.EventID, d); d.Correction == "" {
				news, d.Correction = true, r.correction(e.EventID)
			}
			r.found.unresolved(d)
		}
	}
	if !news {
		return false, nil
	}
	return true, r.correct(ctx, e, gifts, changes)
}

// racingSince returns from when on a webhook may be newer than a read, by the
// clock that dates receipts. An API can lag a little behind its webhooks.
func (r *run) racingSince(asked time.Time) ledger.Time {
	lagging := time.Now().Add(asked.Sub(r.api.Now()) - provider.Settling)
	return max(ledger.TimeOf(lagging), ledger.TimeOf(r.started))
}

// contests reports whether an observation would change a status on which a
// webhook has just spoken. The webhook then stands, whatever its date, and the
// next run reads the gift again.
func (r *run) contests(ctx context.Context, facts *ledger.Facts, changes []topics.Difference, racing ledger.Time) (bool, error) {
	if facts.State == nil || r.marks.has(facts.Subscription, added) || !slices.ContainsFunc(changes, func(d topics.Difference) bool {
		return d.Kind == string(provider.KindSubscription) && d.Field == "status"
	}) {
		return false, nil
	}
	if err := r.settle(ctx); err != nil {
		return false, err
	}
	row, err := r.draft.decode(facts.Subscription, r.table.Get)
	if err != nil {
		return false, err
	}
	return overtaken(slices.DeleteFunc(row.Events(), func(e *ledger.Entry) bool { return e.State == nil }), racing), nil
}

// changes compares the gifts that an event reaches with what they are without it.
func (r *run) changes(gifts map[string]*ledger.Gift) (all []topics.Difference, err error) {
	for _, id := range slices.Sorted(maps.Keys(gifts)) {
		row, err := r.draft.row(id)
		if err != nil {
			return nil, err
		}
		all = append(all, between(ledger.Derive(row), gifts[id])...)
	}
	return all, nil
}

// newLinks finds the payments that the event being tried ties to a gift. That
// changes no document by itself, but their refunds and disputes depend on it.
func (r *run) newLinks(facts *ledger.Facts) (links []topics.Difference, err error) {
	for _, p := range facts.Payments {
		for _, id := range []string{p.ID, p.Intent} {
			if id == "" {
				continue
			}
			before, err := r.draft.row(id)
			if err != nil {
				return nil, err
			}
			after, err := r.draft.tried(id)
			if err != nil {
				return nil, err
			}
			if to := after.Subscription(); to != "" && before.Subscription() == "" {
				links = append(links, difference(provider.Object{Kind: provider.KindPayment, ID: id, Subscription: to}, "subscription_id", nil, to))
			}
		}
	}
	return links, nil
}

// correct accepts the event that was tried last, and reports what it changes.
func (r *run) correct(ctx context.Context, e topics.Event, gifts map[string]*ledger.Gift, changes []topics.Difference) error {
	r.draft.accept()
	for id := range gifts {
		r.subscriptions[id], r.corrected[id] = true, true
	}
	for _, d := range changes {
		delete(r.open, keyOf(&d))
		// An object that the ledger lacked is one difference, whatever follows.
		if d.Field == exists {
			r.marks.set(d.Object, added)
		} else if r.marks.has(d.Object, added) {
			continue
		}
		d.Correction = r.correction(e.EventID)
		r.found.corrected(d)
	}
	return r.queue(ctx, e)
}

func (r *run) correction(eventID string) ledger.Text {
	if r.request.DryRun {
		return ""
	}
	return ledger.Text(eventID)
}
