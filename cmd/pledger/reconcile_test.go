package main

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"pledger/app"
	"pledger/testkit"
	"pledger/testkit/demo"
	"pledger/testkit/sim"
	"pledger/topics"
)

func TestReconcileSucceedsOnlyIfNothingRemains(t *testing.T) {
	w := sim.New(sim.Config{Providers: sim.Providers, Gifts: 3})
	p := testkit.StartFor(t, w)
	run := func(r reconcileCommand) error {
		r.Client.URL = p.ViewsURL()
		return r.Run(t.Context())
	}
	if err := run(reconcileCommand{}); err == nil || !strings.Contains(err.Error(), "--stripe-api-key") {
		t.Errorf("without credentials: %v", err)
	}
	p = p.Restart(func(s *app.Settings) { demo.Authorize(s, w, p.Providers) })
	if _, usage := errors.AsType[usageError](run(reconcileCommand{Provider: "visa"})); !usage {
		t.Error("an unknown provider is not wrong usage")
	}
	if err := run(reconcileCommand{DryRun: true, Provider: " Razorpay"}); err == nil || p.Providers.Calls(sim.Stripe) > 0 {
		t.Errorf("a dry run of one provider that finds differences: %v", err)
	}
	if err := errors.Join(run(reconcileCommand{JSON: true}), run(reconcileCommand{DryRun: true})); err != nil {
		t.Error(err)
	}
	p.Providers.Inject(sim.PayPal, sim.Fault{Status: 401})
	if err := run(reconcileCommand{}); err == nil || !strings.HasPrefix(err.Error(), "paypal: ") {
		t.Errorf("with one key revoked: %v", err)
	}
}

func TestADonorsTextCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	printReport(&out, &topics.Report{Tally: topics.Tally{Found: 3}, Differences: []topics.Difference{
		{Kind: "subscription", Object: "sub_1", Field: "donor.name", Ours: json.RawMessage("null"), Theirs: json.RawMessage(`"A\u001b[2J\tB\n"`), Correction: "obs_1"},
	}})
	if text := out.String(); strings.Contains(text, "\x1b") || !strings.Contains(text, "A\ufffd[2J\ufffdB\ufffd  corrected") || !strings.Contains(text, "and 2 more") {
		t.Error(text)
	}
}
