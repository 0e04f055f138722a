// Package provider is what pledger needs from a payment provider. Each one
// lives in a sub-package.
package provider

import (
	"context"
	"errors"
	"net/http"

	"pledger/ledger"
)

// Event is a stored event, as a Reader sees it.
type Event struct {
	// ID is the provider's event ID.
	ID string
	// Body is the JSON as it was received.
	Body []byte
	// Live is the mode that ingest recorded, for bodies that state none.
	Live bool
	// Source tells a webhook from what reconciliation appended.
	Source ledger.Source
}

// Reader interprets one provider's events. It needs no settings, clock or
// network, so every process reads every provider's events alike.
type Reader interface {
	// Name is the provider's name in keys and routes.
	Name() string
	// Identify finds a delivery's place in the ledger. It fails, with a message
	// for the sender, if the body is not a JSON object, nests deeper than 128,
	// or has no event ID.
	Identify(header http.Header, body []byte) (Identity, error)
	// Read returns what the event says; the facts may point into the body. An
	// error says, free of donors' details, why an event of a type that pledger
	// uses is unreadable. Type, At and Live are filled in as far as they can be.
	Read(Event) (ledger.Facts, error)
}

// ReadFunc is the Read of a Reader.
type ReadFunc func(Event) (ledger.Facts, error)

// Identity is what a Reader makes of a delivery on its way in.
type Identity struct {
	EventID string
	// Object is the ID to file it under: its subscription's if it names one, else
	// that of the nearest object to a subscription that it names, else EventID.
	Object string
	// Read is the Reader's Read for this one body, which it does not parse again.
	// It can be called once.
	Read ReadFunc
}

// Verifier checks that a delivery comes from the provider.
type Verifier interface {
	// Verify returns an error that is safe to show to the sender. Unless it
	// wraps ErrUnavailable, the delivery is not authentic.
	Verify(ctx context.Context, header http.Header, body []byte) error
}

// ErrUnavailable means that a signature cannot be checked right now, and the
// provider should try again.
var ErrUnavailable = errors.New("the signature cannot be checked right now")
