package paypal

import (
	"cmp"
	"slices"
	"strings"

	"pledger/ledger"
	"pledger/provider/internal/scan"
)

// required returns the resource's amount, and notes the event's currency.
func (e *event) required(f *ledger.Facts) (int64, error) {
	n, ok := e.amount.minor()
	if f.Currency = e.amount.currency; !ok {
		return 0, scan.Missing("the amount or currency of resource")
	}
	return n, nil
}

// readSale uses a sale's words for every API, so that an observation of what
// a webhook already said changes nothing.
func (e *event) readSale(f *ledger.Facts) (err error) {
	p := ledger.Payment{
		ID: e.resource.id, At: cmp.Or(e.resource.created, f.At),
		Word: strings.ToLower(cmp.Or(e.status, strings.TrimPrefix(e.kind, "PAYMENT.SALE."))),
	}
	if p.Amount, err = e.required(f); err != nil {
		return err
	}
	b := &ledger.Bill{ID: p.ID, State: ledger.BillOpen, Amount: p.Amount, DueAt: p.At, Implied: true}
	switch p.Word {
	case "pending":
		p.Outcome = ledger.PaymentWaiting
	case "denied", "declined", "failed":
		p.Outcome, p.Word, p.Reason = ledger.PaymentFailed, "denied", e.reason
	case "refunded":
		p.Refunded, p.HasRefunded, p.Mixed = p.Amount, true, true
		fallthrough
	case "completed", "partially_refunded", "reversed":
		p.Outcome, b.State, b.PaidAt = ledger.PaymentSucceeded, ledger.BillPaid, p.At
		if f.Observed {
			b.Dating = ledger.DatedByInvoice
		}
		if fee, ok := e.fee.minor(); ok {
			p.Fee, p.FeeCurrency = fee, e.fee.currency
		}
	default:
		return scan.Unknown("resource.state", e.status)
	}
	f.Bill, f.Payments = b, []ledger.Payment{p}
	return nil
}

func (e *event) readRefund(f *ledger.Facts, kind Kind) (err error) {
	r := ledger.Return{
		ID: e.resource.id, Payment: e.sale, Effect: ledger.Taken, At: e.resource.created,
		Word: strings.ToLower(cmp.Or(e.status, "completed")),
	}
	if r.Amount, err = e.required(f); err != nil {
		return err
	}
	switch {
	case r.Word == "cancelled" || r.Word == "failed" || r.Word == "denied":
		r.Effect, r.Rank = ledger.NoEffect, 3
	case kind == KindReversal:
		r.Word, r.Rank, r.Reason = "reversed", 2, e.reason
	case r.Word == "completed" || strings.HasSuffix(r.Word, "refunded"):
		r.Rank = 1
	case r.Word != "pending":
		return scan.Unknown("resource.state", e.status)
	}
	if kind == KindReversal {
		r.Kind = ledger.Reversal
	} else if total, ok := e.refunded.minor(); ok && e.sale != "" && e.refunded.currency == f.Currency && !f.Observed {
		// In an observation it would be the total of long ago, dated today.
		f.Payments = []ledger.Payment{{ID: e.sale, Refunded: total, HasRefunded: true, Mixed: true}}
	}
	f.Returns, f.Seq = []ledger.Return{r}, int64(r.Rank)
	return nil
}

var disputeStages = []string{"INQUIRY", "CHARGEBACK", "PRE_ARBITRATION", "ARBITRATION"}

// readDispute leaves the order to time, since an appeal opens a dispute again.
func (e *event) readDispute(f *ledger.Facts) (err error) {
	r := ledger.Return{
		ID: e.resource.id, Kind: ledger.Dispute, Payment: e.sale, Rank: 1, Effect: ledger.Held,
		Word: scan.CleanID(cmp.Or(e.status, "OPEN")), At: e.resource.created, Reason: cmp.Or(e.outcome, e.reason),
	}
	if e.kind == riskDispute { // deprecated: any other event of the dispute tells more
		r.Rank = 0
	}
	if r.Amount, err = e.required(f); err != nil {
		return err
	}
	f.Seq = int64(slices.Index(disputeStages, e.stage)) * 3
	switch {
	case r.Word == "OPEN":
	case r.Word != "RESOLVED":
		f.Seq++
	case e.outcome == "RESOLVED_BUYER_FAVOUR" || e.outcome == "RESOLVED_BUYER_FAVOR" || e.outcome == "ACCEPTED":
		r.Effect, f.Seq = ledger.Taken, f.Seq+2
		if part, ok := e.refunded.minor(); ok && part > 0 && e.refunded.currency == f.Currency {
			r.Amount = part
		}
	default:
		r.Effect, f.Seq = ledger.NoEffect, f.Seq+2
	}
	if e.stage == "INQUIRY" {
		r.Effect = ledger.NoEffect
	}
	f.Returns = []ledger.Return{r}
	return nil
}
