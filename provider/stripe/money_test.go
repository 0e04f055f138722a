package stripe_test

import (
	"testing"

	. "pledger/provider/internal/ledgertest"
	"pledger/provider/stripe"
)

func TestInvoices(t *testing.T) {
	inBothShapes(t, func(s shape) []Story {
		paid := func(more J) []Event { return Events(s.invoice("paid", 0, "1", "paid", more)) }
		fee := func(charge string, n int) Event {
			return observed(Day, s.payment("1", J{"id": charge, "balance_transaction": J{"fee": n, "currency": "eur"}}))
		}
		second := event("charge.succeeded", 5, s.payment("1", J{"id": "ch_1b", "created": Start + 5}))
		outside := J{"paid_out_of_band": true, "amount_paid": 0}
		if s.basil {
			outside = J{}
		}
		return []Story{
			{Name: "paid beats open, however late", Events: Events(s.invoice("updated", 0, "1", "open"), s.invoice("finalized", 0, "1", "paid"), s.invoice("updated", 9, "1", "open")),
				Want: J{"c.0.status": "paid", "c.0.version": 3, "moves": List("payment 2500 at 0")}},
			{Name: "written off, then paid", Events: Events(s.invoice("marked_uncollectible", Day, "1", "uncollectible"), s.invoice("paid", Month, "1", "paid")),
				Want: J{"c.0.status": "paid", "c.0.paid_at": At(Month), "c.0.due_at": At(0)}},
			{Name: "written off or void", Events: Events(s.invoice("marked_uncollectible", Day, "1", "uncollectible"), s.failure(Month, "2", 1), s.invoice("voided", Month, "2", "void")),
				Want: J{"c.#.status": List("failed", "void"), "totals": J{}, "next_retry_at": nil}},
			{Name: "drafts, forecasts and sessions are no money", Events: Events(s.invoice("created", 0, "1", "draft"), s.invoice("upcoming", 0, "2", "open", J{"id": nil}),
				event("checkout.session.completed", 0, J{"id": "cs_1", "object": "checkout.session", "subscription": "sub_1", "invoice": "in_1", "customer_details": J{"name": "A Donor"}}),
				event("customer.updated", 0, J{"id": "cus_1", "object": "customer"})),
				Want: J{"c": List(), "version": 3, "status": "pending", "donor.name": "A Donor"}},
			{Name: "credited down to nothing", Events: Events(s.failure(0, "1", 1), s.invoice("paid", Day, "1", "paid", J{"amount_due": 0, "amount_paid": 0})),
				Want: J{"c": List(), "last_paid_at": nil, "failure_count": 0}},
			{Name: "a charge alone is no money", Events: Events(s.invoice("finalized", 0, "1", "open"), event("charge.succeeded", 0, s.payment("1")), link(0, "1", "1")),
				Want: J{"c.0.status": "pending", "c.0.payments.#.id": List("ch_1")}},
			{Name: "paid outside Stripe", Events: append(paid(outside), event("payment_intent.canceled", 1, J{"id": "pi_1", "object": "payment_intent", "status": "canceled"})),
				Want: J{"c.0.amount": 2500, "c.0.status": "paid", "c.0.payments": List()}},
			{Name: "overpaid later", Events: append(paid(J{}), s.invoice("overpaid", Day, "1", "paid", J{"amount_paid": 3000})),
				Want: J{"c.0.amount": 3000, "c.0.paid_at": At(0), "moves": List("payment 2500 at 0", "payment 500 at 86400")}},
			{Name: "two charges", Events: s.pay(0, "1", second, fee("ch_1", 59)),
				Want: J{"c.0.amount": 2500, "c.0.payments.#.id": List("ch_1", "ch_1b"), "c.0.fee": nil}},
			{Name: "fees", Events: s.pay(0, "1", second, fee("ch_1", 59), observed(Day, J{"id": "txn_1", "object": "balance_transaction", "source": "ch_1b", "fee": 60, "currency": "eur"})),
				Want: J{"c.0.fee": 119, "c.0.fee_currency": "EUR"}},
			{Name: "one intent for two invoices", Events: Events(s.invoice("paid", 0, "1", "paid"), s.invoice("paid", 0, "2", "paid", J{"payment_intent": "pi_1"}),
				link(0, "2", "1"), link(0, "1", "1"), refund(Day, "re_1", "succeeded", 1000)),
				Want: J{"c.#.refunded": []int{1000, 0}, "c.#.payments.0.id": List("pi_1", "pi_1")}},
			{Name: "an observed invoice gives the link", Events: Events(refund(Day, "re_1", "succeeded", 1000), observed(Month, s.bill("1", "paid", 0,
				J{"payments": J{"data": []J{{"status": "paid", "amount_paid": 2500, "currency": "usd", "payment": J{"payment_intent": "pi_1"}}}}}))),
				Want: J{"moves": List("payment 2500 at 0", "refund -1000 at 86400")}},
			{Name: "currencies stay apart", Events: Events(
				s.invoice("paid", 0, "1", "paid", J{"currency": "ugx"}), s.invoice("paid", 0, "2", "paid", J{"currency": "mga"}), s.invoice("paid", 0, "3", "paid", J{"currency": "huf"}),
				s.invoice("paid", 0, "4", "paid", J{"currency": "kwd"}), s.invoice("paid", 0, "5", "paid", J{"currency": "ugx"})),
				Want: J{"totals.UGX.gross": 50, "totals.MGA.gross": 250000, "totals.HUF.gross": 2500, "totals.KWD.gross": 2500}},
		}
	})
}

