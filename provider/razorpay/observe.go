package razorpay

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"pledger/ledger"
)

// Observe wraps objects from Razorpay's API as an event. Asked is a time
// before the first request. The keys are among subscription, plan, invoice,
// payment, refund and dispute, and the objects must belong together: a plan
// goes with its subscription, to give the price and interval.
func Observe(id string, asked time.Time, entities map[string]json.RawMessage) ([]byte, error) {
	payload := make(map[string]any, len(entities))
	for name, entity := range entities {
		payload[name] = map[string]any{"entity": entity}
	}
	return json.Marshal(map[string]any{
		"id": id, "entity": "event", "event": ledger.ObservationType,
		"created_at": asked.Unix(), "created_ms": asked.Nanosecond() / 1e6,
		"contains": slices.Sorted(maps.Keys(entities)), "payload": payload,
	})
}
