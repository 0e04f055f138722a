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

func (r Reading) entry() *Entry {
	e, c := new(Entry), coders.Get().(*coder)
	defer coders.Put(c)
	*c = coder{reading: true, in: string(r), out: c.out}
	c.record(e)
	return e
}
