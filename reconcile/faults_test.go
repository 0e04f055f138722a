package reconcile_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"pledger/app"
	"pledger/testkit/sim"
	"pledger/topics"
)

// refused fails unless a run fails for a cause, and appends nothing.
func (r *rig) refused(cause string) {
	r.t.Helper()
	before := r.stored()
	report := r.reconcile()
	if report.Outcome != topics.Failed || report.Clean() || !strings.Contains(string(report.Error), cause) || r.stored() != before {
		r.t.Errorf("want a failed run that names %q and appends nothing: %s", cause, brief(report))
	}
}

func TestBadAnswersFailTheRunAndNotIngest(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, told(p, paid, paid))
		r.deliver(r.world.Gifts[0].Events())
		for cause, fault := range map[string]sim.Fault{
			"401":               {Status: 401},
			"429":               {Status: 429},
			"503":               {Status: 503},
			"302":               {Status: 302, Header: http.Header{"Location": {"/elsewhere"}}},
			"not a JSON object": {Body: "<html>Gateway</html>"},
			"malformed reply":   {Body: `{"data":[{"id":"sub_1"`},
			"malformed":         {Body: `{"surprise":true}`},
		} {
			r.Providers.Inject(p, fault)
			r.refused(cause)
			r.deliver(r.world.Gifts[0].Events()[:1])
			r.Providers.Heal()
		}
		r.repair()
		r.judge()
	})
}

func TestPassingFaultsAreRetried(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, told(p, paid))
		r.Providers.Inject(p, sim.Fault{Status: 429, After: 1, Times: 2, Header: http.Header{"Retry-After": {"0"}}})
		r.Providers.Inject(p, sim.Fault{Status: 500, After: 4, Times: 3})
		r.repair()
		r.judge()
	})
}

func TestOneListFailingGivesAPartialRunThatTheNextCompletes(t *testing.T) {
	paths := map[sim.Provider]string{sim.Stripe: "/v1/invoices", sim.PayPal: "/v1/reporting", sim.Razorpay: "/v1/payments"}
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, told(p, func(s *sim.Story) { s.SignUp(); s.RefundNow(s.Pay(), 40) }))
		r.Providers.SetTime(end.Add(40 * day)) // no event is listed any more
		r.Providers.Inject(p, sim.Fault{Status: 500, Path: paths[p]})
		report := r.reconcile()
		if report.Outcome != topics.Partial || report.Clean() || !strings.Contains(string(report.Error), paths[p]) || report.Appended == 0 {
			t.Fatalf("want a partial run that names the path: %s", brief(report))
		}
		r.Providers.Heal()
		r.repair()
		r.judge()
	})
}

func TestOneUnreadableGiftHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.PayPal, slices.Repeat([]func(*sim.Story){paid}, 12)...))
	r.Providers.SetTime(end.Add(40 * day))
	bad := r.world.Gifts[3]
	r.Providers.Inject(sim.PayPal, sim.Fault{Status: 500, Path: "/v1/billing/subscriptions/" + bad.ID})
	if report := r.reconcile(); report.Outcome != topics.Partial || !lists(report, r.world.Gifts[11].ID, "exists", false) {
		t.Fatalf("want the other gifts brought in: %s", brief(report))
	}
	r.Providers.Heal()
	if report := r.repair(); report.Full || !lists(report, bad.ID, "exists", false) {
		t.Fatalf("want the gift brought in without another pass: %s", brief(report))
	}
	r.judge()
}

func TestWrongCredentialsAreRefused(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		const wrong = "not-the-secret-7f3a"
		r := start(t, told(p, paid), func(s *app.Settings) {
			for _, secret := range []*string{&s.StripeAPIKey, &s.PaypalClientSecret, &s.RazorpayKeySecret} {
				if *secret != "" {
					*secret = wrong
				}
			}
		})
		r.refused("wrong or revoked")
		r.Providers.Inject(p, sim.Fault{Status: 401, Body: `{"error":{"code":"` + wrong + `","message":"` + wrong + `"},"name":"` + wrong + `"}`})
		r.refused("401")
		for _, path := range []string{"/v1/reconciliations", "/metrics"} {
			if _, body := r.Do(http.MethodGet, path, nil); strings.Contains(string(body), wrong) {
				t.Errorf("%s shows the secret", path)
			}
		}
	})
}

func TestCredentialsOfTheOtherModeAreRefused(t *testing.T) {
	t.Parallel()
	for _, p := range []sim.Provider{sim.Stripe, sim.Razorpay} { // PayPal's mode is that of its host
		start(t, told(p, paid), func(s *app.Settings) { s.TestMode = []string{string(p)} }).refused("--test-mode names")

		sandbox := sim.New(sim.Config{Providers: []sim.Provider{p}, TestMode: []sim.Provider{p}, Gifts: 2, End: end})
		r := start(t, sandbox, func(s *app.Settings) { s.TestMode = nil })
		r.refused("--test-mode does not name")
		r.Pledger = r.Restart(func(s *app.Settings) { s.TestMode = []string{string(p)} })
		r.repair()
		r.judge()
	}
}

func TestAnotherAccountIsRefused(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, told(p, paid))
		r.deliver(strangers(p).Events())
		r.refused("knows none of the ledger's subscriptions")
	})
}

// strangers are gifts that the provider of a world from told does not know.
func strangers(p sim.Provider) *sim.World {
	w := sim.New(sim.Config{Seed: 99, Providers: []sim.Provider{p}, Start: end.Add(-5 * day), End: end})
	w.Tell(p, paid)
	return w
}

func TestPayPalTokenThatExpiresMidRun(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.PayPal, paid, paid))
	r.Providers.OnCall(func(sim.Provider, *http.Request) {
		if r.Providers.Calls(sim.PayPal)%15 == 0 {
			r.Providers.ExpireTokens()
		}
	})
	r.repair()
	r.judge()
}

func TestPayPalAccountWithoutTheOptionalAPIs(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.PayPal, paid, func(s *sim.Story) { s.SignUp(); s.RefundNow(s.Pay(), 40) }))
	r.Providers.SetTime(end.Add(40 * day))
	r.Providers.Inject(sim.PayPal, sim.Fault{Status: 403, Path: "/v1/reporting"})
	report := r.reconcile()
	sale := r.world.Gifts[1].Truth(end, sim.Reconciled).Contributions[0].ID
	unavailable := slices.ContainsFunc(report.NotCovered, func(g topics.Gap) bool {
		return g.Kind == topics.GapUnavailable && strings.Contains(g.Why, "Transaction Search")
	})
	if report.Outcome != topics.Partial || !unavailable || report.Error != "" || !lists(report, sale, "refunded", true) {
		t.Fatalf("want a partial run, with the refund of unknown size unresolved: %s", brief(report))
	}
	r.Providers.Heal()
	r.repair()
	r.judge()

	// Without the list of subscriptions, the report still leads to every gift that paid.
	r = start(t, r.world)
	r.Providers.SetTime(end.Add(40 * day))
	r.through(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.URL.Path == "/v1/billing/subscriptions" {
			http.NotFound(w, request)
		} else {
			next.ServeHTTP(w, request)
		}
	})
	if report := r.reconcile(); report.Outcome != topics.Partial || !report.Clean() {
		t.Fatalf("want a partial run with nothing left open: %s", brief(report))
	}
	r.judge()
}
