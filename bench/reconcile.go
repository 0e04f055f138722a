package main

import (
	"context"
	"os"

	"pledger/testkit/sim"
)

// reconcile has sizes of its own, because it is held to the provider's rate limit.
func (b *bench) reconcile(ctx context.Context, t *table) error {
	return b.smallAndLarge(ctx, t, 50, 500, b.timeReconciliation)
}

func (b *bench) timeReconciliation(ctx context.Context, events *stream, timeAll timeAll) error {
	api, err := sim.Serve(events.world)
	if err != nil {
		return err
	}
	defer api.Close()
	// A ledger has one first run, so each repeat gets a new one.
	var s *server
	closeLast := func() {
		if s != nil {
			s.close()
		}
	}
	defer closeLast()
	err = timeAll(operation{"First reconciliation", func(ctx context.Context) (c cost, err error) {
		closeLast()
		if s, err = b.loaded(ctx, events, "PLEDGER_STRIPE_API_URL="+api.StripeURL, "PLEDGER_STRIPE_API_KEY="+sim.StripeKey); err != nil {
			return c, err
		}
		if err := s.restartTimed(ctx, "reconcile"); err != nil {
			return c, err
		}
		s.grade = sim.Reconciled
		if c, err = s.commandLine(os.DevNull, "reconcile").run(ctx); err != nil {
			return c, err
		}
		return c, s.judge(ctx, events)
	}})
	if err != nil {
		return err
	}
	err = timeAll(
		operation{"Later reconciliation", s.commandLine(os.DevNull, "reconcile").run},
		s.route("/v1/reconciliations", "/v1/reconciliations"),
		s.route("/reconciliations", "/reconciliations"),
	)
	if err != nil {
		return err
	}
	return s.judge(ctx, events)
}
