package notify

import (
	"cmp"
	"slices"
	"time"

	"pledger/ledger"
)

// lateAfter is how long after its date bad news counts as late.
const lateAfter = time.Hour

// Policy says which facts are announced, and when.
type Policy struct {
	Delay     time.Duration `json:"delay"`
	LateDelay time.Duration `json:"late_delay"`
	MaxAge    time.Duration `json:"max_age"`
	// From is the date of the oldest fact to announce. Zero means Created, which
	// New fills in.
	From    ledger.Time `json:"from"`
	Created ledger.Time `json:"created"`
	// TestMode names the providers whose test data is announced.
	TestMode []string `json:"test_mode"`
}

// terms are what the owner works under. It records them, so that a process
// with other flags lists what the owner will really do.
type terms struct {
	Policy
	// Posting says that there is an endpoint. It gets nothing that was received
	// before PostFrom, the last time that one was added.
	Posting  bool        `json:"posting"`
	PostFrom ledger.Time `json:"post_from"`
}

// from is in whole seconds, as providers' dates are.
func (p *Policy) from() ledger.Time { return cmp.Or(p.From, p.Created) / 1000 * 1000 }

// horizon returns a date such that a gift with no event as new has nothing to
// announce. It leaves room for a fact dated somewhat after its event.
func (p *Policy) horizon(now ledger.Time) ledger.Time {
	return max(p.from(), now-millis(p.MaxAge)) - millis(time.Hour)
}

// suppresses says why a fact is not announced as things stand, or returns "".
func (p *Policy) suppresses(s *ledger.Subscription, n *ledger.Earned, now ledger.Time) string {
	switch {
	case !s.Live && !slices.Contains(p.TestMode, s.Provider):
		return "it is test data, and --test-mode does not name its provider"
	case n.At < p.from():
		return "it happened before --notify-from"
	case n.Earliest < p.from():
		return "the provider gives no date for it, and it may have happened before --notify-from"
	case p.From == 0 && n.Entry.ReceivedAt < p.Created:
		// Dates in whole seconds, by another clock, cannot rule this out.
		return "an earlier ledger received it"
	case now-n.At > millis(p.MaxAge):
		return "it is older than --notify-max-age"
	}
	return n.Untrue
}

// late reports whether a fact is bad news whose good news may still be in the
// provider's retry queue.
func late(n *ledger.Earned) bool {
	return (n.Type == ledger.NoticeFailed || n.Type == ledger.NoticeLapsed) && n.Entry.ReceivedAt-n.At > millis(lateAfter)
}

// A verdict is what is to become of one fact. It has a record if its notice
// has been issued, else a reason for suppressing it, else a time when it is due.
type verdict struct {
	*ledger.Earned
	record     *record
	suppressed string
	due        ledger.Time
}

func (v *verdict) unissued() bool { return v.record == nil || v.record.State == claimed }

// judge gives the verdicts on a gift's facts, oldest first.
func (p *Policy) judge(gift *ledger.Gift, j *journal, now ledger.Time) []verdict {
	verdicts := j.pair(gift)
	var ahead ledger.Time // when the last of the older notices is due
	for i := range verdicts {
		v := &verdicts[i]
		if !v.unissued() {
			continue
		}
		if v.suppressed = p.suppresses(&gift.Subscription, v.Earned, now); v.suppressed != "" {
			continue
		}
		if late(v.Earned) {
			v.due = v.Entry.ReceivedAt + millis(p.LateDelay)
			continue
		}
		// An older fact that arrived later goes first, if that takes at most one more delay.
		v.due = v.Entry.ReceivedAt + millis(p.Delay)
		v.due = max(v.due, min(ahead, v.due+millis(p.Delay)))
		ahead = max(ahead, v.due)
	}
	return verdicts
}
