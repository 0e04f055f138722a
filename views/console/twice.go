package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pledger/ledger"
)

// maxFindings keeps the answer short for a gift that was charged twice every month.
const maxFindings = 4

// verdict answers "was I charged twice?".
type verdict struct {
	label
	Findings []finding
	// Omitted counts the older findings that are left out.
	Omitted int
	Notes   []string
}

// finding is a sentence and a link to its evidence.
type finding struct {
	Text, Link, LinkText string

	at ledger.Time
}

// chargedTwice looks at a gift and at its donor's other gifts. Only charges
// count: an event that arrived twice, or several events about one charge, do not.
func chargedTwice(g *ledger.Gift, others []*ledger.Gift) verdict {
	paid := paidContributions(g)
	doubles, near := doubleCharges(g), closePayments(g, paid)
	var overlaps, running []finding
	for _, other := range others {
		if f, found := overlap(g, other, paid); found {
			overlaps = append(overlaps, f)
		} else if isRunning(&g.Subscription) && isRunning(&other.Subscription) {
			running = append(running, aboutOther(other, 0, "Both this gift and %s are running, so each will be charged."))
		}
	}

	var v verdict
	switch {
	case len(doubles) > 0:
		v.label = label{"Yes. One payment was charged more than once.", bad}
	case len(overlaps) > 0:
		v.label = label{"Yes, through separate gifts.", warn}
	case len(near) > 0:
		v.label = label{"Yes, two separate payments were taken close together.", warn}
	case len(running) > 0:
		v.label = label{"No, but this donor has another gift running.", warn}
	case len(paid) == 0:
		v.label = label{"No. Nothing has been charged for this gift.", good}
	case len(paid) == 1:
		v.label = label{"No. This gift’s one payment was charged once.", good}
	default:
		v.label = label{fmt.Sprintf("No. Each of this gift’s %s payments was charged once.", number(len(paid))), good}
	}
	for _, kind := range [][]finding{doubles, overlaps, near, running} {
		slices.SortStableFunc(kind, func(a, b finding) int { return cmp.Compare(b.at, a.at) })
		v.Findings = append(v.Findings, kind...)
	}
	if len(v.Findings) > maxFindings {
		v.Findings, v.Omitted = v.Findings[:maxFindings], len(v.Findings)-maxFindings
	}

	if n := reportedAgain(g); n > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("%s sent its news of %s more than once. A repeated message is not another charge, and is counted once.",
			providerName(g.Subscription.Provider), count(n, "payment")))
	}
	if len(g.Failures) > 0 {
		v.Notes = append(v.Notes, "Failed attempts take no money, though a bank may list one as pending for a few days.")
	}
	return v
}

// paidContributions are in the order in which they were paid.
func paidContributions(g *ledger.Gift) []*ledger.Contribution {
	var paid []*ledger.Contribution
	for i := range g.Contributions {
		if g.Cycles[i].Paid != nil {
			paid = append(paid, &g.Contributions[i])
		}
	}
	slices.SortStableFunc(paid, func(a, b *ledger.Contribution) int { return cmp.Compare(a.PaidAt, b.PaidAt) })
	return paid
}

func reportedAgain(g *ledger.Gift) (n int) {
	for _, cycle := range g.Cycles {
		if cycle.Paid != nil && slices.ContainsFunc(cycle.Entries, func(e *ledger.Entry) bool { return e.Repeats > 0 }) {
			n++
		}
	}
	return n
}

// chargesOf returns the successful charges for a contribution, oldest first.
func chargesOf(g *ledger.Gift, i int) (charges []ledger.Transaction) {
	for k, outcome := range g.Cycles[i].Outcomes() {
		if outcome == ledger.PaymentSucceeded {
			charges = append(charges, g.Contributions[i].Payments[k])
		}
	}
	return charges
}

func doubleCharges(g *ledger.Gift) (found []finding) {
	for i := range g.Contributions {
		c := &g.Contributions[i]
		charges := chargesOf(g, i)
		if len(charges) < 2 {
			continue
		}
		var sum int64
		for _, charge := range charges {
			sum += charge.Amount
		}
		text := fmt.Sprintf("The payment of %s was charged %s, for %s in all.", date(cmp.Or(c.PaidAt, c.DueAt)), times(len(charges)), money(sum, c.Currency))
		if sum > c.Amount {
			text += fmt.Sprintf(" The totals below count only the %s that was due.", money(c.Amount, c.Currency))
		}
		found = append(found, finding{text + givenBack(c), paymentPath(&g.Subscription, c.ID), "See this payment", c.PaidAt})
	}
	return found
}