func TestRefunds(t *testing.T) {
	inBothShapes(t, func(s shape) []Story {
		return []Story{
			{Name: "totals alone", Events: s.pay(0, "1", s.total(Day, 1000), s.total(Day, 1500)),
				Want: J{"c.0.refunded": 1500, "c.0.status": "partially_refunded", "c.0.refunds.#.amount": []int{1000, 500}, "c.0.refunds.0.id": nil}},
			{Name: "events alone, pending too", Events: s.pay(0, "1", refund(Day, "re_1", "pending", 1000), refund(Day, "re_2", "requires_action", 1500)),
				Want: J{"c.0.refunded": 2500, "c.0.status": "refunded", "c.0.retained": 0}},
			{Name: "the total comes before the refund's event", Events: s.pay(0, "1", s.total(Day, 1000), refund(Day+2, "re_1", "succeeded", 1000)),
				Want: J{"c.0.refunded": 1000, "moves": List("payment 2500 at 0", "refund -1000 at 86400")}},
			{Name: "one refund's event never came", Events: s.pay(0, "1", refund(Day, "re_1", "succeeded", 1000), s.total(2*Day, 1500)),
				Want: J{"c.0.refunded": 1500, "c.0.refunds.#.id": []any{"re_1", nil}}},
			{Name: "a refund after the last total", Events: s.pay(0, "1", s.total(Hour, 500), refund(Day, "re_1", "succeeded", 1000)), Want: J{"c.0.refunded": 1500}},
			{Name: "it bounces", Events: s.pay(0, "1", refund(Day, "re_1", "succeeded", 2500), s.total(Day, 2500), refund(5*Day, "re_1", "failed", 2500), refund(6*Day, "re_1", "succeeded", 2500)),
				Want: J{"c.0.status": "paid", "moves": List("payment 2500 at 0", "refund -2500 at 86400", "refund_reversed 2500 at 432000")}},
			{Name: "it is cancelled within its second", Events: s.pay(0, "1", s.total(Day, 2500), refund(Day, "re_1", "canceled", 2500)), Want: J{"c.0.refunded": 0}},
			{Name: "another after one that bounced", Events: s.pay(0, "1", s.total(Day, 2500), refund(2*Day, "re_1", "failed", 2500), s.total(3*Day, 700)), Want: J{"c.0.refunded": 700}},
			{Name: "the total drops", Events: s.pay(0, "1", s.total(Day, 1000), s.total(2*Day, 1500), observed(Month, s.payment("1", J{"amount_refunded": 200}))),
				Want: J{"c.0.refunded": 200, "c.0.refunds.#.amount": []int{200}}},
			{Name: "a replayed success undoes no total", Events: s.pay(0, "1", s.total(Day, 1000), event("charge.succeeded", Month, s.payment("1"))), Want: J{"c.0.refunded": 1000}},
			{Name: "listed in the charge", Events: s.pay(0, "1", event("charge.refunded", Day, s.payment("1", J{"amount_refunded": 900, "refunds": J{"data": []J{giveBack("refund", "re_1", "succeeded", 900, Day)}}}))),
				Want: J{"c.0.refunded": 900, "c.0.refunds.#.id": List("re_1")}},
			{Name: "it names only the charge", Events: s.pay(0, "1", refund(Day, "re_1", "succeeded", 900, J{"payment_intent": nil})), Want: J{"c.0.refunded": 900}},
			{Name: "returned within its second", Events: s.pay(0, "1", refund(Day, "re_1", "succeeded", 900),
				update("refund.updated", Day, giveBack("refund", "re_1", "requires_action", 900, Day), J{"status": "succeeded"})),
				Want: J{"c.0.refunds.0.status": "requires_action"}},
			{Name: "another currency is never added", Events: s.pay(0, "1", refund(Day, "re_1", "succeeded", 900, J{"currency": "eur"})), Want: J{"c.0.refunded": 0, "c.0.refunds.#": 1}},
		}
	})
}

