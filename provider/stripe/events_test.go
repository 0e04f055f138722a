package stripe_test

import (
	"testing"

	. "pledger/provider/internal/ledgertest"
	"pledger/provider/stripe"
)

// shape builds the events of the gift sub_1 for one API version. Cycle n has
// the invoice in_n, the intent pi_n and the charge ch_n.
type shape struct{ basil bool }

func inBothShapes(t *testing.T, stories func(shape) []Story) {
	t.Run("old", func(t *testing.T) { Tell(t, stripe.Reader{}, "sub_1", stories(shape{})) })
	t.Run("basil", func(t *testing.T) { Tell(t, stripe.Reader{}, "sub_1", stories(shape{basil: true})) })
}

func event(kind string, at int, object J, envelope ...J) Event {
	return func(t testing.TB, id string) []byte {
		return JSON(t, With(J{"id": id, "object": "event", "type": kind, "created": Start + at, "livemode": true, "data": J{"object": object}}, envelope...))
	}
}

func update(kind string, at int, object, previous J) Event {
	return event(kind, at, nil, J{"data": J{"object": object, "previous_attributes": previous}})
}

func observed(at int, object J) Event {
	return func(t testing.TB, id string) []byte {
		body, err := stripe.Observe(id, At(at), true, JSON(t, object))
		if err != nil {
			t.Fatal(err)
		}
		return body
	}
}

func items(lines ...J) J { return J{"items": J{"data": lines}} }

func line(id string, amount any, quantity int, more ...J) J {
	price := J{"id": id, "unit_amount": amount, "currency": "usd", "recurring": J{"interval": "month", "interval_count": 1}}
	return J{"price": With(price, more...), "quantity": quantity}
}

func (s shape) subscription(status string, more ...J) J {
	item := line("price_25", 2500, 1)
	o := J{"id": "sub_1", "object": "subscription", "status": status, "customer": "cus_1", "currency": "usd", "start_date": Start, "metadata": J{}}
	if s.basil {
		item["current_period_end"] = Start + Month
	} else {
		o["current_period_end"] = Start + Month
	}
	return With(With(o, items(item)), more...)
}

func (s shape) sub(verb string, at int, status string, more ...J) Event {
	return event("customer.subscription."+verb, at, s.subscription(status, more...))
}

func (s shape) moved(at int, from, to string, more ...J) Event {
	return update("customer.subscription.updated", at, s.subscription(to, more...), J{"status": from})
}

func due(n string) int { return int(n[0]-'1') * Month }

func (s shape) bill(n, status string, at int, more ...J) J {
	o := J{"id": "in_" + n, "object": "invoice", "status": status, "customer": "cus_1", "currency": "usd", "created": Start + due(n), "amount_due": 2500, "amount_paid": 0}
	if status == "paid" {
		o["amount_paid"], o["status_transitions"] = 2500, J{"paid_at": Start + at}
	}
	if s.basil {
		o["parent"] = J{"type": "subscription_details", "subscription_details": J{"subscription": "sub_1"}}
	} else {
		o["subscription"], o["payment_intent"] = "sub_1", "pi_"+n
	}
	return With(o, more...)
}

func (s shape) invoice(verb string, at int, n, status string, more ...J) Event {
	return event("invoice."+verb, at, s.bill(n, status, at, more...))
}

func (s shape) failure(at int, n string, attempts int) Event {
	return s.invoice("payment_failed", at, n, "open", J{"attempt_count": attempts, "next_payment_attempt": Start + at + Day})
}

func (s shape) payment(n string, more ...J) J {
	o := J{"id": "ch_" + n, "object": "charge", "status": "succeeded", "amount": 2500, "amount_refunded": 0, "currency": "usd", "payment_intent": "pi_" + n, "created": Start + due(n)}
	if !s.basil {
		o["invoice"] = "in_" + n
	}
	return With(o, more...)
}

func (s shape) total(at, refunded int) Event {
	return event("charge.refunded", at, s.payment("1", J{"amount_refunded": refunded}))
}

func link(at int, invoice, intent string) Event {
	return event("invoice_payment.paid", at, J{
		"id": "inpay_" + invoice, "object": "invoice_payment", "status": "paid", "invoice": "in_" + invoice, "amount_paid": 2500,
		"currency": "usd", "payment": J{"type": "payment_intent", "payment_intent": "pi_" + intent},
	})
}

// pay returns the events of a payment, followed by more.
func (s shape) pay(at int, n string, more ...Event) []Event {
	events := Events(event("charge.succeeded", at, s.payment(n, J{"created": Start + at})), s.invoice("paid", at, n, "paid"))
	if s.basil {
		events = append(events, link(at+20, n, n))
	}
	return append(events, more...)
}

func giveBack(kind, id, status string, amount, created int, more ...J) J {
	return With(J{"id": id, "object": kind, "status": status, "amount": amount, "currency": "usd", "charge": "ch_1", "payment_intent": "pi_1", "created": Start + created}, more...)
}

// refund and dispute are of cycle 1, and were made on day 1.
func refund(at int, id, status string, amount int, more ...J) Event {
	return event("refund.updated", at, giveBack("refund", id, status, amount, Day, more...))
}

func dispute(at int, id, status string, amount int) Event {
	return event("charge.dispute.updated", at, giveBack("dispute", id, status, amount, Day))
}
