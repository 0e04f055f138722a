package reconcile_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pledger/app"
	"pledger/testkit/sim"
	"pledger/topics"
)

// through restarts the service with a handler between it and the provider.
func (r *rig) through(handle func(w http.ResponseWriter, request *http.Request, next http.Handler)) {
	r.Pledger = r.Restart(func(s *app.Settings) {
		origin := map[sim.Provider]*string{sim.Stripe: &s.StripeAPIURL, sim.PayPal: &s.PaypalAPIURL, sim.Razorpay: &s.RazorpayAPIURL}[r.provider]
		target, err := url.Parse(*origin)
		if err != nil {
			r.t.Fatal(err)
		}
		next := httputil.NewSingleHostReverseProxy(target)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { handle(w, request, next) }))
		r.t.Cleanup(server.Close)
		*origin = server.URL
	})
}

// ignore makes the provider ignore some parameters.
func (r *rig) ignore(params ...string) {
	r.through(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		query := request.URL.Query()
		for _, param := range params {
			query.Del(param)
		}
		request.URL.RawQuery = query.Encode()
		next.ServeHTTP(w, request)
	})
}

// rewrite changes the provider's answers.
func (r *rig) rewrite(change func(path string, body []byte) []byte) {
	r.through(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, request)
		w.Header().Set("Date", answer.Header().Get("Date"))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(change(request.URL.Path, answer.Body.Bytes()))
	})
}

func TestIgnoredFiltersAndExpansions(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		config := eventful(p, 8)
		config.Oddities, config.Shape = false, sim.BasilShape // a new address shows only in an expanded customer
		r := start(t, sim.New(config))
		r.ignore("expand[]", "count", "from", "to", "status_updated_after", "update_time_after", "page_size")
		r.repair()
		r.judge()
		r.quiet()
	})
}

func TestStripeKeyThatMayNotReadFeesOrCustomers(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Stripe, paid))
	r.through(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if asked := request.URL.String(); strings.Contains(asked, "balance_transaction") || strings.Contains(asked, "customer") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			next.ServeHTTP(w, request)
		}
	})
	report := r.repair()
	if !slices.ContainsFunc(report.NotCovered, func(g topics.Gap) bool { return g.What == "fees" }) || !lists(report, r.world.Gifts[0].ID, "exists", false) {
		t.Errorf("want the gift brought in, and the fees named as missing: %s", brief(report))
	}
}

func TestStripeObjectsOfTheOtherModeAreRefused(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Stripe, paid))
	live := regexp.MustCompile(`"livemode":\s*true`)
	r.rewrite(func(_ string, body []byte) []byte { return live.ReplaceAll(body, []byte(`"livemode":false`)) })
	r.refused("--test-mode")
}

func TestAPagingLinkIsNotFollowedToAnotherOrigin(t *testing.T) {
	t.Parallel()
	var visits, links atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer elsewhere.Close()
	r := start(t, told(sim.PayPal, slices.Repeat([]func(*sim.Story){paid}, 45)...))
	own := regexp.MustCompile(`"href":"http://[^/]+`)
	r.rewrite(func(path string, body []byte) []byte {
		if strings.HasSuffix(path, "events") && bytes.Contains(body, []byte(`"rel":"next"`)) {
			links.Add(1)
		}
		return own.ReplaceAll(body, []byte(`"href":"`+elsewhere.URL))
	})
	report := r.repair()
	if visits.Load() > 0 || links.Load() == 0 || report.Appended < len(r.world.Events()) {
		t.Errorf("%d requests went elsewhere, after %d links; %d of %d events came in", visits.Load(), links.Load(), report.Appended, len(r.world.Events()))
	}
}

func TestAListThatNeverEndsIsMalformed(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Stripe, paid))
	more := regexp.MustCompile(`"has_more":\s*false`)
	r.rewrite(func(path string, body []byte) []byte {
		if path == "/v1/refunds" {
			return more.ReplaceAll(body, []byte(`"has_more":true`))
		}
		return body
	})
	if report := r.reconcile(); report.Outcome != topics.Partial || !strings.Contains(string(report.Error), "/v1/refunds gave a malformed reply") {
		t.Errorf("want a partial run: %s", brief(report))
	}
}

func TestAnUnreadableObjectIsNotAppended(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Razorpay, paid))
	r.rewrite(func(_ string, body []byte) []byte {
		return bytes.ReplaceAll(body, []byte(`"captured",`), []byte(`"levitating",`))
	})
	report := r.reconcile()
	var unreadable struct{ Data []any }
	if r.Get("/v1/unreadable", &unreadable); report.Outcome != topics.Partial || len(unreadable.Data) > 0 {
		t.Errorf("want a partial run and no unreadable event, got %d: %s", len(unreadable.Data), brief(report))
	}
}

func TestPayPalTransactionsThatAreCutShort(t *testing.T) {
	t.Parallel()
	config := eventful(sim.PayPal, 3)
	config.Lasting, config.SignUps, config.Interval = true, day, sim.Interval{Unit: "month", Count: 1}
	r := start(t, sim.New(config))
	r.Providers.Inject(sim.PayPal, sim.Fault{Status: 403, Path: "/v1/reporting"})
	r.rewrite(func(path string, body []byte) []byte {
		if strings.HasPrefix(path, "/v1/billing/") && bytes.Count(body, []byte("amount_with_breakdown")) > 5 {
			return []byte(`{"total_items":99,"total_pages":2,"transactions":[]}`)
		}
		return body
	})
	r.reconcile()
	for _, g := range r.world.Gifts {
		var list struct{ Data []any }
		r.Get("/v1/subscriptions/paypal/"+g.ID+"/contributions", &list)
		if want := len(g.Truth(end, sim.Reconciled).Contributions); len(list.Data) != want {
			t.Errorf("%s has %d of %d contributions", g.ID, len(list.Data), want)
		}
	}
}
