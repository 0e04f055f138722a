package ledger

import (
	"cmp"
	"slices"
	"strings"
)

// Issued is what must be remembered of a notice that went out, so that its
// fact is recognised in any later state of the history.
type Issued struct {
	ID   string     `json:"id"`
	Type NoticeType `json:"type"`
	At   Time       `json:"at"`
	// Event is the ID of the event that it rested on.
	Event        string `json:"event"`
	Contribution string `json:"contribution,omitempty"`
}

// Issue returns what to remember of the fact's notice.
func (n *Earned) Issue() Issued {
	// The strings are copied, since those of a row keep all of it in memory.
	issued := Issued{ID: n.ID, Type: n.Type, At: n.At, Event: strings.Clone(n.Entry.ID)}
	if n.Contribution != nil {
		issued.Contribution = strings.Clone(n.Contribution.ID)
	}
	return issued
}

// CompareIssued orders notices by when their facts happened.
func CompareIssued(a, b Issued) int {
	return cmp.Or(compareFacts(a.At, b.At, a.Type, b.Type), strings.Compare(a.ID, b.ID))
}

func compareFacts(aAt, bAt Time, a, b NoticeType) int {
	if aAt != bAt {
		return cmp.Compare(aAt, bAt)
	}
	return slices.Index(NoticeTypes, a) - slices.Index(NoticeTypes, b)
}

// Pair returns, for each of a gift's facts, the index of the notice that was
// issued for it, or -1. IDs alone cannot tell: a late event can move the start
// of a run, name a refund that was known from a running total, or show that a
// reversal carried out a dispute.
func Pair(earned []Earned, issued []Issued) []int {
	pairs, byID := make([]int, len(earned)), make(map[string]int, len(issued))
	for j := range issued {
		byID[issued[j].ID] = j + 1
	}
	for i := range earned {
		n := &earned[i]
		if pairs[i] = byID[n.ID] - 1; pairs[i] < 0 && n.span != nil {
			pairs[i] = slices.IndexFunc(issued, n.spans)
		}
	}
	var renamed []int
	for j, notice := range issued {
		if (notice.Type == NoticeRefunded || notice.Type == NoticeDisputed) && !slices.Contains(pairs, j) {
			renamed = append(renamed, j)
		}
	}
	// The oldest has the fewest facts to choose from, so it chooses first.
	slices.SortStableFunc(renamed, func(a, b int) int { return cmp.Compare(issued[a].At, issued[b].At) })
	for _, j := range renamed {
		if i := successor(earned, pairs, issued[j]); i >= 0 {
			pairs[i] = j
		}
	}
	return pairs
}

// spans reports whether a notice was issued for some part of this run.
func (n *Earned) spans(notice Issued) bool {
	active := func(t NoticeType) bool { return t == NoticeActivated || t == NoticeResumed }
	alike := notice.Type == n.Type || active(notice.Type) && active(n.Type)
	return slices.Contains(n.aliases, notice.ID) ||
		alike && notice.Contribution == "" && slices.ContainsFunc(n.span, func(e *Entry) bool { return e.ID == notice.Event })
}

// datingSlack is how much later than a running total the provider may date the
// refund that it counted.
const datingSlack = Time(60 * 1000)

// successor finds the unpaired refund or dispute that took the place of one
// which has left the history: the nearest in time. A later refund is another one.
func successor(earned []Earned, pairs []int, gone Issued) int {
	distance := func(i int) Time { return max(earned[i].At-gone.At, gone.At-earned[i].At) }
	best := -1
	for i := range earned {
		n := &earned[i]
		if pairs[i] < 0 && n.Type == gone.Type && n.Contribution.ID == gone.Contribution &&
			(n.Type == NoticeDisputed || n.At <= gone.At+datingSlack) && (best < 0 || distance(i) < distance(best)) {
			best = i
		}
	}
	return best
}

// NoticeStatus says what has become of a notice.
type NoticeStatus string

// The statuses of a notice. A failed one's last delivery failed, and it may
// have another coming.
const (
	Waiting    NoticeStatus = "waiting"
	Sent       NoticeStatus = "sent"
	Failed     NoticeStatus = "failed"
	Suppressed NoticeStatus = "suppressed"
)

// NoticeStatuses lists every NoticeStatus.
var NoticeStatuses = []NoticeStatus{Waiting, Sent, Failed, Suppressed}

// NoticeReport tells an operator what has become of a notice, and why.
type NoticeReport struct {
	ID             string       `json:"id"`
	Type           NoticeType   `json:"type"`
	Provider       string       `json:"provider"`
	SubscriptionID string       `json:"subscription_id"`
	ContributionID Text         `json:"contribution_id"`
	OccurredAt     Time         `json:"occurred_at"`
	Event          string       `json:"event"`
	Status         NoticeStatus `json:"status"`
	Reason         Text         `json:"reason"`
	// Attempts counts its POSTs.
	Attempts  int  `json:"attempts"`
	UpdatedAt Time `json:"updated_at"`
	// NextAttemptAt is zero if nothing more will be tried unasked.
	NextAttemptAt Time `json:"next_attempt_at"`
}

// NoticeFilter picks notices. An empty field picks all.
type NoticeFilter struct {
	Status                   NoticeStatus
	Type                     NoticeType
	Provider, SubscriptionID string
}
