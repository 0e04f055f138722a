package sim

import (
	"bytes"
	"strconv"
	"time"
)

// view is what a template is about: a gift after one step, and one of its objects.
type view struct {
	g     *Gift
	now   int32
	step  *step
	terms *terms
	plan  *plan

	cycle   *cycle
	refund  *refund
	dispute *dispute
	cycleN  int32
	attempt int
	n       int // of the refund or dispute

	event    Event
	delivery int
	basil    bool
	origin   string   // of the API that answers; empty in a webhook
	expand   []string // what the API's caller asked to see inline
}

func (g *Gift) view(now int32) *view {
	t := g.termsAt(now)
	return &view{g: g, now: now, step: &g.steps[now], terms: t, plan: t.plan}
}

func (v *view) ofAttempt(cycle int32, attempt int) *view {
	v.cycle, v.cycleN, v.attempt = &v.g.cycles[cycle], cycle, attempt
	return v
}

func (v *view) ofCycle(cycle int32) *view { return v.ofAttempt(cycle, v.g.cycles[cycle].payer()) }

func (v *view) ofRefund(n int) *view {
	v.refund, v.n = &v.g.refunds[n], n
	return v.ofCycle(v.refund.cycle)
}

func (v *view) ofDispute(n int) *view {
	v.dispute, v.n = &v.g.disputes[n], n
	return v.ofCycle(v.dispute.cycle)
}

func (v *view) after(step int32) bool { return step <= v.now }
func (v *view) when(step int32) int64 { return v.g.when(step, v.now) }
func (v *view) before() *terms        { return v.g.termsAt(v.now - 1) }
func (v *view) paid() bool            { return v.after(v.cycle.paid) }
func (v *view) captured() bool        { return v.paid() && v.attempt == v.cycle.payer() && !v.cycle.outside }
func (v *view) declined() bool        { return !v.captured() && v.attempt < v.cycle.failuresBy(v.now) }
func (v *view) fee() int64            { fee, _ := v.g.fee(v.cycle); return fee }
func (v *view) lost() bool            { return v.dispute.lostAfter(v.now) }

// refunded is the running total on the payment.
func (v *view) refunded() int64 { return onlyIf(v.captured(), v.g.refunded(v.cycleN, v.now)) }

// retryAt is when the provider next tries a failing gift, or 0.
func (v *view) retryAt() int64 {
	if v.step.failures == 0 || v.terms.state != pastDue {
		return 0
	}
	s := &v.g.steps[v.g.last(fail, v.now)]
	return onlyIf(s.retryIn > 0, s.at+int64(s.retryIn))
}

func onlyIf[T any](ok bool, value T) (zero T) { return either(ok, value, zero) }

func either[T any](ok bool, yes, no T) T {
	if ok {
		return yes
	}
	return no
}

func text(f func(*view) string) field {
	return func(b []byte, v *view) []byte { return append(b, f(v)...) }
}

func number(f func(*view) int64) field {
	return func(b []byte, v *view) []byte { return strconv.AppendInt(b, f(v), 10) }
}

func flag(f condition) field {
	return func(b []byte, v *view) []byte { return strconv.AppendBool(b, f(v)) }
}

func ident(kind idKind, n func(*view) int) field {
	return func(b []byte, v *view) []byte { return v.g.appendID(b, kind, n(v)) }
}

// date writes a time as the gift's provider does, and 0 as null.
func date(f func(*view) int64) field {
	return func(b []byte, v *view) []byte {
		switch at := f(v); {
		case at == 0:
			return append(b, "null"...)
		case v.g.Provider == PayPal:
			return append(moment(at).AppendFormat(append(b, '"'), time.RFC3339), '"')
		default:
			return strconv.AppendInt(b, at, 10)
		}
	}
}

// money writes an amount in the provider's unit.
func money(f func(*view) int64) field {
	return func(b []byte, v *view) []byte {
		switch in := v.plan.currency; v.plan.provider {
		case Stripe:
			return strconv.AppendInt(b, f(v)*in.stripeScale, 10)
		case PayPal:
			return in.appendDecimal(b, f(v))
		default:
			return strconv.AppendInt(b, f(v), 10)
		}
	}
}

func byGift(*view) int      { return 0 }
func byCycle(v *view) int   { return int(v.cycleN) }
func byAttempt(v *view) int { return attemptNumber(v.cycleN, v.attempt) }
func byNumber(v *view) int  { return v.n }

