package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pledger/app"
	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/topics"
	"pledger/topics/replica"
	"pledger/topics/table"
	"pledger/views"
	"pledger/views/console"
)

// desk holds reports and notices that a healthy simulation never yields.
type desk struct {
	reports []topics.Report
	notices []ledger.NoticeReport
	err     error
}

func (d desk) Reports(context.Context, string, string, int) ([]topics.Report, error) {
	return d.reports, d.err
}

func (d desk) Report(_ context.Context, id string) (*topics.Report, error) {
	return &d.reports[slices.IndexFunc(d.reports, func(r topics.Report) bool { return r.ID == id })], d.err
}

func (d desk) Latest(context.Context) ([]topics.Report, error) { return d.reports, d.err }

func (d desk) Failed(context.Context, int) ([]ledger.NoticeReport, int, error) {
	return d.notices, len(d.notices), d.err
}

// troubled serves a console of its own, with every kind of concern and a clock
// that is ahead. Its view loads only once load is called.
func troubled(t *testing.T, ahead time.Duration, deskErr error) (v visitor, load func()) {
	w := sim.New(sim.Config{OneOffs: 12, Start: time.Now().AddDate(0, -2, 0), End: time.Now()})
	g := w.Tell(sim.Stripe, paidOnce)
	p := testkit.StartFor(t, w, func(s *app.Settings) { s.Roles = []string{app.RoleIngest, app.RoleProcessor} })
	p.Send(sim.InOrder(w.Events()))
	paid := slices.DeleteFunc(g.Events(), func(e sim.Event) bool { return e.Type() != "invoice.paid" })
	sendEdited(t, p, paid, `"usd"`, "17", paid[0].ID(), "evt_unreadable")

	now := ledger.TimeOf(time.Now())
	d := desk{err: deskErr}
	if deskErr == nil {
		d.notices = []ledger.NoticeReport{{
			Type: "contribution.paid", Provider: "stripe", SubscriptionID: g.ID, OccurredAt: now, Reason: "the endpoint answered 500", Attempts: 12,
		}}
		d.reports = []topics.Report{{
			ID: "1", Provider: "stripe", StartedAt: now, Outcome: topics.Complete, Tally: topics.Tally{Compared: 1200, Found: 2, Appended: 1, Unresolved: 1},
			NotCovered: []topics.Gap{{What: "events older than 30 days", Why: "Stripe no longer lists them"}},
			Differences: []topics.Difference{
				{Kind: "refund", Object: "re_missed", Field: "exists", Theirs: json.RawMessage(`true`)},
				{Kind: "subscription", Object: g.ID, Subscription: ledger.Text(g.ID), Field: "status", Ours: json.RawMessage(`"cancelled"`), Theirs: json.RawMessage(`"active"`), Unresolved: true},
			},
		}, {ID: "2", Provider: "paypal", StartedAt: now, Outcome: topics.Failed, Error: "PayPal refused the credentials"}}
	}

	config := p.Cluster().Config
	config.CacheDir = t.TempDir()
	cluster, err := topics.Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	rows, err := replica.Open(cluster)
	if err != nil {
		t.Fatal(err)
	}
	view, err := table.Open(cluster, rows)
	if err != nil {
		t.Fatal(err)
	}
	port := views.NewPort(views.PortConfig{Ready: view.Ready})
	service, err := views.New(port, cluster, view)
	if err != nil {
		t.Fatal(err)
	}
	console.Register(port, console.Config{
		Views: service, Reports: d, Notices: d, Connected: func() bool { return deskErr == nil },
		Now: func() time.Time { return time.Now().Add(ahead) }, Log: slog.New(slog.DiscardHandler),
	})
	server := httptest.NewServer(port.Engine)
	var running sync.WaitGroup
	t.Cleanup(func() { server.Close(); running.Wait(); view.Close(); rows.Close() })
	return visitor{t: t, origin: server.URL}, func() {
		running.Go(func() { view.Run(t.Context()) })
		if err := view.Settle(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLoadingAndThenEveryConcern(t *testing.T) {
	v, load := troubled(t, 49*time.Hour, nil)
	for _, path := range []string{"/", "/subscriptions", "/subscriptions/stripe/sub_none", "/attention"} {
		v.get(path, http.StatusServiceUnavailable).says("pledger is still loading")
	}
	load()

	headlines := []string{"Stripe has gone quiet", "1 unresolved difference with Stripe", "reconciliation with PayPal met an error", "1 unreadable event", "1 failed notice", "1 overdue gift"}
	v.get("/", http.StatusOK).says(headlines...)
	shown := v.get("/attention", http.StatusOK).says(headlines...).
		says("2 days ago", "Status cancelled active Unresolved", "PayPal refused the credentials", "The endpoint answered 500", "Given up", "invoice.paid").
		omits("re_missed")
	v.get(shown.link("Raw message"), http.StatusOK).says("invoice.paid")
	v.get(shown.link("Contribution paid"), http.StatusOK).says("This gift has been active", "could not read 1 event about this gift")
	v.get(shown.link("See all"), http.StatusOK).says("Events with no gift")
	v.get("/reconciliations", http.StatusOK).says("1 unresolved", "Failed", "1,200")
	v.get("/reconciliations/1", http.StatusOK).says("Stripe no longer lists them", "re_missed On record none yes Corrected")
}

func TestWhatCannotBeReadIsNotCalledFine(t *testing.T) {
	v, load := troubled(t, 0, errors.New("the broker is away"))
	load()
	v.get("/attention", http.StatusOK).says("Reconciliation reports could not be read", "Notices could not be read", "cannot reach its storage").omits("gone quiet")
	v.get("/reconciliations", http.StatusServiceUnavailable).says("not available just now")
}

func TestReconciliationShowsInTheReportAndTheTimeline(t *testing.T) {
	w := sim.New(sim.Config{Start: time.Now().AddDate(0, 0, -5), End: time.Now()})
	g := w.Tell(sim.Stripe, func(s *sim.Story) { s.SignUp(); p := s.Pay(); s.Wait(24 * time.Hour); s.RefundNow(p, 40) })
	api, err := sim.Serve(w)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { api.Close() })
	p := testkit.StartFor(t, w, func(s *app.Settings) {
		s.StripeAPIKey, s.StripeAPIURL, s.ReconcileEvery = sim.StripeKey, api.StripeURL, 0
	})
	p.Send(sim.InOrder(w.Between(time.Time{}, w.Config.Start.Add(12*time.Hour))))
	p.Do(http.MethodPost, "/v1/reconcile", nil)
	p.Settle()

	v := visitor{t: t, origin: p.ViewsURL()}
	report := "/reconciliations/none"
	for _, path := range v.get("/", http.StatusOK).links("") {
		if strings.HasPrefix(path, "/reconciliations/") {
			report = path
		}
	}
	v.get(report, http.StatusOK).says("Refunded $0.00 $10.00 Corrected", "Status paid partially refunded Corrected")
	v.get(pathOf(g), http.StatusOK).says("$10.00 refunded Found by reconciliation")
}
