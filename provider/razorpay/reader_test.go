package razorpay_test

import (
	"encoding/json"
	"net/http"
	"testing"

	. "pledger/provider/internal/ledgertest"
	"pledger/provider/razorpay"
)

func event(kind string, at int, entities ...J) Event {
	return func(t testing.TB, _ string) []byte {
		payload := J{}
		for _, e := range entities {
			payload[e["entity"].(string)] = J{"entity": e}
		}
		return JSON(t, J{"entity": "event", "event": kind, "created_at": Start + at, "payload": payload})
	}
}

func observed(at int, entities ...J) Event {
	return func(t testing.TB, id string) []byte {
		raw := map[string]json.RawMessage{}
		for _, e := range entities {
			raw[e["entity"].(string)] = JSON(t, e)
		}
		body, err := razorpay.Observe(id, At(at), raw)
		if err != nil {
			t.Fatal(err)
		}
		return body
	}
}

func sub(status string, paid int, more ...J) J {
	return With(J{"entity": "subscription", "id": "sub_1", "status": status, "plan_id": "plan_1", "quantity": 2, "paid_count": paid, "notes": List(), "end_at": 4891363200}, more...)
}

func payment(status string, more ...J) J {
	return With(J{"entity": "payment", "id": "pay_1", "status": status, "invoice_id": "inv_1", "amount": 500, "currency": "INR", "created_at": Start}, more...)
}

func invoice(status string, paid int, more ...J) J {
	return With(J{"entity": "invoice", "id": "inv_1", "subscription_id": "sub_1", "status": status, "amount": 500, "amount_paid": paid, "currency": "INR", "issued_at": Start}, more...)
}

func giveBack(kind, status string, amount int, more ...J) J {
	return With(J{"entity": kind, "id": kind + "_1", "payment_id": "pay_1", "status": status, "amount": amount, "currency": "INR", "created_at": Start + Day}, more...)
}

func total(n int) J { return payment("captured", J{"amount_refunded": n}) }

var charged = event("subscription.charged", 90, sub("active", 1), payment("captured", J{"captured": "1"}))

func TestSubscriptions(t *testing.T) {
	plan := J{"entity": "plan", "id": "plan_1", "period": "quarterly", "interval": 2, "item": J{"amount": 300, "currency": "INR"}}
	attempts := func(n int) J { return J{"auth_attempts": n, "charge_at": Start + Month + n*Day} }
	Tell(t, razorpay.Reader{}, "sub_1", []Story{
		{Name: "sign-up in one second", Events: Events(event("subscription.authenticated", 90, sub("authenticated", 0)), event("subscription.activated", 90, sub("active", 0)), charged),
			Want: J{"ids": List("#0", "#1", "#2"), "runs": List("to pending at 90", "pending to active at 90"), "amount": 500, "interval": nil, "metadata": J{}}},
		{Name: "a recovery is no sign-up", Events: Events(event("subscription.activated", 0, sub("active", 9))), Want: J{"runs": List("seen active at 0")}},
		{Name: "retrying", Events: Events(charged, event("subscription.pending", Month, sub("pending", 1, attempts(1))), event("subscription.pending", Month, sub("pending", 1, attempts(2)))),
			Want: J{"status": "past_due", "failure_count": 2, "next_retry_at": At(Month + 2*Day)}},
		{Name: "halted in the second of its last try", Events: Events(event("subscription.pending", 9, sub("pending", 1, attempts(4))), event("subscription.halted", 9, sub("halted", 1, attempts(4)))),
			Want: J{"status": "lapsed", "failure_count": 4, "next_retry_at": nil, "ended_at": nil}},
		{Name: "paid again, unseen", Events: Events(event("subscription.halted", 0, sub("halted", 1, attempts(4))), event("subscription.activated", Day, sub("active", 2))),
			Want: J{"failure_count": 0, "runs.1": "lapsed to active at 86400"}},
		{Name: "completed with its last charge", Events: Events(charged, event("subscription.completed", 90, sub("completed", 1, J{"ended_at": Start + Month}), payment("captured"))),
			Want: J{"status": "completed", "status_since": At(90), "ended_at": At(Month), "totals.INR.count": 1}},
		{Name: "the plan gives the price", Events: Events(charged, observed(Day, sub("active", 1), plan), event("subscription.updated", Month, sub("active", 1, J{"quantity": 3, "notes": J{"crm": 7}}))),
			Want: J{"amount": 900, "interval": "month", "interval_count": 6, "amendments": List("#2"), "metadata": J{"crm": 7}}},
		{Name: "a new plan has no price yet", Events: Events(charged, observed(Day, sub("active", 1), plan), event("subscription.updated", Month, sub("active", 1, J{"plan_id": "plan_2"}))),
			Want: J{"amount": 500, "interval": nil, "amendments": List("#2")}},
		{Name: "the time inside the payload", Events: Events(func(t testing.TB, _ string) []byte {
			return JSON(t, J{"event": "subscription.activated", "payload": J{"subscription": J{"entity": sub("active", 0)}, "created_at": Start + 7}})
		}), Want: J{"status_since": At(7)}},
	})
}

