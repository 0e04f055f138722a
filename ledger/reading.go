package ledger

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

// entry unpacks a reading for a row, whose strings then share its bytes.
func (r Reading) entry(row *Row) *Entry {
	a := row.arena
	if a == nil {
		a = new(Arena)
	}
	e := &a.entries.take(1)[0]
	a.coder.read(r)
	a.coder.record(e)
	return e
}