func TestDisputes(t *testing.T) {
	inBothShapes(t, func(s shape) []Story {
		return []Story{
			{Name: "an inquiry", Events: s.pay(0, "1", dispute(Day, "dp_1", "warning_under_review", 2500), dispute(Day, "dp_2", "prevented", 2500)),
				Want: J{"c.0.status": "paid", "c.0.disputed": 0, "c.0.disputes.#": 2}},
			{Name: "it escalates", Events: s.pay(0, "1", dispute(Day, "dp_1", "warning_needs_response", 2500), dispute(2*Day, "dp_1", "needs_response", 2500)),
				Want: J{"c.0.status": "disputed", "moves.1": "dispute -2500 at 172800"}},
			{Name: "born lost, after a refund", Events: s.pay(0, "1", refund(Day, "re_1", "succeeded", 1000), dispute(Day, "du_1", "lost", 5000)),
				Want: J{"c.0.status": "charged_back", "c.0.retained": -3500}},
			{Name: "a late win", Events: s.pay(0, "1", dispute(Day, "dp_1", "lost", 2500), dispute(Month, "dp_1", "won", 2500), dispute(2*Month, "dp_1", "lost", 2500)),
				Want: J{"c.0.status": "paid", "moves": List("payment 2500 at 0", "dispute -2500 at 86400", "dispute_reversed 2500 at 2592000")}},
			{Name: "several", Events: s.pay(0, "1", dispute(Day, "dp_1", "lost", 1000), dispute(Day, "dp_2", "under_review", 500), dispute(Day, "dp_1", "needs_response", 1000)),
				Want: J{"c.0.status": "charged_back", "c.0.disputed": 1500, "echoes.0": []bool{false, false}}},
			{Name: "an observed one keeps its own date", Events: s.pay(0, "1", observed(Month, giveBack("dispute", "dp_1", "lost", 2500, Day))),
				Want: J{"moves.1": "dispute -2500 at 86400"}},
		}
	})
}

func TestUnreadable(t *testing.T) {
	s := shape{}
	Refusals(t, stripe.Reader{}, map[string]Event{
		`status "frozen"`: s.sub("updated", 0, "frozen"),
		"amount_paid":     s.invoice("paid", 0, "1", "paid", J{"amount_paid": 25.5}),
		"amount_due":      s.invoice("finalized", 0, "1", "open", J{"amount_due": -1}),
		"object.amount ":  refund(0, "re_1", "succeeded", 1<<62),
		"currency":        s.invoice("paid", 0, "1", "paid", J{"currency": "dollars"}),
		"data.object.id":  event("invoice.paid", 0, nil),
		"created":         event("invoice.paid", 1<<50, s.bill("1", "paid", 0)),
	})
}