func TestPayments(t *testing.T) {
	bare, other := J{"invoice_id": nil}, J{"id": "pay_2"}
	Tell(t, razorpay.Reader{}, "sub_1", []Story{
		{Name: "six events, one charge", Events: Events(event("payment.authorized", 80, payment("authorized")), event("payment.captured", 85, payment("captured", J{"fee": 12, "email": "a@example.org"})),
			event("order.paid", 85, payment("captured")), event("invoice.paid", 86, payment("captured"), invoice("paid", 500)), charged,
			event("subscription.activated", 90, sub("active", 1), payment("captured", J{"email": "void@razorpay.com"})), event("payment.downtime.started", 0)),
			Want: J{"moves": List("payment 500 at 85"), "c.0.fee": 12, "c.0.payments.#": 1, "c.0.version": 6, "donor.email": "a@example.org"}},
		{Name: "a late failure undoes no capture", Events: Events(charged, event("payment.failed", Day, payment("failed"))),
			Want: J{"c.0.status": "paid", "c.0.payments.#.status": List("captured"), "failure_count": 0}},
		{Name: "a failure links by its invoice", Events: Events(event("payment.failed", 0, payment("failed", J{"error_reason": "insufficient_funds"})), observed(Day, invoice("issued", 0))),
			Want: J{"c.0.status": "failed", "c.0.payments.0.reason": "insufficient_funds", "status": "past_due"}},
		{Name: "expired", Events: Events(event("invoice.expired", 0, invoice("expired", 0))), Want: J{"c.0.status": "void", "c.0.amount": 500}},
		{Name: "captured twice, refunded once", Events: Events(charged, event("payment.captured", 99, payment("captured", other)), event("refund.processed", Day, giveBack("refund", "processed", 500), total(500))),
			Want: J{"c.0.retained": 500, "moves": List("payment 500 at 90", "payment 500 at 99", "refund -500 at 86400")}},
		{Name: "never captured, and given back", Events: Events(event("payment.captured", 0, payment("captured", other)), observed(9, invoice("paid", 500)),
			event("refund.processed", Day, giveBack("refund", "processed", 500), payment("refunded", J{"captured": false, "amount_refunded": 500}))),
			Want: J{"c.0.amount": 500, "c.0.refunded": 0}},
		{Name: "no invoice", Events: Events(event("subscription.charged", 0, sub("active", 1), payment("captured", bare))), Want: J{"c.#.id": List("pay_1")}},
		{Name: "an invoice in some events only", Events: Events(event("payment.captured", 0, payment("captured", bare)), charged), Want: J{"c.#.id": List("inv_1"), "c.0.amount": 500, "c.0.version": 2}},
		{Name: "a token", Events: Events(event("payment.captured", 0, payment("captured", bare)), event("subscription.authenticated", 0, sub("authenticated", 0), payment("captured", bare)),
			event("refund.processed", Day, giveBack("refund", "processed", 500), payment("refunded", bare))),
			Want: J{"c": List(), "totals": J{}, "version": 3, "amount": nil}},
		{Name: "no token after all", Events: Events(event("subscription.authenticated", 0, sub("authenticated", 0), payment("authorized", bare)), event("subscription.charged", 1, sub("active", 1), payment("captured", bare))),
			Want: J{"totals.INR.gross": 500}},
		{Name: "an observation does not move the day", Events: Events(charged, observed(Month, invoice("paid", 500, J{"paid_at": Start + 5})), observed(Month, payment("captured"))),
			Want: J{"c.0.paid_at": At(90), "c.0.amount": 500}},
		{Name: "an observation dates it better than a refund", Events: Events(event("refund.created", Day, giveBack("refund", "pending", 100), total(100)),
			observed(Month, invoice("paid", 500, J{"paid_at": Start + 5, "payment_id": "pay_1"}))),
			Want: J{"moves": List("payment 500 at 5", "refund -100 at 86400")}},
	})
}

