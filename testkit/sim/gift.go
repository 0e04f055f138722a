package sim

import (
	"math"
	"sort"
	"time"
)

// Gift is one subscription and its whole life, or a one-off payment.
type Gift struct {
	Provider Provider
	ID       string // the subscription's
	Live     bool
	Donor    Donor

	world    *World
	index    int
	oneOff   bool
	quantity int64
	shape    Shape
	trialEnd int64
	moved    int32 // the step at which the donor took a new e-mail address
	term     int   // the number of payments promised, or 0 for no end

	// A life is a list of steps. Every other record says at which steps it
	// changed, so any object can be shown as it was after any step.
	steps    []step
	terms    []terms
	cycles   []cycle
	refunds  []refund
	disputes []dispute
	events   []event
}

const (
	never = math.MaxInt32 // the step of what does not happen
	none  = -1            // no cycle
)

type action uint8

const (
	signUp action = iota
	startTrial
	remind // the trial is about to end
	open   // a period begins, with a draft invoice
	issue
	hold // a bank debit starts to clear
	pay
	release // PayPal frees the money of a payment
	fail
	lapse
	writeOff
	void
	pause
	resume
	change
	move
	scheduleEnd
	end
	refundOpen
	refundSettle
	refundFail
	disputeOpen
	disputeEscalate
	disputeReview
	disputeClose
	disputeOverturn
)

type step struct {
	at       int64
	terms    int32 // in force after this step
	cycle    int32
	n        int32 // the attempt, refund or dispute
	paid     int32 // cycles paid so far
	retryIn  int32 // seconds until the next attempt, or 0
	failures uint8 // since the last payment
	action   action
}

type state uint8

const (
	pending state = iota
	trialing
	active
	pastDue
	lapsed
	paused
	cancelled
	completed
	abandoned
)

// terms is the standing instruction at one time.
type terms struct {
	plan                   *plan
	at                     int64
	periodStart, periodEnd int64
	askedAt, cancelAt      int64 // when the donor asked to stop, and for when
	endedAt                int64
	latest                 int32 // the newest cycle
	state                  state
}

// cycle is one billing period's invoice.
type cycle struct {
	amount, start, end                 int64
	plan                               *plan
	fails                              []int32
	opened, issued, held, paid, closed int32
	voided                             bool // closed by voiding, not by writing off
	lateCapture                        bool // the last failed attempt is the one that was paid
	outside                            bool // paid, but not through the provider
}

// payer returns the number of the attempt that pays the cycle.
func (c *cycle) payer() int {
	if c.lateCapture {
		return len(c.fails) - 1
	}
	return len(c.fails)
}

// failuresBy counts the failed attempts up to a step.
func (c *cycle) failuresBy(step int32) int {
	n := 0
	for n < len(c.fails) && c.fails[n] <= step {
		n++
	}
	return n
}

// attempted returns the step at which an attempt began.
func (c *cycle) attempted(attempt int) int32 {
	switch {
	case attempt == 0 && c.held != never:
		return c.held
	case attempt < len(c.fails):
		return c.fails[attempt]
	case attempt == c.payer() && !c.outside:
		return c.paid
	}
	return never
}

// attemptNumber packs a cycle and an attempt into the number of a payment's ID.
func attemptNumber(cycle int32, attempt int) int { return int(cycle)<<8 | attempt }

type refund struct {
	amount                         int64
	cycle, opened, settled, failed int32
}

type dispute struct {
	amount                                     int64
	cycle, opened, escalated, reviewed, closed int32 // an inquiry until escalated
	overturned                                 int32
	lost                                       bool
}

func (d *dispute) lostAfter(step int32) bool {
	return d.lost && d.closed <= step && step < d.overturned
}

// sudden tells that the money was taken back with no dispute before it.
func (d *dispute) sudden() bool { return d.opened == d.closed }

// holds tells whether the dispute keeps money from the charity after a step.
func (d *dispute) holds(step int32) bool {
	return d.escalated <= step && (step < d.closed || d.lostAfter(step))
}

// stepAt returns the last step no later than a time, or -1.
func (g *Gift) stepAt(unix int64) int32 {
	return int32(sort.Search(len(g.steps), func(i int) bool { return g.steps[i].at > unix })) - 1
}

