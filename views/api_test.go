package views_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"pledger/app"
	"pledger/ledger"
	"pledger/testkit"
	"pledger/testkit/sim"
	"pledger/testkit/viewtest"
	"pledger/views"
	"pledger/views/index"
	"pledger/web"
)

var must = viewtest.Must

// pages follows a list to its end.
func pages[T any](p *testkit.Pledger, path string) (items []T) {
	for cursor := ""; ; {
		var list views.List[T]
		p.Get(path+cursor, &list)
		if items = append(items, list.Data...); list.Next == nil {
			return items
		}
		cursor = "&cursor=" + *list.Next
	}
}

// served starts a pledger that has had a small world's webhooks, and returns a
// Stripe gift of that world with a refund.
func served(t *testing.T) (*testkit.Pledger, *sim.World, *sim.Gift, []sim.Delivery) {
	w := sim.New(sim.Config{
		Seed: 5, Providers: sim.Providers, Gifts: 9, OneOffs: 3, Eventful: 3, StripeTestShare: 0.3,
		Start: time.Now().AddDate(0, -3, 0), End: time.Now(),
	})
	g := w.Tell(sim.Stripe, func(s *sim.Story) { s.SignUp(); s.Pay(); s.Renew(); s.RefundNow(s.Pay(), 40) })
	p := testkit.StartFor(t, w, func(s *app.Settings) { s.APIToken, s.ReadToken = "the-api-token-of-a-test", "the-read-token-of-a-test" })
	deliveries := sim.Usual.Schedule(w.Events())
	p.Send(deliveries)
	p.Settle()
	return p, w, g, deliveries
}

func TestAPI(t *testing.T) {
	t.Parallel()
	p, w, g, deliveries := served(t)
	gift := "/v1/subscriptions/stripe/" + g.ID

	t.Run("lists agree with the truth, the single documents and the derived topic", func(t *testing.T) {
		p.Judge(sim.Judge{World: w})
		published, _ := p.Documents()
		listed := pages[json.RawMessage](p, "/v1/subscriptions?limit=3")
		for _, document := range listed {
			var doc ledger.Subscription
			must(t, json.Unmarshal(document, &doc))
			key := ledger.Key(doc.Provider, doc.ID)
			if _, single := p.Do(http.MethodGet, "/v1/subscriptions/"+key, nil); !bytes.Equal(single, document) || !bytes.Equal(published[key], document) {
				t.Errorf("listed %s\nsingle %s\npublished %s", document, single, published[key])
			}
		}
		if len(listed) != len(published) {
			t.Errorf("listed %d of %d", len(listed), len(published))
		}
	})

	t.Run("filters tolerate case and spaces", func(t *testing.T) {
		for _, query := range []string{
			"provider=%20Stripe&status=ACTIVE+&live=" + fmt.Sprint(g.Live) + "&donor=" + url.QueryEscape(" "+strings.ToUpper(g.Donor.Email)),
			"provider=&status=&donor=" + g.Donor.ID, "search=" + g.Events()[0].ID(),
		} {
			if docs := pages[ledger.Subscription](p, "/v1/subscriptions?"+query); len(docs) != 1 || docs[0].ID != g.ID {
				t.Errorf("%s gave %+v", query, docs)
			}
		}
		if _, answer := p.Do(http.MethodGet, "/v1/subscriptions?status=Past+Due&donor=nobody", nil); string(answer) != `{"data":[],"next":null}` {
			t.Errorf("an empty list is %s", answer)
		}
	})

	t.Run("bad input is named", func(t *testing.T) {
		var first views.List[views.Event]
		p.Get(gift+"/events?limit=1", &first)
		var plain views.List[ledger.Subscription]
		p.Get("/v1/subscriptions?limit=1", &plain)
		for path, name := range map[string]string{
			"/v1/subscriptions?status=gone": "status", "/v1/subscriptions?provider=strip": "provider", "/v1/subscriptions?live=maybe": "live",
			"/v1/subscriptions?stauts=active": "stauts", "/v1/subscriptions?donor=+": "donor", "/v1/subscriptions?donor=%zz": "query",
			"/v1/subscriptions?status=active&status=paused": "status", "/v1/subscriptions?overdue=soon": "overdue",
			"/v1/subscriptions?limit=0": "limit", "/v1/unlinked?limit=1001": "limit", gift + "/contributions?limit=ten": "limit",
			"/v1/subscriptions?overdue=true&cursor=" + *plain.Next: "cursor",
			"/v1/unreadable?cursor=x":                              "cursor", "/v1/subscriptions?cursor=" + *first.Next: "cursor", gift + "/events?cursor=" + (*first.Next)[:12]: "cursor",
		} {
			var problem web.Problem
			status, answer := p.Do(http.MethodGet, path, nil)
			if json.Unmarshal(answer, &problem) != nil || status != http.StatusBadRequest || !strings.Contains(problem.Error.Message, name) {
				t.Errorf("%s: %d %s", path, status, answer)
			}
		}
		invoice := g.Truth(time.Time{}, sim.Webhooks).Contributions[0].ID
		for _, path := range []string{gift + "x", gift + "x/events", gift + "/events/evt_none/raw", "/v1/subscriptions/%02stripe/" + g.ID, "/v1/subscriptions/stripe/" + invoice} {
			if status, answer := p.Do(http.MethodGet, path, nil); status != http.StatusNotFound {
				t.Errorf("%s: %d %s", path, status, answer)
			}
		}
	})

	t.Run("a history has each event once, with its deliveries, changes and body", func(t *testing.T) {
		events, refunded := pages[views.Event](p, gift+"/events?limit=2"), false
		if len(events) != len(g.Truth(time.Time{}, sim.Webhooks).Events) || !slices.IsSortedFunc(events, func(a, b views.Event) int { return int(a.OccurredAt - b.OccurredAt) }) {
			t.Errorf("the history is %+v", events)
		}
		for _, e := range events {
			own := slices.DeleteFunc(slices.Clone(deliveries), func(d sim.Delivery) bool { return d.ID() != e.ID })
			_, body := p.Do(http.MethodGet, gift+"/events/"+e.ID+"/raw", nil)
			if e.Deliveries != len(own) || !slices.ContainsFunc(own, func(d sim.Delivery) bool { return bytes.Equal(d.Append(nil), body) }) {
				t.Errorf("%+v came %d times, and its body is %.80s", e, len(own), body)
			}
			refunded = refunded || slices.ContainsFunc(e.Changes, func(c ledger.Change) bool { return c.Field == "refunded" && c.To == 1000.0 })
		}
		if !refunded {
			t.Error("no event shows the refund among its changes")
		}
	})

	t.Run("a body needs the API token and is never a page", func(t *testing.T) {
		stray := pages[index.Stray](p, "/v1/unlinked?limit=2")[0]
		for token, want := range map[string]int{p.Settings.ReadToken: http.StatusForbidden, p.Settings.APIToken: http.StatusOK} {
			request, _ := http.NewRequest(http.MethodGet, p.ViewsURL()+stray.Raw, nil)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := http.DefaultClient.Do(request)
			must(t, err)
			response.Body.Close()
			if h := response.Header; response.StatusCode != want || !strings.HasPrefix(h.Get("Content-Type"), "application/json") || h.Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("got %d %v, want %d", response.StatusCode, h, want)
			}
		}
	})

	t.Run("status and metrics count every delivery", func(t *testing.T) {
		var status views.Status
		p.Get("/v1/status", &status)
		live, test, events := status.Counts.Live, status.Counts.Test, len(w.Events())
		if !status.Settled || *status.Lag != (views.Lag{}) || live.Events+test.Events != events || live.Duplicates+test.Duplicates != len(deliveries)-events {
			t.Errorf("after %d deliveries of %d events: %+v %+v %+v", len(deliveries), events, status, status.Lag, status.Counts)
		}
		if stripe := status.Providers["stripe"]; !stripe.Configured || stripe.LastWebhookAt < status.Ledger.CreatedAt {
			t.Errorf("the providers are %+v", status.Providers)
		}
		_, metrics := p.Do(http.MethodGet, "/metrics", nil)
		for _, line := range []string{
			fmt.Sprintf(`pledger_subscriptions{mode="live",status="active"} %d`, live.ByStatus[ledger.Active]),
			fmt.Sprintf(`pledger_unlinked_events{mode="live"} %d`, live.Unlinked), `pledger_lag_records{stage="events"} 0`,
		} {
			if !bytes.Contains(metrics, []byte(line+"\n")) {
				t.Errorf("the metrics lack %s", line)
			}
		}
	})
}

