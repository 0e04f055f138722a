package index

import (
	"time"

	"pledger/ledger"
)

// Late tells, for each event of a history, whether it is a webhook that arrived
// after another one which happened in a later second.
func Late(history []*ledger.Entry) []bool {
	const never = ledger.Time(1<<63 - 1)
	late := make([]bool, len(history))
	later, seen := never, never // the first receipts of the later seconds, and of all so far
	for i := len(history) - 1; i >= 0; i-- {
		e := history[i]
		if i+1 < len(history) && e.At < history[i+1].At {
			later = seen
		}
		if e.Source == ledger.Webhook {
			late[i], seen = e.ReceivedAt > later, min(seen, e.ReceivedAt)
		}
	}
	return late
}

const day = 24 * time.Hour

func dayOf(t ledger.Time) int32 { return int32(int64(t) / day.Milliseconds()) }

// Expected returns when a gift's next attempt to pay is due, or zero if none is
// or that cannot be told.
func Expected(doc *ledger.Subscription) ledger.Time {
	expected := doc.NextPaymentAt
	switch {
	case doc.Status == ledger.PastDue:
		expected = doc.NextRetryAt
	case doc.Status != ledger.Active && doc.Status != ledger.Trialing:
		return 0
	case doc.LastPaidAt != 0 && expected.Std().Sub(doc.LastPaidAt.Std()) < day/2:
		// That payment has come. PayPal, for one, sends no new date with it.
		expected = intervalAfter(doc.LastPaidAt, doc)
	}
	if doc.CancelAt != 0 && doc.CancelAt <= expected {
		return 0
	}
	return expected
}

func intervalAfter(t ledger.Time, doc *ledger.Subscription) ledger.Time {
	n := 1
	if doc.IntervalCount != nil {
		n = *doc.IntervalCount
	}
	switch doc.Interval {
	case "day":
		return ledger.TimeOf(t.Std().AddDate(0, 0, n))
	case "week":
		return ledger.TimeOf(t.Std().AddDate(0, 0, 7*n))
	case "month":
		return ledger.TimeOf(t.Std().AddDate(0, n, 0))
	case "year":
		return ledger.TimeOf(t.Std().AddDate(n, 0, 0))
	}
	return 0
}

// overdueBefore is the time before which an expected payment is overdue: two
// whole UTC days have passed since its day. Providers bill up to a day late.
func overdueBefore(now time.Time) ledger.Time { return ledger.TimeOf(now.Truncate(day).Add(-2 * day)) }

// Overdue reports whether a payment was expected and has not been heard of.
func Overdue(doc *ledger.Subscription, now time.Time) bool {
	expected := Expected(doc)
	return expected != 0 && expected < overdueBefore(now)
}
