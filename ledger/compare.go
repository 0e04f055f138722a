package ledger

import "github.com/cespare/xxhash/v2"

// Digest sums up what the row knows, leaving out the order in which it learnt
// it. Two rows built from the same ledger by the same rules have the same
// digest; an empty row's is zero.
func (r *Row) Digest() (sum uint64) {
	for _, e := range r.Entries {
		plain := *e
		plain.repeats = nil
		sum += xxhash.Sum64(flat(&plain))
	}
	for i := range r.parents {
		sum += xxhash.Sum64(flat(&r.parents[i]))
	}
	return sum
}

// Lacks returns the ID of an event that is filed under want and missing from
// r, or "". An event never leaves its home, however the ledger grows.
func (r *Row) Lacks(want *Row) string {
	held := make(map[string]bool, len(r.Entries))
	for _, e := range r.Entries {
		held[e.ID] = held[e.ID] || e.Home == ""
	}
	for _, e := range want.Entries {
		if e.Home == "" && !held[e.ID] {
			return e.ID
		}
	}
	return ""
}

// Owner returns the subscription that holds one of the row's own entries, or
// else the row's ID: the scope in which repeats of that event are recognised.
func (r *Row) Owner(e *Entry) string {
	if e.sent != "" {
		return e.sent
	}
	return r.ID
}
