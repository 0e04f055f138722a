package demo

import (
	"slices"
	"sort"
	"time"

	"pledger/testkit/sim"
)

// turns gives Stripe half of the gifts.
var turns = []sim.Provider{sim.Stripe, sim.PayPal, sim.Stripe, sim.Razorpay}

// charity returns two years of giving up to now, and the month that follows.
func charity(now time.Time) *sim.World {
	start := now.AddDate(-2, 0, 0)
	w := sim.New(sim.Config{
		Seed: 1, Providers: turns, Gifts: 240, OneOffs: 12, Eventful: 1, Oddities: true, Replayed: 0.005, StripeTestShare: 0.03,
		Start: start, SignUps: now.Sub(start), End: now.AddDate(0, 1, 0),
	})
	for i := 0; i < len(w.Gifts); i += 20 { // some people give twice
		second := &w.Gifts[i+1].Donor
		id := second.ID
		*second = w.Gifts[i].Donor
		second.ID = id
	}
	// At their natural pace these gifts would give a watcher nothing to see. So
	// more are timed to pay in the next hours: every few seconds at first, and
	// ever more slowly, so that a demo left running stays a small charity.
	for i := range 250 {
		payment := now.Add(time.Duration(3+2*i+i*i/6) * time.Second)
		signUp := payment
		if i%5 >= 2 {
			// A renewal is paid an hour into its period.
			period := payment.Add(-time.Hour)
			if signUp = period.AddDate(0, -1-i*7%23, 0); signUp.Day() != period.Day() {
				signUp = period.AddDate(-1, 0, 0)
			}
		}
		w.Draw(turns[i%len(turns)], signUp)
	}
	for i := range 250 {
		w.Draw(turns[i%len(turns)], now.Add(3*time.Hour+time.Duration(i)*5*time.Minute))
	}
	return w
}

// deliveries returns what the providers have sent by now, and what they will send.
func deliveries(w *sim.World, now time.Time) (past, future []sim.Delivery) {
	all := slices.Concat(
		sim.Chaos{Seed: 1, Late: 0.05, Twice: 0.1, Dropped: 0.01}.Schedule(w.Between(time.Time{}, now)),
		sim.Chaos{Seed: 2, Late: 0.02, Twice: 0.2, Dropped: 0.08}.Schedule(w.Between(now, time.Time{})),
	)
	slices.SortStableFunc(all, func(a, b sim.Delivery) int { return a.Due().Compare(b.Due()) })
	n := sort.Search(len(all), func(i int) bool { return all[i].Due().After(now) })
	return all[:n], all[n:]
}

// showpiece returns the live gift whose page has the most kinds of thing on it.
func showpiece(w *sim.World, now time.Time) (best *sim.Gift) {
	most := 0
	for _, g := range w.Gifts {
		kinds := map[string]bool{}
		for _, fact := range g.Facts(now) {
			kinds[fact.Type] = true
		}
		if g.Live && len(kinds) > most {
			best, most = g, len(kinds)
		}
	}
	return best
}
