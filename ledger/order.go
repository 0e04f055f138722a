package ledger

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// Providers date events in whole seconds, and one payment raises several in
// the same one. Within a second, things are taken to happen in this order.
const (
	turnObservation = iota // it loses every tie
	turnCreated
	turnSigningUp
	turnDraft
	turnOpen
	turnWaiting
	turnDeclined
	turnFailure
	turnAuthorized
	turnSucceeded
	turnWrittenOff
	turnSettled
	turnLink
	turnReminder
	turnRunning
	turnReturn
	turnRunningTotal
	turnEnded

	turnBits = 5
)

func (f *Facts) turn() int64 {
	switch s := f.State; {
	case f.Observed:
		return turnObservation
	case s == nil:
		return f.moneyTurn()
	case s.Stage == StageCreated:
		return turnCreated
	case s.Stage == StageSigningUp:
		return turnSigningUp
	case s.Stage == StageEnded:
		return turnEnded
	case s.Reminder:
		return turnReminder
	case s.FailedAt == f.At && s.Status == Active && !s.Entered:
		return turnFailure
	}
	return turnRunning
}

func (f *Facts) moneyTurn() int64 {
	if len(f.Payments) > 0 && f.Payments[0].Refunded > 0 && len(f.Returns) == 0 {
		return turnRunningTotal
	}
	if len(f.Returns) > 0 {
		return turnReturn
	}
	if b := f.Bill; b != nil && !b.Implied {
		switch {
		case b.State == BillDraft:
			return turnDraft
		case b.State == BillOpen && b.Failures > 0:
			return turnFailure
		case b.State == BillOpen:
			return turnOpen
		case b.State == BillWrittenOff:
			return turnWrittenOff
		case b.State != BillNamed:
			return turnSettled
		}
	}
	if len(f.Payments) == 0 {
		return turnLink
	}
	switch p := &f.Payments[0]; p.Outcome {
	case PaymentWaiting:
		return turnWaiting
	case PaymentFailed:
		return turnDeclined
	case PaymentAuthorized, PaymentReleased:
		return turnAuthorized
	case PaymentSucceeded:
		if !p.Hearsay {
			return turnSucceeded
		}
	}
	return turnLink
}

type slot struct {
	key   int64 // the time, then the turn
	entry *Entry
}

func (a slot) compare(b slot) int {
	if a.key != b.key {
		return cmp.Compare(a.key, b.key)
	}
	return cmp.Or(cmp.Compare(a.entry.Seq, b.entry.Seq), strings.Compare(a.entry.ID, b.entry.ID))
}

// order sorts events into the order in which they happened. It needs a slot for each.
func order(events []*Entry, slots []slot) {
	for i, e := range events {
		slots[i] = slot{int64(e.At)<<turnBits | e.turn(), e}
	}
	sortSlots(slots)
	for i := range slots {
		events[i] = slots[i].entry
	}
	var last *Entry
	for i := 0; i < len(slots); {
		end := i + 1
		if slots[i].key&(1<<turnBits-1) == turnRunning {
			for end < len(slots) && slots[end].key == slots[i].key {
				end++
			}
			chain(last, events[i:end])
		}
		if events[end-1].State != nil {
			last = events[end-1]
		}
		i = end
	}
}

// sortSlots tries insertion first, since events arrive nearly in order.
func sortSlots(slots []slot) {
	budget := 8 * len(slots)
	for i := 1; i < len(slots); i++ {
		s, j := slots[i], i
		for ; j > 0 && s.key <= slots[j-1].key && s.compare(slots[j-1]) < 0; j-- {
			slots[j] = slots[j-1]
		}
		slots[j] = s
		if budget -= i - j; budget < 0 {
			slices.SortFunc(slots, slot.compare)
			return
		}
	}
}

// maxChain bounds the search of chain, which doubles with each event.
const maxChain = 10

// chain orders the snapshots of one second so that as many as possible start
// from what the one before left. Comparing pairs would not do, because "follows"
// is not transitive. The snapshot before that second, if any, settles a change
// that was undone; where nothing does, the greater ID stays later.
func chain(last *Entry, tied []*Entry) {
	n := len(tied)
	if n < 2 || n > maxChain || !slices.ContainsFunc(tied, func(e *Entry) bool { return e.State.Before != nil }) {
		return
	}
	var fits [maxChain][maxChain]int
	// best[set*n+i] is the highest score of an order of set that ends with i.
	best := make([]int, n<<n)
	for i, e := range tied {
		if last != nil && fit(last, e) > 0 {
			best[n<<i+i] = 1
		}
		for j, next := range tied {
			fits[i][j] = 2 * fit(e, next)
		}
	}
	// lead returns the best end for an order of set that next will follow.
	lead := func(set uint, next int) (end, score int) {
		for i := range n {
			if set&(1<<i) == 0 {
				continue
			}
			s := best[int(set)*n+i]
			if next >= 0 {
				s += fits[i][next]
			}
			if s >= score {
				end, score = i, s
			}
		}
		return end, score
	}
	all := uint(1)<<n - 1
	for set := uint(1); set <= all; set++ {
		for i := range n {
			if set&(1<<i) != 0 && bits.OnesCount(set) > 1 {
				_, best[int(set)*n+i] = lead(set&^(1<<i), i)
			}
		}
	}
	byID := slices.Clone(tied)
	for set, next := all, -1; set != 0; set &^= 1 << next {
		next, _ = lead(set, next)
		tied[bits.OnesCount(set)-1] = byID[next]
	}
}

// fit says how well b follows a: 2 if it starts from just what a left or
// repeats a, 1 if a has the old value of everything that b changed, else 0.
func fit(a, b *Entry) int {
	left, now := a.State.Standing, b.State.Standing
	before, metadata := b.start()
	if left == before && a.Metadata == metadata {
		return 2
	}
	if from, with := a.start(); left == now && a.Metadata == b.Metadata && from == before && with == metadata {
		return 2
	}
	if b.State.Before != nil &&
		kept(left.Word, before.Word, now.Word) && kept(left.Status, before.Status, now.Status) &&
		kept(left.Terms, before.Terms, now.Terms) && kept(left.PeriodEnd, before.PeriodEnd, now.PeriodEnd) &&
		kept(left.CancelAt, before.CancelAt, now.CancelAt) && kept(a.Metadata, metadata, b.Metadata) {
		return 1
	}
	return 0
}

func kept[T comparable](left, before, now T) bool { return before == now || before == left }

// start returns how the subscription stood just before the event.
func (f *Facts) start() (Standing, string) {
	if f.State.Before == nil {
		return f.State.Standing, f.Metadata
	}
	return *f.State.Before, cmp.Or(f.State.MetadataBefore, f.Metadata)
}
