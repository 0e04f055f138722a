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
	var c *coder
	if row.arena != nil {
		c = &row.arena.coder
	} else {
		c = new(coder)
	}
	e := &c.entries.take(1)[0]
	c.read(r)
	c.record(e)
	return e
}
