package stripe

import (
	"cmp"
	"math/big"
	"strings"

	"pledger/ledger"
	"pledger/provider/internal/scan"
)

func (e *event) readSubscription(f *ledger.Facts) error {
	o := &e.object
	s := &ledger.State{Standing: o.standing(), Stage: ledger.StageRunning, StartedAt: cmp.Or(o.startDate, o.created)}
	if s.Status == "" {
		return scan.Unknown("data.object.status", o.status)
	}
	f.Subscription, f.State, f.Metadata = o.id, s, scan.Metadata(o.metadata)

	if e.previous != nil {
		old := *o
		old.metadata = nil
		old.read(scan.New(e.previous))
		before, metadata := old.standing(), f.Metadata
		if old.metadata != nil {
			metadata = scan.Metadata(o.metadata, old.metadata)
		}
		if before != s.Standing || metadata != f.Metadata {
			s.Before = &before
		}
		if metadata != f.Metadata {
			s.MetadataBefore = metadata
		}
		if before.Status != s.Status {
			s.Entered, s.From = true, before.Status
		}
	}
	if o.status == "incomplete" {
		s.Stage = ledger.StageSigningUp
	}
	switch strings.TrimPrefix(e.kind, "customer.subscription.") {
	case "created":
		s.Stage, s.Entered = ledger.StageCreated, true
		if s.Status != ledger.Pending {
			s.From = ledger.Pending
		}
	case "deleted", "paused":
		s.Entered = true
	case "resumed":
		s.Entered, s.From = true, ledger.Paused
	case "trial_will_end":
		s.Reminder = true
	}
	switch o.status {
	case "incomplete_expired":
		s.From = ledger.Pending
		fallthrough
	case "canceled":
		s.Stage, s.Reason, s.Since = ledger.StageEnded, o.reason, o.endAt
		if s.Since == 0 && s.CancelAt == 0 { // else canceled_at is when the end was asked for
			s.Since = o.canceledAt
		}
	case "active", "trialing", "past_due":
		if s.CancelAt == 0 || s.CancelAt > s.PeriodEnd {
			s.NextPaymentAt = s.PeriodEnd
		}
	}
	return nil
}

func (o *object) standing() ledger.Standing {
	s := ledger.Standing{Status: o.giftStatus(), Word: o.status, Terms: o.terms(), PeriodEnd: o.periodEnd, CancelAt: o.cancelAt}
	for i := range o.items {
		if end := o.items[i].periodEnd; o.periodEnd == 0 && end != 0 && (s.PeriodEnd == 0 || end < s.PeriodEnd) {
			s.PeriodEnd = end
		}
	}
	if o.endsAtEnd && s.CancelAt == 0 {
		s.CancelAt = s.PeriodEnd
	}
	return s
}

func (o *object) giftStatus() ledger.Status {
	switch o.status {
	case "incomplete":
		return ledger.Pending
	case "trialing":
		return ledger.Trialing
	case "active":
		if o.paused {
			return ledger.Paused
		}
		return ledger.Active
	case "past_due":
		return ledger.PastDue
	case "unpaid":
		return ledger.Lapsed
	case "paused":
		return ledger.Paused
	case "canceled":
		if o.reason == "payment_failed" {
			return ledger.Lapsed
		}
		return ledger.Cancelled
	case "incomplete_expired":
		return ledger.Cancelled
	}
	return ""
}

// terms sums the items. A sum that would leave something out, such as a tiered
// price or the rest of a list that was cut short, is not given at all.
func (o *object) terms() ledger.Terms {
	items := o.items
	if len(items) == 0 {
		items = []item{o.single}
	}
	first := items[0].priced()
	t := ledger.Terms{Plan: first.id, Currency: cmp.Or(o.currency, first.currency), Interval: first.interval, Quantity: 1}
	if t.Interval != "" {
		t.IntervalCount = max(first.count, 1)
	}
	sum := scan.Int{}
	for i := range items {
		p := items[i].priced()
		if p.metered {
			continue
		}
		amount, ok := p.times(items[i].quantity.Or(1))
		if !ok || o.moreItems || p.currency != "" && p.currency != t.Currency {
			return t
		}
		sum = scan.Int{N: sum.N + amount, Known: true}
	}
	t.Price, t.Priced = minor(sum, t.Currency)
	return t
}

func (it *item) priced() *price {
	if it.price.id == "" || it.price.interval == "" && it.plan.interval != "" {
		return &it.plan
	}
	return &it.price
}

func (p *price) times(quantity int64) (int64, bool) {
	if quantity < 0 || quantity > ledger.MaxAmount {
		return 0, false
	}
	if p.divideBy > 1 {
		whole := quantity / p.divideBy
		if p.roundUp && quantity%p.divideBy != 0 {
			whole++
		}
		quantity = whole
	}
	if unit, ok := p.unit.Amount(); ok {
		return unit * quantity, quantity == 0 || unit <= ledger.MaxAmount/quantity
	}
	// A price in fractions of a cent. An exponent could make the number huge.
	if len(p.decimal) > 32 || strings.Trim(p.decimal, "0123456789.") != "" {
		return 0, false
	}
	exact, ok := new(big.Rat).SetString(p.decimal)
	if !ok {
		return 0, false
	}
	exact.Add(exact.Mul(exact, big.NewRat(quantity, 1)), big.NewRat(1, 2))
	rounded := new(big.Int).Quo(exact.Num(), exact.Denom())
	return rounded.Int64(), rounded.IsInt64() && rounded.Int64() <= ledger.MaxAmount
}