// when returns the time of a step, or 0 if it comes after step now.
func (g *Gift) when(step, now int32) int64 {
	if step > now {
		return 0
	}
	return g.steps[step].at
}

func (g *Gift) termsAt(step int32) *terms { return &g.terms[g.steps[max(step, 0)].terms] }

// last returns the latest step of an action up to step now, or never.
func (g *Gift) last(a action, now int32) int32 {
	for ; now >= 0; now-- {
		if g.steps[now].action == a {
			return now
		}
	}
	return never
}

// unchangedSince returns when the run of terms that agree with the present ones began.
func (g *Gift) unchangedSince(now int32, agree func(a, b *terms) bool) int64 {
	i := g.steps[now].terms
	for i > 0 && agree(&g.terms[i-1], &g.terms[i]) {
		i--
	}
	return g.terms[i].at
}

// refunded sums a cycle's refunds that stand after a step.
func (g *Gift) refunded(cycle, now int32) (sum int64) {
	for _, r := range g.refunds {
		if r.cycle == cycle && r.opened <= now && now < r.failed {
			sum += r.amount
		}
	}
	return sum
}

// fee returns what the provider keeps of a payment. Stripe settles the rarer
// currencies in dollars.
func (g *Gift) fee(c *cycle) (int64, *currency) {
	amount, in := g.settled(c)
	return in.round(amount*29/1000 + in.perDollar*3/10), in
}

func (g *Gift) settled(c *cycle) (int64, *currency) {
	in := c.plan.currency
	if g.Provider == Stripe && (in == kwd || in == isk) {
		return c.amount * usd.perDollar / in.perDollar, usd
	}
	return c.amount, in
}

// emailAfter returns the donor's address after a step.
func (g *Gift) emailAfter(step int32) string {
	if step < g.moved {
		return g.Donor.Email
	}
	return "new." + g.Donor.Email
}

// coin is a choice that is fixed for a gift and a number.
func (g *Gift) coin(n int64) bool { return mix(g.world.key^uint64(g.index)<<40^uint64(n))&1 == 0 }

// Events returns the gift's webhooks in the order things happened.
func (g *Gift) Events() []Event {
	events := make([]Event, len(g.events))
	for i := range events {
		events[i] = Event{g, int32(i)}
	}
	return events
}

// scope says what an event's payload names.
type scope uint8

const (
	describes scope = 1 << iota // it holds the subscription itself
	names                       // it names the subscription
	ofCycle                     // it is about one billing cycle
	optional                    // the set-up page does not ask for it
)

// eventKind is a webhook type with one form of payload.
type eventKind struct {
	name  string
	scope scope
	lag   int64 // seconds by which the provider stamps it after the fact
	body  *template
}

type event struct {
	kind *eventKind
	step int32
}

// Event is one webhook. It is two words long, and renders its body on demand.
type Event struct {
	Gift  *Gift
	index int32
}

// ID returns the provider's ID for the event.
func (e Event) ID() string { return e.Gift.id(eventID, int(e.index)) }

// Type returns the provider's name for the event, such as invoice.paid.
func (e Event) Type() string { return e.Gift.events[e.index].kind.name }

// At returns when the thing that the event reports happened.
func (e Event) At() time.Time { return moment(e.at()) }

func (e Event) at() int64 { return e.Gift.steps[e.Gift.events[e.index].step].at }

// created returns the time on the event's envelope.
func (e Event) created() int64 { return e.at() + e.Gift.events[e.index].kind.lag }

// AppendBody appends the payload to b. attempt counts earlier deliveries:
// Stripe's bytes differ from one to the next.
func (e Event) AppendBody(b []byte, attempt int) []byte {
	v := e.view()
	v.delivery = attempt
	return e.Gift.events[e.index].kind.body.render(b, v)
}

// Body returns the payload of the event's first delivery.
func (e Event) Body() []byte { return e.AppendBody(nil, 0) }

func (e Event) view() *view {
	g := e.Gift
	now := g.events[e.index].step
	s := &g.steps[now]
	v := g.view(now)
	v.event, v.basil = e, g.basilAt(s.at)
	switch {
	case s.action >= disputeOpen:
		v.ofDispute(int(s.n))
	case s.action >= refundOpen:
		v.ofRefund(int(s.n))
	case s.cycle != none:
		v.ofAttempt(s.cycle, int(s.n))
	}
	return v
}
