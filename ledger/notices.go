package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// NoticeType says what a notice announces.
type NoticeType string

// The types of notice.
const (
	NoticeActivated NoticeType = "subscription.activated"
	NoticeResumed   NoticeType = "subscription.resumed"
	NoticeUpdated   NoticeType = "subscription.updated"
	NoticeFailed    NoticeType = "payment.failed"
	NoticePaid      NoticeType = "contribution.paid"
	NoticeRefunded  NoticeType = "contribution.refunded"
	NoticeDisputed  NoticeType = "contribution.disputed"
	NoticePaused    NoticeType = "subscription.paused"
	NoticeLapsed    NoticeType = "subscription.lapsed"
	NoticeCancelled NoticeType = "subscription.cancelled"
	NoticeCompleted NoticeType = "subscription.completed"
)

// NoticeTypes lists every type, in the order given to facts of one second.
var NoticeTypes = []NoticeType{
	NoticeActivated, NoticeResumed, NoticeUpdated, NoticeFailed, NoticePaid, NoticeRefunded, NoticeDisputed,
	NoticePaused, NoticeLapsed, NoticeCancelled, NoticeCompleted,
}

// Notice tells another system to act. Its documents are those of the moment it is sent.
type Notice struct {
	ID           string        `json:"id"`
	Type         NoticeType    `json:"type"`
	OccurredAt   Time          `json:"occurred_at"`
	Subscription Subscription  `json:"subscription"`
	Contribution *Contribution `json:"contribution"`
}

// Earned is a fact in a gift's history that earns a notice.
type Earned struct {
	ID   string
	Type NoticeType
	// At is the provider's date for the fact. One that only a later state shows
	// happened between Earliest and At; otherwise they are equal.
	At, Earliest Time
	// Entry is the event that it rests on.
	Entry        *Entry
	Contribution *Contribution
	// Untrue says why it must not be announced as things stand, if it must not.
	Untrue string

	// span is the part of the history for which the fact lasts, if it is a run.
	span []*Entry
	// aliases are the IDs of other facts that this one has absorbed.
	aliases []string
}

// noticeID makes an ID from a fact. Receivers keep these to recognise repeats,
// so neither this function nor what is passed to it may ever change.
func noticeID(t NoticeType, provider string, fact ...string) string {
	sum := sha256.Sum256([]byte(string(t) + "\x00" + provider + "\x00" + strings.Join(fact, "\x00")))
	return "ntc_" + hex.EncodeToString(sum[:16])
}

// Notices returns the facts that earn a notice, oldest first, those that are
// no longer true included.
func (g *Gift) Notices() []Earned {
	e := earnings{Gift: g, all: make([]Earned, 0, len(g.Contributions)+2)}
	for i := range g.Contributions {
		e.ofContribution(&g.Contributions[i], &g.Cycles[i])
	}
	e.ofFailureRuns()
	e.ofAmendments()
	e.ofRuns()
	if g.neverStarted() {
		for i := range e.all {
			e.all[i].Untrue = "the sign-up never left pending"
		}
	}
	slices.SortStableFunc(e.all, func(a, b Earned) int { return compareFacts(a.At, b.At, a.Type, b.Type) })
	return e.all
}

type earnings struct {
	*Gift
	all    []Earned
	places map[*Entry]int // in the history
}

func (e *earnings) add(t NoticeType, at Time, entry *Entry, c *Contribution, fact ...string) *Earned {
	e.all = append(e.all, Earned{ID: noticeID(t, e.Subscription.Provider, fact...), Type: t, At: at, Earliest: at, Entry: entry, Contribution: c})
	return &e.all[len(e.all)-1]
}

func (n *Earned) unless(overtaken bool, reason string) {
	if overtaken {
		n.Untrue = reason
	}
}

const reasonPaidSince = "a payment has succeeded since"

func (e *earnings) ofContribution(c *Contribution, cycle *Cycle) {
	if cycle.Paid != nil {
		e.add(NoticePaid, c.PaidAt, cycle.Paid, c, c.ID)
	}
	if cycle.Failed != nil {
		n := e.add(NoticeFailed, cycle.FailedAt, cycle.Failed, c, c.ID)
		n.unless(c.Status == ContributionVoid, "the bill has been voided since")
		n.unless(e.overtaken(c, cycle), reasonPaidSince)
	}
	for i, origin := range cycle.Refunds {
		id := string(c.Refunds[i].ID)
		if id == "" && doubtful(c.Refunds, i) {
			continue
		}
		n := e.add(NoticeRefunded, origin.At, origin.Entry, c, c.ID, cmp.Or(id, origin.Entry.ID))
		n.unless(!origin.Counts, "the refund failed or was cancelled")
		if id == "" && origin.Entry.Observed {
			n.Earliest = c.DueAt
		}
	}
	for i, origin := range cycle.Disputes {
		if origin.Echo {
			continue
		}
		n := e.add(NoticeDisputed, origin.At, origin.Entry, c, c.ID, string(c.Disputes[i].ID))
		n.unless(!origin.Counts, "the dispute holds no money: it is an inquiry, or was won")
		if origin.Entry.Observed { // an inquiry may have escalated at any time
			n.Earliest = min(n.At, c.Disputes[i].At)
		}
	}
}

// overtaken reports whether anything shows that a failed contribution's retry
// succeeded. The event that makes it paid may still be on its way.
func (g *Gift) overtaken(c *Contribution, cycle *Cycle) bool {
	if cycle.Paid != nil || slices.Contains(cycle.Outcomes(), PaymentSucceeded) || lone(c) && g.Subscription.LastPaidAt >= c.DueAt {
		return true
	}
	run, newest := g.Runs[len(g.Runs)-1], c == &g.Contributions[len(g.Contributions)-1]
	return newest && run.Status == Active && (run.From == PastDue || run.From == Lapsed) && run.Since > cycle.FailedAt
}

// lone reports whether a contribution is one attempt to pay, so that its retry
// is another contribution.
func lone(c *Contribution) bool { return len(c.Payments) == 1 && string(c.Payments[0].ID) == c.ID }

// doubtful reports whether a refund without an ID may be part of another. Times
// cannot tell which named refunds two running totals of one second counted.
func doubtful(refunds []Transaction, i int) bool {
	at := refunds[i].At
	return slices.ContainsFunc(refunds, func(r Transaction) bool { return r.ID != "" && r.At == at }) &&
		slices.ContainsFunc(refunds[:i], func(r Transaction) bool { return r.ID == "" && r.At == at })
}

// neverStarted reports whether the gift is a sign-up that has paid nothing and
// is still pending, or was abandoned while it was.
func (g *Gift) neverStarted() bool {
	pending := false
	for _, run := range g.Runs {
		switch {
		case run.Inferred:
		case run.Status == Pending, run.Status == Cancelled && run.From == Pending:
			pending = true
		default:
			return false
		}
	}
	return pending && len(g.Subscription.Totals) == 0
}
