package reconcile_test

import (
	"flag"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"pledger/testkit/sim"
	"pledger/topics"
)

var (
	seed  uint64
	gifts int
)

func TestMain(m *testing.M) {
	flag.Uint64Var(&seed, "seed", 1, "seed of the simulated charities")
	flag.IntVar(&gifts, "gifts", 25, "gifts in each simulated charity, and in the benchmark")
	_ = flag.Set("test.parallel", "6") // a service spends most of a short test starting and stopping
	m.Run()
}

// mends checks that one run gives the truth, that later ones append nothing,
// and that the lost webhooks change nothing when they come after all.
func (r *rig) mends() {
	r.t.Helper()
	if report := r.repair(); report.Appended == 0 {
		r.t.Fatal("the run found nothing to mend")
	}
	r.judge()
	r.quiet()
	r.quiet("?full=true")
	r.t.Log("delivering the lost webhooks")
	r.deliver(r.world.Events())
	r.judge()
}

func TestATenthOfTheWebhooksDropped(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, sim.New(eventful(p, gifts)))
		r.Send(sim.Chaos{Seed: seed, Dropped: 0.1, Late: 0.05, Twice: 0.05}.Schedule(r.world.Events()))
		r.mends()
	})
}

func TestEmptyLedgerAndThreeYearsOfHistory(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		config := eventful(p, gifts)
		config.Start = end.AddDate(-3, 0, 1)
		start(t, sim.New(config)).mends()
	})
}

func TestChangesReplayedUnderNewIDs(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		config := eventful(p, gifts)
		config.Start, config.Replayed, config.AllEvents = end.AddDate(0, -3, 0), 0.3, true
		r := start(t, sim.New(config))
		r.Send(sim.Chaos{Seed: seed, Dropped: 0.3}.Schedule(r.world.Events()))
		r.mends()
	})
}

// The outage falls between two runs, so only what is recent may find it.
func TestFourDayOutage(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		config := eventful(p, 6*gifts)
		config.Start, config.Interval = end.AddDate(0, 0, -25), sim.Interval{Unit: "week", Count: 1}
		r, before := start(t, sim.New(config)), end.Add(-4*day)
		r.Providers.SetTime(before)
		r.deliver(r.world.Between(config.Start, before))
		r.repair()
		r.Providers.SetTime(end)
		if report := r.repair(); report.Full || report.Appended == 0 {
			t.Fatalf("want a run of what is recent, that mends something: %s", brief(report))
		}
		r.judge()
		r.quiet()
		r.quiet("?full=true")
		r.deliver(r.world.Between(before, end))
		r.judge()
	})
}

func TestInterruptedRunResumes(t *testing.T) {
	// The service stops in the midst of a stage, at the nth request of one kind.
	cuts := map[sim.Provider]struct {
		kind *regexp.Regexp
		nth  int
	}{
		sim.Stripe:   {regexp.MustCompile(`charges.*starting_after=\w+`), 3},
		sim.PayPal:   {regexp.MustCompile(`I-\w+/transactions`), 70},
		sim.Razorpay: {regexp.MustCompile(`subscription_id=\w+`), 70},
	}
	forEach(t, func(t *testing.T, p sim.Provider) {
		config := eventful(p, 110)
		config.Start, config.SignUps, config.Eventful, config.Interval = end.AddDate(0, -5, 0), 20*day, 2, sim.Monthly
		r, cut := start(t, sim.New(config)), cuts[p]
		var asked sync.Map
		var calls, repeats atomic.Int64
		reached, released := make(chan struct{}), make(chan struct{})
		r.Providers.OnCall(func(_ sim.Provider, request *http.Request) {
			if what := cut.kind.FindString(request.URL.String()); what != "" {
				if _, again := asked.LoadOrStore(what, true); again {
					repeats.Add(1)
				}
				if calls.Add(1) == int64(cut.nth) {
					close(reached)
					<-released
				}
			}
		})
		go http.Post(r.ViewsURL()+"/v1/reconcile", "", nil) //nolint:errcheck // the stop cuts it off
		<-reached
		r.Pledger = r.Restart()
		close(released)
		if reports := r.reports(""); len(reports) != 1 || reports[0].Outcome != topics.Partial {
			t.Fatalf("want one partial report, got %+v", reports)
		}
		if report := r.repair(); !report.Resumed || repeats.Load() > int64(cut.nth*2/3) {
			t.Errorf("the run repeated %d of %d requests: %s", repeats.Load(), cut.nth, brief(report))
		}
		r.judge()
		r.quiet()
		r.quiet("?full=true")
	})
}

func TestEitherStripeShape(t *testing.T) {
	t.Parallel()
	for _, shape := range []sim.Shape{sim.OldShape, sim.BasilShape} {
		config := eventful(sim.Stripe, gifts/2)
		config.Shape = shape
		r := start(t, sim.New(config))
		r.Send(sim.Chaos{Seed: seed, Dropped: 0.2}.Schedule(r.world.Events()))
		r.mends()
	}
}