var commonFields = map[string]field{
	"eventID":      ident(eventID, func(v *view) int { return int(v.event.index) }),
	"eventType":    text(func(v *view) string { return v.event.Type() }),
	"eventCreated": date(func(v *view) int64 { return v.event.created() }),

	"subscription": text(func(v *view) string { return v.g.ID }),
	"customer":     text(func(v *view) string { return v.g.Donor.ID }),
	"email":        text(func(v *view) string { return v.g.emailAfter(v.cycle.opened) }),
	"emailNow":     text(func(v *view) string { return v.g.emailAfter(v.now) }),
	"name":         text(func(v *view) string { return v.g.Donor.Name }),
	"reference":    text(func(v *view) string { return v.g.Donor.Reference }),
	"method":       ident(methodID, byGift),
	"quantity":     number(func(v *view) int64 { return v.g.quantity }),
	"signedUp":     date(func(v *view) int64 { return v.g.steps[0].at }),
	"periodStart":  date(func(v *view) int64 { return v.terms.periodStart }),
	"periodEnd":    date(func(v *view) int64 { return v.terms.periodEnd }),
	"endedAt":      date(func(v *view) int64 { return v.terms.endedAt }),
	"failures":     number(func(v *view) int64 { return int64(v.step.failures) }),
	"paidCount":    number(func(v *view) int64 { return int64(v.step.paid) }),
	"status":       text(func(v *view) string { return v.g.providerStatus(v.terms) }),

	"plan":          text(func(v *view) string { return v.plan.id }),
	"unit":          money(func(v *view) int64 { return v.plan.unit }),
	"currency":      text(func(v *view) string { return v.plan.currency.code }),
	"intervalCount": number(func(v *view) int64 { return int64(v.plan.interval.Count) }),

	"invoice":     ident(invoiceID, byCycle),
	"line":        ident(lineID, byCycle),
	"intent":      ident(intentID, byCycle),
	"payment":     ident(paymentID, byAttempt),
	"amount":      money(func(v *view) int64 { return v.cycle.amount }),
	"amountPaid":  money(func(v *view) int64 { return onlyIf(v.paid(), v.cycle.amount) }),
	"amountOwed":  money(func(v *view) int64 { return onlyIf(!v.paid(), v.cycle.amount) }),
	"refunded":    money((*view).refunded),
	"fee":         money((*view).fee),
	"cycleStart":  date(func(v *view) int64 { return v.cycle.start }),
	"cycleEnd":    date(func(v *view) int64 { return v.cycle.end }),
	"openedAt":    date(func(v *view) int64 { return v.when(v.cycle.opened) }),
	"issuedAt":    date(func(v *view) int64 { return v.when(v.cycle.issued) }),
	"paidAt":      date(func(v *view) int64 { return v.when(v.cycle.paid) }),
	"attemptedAt": date(func(v *view) int64 { return v.when(v.cycle.attempted(v.attempt)) }),
	"captured":    flag((*view).captured),

	"refund":        ident(refundID, byNumber),
	"refundAmount":  money(func(v *view) int64 { return v.refund.amount }),
	"refundAt":      date(func(v *view) int64 { return v.when(v.refund.opened) }),
	"refundStatus":  text((*view).refundStatus),
	"dispute":       ident(disputeID, byNumber),
	"disputeAmount": money(func(v *view) int64 { return v.dispute.amount }),
	"disputeAt":     date(func(v *view) int64 { return v.when(v.dispute.opened) }),
	"respondBy":     date(func(v *view) int64 { return v.when(v.dispute.opened) + 10*day }),

	// trim removes the comma after the last of some optional members.
	"trim": func(b []byte, _ *view) []byte { return bytes.TrimRight(b, ", \n") },
}

var commonConditions = map[string]condition{
	"oneOff":    func(v *view) bool { return v.g.oneOff },
	"trial":     func(v *view) bool { return v.g.trialEnd != 0 },
	"failing":   func(v *view) bool { return v.step.failures > 0 },
	"paid":      (*view).paid,
	"captured":  (*view).captured,
	"declined":  (*view).declined,
	"escalated": func(v *view) bool { return v.after(v.dispute.escalated) },
	"decided":   func(v *view) bool { return v.after(v.dispute.closed) },
	"lost":      (*view).lost,
}

func (v *view) refundStatus() string {
	switch {
	case v.after(v.refund.failed):
		return "failed"
	case !v.after(v.refund.settled):
		return "pending"
	case v.g.Provider == Stripe:
		return "succeeded"
	}
	return either(v.g.Provider == PayPal, "completed", "processed")
}

var providerStatuses = map[Provider]*[abandoned + 1]string{
	Stripe:   {"incomplete", "trialing", "active", "past_due", "unpaid", "active", "canceled", "canceled", "incomplete_expired"},
	PayPal:   {"APPROVAL_PENDING", "ACTIVE", "ACTIVE", "ACTIVE", "SUSPENDED", "SUSPENDED", "CANCELLED", "EXPIRED", ""},
	Razorpay: {"created", "authenticated", "active", "pending", "halted", "paused", "cancelled", "completed", "expired"},
}

// providerStatus is the provider's word for the subscription's state.
func (g *Gift) providerStatus(t *terms) string {
	switch {
	case g.Provider == Stripe && t.state == lapsed && t.endedAt != 0:
		return "canceled"
	case g.Provider == Razorpay && t.state == pending && t.latest != none:
		return "authenticated"
	}
	return providerStatuses[g.Provider][t.state]
}
