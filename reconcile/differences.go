package reconcile

import (
	"encoding/json"
	"slices"
	"strings"

	"pledger/ledger"
	"pledger/provider"
	"pledger/topics"
)

// exists is the field of a difference where only one side has the object.
const exists = "exists"

// maxValueBytes cuts long metadata short, so that a report fits in a record.
const maxValueBytes = 300

func difference(o provider.Object, field string, ours, theirs any) topics.Difference {
	return topics.Difference{
		Kind: string(o.Kind), Object: strings.Clone(o.ID), Subscription: ledger.Text(strings.Clone(o.Subscription)),
		Field: field, Ours: value(ours), Theirs: value(theirs),
	}
}

func value(v any) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil || len(data) > maxValueBytes {
		data, _ = json.Marshal(string(data[:min(len(data), maxValueBytes)]) + "…")
	}
	return data
}

func subscriptionOf(g *ledger.Gift) provider.Object {
	return provider.Object{Kind: provider.KindSubscription, ID: g.Subscription.ID, Subscription: g.Subscription.ID}
}

func objectOf(g *ledger.Gift, kind provider.Kind, id string) provider.Object {
	return provider.Object{Kind: kind, ID: id, Subscription: g.Subscription.ID}
}

// between lists how a gift differs from what it was. Before is nil for a new
// one, and is used up.
func between(before, after *ledger.Gift) (list []topics.Difference) {
	add := func(o provider.Object, changes []ledger.Change, currency, feeCurrency ledger.Text) {
		for _, c := range changes {
			d := difference(o, c.Field, c.From, c.To)
			switch c.Field {
			case "amount", "refunded", "disputed", "retained":
				d.Currency = currency
			case "fee":
				d.Currency = feeCurrency
			}
			list = append(list, d)
		}
	}
	var old []ledger.Contribution
	if before == nil {
		list = append(list, difference(subscriptionOf(after), exists, false, true))
	} else {
		old = before.Contributions
		was, now := &before.Subscription, &after.Subscription
		add(subscriptionOf(after), ledger.SubscriptionChanges(was, now), shared(was.Currency, now.Currency), "")
	}
	for i := range after.Contributions {
		c := &after.Contributions[i]
		o := objectOf(after, provider.KindContribution, c.ID)
		// Both lists are oldest first, so the match is nearly always at the front.
		j := 0
		for j < len(old) && old[j].ID != c.ID {
			j++
		}
		if j == len(old) {
			list = append(list, difference(o, exists, false, true))
			continue
		}
		if old[j].Version != c.Version {
			add(o, ledger.ContributionChanges(&old[j], c), shared(old[j].Currency, c.Currency), shared(old[j].FeeCurrency, c.FeeCurrency))
		}
		copy(old[1:], old[:j])
		old = old[1:]
	}
	for i := range old {
		list = append(list, difference(objectOf(after, provider.KindContribution, old[i].ID), exists, true, false))
	}
	return list
}

// shared returns a copy of a currency, unless it has replaced another.
func shared[S ~string](before, after S) ledger.Text {
	if before != "" && before != after {
		return ""
	}
	return ledger.Text(strings.Clone(string(after)))
}

// overtaken reports whether one of the entries is a webhook that raced with a
// read. The two may then disagree and both be right.
func overtaken(entries []*ledger.Entry, racing ledger.Time) bool {
	return slices.ContainsFunc(entries, func(e *ledger.Entry) bool { return e.Source == ledger.Webhook && e.ReceivedAt >= racing })
}

