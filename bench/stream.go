package main

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"pledger/testkit/sim"
)

// stream is what every contender is sent: monthly gifts that renew throughout,
// with failures, refunds and disputes, out of order and a fifth of them twice.
type stream struct {
	world      *sim.World
	deliveries []sim.Delivery
	// events counts the distinct ones among the deliveries.
	events int
	// paypalURL is where a PayPal delivery says that its certificate is.
	paypalURL string
}

func newStream(provider sim.Provider, gifts, years int) *stream {
	// In the past, so that nothing in the stream is recent enough for a notice.
	end := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	world := sim.New(sim.Config{
		Seed: 1, Providers: []sim.Provider{provider}, Gifts: gifts,
		Start: end.AddDate(-years, 0, 0), End: end, SignUps: 28 * 24 * time.Hour,
		Interval: sim.Monthly, Eventful: 1, Lasting: true,
	})
	events := world.Events()
	return &stream{world: world, deliveries: sim.Usual.Schedule(events), events: len(events)}
}

// streamOfAbout returns one-year gifts that make about this many events.
func streamOfAbout(provider sim.Provider, events int) *stream {
	const sample = 200
	return newStream(provider, max(1, events*sample/newStream(provider, sample, 1).events), 1)
}

func (s *stream) len() int { return len(s.deliveries) }

// upTo returns the first n deliveries, which alone do not make the world's truth.
func (s *stream) upTo(n int) *stream {
	part := *s
	part.deliveries = s.deliveries[:n]
	return &part
}

// request renders and signs a delivery. The body is rendered into scratch,
// whose capacity it should fit.
func (s *stream) request(delivery int, scratch []byte) []byte {
	d, header := s.deliveries[delivery], http.Header{}
	body := d.Append(scratch[:0])
	d.Sign(header, body, s.paypalURL)
	return prepare(d.Path(), header, body)
}

// showsAtOnce reports whether a Stripe delivery is new and names its
// subscription. Others may rightly wait for a link that has not arrived.
func showsAtOnce(d sim.Delivery) bool {
	named := strings.HasPrefix(d.Type(), "invoice.") || strings.HasPrefix(d.Type(), "customer.subscription.")
	return d.Attempt == 0 && named && slices.Contains(truthOf(d.Gift).Events, d.Event)
}

func truthOf(g *sim.Gift) *sim.Truth { return g.Truth(time.Time{}, sim.Webhooks) }

func giftPath(g *sim.Gift) string { return "/v1/subscriptions/" + string(g.Provider) + "/" + g.ID }
