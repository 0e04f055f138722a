// Package ledger is pledger's pure logic: what an event says, how rows take
// events in and pass them on, and which documents a set of events gives. It
// uses no clock, network or broker, so its results depend on its input alone.
package ledger

import "strings"

// Revision numbers the rules for reading events and deriving documents. Raise
// it with every change that alters a result: consumers of the derived topics
// accept a corrected document only if its derivation is not lower.
const Revision = 1

// Key joins a provider and one of its object IDs into the key of a row, an
// event or a document.
func Key(provider, id string) string { return provider + "/" + id }

// SplitKey is the inverse of Key.
func SplitKey(key string) (provider, id string) {
	provider, id, _ = strings.Cut(key, "/")
	return provider, id
}
