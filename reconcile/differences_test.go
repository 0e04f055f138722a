package reconcile_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pledger/testkit/sim"
	"pledger/topics"
)

type document struct {
	Status string
	Amount int64
	Totals map[string]struct{ Count int }
}

func (r *rig) document(g *sim.Gift) (d document) {
	r.t.Helper()
	r.Settle()
	r.Get("/v1/subscriptions/"+string(g.Provider)+"/"+g.ID, &d)
	return d
}

// forge delivers an event with some of its text replaced.
func (r *rig) forge(e sim.Event, pairs ...string) {
	r.t.Helper()
	body := []byte(strings.NewReplacer(pairs...).Replace(string(e.Body())))
	request, _ := http.NewRequest(http.MethodPost, r.IngestURL()+e.Path(), bytes.NewReader(body))
	e.Sign(request.Header, body, r.Settings.PaypalAPIURL)
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode != http.StatusOK {
		r.t.Fatal(response, err)
	}
	response.Body.Close()
}

func last(g *sim.Gift) sim.Event { return g.Events()[len(g.Events())-1] }

func cancelled(s *sim.Story) { paid(s); s.Wait(2 * day); s.Cancel() }

func TestACorrectionIsTheMissedEventOrElseAnObservation(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		for _, listed := range []bool{true, false} {
			r := start(t, told(p, cancelled))
			g := r.world.Gifts[0]
			if r.deliver(g.Events()[:len(g.Events())-1]); !listed {
				r.Providers.SetTime(end.Add(40 * day))
			}
			report := r.repair()
			i := slices.IndexFunc(report.Differences, func(d topics.Difference) bool { return d.Object == g.ID && d.Field == "status" })
			if i < 0 || string(report.Differences[i].Ours) != `"active"` || string(report.Differences[i].Theirs) != `"cancelled"` {
				t.Fatalf("want the status as a difference: %s", brief(report))
			}
			correction := string(report.Differences[i].Correction)
			if own := listed && p != sim.Razorpay; own != (correction == last(g).ID()) {
				t.Errorf("the correction is %s, and the missed event %s", correction, last(g).ID())
			}
			type event struct{ ID, Source string }
			var history struct{ Data []event }
			if r.Get("/v1/subscriptions/"+string(p)+"/"+g.ID+"/events", &history); !slices.Contains(history.Data, event{correction, "reconciliation"}) {
				t.Errorf("the history lacks %s: %v", correction, history)
			}
			if _, answer := r.Do(http.MethodPost, "/v1/reprocess", nil); !bytes.Contains(answer, []byte(`"result"`)) {
				t.Fatalf("reprocess: %s", answer)
			}
			r.judge()
		}
	})
}

func TestDryRunFindsTheSameAndAppendsNothing(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, sim.New(eventful(p, 6)))
		dry := r.reconcile("?dry_run=true")
		var status struct {
			Providers map[string]struct {
				At *time.Time `json:"last_reconciliation_at"`
			}
		}
		if r.Get("/v1/status", &status); r.stored() > 0 || dry.Appended > 0 || dry.Clean() || status.Providers[string(p)].At != nil {
			t.Fatalf("the dry run left %d events: %s", r.stored(), brief(dry))
		}
		real := r.repair()
		if !real.Full || real.Resumed || real.Found != dry.Found {
			t.Errorf("the dry run found %d differences: %s", dry.Found, brief(real))
		}
		if r.Get("/v1/status", &status); status.Providers[string(p)].At == nil || !status.Providers[string(p)].At.Equal(real.StartedAt.Std()) {
			t.Errorf("the status lacks the complete run: %v", status)
		}
	})
}

func TestWhatOnlyTheLedgerHoldsIsReportedAndKept(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, told(p, slices.Repeat([]func(*sim.Story){paid}, 16)...))
		r.repair()
		stranger := strangers(p).Gifts[0]
		r.deliver(stranger.Events())
		payment, before := stranger.Truth(end, sim.Webhooks).Contributions[0].ID, r.stored()
		for _, query := range []string{"", "", "?full=true"} {
			report := r.reconcile(query)
			if !lists(report, stranger.ID, "exists", true) || !lists(report, payment, "exists", true) || report.Clean() || report.Outcome != topics.Complete {
				t.Fatalf("want the gift and its payment unresolved: %s", brief(report))
			}
		}
		if r.stored() != before || r.document(stranger).Status != "active" {
			t.Error("the stranger's gift was changed")
		}
	})
}

