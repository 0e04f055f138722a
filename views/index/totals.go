package index

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"pledger/ledger"
	"pledger/topics/store"
)

// Counts are the ledger's counts, with test data apart from live.
type Counts struct {
	Live Count `json:"live"`
	Test Count `json:"test"`
	// LastWebhook is when each provider's newest event first arrived.
	LastWebhook map[string]ledger.Time `json:"-"`
}

// Count counts the data of one mode.
type Count struct {
	Subscriptions int                   `json:"subscriptions"`
	ByStatus      map[ledger.Status]int `json:"by_status"`
	Overdue       int                   `json:"overdue" jsonschema:"Subscriptions with a payment that was expected and has not been heard of."`
	Contributions int                   `json:"contributions"`
	Events        int                   `json:"events" jsonschema:"Distinct events: those in histories, and the unlinked, unreadable and ignored."`
	Duplicates    int                   `json:"duplicates" jsonschema:"Deliveries after an event's first."`
	Late          int                   `json:"late" jsonschema:"Webhooks that arrived after a later event of their subscription."`
	Reconciled    int                   `json:"reconciled" jsonschema:"Events in histories that reconciliation brought."`
	Unlinked      int                   `json:"unlinked"`
	Unreadable    int                   `json:"unreadable"`
	Ignored       int                   `json:"ignored" jsonschema:"Events of types that pledger stores and does not use."`
}

// Counts returns the counts. Only Overdue depends on now.
func (x *Index) Counts(now time.Time) (Counts, error) {
	if err := x.table.Sync(); err != nil {
		return Counts{}, err
	}
	return x.RecentCounts(now)
}

// RecentCounts is Counts as of the index's last update. A monitor can poll it
// without making a busy view index each row again and again.
func (x *Index) RecentCounts(now time.Time) (Counts, error) {
	var counts Counts
	for _, count := range []*Count{&counts.Live, &counts.Test} {
		count.ByStatus = map[ledger.Status]int{}
		for _, status := range ledger.Statuses {
			count.ByStatus[status] = 0
		}
	}
	firstInTime := dayOf(overdueBefore(now))
	err := x.table.ReadRecent(func(*store.Store) error {
		counts.LastWebhook = maps.Clone(x.lastWebhook)
		for c, s := range x.totals {
			count := &counts.Test
			if c.live {
				count = &counts.Live
			}
			if c.measure != giftsDue || c.period < firstInTime {
				count.add(c, int(s.count), int(s.amount))
			}
		}
		return nil
	})
	return counts, err
}

func (t *Count) add(c cell, count, amount int) {
	switch c.measure {
	case gifts:
		t.Subscriptions += count
		t.ByStatus[facetOf(c.live, c.label).status] += count
		t.Contributions += amount
	case giftsDue:
		t.Overdue += count
	case lateEvents:
		t.Late += count
	case reconciledEvents:
		t.Reconciled += count
	case unlinkedEvents:
		t.Unlinked += count
	case unreadableEvents:
		t.Unreadable += count
	case ignoredEvents:
		t.Ignored += count
	}
	switch c.measure {
	case linkedEvents, unlinkedEvents, unreadableEvents, ignoredEvents:
		t.Events += count
		t.Duplicates += amount
	}
}

// Trend is how giving went over some UTC months, oldest first.
type Trend struct {
	Months []Month
	// Currencies has the one with the most recurring gifts first.
	Currencies []Currency
	// Unpriced counts the active and past-due gifts that are in no recurring
	// amount, because no event tells their amount or their interval.
	Unpriced int
}

// Month counts the gifts that began, lapsed or were cancelled in a month.
type Month struct {
	Start                  time.Time
	New, Lapsed, Cancelled int
}

// Currency is the money of one currency, in its minor unit.
type Currency struct {
	Code string
	// Recurring is what the active and past-due gifts give in an average month,
	// and Gifts is how many they are.
	Recurring int64
	Gifts     int
	// Months goes with Trend.Months.
	Months []Giving
}

// Giving is the money that moved in a month, whichever month's payment a refund
// or dispute concerns. Refunded and Disputed are less their reversals.
type Giving struct {
	// Recurring is the monthly amount at the month's end.
	Recurring                      int64
	Gross, Refunded, Disputed, Net int64
	Payments                       int
}

// Trend returns the given number of months, of which the last is now's.
func (x *Index) Trend(live bool, now time.Time, months int) (Trend, error) {
	months = max(months, 1)
	first := monthOf(ledger.TimeOf(now)) - int32(months) + 1
	trend, currencies := Trend{Months: make([]Month, months)}, map[string]*Currency{}
	for i := range trend.Months {
		trend.Months[i].Start = monthStart(first + int32(i))
	}
	err := x.table.Read(func(*store.Store) error {
		for c, s := range x.totals {
			if c.live != live {
				continue
			}
			switch i := int(c.period - first); c.measure {
			case giftsUnpriced:
				trend.Unpriced += int(s.count)
			case started, lapsed, cancelled:
				if i >= 0 && i < months {
					trend.Months[i].add(c.measure, int(s.count))
				}
			case recurring, paid, refunded, disputed:
				if currencies[c.label] == nil {
					currencies[c.label] = &Currency{Code: c.label, Months: make([]Giving, months)}
				}
				currencies[c.label].add(c.measure, i, s)
			}
		}
		return nil
	})
	for _, currency := range currencies {
		currency.finish()
		trend.Currencies = append(trend.Currencies, *currency)
	}
	slices.SortFunc(trend.Currencies, func(a, b Currency) int { return cmp.Or(b.Gifts-a.Gifts, cmp.Compare(a.Code, b.Code)) })
	return trend, err
}

func (m *Month) add(what measure, count int) {
	switch what {
	case started:
		m.New += count
	case lapsed:
		m.Lapsed += count
	case cancelled:
		m.Cancelled += count
	}
}

// add takes a cell of month i, which may lie outside Months.
func (c *Currency) add(what measure, i int, s sum) {
	if what == recurring {
		c.Recurring, c.Gifts = c.Recurring+s.amount, c.Gifts+int(s.count)
		i = max(i, 0) // the first month begins with all that came before
	}
	if i < 0 || i >= len(c.Months) {
		return
	}
	switch m := &c.Months[i]; what {
	case recurring:
		m.Recurring += s.amount
	case paid:
		m.Gross, m.Payments = m.Gross+s.amount, m.Payments+int(s.count)
	case refunded:
		m.Refunded -= s.amount
	case disputed:
		m.Disputed -= s.amount
	}
}

// finish turns the changes of rate into monthly amounts.
func (c *Currency) finish() {
	monthly := func(yearly int64) int64 { return (yearly + ratesPerMonthlyUnit/2) / ratesPerMonthlyUnit }
	var yearly int64
	for i := range c.Months {
		m := &c.Months[i]
		yearly += m.Recurring
		m.Recurring, m.Net = monthly(yearly), m.Gross-m.Refunded-m.Disputed
	}
	c.Recurring = monthly(c.Recurring)
}
