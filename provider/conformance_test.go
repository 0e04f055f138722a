package provider_test

import (
	"bytes"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pledger/ledger"
	"pledger/provider"
	"pledger/provider/internal/ledgertest"
	"pledger/provider/paypal"
	"pledger/provider/razorpay"
	"pledger/provider/stripe"
	"pledger/testkit/sim"
)

// subject is a provider under test. A new one adds a line to subjects.
type subject struct {
	provider.Reader
	// signature is the header that holds it.
	signature string
	// verifier takes the secret or webhook ID, and the simulated PayPal's origin.
	verifier func(t *testing.T, secret, origin string) provider.Verifier
	secret   string
}

var subjects = []subject{
	{stripe.Reader{}, "Stripe-Signature", func(_ *testing.T, secret, _ string) provider.Verifier {
		return stripe.NewVerifier([]string{"retired", secret})
	}, sim.StripeSecret},
	{razorpay.Reader{}, "X-Razorpay-Signature", func(_ *testing.T, secret, _ string) provider.Verifier {
		return razorpay.NewVerifier([]string{"retired", secret})
	}, sim.RazorpaySecret},
	{paypal.Reader{}, "Paypal-Transmission-Sig", func(t *testing.T, id, origin string) provider.Verifier {
		roots := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(roots, sim.PayPalCA(), 0o600); err != nil {
			t.Fatal(err)
		}
		v, err := paypal.NewVerifier(paypal.VerifierConfig{WebhookID: id, APIURL: origin, CAFile: roots})
		if err != nil {
			t.Fatal(err)
		}
		return v
	}, sim.PayPalWebhookID},
}

func (s subject) world(config sim.Config) *sim.World {
	config.Providers = []sim.Provider{sim.Provider(s.Name())}
	return sim.New(config)
}

func (s subject) deliver(table *ledgertest.Table, e sim.Event, attempt int) {
	table.Deliver(s, e.ID(), e.AppendBody(nil, attempt), e.Gift.Live)
}

func forAll(t *testing.T, test func(*testing.T, subject)) {
	for _, s := range subjects {
		t.Run(s.Name(), func(t *testing.T) { test(t, s) })
	}
}

