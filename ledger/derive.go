package ledger

import (
	"cmp"
	"encoding/json"
	"slices"
)

// Derive computes a row's gift from the set of its events. It returns nil for
// a row with no history: a payment's, or one that holds only unused events.
func Derive(r *Row) *Gift {
	if !slices.ContainsFunc(r.Entries, r.counts) {
		return nil
	}
	memory := r.scratch()
	history := r.events(memory.entries.room(len(r.Entries)))
	order(history, memory.slots.take(len(history)))
	d := newDerivation(r.Provider, r.ID, history, memory)
	for range history {
		d.step()
	}
	return d.gift()
}

// A derivation applies a history's events in order.
type derivation struct {
	memory       *scratch
	provider, id string
	history      []*Entry
	done         int
	revision     int
	live         bool
	// describedAt is the time of the first snapshot of the subscription, and
	// signedUp says whether one shows it before it began.
	describedAt Time
	signedUp    bool

	join   join
	events []*Entry // those of the history that are in the gift's mode
	cycles []*cycle
	of     []*cycle // by event
	next   int      // in events

	course   course
	failures failures
	// newest and newestPaid are the places of those contributions, or -1.
	newest, newestPaid int
	lastPaidAt         Time

	donor       [3]dated // ID, e-mail and name
	metadata    string
	ownMetadata bool // whether it comes from a snapshot of the subscription
}

type dated struct {
	text Text
	at   Time
}

func newDerivation(provider, id string, history []*Entry, memory *scratch) *derivation {
	d := &derivation{memory: memory, provider: provider, id: id, history: history, events: history, revision: history[0].Revision, newest: -1, newestPaid: -1}
	test := false
	for _, e := range history {
		d.revision, d.live, test = min(d.revision, e.Revision), d.live || e.Live, test || !e.Live
	}
	if d.live && test { // test data stays in a live gift's history, and changes nothing
		d.events = slices.DeleteFunc(slices.Clone(history), func(e *Entry) bool { return !e.Live })
	}
	for _, e := range d.events {
		if e.State != nil {
			d.describedAt, d.signedUp = cmp.Or(d.describedAt, e.At), d.signedUp || e.State.Stage < StageRunning
		}
	}
	d.cycles, d.of = d.join.cycles(d.events, memory)
	return d
}

// upcoming returns the cycle of the event that step will apply, if it has one.
func (d *derivation) upcoming() *cycle {
	if d.history[d.done].Live != d.live {
		return nil
	}
	return d.of[d.next]
}

// step applies the next event.
func (d *derivation) step() {
	e, c := d.history[d.done], d.upcoming()
	if d.done++; e.Live != d.live {
		return
	}
	d.next++
	if c != nil {
		d.apply(e, c)
	}
	old := d.course.state
	stands := e.State != nil && d.describe(e)
	if e.Metadata != "" && (stands || !d.ownMetadata && (!e.Observed || d.metadata == "")) {
		d.metadata, d.ownMetadata = e.Metadata, stands
	}
	if e.Donor != (Donor{}) {
		d.identify(e, c)
	}
	switch {
	case d.course.state != nil:
		status := d.course.status(d.failures.inArrears())
		if run := d.course.current(); stands || run.Status != status {
			d.course.enter(e, status, old, d.statusDate(status))
		}
	case d.describedAt == 0 || !d.signedUp && !e.Observed && e.At < d.describedAt:
		d.infer(e)
	}
}

// apply gives an event to its cycle.
func (d *derivation) apply(e *Entry, c *cycle) {
	c.entries = append(c.entries, e)
	if e.Bill != nil {
		c.describe(e.Bill)
		d.failures.ofBill(e, c)
	}
	for i := range e.Payments {
		p := &e.Payments[i]
		if p.Outcome != PaymentNamed || p.FeeCurrency != "" {
			if a := c.attempt(p, !p.Hearsay && e.Bill != nil && e.Bill.State != BillNamed); p.Outcome == PaymentFailed && !a.declined {
				a.declined = true
				d.failures.add(e, openFailure{c, e.dated(p.At), declined, 1}, p.Reason)
			}
		}
		if p.HasRefunded {
			c.total(e, p)
		}
	}
	for i := range e.Returns {
		if owner, kind := d.join.claim(&e.Returns[i]); owner == c {
			c.giveBack(e, &e.Returns[i], kind)
		}
	}
	if c.settle(e) && c.trouble != nil {
		d.failures.paid(0)
	}

	if c.isPaid() {
		d.newestPaid, d.lastPaidAt = max(d.newestPaid, c.place), max(d.lastPaidAt, c.paidAt)
		at := c.paidAt
		if c.dating == DatedByLaterEvent && c.bill.Implied { // a refund of an old payment ends no failure
			at = c.dueAt
		}
		if at > d.failures.paidAt {
			d.failures.paid(at)
		}
	}
	if c.exists() {
		d.newest = max(d.newest, c.place)
	}
	for d.newest >= 0 && !d.cycles[d.newest].exists() {
		d.newest--
	}
}

// describe takes an event's snapshot, and reports whether it now stands.
func (d *derivation) describe(e *Entry) bool {
	s := e.State
	if old := d.course.state; old != nil && s.Status == Active && s.PaidCount > old.PaidCount {
		d.failures.paid(e.At)
	}
	d.failures.ofSubscription(e)
	return d.course.describe(e, d.failures.inArrears())
}

