package ledger

import "cmp"

// course follows the subscription itself through its history.
type course struct {
	state *State // the snapshot that stands
	// lapsed says whether failures explain a pause that gave no cause.
	lapsed    bool
	startedAt Time
	endedAt   Time
	terms     Terms
	plans     map[string]Terms // as reconciliation read them

	runs       []Run
	amendments []Amendment
}

// supersedes reports whether a later event's snapshot replaces the old one.
func (s *State) supersedes(old *State) bool {
	if s.Stage != old.Stage {
		return s.Stage > old.Stage
	}
	return s.Stage == StageEnded || s.Since == 0 || s.Since >= old.Since
}

// describe takes a snapshot, and reports whether it now stands.
func (c *course) describe(e *Entry, failing bool) bool {
	s, old := e.State, c.state
	if old != nil && !s.supersedes(old) {
		c.startedAt = cmp.Or(c.startedAt, s.StartedAt)
		return false
	}
	c.state, c.startedAt = s, cmp.Or(s.StartedAt, c.startedAt)
	c.lapsed = s.Unexplained && (failing || c.lapsed)
	if s.Stage == StageEnded {
		c.endedAt = cmp.Or(s.Since, c.endedAt, e.At)
	}
	if old == nil && s.Before != nil {
		c.terms = s.Before.Terms
	}
	if s.Terms != c.terms && (s.Plan != "" || s.Priced || s.Currency != "") {
		before := c.terms
		if c.terms = c.complete(s.Terms); before.amendedBy(c.terms) {
			c.amendments = append(c.amendments, Amendment{Entry: e, At: e.At, From: before, To: c.terms})
		}
	}
	if e.Observed && s.Plan != "" && s.Interval != "" {
		if c.plans == nil {
			c.plans = map[string]Terms{}
		}
		c.plans[s.Plan] = s.Terms
	}
	return true
}

// complete adds the price and interval to terms that only name their plan.
func (c *course) complete(t Terms) Terms {
	if plan, known := c.plans[t.Plan]; known && t.Interval == "" {
		t.Interval, t.IntervalCount = plan.Interval, plan.IntervalCount
		if !t.Priced {
			t.Price, t.Priced, t.Currency = plan.Price, plan.Priced, plan.Currency
		}
	}
	return t
}

func (t Terms) amendedBy(u Terms) bool {
	if differ(t.Plan, u.Plan) || differ(t.Interval, u.Interval) || differ(t.IntervalCount, u.IntervalCount) {
		return true
	}
	before, known := t.Amount()
	if after, alsoKnown := u.Amount(); known && alsoKnown {
		return before != after || t.Currency != u.Currency
	}
	return differ(t.Quantity, u.Quantity)
}

// differ reports whether two values are both known and not the same.
func differ[T comparable](a, b T) bool {
	var unknown T
	return a != b && a != unknown && b != unknown
}

// status returns the status that the standing snapshot and the failures give.
func (c *course) status(inArrears bool) Status {
	switch {
	case c.lapsed:
		return Lapsed
	case c.state.Status == Active && inArrears:
		return PastDue
	}
	return c.state.Status
}

// current returns the current run, or nil before the first.
func (c *course) current() *Run {
	if len(c.runs) == 0 {
		return nil
	}
	return &c.runs[len(c.runs)-1]
}

// infer notes the status that the contributions suggest.
func (c *course) infer(e *Entry, status Status, since Time) {
	if run := c.current(); run == nil || run.Status != status {
		c.runs = append(c.runs, Run{Status: status, Entry: e, Since: since, FirstSight: true, Inferred: true})
	}
}

// announcementDelay is how long after a run began an event can still be the
// announcement of it. A payment's event often precedes the activation's.
const announcementDelay = Time(24 * 60 * 60 * 1000)

// enter notes the status after an event. If the event's snapshot stands, old
// is the one that it replaced. Own is the provider's date for the status.
func (c *course) enter(e *Entry, status Status, old *State, own Time) {
	s, run := c.state, c.current()
	announces := e.State == s && s.Entered
	if run != nil && run.Status == status {
		if run.FirstSight && announces && e.At-run.Since <= announcementDelay {
			run.FirstSight, run.From = false, s.From
		}
		run.Inferred = false
		return
	}
	next := Run{Status: status, Entry: e, Since: e.dated(own), FirstSight: old == nil && !announces}
	if old != nil {
		next.From, next.Since = run.Status, max(next.Since, run.Since)
		next.FirstSight = old.Stage == StageEnded // only a better account of the same end
	}
	if announces && s.From != "" && (old == nil || s.Before != nil) {
		next.From = s.From
	}
	c.runs = append(c.runs, next)
}
