package console

import (
	"cmp"
	"fmt"
	"strings"

	"pledger/ledger"
)

// explanation tells why a gift has its status.
type explanation struct {
	// Lead is one sentence that holds the whole answer.
	Lead string
	// More says what follows from it, or has happened since.
	More []string
}

func (e *explanation) add(format string, args ...any) {
	e.More = append(e.More, fmt.Sprintf(format, args...))
}

// explain says no more than the events show: it gives a cause only if one of
// them does, and dates a change only if one of them saw it happen.
func explain(g *ledger.Gift, now ledger.Time) explanation {
	s, run := &g.Subscription, g.Runs[len(g.Runs)-1]
	provider, on, since := providerName(s.Provider), "on "+date(run.Since), "since "+date(run.Since)
	if run.FirstSight || run.Entry.Observed && run.Since == run.Entry.At {
		on, since = "on or before "+date(run.Since), "since at least "+date(run.Since)
	}

	var e explanation
	switch s.Status {
	case ledger.Pending:
		e.Lead = fmt.Sprintf("This gift is pending because %s has not confirmed that it has started, and it has been waiting %s.", provider, since)
	case ledger.Trialing:
		e.Lead = fmt.Sprintf("This gift has been in a trial period %s, so %s is not collecting its regular payments yet.", since, provider)
	case ledger.Active:
		e.Lead = fmt.Sprintf("This gift has been active %s, and pledger has seen no payment for it yet.", since)
		if s.LastPaidAt != 0 {
			e.Lead = fmt.Sprintf("This gift has been active %s, and was last paid on %s.", since, date(s.LastPaidAt))
		}
	case ledger.PastDue:
		e.Lead = fmt.Sprintf("This gift has been past due %s because %s.", since, failedAttempts(g, lastPaidBy(g, run.Since), 0))
		if s.NextRetryAt > now {
			e.add("%s will try again on %s.", provider, date(s.NextRetryAt))
		}
		e.add("The donor may need to update their payment details.")
	case ledger.Lapsed:
		e.Lead = fmt.Sprintf("This gift lapsed %s because %s, and %s stopped trying.", on, failedAttempts(g, lastPaidBy(g, run.Since), run.Since), provider)
	case ledger.Paused:
		e.Lead = fmt.Sprintf("This gift was paused in %s %s%s, so no payments are being collected.", provider, on, givenReason(s))
	case ledger.Cancelled:
		e.Lead = fmt.Sprintf("This gift was cancelled in %s %s%s.", provider, on, givenReason(s))
		if strings.HasSuffix(string(s.ProviderStatus), "expired") {
			e.Lead = fmt.Sprintf("This gift shows as cancelled because its sign-up was never finished, and %s let it expire %s.", provider, on)
		}
	case ledger.Completed:
		e.Lead = fmt.Sprintf("This gift was completed %s, when it reached the end of its agreed term.", on)
	}

	stopped := s.Status == ledger.Lapsed || s.Status == ledger.PastDue || s.EndedAt != 0
	if stopped && s.LastPaidAt > run.Since {
		e.add("A payment came in afterwards, on %s, and is counted, but %s has not reported the gift as active again.", date(s.LastPaidAt), provider)
	}
	switch {
	case s.Status == ledger.Lapsed && s.EndedAt != 0:
		e.add("It has ended for good: to give again, the donor needs to set up a new gift.")
	case s.Status == ledger.Lapsed:
		e.add("It can be restarted in %s once the donor has a way to pay that works.", provider)
	case s.EndedAt == 0 && s.CancelAt != 0:
		e.add("It is set to end on %s.", date(s.CancelAt))
	case !stopped && s.Status != ledger.Paused && s.NextPaymentAt > now:
		e.add("The next payment is expected on %s.", date(s.NextPaymentAt))
	}
	if run.Inferred {
		e.add("%s has so far told pledger only about this gift’s payments, so the status follows the latest of them.", provider)
	}
	return e
}

// lastPaidBy returns when the last payment before a moment was made, or zero.
func lastPaidBy(g *ledger.Gift, moment ledger.Time) (last ledger.Time) {
	for i := range g.Contributions {
		if paid := g.Contributions[i].PaidAt; paid < moment {
			last = max(last, paid)
		}
	}
	return last
}

// failedAttempts describes the failures after one moment and, unless it is
// zero, up to another.
func failedAttempts(g *ledger.Gift, after, until ledger.Time) string {
	// A provider may date the last failure just after the change that it caused.
	const slack = 60 * 60 * 1000
	var n, later int
	var reason string
	for _, f := range g.Failures {
		switch {
		case until != 0 && f.At > until+slack:
			later++
		case f.At > after:
			n, reason = n+1, cmp.Or(f.Reason, reason)
		}
	}
	// The provider's own count can include attempts that no event announced.
	if g.Subscription.LastPaidAt <= after {
		n = max(n, g.Subscription.FailureCount-later)
	}
	text := "its payment could not be collected"
	switch {
	case n == 1:
		text = "an attempt to collect its payment failed"
	case n > 1:
		text = number(n) + " attempts to collect its payment failed"
	}
	if reason != "" {
		text += " (" + quoted(reason) + ")"
	}
	return text
}

func givenReason(s *ledger.Subscription) string {
	switch s.StatusReason {
	case "":
		return ""
	case "cancellation_requested":
		return ", at the request of the donor or your organisation"
	case "payment_disputed":
		return " because the donor disputed a payment"
	}
	return " (" + quoted(string(s.StatusReason)) + ")"
}

// quoted marks a reason as the provider's words, which may be a donor's.
func quoted(reason string) string { return "“" + words(reason) + "”" }
