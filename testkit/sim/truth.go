package sim

import (
	"slices"
	"time"
)

// Grade says how much a ledger can know.
type Grade uint8

// The grades of truth.
const (
	// Webhooks is what shows once every webhook has arrived.
	Webhooks Grade = iota
	// Reconciled is what shows after a reconciliation, whichever webhooks
	// arrived: fees, plans, and objects that no webhook links. It says nothing
	// of versions and event IDs, which depend on what was lost.
	Reconciled
)

// Truth is what a gift's documents must say. A zero time, an empty string and
// an Amount or Fee of 0 stand for null.
type Truth struct {
	Gift  *Gift
	Grade Grade
	AsOf  time.Time

	Status, ProviderStatus, StatusReason string
	StatusSince                          time.Time
	FailureCount                         int
	NextRetryAt                          time.Time
	DonorEmail, DonorName                string // empty where the truth is silent

	Plan, Currency string
	Amount         int64
	Interval       Interval

	StartedAt, LastPaidAt, CurrentPeriodEnd, NextPaymentAt, CancelAt, EndedAt time.Time

	Totals        Totals         // in the gift's one currency
	Contributions []Contribution // oldest first
	Events        []Event        // its history by webhooks; the version is their number
}

// Totals sums contributions in one currency.
type Totals struct{ Count, Gross, Refunded, Disputed, Retained int64 }

// Contribution is the truth about one billing cycle's payment.
type Contribution struct {
	ID, Status, Currency, FeeCurrency         string
	Amount, Refunded, Disputed, Retained, Fee int64
	DueAt, PaidAt                             time.Time
	Payment                                   Entry   // the attempt that succeeded, if one did
	Declined                                  []Entry // the attempts that failed; a ledger may not have seen each
	Refunds, Disputes                         []Entry
	Events                                    []Event
}

// Entry is a payment, refund or dispute within a contribution.
type Entry struct {
	ID, Status string // Status is the provider's word, or empty where it has several
	Amount     int64
	At         time.Time
}

// Truth returns the truth as of a time, the zero time meaning the end. It is
// nil if the ledger cannot know of the gift, and for a one-off payment.
func (g *Gift) Truth(at time.Time, grade Grade) *Truth {
	now := g.stepAt(limit(at))
	if now < 0 || g.oneOff {
		return nil
	}
	seen := g.seenBy(now)
	if grade == Webhooks && len(seen.history) == 0 {
		return nil
	}
	v := g.view(now)
	t := &Truth{
		Gift: g, Grade: grade, AsOf: either(at.IsZero(), g.world.Config.End, at), Events: seen.history,
		Status: g.status(v.terms), ProviderStatus: g.providerStatus(v.terms), StatusSince: moment(g.statusSince(now)),
		FailureCount: int(v.step.failures), NextRetryAt: moment(v.retryAt()),
		Plan: v.plan.id, StartedAt: moment(g.startedAt()), EndedAt: moment(v.terms.endedAt),
	}
	for n := int32(0); int(n) < len(g.cycles) && v.after(g.cycles[n].opened); n++ {
		if grade == Reconciled || len(seen.byCycle[n]) > 0 {
			t.addCycle(v.ofCycle(n), seen.byCycle[n])
		}
	}

	// Only Stripe's webhooks have a price. Without one, addCycle has left the
	// amount of the newest paid contribution.
	if g.Provider == Stripe || grade == Reconciled {
		t.Amount, t.Currency, t.Interval = v.plan.unit*g.quantity, v.plan.currency.code, v.plan.interval
	}
	if g.Provider != Razorpay || len(t.Contributions) > 0 {
		t.DonorEmail = g.emailSeen(now, seen.history)
	}
	if g.Provider != Razorpay || t.Totals.Count > 0 {
		t.DonorName = g.Donor.Name
	}
	switch g.Provider {
	case Stripe:
		t.StatusReason, t.CancelAt, t.CurrentPeriodEnd = g.stripeReason(v.terms), moment(v.terms.cancelAt), moment(v.terms.periodEnd)
	case Razorpay:
		if shown := g.termsAt(either(grade == Webhooks, seen.described, now)); shown.state >= active && shown.state != abandoned {
			t.CurrentPeriodEnd = moment(shown.periodEnd)
		}
	}
	if t.Status == "active" && t.CancelAt.IsZero() {
		t.NextPaymentAt = t.CurrentPeriodEnd
	}
	return t
}

