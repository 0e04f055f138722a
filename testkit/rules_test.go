package testkit

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"pledger/app"
	"pledger/ledger"
	"pledger/processor"
	"pledger/provider"
	"pledger/testkit/sim"
)

// The tests in this file take simulated webhooks through the real readers and
// the real step, with a map in place of the broker. That is fast enough to try
// every order, and to judge a gift after each thing that happens to it.

var (
	pieces = flag.Int("pieces", 5, "try every order of this many pieces of each short history")
	seeds  = flag.Int("seeds", 1, "the number of worlds to judge step by step")
)

var readers = processor.CurrentRules(app.Readers()...).Readers

// memory is one gift's ledger, and the documents that it has published.
type memory struct {
	t             *testing.T
	fold          ledger.Fold
	received      uint64
	subscription  *ledger.Subscription
	contributions map[string]*ledger.Contribution
}

func newMemory(t *testing.T) *memory {
	m := &memory{t: t, contributions: map[string]*ledger.Contribution{}}
	m.fold = ledger.Fold{Rows: ledger.Memory{}, Sealed: func(_ *ledger.Row, out ledger.Output) {
		m.check(out.Fault)
		if out.Subscription != nil || out.Unlisted {
			m.subscription = out.Subscription
		}
		for _, c := range out.Contributions {
			m.contributions[c.ID] = c
		}
		for _, id := range out.Removed {
			delete(m.contributions, id)
		}
	}}
	return m
}

func (m *memory) check(err error) {
	if err != nil {
		m.t.Helper()
		m.t.Fatal(err)
	}
}

func (m *memory) receive(events ...sim.Event) {
	for _, e := range events {
		reader, body := readers[string(e.Gift.Provider)], e.Body()
		identity, err := reader.Identify(http.Header{"X-Razorpay-Event-Id": {e.ID()}}, body)
		m.check(err)
		row, err := m.fold.Row(reader.Name() + "/" + identity.Object)
		m.check(err)
		id := identity.EventID
		m.received++
		delivery := ledger.Delivery{EventID: id, ID: m.received, ReceivedAt: ledger.Time(m.received), Offset: int64(m.received)}
		row.Receive(delivery, ledger.Revision, func() (ledger.Facts, error) {
			facts, err := reader.Read(provider.Event{ID: id, Body: body, Live: e.Gift.Live})
			m.check(err)
			return facts, nil
		})
		m.check(m.fold.Settle(ledger.Derive))
	}
}

func (m *memory) documents() (subscription []byte, contributions [][]byte) {
	encode := func(document any) []byte {
		body, err := json.Marshal(document)
		m.check(err)
		return body
	}
	if m.subscription != nil {
		subscription = encode(m.subscription)
	}
	for _, id := range slices.Sorted(maps.Keys(m.contributions)) {
		contributions = append(contributions, encode(m.contributions[id]))
	}
	return subscription, contributions
}

func (m *memory) judge(g *sim.Gift, at time.Time) sim.Differences {
	subscription, contributions := m.documents()
	return sim.Judge{At: at}.Gift(g, subscription, contributions)
}

// dialects are the forms in which one story can be told.
var dialects = []struct {
	name     string
	provider sim.Provider
	shape    sim.Shape
}{
	{"stripe-old", sim.Stripe, sim.OldShape},
	{"stripe-basil", sim.Stripe, sim.BasilShape},
	{"stripe-mixed", sim.Stripe, sim.MixedShape},
	{"paypal", sim.PayPal, sim.AnyShape},
	{"razorpay", sim.Razorpay, sim.AnyShape},
}

// cut splits a history into at most n pieces: its last events one by one, and
// all before them, which every history shares, as one.
func cut(events []sim.Event, n int) [][]sim.Event {
	opening := max(len(events)-n+1, min(1, len(events)))
	return slices.AppendSeq([][]sim.Event{events[:opening]}, slices.Chunk(events[opening:], 1))
}

func describe(events []sim.Event) (types []string) {
	for _, e := range events {
		types = append(types, e.Type())
	}
	return types
}

func TestEveryOrderOfAShortHistoryGivesTheSameTrueDocuments(t *testing.T) {
	for _, d := range dialects {
		for _, history := range sim.Histories {
			t.Run(d.name+"/"+history.Name, func(t *testing.T) {
				g := sim.New(sim.Config{Shape: d.shape}).Tell(d.provider, history.Tell)
				var first string
				for order := range sim.Permutations(cut(g.Events(), *pieces)) {
					m, events := newMemory(t), slices.Concat(order...)
					m.receive(events...)
					m.receive(order[0]...)
					subscription, contributions := m.documents()
					switch documents := fmt.Sprintf("%s\n%s", subscription, contributions); {
					case first == "":
						first = documents
						if found := m.judge(g, time.Time{}); len(found) > 0 {
							t.Fatal(found)
						}
					case documents != first:
						t.Fatalf("the order %v gives\n%s\nbut the first gave\n%s", describe(events), documents, first)
					}
				}
			})
		}
	}
}

func TestTheTruthHoldsAfterEachThingThatHappens(t *testing.T) {
	for seed := range uint64(*seeds) {
		w := sim.New(sim.Config{
			Seed: seed, Providers: sim.Providers, Gifts: 240, Eventful: 6, Oddities: true, SignUps: 90 * 24 * time.Hour,
			AllEvents: seed%2 == 0, Replayed: 0.03, StripeTestShare: 0.1,
		})
		for _, g := range w.Gifts {
			m := newMemory(t)
			for events := g.Events(); len(events) > 0; {
				at, n := events[0].At(), 1
				for n < len(events) && events[n].At().Equal(at) {
					n++
				}
				for _, d := range (sim.Chaos{Seed: uint64(len(events)), Twice: 0.2, Shuffle: true}).Schedule(events[:n]) {
					m.receive(d.Event)
				}
				if found := append(m.judge(g, at), m.judgeConsequences(g, at)...); len(found) > 0 {
					t.Errorf("seed %d, at %s, after %v: %s", seed, at, describe(events[:n]), found)
					break
				}
				events = events[n:]
			}
		}
	}
}

// judgeConsequences compares the notices that are due with the facts that hold,
// and the sum of the movements with what is retained.
func (m *memory) judgeConsequences(g *sim.Gift, at time.Time) (found sim.Differences) {
	key := string(g.Provider) + "/" + g.ID
	row, err := m.fold.Row(key)
	m.check(err)
	gift := ledger.Derive(row)
	if gift == nil {
		return nil
	}
	due := map[string]int{}
	for _, n := range gift.Notices() {
		if n.Untrue == "" {
			due[fmt.Sprint(n.Type, " at ", n.At.Std().UTC())]++
		}
	}
	for _, f := range g.Facts(at) {
		if f.Holds {
			due[fmt.Sprint(f.Type, " at ", f.At)]--
		}
	}
	for notice, surplus := range due {
		if surplus != 0 {
			found = append(found, sim.Difference{Object: key, Field: "the surplus of " + notice, Got: fmt.Sprint(surplus), Want: "0"})
		}
	}
	var moved int64
	for _, movement := range gift.Movements() {
		moved += movement.Amount
	}
	if retained := g.Truth(at, sim.Webhooks).Totals.Retained; moved != retained {
		found = append(found, sim.Difference{Object: key, Field: "the sum of movements", Got: fmt.Sprint(moved), Want: fmt.Sprint(retained)})
	}
	return found
}
