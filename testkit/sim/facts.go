package sim

import (
	"slices"
	"time"
)

// Fact is something that earns a notice.
type Fact struct {
	Type   string // the notice's, such as contribution.paid
	Gift   *Gift
	Object string // the contribution, refund or dispute; empty for the subscription and for PayPal's failures
	At     time.Time
	// Holds is false once the fact was overtaken: the failure was paid, the
	// refund bounced, the dispute was won, or the status or plan changed again.
	Holds bool
}

// Facts returns what webhooks up to a time show to have earned a notice, in
// order. The zero time means the end. It ignores the notifier's delays and age limits.
func (g *Gift) Facts(at time.Time) []Fact {
	now := g.stepAt(limit(at))
	if now < 0 || g.oneOff {
		return nil
	}
	seen := g.seenBy(now)
	var facts []Fact
	add := func(kind, object string, at int64, holds bool) {
		facts = append(facts, Fact{kind, g, object, moment(at), holds})
	}
	status, lastEntry := g.status(g.termsAt(now)), -1
	for i := range now + 1 {
		s := &g.steps[i]
		switch s.action {
		case pay:
			add("contribution.paid", g.contributionID(s.cycle, int(s.n)), g.view(i).ofCycle(s.cycle).paidAt(), true)
		case fail:
			c := &g.cycles[s.cycle]
			if s.n == 0 && g.termsAt(i).state != pending && (g.Provider == PayPal || len(seen.byCycle[s.cycle]) > 0) {
				add("payment.failed", onlyIf(g.Provider != PayPal, g.contributionID(s.cycle, 0)), s.at, now < c.paid)
			}
		case refundOpen:
			add("contribution.refunded", g.id(refundID, int(s.n)), s.at, now < g.refunds[s.n].failed)
		case disputeOpen, disputeEscalate, disputeClose:
			if d := &g.disputes[s.n]; d.escalated == i {
				add("contribution.disputed", g.disputeID(int(s.n)), s.at, d.holds(now))
			}
		case change:
			add("subscription.updated", "", s.at, g.last(change, now) == i && status != "pending")
		}

		was, is := g.status(g.termsAt(i-1)), g.status(g.termsAt(i))
		entered := is
		switch {
		case was == is || was == "pending" && is == "cancelled":
			continue
		case is == "active" && lastEntry < 0:
			entered = "activated"
		case is == "active" && was != "past_due":
			entered = "resumed"
		case is == "active" || is == "trialing" || is == "past_due":
			continue
		}
		if lastEntry >= 0 {
			facts[lastEntry].Holds = false
		}
		lastEntry = len(facts)
		add("subscription."+entered, "", s.at, status == is)
	}
	slices.SortStableFunc(facts, func(a, b Fact) int { return a.At.Compare(b.At) })
	return facts
}
