package ledger

import "errors"

// Reading is what a reader made of an event, packed so that many can wait in
// memory without their bodies.
type Reading []byte

// NewReading packs a reader's results.
func NewReading(facts Facts, err error) Reading {
	e := Entry{Facts: facts}
	if err != nil {
		e.spoil(err.Error())
	}
	return flat(&e)
}

// Unpack returns those results, in the form that Row.Receive asks for.
func (r Reading) Unpack() (Facts, error) {
	e := unflatten(r)
	if e.Unreadable != "" {
		return e.Facts, errors.New(e.Unreadable)
	}
	return e.Facts, nil
}
