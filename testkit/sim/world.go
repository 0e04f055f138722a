// Package sim simulates Stripe, PayPal and Razorpay for tests, benchmarks and
// the demo.
//
// A [World] holds recurring gifts whose lives one seed decides. Each life is
// told once, in no provider's words, and then rendered three ways: as webhooks
// ([World.Events], delivered badly by [Chaos] and a [Sender]), as the
// provider's read API ([Serve]), and as the documents that a correct ledger
// must show ([Gift.Truth], [Judge]).
//
// The truth comes from what the simulator decided, never from reading events,
// and the package imports nothing else of pledger. That keeps it an independent
// judge.
package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Provider is a payment provider's name, as it appears in pledger's routes.
type Provider string

// The simulated providers.
const (
	Stripe   Provider = "stripe"
	PayPal   Provider = "paypal"
	Razorpay Provider = "razorpay"
)

// Providers lists every simulated provider.
var Providers = []Provider{Stripe, PayPal, Razorpay}

// Shape selects the API version of Stripe's payloads.
type Shape uint8

// Stripe's shapes.
const (
	AnyShape   Shape = iota // each gift draws one of the three below
	OldShape                // before 2025-03-31
	BasilShape              // 2025-03-31 and later
	MixedShape              // both within one gift
)

// Config describes a world. Its zero value is an empty Stripe world that covers 2025.
type Config struct {
	Seed      uint64
	Providers []Provider // gifts take turns among these; default Stripe
	Gifts     int
	OneOffs   int // payments that belong to no subscription

	Start, End time.Time     // default: 2025-01-01, and a year after Start
	SignUps    time.Duration // sign-ups are spread over this long from Start; default until End
	Interval   Interval      // default: mostly monthly, with some of the others

	// Eventful scales how often anything but a plain renewal happens: 0 is
	// never, 1 is like a real charity, and 5 meets every case in two hundred gifts.
	Eventful float64
	// Lasting keeps every gift paying until End: none is abandoned, paused,
	// lapsed, cancelled or completed.
	Lasting bool
	// Oddities adds rarer turns: invoices paid outside the provider, money taken
	// back with no dispute before it, lost disputes won after all, and new e-mail addresses.
	Oddities bool

	Shape     Shape
	AllEvents bool    // also send event types that the set-up pages do not ask for
	Replayed  float64 // share of events that the provider sends again under a new ID

	TestMode        []Provider // providers whose account is a sandbox
	StripeTestShare float64    // share of test-mode gifts at a live Stripe endpoint
}

// World is a set of gifts and everything that happens to them. Once built it
// is only read, so any number of goroutines may use it.
type World struct {
	Config  Config // with its defaults filled in
	Gifts   []*Gift
	OneOffs []*Gift

	all   []*Gift // indexed by the number inside each ID
	plans []*plan
	byKey map[plan]*plan
	key   uint64
}

// New builds the world that cfg describes. The same cfg gives the same bytes.
func New(cfg Config) *World {
	if len(cfg.Providers) == 0 {
		cfg.Providers = []Provider{Stripe}
	}
	if cfg.Start.IsZero() {
		cfg.Start = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	if cfg.End.IsZero() {
		cfg.End = cfg.Start.AddDate(1, 0, 0)
	}
	span := cfg.End.Sub(cfg.Start)
	cfg.SignUps = min(cmp.Or(cfg.SignUps, span), span)

	w := &World{Config: cfg, byKey: map[plan]*plan{}, key: mix(cfg.Seed)}
	for i := range cfg.Gifts {
		w.draw(cfg.Providers[i%len(cfg.Providers)], cfg.Start, cfg.SignUps)
	}
	for i := range cfg.OneOffs {
		s := w.begin(cfg.Providers[i%len(cfg.Providers)], true)
		s.vary()
		s.now += s.rng.Int64N(max(1, seconds(span)))
		s.giveOnce()
		s.finish(cfg.End.Unix())
	}
	return w
}

// Draw adds a gift whose life the seed decides, but for the time of its sign-up.
func (w *World) Draw(p Provider, signUp time.Time) *Gift { return w.draw(p, signUp, 0) }

func (w *World) draw(p Provider, from time.Time, within time.Duration) *Gift {
	s := w.begin(p, false)
	s.vary()
	s.now = from.Unix() + s.rng.Int64N(max(1, seconds(within)))
	s.live()
	s.finish(w.Config.End.Unix())
	return s.g
}

// Tell adds a gift whose life is the script's, starting at Config.Start. It
// gives 25.00 USD a month, or at Razorpay 2000.00 INR.
func (w *World) Tell(p Provider, script func(*Story)) *Gift {
	s := w.begin(p, false)
	script(s)
	s.finish(math.MaxInt64)
	return s.g
}

func (w *World) begin(p Provider, oneOff bool) *Story {
	cfg := &w.Config
	g := &Gift{Provider: p, world: w, index: len(w.all), oneOff: oneOff, quantity: 1, moved: never, shape: cfg.Shape}
	s := &Story{g: g, now: cfg.Start.Unix(), rng: rand.New(rand.NewPCG(w.key, mix(uint64(g.index))))}
	g.ID = g.id(subscriptionID, 0)
	g.Live = !slices.Contains(cfg.TestMode, p) && (p != Stripe || !s.chance(cfg.StripeTestShare))
	g.Donor = newDonor(g)
	if g.shape == AnyShape {
		g.shape = OldShape + Shape(s.rng.IntN(3))
	}
	home := currencies[p][0]
	s.terms = terms{latest: none, plan: w.plan(p, home, 25*home.perDollar, cmp.Or(cfg.Interval, Monthly))}

	w.all = append(w.all, g)
	if oneOff {
		w.OneOffs = append(w.OneOffs, g)
	} else {
		w.Gifts = append(w.Gifts, g)
	}
	return s
}

// Gift finds a gift by its subscription's ID, or returns nil.
func (w *World) Gift(p Provider, id string) *Gift {
	if g, _ := w.find(p, subscriptionID, id); g != nil && !g.oneOff {
		return g
	}
	return nil
}

// Events returns every webhook of the world, in the order things happened.
func (w *World) Events() []Event { return w.Between(time.Time{}, time.Time{}) }

// Between returns the webhooks of what happened later than after and no later
// than until, in order. A zero time is no limit. The truth as of until holds
// once all events up to until are delivered.
func (w *World) Between(after, until time.Time) []Event {
	type dated struct {
		at          int64
		gift, index int32
	}
	from, to := after.Unix(), limit(until)
	var found []dated
	for _, g := range w.all {
		for i, e := range g.events {
			if at := g.steps[e.step].at; from < at && at <= to {
				found = append(found, dated{at, int32(g.index), int32(i)})
			}
		}
	}
	slices.SortFunc(found, func(a, b dated) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Or(cmp.Compare(a.gift, b.gift), cmp.Compare(a.index, b.index))
	})
	events := make([]Event, len(found))
	for i, d := range found {
		events[i] = Event{w.all[d.gift], d.index}
	}
	return events
}

// limit reads the zero time as the end of time.
func limit(t time.Time) int64 {
	if t.IsZero() {
		return math.MaxInt64
	}
	return t.Unix()
}

func seconds(d time.Duration) int64 { return int64(d / time.Second) }

// moment turns Unix seconds into a time, and 0 into the zero time.
func moment(unix int64) time.Time {
	if unix == 0 {
		return time.Time{}
	}
	return time.Unix(unix, 0).UTC()
}
