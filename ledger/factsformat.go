package ledger

// The commonest fields come first in each walk: seven fit one byte of mask.

func (f *Facts) walk(c *coder) {
	c.origin(&f.At)
	c.text(&f.Type)
	c.flag(&f.Live)
	c.text(&f.Subscription)
	c.text(&f.Currency)
	part(c, &f.Bill, &c.bills)
	list(c, &f.Payments, &c.payments, func(p *Payment) { c.record(p) })
	c.text((*string)(&f.Donor.ID))
	c.text((*string)(&f.Donor.Email))
	c.text((*string)(&f.Donor.Name))
	c.text(&f.Metadata)
	part(c, &f.State, &c.states)
	number(c, &f.Seq)
	c.flag(&f.Observed)
	list(c, &f.Returns, &c.returns, func(r *Return) { c.record(r) })
	c.flag(&f.Ignored)
}

func (s *Standing) walk(c *coder) {
	c.text((*string)(&s.Status))
	c.text(&s.Word)
	c.text(&s.Plan)
	number(c, &s.Price)
	c.flag(&s.Priced)
	c.text(&s.Currency)
	c.text(&s.Interval)
	number(c, &s.IntervalCount)
	c.time(&s.PeriodEnd)
	number(c, &s.Quantity)
	c.time(&s.CancelAt)
}

func (s *State) walk(c *coder) {
	if c.has(true) {
		c.record(&s.Standing)
	}
	number(c, &s.Stage)
	c.time(&s.StartedAt)
	c.time(&s.NextPaymentAt)
	part(c, &s.Before, &c.standings)
	number(c, &s.PaidCount)
	c.time(&s.Since)
	c.flag(&s.Entered)
	c.text((*string)(&s.From))
	c.text(&s.Reason)
	number(c, &s.Failures)
	c.time(&s.FailedAt)
	c.time(&s.RetryAt)
	c.time(&s.PaidAt)
	c.text(&s.FailureReason)
	c.text(&s.MetadataBefore)
	c.flag(&s.Reminder)
	c.flag(&s.Unexplained)
}

func (b *Bill) walk(c *coder) {
	c.text(&b.ID)
	number(c, &b.State)
	number(c, &b.Amount)
	c.time(&b.DueAt)
	c.time(&b.PaidAt)
	c.flag(&b.Implied)
	c.time(&b.RetryAt)
	number(c, &b.Failures)
	number(c, &b.Attempt)
	number(c, &b.Dating)
	c.flag(&b.Token)
}

func (p *Payment) walk(c *coder) {
	c.text(&p.ID)
	c.text(&p.Intent)
	number(c, &p.Outcome)
	c.text(&p.Word)
	number(c, &p.Amount)
	c.time(&p.At)
	c.flag(&p.Hearsay)
	number(c, &p.Fee)
	c.text(&p.FeeCurrency)
	c.text(&p.Reason)
	number(c, &p.Refunded)
	c.flag(&p.HasRefunded)
	c.flag(&p.Mixed)
}

func (r *Return) walk(c *coder) {
	c.text(&r.ID)
	c.text(&r.Payment)
	c.text(&r.Intent)
	number(c, &r.Effect)
	c.text(&r.Word)
	number(c, &r.Amount)
	c.time(&r.At)
	number(c, &r.Kind)
	number(c, &r.Rank)
	c.text(&r.Reason)
}
