package ledger

// Gift is everything that follows from one subscription's events.
type Gift struct {
	Subscription Subscription
	// Contributions are oldest first.
	Contributions []Contribution
	// History has each event once, in the order things happened.
	History []*Entry
}

// Derive computes a row's gift from the set of its events. It returns nil for
// a row with no history: a payment's, or one that holds only unused events.
func Derive(r *Row) *Gift {
	events := r.Events()
	if len(events) == 0 {
		return nil
	}
	return &Gift{History: events, Subscription: Subscription{Provider: r.Provider, ID: r.ID, Version: len(events)}}
}
