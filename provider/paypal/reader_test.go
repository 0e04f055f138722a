package paypal_test

import (
	"testing"

	. "pledger/provider/internal/ledgertest"
	"pledger/provider/paypal"
)

func event(kind string, at int, resource J, envelope ...J) Event {
	return func(t testing.TB, id string) []byte {
		return JSON(t, With(J{"id": id, "event_type": kind, "create_time": At(at + 9), "resource": resource}, envelope...))
	}
}

func observed(at int, kind paypal.Kind, resource J, plan ...J) Event {
	return func(t testing.TB, id string) []byte {
		o := paypal.Observation{Kind: kind, Resource: JSON(t, resource)}
		if kind == paypal.KindTransaction || kind == paypal.KindCapture {
			o.Subscription = "I-1"
		}
		if len(plan) > 0 {
			o.Plan = JSON(t, plan[0])
		}
		body, err := paypal.Observe(id, At(at), o)
		if err != nil {
			t.Fatal(err)
		}
		return body
	}
}

func usd(value string) J { return J{"value": value, "currency_code": "USD"} }

func subscription(status string, since int, more ...J) J {
	return With(J{"id": "I-1", "status": status, "status_update_time": At(since), "create_time": At(0), "plan_id": "P-1", "quantity": "2"}, more...)
}

func sub(verb string, at int, status string, more ...J) Event {
	return event("BILLING.SUBSCRIPTION."+verb, at, subscription(status, at, more...))
}

func failures(n, at int) J {
	return J{"billing_info": J{"failed_payments_count": n, "last_failed_payment": J{"time": At(at), "reason_code": "PAYMENT_DENIED", "next_payment_retry_time": At(at + 5*Day)}}}
}

func failure(at, n int) Event {
	return event("BILLING.SUBSCRIPTION.PAYMENT.FAILED", at, subscription("ACTIVE", 0, failures(n, at)))
}

func sale(verb string, at int, id string, more ...J) Event {
	return event("PAYMENT.SALE."+verb, at, With(J{
		"id": id, "state": verb, "billing_agreement_id": "I-1", "create_time": At(at), "amount": J{"total": "25.00", "currency": "USD"},
	}, more...))
}

// giveBack and dispute are of the sale S1.
func giveBack(kind string, at int, id, total string, more ...J) Event {
	return event("PAYMENT."+kind, at, With(J{"id": id, "state": "completed", "sale_id": "S1", "create_time": At(at), "amount": J{"total": total, "currency": "USD"}}, more...))
}

func dispute(at int, stage, outcome string, more ...J) Event {
	resource := J{
		"dispute_id": "D1", "status": "OPEN", "dispute_life_cycle_stage": stage, "dispute_amount": usd("25"), "create_time": At(Day), "update_time": At(at),
		"disputed_transactions": []J{{"buyer_transaction_id": "B1", "seller_transaction_id": "S1"}},
	}
	if outcome != "" {
		resource["status"], resource["dispute_outcome"] = "RESOLVED", With(J{"outcome_code": outcome}, more...)
	}
	return event("CUSTOMER.DISPUTE.UPDATED", at, resource)
}

var activated, paid = sub("ACTIVATED", 0, "ACTIVE"), sale("COMPLETED", 0, "S1")

