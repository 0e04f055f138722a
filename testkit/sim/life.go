package sim

import "time"

var dollarAmounts = []int64{5, 10, 10, 10, 15, 20, 20, 25, 25, 30, 50, 50, 100, 250}

func pick[T any](s *Story, from ...T) T { return from[s.rng.IntN(len(from))] }

func (s *Story) chance(p float64) bool { return s.rng.Float64() < p }

// happens draws something that a real charity sees with probability p.
func (s *Story) happens(p float64) bool { return s.chance(min(p*s.g.world.Config.Eventful, 0.6)) }

// interrupts is happens, for what stops a gift's payments.
func (s *Story) interrupts(p float64) bool { return !s.g.world.Config.Lasting && s.happens(p) }

// oddly is happens, for what only a world with Oddities has.
func (s *Story) oddly(p float64) bool { return s.g.world.Config.Oddities && s.happens(p) }

func (s *Story) between(low, high int64) int64 { return low + s.rng.Int64N(high-low+1) }

// vary draws the gift's currency, amount and interval.
func (s *Story) vary() {
	g := s.g
	in := currencies[g.Provider][0]
	if s.chance(0.4) {
		in = pick(s, currencies[g.Provider]...)
	}
	every := s.terms.plan.interval
	if g.world.Config.Interval == (Interval{}) && s.chance(0.15) {
		every = pick(s, Weekly, Quarterly, Yearly)
	}
	if s.chance(0.08) {
		g.quantity = s.between(2, 3)
	}
	s.terms.plan = g.world.plan(g.Provider, in, pick(s, dollarAmounts...)*in.perDollar, every)
}

// live draws a gift's life from sign-up until it stops or the world ends.
func (s *Story) live() {
	if s.interrupts(0.03) {
		s.Abandon()
		return
	}
	if s.interrupts(0.04) {
		s.g.term = int(s.between(3, 12))
	}
	if s.happens(0.05) {
		s.trial()
	} else {
		s.SignUp()
		s.until(s.now + pick[int64](s, 0, 0, 1, 40))
		s.aftermath(s.Pay())
	}
	for s.now <= s.g.world.Config.End.Unix() {
		if s.g.term > 0 && int(s.paid) == s.g.term {
			s.Complete()
			return
		}
		if !s.betweenPayments() || !s.renewal() {
			return
		}
	}
}

func (s *Story) trial() {
	s.SignUpWithTrial(time.Duration(pick(s, 7, 14, 30)) * 24 * time.Hour)
	s.until(s.g.trialEnd - 3*day)
	s.RemindOfTrial()
	if s.chance(0.3) {
		s.Change(pick(s, dollarAmounts...))
	}
}

// dawdle waits for some part of what is left of the period.
func (s *Story) dawdle() {
	left := s.terms.plan.interval.after(s.anchor, s.period) - s.now
	s.until(s.now + s.between(1, max(1, left/2)))
}

// betweenPayments is what the donor does about the gift. It reports whether the gift goes on.
func (s *Story) betweenPayments() bool {
	if s.terms.state != active {
		return true
	}
	if s.oddly(0.004) {
		s.dawdle()
		s.Move()
	}
	changed := s.happens(0.015)
	if changed {
		s.dawdle()
		s.Change(pick(s, dollarAmounts...))
	}
	switch {
	case s.interrupts(0.012):
		s.dawdle()
		pick(s, s.Cancel, s.CancelAtPeriodEnd)()
		return false
	case s.interrupts(0.008):
		// Only Stripe's payloads can order two changes made in one second.
		if !changed || s.g.Provider != Stripe {
			s.dawdle()
		}
		s.Pause()
		for range s.between(1, 3) {
			s.Skip()
		}
		s.dawdle()
		if s.chance(0.2) {
			s.Cancel()
			return false
		}
		s.Resume()
	}
	return true
}

// renewal is one period's attempts. It reports whether the gift goes on.
func (s *Story) renewal() bool {
	s.Renew()
	gap := time.Duration(min(3*day, (s.terms.periodEnd-s.terms.periodStart)/6)) * time.Second
	if s.g.Provider == Razorpay {
		gap = min(gap, 24*time.Hour)
	}
	if s.oddly(0.004) {
		s.Wait(gap)
		s.PayOutside()
		return true
	}
	if s.happens(0.02) {
		s.StartDebit()
		s.Wait(gap)
	}
	if !s.happens(0.05) {
		s.aftermath(s.Pay())
		return true
	}
	for retry := 1; retry <= 3; retry++ {
		s.Fail(gap)
		s.Wait(gap)
		if s.chance(0.4) || retry == 3 && s.g.world.Config.Lasting {
			s.aftermath(pick(s, s.Pay, s.Pay, s.PayLate)())
			return true
		}
	}
	s.Fail(0)
	s.Lapse(s.chance(0.5))
	s.Wait(gap / 2)
	if s.chance(0.3) {
		s.WriteOff()
	}
	if s.chance(0.7) {
		return false
	}
	s.Wait(gap / 2)
	s.aftermath(s.Pay())
	return s.terms.endedAt == 0
}