// identify takes the donor's details. Those in an observed bill or payment are
// as old as it is, and must not replace newer ones.
func (d *derivation) identify(e *Entry, c *cycle) {
	at := e.At
	if e.State == nil && c != nil {
		at = e.dated(c.dueAt)
	}
	for i, text := range [...]Text{e.Donor.ID, e.Donor.Email, e.Donor.Name} {
		if text != "" && at >= d.donor[i].at {
			d.donor[i] = dated{text, at}
		}
	}
}

// statusDate returns the provider's own date for a status, if it has one.
func (d *derivation) statusDate(status Status) Time {
	s, run := d.course.state, d.course.current()
	switch {
	case status == PastDue && s.Status == Active:
		return d.failures.runs[len(d.failures.runs)-1].At
	case run != nil && run.Status == PastDue && status == Active && d.failures.paidAt >= run.Since:
		return d.failures.paidAt
	case run != nil && run.Status == Pending && (status == Active || status == Trialing):
		return cmp.Or(s.Since, s.StartedAt)
	}
	return s.Since
}

// infer lets the status follow the newest contribution.
func (d *derivation) infer(e *Entry) {
	status, own := Pending, Time(0)
	if d.newest >= 0 {
		switch c := d.cycles[d.newest]; {
		case c.paid != nil:
			status, own = Active, c.paidAt
		case c.unpaidStatus() == ContributionFailed:
			status, own = PastDue, c.dueAt
		default:
			own = c.dueAt
		}
	}
	d.course.infer(e, status, e.dated(own))
}

// subscription returns the document as it stands, without its totals.
func (d *derivation) subscription() Subscription {
	doc := Subscription{
		Provider: d.provider, ID: d.id, Live: d.live, Derivation: d.revision, Version: d.done,
		Donor:        Donor{ID: d.donor[0].text, Email: d.donor[1].text, Name: d.donor[2].text},
		FailureCount: d.failures.count(), NextRetryAt: d.failures.nextRetry(),
		StartedAt: d.course.startedAt, LastPaidAt: d.lastPaidAt, EndedAt: d.course.endedAt,
	}
	if run := d.course.current(); run != nil {
		doc.Status, doc.StatusSince, doc.StatusEvent = run.Status, run.Since, run.Entry.ID
	}
	if d.metadata != "" {
		doc.Metadata = json.RawMessage(d.metadata)
	}
	d.fillTerms(&doc)
	s := d.course.state
	if s == nil {
		return doc
	}
	doc.ProviderStatus, doc.StatusReason = Text(s.Word), Text(s.Reason)
	doc.CurrentPeriodEnd, doc.CancelAt, doc.NextPaymentAt = s.PeriodEnd, s.CancelAt, s.NextPaymentAt
	if d.failures.inArrears() && (doc.Status == PastDue || doc.Status == Lapsed && s.Reason == "") {
		doc.StatusReason = Text(d.failures.reason)
	}
	if s.Status == PastDue && doc.FailureCount > 0 {
		doc.NextRetryAt = cmp.Or(s.RetryAt, doc.NextRetryAt)
	}
	if s.Stage == StageEnded || doc.Status == Lapsed || doc.Status == Paused {
		doc.NextPaymentAt, doc.NextRetryAt = 0, 0
	}
	return doc
}

func (d *derivation) fillTerms(doc *Subscription) {
	t := d.course.terms
	doc.Plan, doc.Currency, doc.Interval = Text(t.Plan), Text(t.Currency), Text(t.Interval)
	if t.IntervalCount > 0 {
		doc.IntervalCount = new(t.IntervalCount)
	}
	if amount, known := t.Amount(); known {
		doc.Amount = &amount
	} else if d.newestPaid >= 0 {
		c := d.cycles[d.newestPaid]
		doc.Amount, doc.Currency = new(c.amount), Text(c.currency)
	}
}

func (d *derivation) gift() *Gift {
	g := &Gift{
		Subscription: d.subscription(), History: d.history, Runs: d.course.runs, Amendments: d.course.amendments,
		Failures: d.failures.all, FailureRuns: d.failures.runs,
		cycles: slices.DeleteFunc(d.cycles, func(c *cycle) bool { return !c.exists() }),
	}
	if d.failures.inArrears() {
		g.FailureRuns[len(g.FailureRuns)-1].Open = true
	}
	s, n := &g.Subscription, len(g.cycles)
	s.Totals, g.Contributions, g.Cycles = map[string]Total{}, d.memory.contributions.take(n), d.memory.behind.take(n)
	var total Total // the map is written only when the currency changes
	for i, c := range g.cycles {
		doc := &g.Contributions[i]
		doc.Provider, doc.SubscriptionID, doc.Live, doc.Donor, doc.Derivation = s.Provider, s.ID, s.Live, s.Donor, s.Derivation
		doc.Events, doc.Payments = d.memory.ids.room(len(c.entries)), d.memory.transactions.room(len(c.attempts))
		for _, e := range c.entries {
			doc.Events = append(doc.Events, e.ID)
		}
		c.fill(doc, &g.Cycles[i])
		total.add(doc, 1)
		if i == n-1 || g.cycles[i+1].currency != c.currency {
			if total.Count > 0 {
				s.Totals[c.currency] = total
			}
			if i < n-1 {
				total = s.Totals[g.cycles[i+1].currency]
			}
		}
	}
	return g
}

// add adds a contribution to the total if it was paid. A sign of -1 takes it away.
func (t *Total) add(c *Contribution, sign int64) {
	if c.PaidAt == 0 {
		return
	}
	t.Count += int(sign)
	t.Gross += sign * c.Amount
	t.Refunded += sign * c.Refunded
	t.Disputed += sign * c.Disputed
	t.Retained += sign * c.Retained
}
