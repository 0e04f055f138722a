package paypal

import (
	"cmp"
	"strings"

	"pledger/ledger"
	"pledger/provider/internal/scan"
)

// approvalWindow is longer than a donor has to approve a new subscription. An
// activation after that ends a suspension.
const approvalWindow = ledger.Time(3 * 24 * 60 * 60 * 1000)

func (e *event) readSubscription(f *ledger.Facts) error {
	s := &ledger.State{
		Standing: ledger.Standing{Word: e.status, Terms: e.terms(), PeriodEnd: e.nextBilling},
		Stage:    ledger.StageRunning, Reason: e.reason, Since: e.statusAt,
		StartedAt: cmp.Or(e.startAt, e.resource.created), NextPaymentAt: e.nextBilling, PaidAt: e.paidAt,
		Failures: e.failures.Count(), FailedAt: e.failedAt, FailureReason: e.failureReason, RetryAt: e.retryAt,
	}
	switch strings.ToUpper(e.status) {
	case "APPROVAL_PENDING", "APPROVED", "PENDING", "CREATED":
		s.Status, s.Stage, s.PeriodEnd = ledger.Pending, ledger.StageSigningUp, 0
	case "ACTIVE", "REACTIVATED":
		s.Status = ledger.Active
	case "SUSPENDED":
		if s.Status, s.Unexplained = ledger.Paused, !e.failures.Known; s.Failures > 0 {
			s.Status = ledger.Lapsed
		}
	case "CANCELLED", "CANCELED":
		s.Status, s.Stage = ledger.Cancelled, ledger.StageEnded
	case "EXPIRED", "COMPLETED":
		s.Status, s.Stage = ledger.Completed, ledger.StageEnded
	default:
		return scan.Unknown("resource.status", e.status)
	}
	switch strings.TrimPrefix(e.kind, subscriptionPrefix) {
	case "CREATED":
		if s.Entered = true; s.Status == ledger.Active {
			s.From = ledger.Pending
		}
		if s.Stage != ledger.StageEnded {
			s.Stage = ledger.StageCreated
		}
	case "ACTIVATED":
		if s.Entered, s.From = true, ledger.Pending; e.resource.created != 0 && f.At-e.resource.created > approvalWindow {
			s.From = ledger.Paused
		}
	case "RE-ACTIVATED":
		s.Entered, s.From = true, ledger.Paused
	case "SUSPENDED", "CANCELLED", "EXPIRED":
		s.Entered = true
	case "PAYMENT.FAILED":
		s.FailedAt = f.At
	}
	f.State = s
	return nil
}

// terms takes the plan's regular cycle, and over it what the subscription
// itself says: all of it in a billing agreement, or a price of its own.
func (e *event) terms() ledger.Terms {
	t := ledger.Terms{Plan: cmp.Or(e.planID, e.plan.id), Quantity: int64(max(e.quantity, 1))}
	regular := e.regular
	for _, p := range [...]*plan{&e.catalog, &e.plan} {
		if p.id != "" && p.id != t.Plan {
			continue
		}
		for _, c := range p.cycles {
			if !c.regular() && (c.tenure != "" || c.sequence != regular) {
				continue
			}
			regular = cmp.Or(c.sequence, regular)
			if c.unit != "" {
				t.Interval, t.IntervalCount = strings.ToLower(c.unit), max(c.count, 1)
			}
			c.price.currency = cmp.Or(c.price.currency, p.currency)
			if price, ok := c.price.minor(); ok {
				t.Price, t.Priced, t.Currency = price, true, c.price.currency
			}
		}
	}
	return t
}
