package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/sim"
)

// compare fails the test unless the mirror, the topics and the API hold the same bytes.
func compare(t *testing.T, m *mirror, p *testkit.Pledger) {
	t.Helper()
	subscriptions, contributions := p.Documents()
	m.url = p.ViewsURL()
	if err := m.sync(); err != nil {
		t.Fatal(err)
	}
	served := 0
	check := func(kind, path string, topic map[string][]byte) (keys []string) {
		documents, err := p.Views().List(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		for _, document := range documents {
			var d struct{ Provider, ID string }
			if err := json.Unmarshal(document, &d); err != nil {
				t.Fatal(err)
			}
			key := d.Provider + "/" + d.ID
			if keys, served = append(keys, key), served+1; !bytes.Equal(m.documents[kind+"/"+key], document) || !bytes.Equal(topic[key], document) {
				t.Fatalf("the API has\n%s\nthe mirror\n%s\nand the topic\n%s", document, m.documents[kind+"/"+key], topic[key])
			}
		}
		return keys
	}
	for _, key := range check("subscription", "/v1/subscriptions", subscriptions) {
		check("contribution", "/v1/subscriptions/"+key+"/contributions", contributions)
	}
	if served == 0 || served != len(m.documents) || served != len(subscriptions)+len(contributions) {
		t.Fatalf("the API has %d documents, the mirror %d and the topics %d", served, len(m.documents), len(subscriptions)+len(contributions))
	}
}

func TestTheMirrorEqualsTheAPIThroughFaults(t *testing.T) {
	t.Parallel()
	w := sim.New(sim.Config{Seed: 3, Providers: sim.Providers, Gifts: 24, Eventful: 5, Replayed: 0.1})
	p := testkit.StartFor(t, w, func(s *app.Settings) { s.Partitions, s.APIToken, s.ReadToken = 3, "all", "read" })
	m := &mirror{token: "read", documents: map[string]json.RawMessage{}}
	deliveries := sim.Chaos{Seed: 3, Twice: 0.3, Shuffle: true}.Schedule(w.Events())
	run := func(path string, body []byte) {
		if _, answer := p.Do(http.MethodPost, path, bytes.NewReader(body)); !bytes.Contains(answer, []byte(`"result"`)) {
			t.Fatalf("%s: %s", path, answer)
		}
	}
	faults := []func(){
		func() { p = p.Restart() },
		func() { run("/v1/reprocess", nil) },
		func() {
			old := p.Cluster()
			if _, err := old.Admin.DeleteTopic(t.Context(), old.Contributions); err != nil {
				t.Fatal(err)
			}
			testkit.Eventually(t, "the topic is made anew", func() bool { return p.Cluster() != old && p.Ready() })
		},
		func() {
			_, backup := p.Do(http.MethodGet, "/v1/export/events", nil)
			p = p.Restart(func(s *app.Settings) { s.DataDir = t.TempDir() })
			run("/v1/import", backup)
		},
	}
	for i, fault := range faults {
		p.Send(deliveries[i*len(deliveries)/len(faults) : (i+1)*len(deliveries)/len(faults)])
		m.url = p.ViewsURL()
		if err := m.sync(); err != nil { // while the processor is at work
			t.Fatal(err)
		}
		fault()
		compare(t, m, p)
	}
	p.Judge(sim.Judge{World: w})
}

func TestARepeatedNoticeIsActedOnOnce(t *testing.T) {
	t.Parallel()
	const secret = "whsec_ZXhhbXBsZSBzZWNyZXQgZm9yIGEgdGVzdA=="
	verifier, err := webhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	var actions strings.Builder
	var posts atomic.Int32
	handler := notices(verifier, &actions)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler(w, r); posts.Add(1) == 1 {
			panic(http.ErrAbortHandler) // the answer is lost, so the notice comes again
		}
	}))
	defer endpoint.Close()
	w := sim.New(sim.Config{Start: time.Now().Add(time.Minute).Truncate(time.Second)})
	g := w.Tell(sim.Stripe, func(s *sim.Story) { s.SignUp(); s.Pay() })
	p := testkit.StartFor(t, w, func(s *app.Settings) { s.NotifyURL, s.NotifySecret, s.NotifyDelay = endpoint.URL, secret, 0 })
	p.Send(sim.InOrder(w.Events()))
	testkit.Eventually(t, "a notice was repeated", func() bool { return posts.Load() == 3 })

	forged := httptest.NewRecorder()
	handler(forged, httptest.NewRequest(http.MethodPost, "/", io.NopCloser(strings.NewReader(`{"id":"1"}`))))
	if got := actions.String(); forged.Code != http.StatusUnauthorized || strings.Count(got, g.ID) != 2 || !strings.Contains(got, "contribution.paid") {
		t.Errorf("an unsigned notice got %d; the actions are\n%s", forged.Code, got)
	}
}
