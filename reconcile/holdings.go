package reconcile

import (
	"slices"
	"strings"
	"time"

	"pledger/ledger"
	"pledger/provider"
)

// holding is an object or an event of a gift.
type holding struct {
	provider.Object
	entries []*ledger.Entry
	// due says that this run must account for it, and unfinished that it may
	// change without an event.
	due, unfinished bool
}

// levels is the order in which to look a gift's objects up.
var levels = [][]provider.Kind{
	{provider.KindSubscription},
	{provider.KindContribution},
	{provider.KindIntent, provider.KindPayment},
	{provider.KindRefund, provider.KindReversal, provider.KindDispute, provider.KindEvent},
}

// holdings lists what a gift consists of, short of what the run has seen.
func (r *run) holdings(g *ledger.Gift, whole bool) (list []holding) {
	sub := &g.Subscription
	lately := ledger.TimeOf(r.api.Now().Add(-unfinishedFor))
	add := func(kind provider.Kind, id string, at ledger.Time, entries []*ledger.Entry, due, unfinished bool) {
		unfinished = unfinished && entries[len(entries)-1].At >= lately
		if id != "" && (whole || due || unfinished) && !r.Seen(id) {
			o := provider.Object{Kind: kind, ID: id, Subscription: sub.ID, At: at, Received: entries[0].ReceivedAt}
			list = append(list, holding{o, entries, whole || due, unfinished})
		}
	}
	described := slices.ContainsFunc(g.History, func(e *ledger.Entry) bool { return e.State != nil })
	fellDue := r.saved.Began != 0 && sub.NextPaymentAt > r.saved.Began && sub.NextPaymentAt <= r.began
	add(provider.KindSubscription, sub.ID, sub.StartedAt, g.History, r.changed[sub.ID] || fellDue || r.corrected[sub.ID] && !described,
		sub.Status == ledger.Pending || sub.Status == ledger.PastDue)

	start := ledger.TimeOf(r.started)
	for i := range g.Contributions {
		c, cycle := &g.Contributions[i], &g.Cycles[i]
		entries := cycle.Entries
		changed := slices.ContainsFunc(entries, r.unheard)
		// A bill or a refund that this run observed may name a payment that it did not.
		named := slices.ContainsFunc(entries, func(e *ledger.Entry) bool { return e.Observed && e.ReceivedAt >= start })
		retried := c.Status == ledger.ContributionFailed && i == len(g.Contributions)-1 && sub.EndedAt == 0
		add(provider.KindContribution, c.ID, c.DueAt, entries, changed, c.Status == ledger.ContributionPending || retried)
		for _, p := range c.Payments {
			if id := string(p.ID); id != c.ID {
				add(paymentKind(entries, id), id, p.At, entries, changed || named, c.PaidAt != 0 && c.Fee == nil)
			}
		}
		for _, back := range c.Refunds {
			add(provider.KindRefund, string(back.ID), back.At, entries, changed, strings.EqualFold(back.Status, "pending"))
		}
		for _, back := range c.Disputes {
			if id := string(back.ID); id != c.ID {
				add(disputeKind(entries, id), id, back.At, entries, changed, c.Status == ledger.ContributionDisputed)
			}
		}
	}
	// One that the last run met too soon after its delivery is due again.
	since := r.saved.Started - ledger.Time(provider.Settling.Milliseconds())
	month := ledger.TimeOf(r.api.Now().Add(-30 * 24 * time.Hour))
	for i, e := range g.History {
		if e.Source == ledger.Webhook && e.At >= month {
			add(provider.KindEvent, e.ID, e.At, g.History[i:i+1], e.ReceivedAt >= since, false)
		}
	}
	return list
}

// paymentKind tells a payment from an intent that stands in for its payments.
func paymentKind(entries []*ledger.Entry, id string) provider.Kind {
	for _, e := range entries {
		if slices.ContainsFunc(e.Payments, func(p ledger.Payment) bool { return p.Intent == id }) {
			return provider.KindIntent
		}
	}
	return provider.KindPayment
}

// disputeKind tells a dispute from a reversal, which a document lists among them.
func disputeKind(entries []*ledger.Entry, id string) provider.Kind {
	for _, e := range entries {
		if slices.ContainsFunc(e.Returns, func(r ledger.Return) bool { return r.ID == id && r.Kind == ledger.Reversal }) {
			return provider.KindReversal
		}
	}
	return provider.KindDispute
}