func TestSubscriptions(t *testing.T) {
	cycle := func(tenure string, sequence int, price string) J {
		return J{"tenure_type": tenure, "sequence": sequence, "pricing_scheme": J{"fixed_price": usd(price)}, "frequency": J{"interval_unit": "WEEK", "interval_count": 2}}
	}
	plan := J{"id": "P-1", "billing_cycles": []J{cycle("TRIAL", 1, "1"), cycle("REGULAR", 2, "14.9")}}
	override := J{"plan": J{"billing_cycles": []J{{"sequence": 2, "pricing_scheme": J{"fixed_price": usd("7")}}}}}
	Tell(t, paypal.Reader{}, "I-1", []Story{
		{Name: "sale, activation, creation", Events: Events(paid, sub("ACTIVATED", 1, "ACTIVE", J{"custom_id": `a"b`}), sub("CREATED", 2, "APPROVAL_PENDING")),
			Want: J{"runs": List("pending to active at 1"), "amount": 2500, "interval": nil, "metadata": J{"custom_id": `a"b`}}},
		{Name: "the sale precedes the activation", Events: Events(paid, sub("ACTIVATED", 5, "ACTIVE")), Want: J{"runs": List("pending to active at 0"), "metadata": nil}},
		{Name: "month 19", Events: Events(event("BILLING.SUBSCRIPTION.ACTIVATED", 0, subscription("ACTIVE", 7), J{"create_time": "2018-19-12T22:20:32.000Z"})), Want: J{"status_since": At(7)}},
		{Name: "failures", Events: Events(activated, paid, failure(Month, 1), failure(Month+Day, 2), failure(Month+Day, 2)),
			Want: J{"status": "past_due", "status_event": "#2", "status_reason": "PAYMENT_DENIED", "failure_count": 2, "next_retry_at": At(Month + 6*Day), "c.#": 1}},
		{Name: "two runs of failures", Events: Events(activated, failure(Day, 1), failure(2*Day, 2), sale("COMPLETED", 2*Day, "S1"), failure(Month, 1)),
			Want: J{"failure_runs": []J{{"n": 2, "open": false}, {"n": 1, "open": true}}, "failure_count": 1, "runs.2": "past_due to active at 172800"}},
		{Name: "a released hold is no new payment", Events: Events(activated, paid, failure(Day, 1), sale("COMPLETED", 0, "S1", J{"update_time": At(9 * Day)})),
			Want: J{"status": "past_due", "totals.USD.count": 1}},
		{Name: "suspended with its last failure", Events: Events(activated, failure(Month+1, 3), sub("SUSPENDED", Month, "SUSPENDED", failures(3, Month+1))),
			Want: J{"status": "lapsed", "failure_count": 3, "next_retry_at": nil}},
		{Name: "suspended without failures", Events: Events(sub("SUSPENDED", Day, "SUSPENDED", J{"billing_info": J{"failed_payments_count": 0}})), Want: J{"status": "paused"}},
		{Name: "suspended without a count", Events: Events(failure(Hour, 1), sub("SUSPENDED", Day, "SUSPENDED")), Want: J{"status": "lapsed"}},
		{Name: "the envelope breaks a tie", Events: Events(sub("SUSPENDED", Month, "SUSPENDED"), event("BILLING.SUBSCRIPTION.ACTIVATED", Month+1, subscription("ACTIVE", Month))),
			Want: J{"runs.1": "paused to active at 2592000"}},
		{Name: "nothing revives it", Events: Events(sub("CANCELLED", 0, "CANCELLED"), sale("COMPLETED", Hour, "S1"), failure(Day, 1)),
			Want: J{"status": "cancelled", "ended_at": At(0), "totals.USD.gross": 2500, "next_retry_at": nil}},
		{Name: "an observed failure keeps its own date", Events: Events(activated, paid, observed(2*Month, paypal.KindSubscription, subscription("ACTIVE", 0, failures(1, Month)))),
			Want: J{"status": "past_due", "status_since": At(Month)}},
		{Name: "the plan gives the price", Events: Events(paid, observed(Day, paypal.KindSubscription, subscription("ACTIVE", 0), plan), failure(Month, 1)),
			Want: J{"amount": 2980, "interval": "week", "interval_count": 2, "amendments": List()}},
		{Name: "a price of its own", Events: Events(observed(Day, paypal.KindSubscription, subscription("ACTIVE", 0, override), plan)), Want: J{"amount": 1400, "interval": "week"}},
		{Name: "a billing agreement", Events: Events(event("BILLING.SUBSCRIPTION.SUSPENDED", 0, J{
			"id": "I-1", "state": "Suspended", "agreement_details": J{"failed_payment_count": "2"},
			"payer": J{"payer_info": J{"email": "a@example.org", "first_name": "A", "last_name": "Donor", "payer_id": "X"}},
			"plan":  J{"curr_code": "EUR", "payment_definitions": []J{{"type": "REGULAR", "frequency": "Month", "frequency_interval": "3", "amount": J{"value": "10.00"}}}},
		})), Want: J{"status": "lapsed", "status_since": At(9), "amount": 1000, "currency": "EUR", "interval_count": 3, "donor.name": "A Donor"}},
	})
}

