package index

import (
	"cmp"
	"slices"
	"time"

	"pledger/ledger"
)

// measure says what a cell counts.
type measure uint8

// The measures, with their label, their period, and what the amount holds.
const (
	gifts            measure = iota // facet; contributions
	giftsDue                        // facet, day
	giftsUnpriced                   // recurring, but with no known amount or interval
	linkedEvents                    // duplicates
	lateEvents                      //
	reconciledEvents                //
	ignoredEvents                   // duplicates
	unlinkedEvents                  // provider; duplicates
	unreadableEvents                // provider; duplicates
	started                         // month
	lapsed                          // month
	cancelled                       // month
	recurring                       // currency, month; the change of the yearly amount
	paid                            // currency, month; money
	refunded                        // currency, month; money
	disputed                        // currency, month; money
)

// cell names one running total.
type cell struct {
	measure measure
	live    bool
	period  int32
	label   string
}

type sum struct{ count, amount int64 }

func (s sum) plus(other sum, times int64) sum {
	return sum{s.count + times*other.count, s.amount + times*other.amount}
}

// tally is what a row adds to a cell.
type tally struct {
	cell cell
	sum  sum
}

func (s *summary) count(c cell, count, amount int64) {
	if last := len(s.tallies) - 1; last >= 0 && s.tallies[last].cell == c {
		s.tallies[last].sum = s.tallies[last].sum.plus(sum{count, amount}, 1)
	} else {
		s.tallies = append(s.tallies, tally{c, sum{count, amount}})
	}
}

func monthOf(t ledger.Time) int32 {
	year, month, _ := t.Std().Date()
	return int32(year*12 + int(month) - 1)
}

func monthStart(month int32) time.Time {
	return time.Date(0, time.Month(month+1), 1, 0, 0, 0, 0, time.UTC)
}

func (s *summary) countGift(f facet, gift *ledger.Gift) {
	var duplicates, late, reconciled int64
	isLate := Late(gift.History)
	for i, e := range gift.History {
		duplicates += int64(e.Repeats)
		if isLate[i] {
			late++
		}
		if e.Source == ledger.Reconciliation {
			reconciled++
		}
	}
	s.count(cell{measure: gifts, live: f.live, label: f.label()}, 1, int64(len(gift.Contributions)))
	s.count(cell{measure: linkedEvents, live: f.live}, int64(len(gift.History)), duplicates)
	s.count(cell{measure: lateEvents, live: f.live}, late, 0)
	s.count(cell{measure: reconciledEvents, live: f.live}, reconciled, 0)
	s.countRuns(gift)
	s.countRecurring(gift)
	for _, m := range gift.Movements() {
		c := cell{paid, f.live, monthOf(m.At), m.Currency}
		switch m.Kind {
		case ledger.MovementRefund, ledger.MovementRefundReversed:
			c.measure = refunded
		case ledger.MovementDispute, ledger.MovementDisputeReversed:
			c.measure = disputed
		}
		s.count(c, 1, m.Amount)
	}
}

// countRuns counts a gift's start and its endings. A sign-up that never left
// pending is neither new nor lost.
func (s *summary) countRuns(gift *ledger.Gift) {
	doc := &gift.Subscription
	begun := doc.LastPaidAt != 0 || slices.ContainsFunc(gift.Runs, func(r ledger.Run) bool {
		return r.Status != ledger.Pending && r.Status != ledger.Cancelled && (r.Status != ledger.PastDue || !r.Inferred)
	})
	if !begun {
		return
	}
	s.count(cell{measure: started, live: doc.Live, period: monthOf(cmp.Or(doc.StartedAt, gift.Runs[0].Since))}, 1, 0)
	for _, run := range gift.Runs {
		switch run.Status {
		case ledger.Lapsed:
			s.count(cell{measure: lapsed, live: doc.Live, period: monthOf(run.Since)}, 1, 0)
		case ledger.Cancelled:
			s.count(cell{measure: cancelled, live: doc.Live, period: monthOf(run.Since)}, 1, 0)
		}
	}
}

// recurs reports whether a gift of this status is part of the recurring amount.
func recurs(status ledger.Status) bool { return status == ledger.Active || status == ledger.PastDue }

// rate is what a gift gives in a year, in thousandths of the minor unit, so
// that a total is rounded once and not for each gift.
type rate struct {
	currency string
	yearly   int64
}

const ratesPerMonthlyUnit = 12 * 1000

var timesAYear = map[string]int64{"day": 365, "week": 52, "month": 12, "year": 1}

// rateOf uses the document's terms for whatever the given ones do not tell. The
// rate is zero if neither does.
func rateOf(terms ledger.Terms, doc *ledger.Subscription) rate {
	amount, known := terms.Amount()
	if !known && doc.Amount != nil {
		amount, terms.Currency, known = *doc.Amount, string(doc.Currency), true
	}
	if terms.Interval == "" && doc.IntervalCount != nil {
		terms.IntervalCount = *doc.IntervalCount
	}
	times, currency := timesAYear[cmp.Or(terms.Interval, string(doc.Interval))], cmp.Or(terms.Currency, string(doc.Currency))
	if !known || times == 0 || currency == "" {
		return rate{}
	}
	return rate{currency, amount * times * 1000 / int64(max(terms.IntervalCount, 1))}
}

// countRecurring counts each change of the gift's rate in its month. The
// changes add up to the rate that the document gives.
func (s *summary) countRecurring(gift *ledger.Gift) {
	doc, runs, amendments := &gift.Subscription, gift.Runs, gift.Amendments
	var status ledger.Status
	var before rate
	var at ledger.Time
	for len(runs)+len(amendments) > 0 {
		if len(amendments) == 0 || len(runs) > 0 && runs[0].Since <= amendments[0].At {
			at, status, runs = max(at, runs[0].Since), runs[0].Status, runs[1:]
		} else {
			at, amendments = max(at, amendments[0].At), amendments[1:]
		}
		var now rate
		if recurs(status) {
			var terms ledger.Terms
			if len(amendments) > 0 {
				terms = amendments[0].From
			}
			now = rateOf(terms, doc)
		}
		if now != before && before != (rate{}) {
			s.count(cell{recurring, doc.Live, monthOf(at), before.currency}, -1, -before.yearly)
		}
		if now != before && now != (rate{}) {
			s.count(cell{recurring, doc.Live, monthOf(at), now.currency}, 1, now.yearly)
		}
		before = now
	}
	if recurs(status) && before == (rate{}) {
		s.count(cell{measure: giftsUnpriced, live: doc.Live}, 1, 0)
	}
}
