package stripe_test

import (
	"testing"

	. "pledger/provider/internal/ledgertest"
)

func TestStatus(t *testing.T) {
	paused, reason := J{"pause_collection": J{"behavior": "void"}}, func(r string) J {
		return J{"ended_at": Start + Day, "cancellation_details": J{"reason": r}}
	}
	inBothShapes(t, func(s shape) []Story {
		return []Story{
			{Name: "created loses though stamped later", Events: Events(s.sub("created", 1, "incomplete"), s.moved(0, "incomplete", "active")),
				Want: J{"status": "active", "status_event": "#1", "runs": List("pending to active at 0"), "next_payment_at": At(Month), "metadata": J{}}},
			{Name: "incomplete loses though stamped later", Events: Events(s.sub("updated", 5, "incomplete"), s.sub("updated", 0, "active")),
				Want: J{"status": "active"}},
			{Name: "sign-up in one second", Events: append(s.pay(0, "1"), s.sub("created", 0, "incomplete"), s.moved(0, "incomplete", "active")),
				Want: J{"runs": List("to pending at 0", "pending to active at 0"), "history.0": "customer.subscription.created"}},
			{Name: "abandoned", Events: Events(s.sub("created", 0, "incomplete"), s.moved(Day, "incomplete", "incomplete_expired")),
				Want: J{"status": "cancelled", "ended_at": At(Day), "runs.1": "pending to cancelled at 86400"}},
			{Name: "ended stays ended", Events: s.pay(Month, "2", s.sub("deleted", Day, "canceled", reason("cancellation_requested")), s.sub("updated", 2*Day, "active")),
				Want: J{"status": "cancelled", "status_since": At(Day), "status_reason": "cancellation_requested", "next_payment_at": nil, "totals.USD.gross": 2500}},
			{Name: "cancelled for non-payment", Events: Events(s.failure(0, "1", 1), s.sub("deleted", Day, "canceled", reason("payment_failed"))),
				Want: J{"status": "lapsed", "provider_status": "canceled", "ended_at": At(Day), "next_retry_at": nil, "failure_count": 1}},
			{Name: "unpaid is not final", Events: Events(s.moved(0, "past_due", "unpaid")), Want: J{"status": "lapsed", "ended_at": nil}},
			{Name: "collection paused and resumed in one second", Events: Events(s.sub("created", 0, "active"),
				update("customer.subscription.updated", Day, s.subscription("active", paused), J{"pause_collection": nil}),
				update("customer.subscription.updated", Day, s.subscription("active"), paused)),
				Want: J{"runs": List("pending to active at 0", "active to paused at 86400", "paused to active at 86400")}},
			{Name: "a pause hides no arrears", Events: Events(s.sub("updated", 0, "past_due", paused)), Want: J{"status": "past_due"}},
			{Name: "three steps in one second", Events: Events(s.moved(9, "trialing", "active"), s.moved(9, "active", "past_due"), s.moved(9, "past_due", "unpaid")),
				Want: J{"ids": List("#0", "#1", "#2"), "status": "lapsed"}},
			{Name: "a detour in one second", Events: Events(s.moved(9, "active", "past_due"), s.moved(9, "past_due", "active"), s.moved(9, "active", "paused")),
				Want: J{"ids": List("#0", "#1", "#2")}},
			{Name: "a step of that second is missing", Events: Events(s.moved(9, "active", "past_due"),
				update("customer.subscription.updated", 9, s.subscription("past_due", items(line("price_40", 4000, 1)), J{"cancel_at": Start + Day}), J{"cancel_at": nil})),
				Want: J{"amount": 4000, "cancel_at": At(Day)}},
			{Name: "metadata changed twice in one second", Events: Events(
				update("customer.subscription.updated", 9, s.subscription("active", J{"metadata": J{"a": "1", "z": "<"}}), J{"metadata": J{"a": nil}}),
				update("customer.subscription.updated", 9, s.subscription("active", J{"metadata": J{"a": "2", "z": "<"}}), J{"metadata": J{"a": "1"}})),
				Want: J{"metadata": J{"a": "2", "z": "<"}}},
			{Name: "a reminder loses its second", Events: Events(s.sub("created", 0, "trialing"), s.sub("trial_will_end", Day, "trialing"),
				s.sub("updated", Day, "trialing", items(line("price_40", 4000, 1)))),
				Want: J{"amount": 4000, "plan": "price_40", "amendments": List("#2")}},
			{Name: "cancels at the period's end", Events: Events(s.sub("updated", 0, "active", J{"cancel_at_period_end": true, "canceled_at": Start})),
				Want: J{"status": "active", "cancel_at": At(Month), "current_period_end": At(Month), "next_payment_at": nil, "ended_at": nil, "runs": List("seen active at 0")}},
			{Name: "follows its contributions until described", Events: s.pay(0, "1", s.failure(Month, "2", 1), s.invoice("finalized", 2*Month, "3", "open")),
				Want: J{"runs": List("seen pending at 0", "seen active at 0", "seen past_due at 2592000", "seen pending at 5184000"), "provider_status": nil, "amount": 2500, "interval": nil}},
			{Name: "an observation loses a tie", Events: Events(observed(9, s.subscription("active")), s.moved(9, "active", "past_due")), Want: J{"status": "past_due"}},
			{Name: "an observed end keeps its own date", Events: Events(s.sub("created", 0, "active"), observed(Month, s.subscription("canceled", reason("")))),
				Want: J{"status": "cancelled", "status_since": At(Day), "status_event": "#1"}},
			{Name: "observed old invoices do not bring back an old address", Events: Events(
				observed(3*Month, s.bill("2", "paid", Month, J{"customer_email": "new@example.org"})),
				observed(3*Month+1, s.bill("1", "paid", 0, J{"customer_email": "old@example.org"})), observed(3*Month+2, s.subscription("active"))),
				Want: J{"donor.email": "new@example.org", "last_paid_at": At(Month), "c.#.id": List("in_1", "in_2"), "runs.#": 1}},
			{Name: "test data changes nothing in a live gift", Events: Events(s.invoice("paid", 0, "1", "paid"), event("invoice.paid", Month, s.bill("2", "paid", Month), J{"livemode": false})),
				Want: J{"live": true, "version": 2, "totals.USD.count": 1}},
		}
	})
}

