package stripe

import (
	"encoding/json"
	"time"

	"pledger/ledger"
)

// Observe wraps an object from Stripe's API as an event. The object is a
// subscription, invoice, invoice_payment, payment_intent, charge, refund,
// dispute or balance_transaction, and asked is a time before the request.
//
// An invoice's expanded payments give links, a charge's expanded
// balance_transaction its fee, and an expanded customer the donor's details.
func Observe(id string, asked time.Time, live bool, object json.RawMessage) ([]byte, error) {
	return json.Marshal(map[string]any{
		"id": id, "object": "event", "type": ledger.ObservationType, "livemode": live,
		"created": asked.Unix(), "created_ms": asked.Nanosecond() / 1e6,
		"data": map[string]any{"object": object},
	})
}