// sight is what webhooks alone tie to a gift.
type sight struct {
	history   []Event
	byCycle   [][]Event
	described int32 // the last step whose events hold the subscription
}

func (g *Gift) seenBy(now int32) sight {
	events := g.events
	for len(events) > 0 && events[len(events)-1].step > now {
		events = events[:len(events)-1]
	}
	linked := make([]bool, len(g.cycles))
	for _, e := range events {
		if s := &g.steps[e.step]; e.kind.scope&ofCycle != 0 && g.links(e.kind, s) {
			linked[s.cycle] = true
		}
	}
	seen := sight{byCycle: make([][]Event, len(g.cycles))}
	for i, e := range events {
		scope, cycle := e.kind.scope, g.steps[e.step].cycle
		if scope&names == 0 && (scope&ofCycle == 0 || !linked[cycle]) {
			continue
		}
		seen.history = append(seen.history, Event{g, int32(i)})
		if scope&ofCycle != 0 {
			seen.byCycle[cycle] = append(seen.byCycle[cycle], Event{g, int32(i)})
		}
		if scope&describes != 0 {
			seen.described = e.step
		}
	}
	return seen
}

// links tells whether an event ties its cycle's payments to the subscription.
func (g *Gift) links(kind *eventKind, s *step) bool {
	if g.Provider != Stripe {
		return kind.scope&names != 0
	}
	return kind == stLinked || !g.basilAt(s.at) && s.action > open && s.action < refundOpen
}

var statusNames = [...]string{"pending", "trialing", "active", "past_due", "lapsed", "paused", "cancelled", "completed", "cancelled"}

// status is the ledger's word for the subscription's state.
func (g *Gift) status(t *terms) string {
	switch {
	case t.state == trialing && g.Provider == PayPal:
		return "active"
	case t.state == trialing && g.Provider == Razorpay:
		return "pending"
	case t.state == completed && g.Provider == Stripe:
		return "cancelled"
	}
	return statusNames[t.state]
}

func (g *Gift) statusSince(now int32) int64 {
	return g.unchangedSince(now, func(a, b *terms) bool { return g.status(a) == g.status(b) })
}

// startedAt is the provider's start date, which at Razorpay follows the trial.
func (g *Gift) startedAt() int64 {
	return max(g.steps[0].at, onlyIf(g.Provider == Razorpay, g.trialEnd))
}

// contributionID names what an attempt counts towards: its invoice, or at PayPal its own sale.
func (g *Gift) contributionID(cycle int32, attempt int) string {
	if g.Provider == PayPal {
		return g.id(paymentID, attemptNumber(cycle, attempt))
	}
	return g.id(invoiceID, int(cycle))
}

// disputeID names a dispute, or the reversal where PayPal has only that.
func (g *Gift) disputeID(n int) string {
	return g.id(either(g.Provider == PayPal && g.disputes[n].sudden(), reversalID, disputeID), n)
}

// emailSeen returns the address that the newest events hold, or "" where an
// event about an earlier payment has brought the old one back.
func (g *Gift) emailSeen(now int32, history []Event) string {
	if g.Provider == PayPal || now < g.moved {
		return g.emailAfter(now)
	}
	email := ""
	for _, e := range history {
		if s := &g.steps[g.events[e.index].step]; g.events[e.index].kind.scope&ofCycle != 0 {
			email = onlyIf(g.cycles[s.cycle].opened > g.moved, g.emailAfter(now))
		}
	}
	return email
}

// paidAt is the payment's date, which at PayPal is when the sale began.
func (v *view) paidAt() int64 {
	return v.when(either(v.g.Provider == PayPal, v.cycle.attempted(v.attempt), v.cycle.paid))
}

