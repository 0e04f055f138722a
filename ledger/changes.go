package ledger

import (
	"bytes"
	"cmp"
	"slices"
)

// Changes returns what each event of History[from:to] changed: how the
// documents differ once it follows the events before it. It takes time in
// proportion to the history, so ask for a page at once.
func (g *Gift) Changes(from, to int) [][]Change {
	d := newDerivation(g.Subscription.Provider, g.Subscription.ID, g.History, new(scratch))
	for range from {
		d.step()
	}
	totals := map[string]Total{}
	for _, c := range d.cycles {
		total := totals[c.currency]
		total.add(c.snapshot(), 1)
		totals[c.currency] = total
	}
	all := make([][]Change, 0, to-from)
	before := d.subscription()
	for range to - from {
		c := d.upcoming()
		was := c.snapshot()
		d.step()
		after, now := d.subscription(), c.snapshot()
		changes := diff{list: []Change{}}
		changes.subscription(&before, &after)
		if c != nil {
			old := totals[c.currency]
			total := old
			total.add(was, -1)
			total.add(now, 1)
			totals[c.currency] = total
			changes.totals(c.currency, old, total)
			changes.document = c.id
			changes.contribution(was, now)
		}
		all, before = append(all, changes.list), after
	}
	return all
}

// snapshot returns the cycle's contribution as it stands, or an empty one.
func (c *cycle) snapshot() *Contribution {
	doc := new(Contribution)
	if c != nil && c.exists() {
		c.fill(doc, new(Cycle))
		if doc.Fee != nil {
			doc.Fee = new(*doc.Fee)
		}
	}
	return doc
}

type diff struct {
	document string
	list     []Change
}

func (d *diff) add(field string, from, to any) {
	d.list = append(d.list, Change{Contribution: d.document, Field: field, From: from, To: to})
}

func (d *diff) subscription(a, b *Subscription) {
	text(d, "status", a.Status, b.Status)
	text(d, "provider_status", a.ProviderStatus, b.ProviderStatus)
	text(d, "status_reason", a.StatusReason, b.StatusReason)
	d.number("failure_count", int64(a.FailureCount), int64(b.FailureCount))
	d.time("next_retry_at", a.NextRetryAt, b.NextRetryAt)
	text(d, "donor.id", a.Donor.ID, b.Donor.ID)
	text(d, "donor.email", a.Donor.Email, b.Donor.Email)
	text(d, "donor.name", a.Donor.Name, b.Donor.Name)
	text(d, "plan", a.Plan, b.Plan)
	optional(d, "amount", a.Amount, b.Amount)
	text(d, "currency", a.Currency, b.Currency)
	text(d, "interval", a.Interval, b.Interval)
	optional(d, "interval_count", a.IntervalCount, b.IntervalCount)
	d.time("started_at", a.StartedAt, b.StartedAt)
	d.time("last_paid_at", a.LastPaidAt, b.LastPaidAt)
	d.time("current_period_end", a.CurrentPeriodEnd, b.CurrentPeriodEnd)
	d.time("next_payment_at", a.NextPaymentAt, b.NextPaymentAt)
	d.time("cancel_at", a.CancelAt, b.CancelAt)
	d.time("ended_at", a.EndedAt, b.EndedAt)
	if !bytes.Equal(a.Metadata, b.Metadata) {
		d.add("metadata", orNil(a.Metadata, a.Metadata != nil), b.Metadata)
	}
}

func (d *diff) totals(currency string, a, b Total) {
	if a == b {
		return
	}
	prefix := "totals." + currency
	d.number(prefix+".count", int64(a.Count), int64(b.Count))
	d.number(prefix+".gross", a.Gross, b.Gross)
	d.number(prefix+".refunded", a.Refunded, b.Refunded)
	d.number(prefix+".disputed", a.Disputed, b.Disputed)
	d.number(prefix+".retained", a.Retained, b.Retained)
}

func (d *diff) contribution(a, b *Contribution) {
	text(d, "status", a.Status, b.Status)
	if a.Amount != b.Amount {
		d.add("amount", orNil(a.Amount, a.ID != ""), orNil(b.Amount, b.ID != ""))
	}
	d.time("paid_at", a.PaidAt, b.PaidAt)
	d.number("refunded", a.Refunded, b.Refunded)
	d.number("disputed", a.Disputed, b.Disputed)
	d.number("retained", a.Retained, b.Retained)
	optional(d, "fee", a.Fee, b.Fee)
	d.transactions("payments.", a.Payments, b.Payments)
	d.transactions("refunds.", a.Refunds, b.Refunds)
	d.transactions("disputes.", a.Disputes, b.Disputes)
}

func (d *diff) transactions(prefix string, a, b []Transaction) {
	for _, t := range b {
		var was string
		if i := slices.IndexFunc(a, func(old Transaction) bool { return old.ID == t.ID }); i >= 0 {
			was = a[i].Status
		}
		if t.ID != "" && was != t.Status {
			text(d, prefix+string(t.ID)+".status", was, t.Status)
		}
	}
}

func (d *diff) number(field string, a, b int64) {
	if a != b {
		d.add(field, a, b)
	}
}

func (d *diff) time(field string, a, b Time) {
	if a != b {
		d.add(field, orNil(a, a != 0), orNil(b, b != 0))
	}
}

func text[T ~string](d *diff, field string, a, b T) {
	if a != b {
		d.add(field, orNil(string(a), a != ""), orNil(string(b), b != ""))
	}
}

func optional[T int | int64](d *diff, field string, a, b *T) {
	var none T
	if from, to := *cmp.Or(a, &none), *cmp.Or(b, &none); from != to || (a == nil) != (b == nil) {
		d.add(field, orNil(int64(from), a != nil), orNil(int64(to), b != nil))
	}
}

func orNil[T any](value T, known bool) any {
	if !known {
		return nil
	}
	return value
}
