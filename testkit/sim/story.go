package sim

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Story writes one gift's life: call its methods in the order things happen.
// Time passes only where a method says so.
type Story struct {
	g      *Gift
	rng    *rand.Rand
	now    int64
	terms  terms
	anchor int64 // when the first paid period began
	period int
	paid   int32
	failed uint8
	agenda []appointment // by time
}

type appointment struct {
	at int64
	do func()
}

// Payment, Refund and Dispute refer to something earlier in the same story.
type (
	Payment int32
	Refund  int32
	Dispute int32
)

// Wait lets time pass.
func (s *Story) Wait(d time.Duration) { s.until(s.now + seconds(d)) }

func (s *Story) until(at int64) {
	for len(s.agenda) > 0 && s.agenda[0].at <= at {
		next := s.agenda[0]
		s.agenda, s.now = s.agenda[1:], next.at
		next.do()
	}
	s.now = max(s.now, at)
}

// later has something happen in the midst of whatever the story does next.
func (s *Story) later(delay int64, do func()) {
	at, i := s.now+delay, 0
	for i < len(s.agenda) && s.agenda[i].at <= at {
		i++
	}
	s.agenda = slices.Insert(s.agenda, i, appointment{at, do})
}

// record adds a step under the present terms and returns its number.
func (s *Story) record(a action, cycle int32, n int) int32 {
	g := s.g
	if len(g.terms) == 0 || g.terms[len(g.terms)-1] != s.terms {
		s.terms.at = s.now
		g.terms = append(g.terms, s.terms)
	}
	g.steps = append(g.steps, step{
		at: s.now, action: a, cycle: cycle, n: int32(n),
		terms: int32(len(g.terms) - 1), paid: s.paid, failures: s.failed,
	})
	return int32(len(g.steps) - 1)
}

func (s *Story) become(to state, a action) {
	s.terms.state = to
	s.record(a, none, 0)
}

func (s *Story) cycle() *cycle { return &s.g.cycles[s.terms.latest] }

func (s *Story) openCycle(amount int64, a action) {
	s.terms.latest = int32(len(s.g.cycles))
	s.g.cycles = append(s.g.cycles, cycle{
		amount: amount, plan: s.terms.plan, start: s.terms.periodStart, end: s.terms.periodEnd,
		opened: s.record(a, s.terms.latest, 0), issued: never, held: never, paid: never, closed: never,
	})
}

func (s *Story) price() int64 { return s.terms.plan.unit * s.g.quantity }

// nextPeriod waits for the next period that has not begun yet.
func (s *Story) nextPeriod() {
	every := s.terms.plan.interval
	for every.after(s.anchor, s.period) < s.now {
		s.period++
	}
	s.until(every.after(s.anchor, s.period))
	s.period++
	s.terms.periodStart, s.terms.periodEnd = s.now, every.after(s.anchor, s.period)
}

func (s *Story) start() {
	s.anchor = s.now
	s.nextPeriod()
	s.become(pending, signUp)
}

// SignUp creates the subscription with its first invoice, which awaits Pay.
func (s *Story) SignUp() {
	s.start()
	s.openCycle(s.price(), open)
	s.issue()
}

// SignUpWithTrial creates a subscription whose first Renew comes after the trial.
func (s *Story) SignUpWithTrial(trial time.Duration) {
	s.anchor = s.now + seconds(trial)
	s.g.trialEnd = s.anchor
	s.terms.periodStart, s.terms.periodEnd = s.now, s.anchor
	s.become(pending, signUp)
	s.terms.state = trialing
	if s.g.Provider != Stripe {
		s.record(startTrial, none, 0)
		return
	}
	s.openCycle(0, startTrial)
	c := s.cycle()
	c.issued, c.paid = c.opened, c.opened
}

// RemindOfTrial is Stripe's warning that the trial ends soon.
func (s *Story) RemindOfTrial() { s.record(remind, none, 0) }

// Abandon is a whole life: a sign-up that is never paid, and expires 23 hours later.
func (s *Story) Abandon() {
	if s.g.Provider != Stripe {
		s.start()
	} else if s.SignUp(); s.chance(0.5) {
		s.Fail(0)
	}
	s.Wait(23 * time.Hour)
	if s.g.Provider == Stripe {
		s.close(void)
	}
	if s.g.Provider != PayPal { // which leaves it waiting for approval
		s.stop(abandoned)
	}
}

// Renew waits for the next period, and an hour more for its invoice, which
// then awaits Pay or Fail.
func (s *Story) Renew() {
	s.nextPeriod()
	if s.terms.state == trialing {
		s.terms.state = active
	}
	s.openCycle(s.price(), open)
	s.Wait(time.Hour)
	s.issue()
}

func (s *Story) issue() { s.cycle().issued = s.record(issue, s.terms.latest, 0) }

// StartDebit begins a first attempt that takes a while to end in Pay or Fail.
func (s *Story) StartDebit() { s.cycle().held = s.record(hold, s.terms.latest, 0) }

