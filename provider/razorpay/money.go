package razorpay

import (
	"cmp"
	"slices"

	"pledger/ledger"
	"pledger/provider/internal/scan"
)

// money returns an amount that must be there, and notes the event's currency.
// Razorpay's minor units are those of ISO 4217.
func (o *entity) money(f *ledger.Facts, amount scan.Int, name string) (int64, error) {
	n, ok := amount.Amount()
	switch f.Currency = cmp.Or(f.Currency, o.currency); {
	case !ok:
		return 0, scan.Missing("the amount of payload." + name)
	case f.Currency == "" || o.currency != "" && o.currency != f.Currency:
		return 0, scan.Missing("the currency of payload." + name)
	}
	return n, nil
}

var outcomes = map[string]ledger.Outcome{
	"created": ledger.PaymentWaiting, "failed": ledger.PaymentFailed, "authorized": ledger.PaymentAuthorized,
	"captured": ledger.PaymentSucceeded, "refunded": ledger.PaymentSucceeded,
}

// readPayment also makes a bill of the payment, since invoice events are optional.
func (e *event) readPayment(f *ledger.Facts) (err error) {
	o := e.payment
	p := ledger.Payment{ID: o.id, Outcome: outcomes[o.status], Word: o.status, At: cmp.Or(o.created, f.At)}
	if p.Outcome == ledger.PaymentNamed {
		return scan.Unknown("payload.payment.entity.status", o.status)
	}
	if p.Amount, err = o.money(f, o.amount, "payment"); err != nil {
		return err
	}
	b := &ledger.Bill{ID: cmp.Or(o.invoiceID, o.id), State: ledger.BillOpen, Amount: p.Amount, DueAt: p.At, Implied: true}
	switch {
	case o.status == "refunded" && o.uncaptured:
		p.Outcome = ledger.PaymentReleased
	case p.Outcome == ledger.PaymentFailed:
		p.Reason = cmp.Or(o.reason, o.errorCode)
	case p.Outcome == ledger.PaymentSucceeded:
		b.State, b.PaidAt = ledger.BillPaid, f.At
		if f.Observed {
			b.PaidAt, b.Dating = p.At, ledger.DatedByAttempt
		} else if e.refund != nil || e.dispute != nil {
			b.Dating = ledger.DatedByLaterEvent
		}
		if total, ok := o.refunded.Amount(); ok {
			p.Refunded, p.HasRefunded = total, total > 0 || f.Observed || e.refund != nil
		}
		if fee, ok := o.fee.Amount(); ok {
			p.Fee, p.FeeCurrency = fee, cmp.Or(o.baseCurrency, o.currency)
		}
	}
	f.Bill, f.Payments = b, []ledger.Payment{p}
	return nil
}

var billStates = map[string]ledger.BillState{
	"draft": ledger.BillDraft, "deleted": ledger.BillDraft, "issued": ledger.BillOpen, "partially_paid": ledger.BillOpen,
	"paid": ledger.BillPaid, "cancelled": ledger.BillVoid, "expired": ledger.BillVoid,
}

func (e *event) readInvoice(f *ledger.Facts) (err error) {
	o := e.invoice
	b := &ledger.Bill{ID: o.id, State: billStates[o.status], DueAt: cmp.Or(o.billingStart, o.issuedAt, o.created)}
	if b.State == ledger.BillNamed {
		return scan.Unknown("payload.invoice.entity.status", o.status)
	}
	amount := o.amount
	captured := f.Bill != nil && f.Bill.State == ledger.BillPaid
	switch {
	case o.paid.N > 0:
		b.State, amount = ledger.BillPaid, o.paid
	case captured:
		b.State, amount = ledger.BillPaid, e.payment.amount
	}
	if b.Amount, err = o.money(f, amount, "invoice"); err != nil {
		return err
	}
	switch {
	case b.State != ledger.BillPaid:
	case !f.Observed:
		b.PaidAt = f.At
	case o.paidAt != 0:
		b.PaidAt, b.Dating = o.paidAt, ledger.DatedByInvoice
	case captured:
		b.PaidAt, b.Dating = f.Bill.PaidAt, f.Bill.Dating
	}
	if o.paymentID != "" && (e.payment == nil || e.payment.id != o.paymentID) {
		p := ledger.Payment{ID: o.paymentID, Hearsay: true}
		if o.status == "paid" {
			p.Outcome, p.Word, p.Amount, p.At = ledger.PaymentSucceeded, "captured", b.Amount, cmp.Or(o.paidAt, f.At)
		}
		f.Payments = append(f.Payments, p)
	}
	f.Subscription, f.Bill = o.subscriptionID, b
	return nil
}

// These are in the order in which they follow.
var (
	refundStatuses  = []string{"created", "pending", "processed", "failed", "reversed"}
	disputeStatuses = []string{"open", "under_review", "closed", "lost", "won"}
	disputePhases   = []string{"fraud", "retrieval", "chargeback", "pre_arbitration", "arbitration"}
)

func (e *event) giveBack(f *ledger.Facts, o *entity, name string, r ledger.Return, amount scan.Int) (err error) {
	r.ID, r.Payment, r.Word, r.At, r.Reason = o.id, o.paymentID, o.status, o.created, o.reason
	if r.Payment == "" && e.payment != nil {
		r.Payment = e.payment.id
	}
	r.Amount, err = o.money(f, amount, name)
	f.Returns = append(f.Returns, r)
	return err
}

func (e *event) readRefund(f *ledger.Facts) error {
	o := e.refund
	rank := slices.Index(refundStatuses, o.status)
	if rank < 0 {
		return scan.Unknown("payload.refund.entity.status", o.status)
	}
	r := ledger.Return{Kind: ledger.Refund, Rank: uint8(rank), Effect: ledger.Taken}
	if o.status == "failed" || o.status == "reversed" {
		r.Effect = ledger.NoEffect
	}
	f.Seq = int64(rank)
	return e.giveBack(f, o, "refund", r, o.amount)
}

// readDispute gives no rank: a dispute can be opened again, so time decides.
func (e *event) readDispute(f *ledger.Facts) error {
	o := e.dispute
	step := slices.Index(disputeStatuses, o.status)
	if step < 0 {
		return scan.Unknown("payload.dispute.entity.status", o.status)
	}
	r, amount := ledger.Return{Kind: ledger.Dispute}, o.amount
	switch {
	case o.phase == "fraud" || o.phase == "retrieval":
	case o.status == "open" || o.status == "under_review":
		r.Effect = ledger.Held
	case o.status == "lost":
		if r.Effect = ledger.Taken; o.deducted.N > 0 && o.deducted.N < o.amount.N {
			amount = o.deducted
		}
	}
	f.Seq = int64(slices.Index(disputePhases, o.phase)*len(disputeStatuses) + step)
	return e.giveBack(f, o, "dispute", r, amount)
}