func TestReturns(t *testing.T) {
	dispute := func(at int, status, phase string) Event {
		return event("payment.dispute.created", at, giveBack("dispute", status, 500, J{"phase": phase}), total(0))
	}
	Tell(t, razorpay.Reader{}, "sub_1", []Story{
		{Name: "it fails, still in the total", Events: Events(charged, event("refund.failed", 2*Day, giveBack("refund", "failed", 200), total(200))), Want: J{"c.0.refunded": 0}},
		{Name: "it fails beside one that was never reported", Events: Events(charged, event("refund.created", Day, giveBack("refund", "pending", 200), total(300)),
			event("refund.failed", 2*Day, giveBack("refund", "failed", 200), total(100))), Want: J{"c.0.refunded": 100}},
		{Name: "observed alone", Events: Events(charged, observed(Month, giveBack("refund", "processed", 200))), Want: J{"moves.1": "refund -200 at 86400"}},
		{Name: "inquiries", Events: Events(charged, dispute(Day, "open", "fraud"), dispute(2*Day, "lost", "retrieval")), Want: J{"c.0.status": "paid"}},
		{Name: "won, and challenged again", Events: Events(charged, dispute(Day, "open", "chargeback"), dispute(2*Day, "won", "chargeback"), dispute(3*Day, "open", "pre_arbitration")),
			Want: J{"c.0.status": "disputed", "moves.#": 4}},
		{Name: "lost in its second", Events: Events(charged, dispute(Day, "open", "chargeback"), dispute(Day, "lost", "chargeback")), Want: J{"c.0.status": "charged_back", "c.0.disputed": 500}},
		{Name: "closed", Events: Events(charged, dispute(Day, "open", "chargeback"), dispute(2*Day, "closed", "chargeback")), Want: J{"c.0.disputed": 0}},
	})
}

func TestUnreadable(t *testing.T) {
	Refusals(t, razorpay.Reader{}, map[string]Event{
		"payload.subscription": func(testing.TB, string) []byte { return []byte(`{"id":"x","event":"subscription.activated"}`) },
		`status "frozen"`:      event("subscription.updated", 0, sub("frozen", 0)),
		"amount":               event("payment.captured", 0, payment("captured", J{"amount": -1})),
		"currency":             event("refund.created", 0, giveBack("refund", "pending", 1, J{"currency": "USD"}), total(1)),
	})
}

func TestEventID(t *testing.T) {
	for _, c := range []struct{ header, body, want string }{
		{"h", `{"id":"b"}`, "h"},
		{" ", `{"id":"b"}`, "b"},
		{"", `{}`, "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"},
	} {
		if got, err := (razorpay.Reader{}).Identify(http.Header{"X-Razorpay-Event-Id": {c.header}}, []byte(c.body)); got.EventID != c.want {
			t.Errorf("%+v: got %q, %v", c, got.EventID, err)
		}
	}
}
