package reconcile_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/topics"
)

func TestRunsComeByThemselvesAndAreListedNewestFirst(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Stripe, paid), func(s *app.Settings) { s.ReconcileEvery = 20 * time.Millisecond })
	testkit.Eventually(t, "three runs are listed", func() bool { return len(r.reports("")) >= 3 })
	r.judge()
	_, metrics := r.Do(http.MethodGet, "/metrics", nil)
	for _, want := range []string{`_runs_total{outcome="complete"`, "_api_calls_total{", "_last_complete_timestamp_seconds{", `_unresolved_differences{provider="stripe"} 0`} {
		if !strings.Contains(string(metrics), "pledger_reconcile"+want) {
			t.Errorf("the metrics lack pledger_reconcile%s", want)
		}
	}

	r.Pledger = r.Restart(func(s *app.Settings) { s.ReconcileEvery = 0 })
	r.repair() // after it, the report of a run that the restart cut short is filed too
	var ids []string
	for cursor := ""; ; {
		var page struct {
			Data []topics.Report
			Next string
		}
		r.Get("/v1/reconciliations?provider=Stripe&limit=2&cursor="+cursor, &page)
		for _, report := range page.Data {
			ids = append(ids, report.ID)
		}
		if cursor = page.Next; cursor == "" {
			break
		}
	}
	all := r.reports("")
	if !slices.EqualFunc(ids, all, func(id string, report topics.Report) bool { return id == report.ID }) || all[len(all)-1].Appended == 0 || len(r.reports("?provider=paypal")) > 0 {
		t.Errorf("the pages hold %v, and the list %d reports, of which the last should be the first run", ids, len(all))
	}
}

func TestRequestsThatCannotBeMet(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Stripe, paid))
	for query, want := range map[string]int{"provider=visa": 400, "dry_run=perhaps": 400, "provider=paypal": 409} {
		if status, answer := r.Do(http.MethodPost, "/v1/reconcile?"+query, nil); status != want {
			t.Errorf("%s: %d %s", query, status, answer)
		}
	}
}

func TestOneOwnerServesEveryProcess(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Stripe, paid), func(s *app.Settings) {
		s.Roles, s.KafkaAddr, s.SessionTimeout = []string{"ingest", "views"}, freeAddress(t), 3*time.Second
	})
	join := func(role string) *testkit.Pledger {
		return testkit.Start(t, func(s *app.Settings) {
			dir := s.DataDir
			*s = r.Settings
			s.DataDir, s.Roles, s.Brokers, s.KafkaAddr = dir, []string{role}, []string{s.KafkaAddr}, ""
		})
	}
	r.deliver(r.world.Events()[:1])
	reconcilers := []*testkit.Pledger{join("reconciler"), join("reconciler")}

	// With no processor the ledger cannot settle, and the provider is left alone.
	var processing, early atomic.Bool
	r.Providers.OnCall(func(sim.Provider, *http.Request) { early.CompareAndSwap(false, !processing.Load()) })
	time.AfterFunc(300*time.Millisecond, func() { processing.Store(true); join("processor") })
	testkit.Eventually(t, "a run is complete", func() bool { return r.reconcile().Outcome == topics.Complete }) // a handover interrupts one
	if r.judge(); early.Load() {
		t.Error("the run did not wait for the ledger to settle")
	}
	before := r.Providers.Calls(sim.Stripe)
	if report := r.quiet(); r.Providers.Calls(sim.Stripe)-before != report.Calls {
		t.Errorf("the provider got %d calls for a run of %d", r.Providers.Calls(sim.Stripe)-before, report.Calls)
	}
	for _, p := range reconcilers {
		p.Stop()
	}
}

func TestLargeRuns(t *testing.T) {
	t.Parallel()
	config := sim.Config{Gifts: 600, Start: end.AddDate(0, 0, -50), End: end.AddDate(0, 0, -40), Lasting: true, Interval: sim.Interval{Unit: "year", Count: 1}}
	r := start(t, sim.New(config))
	r.Providers.SetTime(end)
	if report := r.repair(); len(report.Differences) != 1000 || report.Found < 1200 {
		t.Errorf("want 1000 differences listed and all counted, got %d of %d", len(report.Differences), report.Found)
	}
	r.Providers.SetTime(end.Add(time.Hour))
	if report := r.quiet(); report.Calls > 10 || report.Full {
		t.Errorf("a quiet run took %d calls", report.Calls)
	}
}

func TestARunWhoseProcessDiedIsReportedAndRepeated(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Stripe, paid))
	progress := map[string]any{"id": "20260101T000000000000Z-stripe", "provider": "stripe", "stage": "reading invoices", "not_covered": []any{}}
	if err := r.Cluster().PutControl(t.Context(), "reconcile/running/stripe", progress); err != nil {
		t.Fatal(err)
	}
	r.Pledger = r.Restart(func(s *app.Settings) { s.ReconcileEvery = 1000000 * time.Hour })
	testkit.Eventually(t, "both runs are listed", func() bool { return len(r.reports("")) == 2 })
	if reports := r.reports(""); reports[0].Outcome != topics.Complete || reports[1].Outcome != topics.Partial || !strings.Contains(string(brief(reports[1])), "while reading invoices") {
		t.Errorf("got %+v", reports)
	}
}
