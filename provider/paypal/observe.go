package paypal

import (
	"encoding/json"
	"time"

	"pledger/ledger"
)

// Kind says which of PayPal's API objects an observation holds.
type Kind string

// The kinds of object.
const (
	// KindSubscription is from /v1/billing/subscriptions.
	KindSubscription Kind = "subscription"
	// KindTransaction is one of /v1/billing/subscriptions/{id}/transactions.
	KindTransaction Kind = "transaction"
	// KindReport is one of the transaction_details of
	// /v1/reporting/transactions: a payment, a refund or a reversal.
	KindReport Kind = "report"
	// KindCapture is from /v2/payments/captures.
	KindCapture Kind = "capture"
	// KindRefund and KindReversal are both from /v2/payments/refunds, which
	// does not tell them apart. An ID that is ever seen as a reversal is one.
	KindRefund   Kind = "refund"
	KindReversal Kind = "reversal"
	// KindDispute is from /v1/customer/disputes/{id}.
	KindDispute Kind = "dispute"
)

// Observation is an object from PayPal's API.
type Observation struct {
	Kind     Kind
	Resource json.RawMessage
	// Subscription is the one that a transaction or capture belongs to.
	Subscription string
	// Plan optionally goes with a subscription, to give its price and interval.
	Plan json.RawMessage
}

// Observe wraps an observation as an event. Asked is a time before the request.
func Observe(id string, asked time.Time, o Observation) ([]byte, error) {
	return json.Marshal(struct {
		ID           string          `json:"id"`
		Type         string          `json:"event_type"`
		Time         string          `json:"create_time"`
		Kind         Kind            `json:"resource_type"`
		Subscription string          `json:"subscription_id,omitempty"`
		Resource     json.RawMessage `json:"resource"`
		Plan         json.RawMessage `json:"plan,omitempty"`
	}{id, ledger.ObservationType, asked.UTC().Format("2006-01-02T15:04:05.000Z"), o.Kind, o.Subscription, o.Resource, o.Plan})
}
