package main

import (
	"strings"
	"testing"

	"pledger/testkit"
	"pledger/testkit/sim"
)

func TestExportsAndNoticesFromTheCommandLine(t *testing.T) {
	w := sim.New(sim.Config{TestMode: []sim.Provider{sim.Stripe}})
	w.Tell(sim.Stripe, func(s *sim.Story) { s.SignUp(); s.Pay() })
	p := testkit.StartFor(t, w)
	p.Send(sim.InOrder(w.Events()))
	for _, c := range []struct {
		command       string
		status, lines int
		says          string
	}{
		{"export subscriptions", 0, 1, "totals_currency"},
		{"export contributions --include-test", 0, 2, ",paid,25.00,USD,"},
		{"export movements --include-test --to 2024-12 --timezone America/New_York", 0, 2, "2024-12-31T19:00:00-05:00,payment,25.00"},
		{"export movements --timezone Nowhere", 2, 0, `timezone: "Nowhere"`},
		{"notices", 0, 3, "it happened before --notify-from"},
		{"notices --type contribution.paid --json", 0, 1, `"status":"suppressed"`},
		{"notices retry", 0, 1, ": 0."},
		{"notices retry ntc_1", 1, 0, "no failed notice"},
	} {
		status, stdout, stderr := pledger(t, []string{"PLEDGER_URL=" + p.ViewsURL()}, strings.Fields(c.command)...)
		if status != c.status || strings.Count(stdout, "\n") != c.lines || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("%s: status %d\n%s%s", c.command, status, stdout, stderr)
		}
	}
}
