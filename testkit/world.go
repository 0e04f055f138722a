package testkit

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"pledger/app"
	"pledger/testkit/demo"
	"pledger/testkit/sim"
)

// StartFor starts a world's providers, and a service that takes their webhooks.
// The service gets no API keys, so it does not reconcile.
func StartFor(t testing.TB, w *sim.World, change ...func(*app.Settings)) *Pledger {
	t.Helper()
	providers, err := sim.Serve(w)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { providers.Close() })
	accept := func(s *app.Settings) {
		if err := demo.Accept(s, w, providers, t.TempDir()); err != nil {
			t.Fatal(err)
		}
	}
	p := Start(t, append([]func(*app.Settings){accept}, change...)...)
	p.Providers = providers
	return p
}

// Sender returns a sender aimed at the service. PayPal's events need StartFor.
func (p *Pledger) Sender() sim.Sender {
	return sim.Sender{URL: p.IngestURL(), PayPalURL: p.Settings.PaypalAPIURL, Connections: 64, Patience: Patience}
}

// Send delivers webhooks over many connections, all of which must be acknowledged.
func (p *Pledger) Send(deliveries []sim.Delivery) {
	p.t.Helper()
	if _, err := p.Sender().Send(p.t.Context(), deliveries); err != nil {
		p.t.Fatal(err)
	}
}

// Views returns a reader of the service's API.
func (p *Pledger) Views() sim.Views { return sim.Views{URL: p.ViewsURL(), Token: p.Settings.APIToken} }

// Judge waits for the service to settle, and fails the test if its API departs from the truth.
func (p *Pledger) Judge(j sim.Judge) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), Patience)
	defer cancel()
	found, err := j.Check(ctx, p.Views())
	if err != nil {
		p.t.Fatal(err)
	}
	if len(found) > 0 {
		p.t.Fatal(found)
	}
}

// Documents waits for the service to settle, and returns the newest value of
// each key in the two derived topics.
func (p *Pledger) Documents() (subscriptions, contributions map[string][]byte) {
	p.t.Helper()
	p.Settle()
	newest := func(topic string) map[string][]byte {
		values := map[string][]byte{}
		err := p.Cluster().Scan(p.t.Context(), topic, func(r *kgo.Record) error {
			if values[string(r.Key)] = r.Value; r.Value == nil {
				delete(values, string(r.Key))
			}
			return nil
		})
		if err != nil {
			p.t.Fatal(err)
		}
		return values
	}
	return newest(p.Cluster().Subscriptions), newest(p.Cluster().Contributions)
}
