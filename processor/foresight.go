package processor

import (
	"strings"
	"sync/atomic"

	"pledger/ledger"
	"pledger/provider"
	"pledger/topics"
)

// foresight holds the readings of deliveries that this process has parsed on
// their way into the ledger, so that it need not parse them on their way out.
// It is only a cache: a delivery that is not in it is read from its body.
type foresight [1 << 14]atomic.Pointer[foreseen]

type foreseen struct {
	eventID  string
	delivery uint64
	reading  ledger.Reading
}

func (f *foresight) slot(e *topics.Event) *atomic.Pointer[foreseen] { return &f[e.ID%uint64(len(f))] }

// Foresee tells the processor of an event that is about to be appended. read
// must give what the processor's own rules would.
func (p *Processor) Foresee(e *topics.Event, read provider.ReadFunc) {
	p.foresight.slot(e).Store(&foreseen{strings.Clone(e.EventID), e.ID, ledger.NewReading(readWith(read, e))})
}

// take returns a delivery's reading, once, or nil.
func (f *foresight) take(e *topics.Event) ledger.Reading {
	slot := f.slot(e)
	if seen := slot.Load(); seen != nil && seen.delivery == e.ID && seen.eventID == e.EventID {
		slot.CompareAndSwap(seen, nil)
		return seen.reading
	}
	return nil
}
