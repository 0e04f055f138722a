package ledger

import (
	"slices"
	"strings"
)

// The facts here last for a part of the history, whose start a late event can move.

// lasts gives a fact the history from its event up to another, or to the end
// if that is nil.
func (e *earnings) lasts(n *Earned, until *Entry) {
	if e.places == nil {
		e.places = make(map[*Entry]int, len(e.History))
		for i, entry := range e.History {
			e.places[entry] = i
		}
	}
	from, to := e.places[n.Entry], len(e.History)
	if until != nil {
		to = max(e.places[until], from)
	}
	n.span = e.History[from:to]
}

// dateUnless notes, unless an event announced a change, that it came at some
// time after the snapshot before the one that shows it.
func (e *earnings) dateUnless(announced bool, n *Earned) {
	if announced || n.At != n.Entry.At {
		return
	}
	for _, earlier := range slices.Backward(e.History[:e.places[n.Entry]]) {
		if n.Earliest = earlier.At; earlier.State != nil {
			break
		}
	}
}

// shownBy reports whether a provider's event near the start of a run has a
// snapshot that passes a test.
func (n *Earned) shownBy(test func(*Entry) bool) bool {
	return slices.ContainsFunc(n.span, func(e *Entry) bool {
		return e.State != nil && !e.Observed && e.At-n.At <= announcementDelay && test(e)
	})
}

// typeEnds reports whether the provider's name for an event ends in a verb.
func (e *Entry) typeEnds(verb string) bool { return strings.HasSuffix(strings.ToLower(e.Type), verb) }

func (e *earnings) ofFailureRuns() {
	for i, run := range e.FailureRuns {
		// A provider can report one failure twice: of the subscription, and as a denied payment.
		var aliases []string
		e.all = slices.DeleteFunc(e.all, func(n Earned) bool {
			same := n.Type == NoticeFailed && n.Contribution != nil && lone(n.Contribution) && !e.paidBetween(n.At, run.At)
			if same {
				aliases = append(aliases, n.ID)
			}
			return same
		})
		n := e.add(NoticeFailed, run.At, run.Entry, nil, e.Subscription.ID, run.Entry.ID)
		n.aliases = aliases
		n.unless(!run.Open, reasonPaidSince)
		var next *Entry
		if i+1 < len(e.FailureRuns) {
			next = e.FailureRuns[i+1].Entry
		}
		e.lasts(n, next)
	}
}

func (g *Gift) paidBetween(a, b Time) bool {
	for i := range g.Contributions {
		if at := g.Contributions[i].PaidAt; at >= min(a, b) && at <= max(a, b) {
			return true
		}
	}
	return false
}

func (e *earnings) ofAmendments() {
	for i, change := range e.Amendments {
		n := e.add(NoticeUpdated, change.At, change.Entry, nil, e.Subscription.ID, change.Entry.ID)
		var next *Entry
		if i+1 < len(e.Amendments) {
			next, n.Untrue = e.Amendments[i+1].Entry, "the terms have changed again"
		}
		e.lasts(n, next)
		e.dateUnless(n.shownBy(func(update *Entry) bool {
			before := update.State.Before
			return update.typeEnds("updated") && (before == nil || before.amendedBy(update.State.Terms))
		}), n)
	}
}

// interlude reports whether a status leaves a gift where it was: active before
// and after a failed attempt is one spell, and a trial is still a sign-up.
func interlude(s Status) bool { return s == PastDue || s == Trialing }

// after returns where a gift stands once it has had a status. Standing is
// never an interlude, and is "" while nothing is known.
func after(standing, s Status) Status {
	switch {
	case s == "" || interlude(s) && standing != "":
		return standing
	case s == PastDue:
		return Active
	case s == Trialing:
		return Pending
	}
	return s
}

func (e *earnings) ofRuns() {
	var standing Status
	for i, run := range e.Runs {
		if run.Inferred {
			if run.Status == Active {
				standing = Active
			}
			continue
		}
		before := after(standing, run.From)
		standing = after(before, run.Status)
		t := entryNotice(before, run.Status)
		if run.FirstSight || t == "" {
			continue
		}
		fact := []string{e.Subscription.ID, run.Entry.ID}
		if t == NoticeActivated || t == NoticeCancelled || t == NoticeCompleted {
			fact = fact[:1] // these happen once in a gift's life, whichever event shows them first
		}
		n := e.add(t, run.Since, run.Entry, nil, fact...)
		var next *Entry
		for _, later := range e.Runs[i+1:] {
			if run.Status != Active || after(Active, later.Status) != Active {
				next = later.Entry
				break
			}
		}
		e.lasts(n, next)
		e.dateUnless(n.shownBy(func(entry *Entry) bool { return entry.State.Entered || entry.typeEnds("activated") }), n)
		n.unless(next != nil || e.Subscription.Status != run.Status, "the status has changed since")
		if s := run.Entry.State; t == NoticeActivated && s != nil && !s.Entered {
			e.dateByFirstPayment(n)
		}
	}
}

// dateByFirstPayment keeps a gift whose activation never arrived from being
// welcomed at its next renewal.
func (e *earnings) dateByFirstPayment(n *Earned) {
	for i := range e.Contributions {
		if paid := e.Contributions[i].PaidAt; paid != 0 && paid < n.At {
			n.At, n.Earliest = paid, paid
		}
	}
}

// entryNotice returns the type that entry into a status earns, if any.
func entryNotice(standing, entered Status) NoticeType {
	switch entered {
	case Active:
		if standing == "" || standing == Pending {
			return NoticeActivated
		}
		if standing != Active {
			return NoticeResumed
		}
	case Paused:
		return NoticePaused
	case Lapsed:
		return NoticeLapsed
	case Cancelled:
		return NoticeCancelled
	case Completed:
		return NoticeCompleted
	}
	return ""
}
