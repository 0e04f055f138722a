package ledger

import (
	"cmp"
	"slices"
)

// Movements returns the money that moved, oldest first. They add up to the
// totals. A refund that fails or a dispute that is won adds a movement, and
// leaves the earlier one as it was.
func (g *Gift) Movements() []Movement {
	all := make([]Movement, 0, len(g.cycles))
	for i, c := range g.cycles {
		if c.paid == nil {
			continue
		}
		start := len(all)
		all = c.appendMovements(all)
		for j := start; j < len(all); j++ {
			all[j].Contribution, all[j].Currency = i, c.currency
		}
	}
	all = slices.DeleteFunc(all, func(m Movement) bool { return m.Amount == 0 })
	slices.SortStableFunc(all, func(a, b Movement) int { return cmp.Compare(a.At, b.At) })
	return all
}

func (c *cycle) appendMovements(all []Movement) []Movement {
	payment := Movement{Kind: MovementPayment, At: c.paidAt, Amount: c.amount, Entry: c.paid}
	if i := slices.IndexFunc(c.attempts, func(a attempt) bool { return a.Outcome == PaymentSucceeded }); i >= 0 {
		payment.ID = cmp.Or(c.attempts[i].ID, c.attempts[i].Intent)
	}
	if c.returns == nil {
		return append(all, payment)
	}
	for _, later := range c.returns.moves {
		if later.Kind == MovementPayment {
			payment.Amount -= later.Amount
		}
	}
	all = append(all, payment)
	for i := range c.returns.items {
		it := &c.returns.items[i]
		if it.kind != Refund || it.took == nil || c.released(it) {
			continue
		}
		all = append(all, Movement{Kind: MovementRefund, At: it.tookAt, Amount: -it.Amount, ID: it.ID, Entry: it.took})
		if it.stopped != nil {
			all = append(all, Movement{Kind: MovementRefundReversed, At: it.stopped.At, Amount: it.Amount, ID: it.ID, Entry: it.stopped})
		}
	}
	return append(append(all, c.unitemized()...), c.returns.moves...)
}
