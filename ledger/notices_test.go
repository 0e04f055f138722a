package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pledger/ledger"
	"pledger/provider"
	"pledger/provider/paypal"
	"pledger/provider/razorpay"
	"pledger/provider/stripe"
	"pledger/testkit/sim"
)

// announcer takes one gift's events, and issues every notice as soon as it is
// true: the worst case, with no delay in which the history could fill in.
type announcer struct {
	t      *testing.T
	of     *sim.Gift
	fold   ledger.Fold
	issued []ledger.Issued
}

func newAnnouncer(t *testing.T, of *sim.Gift) *announcer {
	return &announcer{t: t, of: of, fold: ledger.Fold{Rows: ledger.Memory{}}}
}

func (a *announcer) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// take applies events and returns the facts that the gift then has.
func (a *announcer) take(events ...sim.Event) []ledger.Earned {
	reader := map[sim.Provider]provider.Reader{sim.Stripe: stripe.Reader{}, sim.PayPal: paypal.Reader{}, sim.Razorpay: razorpay.Reader{}}[a.of.Provider]
	for _, e := range events {
		body := e.Body()
		identity, err := reader.Identify(http.Header{"X-Razorpay-Event-Id": {e.ID()}}, body)
		a.must(err)
		row, err := a.fold.Row(ledger.Key(reader.Name(), identity.Object))
		a.must(err)
		row.Receive(ledger.Delivery{EventID: identity.EventID, ID: 1, ReceivedAt: 1}, ledger.Revision, func() (ledger.Facts, error) {
			return reader.Read(provider.Event{ID: identity.EventID, Body: body, Live: true})
		})
	}
	a.must(a.fold.Settle(ledger.Derive))
	row, err := a.fold.Row(ledger.Key(reader.Name(), a.of.ID))
	a.must(err)
	if gift := ledger.Derive(row); gift != nil {
		return gift.Notices()
	}
	return nil
}

func (a *announcer) announce(e sim.Event) {
	earned := a.take(e)
	for i, pair := range ledger.Pair(earned, a.issued) {
		if pair < 0 && earned[i].Untrue == "" {
			a.issued = append(a.issued, earned[i].Issue())
		}
	}
}

func trueTypes(earned []ledger.Earned) (types []string) {
	for _, n := range earned {
		if n.Untrue == "" {
			types = append(types, string(n.Type))
		}
	}
	return types
}

func TestNoticesMatchTheSimulatorsFacts(t *testing.T) {
	seen := map[string]bool{}
	for _, g := range sim.New(sim.Config{Seed: 6, Providers: sim.Providers, Gifts: 600, Eventful: 5, Replayed: 0.05}).Gifts {
		earned := newAnnouncer(t, g).take(g.Events()...)
		if i := slices.IndexFunc(earned, func(n ledger.Earned) bool { return n.Earliest != n.At }); i >= 0 {
			t.Errorf("%s/%s has every webhook, and no date for its %s", g.Provider, g.ID, earned[i].Type)
		}
		got := trueTypes(earned)
		var want []string
		facts, entry := g.Facts(time.Time{}), -1
		for i, f := range facts {
			if strings.HasPrefix(f.Type, "subscription.") && f.Type != "subscription.updated" {
				entry = i
			}
		}
		for i, f := range facts {
			// The simulator ends a spell of being active at a failed attempt, and pledger does not.
			if f.Holds || i == entry && g.Truth(time.Time{}, sim.Webhooks).Status == "active" {
				want, seen[f.Type] = append(want, f.Type), true
			}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%s/%s earns\n%v, want\n%v", g.Provider, g.ID, got, want)
		}
	}
	if len(seen) != len(ledger.NoticeTypes) {
		t.Errorf("the world has only the types %v", seen)
	}
}

func TestNoOrderOfArrivalAnnouncesAFactTwice(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	for _, p := range sim.Providers {
		for _, history := range sim.Histories {
			t.Run(string(p)+" "+history.Name, func(t *testing.T) {
				for seed := range uint64(40) {
					g := sim.New(sim.Config{Seed: seed, Providers: []sim.Provider{p}, Replayed: 0.3}).Tell(p, history.Tell)
					events, a := slices.Clone(g.Events()), newAnnouncer(t, g)
					rng.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
					for _, e := range events {
						a.announce(e)
					}
					allowed := map[string]int{}
					for _, f := range g.Facts(time.Time{}) {
						allowed[f.Type]++
					}
					for _, notice := range a.issued {
						allowed[string(notice.Type)]--
					}
					// Until its sign-up arrives, an abandoned gift's failure looks like a renewal's.
					if history.Name == "abandoned" {
						delete(allowed, "payment.failed")
					}
					for kind, left := range allowed {
						if left < 0 {
							t.Fatalf("seed %d: %d more of %s than the facts allow: %+v", seed, -left, kind, a.issued)
						}
					}
				}
			})
		}
	}
}