func TestVerification(t *testing.T) {
	forAll(t, func(t *testing.T, s subject) {
		world := s.world(sim.Config{Gifts: 1})
		server, err := sim.Serve(world)
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		e, header := world.Events()[0], http.Header{}
		body := e.Body()
		e.Sign(header, body, server.PayPalURL)
		v := s.verifier(t, s.secret, server.PayPalURL)
		if err := v.Verify(t.Context(), header, body); err != nil {
			t.Fatal(err)
		}
		with := func(signature string) http.Header {
			changed := header.Clone()
			changed.Set(s.signature, signature)
			return changed
		}
		signature := header.Get(s.signature)
		for name, err := range map[string]error{
			"no headers":          v.Verify(t.Context(), http.Header{}, body),
			"no signature":        v.Verify(t.Context(), with(""), body),
			"half a signature":    v.Verify(t.Context(), with(signature[:len(signature)/8*4]), body),
			"another body":        v.Verify(t.Context(), header, append(body, '\n')),
			"another's signature": s.verifier(t, "other", server.PayPalURL).Verify(t.Context(), header, body),
		} {
			if err == nil || errors.Is(err, provider.ErrUnavailable) || strings.Contains(err.Error(), signature) || strings.Contains(err.Error(), s.secret) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestBodies(t *testing.T) {
	nested := func(depth int) string {
		return `{"id":"e","x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	forAll(t, func(t *testing.T, s subject) {
		for _, body := range []string{
			"", " ", "null", `[{"id":"e"}]`, `"e"`, `{"id":"e"`, `{"id":"e"}{}`, `{"id":"e"} x`, `{"id":"e"} "`, `{"id":"e",}`, `{"id":"e","x":01}`,
			`{"id":"e","x":[1,]}`, `{"id":"e","x":"\q"}`, `{"id":"e","x":tru}`, "{\"id\":\"e\n\"}", nested(129), nested(100_000),
		} {
			if _, err := s.Identify(nil, []byte(body)); err == nil {
				t.Errorf("accepted %.40q", body)
			}
		}
		for _, body := range []string{
			`{"id":"e"}`, "\r\n {\"id\" : \"\\u0065\"}\r\n", nested(128), `{"id":"e","x":"\"` + strings.Repeat("{", 200) + `"}`,
			`{"id":"e","type":5,"event":[],"event_type":{},"data":"","payload":1,"resource":[]}`,
		} {
			got, err := s.Identify(nil, []byte(body))
			f, unreadable := s.Read(provider.Event{Body: []byte(body)})
			if got.EventID != "e" || got.Object != "e" || err != nil || unreadable != nil || !f.Ignored {
				t.Errorf("%.40q: got %q under %q, %v, %v", body, got.EventID, got.Object, err, unreadable)
			}
		}
		if got, err := s.Identify(nil, []byte(`{"id":"`+strings.Repeat("e", 9999)+`"}`)); err != nil || len(got.EventID) > 255 {
			t.Errorf("a long ID gave %d bytes, %v", len(got.EventID), err)
		}
	})
}

// An event must be filed under its subscription or under something that it
// names, or no link could ever reach it.
func checkKey(t *testing.T, s subject, id string, body []byte) {
	identity, err := s.Identify(ledgertest.Header(id), body)
	if err != nil {
		return
	}
	id, object, stored := identity.EventID, identity.Object, provider.Event{ID: identity.EventID, Body: body}
	f, unreadable := s.Read(stored)
	if !bytes.Equal(ledger.NewReading(identity.Read(stored)), ledger.NewReading(f, unreadable)) {
		t.Errorf("it reads differently on its way in: %s", body)
	}
	switch {
	case unreadable != nil:
	case f.Ignored && object != id, f.Subscription != "" && object != f.Subscription,
		!f.Ignored && f.Subscription == "" && !slices.Contains(f.Objects(nil), object):
		t.Errorf("%s is filed under %q: %s", f.Type, object, body)
	}
}

func TestKeys(t *testing.T) {
	forAll(t, func(t *testing.T, s subject) {
		for _, e := range s.world(sim.Config{Seed: 1, Gifts: 20, OneOffs: 3, Eventful: 5, AllEvents: true}).Events() {
			if got, err := s.Identify(ledgertest.Header(e.ID()), e.Body()); got.EventID != e.ID() {
				t.Fatalf("%s has ID %q, %v", e.ID(), got.EventID, err)
			}
			checkKey(t, s, e.ID(), e.Body())
		}
	})
}

// judge compares a table with the truth, and returns all that it derives.
func judge(t *testing.T, world *sim.World, table *ledgertest.Table) map[string][]byte {
	t.Helper()
	if reasons := table.Unreadable(); len(reasons) > 0 {
		t.Fatalf("unreadable: %q", reasons[0])
	}
	if err := (sim.Judge{World: world}).Documents(table.Subscriptions, table.Contributions).Err(); err != nil {
		t.Fatal(err)
	}
	gifts := map[string][]byte{}
	for key := range table.Subscriptions {
		gifts[key] = ledgertest.Summary(t, table.Gift(key))
	}
	return gifts
}

func TestShortHistoriesInAnyOrder(t *testing.T) {
	forAll(t, func(t *testing.T, s subject) {
		for i, history := range sim.Histories {
			t.Run(history.Name, func(t *testing.T) {
				world := s.world(sim.Config{Seed: uint64(i), AllEvents: i%2 == 0})
				events := world.Tell(sim.Provider(s.Name()), history.Tell).Events()
				var first map[string][]byte
				for seed := range uint64(8) {
					table := ledgertest.NewTable(t)
					for _, d := range (sim.Chaos{Seed: seed, Shuffle: seed > 0, Twice: 0.3}).Schedule(events) {
						s.deliver(table, d.Event, int(d.Attempt))
						table.Settle()
					}
					if gifts := judge(t, world, table); seed == 0 {
						first = gifts
					} else if !maps.EqualFunc(first, gifts, bytes.Equal) {
						t.Fatalf("seed %d gives\n%s\nbut seed 0 gave\n%s", seed, gifts, first)
					}
				}
			})
		}
	})
}

func TestLongHistoriesWithReplays(t *testing.T) {
	forAll(t, func(t *testing.T, s subject) {
		world := s.world(sim.Config{Seed: 7, Gifts: 80, OneOffs: 10, Eventful: 5, AllEvents: true, Replayed: 0.1, StripeTestShare: 0.1})
		var first map[string][]byte
		for _, chaos := range []sim.Chaos{sim.Usual, {Seed: 1, Shuffle: true, Twice: 0.3}} {
			table := ledgertest.NewTable(t)
			for i, d := range chaos.Schedule(world.Events()) {
				if s.deliver(table, d.Event, int(d.Attempt)); i%50 == 0 {
					table.Settle()
				}
			}
			table.Settle()
			if gifts := judge(t, world, table); first == nil {
				first = gifts
			} else if !maps.EqualFunc(first, gifts, bytes.Equal) {
				t.Error("two orders give different gifts")
			}
		}
	})
}

// With events missing nothing can match the truth, but everything must add up.
func TestIncompleteHistories(t *testing.T) {
	forAll(t, func(t *testing.T, s subject) {
		world, table := s.world(sim.Config{Seed: 3, Gifts: 80, Eventful: 8}), ledgertest.NewTable(t)
		for _, d := range (sim.Chaos{Seed: 2, Shuffle: true, Dropped: 0.35}).Schedule(world.Events()) {
			s.deliver(table, d.Event, 0)
		}
		table.Settle()
		for key := range table.Subscriptions {
			table.Gift(key)
		}
	})
}

func TestADailyGiftOfTwentyYearsFits(t *testing.T) {
	for _, s := range subjects {
		for _, shape := range []sim.Shape{sim.OldShape, sim.BasilShape} {
			if s.Name() != stripe.Name && shape == sim.OldShape {
				continue
			}
			// A year of it is measured. In the whole, references to IDs are longer.
			const days, longer = 365, 3
			row, size := s.daily(t, shape, days)
			if need := (size + longer*len(row.Entries)) * 20; need > ledger.MaxRowBytes || len(row.Entries) < days {
				t.Errorf("%s: %d events a year need %d bytes in all", s.Name(), len(row.Entries), need)
			}
		}
	}
}

// daily returns the row of a gift that was paid on so many days, and its size.
func (s subject) daily(t testing.TB, shape sim.Shape, days int) (*ledger.Row, int) {
	start := ledgertest.At(0)
	world := s.world(sim.Config{Gifts: 1, Interval: sim.Daily, Lasting: true, Shape: shape, Start: start, End: start.AddDate(0, 0, days), SignUps: 1})
	table := ledgertest.NewTable(t)
	for i, d := range (sim.Chaos{}).Schedule(world.Events()) {
		if s.deliver(table, d.Event, 0); i%(days/10+1) == 0 {
			table.Settle()
		}
	}
	table.Settle()
	key := ledger.Key(s.Name(), world.Gifts[0].ID)
	return table.Row(key), len(table.Rows[key])
}