// Pay pays the newest invoice, which makes a pending, past-due or lapsed gift active.
func (s *Story) Pay() Payment {
	s.paid, s.failed = s.paid+1, 0
	if s.terms.endedAt == 0 {
		s.terms.state = active
	}
	s.cycle().paid = s.record(pay, s.terms.latest, s.cycle().payer())
	return Payment(s.terms.latest)
}

// PayLate is Pay, but at Razorpay it captures the very payment that had failed.
func (s *Story) PayLate() Payment {
	s.cycle().lateCapture = s.g.Provider == Razorpay && len(s.cycle().fails) > 0
	return s.Pay()
}

// PayOutside is Pay, but Stripe's invoice is settled by a cheque and has no charge.
func (s *Story) PayOutside() Payment {
	s.cycle().outside = s.g.Provider == Stripe
	return s.Pay()
}

// Release is PayPal reporting a payment again, when it frees the money.
func (s *Story) Release(p Payment) { s.record(release, int32(p), s.g.cycles[p].payer()) }

// Fail is a failed attempt at the newest invoice. retryIn is when the provider
// says that it will try again; with 0 it will not, and Lapse should follow.
func (s *Story) Fail(retryIn time.Duration) {
	s.failed++
	if s.terms.state == active {
		s.terms.state = pastDue
	}
	c := s.cycle()
	at := s.record(fail, s.terms.latest, len(c.fails))
	s.g.steps[at].retryIn = int32(seconds(retryIn))
	c.fails = append(c.fails, at)
}

// Lapse is the provider giving up after a failure. With final, Stripe cancels
// the subscription; otherwise a later Pay revives it.
func (s *Story) Lapse(final bool) {
	s.terms.state = lapsed
	if final && s.g.Provider == Stripe {
		s.terms.askedAt, s.terms.endedAt = s.now, s.now
	}
	s.record(lapse, s.terms.latest, len(s.cycle().fails)-1)
}

// WriteOff marks the newest invoice uncollectible, which only Stripe can.
func (s *Story) WriteOff() {
	if s.g.Provider == Stripe {
		s.close(writeOff)
	}
}

func (s *Story) close(a action) {
	c := s.cycle()
	c.closed, c.voided = s.record(a, s.terms.latest, 0), a == void
}

// Pause stops collection until Resume.
func (s *Story) Pause() { s.become(paused, pause) }

// Skip waits for the next period of a paused gift. Stripe issues an invoice and voids it.
func (s *Story) Skip() {
	if s.g.Provider != Stripe {
		s.nextPeriod()
		s.Wait(time.Hour)
		return
	}
	s.Renew()
	s.close(void)
}

// Resume ends a pause.
func (s *Story) Resume() { s.become(active, resume) }

// Change moves the gift to a plan worth about so many dollars.
func (s *Story) Change(dollars int64) {
	old := s.terms.plan
	s.terms.plan = s.g.world.plan(old.provider, old.currency, dollars*old.currency.perDollar, old.interval)
	if s.terms.plan != old {
		s.record(change, none, 0)
	}
}

// Move gives the donor a new e-mail address, once. Earlier invoices and payments keep the old one.
func (s *Story) Move() {
	if s.g.moved == never {
		s.g.moved = s.record(move, none, 0)
	}
}

// Cancel ends the gift now.
func (s *Story) Cancel() {
	s.terms.askedAt = s.now
	s.stop(cancelled)
}

// CancelAtPeriodEnd asks to stop, and waits until the gift does.
func (s *Story) CancelAtPeriodEnd() {
	s.terms.askedAt, s.terms.cancelAt = s.now, max(s.terms.periodEnd, s.now+1)
	s.record(scheduleEnd, none, 0)
	s.until(s.terms.cancelAt)
	s.stop(cancelled)
}

// Complete ends a gift whose promised payments are all made. Stripe calls that cancelled.
func (s *Story) Complete() {
	s.terms.askedAt, s.terms.endedAt, s.terms.state = s.now, s.now, completed
	s.g.term = int(s.paid)
	s.record(end, s.terms.latest, s.cycle().payer())
}

func (s *Story) stop(as state) {
	s.terms.endedAt = s.now
	s.become(as, end)
}

// finish drops what lies after the world's end, and lists each step's webhooks.
func (s *Story) finish(until int64) {
	g, cfg := s.g, &s.g.world.Config
	s.until(until)
	g.steps = slices.Clone(g.steps[:g.stepAt(until)+1])
	g.terms, g.cycles = slices.Clone(g.terms), slices.Clone(g.cycles)

	var events []event
	for now := range int32(len(g.steps)) {
		announcers[g.Provider](g, now, func(kinds ...*eventKind) {
			for _, kind := range kinds {
				if kind.scope&optional != 0 && !cfg.AllEvents {
					continue
				}
				events = append(events, event{kind, now})
				if s.chance(cfg.Replayed) {
					events = append(events, event{kind, now})
				}
			}
		})
	}
	g.events = slices.Clone(events)
}

// announcers say which webhooks each provider sends for a step.
var announcers = map[Provider]func(g *Gift, now int32, send func(...*eventKind)){
	Stripe: announceStripe, PayPal: announcePayPal, Razorpay: announceRazorpay,
}
