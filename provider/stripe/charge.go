package stripe

import (
	"cmp"
	"slices"

	"pledger/ledger"
	"pledger/provider/internal/scan"
)

// The words for a charge's status.
const (
	pending   = "pending"
	succeeded = "succeeded"
	failed    = "failed"
)

func (e *event) readCharge(f *ledger.Facts) (err error) {
	o := &e.object
	p := ledger.Payment{ID: o.id, Intent: o.intent, Word: o.status, At: cmp.Or(o.created, f.At)}
	switch {
	case o.status == pending:
		p.Outcome = ledger.PaymentWaiting
	case o.status == failed:
		p.Outcome, p.Reason = ledger.PaymentFailed, o.failure
	case o.status != succeeded:
		return scan.Unknown("data.object.status", o.status)
	case !o.uncaptured:
		p.Outcome = ledger.PaymentSucceeded
	case o.refunded.N > 0:
		p.Outcome = ledger.PaymentReleased
	default:
		p.Outcome = ledger.PaymentAuthorized
	}
	if p.Amount, err = o.money(o.amount, "amount"); err != nil {
		return err
	}
	// The zero in charge.succeeded says nothing of later refunds, however late it is stamped.
	if total, ok := minor(o.refunded, o.currency); ok && p.Outcome == ledger.PaymentSucceeded {
		p.Refunded, p.HasRefunded = total, total > 0 || e.kind != "charge.succeeded" && e.kind != "charge.captured"
		f.Seq = total
	}
	if fee, ok := minor(o.fee, o.feeCurrency); ok {
		p.Fee, p.FeeCurrency = fee, o.feeCurrency
	}
	f.Currency, f.Bill, f.Payments = o.currency, named(o.invoice), []ledger.Payment{p}
	each(o.refunds, func(refund *object) {
		refund.charge, refund.intent = o.id, o.intent
		if r, _, err := refund.refund(); err == nil && r.ID != "" {
			f.Returns = append(f.Returns, r)
		}
	})
	return nil
}

// readIntent takes what an intent says of its latest charge.
func (e *event) readIntent(f *ledger.Facts) {
	o := &e.object
	p := ledger.Payment{ID: o.charge, Intent: o.id, Hearsay: true}
	amount, ok := minor(o.amount, o.currency)
	switch {
	case !ok:
	case o.status == succeeded && e.kind != "payment_intent.payment_failed":
		p.Outcome, p.Word = ledger.PaymentSucceeded, succeeded
	case o.charge == "":
	case o.status == "processing":
		p.Outcome, p.Word = ledger.PaymentWaiting, pending
	case o.status == "requires_payment_method" && o.failure != "":
		p.Outcome, p.Word, p.Reason = ledger.PaymentFailed, failed, o.failure
	}
	if p.Outcome != ledger.PaymentNamed {
		p.Amount, p.At = amount, f.At
		if f.Observed {
			p.At = cmp.Or(o.created, f.At)
		}
	}
	f.Bill, f.Payments = named(o.invoice), []ledger.Payment{p}
}

func (e *event) readBalanceTransaction(f *ledger.Facts) error {
	if e.source == "" {
		return scan.Missing("data.object.source")
	}
	fee, err := e.money(e.fee, "fee")
	f.Payments = []ledger.Payment{{ID: e.source, Fee: fee, FeeCurrency: e.currency}}
	return err
}

func (e *event) readReturn(f *ledger.Facts, kind string) (err error) {
	var r ledger.Return
	if kind == "dispute" {
		r, err = e.dispute()
		f.Seq = int64(r.Rank)
	} else {
		r, f.Seq, err = e.refund()
		if r.Rank == 0 && e.previous != nil { // a step back follows the status that it left
			var old object
			old.read(scan.New(e.previous))
			f.Seq = max(f.Seq, int64(slices.Index(refundStatuses, old.status))*2+1)
		}
	}
	f.Currency, f.Returns = e.currency, []ledger.Return{r}
	return err
}

// refundStatuses and disputeStatuses are in the order in which they follow.
var (
	refundStatuses  = []string{"requires_action", pending, succeeded, "canceled", failed}
	disputeStatuses = []string{
		"warning_needs_response", "warning_under_review", "warning_closed", "needs_response", "under_review",
		"charge_refunded", "prevented", "lost", "won",
	}
)

func (o *object) giveBack(kind ledger.ReturnKind) (r ledger.Return, err error) {
	r = ledger.Return{ID: o.id, Kind: kind, Payment: o.charge, Intent: o.intent, Word: o.status, At: o.created, Reason: cmp.Or(o.failure, o.reason)}
	r.Amount, err = o.money(o.amount, "amount")
	return r, err
}

func (o *object) refund() (r ledger.Return, seq int64, err error) {
	step := slices.Index(refundStatuses, o.status)
	if step < 0 {
		return r, 0, scan.Unknown("data.object.status", o.status)
	}
	r, err = o.giveBack(ledger.Refund)
	if o.status == failed || o.status == "canceled" {
		r.Rank = 1
	} else {
		r.Effect = ledger.Taken
	}
	return r, int64(step) * 2, err
}

func (o *object) dispute() (r ledger.Return, err error) {
	rank := slices.Index(disputeStatuses, o.status)
	if rank < 0 {
		return r, scan.Unknown("data.object.status", o.status)
	}
	r, err = o.giveBack(ledger.Dispute)
	switch r.Rank = uint8(rank); o.status {
	case "needs_response", "under_review":
		r.Effect = ledger.Held
	case "lost":
		r.Effect = ledger.Taken
	}
	return r, err
}
