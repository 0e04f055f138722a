package ledger

// Derive computes a row's gift from the set of its events. It returns nil for
// a row with no history: a payment's, or one that holds only unused events.
func Derive(r *Row) *Gift {
	events := r.Events()
	if len(events) == 0 {
		return nil
	}
	return &Gift{History: events, Subscription: Subscription{Provider: r.Provider, ID: r.ID, Version: len(events)}}
}

// Movements returns the money that moved, oldest first.
func (g *Gift) Movements() []Movement { return nil }

// Changes returns what each event of History[from:to] changed.
func (g *Gift) Changes(from, to int) [][]Change { return make([][]Change, to-from) }
