// Package razorpay verifies and reads the events of Razorpay Subscriptions.
package razorpay

import (
	"cmp"
	"net/http"
	"strings"

	"pledger/ledger"
	"pledger/provider"
	"pledger/provider/internal/scan"
)

// Name is the provider's name in keys and routes.
const Name = "razorpay"

// Reader implements provider.Reader.
type Reader struct{}

// Name implements provider.Reader.
func (Reader) Name() string { return Name }

// subject returns the name of the object that the event's type is about, and
// that object. The name is "" if pledger does not use the type.
func (e *event) subject() (string, *entity) {
	switch family, rest, _ := strings.Cut(e.kind, "."); {
	case family == "subscription":
		return family, e.subscription
	case family == "invoice":
		return family, e.invoice
	case family == "refund":
		return family, e.refund
	case family == "payment" && strings.HasPrefix(rest, "dispute."):
		return "dispute", e.dispute
	case family == "payment" && (rest == "authorized" || rest == "captured" || rest == "failed"), e.kind == "order.paid":
		return "payment", e.payment
	case e.kind == ledger.ObservationType:
		return "*", cmp.Or(e.subscription, e.invoice, e.payment, e.refund, e.dispute)
	}
	return "", nil
}

// Identify implements provider.Reader. The ID is that in the header, else the
// body's own, else the body's SHA-256.
func (Reader) Identify(header http.Header, body []byte) (provider.Identity, error) {
	var e event
	if err := parse(body, &e); err != nil {
		return provider.Identity{}, err
	}
	eventID := cmp.Or(scan.CleanID(strings.TrimSpace(header.Get("X-Razorpay-Event-Id"))), e.id)
	if eventID == "" {
		eventID = scan.Digest(body)
	}
	var object string
	switch _, subject := e.subject(); {
	case subject == nil:
		object = eventID
	case e.subscription != nil:
		object = e.subscription.id
	case e.invoice != nil:
		object = cmp.Or(e.invoice.subscriptionID, e.invoice.id)
	case e.payment != nil:
		object = cmp.Or(e.payment.invoiceID, e.payment.id)
	default:
		object = cmp.Or(subject.paymentID, subject.id)
	}
	read := func(stored provider.Event) (ledger.Facts, error) { return e.facts(stored, nil) }
	return provider.Identity{EventID: eventID, Object: object, Read: read}, nil
}

// Read implements provider.Reader.
func (Reader) Read(stored provider.Event) (ledger.Facts, error) {
	var e event
	err := parse(stored.Body, &e)
	return e.facts(stored, err)
}

// facts returns what the event says, as far as it could be parsed before err.
func (e *event) facts(stored provider.Event, err error) (ledger.Facts, error) {
	f := ledger.Facts{Type: e.kind, At: e.created, Live: stored.Live, Observed: e.kind == ledger.ObservationType}
	switch name, subject := e.subject(); {
	case err != nil:
		return f, err
	case name == "":
		f.Ignored = true
		return f, nil
	case subject == nil:
		return f, scan.Missing("payload." + name + ".entity.id")
	case f.At == 0:
		return f, scan.Missing("created_at")
	}
	for _, part := range [...]struct {
		*entity
		read func(*event, *ledger.Facts) error
	}{
		{e.payment, (*event).readPayment},
		{e.invoice, (*event).readInvoice},
		{e.refund, (*event).readRefund},
		{e.dispute, (*event).readDispute},
		{e.subscription, (*event).readSubscription},
	} {
		if part.entity == nil {
			continue
		}
		if err := part.read(e, &f); err != nil {
			return f, err
		}
		d := part.donor
		f.Donor = ledger.Donor{ID: cmp.Or(d.ID, f.Donor.ID), Email: cmp.Or(d.Email, f.Donor.Email), Name: cmp.Or(d.Name, f.Donor.Name)}
	}
	if f.Observed {
		f.Seq = e.millis
	}
	return f, nil
}

var statuses = map[string]struct {
	status ledger.Status
	stage  ledger.Stage
	// rank orders snapshots that paid_count and auth_attempts do not.
	rank int64
}{
	"created":       {ledger.Pending, ledger.StageCreated, 0},
	"authenticated": {ledger.Pending, ledger.StageSigningUp, 0},
	"active":        {ledger.Active, ledger.StageRunning, 0},
	"paused":        {ledger.Paused, ledger.StageRunning, 0},
	"pending":       {ledger.PastDue, ledger.StageRunning, 1},
	"halted":        {ledger.Lapsed, ledger.StageRunning, 2},
	"cancelled":     {ledger.Cancelled, ledger.StageEnded, 0},
	"expired":       {ledger.Cancelled, ledger.StageEnded, 0},
	"completed":     {ledger.Completed, ledger.StageEnded, 0},
}

func (e *event) readSubscription(f *ledger.Facts) error {
	o := e.subscription
	known, ok := statuses[o.status]
	if !ok {
		return scan.Unknown("payload.subscription.entity.status", o.status)
	}
	s := &ledger.State{
		Standing: ledger.Standing{Status: known.status, Word: o.status, Terms: e.terms(), PeriodEnd: o.currentEnd},
		Stage:    known.stage, StartedAt: cmp.Or(o.startAt, o.created), NextPaymentAt: o.chargeAt, PaidCount: o.paidCount,
	}
	f.Subscription, f.State, f.Metadata = o.id, s, scan.Metadata(o.notes)
	f.Seq = int64(o.paidCount)<<8 | int64(min(o.attempts, 63))<<2 | known.rank
	switch {
	case s.Stage == ledger.StageEnded:
		s.Since = o.endedAt
	case s.Status == ledger.PastDue:
		s.Failures, s.RetryAt = max(o.attempts, 1), o.chargeAt
	case s.Status == ledger.Lapsed:
		s.Failures = max(o.attempts, 1)
	}
	switch strings.TrimPrefix(e.kind, "subscription.") {
	case "activated":
		if o.paidCount <= 1 { // it repeats at each recovery
			s.Entered, s.From = true, ledger.Pending
		}
	case "resumed":
		s.Entered, s.From = true, ledger.Paused
	case "authenticated", "pending", "halted", "paused", "cancelled", "completed":
		s.Entered = true
	}
	if f.Bill != nil && f.Bill.Implied && e.payment.invoiceID == "" && o.paidCount == 0 {
		f.Bill.Token = s.Stage < ledger.StageRunning || e.kind == "subscription.authenticated"
	}
	return nil
}

var periods = map[string]struct {
	interval string
	count    int
}{"daily": {"day", 1}, "weekly": {"week", 1}, "monthly": {"month", 1}, "quarterly": {"month", 3}, "yearly": {"year", 1}}

func (e *event) terms() ledger.Terms {
	t := ledger.Terms{Plan: e.subscription.planID, Quantity: int64(max(e.subscription.quantity, 1))}
	if plan := e.plan; plan != nil && plan.id == t.Plan {
		period := periods[plan.period]
		t.Interval, t.IntervalCount = period.interval, period.count*max(plan.every, 1)
		if price, ok := plan.amount.Amount(); ok && plan.currency != "" {
			t.Price, t.Priced, t.Currency = price, true, plan.currency
		}
	}
	return t
}
