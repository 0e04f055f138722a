package ledger

import (
	"cmp"
	"slices"
)

// One failed attempt can show in three ways, which must not be added up.
type witness uint8

const (
	announced witness = iota // an event says that an attempt on the bill failed
	declined                 // a payment is in a failed state
	implied                  // a snapshot of the bill shows earlier failures
)

// tally counts one cycle's failures by witness.
type tally [3]int

func (t *tally) count() int { return cmp.Or(max(t[announced], t[declined]), t[implied]) }

func (t *tally) add(w witness, n int) (rise int) {
	before := t.count()
	if t[w] += n; w == implied {
		t[w] = max(t[w]-n, n)
	}
	return t.count() - before
}

// trouble is the failures of one cycle.
type trouble struct {
	first      *Entry
	firstAt    Time
	attempts   []uint32
	ever, open tally
	latest     int // its latest in failures.all
}

// failures follows a gift's failed attempts, and which of them no payment has
// come after.
type failures struct {
	all  []Failure
	runs []FailureRun

	paidAt Time // the latest sign of a payment
	open   []openFailure
	billed int    // how many attempts open stands for
	times  []Time // of the failures that name no bill, sorted
	reason string // of the latest of those
	retry  Time   // likewise

	reported   int // the provider's own count
	reportedAt Time
}

type openFailure struct {
	cycle   *cycle
	at      Time
	witness witness
	n       int
}

// ofBill takes what a snapshot of a bill shows of failures.
func (f *failures) ofBill(e *Entry, c *cycle) {
	switch b := e.Bill; {
	case b.Attempt != 0:
		if c.trouble == nil || !slices.Contains(c.trouble.attempts, b.Attempt) {
			f.add(e, openFailure{c, e.At, announced, 1}, "")
			c.trouble.attempts = append(c.trouble.attempts, b.Attempt)
		}
	case b.Failures > 0 && (c.trouble == nil || b.Failures > c.trouble.ever[implied]):
		f.add(e, openFailure{c, e.dated(b.DueAt), implied, b.Failures}, "")
	}
}

func (f *failures) add(e *Entry, o openFailure, reason string) {
	c := o.cycle
	if c.trouble == nil {
		c.trouble = &trouble{first: e, firstAt: o.at}
	}
	if c.trouble.ever.add(o.witness, o.n) > 0 {
		c.trouble.latest = len(f.all)
		f.all = append(f.all, Failure{Entry: e, At: o.at, Contribution: c.id})
	}
	if latest := &f.all[c.trouble.latest]; latest.Reason == "" {
		latest.Reason = reason
	}
	f.keep(o)
}

// keep counts a failure unless a payment came after it.
func (f *failures) keep(o openFailure) {
	if o.at >= f.paidAt && o.cycle.paid == nil && !o.cycle.token {
		f.open = append(f.open, o)
		f.billed += o.cycle.trouble.open.add(o.witness, o.n)
	}
}

// ofSubscription takes what a snapshot of the subscription shows of failures.
func (f *failures) ofSubscription(e *Entry) {
	s := e.State
	if s.PaidAt > f.paidAt {
		f.paid(s.PaidAt)
	}
	if at := cmp.Or(s.FailedAt, e.At); s.Failures > 0 && at >= f.reportedAt {
		f.reported, f.reportedAt = s.Failures, at
	}
	if s.FailedAt == 0 {
		return
	}
	i, known := slices.BinarySearch(f.times, s.FailedAt)
	if !known {
		failure := Failure{Entry: e, At: s.FailedAt, Reason: s.FailureReason}
		if !f.inArrears() {
			f.runs = append(f.runs, FailureRun{Entry: e, At: s.FailedAt})
		}
		run := &f.runs[len(f.runs)-1]
		f.all, run.Failures, f.times = append(f.all, failure), append(run.Failures, failure), slices.Insert(f.times, i, s.FailedAt)
	}
	if i == len(f.times)-1 {
		f.reason, f.retry = s.FailureReason, s.RetryAt
	}
}

// paid notes a payment, or that a cycle with failures was settled.
func (f *failures) paid(at Time) {
	f.paidAt = max(f.paidAt, at)
	open := f.open
	for _, o := range open {
		o.cycle.trouble.open = tally{}
	}
	f.open, f.billed = open[:0], 0
	for _, o := range open {
		f.keep(o)
	}
}

// inArrears reports whether a failure that names no bill is later than the last payment.
func (f *failures) inArrears() bool { return len(f.times) > 0 && f.times[len(f.times)-1] > f.paidAt }

// count returns the number of failed attempts since the last payment.
func (f *failures) count() int {
	if f.reportedAt > f.paidAt {
		return max(f.billed, f.reported)
	}
	before, _ := slices.BinarySearch(f.times, f.paidAt+1)
	return max(f.billed, len(f.times)-before)
}

// nextRetry returns when the provider will try the latest failure again.
func (f *failures) nextRetry() Time {
	if f.inArrears() {
		return f.retry
	}
	if len(f.open) > 0 {
		if b := f.open[len(f.open)-1].cycle.bill; b != nil && b.State == BillOpen {
			return b.RetryAt
		}
	}
	return 0
}
