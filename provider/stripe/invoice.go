package stripe

import (
	"cmp"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"pledger/ledger"
	"pledger/provider/internal/scan"
)

var billStates = map[string]ledger.BillState{
	"draft": ledger.BillDraft, "open": ledger.BillOpen, "uncollectible": ledger.BillWrittenOff,
	"void": ledger.BillVoid, "paid": ledger.BillPaid,
}

func (e *event) readInvoice(f *ledger.Facts) (err error) {
	o := &e.object
	f.Subscription = o.subscription
	if metadata := scan.Metadata(o.giftMetadata); metadata != scan.NoMetadata {
		f.Metadata = metadata
	}
	if e.kind == "invoice.upcoming" {
		return nil
	}
	b := &ledger.Bill{ID: o.id, State: billStates[o.status], DueAt: cmp.Or(o.dueDate, o.finalizedAt, o.created)}
	if b.State == ledger.BillNamed {
		return scan.Unknown("data.object.status", o.status)
	}
	f.Bill, f.Currency = b, o.currency

	// Old versions leave a payment outside Stripe out of amount_paid.
	outside := o.outOfBand || o.paid.Known && o.paid.N == 0 && o.due.N > 0
	if b.State == ledger.BillPaid && !outside {
		b.Amount, err = o.money(o.paid, "amount_paid")
	} else {
		b.Amount, err = o.money(o.due, "amount_due")
	}
	if b.State == ledger.BillPaid {
		b.PaidAt = o.paidAt
	} else {
		b.Failures, f.Seq = o.failures(b.State, f.Observed), int64(o.attempts)*4
	}
	switch e.kind {
	case "invoice.created":
		f.Seq -= 2
	case "invoice.finalized":
		f.Seq--
	case "invoice.updated", "invoice.payment_succeeded":
		f.Seq++
	case "invoice.payment_failed":
		// A manual retry leaves attempt_count as it is, but has a request of its own.
		b.Attempt = uint32(xxhash.Sum64(fmt.Append(nil, o.attempts, o.nextAttempt, " ", e.request))) | 1
		b.Failures = 1
	}
	if b.Failures > 0 {
		b.RetryAt = o.nextAttempt
	}

	if o.charge != "" || o.intent != "" {
		p := ledger.Payment{ID: o.charge, Intent: o.intent, Hearsay: true}
		if b.State == ledger.BillPaid && !outside && b.Amount > 0 {
			p.Outcome, p.Word, p.Amount, p.At = ledger.PaymentSucceeded, succeeded, b.Amount, cmp.Or(o.paidAt, f.At)
		}
		f.Payments = append(f.Payments, p)
	}
	each(o.payments, func(link *object) { link.appendInvoicePayment(f) })
	return err
}

// failures returns how many attempts an unpaid invoice shows to have failed. A
// single attempt with no retry may be a bank debit that is still on its way.
func (o *object) failures(state ledger.BillState, observed bool) int {
	switch {
	case o.attempts == 0 || o.attempts == 1 && o.nextAttempt == 0 && (!observed || state != ledger.BillWrittenOff):
		return 0
	case observed:
		return o.attempts
	}
	return 1
}

func (e *event) readInvoicePayment(f *ledger.Facts) error {
	if e.invoice == "" {
		return scan.Missing("data.object.invoice")
	}
	f.Bill = named(e.invoice)
	e.appendInvoicePayment(f)
	return nil
}

func (o *object) appendInvoicePayment(f *ledger.Facts) {
	if o.charge == "" && o.intent == "" {
		return
	}
	p := ledger.Payment{ID: o.charge, Intent: o.intent, Hearsay: true}
	if amount, ok := minor(o.paid, o.currency); ok && o.status == "paid" {
		p.Outcome, p.Word, p.Amount, p.At = ledger.PaymentSucceeded, succeeded, amount, cmp.Or(o.paidAt, o.created, f.At)
	}
	f.Payments = append(f.Payments, p)
}