// aftermath plans what becomes of a payment.
func (s *Story) aftermath(p Payment) {
	switch {
	case s.happens(0.015):
		s.later(s.between(60, 20*day), func() { s.giveBack(p) })
	case s.happens(0.006):
		s.later(s.between(2*day, 70*day), func() { s.quarrel(p) })
	case s.oddly(0.002):
		s.later(s.between(2*day, 40*day), func() { s.Reverse(p) })
	case s.g.Provider == PayPal && s.happens(0.01):
		s.later(9*day, func() { s.Release(p) })
	}
}

func (s *Story) giveBack(p Payment) {
	shares := pick(s, []int64{100}, []int64{100}, []int64{40}, []int64{40, 20}, []int64{40, 60})
	gap := pick[int64](s, 0, 2*day)
	for i, percent := range shares {
		s.later(int64(i)*gap, func() {
			r := pick(s, s.Refund, s.RefundNow)(p, percent)
			outcome := pick(s, s.SettleRefund, s.SettleRefund, s.SettleRefund, s.FailRefund)
			s.later(s.between(3*day, 6*day), func() { outcome(r) })
		})
	}
}

func (s *Story) quarrel(p Payment) {
	if s.chance(0.15) {
		s.RefundNow(p, 40) // the bank still takes all, so less than nothing is retained
	}
	decide := func(d Dispute) {
		if s.chance(0.6) {
			s.later(s.between(day, 6*day), func() { s.Contest(d) })
		}
		s.later(s.between(7*day, 50*day), func() {
			if pick(s, s.Win, s.Lose)(d); s.oddly(0.1) {
				s.later(20*day, func() { s.WinLate(d) })
			}
		})
	}
	if s.chance(0.65) {
		decide(s.ChargeBack(p))
		return
	}
	d := s.Inquire(p)
	s.later(s.between(3*day, 20*day), func() {
		if s.chance(0.5) {
			s.Win(d)
			return
		}
		s.Escalate(d)
		decide(d)
	})
}

// giveOnce is a payment with no subscription and no invoice.
func (s *Story) giveOnce() {
	s.openCycle(s.price(), open)
	s.aftermath(s.Pay())
}

// History is a short life, for tests that try every order of its events.
type History struct {
	Name string
	Tell func(*Story)
}

// Histories holds one short life for each thing that can happen to a gift.
var Histories = []History{
	{"sign-up", func(s *Story) { s.SignUp(); s.Pay() }},
	{"abandoned", (*Story).Abandon},
	{"trial raised", func(s *Story) {
		s.SignUpWithTrial(14 * 24 * time.Hour)
		s.until(s.now + 11*day)
		s.RemindOfTrial()
		s.Change(40)
	}},
	{"renewal", paidThen(func(s *Story, _ Payment) { s.Renew(); s.Pay() })},
	{"failure", paidThen(func(s *Story, _ Payment) { s.Renew(); s.Fail(time.Hour) })},
	{"retry", paidThen(func(s *Story, _ Payment) { s.Renew(); s.Fail(time.Hour); s.Wait(time.Hour); s.PayLate() })},
	{"debit denied", paidThen(func(s *Story, _ Payment) { s.Renew(); s.StartDebit(); s.Wait(time.Hour); s.Fail(time.Hour) })},
	{"lapse", paidThen(func(s *Story, _ Payment) { s.Renew(); s.Fail(0); s.Lapse(true) })},
	{"pause", paidThen(func(s *Story, _ Payment) { s.Pause(); s.Wait(time.Hour); s.Resume() })},
	{"change", paidThen(func(s *Story, _ Payment) { s.Change(40) })},
	{"cancel", paidThen(func(s *Story, _ Payment) { s.CancelAtPeriodEnd() })},
	{"complete", func(s *Story) { s.SignUp(); s.Pay(); s.Renew(); s.Pay(); s.Complete() }},
	{"two refunds", paidThen(func(s *Story, p Payment) { s.RefundNow(p, 40); s.RefundNow(p, 20) })},
	{"refund bounces", paidThen(func(s *Story, p Payment) { r := s.Refund(p, 100); s.Wait(time.Hour); s.FailRefund(r) })},
	{"inquiry", paidThen(func(s *Story, p Payment) { s.Inquire(p) })},
	{"dispute won", paidThen(func(s *Story, p Payment) { d := s.ChargeBack(p); s.Wait(time.Hour); s.Win(d) })},
	{"dispute lost", paidThen(func(s *Story, p Payment) { d := s.ChargeBack(p); s.Wait(time.Hour); s.Lose(d) })},
	{"won after all", paidThen(func(s *Story, p Payment) {
		d := s.ChargeBack(p)
		s.Wait(time.Hour)
		s.Lose(d)
		s.Wait(time.Hour)
		s.WinLate(d)
	})},
	{"reversed", paidThen(func(s *Story, p Payment) { s.Reverse(p) })},
	{"paid outside", paidThen(func(s *Story, _ Payment) { s.Renew(); s.Wait(time.Hour); s.PayOutside() })},
	{"new address", paidThen(func(s *Story, _ Payment) { s.Move(); s.Renew(); s.Pay() })},
}

func paidThen(rest func(*Story, Payment)) func(*Story) {
	return func(s *Story) {
		s.SignUp()
		p := s.Pay()
		s.Wait(24 * time.Hour)
		rest(s, p)
	}
}
