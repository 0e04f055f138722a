package ledger

import (
	"cmp"
	"slices"
)

// A cycle gathers what the events of one billing cycle say.
type cycle struct {
	id    string
	place int // among the gift's cycles

	// The survey settles these from all events, before any is applied.
	currency      string
	dueAt, paidAt Time
	dueStated     bool
	dating        Dating
	token         bool
	proven        bool // whether it is known to be no token

	entries  []*Entry // those applied so far
	bill     *Bill    // the snapshot that stands
	stated   int64    // the most that the bill itself says was paid
	amount   int64
	paid     *Entry
	attempts []attempt
	fee      int64

	// Most cycles have neither of these.
	trouble *trouble
	returns *returns
}

// attempt is what is known of one payment.
type attempt struct {
	*Payment          // the snapshot that stands
	charged  *Payment // the latest that has the fee
	settles  bool     // whether it is itself the money
	declined bool     // whether it ever failed
}

func (c *cycle) survey(e *Entry) {
	b := e.Bill
	if b == nil || b.State <= BillDraft {
		return
	}
	c.proven = c.proven || !b.Implied || e.State != nil && e.State.PaidCount > 0
	c.currency, c.token = e.Currency, !c.proven && (c.token || b.Token && b.ID == c.id)
	due := cmp.Or(b.DueAt, e.At)
	if stated := !b.Implied && b.DueAt != 0; stated || c.dueAt == 0 || !c.dueStated && !e.Observed && due < c.dueAt {
		c.dueAt, c.dueStated = due, stated
	}
	if b.State != BillPaid {
		return
	}
	at, dating := b.PaidAt, b.Dating
	if at == 0 {
		at, dating = e.At, DatedByLaterEvent
	}
	if c.paidAt == 0 || dating < c.dating || dating == c.dating && at < c.paidAt {
		c.paidAt, c.dating = at, dating
	}
}

// exists reports whether the cycle is a contribution.
func (c *cycle) exists() bool {
	return c.bill != nil && c.bill.State > BillDraft && c.amount > 0 && !c.token
}

func (c *cycle) isPaid() bool { return c.paid != nil && c.exists() }

func (c *cycle) hasFailed() bool { return c.trouble != nil && c.trouble.first != nil }

// describe takes a snapshot of the bill.
func (c *cycle) describe(b *Bill) {
	if b.State == BillNamed {
		return
	}
	if old := c.bill; old == nil || b.State > old.State || b.State == old.State && (old.Implied || !b.Implied) {
		c.bill = b
	}
	if b.State == BillPaid && !b.Implied {
		c.stated = max(c.stated, b.Amount)
	}
}

// attempt takes a snapshot of a payment, and returns what is now known of it.
func (c *cycle) attempt(p *Payment, settles bool) *attempt {
	for i := len(c.attempts) - 1; i >= 0; i-- {
		a := &c.attempts[i]
		switch {
		case p.ID == "" && a.Intent == p.Intent && a.Outcome >= p.Outcome:
			return a
		case a.ID == "" && a.Intent == p.Intent && p.Outcome >= a.Outcome, p.ID != "" && a.ID == p.ID:
			if p.supersedes(a.Payment) {
				a.Payment = p
			}
			a.note(p, settles)
			return a
		}
	}
	c.attempts = append(c.attempts, attempt{Payment: p})
	a := &c.attempts[len(c.attempts)-1]
	a.note(p, settles)
	return a
}

func (a *attempt) note(p *Payment, settles bool) {
	a.settles = a.settles || settles
	if p.FeeCurrency != "" {
		a.charged = p
	}
}

func (p *Payment) supersedes(old *Payment) bool {
	switch {
	case p.Outcome != old.Outcome:
		return p.Outcome > old.Outcome
	case p.Hearsay:
		return old.ID == ""
	}
	return old.Hearsay || p.HasRefunded || old.Refunded == 0
}

