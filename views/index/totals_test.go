package index_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"pledger/ledger"
	"pledger/testkit/sim"
	"pledger/testkit/viewtest"
	"pledger/views/index"
)

// Each month's figures must be what the simulator's truth was at that month's end.
func TestTrendMatchesTheTruthMonthByMonth(t *testing.T) {
	t.Parallel()
	const months = 10
	end := start.AddDate(0, months, 0).Add(-time.Second)
	w := sim.New(sim.Config{Seed: 3, Gifts: 120, Eventful: 5, StripeTestShare: 0.2, Start: start, End: end})
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	log.Deliver(sim.Usual.Schedule(w.Events()))
	v := log.Open().Start().CatchUp()

	for _, live := range []bool{true, false} {
		trend, err := v.Index.Trend(live, end, months)
		must(t, err)
		if len(trend.Currencies) < 2 {
			t.Fatalf("too few currencies to tell them apart: %+v", trend.Currencies)
		}
		for _, currency := range trend.Currencies {
			var gross, net, payments int64
			for i, month := range currency.Months {
				at := start.AddDate(0, i+1, 0).Add(-time.Second)
				var want sim.Totals
				var yearly float64
				for _, g := range w.Gifts {
					truth := g.Truth(at, sim.Webhooks)
					if truth == nil || g.Live != live || truth.Currency != currency.Code {
						continue
					}
					want.Gross, want.Retained, want.Count = want.Gross+truth.Totals.Gross, want.Retained+truth.Totals.Retained, want.Count+truth.Totals.Count
					if truth.Status == "active" || truth.Status == "past_due" {
						times := map[string]float64{"day": 365, "week": 52, "month": 12, "year": 1}[truth.Interval.Unit]
						yearly += float64(truth.Amount) * times / float64(truth.Interval.Count)
					}
				}
				gross, net, payments = gross+month.Gross, net+month.Net, payments+int64(month.Payments)
				what := fmt.Sprintf("live %t, %s by %s", live, currency.Code, at.Format(time.DateOnly))
				equal(t, what, sim.Totals{Count: payments, Gross: gross, Retained: net}, want)
				equal(t, what+", recurring", month.Recurring, int64(math.Round(yearly/12)))
			}
			equal(t, currency.Code+" now", currency.Recurring, currency.Months[months-1].Recurring)
		}
	}
}

func TestNewLapsedAndUnpricedGifts(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	become := func(id string, month int, status ledger.Status, change func(*ledger.State)) {
		facts := running(id, start.AddDate(0, month, 3), ledger.Donor{})
		facts.State.Status, facts.State.Word = status, string(status)
		if change != nil {
			change(facts.State)
		}
		tell(log, facts)
	}
	become("sub_lapses", 0, ledger.Active, nil)
	become("sub_lapses", 2, ledger.Lapsed, nil)
	become("sub_leaves", 1, ledger.Active, func(s *ledger.State) { s.Price, s.Interval = 12000, "year" })
	become("sub_leaves", 2, ledger.Cancelled, func(s *ledger.State) { s.Price, s.Interval = 12000, "year" })
	become("sub_abandoned", 1, ledger.Pending, func(s *ledger.State) { s.Stage = ledger.StageSigningUp })
	become("sub_abandoned", 2, ledger.Cancelled, nil)
	become("sub_unpriced", 2, ledger.Active, func(s *ledger.State) { s.Terms = ledger.Terms{} })

	trend, err := log.Open().Start().CatchUp().Index.Trend(true, start.AddDate(0, 2, 20), 2)
	must(t, err)
	equal(t, "the trend", trend, index.Trend{
		Months:     []index.Month{{Start: start.AddDate(0, 1, 0), New: 1}, {Start: start.AddDate(0, 2, 0), New: 1, Lapsed: 1, Cancelled: 1}},
		Currencies: []index.Currency{{Code: "USD", Months: []index.Giving{{Recurring: 3500}, {}}}},
		Unpriced:   1,
	})
}

func TestOverdue(t *testing.T) {
	day := func(n int) ledger.Time { return ledger.TimeOf(start.AddDate(0, 0, n).Add(10 * time.Hour)) }
	for name, c := range map[string]struct {
		doc  ledger.Subscription
		from int // the first day on which it is overdue, or 0
	}{
		"active":                       {ledger.Subscription{Status: ledger.Active, LastPaidAt: day(0), NextPaymentAt: day(31)}, 34},
		"trial":                        {ledger.Subscription{Status: ledger.Trialing, NextPaymentAt: day(14)}, 17},
		"paid with no new date":        {ledger.Subscription{Status: ledger.Active, LastPaidAt: day(0), NextPaymentAt: day(0), Interval: "week"}, 10},
		"paid at an unknown interval":  {ledger.Subscription{Status: ledger.Active, LastPaidAt: day(0), NextPaymentAt: day(0)}, 0},
		"a retry that was not heard":   {ledger.Subscription{Status: ledger.PastDue, NextPaymentAt: day(31), NextRetryAt: day(3)}, 6},
		"ends before the next payment": {ledger.Subscription{Status: ledger.Active, NextPaymentAt: day(31), CancelAt: day(31)}, 0},
		"paused":                       {ledger.Subscription{Status: ledger.Paused, NextPaymentAt: day(31)}, 0},
	} {
		for n := range 400 {
			if got := index.Overdue(&c.doc, start.AddDate(0, 0, n)); got != (c.from > 0 && n >= c.from) {
				t.Errorf("%s: overdue is %t on day %d", name, got, n)
				break
			}
		}
	}
}
