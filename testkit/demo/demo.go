// Package demo runs pledger in a scratch folder, fed by simulated providers.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"pledger/app"
	"pledger/ledger"
	"pledger/processor"
	"pledger/testkit/sim"
	"pledger/topics"
)

// demo is a running service and the charity that feeds it.
type demo struct {
	out     io.Writer
	started time.Time
	world   *sim.World
	service *app.Service
	sender  sim.Sender
	views   sim.Views
}

// Run serves until ctx ends, and then removes all that it stored. It replaces
// the folder and the providers in settings, and tells out what there is to see.
func Run(ctx context.Context, settings app.Settings, out io.Writer) error {
	return run(ctx, settings, out, time.Now().UTC().Truncate(time.Second))
}

func run(ctx context.Context, settings app.Settings, out io.Writer, now time.Time) (err error) {
	if settings.DataDir, err = os.MkdirTemp("", "pledger-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(settings.DataDir)) }()

	d := &demo{out: out, started: now, world: charity(now)}
	providers, err := sim.Serve(d.world)
	if err != nil {
		return err
	}
	defer providers.Close()
	providers.SetTime(time.Time{})
	if err := Accept(&settings, d.world, providers, settings.DataDir); err != nil {
		return err
	}
	Authorize(&settings, d.world, providers)
	settings.NotifyDelay = 10 * time.Second
	service, err := app.Listen(settings)
	if err != nil {
		return err
	}
	d.service = service
	d.sender = sim.Sender{URL: service.IngestURL(), PayPalURL: providers.PayPalURL, Connections: 64}
	d.views = sim.Views{URL: service.ViewsURL(), Token: settings.APIToken}

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return service.Run(running) })
	group.Go(func() error {
		if err := d.feed(running); running.Err() == nil {
			return err
		}
		return nil
	})
	return group.Wait()
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) feed(ctx context.Context) error {
	past, future := deliveries(d.world, d.started)
	d.say("Simulated Stripe, PayPal and Razorpay accounts have two years of gifts.\nLoading their %d webhooks, which came late, twice and out of order. A few more were lost.", len(past))
	if err := d.backfill(ctx, past); err != nil {
		return err
	}
	if err := d.views.Settle(ctx); err != nil {
		return err
	}
	d.welcome()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.trickle(ctx, future) })
	group.Go(func() error { return d.repair(ctx) })
	return group.Wait()
}

// backfill appends deliveries as an import does. Through the webhook port they
// would all be received today, and every history would look years late.
func (d *demo) backfill(ctx context.Context, deliveries []sim.Delivery) error {
	for !d.service.Ready() {
		if err := topics.Pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	readers := processor.CurrentRules(app.Readers()...).Readers
	for batch := range slices.Chunk(deliveries, 200) {
		events := make([]topics.Event, len(batch))
		for i, next := range batch {
			name, body := string(next.Gift.Provider), next.Append(nil)
			identity, err := readers[name].Identify(nil, body)
			if err != nil {
				return err
			}
			events[i] = topics.Event{Provider: name, Object: identity.Object, Delivery: topics.NewDelivery(next.ID(), ledger.Webhook), Live: true, Body: body}
			events[i].ReceivedAt = ledger.TimeOf(next.Due())
		}
		// A slow disk can outlast an append's time limit. Repeats are harmless.
		for tries := 1; ; tries++ {
			err := d.service.Cluster().Append(ctx, events...)
			if err == nil {
				break
			}
			if tries == 5 {
				return fmt.Errorf("storing the history in the system's temporary folder: %w", err)
			}
		}
	}
	return nil
}

func (d *demo) welcome() {
	g := showpiece(d.world, d.started)
	gift, curl := fmt.Sprintf("/subscriptions/%s/%s", g.Provider, g.ID), "curl"
	if d.views.Token != "" {
		curl += ` -H "Authorization: Bearer $PLEDGER_API_TOKEN"`
	}
	d.say(`
  The console       %[1]s/
  An eventful gift  %[1]s%[2]s
  The same as JSON  %[3]s %[1]s/v1%[2]s
  Lapsed donors     %[3]s '%[1]s/v1/subscriptions?status=lapsed&limit=3'
  Notices to a CRM  %[3]s '%[1]s/v1/notices?status=sent'
  Repairs           %[1]s/reconciliations

New webhooks keep arriving, and reconciliation finds the lost ones each minute.
Ctrl-C stops the demo and deletes its data.
`, d.views.URL, gift, curl)
}

// trickle sends each delivery when it is due.
func (d *demo) trickle(ctx context.Context, deliveries []sim.Delivery) error {
	for i, next := range deliveries {
		if err := topics.Pause(ctx, time.Until(next.Due())); err != nil {
			return err
		}
		if _, err := d.sender.Send(ctx, deliveries[i:i+1]); err != nil {
			return err
		}
	}
	return nil
}