// contradictions lists where a gift that has taken an observation still differs
// from it. The rules never let an ended gift run again or a paid bill be unpaid,
// so this is how a wrong or forged event of that kind shows.
func contradictions(f *ledger.Facts, g *ledger.Gift) (list []topics.Difference) {
	if sub, s := &g.Subscription, f.State; s != nil && f.Subscription == sub.ID && !strings.EqualFold(string(sub.ProviderStatus), s.Word) {
		d := difference(subscriptionOf(g), "status", sub.Status, s.Status)
		if sub.Status == s.Status {
			d = difference(subscriptionOf(g), "provider_status", sub.ProviderStatus, s.Word)
		}
		d.Events = []string{strings.Clone(sub.StatusEvent)}
		list = append(list, d)
	}
	for i := range g.Contributions {
		c, cycle := &g.Contributions[i], &g.Cycles[i]
		add := func(kind provider.Kind, id, field string, ours, theirs any) {
			d := difference(objectOf(g, kind, id), field, ours, theirs)
			d.Events = delivered(cycle.Entries)
			if field == "amount" {
				d.Currency = shared(c.Currency, f.Currency)
			}
			list = append(list, d)
		}
		if b := f.Bill; b != nil && b.ID == c.ID && b.State > ledger.BillDraft && !b.Implied {
			switch {
			case b.State != ledger.BillPaid && cycle.Paid != nil:
				add(provider.KindContribution, c.ID, "status", c.Status, "unpaid")
			case b.State == ledger.BillOpen && c.Status == ledger.ContributionVoid:
				add(provider.KindContribution, c.ID, "status", c.Status, "open")
			case b.State == ledger.BillPaid && b.Amount != c.Amount && successes(cycle) <= 1: // two payments add up
				add(provider.KindContribution, c.ID, "amount", c.Amount, b.Amount)
			}
		}
		for _, p := range f.Payments {
			switch j := find(c.Payments, p.ID); {
			case j < 0 || p.Hearsay || p.Outcome == ledger.PaymentNamed:
			case p.Outcome < cycle.Outcomes()[j]:
				add(provider.KindPayment, p.ID, "status", c.Payments[j].Status, p.Word)
			case p.Amount != c.Payments[j].Amount:
				add(provider.KindPayment, p.ID, "amount", c.Payments[j].Amount, p.Amount)
			}
		}
		for _, r := range f.Returns {
			ours, origins := c.Refunds, cycle.Refunds
			if r.Kind != ledger.Refund {
				ours, origins = c.Disputes, cycle.Disputes
			}
			if j := find(ours, r.ID); j >= 0 && ours[j].Status != r.Word && origins[j].Counts != (r.Effect != ledger.NoEffect) {
				add(returnKinds[r.Kind], r.ID, "status", ours[j].Status, r.Word)
			}
		}
	}
	return list
}

var returnKinds = [...]provider.Kind{ledger.Refund: provider.KindRefund, ledger.Dispute: provider.KindDispute, ledger.Reversal: provider.KindReversal}

func find(list []ledger.Transaction, id string) int {
	return slices.IndexFunc(list, func(t ledger.Transaction) bool { return id != "" && string(t.ID) == id })
}

func successes(c *ledger.Cycle) (n int) {
	for _, outcome := range c.Outcomes() {
		if outcome == ledger.PaymentSucceeded {
			n++
		}
	}
	return n
}

// delivered returns the IDs of the last few of the entries that came as webhooks.
func delivered(entries []*ledger.Entry) (ids []string) {
	for _, e := range entries {
		if e.Source == ledger.Webhook {
			ids = append(ids, strings.Clone(e.ID))
		}
	}
	return slices.Clone(ids[max(len(ids)-5, 0):])
}

// onRecord returns the ID of an earlier observation that shows the same
// contradiction, if there is one.
func onRecord(g *ledger.Gift, trying string, d topics.Difference) ledger.Text {
	for _, e := range g.History {
		if e.Observed && e.ID != trying && slices.ContainsFunc(contradictions(&e.Facts, g), func(old topics.Difference) bool {
			return keyOf(&old) == keyOf(&d) && string(old.Theirs) == string(d.Theirs)
		}) {
			return ledger.Text(strings.Clone(e.ID))
		}
	}
	return ""
}
