package sim

// Refund starts to give back a percentage of a payment. It is pending until
// SettleRefund or FailRefund, but PayPal's is complete at once.
func (s *Story) Refund(p Payment, percent int64) Refund {
	g, c := s.g, &s.g.cycles[p]
	r := refund{amount: c.plan.currency.round(c.amount * percent / 100), cycle: int32(p), settled: never, failed: never}
	r.opened = s.record(refundOpen, r.cycle, len(g.refunds))
	if g.Provider == PayPal {
		r.settled = r.opened
	}
	g.refunds = append(g.refunds, r)
	return Refund(len(g.refunds) - 1)
}

// RefundNow is a Refund that succeeds at once.
func (s *Story) RefundNow(p Payment, percent int64) Refund {
	r := s.Refund(p, percent)
	s.g.refunds[r].settled = s.g.refunds[r].opened
	return r
}

// SettleRefund makes a pending refund succeed.
func (s *Story) SettleRefund(id Refund) {
	if r := &s.g.refunds[id]; r.settled == never {
		r.settled = s.record(refundSettle, r.cycle, int(id))
	}
}

// FailRefund bounces a refund. PayPal's cannot bounce, nor Razorpay's once settled.
func (s *Story) FailRefund(id Refund) {
	if r := &s.g.refunds[id]; r.settled == never || s.g.Provider == Stripe {
		r.failed = s.record(refundFail, r.cycle, int(id))
	}
}

// Inquire opens a dispute that moves no money, until Escalate.
func (s *Story) Inquire(p Payment) Dispute {
	g := s.g
	g.disputes = append(g.disputes, dispute{
		amount: g.cycles[p].amount, cycle: int32(p), opened: s.record(disputeOpen, int32(p), len(g.disputes)),
		escalated: never, reviewed: never, closed: never, overturned: never,
	})
	return Dispute(len(g.disputes) - 1)
}

// ChargeBack opens a dispute that takes the whole payment.
func (s *Story) ChargeBack(p Payment) Dispute {
	id := s.Inquire(p)
	s.g.disputes[id].escalated = s.g.disputes[id].opened
	return id
}

// Escalate turns an inquiry into a chargeback.
func (s *Story) Escalate(id Dispute) { s.g.disputes[id].escalated = s.advance(id, disputeEscalate) }

// Contest submits the charity's evidence against a chargeback.
func (s *Story) Contest(id Dispute) { s.g.disputes[id].reviewed = s.advance(id, disputeReview) }

// Win closes a chargeback or an inquiry with the money kept.
func (s *Story) Win(id Dispute) { s.g.disputes[id].closed = s.advance(id, disputeClose) }

// Lose closes a chargeback with the money gone.
func (s *Story) Lose(id Dispute) {
	s.Win(id)
	s.g.disputes[id].lost = true
}

// Reverse takes a payment back with no dispute before it, as when a bank debit bounces late.
func (s *Story) Reverse(p Payment) {
	d := &s.g.disputes[s.ChargeBack(p)]
	d.closed, d.lost, s.g.steps[d.opened].action = d.opened, true, disputeClose
}

// WinLate overturns a lost dispute, which only Stripe documents.
func (s *Story) WinLate(id Dispute) {
	if s.g.Provider == Stripe && s.g.disputes[id].lost {
		s.g.disputes[id].overturned = s.advance(id, disputeOverturn)
	}
}

func (s *Story) advance(id Dispute, a action) int32 {
	return s.record(a, s.g.disputes[id].cycle, int(id))
}