func TestTerms(t *testing.T) {
	inBothShapes(t, func(s shape) []Story {
		with := func(more ...J) []Event { return Events(s.sub("updated", 0, "active", more...)) }
		return []Story{
			{Name: "all items", Events: with(items(line("a", 1000, 2), line("b", 300, 3))), Want: J{"amount": 2900, "plan": "a", "interval": "month", "interval_count": 1}},
			{Name: "fractions of a cent", Events: with(items(line("a", nil, 3, J{"unit_amount_decimal": "10.5"}))), Want: J{"amount": 32}},
			{Name: "packages", Events: with(items(line("a", 100, 11, J{"transform_quantity": J{"divide_by": 5, "round": "up"}}))), Want: J{"amount": 300}},
			{Name: "tiers", Events: append(with(items(line("a", nil, 1))), s.invoice("paid", 0, "1", "paid")), Want: J{"amount": 2500, "interval": "month"}},
			{Name: "a list cut short", Events: with(J{"items": J{"has_more": true, "data": []J{line("a", 1000, 1)}}}), Want: J{"amount": nil, "currency": "USD"}},
			{Name: "a price in another currency", Events: with(J{"currency": "eur"}), Want: J{"amount": nil, "currency": "EUR"}},
			{Name: "too large", Events: with(items(line("a", 1<<40, 1<<40))), Want: J{"amount": nil}},
			{Name: "krónur", Events: with(J{"currency": "isk"}, items(line("a", 50000, 1, J{"currency": "isk"}))), Want: J{"amount": 500, "currency": "ISK"}},
		}
	})
}

func TestFailures(t *testing.T) {
	inBothShapes(t, func(s shape) []Story {
		declined := event("charge.failed", Month, s.payment("2", J{"id": "ch_f", "status": "failed", "failure_code": "expired_card"}))
		again := s.bill("2", "open", 0, J{"attempt_count": 1, "next_payment_attempt": Start + Month + Day})
		return []Story{
			{Name: "one attempt in several events", Events: s.pay(0, "1", declined, s.failure(Month, "2", 1), event("invoice.updated", Month-1, again), event("invoice.payment_failed", Month+Hour, again)),
				Want: J{"failure_count": 1, "next_retry_at": At(Month + Day), "c.1.status": "failed", "c.1.paid_at": nil}},
			{Name: "attempt_count is no count", Events: Events(s.failure(Month, "2", 1), s.failure(Month+Day, "2", 4)), Want: J{"failure_count": 2}},
			{Name: "a manual retry", Events: Events(s.failure(Month, "2", 1), event("invoice.payment_failed", Month+Hour, again, J{"request": J{"id": "req_1"}})), Want: J{"failure_count": 2}},
			{Name: "a payment ends them", Events: s.pay(Month+Day, "2", declined, s.failure(Month, "2", 1), event("invoice.payment_failed", 2*Month, again)),
				Want: J{"failure_count": 0, "next_retry_at": nil, "c.0.status": "paid", "c.0.payments.#.reason": []any{"expired_card", nil}}},
			{Name: "an old failure observed today", Events: s.pay(Month, "2", observed(3*Month, s.bill("1", "uncollectible", 0, J{"attempt_count": 4}))),
				Want: J{"failure_count": 0, "c.#.status": List("failed", "paid")}},
			{Name: "a debit on its way", Events: Events(s.invoice("updated", 0, "1", "open", J{"attempt_count": 1})), Want: J{"failure_count": 0, "c.0.status": "pending"}},
		}
	})
}
