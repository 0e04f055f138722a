package reconcile_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"testing"
	"time"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/demo"
	"pledger/testkit/sim"
	"pledger/topics"
)

const day = 24 * time.Hour

// end is when the tests' worlds stop, and the providers' clocks with them.
var end = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// rig is a service with the keys of a simulated provider.
type rig struct {
	*testkit.Pledger
	t        testing.TB
	world    *sim.World
	provider sim.Provider
}

// eventful is a charity of two years to which everything happens.
func eventful(p sim.Provider, gifts int) sim.Config {
	return sim.Config{
		Seed: seed, Providers: []sim.Provider{p}, Gifts: gifts, OneOffs: 5, Start: end.AddDate(-1, -6, 0), End: end, Eventful: 5, Oddities: true,
	}
}

// told is a world of scripted gifts that start ten days before its end.
func told(p sim.Provider, stories ...func(*sim.Story)) *sim.World {
	w := sim.New(sim.Config{Providers: []sim.Provider{p}, Start: end.Add(-10 * day), End: end, SignUps: time.Hour})
	for _, story := range stories {
		w.Tell(p, story)
	}
	return w
}

func paid(s *sim.Story) { s.SignUp(); s.Pay() }

func start(t testing.TB, w *sim.World, change ...func(*app.Settings)) *rig {
	t.Helper()
	providers, err := sim.Serve(w)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if providers.Close(); providers.Writes() > 0 {
			t.Error("a request tried to change something at the provider")
		}
	})
	p := testkit.Start(t, append([]func(*app.Settings){func(s *app.Settings) {
		if err := demo.Accept(s, w, providers, t.TempDir()); err != nil {
			t.Fatal(err)
		}
		demo.Authorize(s, w, providers)
		s.ReconcileBackoff, s.Log = time.Millisecond, slog.New(slog.DiscardHandler)
	}}, change...)...)
	p.Providers = providers
	return &rig{Pledger: p, t: t, world: w, provider: w.Config.Providers[0]}
}

// forEach runs a test for each provider, side by side.
func forEach(t *testing.T, test func(*testing.T, sim.Provider)) {
	t.Parallel()
	for _, p := range sim.Providers {
		t.Run(string(p), func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

func (r *rig) deliver(events []sim.Event) { r.Send(sim.InOrder(events)) }

// reconcile asks for a run with a query such as "?full=true".
func (r *rig) reconcile(query ...string) topics.Report {
	r.t.Helper()
	_, answer := r.Do(http.MethodPost, "/v1/reconcile"+append(query, "")[0], nil)
	return reportIn(r.t, answer)
}

func reportIn(t testing.TB, answer []byte) topics.Report {
	t.Helper()
	lines := bytes.Split(bytes.TrimSpace(answer), []byte("\n"))
	var last struct{ Result []topics.Report }
	if err := json.Unmarshal(lines[len(lines)-1], &last); err != nil || len(last.Result) != 1 {
		t.Fatalf("no report: %s", answer)
	}
	return last.Result[0]
}

// repair reconciles, and fails unless that is complete and leaves nothing open.
func (r *rig) repair(query ...string) topics.Report {
	r.t.Helper()
	report := r.reconcile(query...)
	if report.Outcome != topics.Complete || !report.Clean() {
		r.t.Fatalf("the run did not mend everything: %s", brief(report))
	}
	return report
}

// quiet fails if a run finds or appends anything.
func (r *rig) quiet(query ...string) topics.Report {
	r.t.Helper()
	before := r.stored()
	report := r.repair(query...)
	if report.Found > 0 || r.stored() != before {
		r.t.Fatalf("a run with nothing to find appended %d events: %s", r.stored()-before, brief(report))
	}
	return report
}

// stored counts the records of the events topic.
func (r *rig) stored() int64 {
	r.t.Helper()
	ends, err := r.Cluster().Ends(r.t.Context(), r.Cluster().Events)
	if err != nil {
		r.t.Fatal(err)
	}
	return ends.Sum()
}

func (r *rig) reports(query string) []topics.Report {
	r.t.Helper()
	var list struct{ Data []topics.Report }
	r.Get("/v1/reconciliations"+query, &list)
	return list.Data
}

// judge compares all documents with the truth as of the provider's clock.
func (r *rig) judge() {
	r.t.Helper()
	r.Judge(sim.Judge{World: r.world, At: r.Providers.Now(), Grade: sim.Reconciled})
}

func brief(report topics.Report) []byte {
	report.Differences = report.Differences[:min(len(report.Differences), 8)]
	data, _ := json.Marshal(report)
	return data
}

// lists reports whether a report has a difference in a field of an object.
func lists(report topics.Report, object, field string, unresolved bool) bool {
	return slices.ContainsFunc(report.Differences, func(d topics.Difference) bool {
		return d.Object == object && d.Field == field && d.Unresolved == unresolved
	})
}