func givenBack(contributions ...*ledger.Contribution) string {
	var text string
	for _, c := range contributions {
		if c.Refunded > 0 {
			text += fmt.Sprintf(" %s has been refunded.", money(c.Refunded, c.Currency))
		}
		if c.Disputed > 0 {
			text += fmt.Sprintf(" %s has been disputed or charged back.", money(c.Disputed, c.Currency))
		}
	}
	return cmp.Or(text, " Nothing has been refunded.")
}

// closePayments finds payments of one gift that a donor would see side by side
// on a statement, as when an overdue one is collected with the next.
func closePayments(g *ledger.Gift, paid []*ledger.Contribution) (found []finding) {
	window := min(period(g, paid)/4, 3*day)
	for i := 1; i < len(paid); i++ {
		a, b := paid[i-1], paid[i]
		if between(a.PaidAt, b.PaidAt) >= window {
			continue
		}
		text := fmt.Sprintf("%s was paid on %s, and %s on %s.", money(a.Amount, a.Currency), date(a.PaidAt), money(b.Amount, b.Currency), date(b.PaidAt))
		if a.DueAt != 0 && b.DueAt != 0 && between(a.DueAt, b.DueAt) >= window {
			text += fmt.Sprintf(" They pay for different periods, due on %s and on %s.", date(a.DueAt), date(b.DueAt))
		} else {
			text += givenBack(a, b)
		}
		found = append(found, finding{text, paymentPath(&g.Subscription, b.ID), "See the second payment", b.PaidAt})
	}
	return found
}

// overlap finds the latest payments of two gifts that fall in one period. While
// both run, some two are always within about half of the shorter period.
func overlap(g, other *ledger.Gift, ours []*ledger.Contribution) (finding, bool) {
	theirs := paidContributions(other)
	window := min(period(g, ours), period(other, theirs)) * 11 / 20
	for i, k := len(ours)-1, len(theirs)-1; i >= 0 && k >= 0; {
		a, b := ours[i], theirs[k]
		switch {
		case between(a.PaidAt, b.PaidAt) <= window:
			f := aboutOther(other, a.PaidAt, "The donor also has %s.")
			f.Text += fmt.Sprintf(" That one took %s on %s, and this one %s on %s.%s",
				money(b.Amount, b.Currency), date(b.PaidAt), money(a.Amount, a.Currency), date(a.PaidAt), givenBack(a, b))
			return f, true
		case a.PaidAt > b.PaidAt:
			i--
		default:
			k--
		}
	}
	return finding{}, false
}

func aboutOther(other *ledger.Gift, at ledger.Time, format string) finding {
	s := &other.Subscription
	name := "another gift"
	if terms := pledgeOf(s); terms != "" {
		name += " of " + terms
	}
	return finding{fmt.Sprintf(format, name+" through "+providerName(s.Provider)), giftPath(s.Provider, s.ID), "See the other gift", at}
}

func isRunning(s *ledger.Subscription) bool {
	return s.Status == ledger.Active || s.Status == ledger.PastDue || s.Status == ledger.Trialing
}

// period is the time between a gift's payments: the agreed one, else the usual
// one so far, else a month.
func period(g *ledger.Gift, paid []*ledger.Contribution) time.Duration {
	s := &g.Subscription
	unit := map[ledger.Text]time.Duration{"day": day, "week": 7 * day, "month": 30 * day, "year": 365 * day}[s.Interval]
	switch {
	case unit != 0 && s.IntervalCount != nil:
		return unit * time.Duration(min(max(*s.IntervalCount, 1), 100))
	case unit != 0:
		return unit
	case len(paid) < 3:
		return 30 * day
	}
	gaps := make([]time.Duration, len(paid)-1)
	for i := range gaps {
		gaps[i] = between(paid[i].PaidAt, paid[i+1].PaidAt)
	}
	slices.Sort(gaps)
	return max(gaps[len(gaps)/2], day)
}