func TestAnAbandonedSignUpEarnsNothing(t *testing.T) {
	failures := 0
	for seed := range uint64(8) {
		for _, p := range sim.Providers {
			g := sim.New(sim.Config{Seed: seed}).Tell(p, (*sim.Story).Abandon)
			a := newAnnouncer(t, g)
			for _, e := range g.Events() {
				if a.announce(e); e.Type() == "invoice.payment_failed" {
					failures++
				}
			}
			if len(a.issued) > 0 {
				t.Errorf("%s: issued %+v", p, a.issued)
			}
		}
	}
	if failures == 0 {
		t.Error("no sign-up had a failed payment")
	}
}

func TestFirstSightOfARunningGiftIsNoWelcome(t *testing.T) {
	for _, p := range sim.Providers {
		w := sim.New(sim.Config{})
		g := w.Tell(p, func(s *sim.Story) {
			s.SignUp()
			s.Pay()
			s.Renew()
			s.Fail(time.Hour)
			s.Wait(time.Hour)
			s.Pay()
		})
		later := w.Between(w.Config.Start.Add(7*24*time.Hour), time.Time{})
		if got := trueTypes(newAnnouncer(t, g).take(later...)); !slices.Equal(got, []string{"contribution.paid"}) {
			t.Errorf("%s earns %v", p, got)
		}
	}
}

// handMade derives a gift from facts, whose events are named e1, e2 and so on.
func handMade(facts ...ledger.Facts) []ledger.Earned {
	row := ledger.NewRow("stripe/sub_1")
	for i, f := range facts {
		if f.Subscription, f.Live = "sub_1", true; f.At != 0 { // an undated one stands for an event that has not arrived
			row.Receive(ledger.Delivery{EventID: fmt.Sprint("e", i+1), ID: 1}, ledger.Revision, func() (ledger.Facts, error) { return f, nil })
		}
	}
	row.Seal(ledger.Derive)
	return ledger.Derive(row).Notices()
}

func onDay(day int64) ledger.Time { return ledger.Unix(day * 86400) }

func snapshot(day int64, status ledger.Status, price int64) ledger.Facts {
	s := &ledger.State{Stage: ledger.StageRunning}
	s.Status, s.Terms = status, ledger.Terms{Price: price, Priced: true, Quantity: 1, Currency: "USD"}
	if status == ledger.Pending {
		s.Stage = ledger.StageSigningUp
	}
	return ledger.Facts{At: onDay(day), State: s}
}

func observed(f ledger.Facts) ledger.Facts { f.Observed = true; return f }