// settle works out the amount after an event, and reports whether that event
// is the first to show the bill paid.
func (c *cycle) settle(e *Entry) (first bool) {
	switch {
	case c.bill == nil:
		return false
	case c.bill.State != BillPaid:
		c.amount = c.bill.Amount
		return false
	}
	var captured int64
	for i := range c.attempts {
		if a := &c.attempts[i]; a.settles && a.Outcome == PaymentSucceeded {
			captured += a.Amount
		}
	}
	before := c.amount
	c.amount = max(c.stated, captured)
	if c.paid == nil {
		c.paid = e
		return true
	}
	if c.amount != before {
		more := Movement{Kind: MovementPayment, At: e.At, Amount: c.amount - before, Entry: e}
		if len(e.Payments) > 0 {
			more.ID, more.At = e.Payments[0].ID, e.dated(e.Payments[0].At)
		}
		c.back().moves = append(c.back().moves, more)
	}
	return false
}

// dated returns when something happened that the event shows: the event's
// time, but for an observation the object's own date if it has one.
func (f *Facts) dated(own Time) Time {
	if f.Observed && own != 0 {
		return min(own, f.At)
	}
	return f.At
}

// fill writes the cycle into a contribution and its Cycle. The payments are
// appended to those of the document, so that the caller can supply the room.
func (c *cycle) fill(doc *Contribution, behind *Cycle) {
	doc.ID, doc.Version, doc.Amount, doc.Currency, doc.DueAt = c.id, len(c.entries), c.amount, c.currency, c.dueAt
	*behind = Cycle{Entries: c.entries, Paid: c.paid, cycle: c}
	if c.trouble != nil {
		behind.Failed, behind.FailedAt = c.trouble.first, c.trouble.firstAt
	}
	c.fillPayments(doc)
	doc.Refunds, doc.Disputes = []Transaction{}, []Transaction{}
	var taken bool
	if c.returns != nil {
		taken = c.fillReturns(doc, behind)
	}
	if c.paid != nil {
		doc.PaidAt, doc.Retained = c.paidAt, doc.Amount-doc.Refunded-doc.Disputed
	}
	switch {
	case c.paid == nil:
		doc.Status = c.unpaidStatus()
	case taken:
		doc.Status = ContributionChargedBack
	case doc.Disputed > 0:
		doc.Status = ContributionDisputed
	case doc.Refunded >= doc.Amount:
		doc.Status = ContributionRefunded
	case doc.Refunded > 0:
		doc.Status = ContributionPartiallyRefunded
	default:
		doc.Status = ContributionPaid
	}
}

func (c *cycle) unpaidStatus() ContributionStatus {
	switch {
	case c.bill.State == BillVoid:
		return ContributionVoid
	case c.bill.State == BillWrittenOff || c.hasFailed():
		return ContributionFailed
	}
	return ContributionPending
}

// listed returns the attempts that the document shows, oldest first. An intent
// stands in for its payments only while none of them tells as much.
func (c *cycle) listed() []attempt {
	if len(c.attempts) == 0 || len(c.attempts) == 1 && c.attempts[0].Outcome != PaymentNamed {
		return c.attempts
	}
	listed := slices.DeleteFunc(slices.Clone(c.attempts), func(a attempt) bool {
		return a.Outcome == PaymentNamed || a.ID == "" && slices.ContainsFunc(c.attempts, func(b attempt) bool {
			return b.ID != "" && b.Intent == a.Intent && b.Outcome >= a.Outcome
		})
	})
	slices.SortStableFunc(listed, func(a, b attempt) int { return cmp.Compare(a.At, b.At) })
	return listed
}

// fillPayments lists the attempts. The fee is known only once that of every
// successful payment is, and in one currency.
func (c *cycle) fillPayments(doc *Contribution) {
	var currency string
	known := true
	c.fee = 0
	for _, a := range c.listed() {
		doc.Payments = append(doc.Payments, Transaction{
			ID: Text(cmp.Or(a.ID, a.Intent)), Amount: a.Amount, Status: a.Word, At: a.At, Reason: Text(a.Reason),
		})
		switch {
		case a.Outcome != PaymentSucceeded:
		case a.charged == nil || currency != "" && currency != a.charged.FeeCurrency:
			known = false
		default:
			c.fee, currency = c.fee+a.charged.Fee, a.charged.FeeCurrency
		}
	}
	if known && currency != "" {
		doc.Fee, doc.FeeCurrency = &c.fee, Text(currency)
	}
}
