package ledger

import "sync"

// An Arena is memory that rows are decoded and derived in, for code that goes
// through many in turn. The zero value is ready, for one goroutine at a time.
//
// Its rows, with their entries and messages, are valid until Reset, and a gift
// only until the next of its rows is derived. Their strings stay valid.
type Arena struct {
	coder   coder
	rows    slab[Row]
	history slab[*Entry]
	stamps  slab[stamp]
	scratch scratch
}

var arenas = sync.Pool{New: func() any { return new(Arena) }}

// NewArena returns an arena whose memory may have served before.
func NewArena() *Arena { return arenas.Get().(*Arena) }

// Release is Reset, and leaves the arena to the next caller of NewArena.
func (a *Arena) Release() {
	a.Reset()
	arenas.Put(a)
}

// Reset takes back all that the arena has lent.
func (a *Arena) Reset() {
	p := &a.coder.parts
	reset(&a.rows, &a.history, &a.stamps)
	reset(&p.entries, &p.states, &p.standings, &p.bills, &p.payments, &p.returns, &p.links, &p.texts, &p.numbers)
}

// parts is where a coder puts the entries, optional fields and lists that it reads.
type parts struct {
	entries   slab[Entry]
	states    slab[State]
	standings slab[Standing]
	bills     slab[Bill]
	payments  slab[Payment]
	returns   slab[Return]
	links     slab[Link]
	texts     slab[string]
	numbers   slab[uint64]
}

// scratch is the memory of one derivation, and of the gift that it gives.
type scratch struct {
	entries       slab[*Entry]
	slots         slab[slot]
	objects       slab[object]
	subjects      slab[int32]
	cycles        slab[cycle]
	places        slab[*cycle]
	attempts      slab[attempt]
	contributions slab[Contribution]
	behind        slab[Cycle]
	ids           slab[string]
	transactions  slab[Transaction]
}

// scratch returns the memory for a derivation: the arena's if the row has one.
func (r *Row) scratch() *scratch {
	if r.arena == nil {
		return new(scratch)
	}
	s := &r.arena.scratch
	reset(&s.entries, &s.slots, &s.objects, &s.subjects, &s.cycles, &s.places, &s.attempts, &s.contributions, &s.behind, &s.ids, &s.transactions)
	return s
}

// A slab hands out parts of a few allocations, and keeps them for reuse.
type slab[T any] struct {
	blocks [][]T // their lengths are what is taken
	used   int   // the blocks before this one are no longer taken from
}

// blockItems is the size that blocks grow to, unless more is asked for at once.
const blockItems = 256

// take returns n zero items. Appending to them cannot reach their neighbours.
func (s *slab[T]) take(n int) []T {
	for ; ; s.used++ {
		if s.used == len(s.blocks) {
			s.blocks = append(s.blocks, nil)
		}
		block := &s.blocks[s.used]
		start := len(*block)
		if start == 0 && (*block == nil || cap(*block) < n) {
			*block = make([]T, 0, max(n+cap(*block)/4, min(s.used*s.used, blockItems)))
		}
		if start+n <= cap(*block) {
			*block = (*block)[:start+n]
			return (*block)[start : start+n : start+n]
		}
	}
}

// room returns an empty slice with room for n items.
func (s *slab[T]) room(n int) []T { return s.take(n)[:0] }

func (s *slab[T]) reset() {
	for i := range min(s.used+1, len(s.blocks)) {
		clear(s.blocks[i])
		s.blocks[i] = s.blocks[i][:0]
	}
	s.used = 0
}

func reset(slabs ...interface{ reset() }) {
	for _, s := range slabs {
		s.reset()
	}
}