// Receivers keep these IDs. If this test fails, they would act twice: change
// the code, never the IDs.
func TestNoticeIDsNeverChange(t *testing.T) {
	bill := func(day int64, state ledger.BillState, attempt uint32, returns ...ledger.Return) ledger.Facts {
		return ledger.Facts{At: onDay(day), Currency: "USD", Returns: returns, Bill: &ledger.Bill{ID: "in_1", State: state, Amount: 900, Attempt: attempt}}
	}
	total := bill(7, ledger.BillPaid, 0)
	total.Payments = []ledger.Payment{{ID: "ch_1", Outcome: ledger.PaymentSucceeded, Amount: 900, Refunded: 300, HasRefunded: true}}
	unbilled := snapshot(12, ledger.Active, 200)
	unbilled.State.FailedAt = onDay(12)
	var got []string
	for _, n := range handMade(
		snapshot(1, ledger.Pending, 100), snapshot(2, ledger.Active, 100), bill(3, ledger.BillOpen, 1), bill(4, ledger.BillPaid, 0),
		bill(5, ledger.BillPaid, 0, ledger.Return{ID: "re_1", Payment: "ch_1", Effect: ledger.Taken, Amount: 100}),
		bill(6, ledger.BillPaid, 0, ledger.Return{ID: "dp_1", Payment: "ch_1", Kind: ledger.Dispute, Effect: ledger.Held, Amount: 100}), total,
		snapshot(8, ledger.Active, 200), snapshot(9, ledger.Paused, 200), snapshot(10, ledger.Active, 200), snapshot(11, ledger.Active, 200),
		unbilled, snapshot(13, ledger.Lapsed, 200), snapshot(14, ledger.Cancelled, 200), snapshot(15, ledger.Completed, 200),
	) {
		got = append(got, n.ID+" "+string(n.Type))
	}
	const want = `ntc_9cdbaba9b108e56311e6698d4b8ee345 subscription.activated
ntc_48e76182aa9ac0542a51c47c1f5c60ae payment.failed
ntc_ae710e412a7a5290daa96698e3508478 contribution.paid
ntc_48c0e2f0fad3815870da377190287cac contribution.refunded
ntc_de53bdb14ff0fec5e2c2fc648f9c3360 contribution.disputed
ntc_20b25eaf5775d3595fe03600acd0d306 contribution.refunded
ntc_edf5b0714e57c46efe34456bbc51b698 subscription.updated
ntc_adce72afa9c82812b97bb33786c0fbc9 subscription.paused
ntc_de3d75f44a2b548e42247b6e53ed8fed subscription.resumed
ntc_29a5f0a2bfa1fe300304255d07b6e03b payment.failed
ntc_b6016e1ca2c2ca413d8c9b86503317c9 subscription.lapsed
ntc_a2a9d4e9932aabf58e0849e47b1c9938 subscription.cancelled
ntc_4956fb188695dc0f7367fc217414d840 subscription.completed`
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestALateEventThatMovesARunEarnsNoSecondNotice(t *testing.T) {
	active, paused, lapsed := ledger.Active, ledger.Paused, ledger.Lapsed
	welcome := snapshot(3, active, 1)
	welcome.State.Entered = true
	// The second event of each is the late one.
	for name, facts := range map[string][]ledger.Facts{
		"welcome":               {snapshot(1, ledger.Pending, 1), snapshot(2, active, 1), snapshot(3, active, 1)},
		"pause":                 {snapshot(1, active, 1), snapshot(2, paused, 1), snapshot(3, paused, 1)},
		"lapse":                 {snapshot(1, active, 1), snapshot(2, lapsed, 1), snapshot(3, lapsed, 1)},
		"resumption":            {snapshot(1, paused, 1), snapshot(2, active, 1), snapshot(3, active, 1)},
		"welcome was a resumed": {{}, snapshot(2, paused, 1), welcome},
		"change":                {snapshot(1, active, 1), snapshot(2, active, 2), snapshot(3, active, 2)},
	} {
		before, after := handMade(facts[0], ledger.Facts{}, facts[2]), handMade(facts...)
		if len(before) != 1 || len(after) != 1 || before[0].Untrue != "" {
			t.Fatalf("%s: earns %+v and then %+v", name, before, after)
		}
		if pairs := ledger.Pair(after, []ledger.Issued{before[0].Issue()}); pairs[0] != 0 {
			t.Errorf("%s: would be announced again", name)
		}
	}
}

func TestASecondPauseIsAnotherFact(t *testing.T) {
	facts := []ledger.Facts{snapshot(1, ledger.Active, 1), snapshot(2, ledger.Paused, 1), snapshot(3, ledger.Active, 1), snapshot(4, ledger.Paused, 1)}
	first := handMade(facts[:2]...)[0].Issue()
	if pairs := ledger.Pair(handMade(facts...), []ledger.Issued{first}); !slices.Equal(pairs, []int{0, -1, -1}) {
		t.Errorf("pairs are %v", pairs)
	}
}

func TestAChangeThatNoEventAnnouncesIsOnlyKnownToFollowThePreviousSnapshot(t *testing.T) {
	pause, update, renewal := snapshot(400, ledger.Paused, 1), snapshot(400, ledger.Active, 2), snapshot(400, ledger.Active, 2)
	pause.State.Entered, update.Type = true, "SUBSCRIPTION.UPDATED"
	renewal.Type, renewal.State.Before = "subscription.updated", &renewal.State.Standing
	for name, c := range map[string]struct {
		then     ledger.Facts
		earliest int64
	}{
		"pause": {pause, 400}, "observed pause": {observed(snapshot(400, ledger.Paused, 1)), 1}, "later snapshot": {snapshot(400, ledger.Paused, 1), 1},
		"update": {update, 400}, "update of something else": {renewal, 1},
	} {
		if n := handMade(snapshot(1, ledger.Active, 1), c.then)[0]; n.Earliest != onDay(c.earliest) || n.At != onDay(400) {
			t.Errorf("%s: it happened from %v to %v", name, n.Earliest.Std(), n.At.Std())
		}
	}
	if earned := handMade(observed(snapshot(400, ledger.Paused, 1))); len(earned) > 0 {
		t.Errorf("first sight earns %+v", earned)
	}
}

func TestAnySignOfASuccessfulRetryOvertakesAFailure(t *testing.T) {
	failure := ledger.Facts{At: onDay(2), Currency: "USD", Bill: &ledger.Bill{ID: "in_1", State: ledger.BillOpen, Amount: 900, Attempt: 1}}
	charge := ledger.Facts{At: onDay(3), Bill: &ledger.Bill{ID: "in_1"}, Payments: []ledger.Payment{{ID: "ch_1", Outcome: ledger.PaymentSucceeded}}}
	for name, c := range map[string]struct {
		then ledger.Facts
		want int
	}{"nothing": {want: 1}, "a charge": {then: charge}, "active again": {then: snapshot(3, ledger.Active, 1)}} {
		if got := trueTypes(handMade(snapshot(1, ledger.Active, 1), failure, snapshot(2, ledger.PastDue, 1), c.then)); len(got) != c.want {
			t.Errorf("after %s it earns %v", name, got)
		}
	}
}
