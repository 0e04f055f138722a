package testkit

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"pledger/app"
	"pledger/testkit/sim"
)

// The tests in this file judge the whole service: signed webhooks in, the API
// and the derived topics out.

func TestServiceTakesShortHistoriesInEveryOrder(t *testing.T) {
	// Each order gets a gift of its own. Wave n holds every gift's nth event, so
	// that gifts share the connections while each keeps its order.
	w := sim.New(sim.Config{})
	var waves [][]sim.Event
	for _, provider := range sim.Providers {
		for _, history := range sim.Histories {
			for order := range sim.Permutations([]int{0, 1, 2, 3}) {
				parts := cut(w.Tell(provider, history.Tell).Events(), len(order))
				var events []sim.Event
				for _, i := range order {
					if i < len(parts) {
						events = append(events, parts[i]...)
					}
				}
				for n, e := range events {
					if n == len(waves) {
						waves = append(waves, nil)
					}
					waves[n] = append(waves[n], e)
				}
			}
		}
	}
	p := StartFor(t, w)
	for _, wave := range waves {
		p.Send(sim.InOrder(wave))
	}
	p.Judge(sim.Judge{World: w})
}

func TestServiceFollowsAWorldAsItUnfolds(t *testing.T) {
	w := sim.New(sim.Config{
		Seed: 1, Providers: sim.Providers, Gifts: 90, OneOffs: 12, Eventful: 6, Oddities: true, SignUps: 120 * 24 * time.Hour,
		AllEvents: true, Replayed: 0.03, StripeTestShare: 0.2, TestMode: []sim.Provider{sim.PayPal},
	})
	p := StartFor(t, w)
	var from time.Time
	for _, months := range []int{3, 7, 12} {
		until := w.Config.Start.AddDate(0, months, 0)
		p.Send(sim.Usual.Schedule(w.Between(from, until)))
		p.Judge(sim.Judge{World: w, At: until})
		if from = until; months == 7 {
			p = p.Restart()
		}
	}
	for _, e := range list(p, "/v1/unreadable") {
		t.Errorf("an event is unreadable: %s", e)
	}
	unlinked := map[string]bool{}
	for _, e := range list(p, "/v1/unlinked") {
		unlinked[gjson.GetBytes(e, "id").Str] = true
	}
	for _, g := range w.OneOffs {
		for _, e := range g.Events() {
			if !unlinked[e.ID()] && e.Type() != "order.paid" {
				t.Errorf("the one-off %s %s is not listed as unlinked", e.Type(), e.ID())
			}
		}
	}
}

func TestServiceKeepsTenYearGifts(t *testing.T) {
	start := time.Date(2015, 1, 31, 9, 0, 0, 0, time.UTC)
	w := sim.New(sim.Config{
		Seed: 2, Providers: sim.Providers, Gifts: 6, Eventful: 4, Lasting: true, Interval: sim.Monthly,
		Start: start, End: start.AddDate(10, 0, 0), SignUps: time.Hour,
	})
	p := StartFor(t, w)
	p.Send(sim.Chaos{Twice: 0.2, Shuffle: true}.Schedule(w.Events()))
	p.Judge(sim.Judge{World: w})
}

func TestArrivalOrderChangesNoByteOfTheAPIOrTheTopics(t *testing.T) {
	w := sim.New(sim.Config{Seed: 3, Providers: sim.Providers, Gifts: 60, Eventful: 8, Oddities: true, AllEvents: true, Replayed: 0.05})
	backwards := w.Events()
	slices.Reverse(backwards)

	var first map[string][]byte
	for i, deliveries := range [][]sim.Delivery{
		sim.InOrder(w.Events()), sim.InOrder(backwards), sim.Chaos{Twice: 0.5, Shuffle: true}.Schedule(w.Events()),
	} {
		p := StartFor(t, w, func(s *app.Settings) { s.Partitions = i + 1 })
		p.Send(deliveries)
		subscriptions, contributions := p.Documents()
		if found := (sim.Judge{World: w}).Documents(subscriptions, contributions); len(found) > 0 {
			t.Fatal(found)
		}

		served := map[string][]byte{}
		for key, published := range subscriptions {
			path := "/v1/subscriptions/" + key
			_, served[key] = p.Do("GET", path, nil)
			same(t, "the API's and the topic's "+key, served[key], published)
			for _, body := range list(p, path+"/contributions") {
				own := gjson.GetBytes(body, "provider").Str + "/" + gjson.GetBytes(body, "id").Str
				served[own] = body
				same(t, "the API's and the topic's "+own, body, contributions[own])
			}
			for _, e := range list(p, path+"/events") {
				served[path] = append(served[path], gjson.GetBytes(e, "[id,type,occurred_at,changes]").Raw...)
			}
		}
		if want := 2*len(subscriptions) + len(contributions); len(served) != want {
			t.Errorf("the API serves %d documents and histories, and the topics imply %d", len(served), want)
		}
		if first == nil {
			first = served
		}
		for key := range first {
			same(t, key+" in two orders", served[key], first[key])
		}
		p.Stop()
	}
}

func same(t *testing.T, what string, a, b []byte) {
	t.Helper()
	if !bytes.Equal(bytes.TrimSpace(a), bytes.TrimSpace(b)) {
		t.Fatalf("%s differ:\n%s\n%s", what, a, b)
	}
}

func list(p *Pledger, path string) [][]byte {
	p.t.Helper()
	items, err := p.Views().List(p.t.Context(), path)
	if err != nil {
		p.t.Fatal(err)
	}
	return items
}