func TestForgedPayPalEventsShow(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.PayPal, paid, cancelled, func(s *sim.Story) { s.SignUp(); s.RefundNow(s.Pay(), 40) }))
	r.deliver(r.world.Events())
	r.repair()
	victim, ended, refunded := r.world.Gifts[0], r.world.Gifts[1], r.world.Gifts[2]
	sale := victim.Events()[slices.IndexFunc(victim.Events(), func(e sim.Event) bool { return e.Type() == "PAYMENT.SALE.COMPLETED" })]
	refund := refunded.Truth(end, sim.Webhooks).Contributions[0].Refunds[0].ID
	r.forge(sale, sale.ID(), "WH-FORGED-1", victim.Truth(end, sim.Webhooks).Contributions[0].ID, "FORGEDSALE0000001")
	r.forge(last(ended), last(ended).ID(), "WH-FORGED-2", ended.ID, victim.ID)
	r.forge(last(refunded), last(refunded).ID(), "WH-FORGED-3", refund, "../FORGEDREFUND01")

	for run := range 2 {
		report := r.reconcile()
		for object, field := range map[string]string{
			"WH-FORGED-1": "exists", "WH-FORGED-2": "exists", "FORGEDSALE0000001": "exists", "../FORGEDREFUND01": "exists", victim.ID: "status",
		} {
			if !lists(report, object, field, true) {
				t.Errorf("run %d does not list %s of %s as unresolved: %s", run, field, object, brief(report))
			}
		}
		if report.Appended > 0 {
			t.Errorf("run %d appended %d events, although PayPal's word was on record", run, report.Appended)
		}
	}
}

func TestAnUnresolvedDifferenceGoesWhenItsCauseDoes(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, told(p, cancelled))
		r.deliver(r.world.Events())
		r.Providers.SetTime(end.Add(-9 * day)) // before it was cancelled
		for run := range 2 {
			if report := r.reconcile(); !lists(report, r.world.Gifts[0].ID, "status", true) || (report.Appended == 0) != (run == 1) {
				t.Fatalf("want the status unresolved, and observed in the first run only: %s", brief(report))
			}
		}
		r.Providers.SetTime(end)
		r.repair()
	})
}

// The API shows the gift as it was a second before it was paused.
func TestAWebhookDuringARunBeatsTheOlderRead(t *testing.T) {
	forEach(t, func(t *testing.T, p sim.Provider) {
		r := start(t, told(p, func(s *sim.Story) { paid(s); s.Wait(2 * day); s.Pause() }))
		g := r.world.Gifts[0]
		before := last(g).At()
		for g.Truth(before, sim.Webhooks).Status == "paused" {
			before = before.Add(-time.Second)
		}
		r.Providers.SetTime(before)
		r.deliver(g.Events()[:len(g.Events())-1])
		pause := sync.OnceFunc(func() { r.deliver([]sim.Event{last(g)}); r.Settle() })
		r.Providers.OnCall(func(_ sim.Provider, request *http.Request) {
			if query := request.URL.Query(); query.Get("expand[]") == "data.customer" || query.Has("fields") || query.Has("to") {
				pause() // while the answer about the subscription is on its way
			}
		})
		report := r.repair()
		if got := r.document(g).Status; got != "paused" || report.Appended == 0 {
			t.Errorf("the gift is %s: %s", got, brief(report))
		}
	})
}

func TestAnAPIThatLagsBehindItsWebhookDoesNotUndoIt(t *testing.T) {
	t.Parallel()
	r := start(t, told(sim.Razorpay, func(s *sim.Story) { paid(s); s.Wait(2 * day); s.Pause() }))
	g := r.world.Gifts[0]
	r.deliver(g.Events()[:len(g.Events())-1])
	r.rewrite(func(_ string, body []byte) []byte {
		return bytes.ReplaceAll(body, []byte(`"paused"`), []byte(`"active"`))
	})
	pause := sync.OnceFunc(func() { r.deliver([]sim.Event{last(g)}); r.Settle() })
	r.Providers.OnCall(func(sim.Provider, *http.Request) { pause() })
	if r.repair(); r.document(g).Status != "paused" {
		t.Error("the read overrode the webhook")
	}
	if r.repair(); r.document(g).Status != "active" {
		t.Error("the next run did not take the provider's word")
	}
}