func (t *Truth) addCycle(v *view, events []Event) {
	g, cy := v.g, v.cycle
	if cy.amount == 0 || !v.after(cy.issued) {
		return
	}
	c := Contribution{ID: g.contributionID(v.cycleN, v.attempt), Amount: cy.amount, Currency: cy.plan.currency.code, Events: events}
	c.DueAt = moment(v.when(either(g.Provider == PayPal, cy.attempted(v.attempt), cy.issued)))
	failed := cy.failuresBy(v.now) > 0
	for attempt := range cy.failuresBy(v.now) {
		if !v.paid() || attempt != cy.payer() {
			c.Declined = append(c.Declined, Entry{ID: g.id(paymentID, attemptNumber(v.cycleN, attempt)), Amount: cy.amount, At: moment(v.when(cy.attempted(attempt)))})
		}
	}

	// A PayPal failure leaves no sale behind, unless the sale was pending first.
	if g.Provider == PayPal && v.after(cy.held) && (failed || !v.paid()) {
		first := c
		first.ID, first.Status = g.contributionID(v.cycleN, 0), either(failed, "failed", "pending")
		first.DueAt = moment(v.when(cy.held))
		cut := slices.IndexFunc(events, func(e Event) bool { return g.events[e.index].step >= cy.paid })
		if cut >= 0 {
			first.Events, c.Events = events[:cut], events[cut:]
		}
		t.Contributions = append(t.Contributions, first)
	}
	switch {
	case v.paid():
		t.addPaid(v, &c)
	case g.Provider == PayPal:
		return
	case v.after(cy.closed) && cy.voided:
		c.Status = "void"
	default:
		c.Status = either(failed, "failed", "pending")
	}
	t.Contributions = append(t.Contributions, c)
}

func (t *Truth) addPaid(v *view, c *Contribution) {
	g := v.g
	c.PaidAt, c.Refunded = moment(v.paidAt()), v.refunded()
	if v.captured() {
		c.Payment = Entry{g.id(paymentID, byAttempt(v)), onlyIf(g.Provider == Stripe, "succeeded"), c.Amount, moment(v.when(v.cycle.attempted(v.attempt)))}
	}
	for n, r := range g.refunds {
		if r.cycle == v.cycleN && v.after(r.opened) {
			c.Refunds = append(c.Refunds, Entry{g.id(refundID, n), v.ofRefund(n).refundStatus(), r.amount, moment(v.when(r.opened))})
		}
	}
	lost := false
	for n, d := range g.disputes {
		if d.cycle == v.cycleN && v.after(d.opened) {
			status := either(g.Provider == Stripe, v.ofDispute(n).stripeDisputeStatus(), onlyIf(g.Provider == Razorpay, v.razorpayDisputeStatus()))
			c.Disputes = append(c.Disputes, Entry{g.disputeID(n), status, d.amount, moment(v.when(d.opened))})
			c.Disputed += onlyIf(d.holds(v.now), d.amount)
			lost = lost || d.lostAfter(v.now)
		}
	}
	c.Retained = c.Amount - c.Refunded - c.Disputed
	switch {
	case lost:
		c.Status = "charged_back"
	case c.Disputed > 0:
		c.Status = "disputed"
	case c.Refunded > 0:
		c.Status = either(c.Refunded == c.Amount, "refunded", "partially_refunded")
	default:
		c.Status = "paid"
	}
	if g.Provider != Stripe || t.Grade == Reconciled && v.captured() {
		fee, in := g.fee(v.cycle)
		c.Fee, c.FeeCurrency = fee, in.code
	}

	t.Amount, t.Currency, t.LastPaidAt = c.Amount, c.Currency, c.PaidAt
	t.Totals.Count++
	t.Totals.Gross += c.Amount
	t.Totals.Refunded += c.Refunded
	t.Totals.Disputed += c.Disputed
	t.Totals.Retained += c.Retained
}
