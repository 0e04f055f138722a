package ledger

import (
	"cmp"
	"slices"
)

// returns is the money that went back in one cycle.
type returns struct {
	items    []item
	totals   []runningTotal // in the order of the history
	disputed int64
	moves    []Movement // those of disputes, and of payments after the first
}

// item is what is known of one refund, dispute or reversal.
type item struct {
	*Return // the snapshot that stands
	kind    ReturnKind
	foreign bool // in another currency than the bill, so never added to it
	first   *Entry
	at      Time
	// took first showed it taking money, and stopped showed that it no longer does.
	took, stopped *Entry
	tookAt        Time
	echo          bool
}

// runningTotal is a payment's own sum of its refunds at one time.
type runningTotal struct {
	*Payment
	entry *Entry
}

func (c *cycle) back() *returns {
	if c.returns == nil {
		c.returns = new(returns)
	}
	return c.returns
}

// total takes a payment's running total. Of two in one second the larger stands.
func (c *cycle) total(e *Entry, p *Payment) {
	if c.returns == nil && p.Refunded == 0 || e.Currency != c.currency && e.Currency != "" {
		return
	}
	r := c.back()
	for _, t := range slices.Backward(r.totals) {
		if t.entry.At != e.At {
			break
		}
		if t.ID == p.ID && t.Refunded >= p.Refunded && !t.entry.Observed {
			return
		}
	}
	r.totals = append(r.totals, runningTotal{p, e})
}

// giveBack takes a snapshot of a refund, dispute or reversal.
func (c *cycle) giveBack(e *Entry, s *Return, kind ReturnKind) {
	r := c.back()
	i := slices.IndexFunc(r.items, func(it item) bool { return it.ID == s.ID })
	if i < 0 {
		at := min(cmp.Or(s.At, e.At), e.At)
		if s.ID == c.id { // the date is then the payment's
			at = e.At
		}
		i = len(r.items)
		r.items = append(r.items, item{Return: s, kind: kind, first: e, at: at})
	}
	it := &r.items[i]
	if s.Rank < it.Rank {
		return
	}
	it.Return, it.foreign = s, e.Currency != "" && c.currency != "" && e.Currency != c.currency
	at := e.At
	if it.first == e {
		at = it.at
	}
	switch {
	case it.counts():
		if it.stopped = nil; it.took == nil {
			it.took, it.tookAt = e, at
			it.echo = kind != Refund && r.disputed > 0 && c.disputed() == r.disputed
		}
	case it.stopped == nil:
		it.stopped = e
	}
	if now := c.disputed(); now != r.disputed {
		move := Movement{Kind: MovementDispute, At: at, Amount: r.disputed - now, ID: s.ID, Entry: e}
		if move.Amount > 0 {
			move.Kind = MovementDisputeReversed
		}
		r.moves, r.disputed = append(r.moves, move), now
	}
}

func (it *item) counts() bool { return it.Effect != NoEffect && !it.foreign }

// disputed returns what disputes and reversals hold or took. A reversal
// carries out a dispute, and one that bears the payment's own ID is another
// report of the rest, so these are three accounts of the same money.
func (c *cycle) disputed() int64 {
	var disputes, reversals, unnamed int64
	for i := range c.returns.items {
		switch it := &c.returns.items[i]; {
		case it.kind == Refund || !it.counts():
		case it.kind == Dispute:
			disputes += it.Amount
		case it.ID == c.id:
			unnamed += it.Amount
		default:
			reversals += it.Amount
		}
	}
	return max(disputes, reversals, unnamed)
}

// released reports whether a refund only gives back an uncaptured payment.
func (c *cycle) released(it *item) bool {
	return slices.ContainsFunc(c.attempts, func(a attempt) bool { return a.Outcome == PaymentReleased && a.ID == it.Payment })
}

// unitemized returns the changes in the part of the running totals that no
// known refund explains. It stands for refunds whose own events never came.
func (c *cycle) unitemized() (moves []Movement) {
	type standing struct{ total, rest int64 }
	var last map[string]standing
	for _, t := range c.returns.totals {
		if last == nil {
			last = map[string]standing{}
		}
		before := last[t.ID]
		rest := max(0, t.Refunded-c.explained(t, t.Refunded < before.total))
		last[t.ID] = standing{t.Refunded, rest}
		switch {
		case rest > before.rest:
			moves = append(moves, Movement{Kind: MovementRefund, At: t.entry.At, Amount: before.rest - rest, Entry: t.entry})
		case rest < before.rest:
			moves = append(moves, Movement{Kind: MovementRefundReversed, At: t.entry.At, Amount: before.rest - rest, Entry: t.entry})
		}
	}
	return moves
}

// explained sums the known refunds that a running total counted: those made by
// then that had not failed before. One that failed in that very second was
// counted, unless the total has dropped.
func (c *cycle) explained(t runningTotal, dropped bool) (sum int64) {
	at := t.entry.At
	var lost, reversed int64
	for i := range c.returns.items {
		it := &c.returns.items[i]
		switch {
		case it.at > at || it.Payment != "" && it.Payment != t.ID:
		case it.kind == Dispute && it.Effect == Taken:
			lost += it.Amount
		case it.kind == Reversal && it.Effect == Taken:
			reversed += it.Amount
		case it.kind != Refund:
		case it.stopped == nil || it.stopped.At > at || it.stopped.At == at && !dropped:
			sum += it.Amount
		}
	}
	if t.Mixed {
		sum += max(lost, reversed)
	}
	return sum
}

// unitemizedStatus is the status of a refund known only from a running total.
const unitemizedStatus = "unitemized"

// fillReturns lists and sums the refunds and disputes, and reports whether the
// payment was charged back.
func (c *cycle) fillReturns(doc *Contribution, behind *Cycle) (taken bool) {
	items := slices.Clone(c.returns.items)
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.at, b.at) })
	for i := range items {
		it := &items[i]
		listed := Transaction{ID: Text(it.ID), Amount: it.Amount, Status: it.Word, At: it.at, Reason: Text(it.Reason)}
		origin := Origin{Entry: cmp.Or(it.took, it.first), At: cmp.Or(it.tookAt, it.at), Counts: it.counts(), Echo: it.echo}
		if it.kind != Refund {
			taken = taken || it.counts() && it.Effect == Taken
			doc.Disputes, behind.Disputes = append(doc.Disputes, listed), append(behind.Disputes, origin)
			continue
		}
		if origin.Counts = origin.Counts && !c.released(it); origin.Counts {
			doc.Refunded += it.Amount
		}
		doc.Refunds, behind.Refunds = append(doc.Refunds, listed), append(behind.Refunds, origin)
	}
	doc.Disputed = c.returns.disputed

	for _, move := range c.unitemized() {
		doc.Refunded -= move.Amount
		if move.Amount < 0 {
			doc.Refunds = append(doc.Refunds, Transaction{Amount: -move.Amount, Status: unitemizedStatus, At: move.At})
			behind.Refunds = append(behind.Refunds, Origin{Entry: move.Entry, At: move.At, Counts: true})
		}
		for undone := move.Amount; undone > 0; {
			last := len(doc.Refunds) - 1
			part := min(undone, doc.Refunds[last].Amount)
			undone -= part
			if doc.Refunds[last].Amount -= part; doc.Refunds[last].Amount == 0 {
				doc.Refunds, behind.Refunds = doc.Refunds[:last], behind.Refunds[:last]
			}
		}
	}
	return taken
}