func TestALoadingViewAnswers503(t *testing.T) {
	t.Parallel()
	v := viewtest.NewChangelog(t, t.TempDir(), 1).Open()
	const gift = "/v1/subscriptions/stripe/sub_1"
	for _, path := range []string{"/readyz", "/v1/subscriptions", "/v1/unlinked", "/v1/unreadable", gift, gift + "/contributions", gift + "/events", gift + "/events/evt_1/raw"} {
		if answer := v.Get(path); answer.Code != http.StatusServiceUnavailable {
			t.Errorf("%s: %d %s", path, answer.Code, answer.Body)
		}
	}
	if answer := v.Start().CatchUp().Get(gift); answer.Code != http.StatusNotFound {
		t.Errorf("once loaded: %d %s", answer.Code, answer.Body)
	}
}

func TestStatusAnswersWhileTheBrokerIsAway(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	v := log.Open().Start().CatchUp()
	v.Providers, v.Reconciled = []string{"paypal"}, func() map[string]ledger.Time { return map[string]ledger.Time{"paypal": 1000} }
	log.Close()
	var status views.Status
	answer := v.Get("/v1/status")
	must(t, json.Unmarshal(answer.Body.Bytes(), &status))
	if answer.Code != http.StatusOK || status.Settled || status.Lag != nil || status.Providers["paypal"] != (views.ProviderStatus{Configured: true, LastReconciliationAt: 1000}) {
		t.Errorf("got %d %s", answer.Code, answer.Body)
	}
}

func TestALateEventRepeatsNothingOnTheNextPage(t *testing.T) {
	t.Parallel()
	log := viewtest.NewChangelog(t, t.TempDir(), 1)
	v := log.Open().Start()
	tell := func(second int64) {
		facts := ledger.Facts{Type: "customer.subscription.updated", At: ledger.Unix(second), Subscription: "sub_1", State: &ledger.State{Standing: ledger.Standing{Status: ledger.Active}}}
		log.Tell("stripe/sub_1", fmt.Sprint("evt_", second), time.Now(), facts, nil)
	}
	page := func(query string) (list views.List[views.Event]) {
		must(t, json.Unmarshal(v.CatchUp().Get("/v1/subscriptions/stripe/sub_1/events?limit=1"+query).Body.Bytes(), &list))
		return list
	}
	tell(2)
	tell(3)
	first := page("")
	tell(1)
	if second := page("&cursor=" + *first.Next); second.Data[0].ID != "evt_3" || second.Next != nil {
		t.Errorf("after %+v came %+v", first, second)
	}
}