func TestMoney(t *testing.T) {
	unnamed := J{"sale_id": nil}
	in := func(total, currency string) J { return J{"amount": J{"total": total, "currency": currency}} }
	transaction := func(status string) Event {
		return observed(Month, paypal.KindTransaction, J{"id": "S1", "status": status, "time": At(3), "amount_with_breakdown": J{"gross_amount": usd("25"), "fee_amount": usd("1.03")}})
	}
	report := func(code, id, reference, amount string) Event {
		return observed(Month, paypal.KindReport, J{"transaction_info": J{
			"transaction_id": id, "paypal_reference_id": reference, "transaction_event_code": code, "transaction_status": "S",
			"transaction_initiation_date": "2025-01-01T17:00:00-0700", "transaction_amount": usd(amount),
		}})
	}
	Tell(t, paypal.Reader{}, "I-1", []Story{
		{Name: "minor units", Events: Events(sale("COMPLETED", 1, "S1", in("500", "HUF")), sale("COMPLETED", 2, "S2", in("500.00", "JPY")), sale("COMPLETED", 3, "S3", in(".5", "USD"))),
			Want: J{"c.#.amount": []int{50000, 500, 50}}},
		{Name: "pending, then completed", Events: Events(sale("PENDING", 0, "S1"), paid), Want: J{"c.0.status": "paid", "c.0.payments.#.status": List("completed")}},
		{Name: "denied", Events: Events(activated, sale("PENDING", Day, "S1"), sale("DENIED", Day, "S1")), Want: J{"c.0.status": "failed", "failure_count": 1, "status": "active"}},
		{Name: "a sale that names no subscription", Events: Events(sale("COMPLETED", 0, "S1", J{"billing_agreement_id": nil}), transaction("COMPLETED")),
			Want: J{"version": 2, "c.0.fee": 103, "c.0.paid_at": At(0), "c.0.due_at": At(0), "c.0.amount": 2500}},
		{Name: "one refund in both families", Events: Events(paid, giveBack("SALE.REFUNDED", Day, "R1", "-10.00"),
			giveBack("CAPTURE.REFUNDED", Day, "R1", "10", unnamed, J{"links": []J{{"rel": "up", "href": "https://example.org/v2/payments/captures/S1"}}})),
			Want: J{"version": 3, "c.0.refunded": 1000}},
		{Name: "a cancelled refund", Events: Events(paid, giveBack("SALE.REFUNDED", Day, "R1", "10", J{"state": "cancelled"})), Want: J{"c.0.refunded": 0}},
		{Name: "the total shows a missed refund", Events: Events(paid, giveBack("SALE.REFUNDED", Day, "R2", "5", J{"total_refunded_amount": usd("15")})), Want: J{"c.0.refunded": 1500}},
		{Name: "a reversal under the sale's ID", Events: Events(paid, giveBack("SALE.REVERSED", Day, "S1", "-25", unnamed), giveBack("CAPTURE.REVERSED", Day, "V1", "25")),
			Want: J{"c.0.status": "charged_back", "c.0.disputed": 2500, "c.0.refunded": 0}},
		{Name: "a reversal that names no sale", Events: Events(paid, giveBack("SALE.REVERSED", Day, "V1", "-25", unnamed)), Want: J{"version": 1, "c.0.status": "paid"}},
		{Name: "reconciliation finds its sale", Events: Events(paid, giveBack("SALE.REVERSED", Day, "V1", "-25", unnamed),
			observed(Month, paypal.KindRefund, J{"id": "V1", "status": "COMPLETED", "amount": usd("25"), "capture_id": "S1"})),
			Want: J{"version": 3, "c.0.refunded": 0, "moves.1": "dispute -2500 at 86400"}},
		{Name: "a lost dispute and its reversal", Events: Events(paid, dispute(Day, "CHARGEBACK", ""), giveBack("SALE.REVERSED", 2*Day, "V1", "-25"),
			dispute(3*Day, "CHARGEBACK", "RESOLVED_BUYER_FAVOUR"), transaction("REFUNDED")),
			Want: J{"c.0.retained": 0, "c.0.refunded": 0, "moves.#": 2, "echoes.0": []bool{false, true}}},
		{Name: "lost in part", Events: Events(paid, dispute(Day, "CHARGEBACK", "RESOLVED_BUYER_FAVOUR", J{"amount_refunded": usd("10")})), Want: J{"c.0.disputed": 1000}},
		{Name: "an inquiry settled by a refund", Events: Events(paid, dispute(Day, "INQUIRY", "RESOLVED_BUYER_FAVOUR"), giveBack("SALE.REFUNDED", Day, "R1", "25")),
			Want: J{"c.0.status": "refunded", "c.0.retained": 0}},
		{Name: "PayPal pays out", Events: Events(paid, dispute(Day, "CHARGEBACK", ""), dispute(Day, "CHARGEBACK", "RESOLVED_WITH_PAYOUT")), Want: J{"c.0.status": "paid"}},
		{Name: "won, then appealed", Events: Events(paid, dispute(Day, "CHARGEBACK", "RESOLVED_SELLER_FAVOUR"), dispute(Month, "PRE_ARBITRATION", "")), Want: J{"c.0.status": "disputed"}},
		{Name: "refunded before the reports begin", Events: Events(transaction("REFUNDED")), Want: J{"c.0.status": "refunded"}},
		{Name: "the transaction report", Events: Events(report("T0002", "S1", "I-1", "25.00"), report("T1107", "R1", "S1", "-5.00"), report("T1106", "V1", "S1", "-20.00")),
			Want: J{"c.0.paid_at": At(Day), "c.0.refunded": 500, "c.0.disputed": 2000}},
	})
}

func TestUnreadable(t *testing.T) {
	Refusals(t, paypal.Reader{}, map[string]Event{
		`status "FROZEN"`: sub("UPDATED", 0, "FROZEN"),
		"amount":          sale("COMPLETED", 0, "S1", J{"amount": J{"total": "25.001", "currency": "USD"}}),
		"ID":              event("PAYMENT.SALE.COMPLETED", 0, nil),
		"create_time":     event("BILLING.SUBSCRIPTION.CANCELLED", 0, J{"id": "I-1", "state": "Cancelled"}, J{"create_time": "2018-19-12T22:20:32.000Z"}),
	})
}
